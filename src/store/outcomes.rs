//! What became of findings by the time of the merge: tercet's measure of its own worth.

use sqlx::{PgConnection, Result};

use crate::domain::{finding::Finding, pull::PullRef};

/// `false` if it was recorded before.
pub async fn record(transaction: &mut PgConnection, pull: &PullRef, finding: &Finding, outcome: &str) -> Result<bool> {
    let statement = "with new as (insert into finding_outcomes (pull, finding_id, repository, skill, rule, outcome)
                                  values ($1, $2, $3, $4, $5, $6) on conflict do nothing returning 1)
                     insert into outcome_days select (now() at time zone 'utc')::date, $4, coalesce($5, ''), $6, 1 from new
                     on conflict (day, skill, rule, outcome) do update set findings = outcome_days.findings + 1";
    let insert = sqlx::query(statement).bind(pull.to_string()).bind(&finding.id).bind(pull.repo.to_string());
    Ok(insert.bind(&finding.skill).bind(&finding.rule).bind(outcome).execute(transaction).await?.rows_affected() == 1)
}
