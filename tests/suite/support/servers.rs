//! One Postgres and one Gitea for the whole run. Each ends when this process does.

use std::{
    io::Write,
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
    pub script: Child,
}

static POSTGRES: LazyLock<Server> = LazyLock::new(|| Server::start("postgres", &["-c", "fsync=off"]));
pub static GITEA: LazyLock<Server> = LazyLock::new(|| Server::start("gitea", &[]));

/// Below the range that other tests' servers are given ports from.
pub fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(20_000..30_000));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

impl Server {
    /// It ends when it is dropped.
    pub fn start(name: &str, arguments: &[&str]) -> Self {
        let port = free_port();
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scripts/server.sh"));
        script.args([name, &port.to_string()]).args(arguments).env("GITEA_PASSWORD", GITEA_PASSWORD);
        let (mut script, began) = (script.stdin(Stdio::piped()).spawn().unwrap(), Instant::now());
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            let is_starting = script.try_wait().unwrap().is_none() && began.elapsed().as_secs() < 120;
            assert!(is_starting, "{name} did not start; run the tests with `make test`");
            std::thread::sleep(Duration::from_millis(50));
        }
        Self { port, script }
    }

    /// Kills it, and starts it again after a second.
    pub fn crash(&self) {
        writeln!(self.script.stdin.as_ref().unwrap(), "crash").unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.script.wait();
    }
}

pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("{prefix}{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

pub struct Database {
    name: String,
    port: u16,
    pub url: String,
    pub pool: PgPool,
}

impl Database {
    pub async fn new() -> Self {
        Self::on(&POSTGRES).await
    }

    pub async fn on(server: &Server) -> Self {
        let (name, port) = (unique("test"), server.port);
        administer(port, format!("create database {name}")).await;
        let url = url_of(port, &name);
        Self { pool: PgPool::connect_lazy(&url).unwrap(), name, port, url }
    }

    /// A PgBouncer in transaction mode, and this database's URL through it.
    pub fn behind_pgbouncer(&self) -> (Server, String) {
        let pooler = Server::start("pgbouncer", &[&self.port.to_string()]);
        let url = url_of(pooler.port, &self.name);
        (pooler, url)
    }

    pub async fn set_reachable(&self, reachable: bool) {
        let Self { name, port, .. } = self;
        administer(*port, format!("alter database {name} allow_connections {reachable}")).await;
        let end_sessions = format!("select pg_terminate_backend(pid) from pg_stat_activity where datname = '{name}'");
        if !reachable {
            administer(*port, end_sessions).await;
        }
    }

    /// The first column of each row, as text.
    pub async fn column(&self, query: &str) -> Vec<String> {
        self.try_column(query).await.unwrap()
    }

    pub async fn try_column(&self, query: &str) -> sqlx::Result<Vec<String>> {
        let query = AssertSqlSafe(format!("select coalesce(first::text, '') from ({query}) as rows (first)"));
        sqlx::query_scalar(query).persistent(false).fetch_all(&self.pool).await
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

    pub async fn execute(&self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&self.pool).await.unwrap();
    }
}

fn url_of(port: u16, name: &str) -> String {
    format!("postgres://postgres@127.0.0.1:{port}/{name}?sslmode=disable")
}

async fn administer(port: u16, statement: String) {
    let connect = async || PgConnection::connect(&url_of(port, "postgres")).await.ok();
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut super::eventually("Postgres", connect).await).await.unwrap();
}
