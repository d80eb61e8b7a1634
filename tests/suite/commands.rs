//! `/review` in a comment.

use crate::support::{
    BASE, assert_has, assert_lacks,
    github::{AUTHOR, BOT, MAINTAINER, OUTSIDER},
    local::skill,
    world::World,
};

#[tokio::test]
async fn the_author_and_people_with_push_access_get_a_fresh_review() {
    let world = World::new(&[("TERCET_VERIFY", "off")]).await;
    let number = world.open_faulty().await;
    world.settle().await;
    for person in [AUTHOR, MAINTAINER] {
        world.model.take();
        assert!(world.command(number, person, "Please\r\n/Review ").await);
        assert_eq!(world.model.asked().len(), 4, "kept results are not used");
        assert_has(&world.summary(number).await, "SQL injection");
    }
}

#[tokio::test]
async fn a_refused_command_gets_no_reaction_review_or_comment() {
    let world = World::new(&[]).await;
    let number = world.github.open(&[("a.py", "a = 1\n")]);
    for (person, comment) in [
        (OUTSIDER, "/review"),
        (BOT, "/review"),
        ("other[bot]", "/review"),
        (MAINTAINER, "> /review"),
        (MAINTAINER, "```\n/review\n```"),
        (AUTHOR, "/review security-review"),
        (AUTHOR, "/review dismiss 0123456789"),
    ] {
        assert!(!world.command(number, person, comment).await, "{person}: {comment}");
    }
    assert_eq!((world.github.calls("POST"), world.github.calls(" diff")), (0, 0));
}

#[tokio::test]
async fn commands_are_capped_by_the_hour() {
    let world = World::new(&[("TERCET_COMMANDS_PER_HOUR", "2")]).await;
    let number = world.github.open(&[("a.py", "a = 1\n")]);
    let payloads = [(); 4].map(|()| world.github.comment_event(number, AUTHOR, "/review"));
    futures::future::join_all(payloads.iter().map(|payload| world.deliver(payload))).await;
    world.settle().await;
    assert_eq!(world.github.calls("/reactions"), 2);
    world.database.execute("update review_requests set asked_at = asked_at - interval '1 hour'").await;
    assert!(world.command(number, AUTHOR, "/review").await);
}

#[tokio::test]
async fn a_draft_is_reviewed_when_asked() {
    let world = World::new(&[]).await;
    let number = world.github.open(&[("a.py", "a = 1\n")]);
    world.github.edit(number, |pull| pull.draft = true);
    assert!(world.command(number, AUTHOR, "/review").await);
    assert_has(&world.summary(number).await, "No findings");
}

#[tokio::test]
async fn a_named_skill_runs_even_if_a_push_replaces_the_job() {
    let (path, text) = skill("audit", "metadata:\n  risk: high");
    let world = World::with_files(&[("orders.py", BASE), (&path, &text)], &[]).await;
    let number = world.open_faulty().await;
    world.settle().await;
    assert_lacks(&world.model.heard(), "audit");

    world.model.take();
    world.model.hold(true);
    world.deliver(&world.github.comment_event(number, MAINTAINER, "/review audit")).await;
    world.model.has_been_asked(5).await;
    world.push(number, &[("b.py", "pushed = 1\n")]).await;
    world.model.hold(false);
    world.settle().await;
    assert!(world.model.asked_by("audit").iter().any(|asked| asked.text.contains("pushed = 1")));
}
