//! What every worker does by the clock: queue sweeps, and prune.

use std::{sync::Arc, time::Duration};

use super::Job;
use crate::{
    config::ServiceSettings,
    database::Database,
    queue::{self, Wakeups},
    store::{prune::prune, repositories},
};

const LOOK_FOR_SWEEPS: Duration = Duration::from_secs(30);
const PRUNE: Duration = Duration::from_secs(600);

/// For ever. The first round takes every repository, since a start usually follows downtime.
pub async fn queue_sweeps(database: Database, wakeups: Arc<Wakeups>, settings: ServiceSettings) {
    let Some(interval) = settings.sweep_interval else { return };
    let started = tokio::time::Instant::now();
    loop {
        let queue_due = database.transact(async |transaction| {
            let due = repositories::take_due(transaction, interval.min(started.elapsed())).await?;
            let served = due.iter().filter(|repo| settings.repositories.includes(repo));
            queue::enqueue(transaction, &Vec::from_iter(served.map(|repo| Job::Sweep { repo: repo.clone() }.queued())))
                .await?;
            Ok::<_, sqlx::Error>(due.len())
        });
        match queue_due.await {
            Ok(1..) => wakeups.announce(false),
            Ok(0) => tokio::time::sleep(LOOK_FOR_SWEEPS.min(interval / 2)).await,
            Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    }
}

/// For ever.
pub async fn keep_pruning(database: Database, retention: Duration) {
    loop {
        match prune(&database, retention).await {
            Ok(rows) => tracing::debug!(rows, "pruned"),
            Err(error) => tracing::warn!(%error, "cannot prune"),
        }
        tokio::time::sleep(PRUNE.min(retention / 4)).await;
    }
}
