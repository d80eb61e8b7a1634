//! Accepted `/review` commands.

use sqlx::{PgConnection, PgPool, Result};

use crate::domain::pull::PullRef;

#[derive(sqlx::FromRow)]
pub struct Pending {
    pub comment: i64,
    pub skill: Option<String>,
    /// Seconds since 1970, on the database's clock.
    pub asked_at: f64,
}

#[derive(Debug, PartialEq)]
pub enum Admission {
    New,
    Known,
    OverTheCap,
}

pub async fn admit(
    transaction: &mut PgConnection,
    pull: &PullRef,
    comment: u64,
    skill: Option<&str>,
    per_hour: usize,
) -> Result<Admission> {
    let (pull, comment) = (pull.to_string(), comment as i64);
    // Without the lock, commands that arrive together would each see room under the cap.
    sqlx::query("select pg_advisory_xact_lock(hashtextextended($1, 0))").bind(&pull).execute(&mut *transaction).await?;
    let count =
        "select count(*) filter (where comment = $2), count(*) filter (where asked_at > now() - interval '1 hour')
                 from review_requests where pull = $1";
    match sqlx::query_as(count).bind(&pull).bind(comment).fetch_one(&mut *transaction).await? {
        (1i64.., _) => return Ok(Admission::Known),
        (_, recent @ 0i64..) if recent as usize >= per_hour => return Ok(Admission::OverTheCap),
        _ => {}
    }
    let insert = sqlx::query("insert into review_requests (pull, comment, skill) values ($1, $2, $3)");
    insert.bind(&pull).bind(comment).bind(skill).execute(transaction).await?;
    Ok(Admission::New)
}

pub async fn pending(pool: &PgPool, pull: &PullRef) -> Result<Vec<Pending>> {
    let statement = "select comment, skill, extract(epoch from asked_at)::float8 as asked_at
                     from review_requests where pull = $1 and not served";
    sqlx::query_as(statement).bind(pull.to_string()).fetch_all(pool).await
}

/// Only those that the review knew of: one that came since has its own run ahead.
pub async fn mark_served(transaction: &mut PgConnection, pull: &PullRef, served: &[Pending]) -> Result<()> {
    if !served.is_empty() {
        let comments: Vec<_> = served.iter().map(|request| request.comment).collect();
        let update = sqlx::query("update review_requests set served = true where pull = $1 and comment = any ($2)");
        update.bind(pull.to_string()).bind(comments).execute(transaction).await?;
    }
    Ok(())
}
