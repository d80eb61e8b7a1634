//! Every verified delivery, and what was decided about it.

use std::collections::HashSet;

use sqlx::{PgConnection, PgExecutor, Result};

use crate::domain::pull::{ForgeKind, PullRef};

pub struct Entry<'a> {
    pub forge: ForgeKind,
    pub id: &'a str,
    pub event: &'a str,
    pub pull: Option<&'a PullRef>,
    pub decision: &'a str,
}

/// For each, `false` if it was recorded before. Of two at once, the second waits for the first's commit.
pub async fn record(transaction: &mut PgConnection, entries: &[Entry<'_>]) -> Result<Vec<bool>> {
    // Each has a time of its own, since the dashboard pages by it.
    let statement = "insert into deliveries (forge, id, event, pull, decision, received_at)
                     select forge, id, event, pull, decision, now() + place * interval '1 microsecond'
                     from unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[])
                          with ordinality as given (forge, id, event, pull, decision, place)
                     on conflict do nothing returning forge, id";
    let insert = sqlx::query_as(statement)
        .bind(Vec::from_iter(entries.iter().map(|entry| entry.forge.name())))
        .bind(Vec::from_iter(entries.iter().map(|entry| entry.id)))
        .bind(Vec::from_iter(entries.iter().map(|entry| entry.event)))
        .bind(Vec::from_iter(entries.iter().map(|entry| entry.pull.map(PullRef::to_string))))
        .bind(Vec::from_iter(entries.iter().map(|entry| entry.decision)));
    let mut new: HashSet<(String, String)> = insert.fetch_all(transaction).await?.into_iter().collect();
    Ok(entries.iter().map(|entry| new.remove(&(entry.forge.name().into(), entry.id.into()))).collect())
}

/// Replaces "queued" with why its job did nothing.
pub async fn conclude(executor: impl PgExecutor<'_>, forge: ForgeKind, id: Option<&str>, decision: &str) -> Result<()> {
    let statement = "update deliveries set decision = $3 where forge = $1 and id = $2";
    sqlx::query(statement).bind(forge.name()).bind(id).bind(decision).execute(executor).await.map(drop)
}
