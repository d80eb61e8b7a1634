//! What keeps a service running for years: pruning, and a change of secret.

use crate::support::{
    SECRET, assert_has, eventually,
    fake::MAINTAINER,
    world::{World, delivery, ids, status},
};

#[tokio::test]
async fn each_table_is_pruned_on_its_schedule_and_a_pruned_pull_request_repeats_nothing() {
    let mut world = World::new(&[("TERCET_SWEEP_INTERVAL", "off")]).await;
    let number = world.open_faulty().await;
    let id = ids(&world.summary(number).await).remove(0);
    world.command(number, MAINTAINER, &format!("/review dismiss {id}")).await;
    let times = [
        ("model_results", "kept_at"),
        ("deliveries", "received_at"),
        ("jobs", "run_at"),
        ("review_requests", "asked_at"),
        ("reviews", "finished_at"),
        ("pulls", "updated_at"),
        ("repository_days", "day"),
        ("token_spending", "day"),
        ("dismissals", "dismissed_at"),
    ];
    // By now they are 15, 31, 91 and 401 days old.
    for (days, emptied) in [(15, 1), (16, 4), (60, 6), (310, 8)] {
        for (table, column) in times {
            world.database.execute(&format!("update {table} set {column} = {column} - interval '{days} days'")).await;
        }
        world.service = world.replica(&[], &[("TERCET_LOG", "debug")]).await;
        world.service.logged("\"pruned\"").await;
        for (at, (table, _)) in times.iter().enumerate() {
            let rows = world.database.column(&format!("select 1 from {table}")).await;
            assert_eq!(rows.is_empty(), at < emptied, "{table}, after {days} more days");
        }
    }
    assert_has(&world.pushed(number, &[("a.py", "a = 1\n")]).await, "1 dismissed by the team");
    assert_eq!(world.forge.threads(number).len(), 1);
}

#[tokio::test]
async fn both_secrets_are_taken_while_one_replaces_the_other() {
    let mut world = World::new(&[]).await;
    let ping = async |world: &World, id| status(delivery(&world.service, "ping", id, "{}")).await;
    let (current, previous) = ("TERCET_GITHUB_WEBHOOK_SECRET", "TERCET_GITHUB_PREVIOUS_WEBHOOK_SECRET");
    for (settings, id, answer, counted) in [
        ([(current, "the-new-secret"), (previous, SECRET)], "1", 200, true),
        ([(current, SECRET), (previous, "the-old-secret")], "2", 200, false),
        ([(current, "the-new-secret"), (previous, "")], "3", 401, false),
    ] {
        world.service = world.replica(&[], &settings).await;
        assert_eq!(ping(&world, id).await, answer);
        let line = "tercet_previous_secret_total{forge=\"github\"} 1";
        assert_eq!(world.service.metrics().await.contains(line), counted);
    }
    eventually("the refusal's reason", async || world.service.log().contains(current).then_some(())).await;
}
