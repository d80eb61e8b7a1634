//! A pull request's life in the running service.

use nix::sys::signal::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM};

use crate::support::{
    BASE, assert_has, assert_lacks, eventually,
    fake::{AUTHOR, BOT, Fault, OUTSIDER},
    github_token,
    service::Service,
    world::{World, visible},
};

#[tokio::test]
async fn one_summary_follows_the_pull_request() {
    let world = World::new(&[]).await;
    let number = world.open_faulty().await;
    let head = world.forge.repo.git(&["rev-parse", "HEAD"]);
    let summary = world.summary(number).await.replace(&world.forge.url(), "https://forge");
    insta::assert_snapshot!(visible(&summary).replace(&head, "HEAD").replace(&head[..7], "HEAD"));
    assert_eq!(world.forge.calls(" diff"), 1);

    let commit = world.push(number, &[("orders.py", &format!("{BASE}# Nothing more.\n"))]).await;
    let fixed = format!("No findings in {commit}.\n\n**Fixed**\n\n- ~~SQL injection~~ in `orders.py`, by {commit}\n\n");
    assert_eq!(visible(&world.summary(number).await), fixed + "<!-- tercet:summary -->");
    assert_eq!(world.forge.writes(), 4, "a summary and a thread, each then edited in place");

    world.announce("reopened", number).await;
    world.settle().await;
    assert_eq!(world.forge.writes(), 4, "a write that would change nothing is skipped");

    world.forge.state().comments.clear();
    let commit = world.push(number, &[("b.py", "b = 1\n")]).await;
    assert_has(&world.summary(number).await, &commit);

    let clean = world.open(&[("a.py", "a = 1\n")]).await;
    let commit = world.forge.repo.git(&["rev-parse", "--short=7", "HEAD"]);
    assert_eq!(world.summary(clean).await, format!("No findings in `{commit}`. <!-- tercet:summary -->"));
}

#[tokio::test]
async fn a_summary_is_known_by_author_and_marker_on_any_page() {
    let world = World::new(&[]).await;
    let number = world.forge.open(&[("a.py", "a = 1\n")]);
    let copy = "Looks good <!-- tercet:summary -->";
    world.forge.add_comment(number, OUTSIDER, copy);
    world.forge.add_comment(number, BOT, &format!("> {copy}\n\n```\n{copy}\n```\nA reply from the same account"));
    (0..150).for_each(|_| _ = world.forge.add_comment(number, AUTHOR, "Chat"));
    (0..2).for_each(|_| _ = world.forge.add_comment(number, BOT, "Old <!-- tercet:summary -->"));
    world.announce("opened", number).await;
    world.settle().await;
    let ours = world.forge.bot_comments(number);
    assert!(ours.len() == 2 && ours[0].ends_with("same account") && ours[1].starts_with("No findings"), "{ours:?}");
    assert_eq!(world.forge.state().comments[0].body, copy);
}

#[tokio::test]
async fn a_push_cancels_the_review_under_way() {
    let world = World::new(&[]).await;
    world.model.hold(true);
    let number = world.open_faulty().await;
    world.model.has_been_asked(4).await;
    let commit = world.push(number, &[("orders.py", &format!("{BASE}# Fixed.\n"))]).await;
    world.model.has_been_asked(8).await;
    world.model.hold(false);
    assert_has(&world.summary(number).await, &format!("No findings in {commit}"));
    assert_eq!(world.forge.calls("POST") + world.forge.calls("PATCH"), 1);
}

#[tokio::test]
async fn an_old_head_is_never_posted_whatever_the_order_of_deliveries() {
    let world = World::new(&[]).await;
    world.model.hold(true);
    let number = world.open_faulty().await;
    let late = world.forge.event("synchronize", number);
    world.model.has_been_asked(4).await;
    // This push's delivery never arrives.
    let head = world.forge.push(number, &[("orders.py", &format!("{BASE}# Fixed.\n"))]);
    world.model.hold(false);
    assert_has(&world.summary(number).await, &head[..7]);
    world.deliver(&late).await;
    assert_has(&world.summary(number).await, &head[..7]);
    assert_eq!(world.forge.calls("POST") + world.forge.calls("PATCH"), 1);
}

#[tokio::test]
async fn closing_cancels_but_a_late_close_does_not() {
    let world = World::new(&[]).await;
    world.model.hold(true);
    let number = world.open_faulty().await;
    world.model.has_been_asked(4).await;
    world.forge.edit(number, |pull| pull.open = false);
    let closed = world.forge.event("closed", number);
    world.deliver(&closed).await;
    world.settle().await;
    assert_eq!(world.database.column("select state from jobs").await, ["cancelled"]);

    world.forge.edit(number, |pull| pull.open = true);
    let mut reopened = world.forge.event("reopened", number);
    reopened["pull_request"]["updated_at"] = closed["pull_request"]["updated_at"].clone();
    world.deliver(&reopened).await;
    world.deliver(&closed).await;
    world.model.hold(false);
    assert_has(&world.summary(number).await, "SQL injection");
}

