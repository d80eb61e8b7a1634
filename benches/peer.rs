//! The same measures of tercet and of PR-Agent, one after the other, and their ratios.

use tokio::time::sleep;

use crate::{
    SECOND, SIZES, median, quantile,
    subject::{Kind, Subject, script},
    usage::memory,
};

const BURST: usize = 200;
/// tercet's worst size: sub-agents wait for the cached prefix, and the peer has little to fetch.
const JUST_WORTH_CACHING: (usize, usize) = (6, 180);
const THROUGHPUT: &str = "Burst: reviews a second";

async fn measure(kind: Kind) -> Vec<(String, f64)> {
    let (mut subject, mut figures) = (Subject::new(kind, 120).await, Vec::new());
    let mut note = |name: &str, value: f64| figures.push((name.to_owned(), value));
    // The peer is at its smallest with one worker, and at its fastest with eight.
    let restart = async || {
        subject.stop();
        subject.start(&[("GUNICORN_WORKERS", "1")]).await
    };
    note("Start to ready, s", median(3, restart).await);
    sleep(2 * SECOND).await;
    let idle = subject.usage(memory);
    note("Memory when idle, MB", idle[0]);
    note("  beside it, Postgres", idle[1]);
    subject.stop();
    subject.start(&[]).await;
    // So that every worker has done its lazy loading.
    subject.open(24, SIZES[0]).await;

    for (model, runs, more) in [("instant", 5, None), ("realistic", 1, Some(JUST_WORTH_CACHING))] {
        subject.model.rescript(script(model == "realistic"));
        for size in SIZES.into_iter().chain(more) {
            let calls = subject.forge.state().calls;
            let seconds = median(runs, async || subject.open(1, size).await.all_reviewed).await;
            note(&format!("Webhook to comment, {model} model, {} files, s", size.0), seconds);
            sleep(SECOND / 2).await;
            if model == "instant" {
                note("  forge calls", (subject.forge.state().calls - calls) as f64 / runs as f64);
            }
        }
    }

    subject.model.rescript(script(false));
    let (burst, mut peak) = (subject.open(BURST, SIZES[0]), [0.0f64; 2]);
    let watch = async {
        loop {
            sleep(SECOND / 2).await;
            let now = subject.usage(memory);
            peak = [peak[0].max(now[0]), peak[1].max(now[1])];
        }
    };
    let (timings, cpu) = tokio::select! { measured = subject.with_cpu(burst) => measured, never = watch => never };
    note(THROUGHPUT, BURST as f64 / timings.all_reviewed);
    note("Burst: slowest 1% of acknowledgements, s", quantile(timings.acknowledged, 0.99));
    note("Burst: CPU for each review, ms", (cpu[0] + cpu[1]) / BURST as f64);
    note("  of that, Postgres", cpu[1] / BURST as f64);
    note("Burst: memory, MB", peak[0]);
    note("  beside it, Postgres", peak[1]);
    figures
}

pub async fn compare(kinds: &[Kind]) {
    let mut all = Vec::new();
    for kind in kinds {
        all.push(measure(*kind).await);
    }
    println!("{:52} {:>9} {:>9} {:>7}", "", "tercet", "PR-Agent", "better");
    for (at, (name, ours)) in all[0].iter().enumerate() {
        let theirs = all.get(1).map(|figures| figures[at].1).filter(|theirs| *theirs > 0.0);
        let ratio = |theirs: f64| if name == THROUGHPUT { ours / theirs } else { theirs / ours };
        println!("{name:52} {ours:9.3} {}", theirs.map_or(String::new(), |it| format!("{it:9.3} {:6.1}x", ratio(it))));
    }
}
