//! Everything fails, in a seeded order, and every promise still holds.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use fastrand::Rng;
use futures::future::join_all;
use nix::sys::signal::{SIGCONT, SIGKILL, SIGSTOP};
use serde_json::json;
use tokio::time::sleep;

use super::team::{self, FILES, REPOSITORIES};
use crate::support::{
    crowd::{Crowd, Weather},
    fleet::Fleet,
    model::{Asked, Model, Say},
    scale,
};

const SECOND: Duration = Duration::from_secs(1);
const PULLS_EACH_SECOND: u64 = 25;
/// Past the lease of 15 s.
const FREEZE: Duration = Duration::from_secs(17);
const SETTINGS: [(&str, &str); 2] = [("TERCET_AGENT_TIMEOUT", "3s"), ("TERCET_SWEEP_INTERVAL", "5s")];

enum Blow {
    Kill,
    Freeze,
    CrashPostgres,
    Throttle,
}

fn unreliable(seed: u64) -> impl Fn(&Asked) -> Option<Say> + Send {
    let random = Mutex::new(Rng::with_seed(seed));
    move |asked| match random.lock().unwrap().u8(..200) {
        0 => Some(Say::Hang),
        1 => Some(Say::CutOff),
        2 | 3 => Some(Say::Error(503, "overloaded")),
        4 => Some(Say::Text("As a language model, I {{ [null".into())),
        5 => Some(Say::call("report_findings", json!({"findings": [{"path": 7}, "none"]}))),
        6 => Some(Say::call("launch", json!([]))),
        slowness => {
            let say = team::find_the_faults(asked).unwrap_or_else(|| Say::usual(asked));
            Some(Say::Slowly([Duration::from_millis(slowness.into()); 2], say.into()))
        }
    }
}

/// For each job that a worker's death cut short: the last sign of life, and when another worker took it up. A job that
/// two deaths have made a suspect waits its turn, and is not counted.
const WATCH_RECOVERIES: &str = "
    create table recoveries (key text, silent_since timestamptz, resumed_at timestamptz);
    create function note_recovery() returns trigger language plpgsql as $$ begin
        update recoveries set resumed_at = now() where key = new.key and resumed_at is null;
        insert into recoveries select new.key, old.lease_until - interval '15 s' where new.state = 'waiting' and new.crashes = 1;
        return null;
    end $$;
    create trigger watch after update on jobs for each row
        when (new.crashes > old.crashes or new.crashes > 0 and new.token <> old.token) execute function note_recovery()";

async fn strike(fleet: &Fleet, blow: Blow, replica: usize) {
    match blow {
        Blow::Kill => {
            fleet.replica(replica, |it| it.signal(SIGKILL));
            sleep(SECOND / 2).await;
            fleet.replace(replica).await;
        }
        Blow::Freeze => {
            fleet.replica(replica, |it| it.signal(SIGSTOP));
            sleep(FREEZE).await;
            fleet.replica(replica, |it| it.signal(SIGCONT));
        }
        Blow::CrashPostgres => fleet.postgres.crash(),
        Blow::Throttle => fleet.forge.state().weather.throttled_until = Some(Instant::now() + SECOND),
    }
}

/// Each round has every kind of blow, the freeze first.
async fn storm(fleet: &Fleet, random: &mut Rng, length: Duration) {
    let (round, mut blows) = (length.min(FREEZE + 2 * SECOND), Vec::new());
    for start in (0..length.div_duration_f64(round) as u32).map(|at| round * at) {
        let frozen = random.usize(..3);
        let mut kinds = [Blow::Kill, Blow::Kill, Blow::CrashPostgres, Blow::Throttle];
        random.shuffle(&mut kinds);
        blows.push((start + round / 8, Blow::Freeze, frozen));
        for (at, kind) in (1..).zip(kinds) {
            blows.push((
                start + round.mul_f64((f64::from(at) + random.f64() / 2.0) / 5.0),
                kind,
                frozen + random.usize(1..3),
            ));
        }
    }
    let deal = async |(after, blow, replica)| {
        sleep(after).await;
        strike(fleet, blow, replica).await
    };
    join_all(blows.into_iter().map(deal)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_promise_holds_while_everything_fails() {
    let (seed, pulls) = (scale("SEED", 1), scale("PULLS", 40));
    let (forge, model) = (Crowd::new(REPOSITORIES, FILES, seed).await, Model::new(unreliable(seed)).await);
    let (fleet, mut random) = (Fleet::new(3, forge, model, &SETTINGS).await, Rng::with_seed(seed));
    fleet.forge.state().weather = Weather { latency: SECOND / 100, failing: 0.05, losing: 0.1, throttled_until: None };

    fleet.database.execute(WATCH_RECOVERIES).await;
    let (length, began) = (SECOND * (pulls / PULLS_EACH_SECOND).max(5) as u32, Instant::now());
    let play = async |at: u64| {
        sleep(length.mul_f64(at as f64 / pulls as f64)).await;
        team::play(&fleet, seed * 1_000_000 + at, length.min(20 * SECOND) / 2).await
    };
    let (stories, ()) = tokio::join!(join_all((0..pulls).map(play)), storm(&fleet, &mut random, length));

    // A missed delivery is made up for by the next sweep, so the end is awaited rather than taken from an empty queue.
    let broken = || Vec::from_iter(stories.iter().filter_map(|story| team::broken_promise(&fleet, story)));
    let stuck =
        "select (key, state, attempts, crashes, cause) from jobs where state <> 'done' and key not like '%sweep'";
    let calm = Instant::now();
    let (stuck, broken) = loop {
        let (stuck, broken) = (fleet.database.try_column(stuck).await, broken());
        if stuck.as_ref().is_ok_and(Vec::is_empty) && broken.is_empty() || calm.elapsed() > 120 * SECOND {
            break (stuck, broken);
        }
        sleep(SECOND).await;
    };
    assert_eq!(stuck.unwrap(), [""; 0]);
    assert!(broken.is_empty(), "{} pull requests break a promise, such as: {}", broken.len(), broken[0]);
    let slowest = "select coalesce(extract(epoch from max(resumed_at - silent_since)), 0) from recoveries";
    let slowest = SECOND.mul_f64(fleet.database.column(slowest).await[0].parse().unwrap());
    assert!(slowest < 20 * SECOND, "work took {slowest:?} to resume");
    let incomplete = fleet.forge.state().pulls.iter().filter(|pull| pull.said("Review incomplete").count() > 0).count();
    println!(
        "seed {seed}: {pulls} pull requests in {:.0?}; {} deliveries missed; work resumed within {slowest:.1?}; {incomplete} left incomplete",
        began.elapsed(),
        stories.iter().map(|story| story.missed_deliveries).sum::<usize>(),
    );
}
