//! One pull request from opening to its last push, on every forge.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::support::{
    BASE, FAULTY_LINE, assert_has, assert_lacks,
    fake::{ForgeKind, OUTSIDER},
    gitea::Installed,
    model::{Say, finding},
    stage::Stage,
    world::{World, ids},
};

const BY_RULE: &str = "return db.execute(f\"SELECT * FROM orders WHERE id = {request.args['id']}\")";
const SAFE: &str = "return db.execute('SELECT * FROM orders WHERE id = ?', (request.args['id'],))";

/// Two faults that a rule finds and that read alike, then one that only a model finds.
fn search(header: &str, first: &str) -> String {
    let function = |name: &str, line: &str| format!("\n\ndef {name}(db, name):\n    {line}\n");
    [header, &function("first", first), &function("second", BY_RULE), &function("third", FAULTY_LINE)].concat()
}

#[tokio::test]
async fn on_gitea() {
    tell(Stage::Gitea(Installed::new(&[("orders.py", BASE)]).await)).await;
}

#[tokio::test]
async fn on_github() {
    tell(Stage::Fake(World::new(&[]).await)).await;
}

#[tokio::test]
async fn on_gitlab() {
    tell(Stage::Fake(World::on(ForgeKind::GitLab, &[("orders.py", BASE)], &[]).await)).await;
}

async fn tell(stage: Stage) {
    let ((repo, branch), (model, database), times) = (stage.repo(), stage.parts(), AtomicUsize::new(0));
    model.rescript(move |asked| {
        let path = ["lookup.py", "search.py"].into_iter().find(|path| asked.text.contains(&format!("=== {path}")))?;
        let titles = ["The filter is not escaped", "Caller's text reaches the database", "Unsafe `filtered` call"];
        (asked.role() == "security-review")
            .then(|| Say::findings([finding(path, "high", titles[times.fetch_add(1, Relaxed) % 3], FAULTY_LINE)]))
    });
    let places = async || Vec::from_iter(stage.inline_comments().await.into_iter().filter_map(|comment| comment.place));

    let opened = stage.push(&[("search.py", &search("import db\n", BY_RULE))]).await;
    let all = ids(&opened);
    assert_eq!(places().await, [5, 9, 13].map(|line| ("search.py".to_owned(), line)), "{opened}");

    let header = "import db\nimport logging\n\nlog = logging.getLogger()\n";
    let shifted = stage.push(&[("search.py", &search(header, BY_RULE))]).await;
    assert_has(&shifted, "`search.py:16`");
    assert_eq!(ids(&shifted), all);

    repo.git(&["mv", "search.py", "lookup.py"]);
    let renamed = stage.push(&[]).await;
    assert_has(&renamed, "`lookup.py:8`");
    assert_eq!(ids(&renamed), all);

    repo.commit("main", &[("other.py", "other = 1\n")]);
    repo.git(&["rebase", "--quiet", "main", branch]);
    let rebased = stage.push(&[]).await;
    assert_eq!(ids(&rebased), all);
    assert_lacks(&rebased, "Fixed");

    let fixed = stage.push(&[("lookup.py", &search(header, SAFE))]).await;
    assert_eq!(ids(&fixed), all[1..], "the second keeps its id, though it is now the only one of its kind");
    assert_eq!(fixed.split_once("**Fixed**").unwrap().1.matches("\n- ").count(), 1);

    stage.maintainer_says(&format!("/review dismiss {} Names come from our own list", all[2])).await;
    let dismissed = stage.summary_with("1 dismissed by the team").await;
    assert_eq!(ids(&dismissed), all[1..2]);

    let threads = stage.inline_comments().await;
    stage.outsider_copies(&opened, &threads[0]).await;
    stage.delete_summary().await;
    database.wipe().await;
    let last = stage.push(&[("other.py", "other = 2\n")]).await;
    assert_eq!(ids(&last), all[1..2]);
    assert_has(&last, "1 dismissed by the team");
    assert_has(&last, "**Fixed**");

    let (copies, ours): (Vec<_>, Vec<_>) =
        stage.inline_comments().await.into_iter().partition(|it| it.author == OUTSIDER);
    assert_eq!(Vec::from_iter(ours.iter().map(|it| &it.body)), Vec::from_iter(threads.iter().map(|it| &it.body)));
    assert_eq!(Vec::from_iter(copies.iter().map(|it| &it.body)), [&threads[0].body]);
    for (thread, start) in ours.iter().zip(["✅ **Fixed** in", "**CRITICAL: ", "**Dismissed** by"]) {
        assert!(
            thread.body.starts_with(start) || thread.body.starts_with("**HIGH: ") && start == "**CRITICAL: ",
            "{}",
            thread.body
        );
        assert_eq!(thread.resolved_by.is_some(), matches!(stage, Stage::Fake(_)) && start != "**CRITICAL: ");
    }
}
