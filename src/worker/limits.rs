//! Lets the forges' limiters of all replicas agree, through the database.

use std::time::Duration;

use async_trait::async_trait;

use crate::{database::Database, forge::SharedLimits, store::limits};

/// While the database is away, each process still paces itself.
pub struct StoredLimits(pub Database);

#[async_trait]
impl SharedLimits for StoredLimits {
    async fn pause(&self, account: &str, wait: Duration) {
        if let Err(error) = limits::pause(&self.0, account, wait).await {
            tracing::warn!(%error, "cannot tell other replicas to pause");
        }
    }

    async fn pause_left(&self, account: &str) -> Duration {
        limits::pause_left(&self.0, account).await.unwrap_or_default()
    }

    async fn book(&self, account: &str, steps: &[(i32, Duration)]) -> Vec<(i32, Duration)> {
        limits::book(&self.0, account, steps).await.unwrap_or_default()
    }
}
