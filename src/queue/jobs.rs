//! Statements on jobs that no claim is needed for.

use serde_json::Value;
use sqlx::{PgConnection, PgPool, Result};

use super::{Claim, LEASE_SECONDS};

pub struct NewJob {
    pub key: String,
    pub lane: String,
    pub payload: Value,
    /// Its place in the sender's order of events.
    pub position: i64,
    /// Whether it makes a run under way pointless.
    pub interrupts: bool,
}

/// Replaces a waiting job, or follows a running one. Returns whether a run must now stop.
///
/// An event that arrives late interrupts nothing, but still causes a run: dropping it would trust the sender's clock
/// with work that could be lost.
pub async fn enqueue(transaction: &mut PgConnection, job: &NewJob) -> Result<bool> {
    sqlx::query_scalar(
        "insert into jobs (key, lane, payload, position) values ($1, $2, $3, $4)
         on conflict (key) do update set
             payload = excluded.payload,
             position = greatest(jobs.position, excluded.position),
             state = case jobs.state when 'running' then 'running' else 'waiting' end,
             again = jobs.state = 'running',
             interrupted = jobs.state = 'running' and (jobs.interrupted or $5 and excluded.position >= jobs.position),
             attempts = 0,
             run_at = case jobs.state when 'waiting' then least(jobs.run_at, now()) else now() end
         returning interrupted",
    )
    .bind(&job.key)
    .bind(&job.lane)
    .bind(&job.payload)
    .bind(job.position)
    .bind(job.interrupts)
    .fetch_one(transaction)
    .await
}

/// Returns whether a run must now stop. A cancellation that is older than the job does nothing.
pub async fn cancel(transaction: &mut PgConnection, key: &str, position: i64) -> Result<bool> {
    let statement = "update jobs set position = $2, again = false, interrupted = state = 'running',
                         state = case state when 'waiting' then 'cancelled' else state end
                     where key = $1 and position <= $2
                     returning interrupted";
    Ok(sqlx::query_scalar(statement).bind(key).bind(position).fetch_optional(transaction).await? == Some(true))
}

pub async fn claim(pool: &PgPool, most: usize) -> Result<Vec<Claim>> {
    let rows = sqlx::query_as(include_str!("claim.sql")).bind(most as i64).bind(LEASE_SECONDS).fetch_all(pool).await?;
    let claim = |(key, payload, token, attempt, last_cause): (_, _, _, i32, _)| Claim {
        pool: pool.clone(),
        key,
        payload,
        token,
        attempt: attempt as usize,
        last_cause,
        stop: Default::default(),
    };
    Ok(rows.into_iter().map(claim).collect())
}

/// Extends leases. Returns the tokens whose runs may go on.
///
/// Rows are locked in key order here and in `expire_leases`, so the two cannot deadlock.
pub(super) async fn renew(pool: &PgPool, tokens: &[i64]) -> Result<Vec<i64>> {
    let statement = "with renewed as (
                         update jobs set lease_until = now() + make_interval(secs => $2)
                         where key = any (array(
                             select key from jobs where state = 'running' and token = any ($1) order by key for update))
                         returning token, interrupted)
                     select token from renewed where not interrupted";
    sqlx::query_scalar(statement).bind(tokens).bind(LEASE_SECONDS).fetch_all(pool).await
}

/// Takes jobs back from workers that have gone silent. The attempt stays spent, so a job that kills its worker ends.
pub async fn expire_leases(pool: &PgPool) -> Result<u64> {
    let statement = "update jobs set state = case when interrupted and not again then 'cancelled' else 'waiting' end,
                         again = false, interrupted = false, lease_until = null, cause = 'its worker stopped'
                     where key = any (array(
                         select key from jobs where state = 'running' and lease_until < now() order by key for update))";
    Ok(sqlx::query(statement).execute(pool).await?.rows_affected())
}

#[derive(sqlx::FromRow)]
pub struct Depth {
    pub waiting: i64,
    pub running: i64,
    pub dead: i64,
    /// How long the oldest job that is due has waited.
    pub oldest_seconds: f64,
}

pub async fn depth(pool: &PgPool) -> Result<Depth> {
    sqlx::query_as(
        "select count(*) as waiting,
                (select count(*) from jobs where state = 'running') as running,
                (select count(*) from jobs where state = 'dead') as dead,
                greatest(extract(epoch from now() - min(run_at)), 0)::float8 as oldest_seconds
         from jobs where state = 'waiting'",
    )
    .fetch_one(pool)
    .await
}
