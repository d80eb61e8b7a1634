//! Dead jobs: how one dies alone, and what an operator does with it.

use nix::sys::signal::SIGKILL;

use crate::support::{assert_has, assert_lacks, eventually, fake::Fault, model::Say, world::World};

#[tokio::test]
async fn a_job_that_kills_its_worker_dies_and_takes_no_other_along() {
    let mut world = World::new(&[("TERCET_SWEEP_INTERVAL", "off")]).await;
    world.model.rescript(|_| Some(Say::Hang));
    for (name, text) in [("a.py", "a = 1\n"), ("deadly.py", "deadly = 1\n"), ("b.py", "b = 1\n")] {
        world.open(&[(name, text)]).await;
    }
    for deaths in 1..=6 {
        // The others are under way at the first two deaths.
        let reached = |words: &&str| world.model.heard().contains(words);
        let wanted = if deaths <= 2 { &["deadly = 1", "a = 1", "b = 1"][..] } else { &["deadly = 1"] };
        eventually("the model to be asked", async || wanted.iter().all(reached).then_some(())).await;
        world.service.signal(SIGKILL);
        world.service.exit_status().await;
        world.model.take();
        if deaths == 2 {
            world.model.rescript(|asked| asked.text.contains("deadly = 1").then_some(Say::Hang));
        }
        world.database.execute("update jobs set lease_until = now() where state = 'running'").await;
        world.service = world.replica(&[], &[]).await;
    }
    assert_has(&world.summary(2).await, "its worker died 6 times");
    assert_eq!(world.database.column("select state from jobs order by key").await, ["done", "dead", "done"]);
}

#[tokio::test]
async fn an_operator_lists_retries_and_cancels_jobs() {
    let world = World::new(&[("TERCET_JOB_ATTEMPTS", "1")]).await;
    world.forge.fail(" diff", 3, Fault::Refuse(403, vec![], "Forbidden"));
    for _ in 0..3 {
        world.open_faulty().await;
    }
    world.settle().await;
    let jobs = async |arguments: &str| world.run(&format!("jobs {arguments}"), &[]).await;
    let listed = jobs("list").await.stdout;
    assert!(
        listed.lines().count() == 4
            && listed.lines().skip(1).all(|row| row.contains("dead") && row.contains("Forbidden"))
    );

    assert_has(&jobs("cancel github:acme/shop#1").await.stdout, "Cancelled");
    assert_has(&jobs("retry GitHub:Acme/Shop#2").await.stdout, "Queued github:acme/shop#2 again");
    assert_has(&jobs("retry --dead").await.stdout, "Queued 1 dead job again");
    assert_has(&world.summary(2).await, "SQL injection");
    assert_lacks(&world.summary(1).await, "SQL injection");
    assert_eq!(jobs("list --json --state cancelled").await.json()[0]["key"], "github:acme/shop#1");
    for (arguments, cause) in
        [("retry github:acme/shop#9", "there is no job"), ("cancel github:acme/shop#2", "has ended")]
    {
        let output = jobs(arguments).await;
        assert!(output.status == 2 && output.stderr.contains(cause), "{}", output.stderr);
    }

    world.model.rescript(|_| Some(Say::Hang));
    world.model.take();
    world.open(&[("a.py", "a = 1\n")]).await;
    world.model.has_been_asked(1).await;
    jobs("cancel github:acme/shop#4").await;
    world.settle().await;
    assert_eq!(world.forge.bot_comments(4), [""; 0]);
}
