//! GitHub's JSON at its real size. The published examples are written out once, and each reply adds its own fields.

use serde_json::{Value, json};

use super::{Event, State};
use crate::support::fake::{
    AUTHOR, Comment,
    github_payloads::{self, example, user},
};

const OWN: &str = "number state merged user created_at updated_at changed_files comments review_comments url issue_url \
                   html_url head base";

pub struct Examples {
    pub url: String,
    pub repository: String,
    /// The fields that all of a repository's pull requests share, with no braces around them.
    pull: String,
}

pub fn name(repository: usize) -> String {
    format!("acme/shop-{repository}")
}

impl Examples {
    pub fn new(site: &str, repository: usize) -> Self {
        let (name, mut payload) = (name(repository), example("pull_request").clone());
        payload["repository"]["default_branch"] = "main".into();
        payload["pull_request"].as_object_mut().unwrap().retain(|key, _| !OWN.split(' ').any(|own| own == key));
        let api = format!("{site}/api/v3");
        // No address of the real site is left for a client to follow.
        let written = |field: &str| {
            let text = payload[field].to_string().replace("Codertocat/Hello-World", &name);
            text.replace("https://api.github.com", &api).replace("https://github.com", site)
        };
        let pull = written("pull_request");
        Self {
            url: format!("{api}/repos/{name}"),
            repository: written("repository"),
            pull: pull[1..pull.len() - 1].into(),
        }
    }
}

pub fn pull(state: &State, number: u64) -> String {
    let it = &state.pulls[number as usize - 1];
    let Examples { url, repository, pull } = &state.examples[it.repository];
    let count = |in_thread| it.comments.iter().filter(|comment| comment.is_in_thread() == in_thread).count();
    let own = json!({
        "number": number, "state": if it.open { "open" } else { "closed" }, "merged": !it.open, "user": user(AUTHOR),
        "created_at": it.opened_at, "updated_at": it.changed_at, "changed_files": it.head.changes.len(),
        "comments": count(false), "review_comments": count(true), "url": format!("{url}/pulls/{number}"),
        "issue_url": format!("{url}/issues/{number}"), "html_url": format!("{}/pull/{number}", url.replace("/api/v3/repos", "")),
    });
    let side = |name: &str, sha: &str| format!(r#"{{"ref":"{name}","sha":"{sha}","repo":{repository}}}"#);
    let (head, base) = (side("change", &it.head.sha), side("main", &state.base.sha));
    format!(r#"{{"head":{head},"base":{base},{pull},{}"#, &own.to_string()[1..])
}

pub fn event(state: &State, action: &str, number: u64) -> Event {
    let (pull, sender) = (pull(state, number), user(AUTHOR));
    let repository = &state.examples[state.pulls[number as usize - 1].repository].repository;
    (
        "pull_request",
        format!(r#"{{"action":"{action}","pull_request":{pull},"repository":{repository},"sender":{sender}}}"#),
    )
}

pub fn comment_event(state: &State, new: &Comment) -> Event {
    let issue = json!({"number": new.pull, "state": "open", "user": user(AUTHOR), "pull_request": {}});
    let repository = json!({"full_name": name(state.pulls[new.pull as usize - 1].repository)});
    let payload =
        json!({"action": "created", "issue": issue, "comment": comment(state, new), "repository": repository});
    ("issue_comment", payload.to_string())
}

pub fn comment(state: &State, it: &Comment) -> Value {
    let (mut json, pull) = (github_payloads::comment(it), &state.pulls[it.pull as usize - 1]);
    json["url"] = format!("{}/issues/comments/{}", state.examples[pull.repository].url, it.id).into();
    json
}
