//! The sweep finds the changes whose deliveries were missed.

use nix::sys::signal::SIGKILL;

use crate::support::{
    BASE, assert_has, eventually,
    fake::{Fault, ForgeKind},
    faulty,
    gitea::Installed,
    service::{Service, variables},
    world::{World, delivery, status},
};

#[tokio::test]
async fn after_downtime_what_was_missed_is_reviewed_and_what_came_before_tercet_is_not() {
    for (kind, list) in
        [(ForgeKind::GitHub, "GET /api/v3/repos/acme/shop/pulls"), (ForgeKind::GitLab, "merge_requests")]
    {
        let mut world = World::on(kind, &[("orders.py", BASE)], &[]).await;
        let old = world.forge.open(&[("old.py", "a = 1\n")]);
        world.forge.edit(old, |pull| pull.opened_at -= chrono::TimeDelta::days(1));
        let (pushed, untouched) = (world.open(&[("a.py", "a = 1\n")]).await, world.open(&[("b.py", "b = 1\n")]).await);
        world.settle().await;

        world.service.signal(SIGKILL);
        let commit = world.forge.push(pushed, &[("orders.py", &faulty())]);
        let new = world.forge.open(&[("c.py", "c = 1\n")]);
        world.forge.state().calls.clear();
        world.service = world.replica(&[], &[]).await;
        assert_has(&world.summary_with(pushed, &commit[..7]).await, "SQL injection");
        world.summary_with(new, "No findings").await;
        world.settle().await;
        let calls_ending = |end: &str| world.forge.state().calls.iter().filter(|(call, _)| call.ends_with(end)).count();
        assert_eq!([list, &format!("/{old}"), &format!("/{untouched}")].map(calls_ending), [1, 0, 0], "{kind}");
        assert_has(&world.service.metrics().await, "tercet_swept_total 2");
    }
}

#[tokio::test]
async fn a_skipped_or_dead_pull_request_is_not_queued_by_every_sweep() {
    let world = World::new(&[("TERCET_SWEEP_INTERVAL", "200ms"), ("TERCET_JOB_ATTEMPTS", "1")]).await;
    world.forge.fail("pulls/2 diff", 1, Fault::Refuse(403, vec![], "Forbidden"));
    world.forge.edit(world.forge.open(&[("a.py", "a = 1\n")]), |pull| pull.draft = true);
    let dead = world.forge.open(&[("b.py", "b = 1\n")]);
    world.forge.state().pulls.iter_mut().for_each(|pull| pull.opened_at += chrono::TimeDelta::seconds(5));
    assert_eq!(
        status(delivery(&world.service, "ping", "1", r#"{"repository": {"full_name": "acme/shop"}}"#)).await,
        200
    );
    world.summary_with(dead, "Forbidden").await;
    let sweeps = || world.forge.state().calls.iter().filter(|(call, _)| call.ends_with("/pulls")).count();
    let before = sweeps();
    eventually("three more sweeps", async || (sweeps() >= before + 3).then_some(())).await;
    assert_eq!(world.database.column("select count(*) from deliveries where event = 'sweep'").await, ["2"]);
}

#[tokio::test]
async fn gitea_is_swept() {
    let Installed { gitea, service, database, model } = Installed::new(&[("orders.py", BASE)]).await;
    gitea.push(&[("a.py", "a = 1\n")]).await;
    gitea.open("Search orders").await;
    gitea.summary_with("No findings").await;
    database.settle().await;
    drop(service);
    let commit = gitea.push(&[("orders.py", &faulty())]).await;
    let own = variables(&[("DATABASE_URL", &database.url), ("TERCET_SWEEP_INTERVAL", "500ms")]);
    let _service = Service::start(&[], &[gitea.variables("bot").await, model.variables(), own].concat()).await;
    assert_has(&gitea.summary_with(&commit[..7]).await.1, "SQL injection");
}
