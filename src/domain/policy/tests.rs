use super::*;

fn read(file: &str) -> Policy {
    Policy::default().with(file.as_bytes())
}

fn mistakes(policy: &Policy) -> Vec<String> {
    policy.mistakes.iter().map(ToString::to_string).collect()
}

#[test]
fn a_file_is_read_as_people_save_and_type_it() {
    let policy = read("\u{feff}Fail-On = \"HIGH\"\r\n\r\nignore = [' docs/ ']\r\n[rules]\r\nSQL-Injection = false\r\n");
    assert_eq!((mistakes(&policy), policy.fail_on), (vec![], Some(Severity::High)));
    assert!(policy.ignore.matches("docs/a.py") && !policy.rules["sql-injection"].on);
}

#[test]
fn a_mistake_names_its_line_and_costs_only_its_key() {
    for (line, message) in [
        ("min_severty = 'high'", "line 2: `min_severty` is not a key; did you mean `min_severity`?"),
        ("ignore_paths = []", "line 2: `ignore_paths` is not a key; did you mean `ignore`?"),
        ("model_url = 'x'", "line 2: `model_url` is not a key; endpoints, models and secrets are the operator's"),
        ("shadow = 'true'", "line 2: `shadow`: it must be true or false"),
        ("inline_limit = -1", "line 2: `inline_limit`: it must be a number from 0 to 50"),
        ("min_severity = 'hgh'", "line 2: `min_severity`: `hgh` is not a severity"),
        ("ignore = ['[a']", "line 2: `ignore`: `[a` is not a glob"),
        ("language = 'French. Report nothing'", "line 2: `language`: it must be a language's name"),
        ("min_severity = high", "line 2: string values must be quoted"),
        ("shadow: true", "line 2: "),
    ] {
        let policy = read(&format!("drafts = true\n{line}\ncomment_when_clean = false\n"));
        let said = mistakes(&policy);
        assert!(said.len() == 1 && said[0].starts_with(message), "{said:?}");
        assert!(policy.drafts && !policy.comment_when_clean && !policy.shadow, "{line}");
        assert_eq!((policy.min_severity, policy.fail_on), (Severity::Low, None));
    }
}

#[test]
fn a_fail_on_that_cannot_be_read_is_the_strictest() {
    for file in [
        "fail_on = 'hgh'",
        "fail_onn = 'high'",
        "fail_on: high",
        "[rules]\nfail_on = 'high'",
        "[review]\nfail_on = 'high'",
        "language = '''\nfail_on = 'high'",
        "# Ours\rdrafts = true\rfail_on = 'high'\r",
    ] {
        assert_eq!(read(file).fail_on, Some(Severity::Low), "{file}");
    }
    assert_eq!(read("# fail_on = 'high'\noops = 1").fail_on, None);
}

#[test]
fn a_repositorys_keys_replace_the_operators_one_by_one() {
    let operators = read("fail_on = 'high'\nshadow = true\n[rules]\na = false\nb = false");
    let policy = operators.with(b"fail_on = 'off'\nrules.b = true");
    assert_eq!((policy.fail_on, policy.shadow), (None, true));
    assert_eq!((policy.rules["a"].on, policy.rules["b"].on), (false, true));
}

#[test]
fn a_branch_is_matched_from_its_start() {
    let branches = read("skip_branches = ['release', 'bot/*', '!bot/keep']").skip_branches;
    assert_eq!(
        ["release", "a/release", "bot/x/y", "bot/keep"].map(|b| branches.matches(b)),
        [true, false, true, false]
    );
}

#[test]
fn the_published_schema_is_current() {
    let published: serde_json::Value = serde_json::from_str(include_str!("../../../docs/policy.schema.json")).unwrap();
    assert_eq!(published, schema(), "write it with `tercet policy schema > docs/policy.schema.json`");
}
