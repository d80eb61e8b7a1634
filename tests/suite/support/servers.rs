//! One Postgres and one Gitea for the whole run. Each ends when this process does.

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool};

pub const GITEA_PASSWORD: &str = "password-for-tests";

pub struct Server {
    pub port: u16,
    _script: Child,
}

static POSTGRES: LazyLock<Server> = LazyLock::new(|| start("postgres"));
pub static GITEA: LazyLock<Server> = LazyLock::new(|| start("gitea"));

fn start(name: &str) -> Server {
    // Below the range that other tests' servers are given ports from.
    let mut ports = std::iter::repeat_with(|| fastrand::u16(20_000..30_000));
    let port = ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap();
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scripts/server.sh"));
    script.args([name, &port.to_string()]).env("GITEA_PASSWORD", GITEA_PASSWORD).stdin(Stdio::piped());
    let (mut script, began) = (script.spawn().unwrap(), Instant::now());
    while TcpStream::connect(("127.0.0.1", port)).is_err() {
        let is_starting = script.try_wait().unwrap().is_none() && began.elapsed().as_secs() < 120;
        assert!(is_starting, "{name} did not start; run the tests with `make test`");
        std::thread::sleep(Duration::from_millis(50));
    }
    Server { port, _script: script }
}

pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("{prefix}{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

pub struct Database {
    name: String,
    pub url: String,
    pub pool: PgPool,
}

impl Database {
    pub async fn new() -> Self {
        let name = unique("test");
        administer(format!("create database {name}")).await;
        let url = url_of(&name);
        Self { pool: PgPool::connect_lazy(&url).unwrap(), name, url }
    }

    pub async fn set_reachable(&self, reachable: bool) {
        administer(format!("alter database {} allow_connections {reachable}", self.name)).await;
        administer(format!("select pg_terminate_backend(pid) from pg_stat_activity where datname = '{}'", self.name))
            .await;
    }

    /// The first column of each row, as text.
    pub async fn column(&self, query: &str) -> Vec<String> {
        let query = AssertSqlSafe(format!("select coalesce(first::text, '') from ({query}) as rows (first)"));
        sqlx::query_scalar(query).fetch_all(&self.pool).await.unwrap()
    }

    /// Waits until no job is waiting or running.
    pub async fn settle(&self) {
        let busy = "select key from jobs where state in ('waiting', 'running')";
        super::eventually("the queue to empty", async || self.column(busy).await.is_empty().then_some(())).await;
    }

    /// Leaves it as a new one is.
    pub async fn wipe(&self) {
        self.execute(
            "truncate jobs, deliveries, review_requests, reviews, dismissals, model_results, pulls, repositories",
        )
        .await;
    }

    pub async fn execute(&self, statement: &'static str) {
        sqlx::query(statement).execute(&self.pool).await.unwrap();
    }
}

fn url_of(name: &str) -> String {
    format!("postgres://postgres@127.0.0.1:{}/{name}?sslmode=disable", POSTGRES.port)
}

async fn administer(statement: String) {
    let mut connection =
        super::eventually("Postgres", async || PgConnection::connect(&url_of("postgres")).await.ok()).await;
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await.unwrap();
}