#[tokio::test]
async fn a_close_that_lands_as_a_review_ends_holds_until_a_reopening() {
    let world = World::new(&[]).await;
    let number = world.open(&[("a.py", "a = 1\n")]).await;
    world.summary(number).await;
    let released = tokio_util::sync::CancellationToken::new();
    world.forge.fail("PATCH", 1, Fault::Late(released.clone()));
    let commit = world.push(number, &[("a.py", "a = 2\n")]).await;
    world.summary_with(number, &commit).await;
    world.forge.edit(number, |pull| pull.open = false);
    world.announce("closed", number).await;
    released.cancel();
    world.settle().await;
    let stored =
        async || world.database.column("select closed || ' ' || count(*) from pulls, reviews group by closed").await;
    assert_eq!(stored().await, ["true 2"]);

    world.forge.edit(number, |pull| pull.open = true);
    world.announce("reopened", number).await;
    world.settle().await;
    assert_eq!(stored().await, ["false 3"]);
}

#[tokio::test]
async fn a_draft_waits_until_it_is_ready() {
    let world = World::new(&[]).await;
    let number = world.forge.open(&[("a.py", "a = 1\n")]);
    world.forge.edit(number, |pull| pull.draft = true);
    assert_eq!([world.announce("opened", number).await, world.announce("synchronize", number).await], [202, 202]);
    world.settle().await;
    assert_eq!((world.forge.calls(" diff"), world.forge.writes()), (0, 0));
    world.forge.edit(number, |pull| pull.draft = false);
    world.announce("ready_for_review", number).await;
    assert_has(&world.summary(number).await, "No findings");
}

#[tokio::test]
async fn sigterm_lets_a_review_finish() {
    let mut world = World::new(&[]).await;
    world.model.hold(true);
    let number = world.open_faulty().await;
    world.model.has_been_asked(4).await;
    world.service.signal(SIGTERM);
    world.service.logged("draining").await;
    assert_eq!(world.service.status_of("/readyz").await, 503);
    world.open(&[("later.py", "a = 1\n")]).await;
    world.model.hold(false);
    assert_eq!(world.service.exit_status().await, Some(0));
    assert_has(&world.forge.bot_comments(number)[0], "SQL injection");
    assert_eq!(world.database.column("select state from jobs order by key").await, ["done", "waiting"]);
}

#[tokio::test]
async fn a_review_that_outlasts_the_drain_is_handed_back_at_once() {
    let mut world = World::new(&[("TERCET_DRAIN_TIMEOUT", "100ms")]).await;
    world.model.hold(true);
    world.open_faulty().await;
    world.model.has_been_asked(4).await;
    world.service.signal(SIGTERM);
    assert_eq!(world.service.exit_status().await, Some(0));
    assert_eq!(world.database.column("select state || attempts from jobs").await, ["waiting0"]);
}

#[tokio::test]
async fn a_lease_is_renewed_while_its_worker_lives_and_taken_over_after_sigkill() {
    let mut world = World::new(&[]).await;
    world.model.hold(true);
    let number = world.open_faulty().await;
    world.model.has_been_asked(4).await;
    let renewed = "select key from jobs where lease_until > started_at + interval '16 seconds'";
    eventually("a renewal", async || world.database.column(renewed).await.pop()).await;
    world.service.signal(SIGKILL);
    world.service.exit_status().await;
    world.model.hold(false);
    world.service = Service::start(&[], &world.variables).await;
    assert_has(&world.summary(number).await, "SQL injection");
}

#[tokio::test]
async fn a_worker_that_stalled_past_its_lease_posts_nothing() {
    let mut world = World::new(&[]).await;
    world.model.hold(true);
    let number = world.open_faulty().await;
    world.model.has_been_asked(4).await;
    let other = Service::start(&[], &world.variables).await;
    let mut stalled = std::mem::replace(&mut world.service, other);
    stalled.signal(SIGSTOP);
    world.model.hold(false);
    world.model.rescript(|_| None);
    world.database.execute("update jobs set lease_until = now()").await;
    let summary = world.summary(number).await;
    stalled.signal(SIGCONT);
    stalled.signal(SIGTERM);
    stalled.exit_status().await;
    assert_eq!((world.summary(number).await, world.forge.calls("POST") + world.forge.calls("PATCH")), (summary, 1));
}

#[tokio::test]
async fn a_receiver_and_a_worker_can_run_apart() {
    let mut world = World::new(&[]).await;
    world.service = Service::start(&["--role", "receiver"], &world.variables).await;
    let number = world.open_faulty().await;
    assert_has(&world.service.metrics().await, "tercet_queue_depth{state=\"waiting\"} 1");
    let _worker = Service::start(&["--role", "worker"], &world.variables).await;
    assert_has(&world.summary(number).await, "SQL injection");
}

#[tokio::test]
async fn a_credential_is_reported_and_reaches_no_model_comment_log_or_table() {
    let (world, token) = (World::new(&[("TERCET_LOG", "debug")]).await, github_token());
    let number = world.forge.open(&[("deploy.py", &format!("client = connect('{token}')\n"))]);
    let mut opened = world.forge.event("opened", number);
    opened["pull_request"]["body"] = token.as_str().into();
    world.deliver(&opened).await;
    let summary = world.summary(number).await;
    assert_has(&summary, "CRITICAL: Hard-coded GitHub token");
    assert_has(&world.model.heard(), "connect('[masked]')");
    let tables = "select r::text from reviews r union all select j::text from jobs j union all select m::text from model_results m";
    let everything =
        [summary, world.model.heard(), world.service.log(), world.database.column(tables).await.concat()].concat();
    for secret in [&token, crate::support::fake::TOKEN, crate::support::model::KEY, crate::support::SECRET] {
        assert_lacks(&everything, secret);
    }
}
