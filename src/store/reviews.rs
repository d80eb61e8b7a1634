//! The history of reviews.

use sqlx::{PgConnection, Result, types::Json};

use crate::domain::{pull::PullRef, report::Report};

pub async fn record(transaction: &mut PgConnection, pull: &PullRef, report: &Report) -> Result<()> {
    let insert = sqlx::query("insert into reviews (repository, pull, outcome, report) values ($1, $2, $3, $4)");
    let insert = insert.bind(pull.repo.to_string()).bind(pull.to_string()).bind(report.outcome()).bind(Json(report));
    insert.execute(transaction).await.map(drop)
}
