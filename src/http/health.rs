//! Readiness and metrics.

use std::{sync::Arc, time::Duration};

use axum::{extract::State, http::StatusCode, response::IntoResponse};
use metrics::gauge;

use super::Service;
use crate::queue;

pub async fn ready(State(service): State<Arc<Service>>) -> (StatusCode, &'static str) {
    if service.draining.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
    } else if service.database.is_reachable().await {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable\n")
    }
}

/// While the database is away, the queue's gauges are NaN rather than their last values.
pub async fn metrics(State(service): State<Arc<Service>>) -> impl IntoResponse {
    let depth =
        tokio::time::timeout(Duration::from_secs(2), queue::depth(&service.database)).await.ok().and_then(Result::ok);
    let read = |field: fn(&queue::Depth) -> f64| depth.as_ref().map_or(f64::NAN, field);
    gauge!("tercet_queue_depth", "state" => "waiting").set(read(|depth| depth.waiting as f64));
    gauge!("tercet_queue_depth", "state" => "running").set(read(|depth| depth.running as f64));
    gauge!("tercet_queue_depth", "state" => "dead").set(read(|depth| depth.dead as f64));
    gauge!("tercet_queue_age_seconds").set(read(|depth| depth.oldest_seconds));
    ([("content-type", "text/plain; version=0.0.4")], service.metrics.render())
}
