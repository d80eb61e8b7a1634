//! What keeps a service running for years: pruning, a change of secret, a lost connection.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::future::join_all;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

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
    world.announce("closed", number).await;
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

#[tokio::test]
async fn an_open_pull_request_stays_paused_however_long_it_is_idle() {
    let mut world = World::new(&[]).await;
    world.command(world.open_faulty().await, MAINTAINER, "/review pause").await;
    world.database.execute("update pulls set updated_at = now() - interval '1 year'").await;
    world.service = world.replica(&[], &[("TERCET_LOG", "debug")]).await;
    world.service.logged("\"pruned\"").await;
    world.push(1, &[("a.py", "a = 1\n")]).await;
    world.service.logged("reviews are paused").await;
}

#[tokio::test]
async fn connections_that_all_fall_silent_are_replaced() {
    let mut world = World::new(&[]).await;
    let (proxy, mut url) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), url::Url::parse(&world.database.url).unwrap());
    let postgres = ("127.0.0.1", url.port().unwrap());
    url.set_port(Some(proxy.local_addr().unwrap().port())).unwrap();
    static FAILOVERS: AtomicUsize = AtomicUsize::new(0);
    let relay = async move |client: TcpStream| {
        let ((mut asked, mut told), (mut answers, mut server)) =
            (client.into_split(), TcpStream::connect(postgres).await?.into_split());
        tokio::spawn(async move { tokio::io::copy(&mut answers, &mut told).await });
        let (mut bytes, born) = (vec![0; 1 << 16], FAILOVERS.load(Relaxed));
        while let length @ 1.. = asked.read(&mut bytes).await? {
            if FAILOVERS.load(Relaxed) > born {
                std::future::pending::<()>().await;
            }
            server.write_all(&bytes[..length]).await?;
        }
        std::io::Result::Ok(())
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = proxy.accept().await {
            tokio::spawn(async move { relay(client).await });
        }
    });
    world.service = world.replica(&[], &[("DATABASE_URL", url.as_str())]).await;
    // The lock puts every connection in use.
    let mut lock = world.database.pool.begin().await.unwrap();
    sqlx::query("lock jobs").execute(&mut *lock).await.unwrap();
    join_all((0..12).map(|_| world.service.metrics())).await;
    FAILOVERS.fetch_add(1, Relaxed);
    lock.commit().await.unwrap();
    eventually("readiness", async || (world.service.status_of("/readyz").await == 200).then_some(())).await;
    assert_has(&world.summary(world.open_faulty().await).await, "SQL injection");
}

#[tokio::test]
async fn a_statement_behind_a_long_lock_is_ended_and_leaves_no_connection_behind() {
    let world = World::new(&[]).await;
    let mut lock = world.database.pool.begin().await.unwrap();
    sqlx::query("lock jobs").execute(&mut *lock).await.unwrap();
    let (pull, blocked) = (
        world.forge.event("opened", world.forge.open(&[])),
        "select (pid, query_start) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'",
    );
    let watch = async {
        // A delivery's transaction, and a worker's lone statement.
        let first =
            eventually("both", async || Some(world.database.column(blocked).await).filter(|all| all.len() > 1)).await;
        let have_ended =
            async || world.database.column(blocked).await.iter().all(|it| !first.contains(it)).then_some(());
        eventually("their end", have_ended).await;
    };
    assert_eq!(tokio::join!(world.deliver(&pull), watch).0, 503);
}
