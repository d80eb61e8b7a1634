//! What an earlier release stored opens in this one.

use serde_json::json;

use crate::support::{
    BASE, FAULTY_LINE, assert_has,
    fake::{BOT, MAINTAINER},
    faulty,
    servers::Database,
    world::{World, ids},
};

#[tokio::test]
async fn findings_dismissals_and_waiting_jobs_of_0_1_carry_over() {
    let (mut world, old) = (World::new(&[]).await, Database::new().await);
    let mut migrator = sqlx::migrate!();
    migrator.migrations = migrator.migrations[..2].to_vec().into();
    migrator.run(&old.pool).await.unwrap();

    let id = "5011d7f912";
    let finding = json!({"id": id, "path": "orders.py", "line": 6, "end_line": 6, "severity": "high", "category": "security",
        "skill": "security-review", "rule": null, "version": "1", "title": "SQL injection", "detail": "It matters.",
        "suggestion": null, "evidence": FAULTY_LINE, "verified": true});
    let number = world.forge.open(&[("orders.py", &faulty())]);
    world.forge.add_comment(number, BOT, "**1 finding** <!-- tercet:summary -->");
    let request = json!({"pull": {"repo": {"forge": "github", "name": "acme/shop"}, "number": 1}, "is_author": false,
        "comment": world.forge.add_comment(number, MAINTAINER, "/review restore"), "command": {"restore": {"id": id}},
        "from": {"id": 1, "login": MAINTAINER, "type": "User"}, "can_push": null});
    sqlx::query(
        "with review as (insert into reviews (repository, pull, outcome, report) values ($1, $1 || '#1', 'findings', $2)),
              asked as (insert into review_requests (pull, comment, served) values ($1 || '#1', 1, true)),
              dismissed as (insert into dismissals (repository, finding_id, finding, reason, dismissed_by)
                            values ($1, $3 ->> 'id', $3, 'Ours', 'maintainer'))
         insert into jobs (key, lane, payload, position, run_at) values ($1 || '#1/comment/2', $1, $4, 0, 'infinity')",
    )
    .bind("github:acme/shop")
    .bind(json!({"commit": "0".repeat(40), "findings": [finding]}))
    .bind(&finding)
    .bind(json!({"kind": "command", "request": request, "delivery": "1"}))
    .execute(&old.pool)
    .await
    .unwrap();

    world.service = world.replica(&[], &[("DATABASE_URL", &old.url)]).await;
    world.database = old;
    world.announce("reopened", number).await;
    assert_has(&world.summary_with(number, "No findings").await, "1 dismissed by the team");
    world.database.execute("update jobs set run_at = now()").await;
    assert_eq!(ids(&world.summary(number).await), [id]);
    assert_has(&world.pushed(number, &[("orders.py", &format!("{BASE}# Gone.\n"))]).await, "**Fixed**");
}
