//! What became of findings by the time of the merge: tercet's measure of its own worth.

use sqlx::{PgConnection, Result};

use crate::domain::{finding::Finding, pull::PullRef};

/// `false` if it was recorded before.
pub async fn record(transaction: &mut PgConnection, pull: &PullRef, finding: &Finding, outcome: &str) -> Result<bool> {
    let statement = "insert into finding_outcomes (pull, finding_id, repository, skill, rule, outcome)
                     values ($1, $2, $3, $4, $5, $6) on conflict do nothing";
    let insert = sqlx::query(statement).bind(pull.to_string()).bind(&finding.id).bind(pull.repo.to_string());
    Ok(insert.bind(&finding.skill).bind(&finding.rule).bind(outcome).execute(transaction).await?.rows_affected() == 1)
}
