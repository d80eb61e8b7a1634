//! Pauses and quotas that every replica keeps to.

use std::time::Duration;

use sqlx::Result;

use crate::database::Database;

const PAUSE: i32 = -1;

pub async fn pause(database: &Database, account: &str, wait: Duration) -> Result<()> {
    let statement = "insert into forge_limits values ($1, $2, now() + make_interval(secs => $3))
                     on conflict (account, rule) do update set free_at = greatest(forge_limits.free_at, excluded.free_at)";
    sqlx::query(statement).bind(account).bind(PAUSE).bind(wait.as_secs_f64()).execute(database).await.map(drop)
}

pub async fn pause_left(database: &Database, account: &str) -> Result<Duration> {
    let statement = "select greatest(extract(epoch from max(free_at) - now()), 0)::float8
                     from forge_limits where account = $1 and rule = $2";
    sqlx::query_scalar(statement).bind(account).bind(PAUSE).fetch_one(database).await.map(Duration::from_secs_f64)
}

/// Books each rule for as long as its step. Gives each rule, and how far ahead it is then booked.
pub async fn book(database: &Database, account: &str, steps: &[(i32, Duration)]) -> Result<Vec<(i32, Duration)>> {
    let (rules, seconds): (Vec<_>, Vec<_>) = steps.iter().map(|(rule, step)| (*rule, step.as_secs_f64())).unzip();
    let statement = "insert into forge_limits
                     select $1, rule, now() + make_interval(secs => step) from unnest($2::int[], $3::float8[]) as steps (rule, step)
                     on conflict (account, rule) do update
                         set free_at = greatest(forge_limits.free_at, now()) + (excluded.free_at - now())
                     returning rule, greatest(extract(epoch from free_at - clock_timestamp()), 0)::float8";
    let booked: Vec<(i32, f64)> =
        sqlx::query_as(statement).bind(account).bind(rules).bind(seconds).fetch_all(database).await?;
    Ok(booked.into_iter().map(|(rule, ahead)| (rule, Duration::from_secs_f64(ahead))).collect())
}
