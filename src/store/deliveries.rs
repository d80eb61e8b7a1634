//! Every verified delivery, and what was decided about it.

use sqlx::{PgConnection, PgExecutor, Result};

use crate::domain::pull::{ForgeKind, PullRef, Repo};

pub struct Entry<'a> {
    pub forge: ForgeKind,
    pub id: &'a str,
    pub event: &'a str,
    pub pull: Option<&'a PullRef>,
    /// A repository that is served, and is to be swept from now on.
    pub repo: Option<&'a Repo>,
}

/// `false` if it was recorded before. Of two at once, the second waits for the first's commit.
pub async fn record(transaction: &mut PgConnection, entry: &Entry<'_>, decision: &str) -> Result<bool> {
    let statement =
        "with known as (insert into repositories (repository) select $6 where $6 is not null on conflict do nothing)
                     insert into deliveries (forge, id, event, pull, decision) values ($1, $2, $3, $4, $5)
                     on conflict do nothing";
    let insert = sqlx::query(statement).bind(entry.forge.name()).bind(entry.id).bind(entry.event);
    let insert = insert.bind(entry.pull.map(PullRef::to_string)).bind(decision).bind(entry.repo.map(Repo::to_string));
    Ok(insert.execute(transaction).await?.rows_affected() == 1)
}

/// Replaces "queued" with why its job did nothing.
pub async fn conclude(executor: impl PgExecutor<'_>, forge: ForgeKind, id: Option<&str>, decision: &str) -> Result<()> {
    let statement = "update deliveries set decision = $3 where forge = $1 and id = $2";
    sqlx::query(statement).bind(forge.name()).bind(id).bind(decision).execute(executor).await.map(drop)
}
