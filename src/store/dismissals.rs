//! Findings that a repository's team has declined.

use sqlx::{PgConnection, PgPool, Result, types::Json};

use crate::domain::{finding::Dismissal, pull::Repo};

pub async fn add(transaction: &mut PgConnection, repo: &Repo, dismissal: &Dismissal, by: &str) -> Result<()> {
    let statement = "insert into dismissals (repository, finding_id, finding, reason, dismissed_by)
                     values ($1, $2, $3, $4, $5)
                     on conflict (repository, finding_id) do update set reason = $4, dismissed_by = $5";
    let insert = sqlx::query(statement).bind(repo.to_string()).bind(&dismissal.finding.id);
    insert.bind(Json(&dismissal.finding)).bind(&dismissal.reason).bind(by).execute(transaction).await.map(drop)
}

/// `false` if it was not dismissed.
pub async fn remove(transaction: &mut PgConnection, repo: &Repo, id: &str) -> Result<bool> {
    let delete = sqlx::query("delete from dismissals where repository = $1 and finding_id = $2");
    Ok(delete.bind(repo.to_string()).bind(id).execute(transaction).await?.rows_affected() == 1)
}

/// Newest first.
pub async fn of(pool: &PgPool, repo: &Repo) -> Result<Vec<Dismissal>> {
    let statement = "select finding, reason from dismissals where repository = $1 order by dismissed_at desc";
    let rows = sqlx::query_as(statement).bind(repo.to_string()).fetch_all(pool).await?;
    Ok(rows.into_iter().map(|(Json(finding), reason)| Dismissal { finding, reason }).collect())
}
