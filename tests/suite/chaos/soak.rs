//! A steady load for a long time: memory stays flat, and pruning bounds every table.

use std::time::Duration;

use futures::StreamExt;
use tokio::time::{Instant, sleep, sleep_until};

use super::team::{self, FILES, REPOSITORIES};
use crate::support::{crowd::Crowd, fleet::Fleet, model::Model, process, scale};

const SECOND: Duration = Duration::from_secs(1);
const PULLS_EACH_SECOND: u32 = 4;
const SETTINGS: [(&str, &str); 3] =
    [("TERCET_RETENTION", "2m"), ("TERCET_SWEEP_INTERVAL", "30s"), ("TERCET_BUDGET_TOTAL", "1000M")];
const TABLES: [&str; 7] =
    ["jobs", "deliveries", "reviews", "pulls", "review_requests", "model_results", "finding_outcomes"];

/// The replicas' peak memory and the database's size in MB, and then the rows of each table.
async fn sample(fleet: &Fleet) -> Vec<f64> {
    let memory = (0..3).map(|at| process::peak_memory(fleet.replica(at, |it| it.id()))).sum();
    let size = fleet.database.column("select pg_database_size(current_database()) / 1048576.0").await;
    let mut figures = vec![memory, size[0].parse().unwrap()];
    for table in TABLES {
        figures.push(fleet.count(table).await.unwrap() as f64);
    }
    figures
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "it takes 20 minutes; run `make soak`"]
async fn memory_and_tables_stop_growing() {
    let (minutes, forge) = (scale("MINUTES", 20) as u32, Crowd::new(REPOSITORIES, FILES, 1).await);
    let fleet = Fleet::new(3, forge, Model::new(team::find_the_faults).await, &SETTINGS).await;
    let began = Instant::now();
    let live = async |at: u32| {
        sleep_until(began + SECOND * at / PULLS_EACH_SECOND).await;
        let story = team::play(&fleet, at.into(), 10 * SECOND).await;
        sleep(30 * SECOND).await;
        assert_eq!((team::broken_promise(&fleet, &story), story.missed_deliveries), (None, 0));
        fleet.deliver(at as usize, fleet.forge.merge(story.number)).await;
    };
    let watch = async {
        let mut samples = Vec::new();
        println!("minute, memory, database, {}", TABLES.join(", "));
        for minute in 1..=minutes {
            sleep_until(began + 60 * SECOND * minute).await;
            samples.push(sample(&fleet).await);
            println!("{minute}: {:.0?}", samples.last().unwrap());
        }
        samples
    };
    let load = futures::stream::iter(0..minutes * 60 * PULLS_EACH_SECOND).for_each_concurrent(1000, live);
    let samples = tokio::join!(load, watch).1;
    assert!(fleet.forge.state().pulls.iter().all(|pull| pull.said("Review incomplete").count() == 0));
    let quarters: Vec<_> = samples.chunks(samples.len().div_ceil(4)).collect();
    for (at, name) in ["memory", "database"].iter().chain(&TABLES).enumerate() {
        let [earlier, last] = [1, 3].map(|quarter| quarters[quarter].iter().map(|it| it[at]).fold(0.0, f64::max));
        assert!(last <= earlier * if at == 0 { 1.1 } else { 1.3 }, "{name} grew from {earlier} to {last}");
    }
}
