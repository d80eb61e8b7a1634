//! Tokens spent each day, by scope.

use sqlx::Result;

use crate::database::Database;

/// Adds `tokens`, which may be negative, to each scope on `day` (counted from 1970, UTC), and returns the new totals.
/// Scopes are locked in one order, so concurrent reviews queue rather than deadlock.
pub async fn add(database: &Database, day: i32, scopes: &[&str], tokens: i64) -> Result<Vec<(String, i64)>> {
    let statement = "insert into token_spending (day, scope, tokens)
                     select date '1970-01-01' + $1, scope, $3 from unnest($2::text[]) as scope order by scope
                     on conflict (day, scope) do update set tokens = token_spending.tokens + excluded.tokens
                     returning scope, tokens";
    sqlx::query_as(statement).bind(day).bind(scopes).bind(tokens).fetch_all(database).await
}
