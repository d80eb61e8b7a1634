//! A skill's scripts, and their sandbox.

use serde_json::{Value, json};

use crate::support::{
    assert_has, github_token,
    local::{Local, borrowed, each, skill},
    model::{Say, finding},
    repo::Repo,
    service::{run, variables},
};

/// Reviews a one-line change with the operator's skill `own`, whose script is `script`.
async fn review_with(script: &str) -> Value {
    let operator =
        Repo::new(&[&borrowed(&[skill("own", "")])[..], &[(".tercet/skills/own/scripts/check.py", script)]].concat());
    let repo = Repo::new(&[]);
    repo.commit("change", &[("a.py", &format!("a = 1  # {}\n", github_token()))]);
    let folder = operator.path().join(".tercet/skills");
    let settings = [
        ("TERCET_SKILLS_DIR", folder.to_str().unwrap()),
        ("TERCET_AGENT_TIMEOUT", "10s"),
        ("TERCET_GITHUB_TOKEN", "the-token"),
    ];
    run(repo.path(), &["review", "--format", "json"], &variables(&settings)).await.json()
}

/// A script that reports what `body` leaves in `said`, and exits with 1.
fn saying(body: &str) -> String {
    let report = "print(json.dumps({'findings': [{'path': 'a.py', 'line': 1, 'severity': 'low', 'title': 'T', 'detail': said}]}))";
    format!("#!/usr/bin/env python3\r\nimport json, os, socket, sys\n{body}\n{report}\nsys.exit(1)\n")
}

#[tokio::test]
async fn exit_1_with_findings_is_a_result_and_the_input_is_masked() {
    let report =
        review_with(&saying("said = json.load(sys.stdin)['files'][0]['added'][0]['text'].replace('masked', 'hidden')"))
            .await;
    assert_eq!(report["complete"], true, "{report}");
    assert_eq!(
        json!([report["findings"][1]["rule"], report["findings"][1]["detail"]]),
        json!(["check", "a = 1 # [hidden]"])
    );
}

#[tokio::test]
async fn a_script_has_no_network_no_secrets_and_no_files_but_its_own() {
    let (listener, file) =
        (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::NamedTempFile::new().unwrap());
    std::fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o666)).unwrap();
    let (port, path) = (listener.local_addr().unwrap().port(), file.path().display());
    let body = format!(
        "def works(action):\n    try:\n        action()\n        return 'yes'\n    except (OSError, KeyError, MemoryError):\n        return 'no'\n\
         said = ' '.join(map(works, [\n\
         lambda: open('SKILL.md').read(),\n\
         lambda: socket.create_connection(('127.0.0.1', {port})),\n\
         lambda: open('{path}').read(),\n\
         lambda: open('{path}', 'a'),\n\
         lambda: open('new', 'w'),\n\
         lambda: os.environ['TERCET_GITHUB_TOKEN'],\n\
         lambda: bytearray(1 << 30),\n]))"
    );
    assert_eq!(review_with(&saying(&body)).await["findings"][1]["detail"], "yes no no no no no no");
}

#[tokio::test]
async fn a_script_that_fails_or_passes_a_limit_makes_the_review_incomplete() {
    for (script, cause) in [
        ("#!/bin/sh\necho broken >&2; exit 1", "it ended with status 1: broken"),
        ("#!/bin/sh\necho '[]'; exit 1", "it ended with status 1"),
        ("#!/bin/sh\necho hello", "its output is not findings as JSON"),
        ("#!/bin/sh\nyes", "it wrote more than its limit of 1 MB"),
        ("#!/bin/sh\nsleep 100", "it ran past its limit of 10s"),
        ("#!/missing/program", "check its `#!` line"),
    ] {
        let report = review_with(script).await;
        assert_has(report["gaps"][0].as_str().unwrap_or_default(), cause);
        assert_eq!(report["complete"], false);
    }
}

#[tokio::test]
async fn a_repositorys_scripts_are_never_run() {
    let own = [skill("own", ""), (".tercet/skills/own/scripts/check.py".into(), saying("said = 'ran'"))];
    let report = Local::new(&borrowed(&own), &[("a.py", "a = 1\n")], |_| None).await.report(&[]).await;
    assert_eq!(report["findings"], json!([]));
    assert_has(report["notes"][0].as_str().unwrap(), "The scripts of `own` were not run");
}

#[tokio::test]
async fn doc_review_is_off_until_named_and_leaves_quality_to_the_model() {
    let required = [(".tercet/required-sections.txt", "\u{feff}Background\r\n\r\nRisks\r\nRollout\r\n")];
    let judge = |asked: &crate::support::model::Asked| {
        (asked.role() == "doc-review")
            .then(|| Say::findings([finding("(description)", "low", "Says nothing", "See title")]))
    };
    let local = Local::new(&required, &[("a.py", "a = 1\n")], judge).await;
    local.repo.write(
        ".git/description.md",
        "## background\r\n### Why\r\nSee title\r\n\r\n## Risks\r\n<!-- Fill in -->\r\n## Other\r\nWords",
    );
    let arguments = ["review", "--description", ".git/description.md", "--format", "json", "--skill", "doc-review"];
    assert_eq!(local.run(&arguments[..5], &[]).await.json()["findings"], json!([]));
    let report = local.run(&arguments, &[]).await.json();
    assert_eq!(
        each(&report["findings"], "title"),
        ["The description has an empty Risks section", "The description has no Rollout section", "Says nothing"]
    );
    assert_eq!(each(&report["files"], "path"), ["a.py"]);
}
