//! The history of reviews.

use sqlx::{PgConnection, Result, types::Json};

use crate::domain::{finding::Finding, pull::PullRef, report::Report};

pub async fn record(transaction: &mut PgConnection, pull: &PullRef, report: &Report) -> Result<()> {
    let insert = sqlx::query("insert into reviews (repository, pull, outcome, report) values ($1, $2, $3, $4)");
    let insert = insert.bind(pull.repo.to_string()).bind(pull.to_string()).bind(report.outcome()).bind(Json(report));
    insert.execute(transaction).await.map(drop)
}

/// A finding that a review of this pull request has shown.
pub async fn finding(transaction: &mut PgConnection, pull: &PullRef, id: &str) -> Result<Option<Finding>> {
    let statement = "select finding from reviews, jsonb_array_elements(report -> 'findings') finding
                     where pull = $1 and finding ->> 'id' = $2 order by reviews.id desc limit 1";
    let found = sqlx::query_scalar(statement).bind(pull.to_string()).bind(id).fetch_optional(transaction).await?;
    Ok(found.map(|Json(finding)| finding))
}
