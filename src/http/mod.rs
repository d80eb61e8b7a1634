//! The two listeners: the public one for webhooks, and the admin one for metrics.

mod health;
mod intake;
mod webhooks;

use std::{collections::HashMap, sync::Arc};

use axum::{
    Router,
    routing::{get, post},
};
use metrics_exporter_prometheus::PrometheusHandle;
use secrecy::SecretString;
use sqlx::PgPool;
use tokio_util::sync::CancellationToken;

use crate::{
    config::Served,
    domain::{pull::ForgeKind, secrets::Masker},
    queue::Wakeups,
};

pub struct Service {
    pub pool: PgPool,
    pub wakeups: Arc<Wakeups>,
    pub webhook_secrets: HashMap<ForgeKind, SecretString>,
    pub repositories: Served,
    pub masker: Masker,
    pub metrics: PrometheusHandle,
    pub draining: CancellationToken,
}

pub fn public(service: Arc<Service>) -> Router {
    probes().route("/webhooks/{forge}", post(webhooks::receive)).layer(webhooks::deadline()).with_state(service)
}

pub fn admin(service: Arc<Service>) -> Router {
    probes().route("/metrics", get(health::metrics)).with_state(service)
}

fn probes() -> Router<Arc<Service>> {
    Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(health::ready))
}
