//! Logs, with secrets masked.

use std::io::{IsTerminal, Write};

use anyhow::Context;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use crate::{config::LogSettings, domain::secrets::Masker};

/// Logs go to standard error, masked. Libraries are held to warnings, since below that they log whole requests.
pub fn start(settings: &LogSettings, masker: &Masker, is_service: bool) -> anyhow::Result<()> {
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
