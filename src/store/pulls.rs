//! What is known of each pull request between its jobs.

use sqlx::{PgConnection, PgExecutor, PgPool, Result, types::Json};

use crate::domain::{
    history::Tracked,
    policy::Policy,
    pull::{PullRef, Repo},
    report::Report,
};

#[derive(sqlx::FromRow)]
pub struct Known {
    #[sqlx(json)]
    pub findings: Vec<Tracked>,
    pub commit: Option<String>,
    pub paused: bool,
    pub status: Option<String>,
    pub shadow: bool,
}

/// How a review job ended.
pub struct Visit<'a> {
    pub policy: &'a Policy,
    /// The review, or why there was none.
    pub review: std::result::Result<&'a Report, &'a str>,
    pub status: Option<String>,
}

pub async fn load(pool: &PgPool, pull: &PullRef) -> Result<Option<Known>> {
    let statement = "select findings, commit, paused, status, shadow from pulls where pull = $1";
    sqlx::query_as(statement).bind(pull.to_string()).fetch_optional(pool).await
}

pub async fn record(transaction: &mut PgConnection, pull: &PullRef, visit: &Visit<'_>) -> Result<()> {
    let report = visit.review.ok();
    sqlx::query(
        "insert into pulls (pull, repository, findings, commit, skipped, status, shadow, gated)
         values ($1, $2, coalesce($3, '[]'), $4, $5, $6, $7, $8)
         on conflict (pull) do update set
             findings = coalesce($3, pulls.findings), commit = coalesce($4, pulls.commit),
             skipped = $5, status = $6, shadow = $7, gated = $8, updated_at = now()",
    )
    .bind(pull.to_string())
    .bind(pull.repo.to_string())
    .bind(report.map(|report| Json(&report.history)))
    .bind(report.and_then(|report| report.commit.as_ref()))
    .bind(visit.review.err())
    .bind(&visit.status)
    .bind(visit.policy.shadow)
    .bind(visit.policy.fail_on.is_some())
    .execute(transaction)
    .await
    .map(drop)
}

/// Makes the pull request known, and pauses or resumes it if `paused` says so.
pub async fn touch(executor: impl PgExecutor<'_>, pull: &PullRef, policy: &Policy, paused: Option<bool>) -> Result<()> {
    let statement =
        "insert into pulls (pull, repository, paused, shadow, gated) values ($1, $2, coalesce($3, false), $4, $5)
                     on conflict (pull) do update set paused = coalesce($3, pulls.paused), updated_at = now()";
    let upsert = sqlx::query(statement).bind(pull.to_string()).bind(pull.repo.to_string()).bind(paused);
    upsert.bind(policy.shadow).bind(policy.fail_on.is_some()).execute(executor).await.map(drop)
}

/// Whether the repository was in shadow mode when its policy was last read, and whether it had a status.
pub async fn last_policy(pool: &PgPool, repo: &Repo) -> Result<Option<(bool, bool)>> {
    let statement = "select shadow, gated from pulls where repository = $1 order by updated_at desc limit 1";
    sqlx::query_as(statement).bind(repo.to_string()).fetch_optional(pool).await
}

/// Also while its job runs, since that may be about to skip it.
pub async fn may_be_skipped(transaction: &mut PgConnection, pull: &PullRef) -> Result<bool> {
    let statement = "select exists (select from pulls where pull = $1 and skipped is not null)
                         or exists (select from jobs where key = $1 and state = 'running')";
    sqlx::query_scalar(statement).bind(pull.to_string()).fetch_one(transaction).await
}

/// Whether a finding that stands has a thread.
pub async fn has_live_thread(transaction: &mut PgConnection, pull: &PullRef) -> Result<bool> {
    let statement = "select exists (select from pulls, jsonb_array_elements(findings) tracked
                                      where pull = $1 and tracked ->> 'inline' = 'posted'
                                        and tracked ->> 'state' not in ('fixed', 'withdrawn'))";
    sqlx::query_scalar(statement).bind(pull.to_string()).fetch_one(transaction).await
}
