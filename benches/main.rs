//! `make bench`: tercet beside PR-Agent, and how its costs grow. It prints figures and asserts none.

mod database;
mod growth;
mod local;
mod peer;
mod subject;
#[path = "../tests/suite/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;
mod usage;

use std::time::{Duration, Instant};

use subject::Kind;

const SECOND: Duration = Duration::from_secs(1);
const FORGE_CALL: Duration = Duration::from_millis(50);
const REPOSITORIES: usize = 10;
/// Changed files, and added lines.
const SIZES: [(usize, usize); 3] = [(3, 60), (15, 600), (80, 5000)];

#[tokio::main]
async fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let all = ["peer", "deliveries", "claims", "dashboard", "size", "skills", "replicas", "local"].map(String::from);
    for part in if named.is_empty() { all.into() } else { named } {
        println!("\n# {part}");
        match part.as_str() {
            "peer" => peer::compare(&[Kind::Tercet, Kind::Peer]).await,
            "alone" => peer::compare(&[Kind::Tercet]).await,
            "deliveries" => database::deliveries().await,
            "claims" => database::claims().await,
            "dashboard" => database::dashboard().await,
            "size" => growth::size().await,
            "skills" => growth::skills().await,
            "replicas" => growth::replicas().await,
            "local" => local::all().await,
            _ => panic!("there is no such part"),
        }
    }
}

/// The value that this share of `values` do not exceed.
fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * share).ceil() as usize - 1]
}

/// The median of so many runs.
async fn median(runs: usize, mut run: impl AsyncFnMut() -> f64) -> f64 {
    let mut values = Vec::new();
    for _ in 0..runs {
        values.push(run().await);
    }
    quantile(values, 0.5)
}

async fn milliseconds<T>(work: impl Future<Output = T>) -> f64 {
    let began = Instant::now();
    work.await;
    began.elapsed().as_secs_f64() * 1000.0
}
