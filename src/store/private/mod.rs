//! A private, durable Postgres in the data folder, for when no `DATABASE_URL` is set.

mod cluster;
mod locks;
mod programs;

use std::{fs::File, io::Read, path::Path, time::Duration};

use anyhow::{Context, anyhow, bail};
use cluster::Cluster;
use nix::{
    sys::signal::{SIGINT, kill},
    unistd::Pid,
};
use sqlx::{ConnectOptions, postgres::PgConnectOptions};
use tokio::{process::Child, task::JoinHandle, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::database::is_starting;

/// For an earlier server to finish shutting down. Recovery, once begun, may take as long as it needs.
const HANDOVER: Duration = Duration::from_secs(20);
/// How Postgres says that an earlier server's lock or memory is still there.
const IN_THE_WAY: [&str; 3] = ["already exists", "is empty", "still in use"];

pub struct PrivatePostgres {
    pub options: PgConnectOptions,
    stop: CancellationToken,
    supervisor: JoinHandle<()>,
    _only_user: File,
}

impl PrivatePostgres {
    pub async fn start(data_dir: &Path) -> anyhow::Result<Self> {
        let unusable = || format!("TERCET_DATA_DIR: cannot use {}", data_dir.display());
        let lock = std::fs::create_dir_all(data_dir).and_then(|()| File::create(data_dir.join("tercet.lock")));
        let lock = lock.with_context(unusable)?;
        let in_use = |_| anyhow!("another tercet is using it; stop that one, or give both one DATABASE_URL");
        lock.try_lock().map_err(in_use).with_context(unusable)?;

        let cluster = Cluster::open(data_dir.join("postgres"))?;
        cluster.create_if_missing().await.with_context(unusable)?;
        // A server that answers here, while we hold the lock, was left behind by a tercet that was killed.
        let answer = tokio::time::timeout(Duration::from_secs(2), cluster.connect_options().connect()).await;
        if let (Ok(Ok(_)), Some(id)) = (answer, cluster.server_id()) {
            let _ = kill(Pid::from_raw(id), SIGINT);
        }
        let server = launch(&cluster).await?;
        tracing::info!(folder = %cluster.folder.display(), "started a private Postgres");
        let (options, stop) = (cluster.connect_options(), CancellationToken::new());
        Ok(Self { options, supervisor: tokio::spawn(supervise(cluster, server, stop.clone())), stop, _only_user: lock })
    }

    /// Runs `work` on the server of the tercet that is using the folder, or else on one started for it.
    pub async fn visit<T>(
        data_dir: &Path,
        work: impl AsyncFnOnce(PgConnectOptions) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        if !data_dir.join("postgres/data").exists() {
            bail!("DATABASE_URL is not set, and `tercet serve` has made no database in {}", data_dir.display());
        }
        if File::open(data_dir.join("tercet.lock")).is_ok_and(|lock| lock.try_lock_shared().is_err()) {
            let cluster = Cluster::open(data_dir.join("postgres"))?;
            return work(cluster.connect_options()).await;
        }
        let own = Self::start(data_dir).await?;
        let result = work(own.options.clone()).await;
        own.stop().await;
        result
    }

    pub async fn stop(self) {
        self.stop.cancel();
        let _ = self.supervisor.await;
    }
}

async fn launch(cluster: &Cluster) -> anyhow::Result<Child> {
    let deadline = Instant::now() + HANDOVER;
    loop {
        cluster.release_stale_locks();
        let mut log = cluster.open_log()?;
        let mut server = cluster.spawn()?;
        while server.try_wait()?.is_none() {
            if cluster.server_id() == server.id().map(|id| id as i32) {
                match cluster.connect_options().connect().await {
                    Ok(_) => return Ok(server),
                    Err(error) if is_starting(&error) => {}
                    Err(error) => {
                        shut_down(server).await;
                        bail!("the private Postgres does not let tercet in: {error}");
                    }
                }
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let mut written = Vec::new();
        log.read_to_end(&mut written)?;
        let written = String::from_utf8_lossy(&written);
        // An earlier server writes to the same log while it ends, so this one's line need not be the last.
        let lingering = written.lines().find(|line| IN_THE_WAY.iter().any(|words| line.contains(words)));
        if lingering.is_none() || Instant::now() > deadline {
            let cause = lingering.or_else(|| cause_of_failure(&written)).unwrap_or_default();
            bail!("the private Postgres did not start; see {}: {cause}", cluster.log_path().display());
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// A client that was turned away, tercet included, is logged as FATAL too.
fn cause_of_failure(log: &str) -> Option<&str> {
    let is_grave = |line: &&str| line.contains("FATAL") || line.contains("PANIC");
    log.lines().filter(is_grave).find(|line| !line.contains("the database system is")).or(log.lines().last())
}

/// Restarts the server whenever it ends, until `stop`.
async fn supervise(cluster: Cluster, mut server: Child, stop: CancellationToken) {
    while stop.run_until_cancelled(server.wait()).await.is_some() {
        tracing::error!("the private Postgres stopped; starting it again");
        tokio::time::sleep(Duration::from_millis(500)).await;
        match launch(&cluster).await {
            Ok(restarted) => server = restarted,
            Err(error) => tracing::error!(%error),
        }
    }
    shut_down(server).await;
}

async fn shut_down(mut server: Child) {
    if let Some(id) = server.id() {
        // Postgres's "fast" shutdown: it ends sessions and writes a checkpoint.
        let _ = kill(Pid::from_raw(id as i32), SIGINT);
        let _ = server.wait().await;
    }
}
