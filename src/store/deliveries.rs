//! Every verified delivery, and what was decided about it.

use sqlx::{PgConnection, Result};

use crate::domain::pull::{ForgeKind, PullRef};

/// `false` if it was recorded before. Of two at once, the second waits for the first's commit.
pub async fn record(
    transaction: &mut PgConnection,
    (forge, id): (ForgeKind, &str),
    event: &str,
    pull: Option<&PullRef>,
    decision: &str,
) -> Result<bool> {
    let statement = "insert into deliveries (forge, id, event, pull, decision) values ($1, $2, $3, $4, $5)
                     on conflict do nothing";
    let insert = sqlx::query(statement).bind(forge.name()).bind(id).bind(event).bind(pull.map(PullRef::to_string));
    Ok(insert.bind(decision).execute(transaction).await?.rows_affected() == 1)
}
