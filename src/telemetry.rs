//! Logs and metrics.

use std::io::{IsTerminal, Write};

use anyhow::Context;
use metrics::{counter, describe_counter, describe_gauge, describe_histogram};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use crate::{
    config::LogSettings,
    domain::{pull::ForgeKind, secrets::Masker},
    review::{ANSWERER, Progress, SECOND_OPINION},
};

const SECONDS: [f64; 12] = [0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 60.0, 180.0, 600.0];

/// Logs go to standard error, masked. Libraries are held to warnings, since below that they log whole requests.
pub fn start_logs(settings: &LogSettings, masker: &Masker, is_service: bool) -> anyhow::Result<()> {
    let level = settings.filter.as_deref().unwrap_or(if is_service { "info" } else { "warn" });
    let level: LevelFilter = level.parse().ok().context("TERCET_LOG: use off, error, warn, info or debug")?;
    let filter = Targets::new()
        .with_default(level.min(LevelFilter::WARN))
        .with_targets([("genai", LevelFilter::OFF), ("rmcp", LevelFilter::OFF)]);
    let masker: &'static Masker = Box::leak(Box::new(masker.clone()));
    let layer = tracing_subscriber::fmt::layer().with_target(false).with_writer(move || MaskedStderr(masker));
    let is_watched = std::io::stderr().is_terminal();
    let layer = match settings.json.unwrap_or(is_service && !is_watched) {
        true => layer.json().flatten_event(true).with_current_span(false).boxed(),
        false => layer.with_ansi(is_watched).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(filter.with_target("tercet", level)).init();
    // The default hook would print a panic's message, which can quote the text being handled, unmasked.
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    Ok(())
}

struct MaskedStderr(&'static Masker);

/// The subscriber writes each event whole, so no secret is split between two calls.
impl Write for MaskedStderr {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        std::io::stderr().write_all(self.0.mask(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// No label may name a repository, or anything that one chooses: `/metrics` needs no token.
pub fn start_metrics() -> anyhow::Result<PrometheusHandle> {
    let handle = PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder()?;
    describe_counter!("tercet_deliveries_total", "Webhook deliveries, by forge and outcome.");
    describe_counter!("tercet_commands_total", "Commands in comments, by outcome.");
    describe_counter!("tercet_reviews_total", "Reviews that ran, by outcome.");
    describe_counter!("tercet_findings_total", "Findings of merged pull requests, by skill, rule and outcome.");
    describe_counter!("tercet_agents_total", "Sub-agent runs, by skill and status.");
    describe_counter!("tercet_tokens_total", "Model tokens, by model and kind. Input includes cached.");
    describe_counter!("tercet_forge_calls_total", "Calls to forges, by forge, access and outcome.");
    describe_counter!("tercet_swept_total", "Reviews that the sweep queued, because their delivery was missed.");
    describe_counter!("tercet_previous_secret_total", "Deliveries signed with the previous webhook secret, by forge.");
    describe_gauge!("tercet_queue_depth", "Jobs in the queue, by state.");
    describe_gauge!("tercet_queue_age_seconds", "How long the oldest job that is due has waited.");
    describe_histogram!("tercet_stage_seconds", "Time in each stage of a review.");
    describe_histogram!("tercet_forge_wait_seconds", "Time that each forge call waited for the rate limiter.");
    for outcome in ["clean", "findings", "incomplete", "failed"] {
        counter!("tercet_reviews_total", "outcome" => outcome).increment(0);
    }
    // Prometheus sees no increase in a series whose first sample is not zero, and alerts rest on these.
    for (forge, outcome) in ForgeKind::ALL.iter().flat_map(|forge| [(forge, "bad_signature"), (forge, "unavailable")]) {
        counter!("tercet_deliveries_total", "forge" => forge.name(), "outcome" => outcome).increment(0);
    }
    counter!("tercet_swept_total").increment(0);
    Ok(handle)
}

pub async fn timed<T>(stage: &'static str, work: impl Future<Output = T>) -> T {
    let began = std::time::Instant::now();
    let result = work.await;
    metrics::histogram!("tercet_stage_seconds", "stage" => stage).record(began.elapsed());
    result
}

/// Counts each sub-agent as it ends, so that the tokens of a review that is later cancelled still show.
pub fn count_agent(progress: Progress<'_>) {
    let Progress::Finished(agent) = progress else { return };
    let is_ours = [SECOND_OPINION, ANSWERER].contains(&agent.skill.as_str()) || crate::skills::is_bundled(&agent.skill);
    let skill = if is_ours { agent.skill.clone() } else { "custom".into() };
    counter!("tercet_agents_total", "skill" => skill, "status" => agent.status.name()).increment(1);
    let usage = agent.usage;
    for (kind, tokens) in
        [("input", usage.input_tokens), ("cached", usage.cached_tokens), ("output", usage.output_tokens)]
    {
        counter!("tercet_tokens_total", "model" => agent.model.clone(), "kind" => kind).increment(tokens);
    }
    tracing::debug!(skill = agent.skill, status = agent.status.name(), tokens = usage.total(), "sub-agent ended");
}
