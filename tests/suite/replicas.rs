//! Several processes on one database.

use std::time::Duration;

use crate::support::{
    assert_has, eventually,
    fake::{Fault, MAINTAINER},
    world::World,
};

#[tokio::test]
async fn a_pause_that_one_replica_is_given_holds_the_other() {
    let mut world = World::new(&[]).await;
    world.forge.fail("GET", 1, Fault::Refuse(403, vec![("retry-after", "600".into())], "Secondary rate limit"));
    world.open_faulty().await;
    let postponed = async |world: &World, count: usize| {
        let query = "select key from jobs where run_at > now() + interval '9 minutes' and exists (table forge_limits)";
        eventually("jobs to be put off", async || (world.database.column(query).await.len() == count).then_some(()))
            .await
    };
    postponed(&world, 1).await;
    world.service = world.replica(&[], &[("TERCET_SWEEP_INTERVAL", "off")]).await;
    let calls = world.forge.calls("");
    world.open_faulty().await;
    postponed(&world, 2).await;
    assert_eq!(world.forge.calls(""), calls);
}

#[tokio::test]
async fn replicas_together_keep_writes_a_second_apart() {
    let world = World::new(&[("TERCET_FORGE_RATE_LIMIT", "on"), ("TERCET_WORKERS", "1")]).await;
    let others = [world.replica(&["--role", "worker"], &[]).await, world.replica(&["--role", "worker"], &[]).await];
    world.model.hold(true);
    for name in ["a.py", "b.py", "c.py"] {
        world.open(&[(name, "a = 1\n")]).await;
    }
    let running = "select key from jobs where state = 'running'";
    eventually("three runs", async || (world.database.column(running).await.len() == 3).then_some(())).await;
    let released = std::time::Instant::now();
    world.model.hold(false);
    world.settle().await;
    for replica in &others {
        replica.logged("\"reviewed\"").await;
    }
    let state = world.forge.state();
    let writes: Vec<_> = state.calls.iter().filter(|(call, _)| call.starts_with("POST")).map(|(_, at)| *at).collect();
    assert!(writes.len() == 3 && writes[2] - released > Duration::from_millis(1900), "{writes:?}");
}

#[tokio::test]
async fn a_receiver_and_a_worker_migrate_and_work_behind_pgbouncer() {
    let mut world = World::new(&[]).await;
    world.database = crate::support::servers::Database::new().await;
    let (_pooler, url) = world.database.behind_pgbouncer();
    let pooled = [("DATABASE_URL", url.as_str())];
    let (receiver, worker) =
        tokio::join!(world.replica(&["--role", "receiver"], &pooled), world.replica(&["--role", "worker"], &pooled));
    world.service = receiver;
    for _ in 0..8 {
        world.open_faulty().await;
    }
    assert!(world.command(8, MAINTAINER, "/review").await);
    for number in 1..=8 {
        assert_has(&world.summary(number).await, "SQL injection");
    }
    let log = worker.log() + &world.service.log();
    let is_complaint = |line: &str| line.contains("ERROR") || line.contains("WARN") && !line.contains("slow threshold");
    assert!(!log.lines().any(is_complaint), "{log}");
    assert_has(&world.run("doctor", &pooled).await.stdout, "behind a pooler");
}
