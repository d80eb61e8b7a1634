//! `tercet eval`

use serde_json::json;

use crate::support::{
    BASE, assert_has, faulty,
    local::Local,
    model::{Say, finding, finds_the_injection},
};

#[tokio::test]
async fn cases_from_real_commits_are_scored() {
    let local = Local::new(&[("orders.py", BASE)], &[("orders.py", &faulty())], finds_the_injection).await;
    local.repo.git(&["clone", "--quiet", "--bare", ".", "repos/acme+shop"]);
    let case = |id: &str, class: &str, line: u32| {
        let expect =
            json!([{"path": "orders.py", "start_line": line, "end_line": line, "category": "security", "kind": "any"}]);
        json!({"id": id, "repo": "acme/shop", "base": "main", "head": "change", "paths": ["orders.py"], "class": class, "expect": expect})
    };
    let cases =
        [case("near", "fault", 9), case("far", "fault", 10), case("twin", "fixed", 6), case("plain", "ordinary", 1)];
    local.repo.write("cases.jsonl", format!("\u{feff}{}", cases.map(|case| format!("{case}\r\n\r\n")).concat()));
    let result = &local
        .run(&["eval", "cases.jsonl", "--repos", "repos", "--single-context", "--format", "json"], &[])
        .await
        .json()[0];
    let (one, both) = (json!({"count": 1, "of": 1}), json!({"count": 2, "of": 2}));
    for score in [&result["sub_agents"], &result["single_context"], &result["skills"]["perf-review"]["without"]] {
        assert_eq!(
            json!([score["recall"]["count"], score["missed"], score["false_alarms"], score["noise"]]),
            json!([1, ["far"], one, one])
        );
    }
    assert_eq!(
        (&result["skills"]["security-review"]["without"]["recall"]["count"], &result["right_skills"]),
        (&json!(0), &both)
    );
    assert!(result["single_context"]["peak_tokens"].as_u64() > result["sub_agents"]["peak_tokens"].as_u64());
    assert_eq!(local.model.asked_by("bug-review").len(), 8, "leaving a skill out asks nothing again");
    assert_has(
        &local.run(&["eval", "cases.jsonl", "--repos", "."], &[]).await.stderr,
        "lacks these repositories: acme+shop",
    );
}

#[tokio::test]
async fn models_are_compared_on_the_bundled_cases_in_one_command() {
    let local = Local::faulty(|asked| {
        let is_sharp = asked.body["model"] == "sharp" && asked.role() == "security-review";
        is_sharp
            .then(|| Say::findings([finding("app/customer_views.py", "high", "No owner check", "store.find_invoice(")]))
    })
    .await;
    let results =
        local.run(&["eval", "--model", "openai/sharp", "--model", "openai/dull", "--format", "json"], &[]).await.json();
    let [sharp, dull] = [0, 1].map(|at| results[at]["sub_agents"]["recall"]["count"].as_u64().unwrap());
    assert_eq!(sharp, dull + 1, "rules find the same for both");
    assert_eq!(
        [&results[0]["sub_agents"]["false_alarms"], &results[0]["right_skills"]],
        [&json!({"count": 0, "of": 13}), &json!({"count": 14, "of": 14})]
    );
    let table = local
        .run(&["eval", "--only", "owner", "--skills", "security-review", "--model", "openai/sharp"], &[])
        .await
        .stdout;
    assert_has(&table, "without security-review          0/1");
}
