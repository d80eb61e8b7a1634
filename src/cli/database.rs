//! The service's database, for a command that runs beside the service or while it is stopped.

use std::time::Duration;

use secrecy::ExposeSecret;

use crate::{
    config::ServiceSettings,
    database::{self, Database},
    store::private::PrivatePostgres,
};

/// It changes no schema. A private Postgres that is not running is started for as long as `work` takes.
pub async fn with<T>(
    settings: &ServiceSettings,
    work: impl AsyncFnOnce(&Database) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let connected = async |options| {
        let database = Database::connect(options, Duration::ZERO).await?;
        let result = work(&database).await;
        database.close().await;
        result
    };
    if let Some(url) = &settings.database_url {
        return connected(database::parse_url(url.expose_secret())?).await;
    }
    PrivatePostgres::visit(settings.require_data_dir()?, connected).await
}
