//! The history of reviews.

use std::collections::HashMap;

use sqlx::{PgConnection, PgPool, Result, types::Json};

use crate::domain::{pull::PullRef, report::Report};

pub async fn record(transaction: &mut PgConnection, pull: &PullRef, report: &Report) -> Result<()> {
    let insert = sqlx::query("insert into reviews (repository, pull, outcome, report) values ($1, $2, $3, $4)");
    let insert = insert.bind(pull.repo.to_string()).bind(pull.to_string()).bind(report.outcome()).bind(Json(report));
    insert.execute(transaction).await.map(drop)
}

/// The JSON of its report.
pub async fn latest(pool: &PgPool, pull: &PullRef) -> Result<Option<serde_json::Value>> {
    let statement = "select report from reviews where pull = $1 order by id desc limit 1";
    sqlx::query_scalar(statement).bind(pull.to_string()).fetch_optional(pool).await
}

pub async fn newest_ids(pool: &PgPool, pulls: &[&str]) -> Result<HashMap<String, i64>> {
    let statement = "select pull, max(id) from reviews where pull = any ($1) group by pull";
    Ok(sqlx::query_as(statement).bind(pulls).fetch_all(pool).await?.into_iter().collect())
}
