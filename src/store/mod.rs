//! What tercet keeps in Postgres, beside the queue.

pub mod deliveries;
pub mod dismissals;
pub mod outcomes;
pub mod private;
pub mod pulls;
pub mod requests;
pub mod results;
pub mod reviews;
pub mod spending;

use std::time::Duration;

use anyhow::{Context, bail};
use sqlx::{
    ConnectOptions, Connection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

const CONNECTIONS: u32 = 10;
/// Under Gitea's five seconds, so that it hears a 503 rather than nothing.
const CONNECTION_WAIT: Duration = Duration::from_secs(3);
/// A database that is started alongside tercet may need this long.
const STARTUP_WAIT: Duration = Duration::from_secs(10);

pub fn parse_url(url: &str) -> anyhow::Result<PgConnectOptions> {
    match url.parse() {
        Ok(options) if url.starts_with("postgres") => Ok(options),
        _ => {
            bail!("DATABASE_URL: write postgres://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded")
        }
    }
}

/// Connects, and brings the schema up to date.
pub async fn open(options: PgConnectOptions) -> anyhow::Result<PgPool> {
    let options = options.application_name("tercet").disable_statement_logging();
    let deadline = tokio::time::Instant::now() + STARTUP_WAIT;
    let failed = "DATABASE_URL: cannot connect; check the address and account, or unset it for a private database";
    let mut connection = loop {
        match tokio::time::timeout(STARTUP_WAIT, options.connect()).await.context(failed)? {
            Err(error) if is_starting(&error) && tokio::time::Instant::now() < deadline => {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            connected => break connected.context(failed)?,
        }
    };
    sqlx::migrate!().run(&mut connection).await.context("cannot bring the database's schema up to date")?;
    connection.close().await?;
    Ok(PgPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(CONNECTION_WAIT).connect_lazy_with(options))
}

fn is_starting(error: &sqlx::Error) -> bool {
    const CANNOT_CONNECT_NOW: &str = "57P03";
    matches!(error, sqlx::Error::Io(_))
        || error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == CANNOT_CONNECT_NOW)
}

pub async fn is_reachable(pool: &PgPool) -> bool {
    let asked = tokio::time::timeout(Duration::from_secs(2), sqlx::query("select").execute(pool));
    matches!(asked.await, Ok(Ok(_)))
}
