//! Why did this pull request get no review?

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use chrono::{DateTime, SecondsFormat, Utc};
use serde::Deserialize;

use super::{Page, Service, format, show};
use crate::{
    queue::manage::{self, Listed},
    store::views::history::{self, Delivery, Review},
};

const SHOWN: usize = 100;

#[derive(Deserialize)]
pub struct Search {
    #[serde(default, alias = "key")]
    q: String,
    before: Option<DateTime<Utc>>,
}

#[derive(Template)]
#[template(path = "deliveries.html", config = "src/http/dashboard/askama.toml")]
struct Deliveries {
    wanted: String,
    deliveries: Vec<Delivery>,
    /// Where the next page starts.
    older: Option<String>,
    refused: Vec<(String, String)>,
}

pub async fn deliveries(State(service): State<Arc<Service>>, Query(Search { q, before }): Query<Search>) -> Page {
    let wanted = from_address(q.trim()).unwrap_or(q.trim().to_owned());
    let patterns = (!wanted.is_empty()).then(|| history::patterns(&wanted));
    let deliveries = history::deliveries(&service.database, patterns, before, SHOWN as i64).await?;
    let older = deliveries.get(SHOWN - 1).map(|last| last.received_at.to_rfc3339_opts(SecondsFormat::Micros, true));
    Ok(show(&Deliveries { wanted, deliveries, older, refused: refusals(&service.metrics.render()) }))
}

/// `owner/name#7`, from a pull request's web address.
fn from_address(text: &str) -> Option<String> {
    let url = url::Url::parse(text).ok()?;
    let is_at = |middle| url.path().rsplit_once(middle).map(|parts| (middle, parts));
    let (middle, (path, rest)) = ["/-/merge_requests/", "/pulls/", "/pull/"].into_iter().find_map(is_at)?;
    // A site may have a path of its own. Only GitLab's names have more than two parts.
    let start = path.rmatch_indices('/').nth(1).filter(|_| middle.starts_with("/pull")).map_or(0, |(at, _)| at);
    Some(format!("{}#{}", path.get(start + 1..)?, rest.split('/').next()?))
}

/// A delivery that was not verified is not stored, so all that is known of those is this process's count.
fn refusals(metrics: &str) -> Vec<(String, String)> {
    let refusal = |line: &str| {
        let (labels, count) = line.strip_prefix("tercet_deliveries_total{")?.split_once("} ")?;
        let [_, forge, _, outcome, _] = labels.split('"').collect::<Vec<_>>()[..] else { return None };
        let was_stored = matches!(outcome, "queued" | "cancelled" | "ignored" | "duplicate");
        (!was_stored && count != "0").then(|| (format!("{forge}: {}", outcome.replace('_', " ")), count.to_owned()))
    };
    metrics.lines().filter_map(refusal).collect()
}

#[derive(Template)]
#[template(path = "pull.html", config = "src/http/dashboard/askama.toml")]
struct Pull {
    key: String,
    job: Option<Listed>,
    skipped: Option<String>,
    deliveries: Vec<Delivery>,
    reviews: Vec<Review>,
}

pub async fn pull(State(service): State<Arc<Service>>, Query(Search { q, .. }): Query<Search>) -> Page {
    let (key, database) = (q.trim().to_lowercase().replace('\0', ""), &service.database);
    let (job, skipped, deliveries, reviews) = tokio::try_join!(
        manage::find(database, &key),
        history::skipped(database, &key),
        history::deliveries(database, Some(history::patterns(&key)), None, SHOWN as i64),
        history::reviews(database, Some(&key), SHOWN as i64),
    )?;
    Ok(show(&Pull { key, job, skipped, deliveries, reviews }))
}
