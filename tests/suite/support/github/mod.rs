//! A stateful fake of GitHub for one repository, over real git and GitHub's published example payloads.

mod routes;

use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use axum::{Router, body::Bytes, http::request::Parts};
use serde_json::{Value, json};

use super::{
    SECRET,
    repo::Repo,
    service::{Variables, variables},
};

pub const TOKEN: &str = "a-forge-token-for-tests";
pub const BOT: &str = "review-bot";
/// Has opened the pull request, and cannot push.
pub const AUTHOR: &str = "author";
pub const MAINTAINER: &str = "maintainer";
pub const OUTSIDER: &str = "outsider";

/// Every event's name and its examples.
pub static EXAMPLES: LazyLock<Vec<(String, Vec<Value>)>> = LazyLock::new(|| {
    let file = super::tool("node_modules/@octokit/webhooks-examples/api.github.com/index.json");
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    events.iter().map(|e| (e["name"].as_str().unwrap().to_owned(), e["examples"].as_array().unwrap().clone())).collect()
});

fn example(event: &str) -> Value {
    EXAMPLES.iter().find(|(name, _)| name == event).unwrap().1[0].clone()
}

pub fn user(login: &str) -> Value {
    let kind = if login.ends_with("[bot]") { "Bot" } else { "User" };
    json!({"login": login, "id": login.bytes().map(u64::from).sum::<u64>(), "type": kind})
}

pub struct Pull {
    pub branch: String,
    pub base: String,
    pub open: bool,
    pub draft: bool,
    pub from_fork: bool,
}

pub struct Comment {
    pub id: u64,
    pub pull: u64,
    pub author: String,
    pub body: String,
    pub reactions: Vec<String>,
}

#[derive(Clone)]
pub enum Fault {
    /// Not applied: the status, headers and message.
    Refuse(u16, Vec<(&'static str, String)>, &'static str),
    /// Applied, then answered with 502.
    LoseReply,
    /// Answered with this body instead.
    Body(Vec<u8>),
}

#[derive(Default)]
pub struct State {
    pub pulls: Vec<Pull>,
    pub comments: Vec<Comment>,
    pub hooks: Vec<Value>,
    /// Each as `METHOD path`, with ` diff` after a request for one.
    pub calls: Vec<(String, std::time::Instant)>,
    /// Each meets the next calls that hold its text, so many times.
    pub faults: Vec<(&'static str, usize, Fault)>,
    /// As for a tree of over 100,000 entries.
    pub truncates_trees: bool,
    url: String,
    ticks: u64,
}

#[derive(Clone)]
pub struct GitHub {
    pub repo: Arc<Repo>,
    state: Arc<Mutex<State>>,
}

impl GitHub {
    pub async fn new(files: &[(&str, &str)]) -> Self {
        let github = Self { repo: Repo::new(files).into(), state: Arc::default() };
        let serving = github.clone();
        let answer = move |request: Parts, body: Bytes| async move { routes::answer(&serving, &request, &body) };
        let url = super::serve(Router::new().fallback(answer)).await;
        github.state().url = url;
        github
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn url(&self) -> String {
        self.state().url.clone()
    }

    pub fn variables(&self) -> Variables {
        let api = format!("{}/api/v3", self.url());
        variables(&[
            ("TERCET_GITHUB_URL", &api),
            ("TERCET_GITHUB_TOKEN", TOKEN),
            ("TERCET_GITHUB_WEBHOOK_SECRET", SECRET),
        ])
    }

    /// Returns its number.
    pub fn open(&self, files: &[(&str, &str)]) -> u64 {
        let number = self.state().pulls.len() as u64 + 1;
        let branch = format!("change-{number}");
        self.repo.commit(&branch, files);
        self.state().pulls.push(Pull { branch, base: "main".into(), open: true, draft: false, from_fork: false });
        number
    }

    /// Returns the commit.
    pub fn push(&self, number: u64, files: &[(&str, &str)]) -> String {
        self.repo.commit(&format!("change-{number}"), files)
    }

    pub fn edit(&self, number: u64, change: impl FnOnce(&mut Pull)) {
        change(&mut self.state().pulls[number as usize - 1]);
    }

    pub fn fail(&self, calls_with: &'static str, times: usize, fault: Fault) {
        self.state().faults.push((calls_with, times, fault));
    }

    pub fn calls(&self, with: &str) -> usize {
        self.state().calls.iter().filter(|(call, _)| call.contains(with)).count()
    }

    pub fn bot_comments(&self, number: u64) -> Vec<String> {
        self.state().comments.iter().filter(|c| c.pull == number && c.author == BOT).map(|c| c.body.clone()).collect()
    }

    pub fn add_comment(&self, pull: u64, author: &str, body: &str) -> u64 {
        // Past 32 bits, as GitHub's are.
        let id = 4_000_000_000 + self.tick();
        self.state().comments.push(Comment { id, pull, author: author.into(), body: body.into(), reactions: vec![] });
        id
    }

    fn tick(&self) -> u64 {
        let mut state = self.state();
        state.ticks += 1;
        state.ticks
    }

    fn repository(&self) -> Value {
        let mut repository = example("pull_request")["repository"].take();
        repository["full_name"] = "acme/shop".into();
        repository["default_branch"] = "main".into();
        repository["html_url"] = format!("{}/acme/shop", self.url()).into();
        repository
    }

    fn pull(&self, number: u64) -> Option<Value> {
        let (repository, time) = (self.repository(), chrono::DateTime::from_timestamp(self.tick() as i64, 0));
        let state = self.state();
        let Pull { branch, base, open, draft, from_fork } = state.pulls.get(number as usize - 1)?;
        let side = |name: &str| json!({"ref": name, "sha": self.repo.git(&["rev-parse", name]), "repo": repository});
        let changed = self.repo.git(&["diff", "--name-only", &format!("{base}...{branch}")]).lines().count();
        let mut pull = example("pull_request")["pull_request"].take();
        let own = json!({"number": number, "state": if *open { "open" } else { "closed" }, "draft": draft, "user": user(AUTHOR),
                         "head": side(branch), "base": side(base), "updated_at": time, "changed_files": changed});
        pull.as_object_mut()?.extend(own.as_object()?.clone());
        if *from_fork {
            pull["head"]["repo"]["full_name"] = "author/shop".into();
        }
        Some(pull)
    }

    /// The `pull_request` payload for the pull request as it is now.
    pub fn event(&self, action: &str, number: u64) -> Value {
        let mut payload = example("pull_request");
        (payload["action"], payload["number"]) = (action.into(), number.into());
        (payload["pull_request"], payload["repository"]) = (self.pull(number).unwrap(), self.repository());
        payload
    }

    /// Adds a comment, and returns its `issue_comment` payload.
    pub fn comment_event(&self, number: u64, author: &str, body: &str) -> Value {
        let mut payload = example("issue_comment");
        payload["repository"] = self.repository();
        (payload["issue"]["number"], payload["issue"]["user"]) = (number.into(), user(AUTHOR));
        payload["issue"]["pull_request"] = json!({"url": "http://127.0.0.1:1/never-followed"});
        payload["comment"]["id"] = self.add_comment(number, author, body).into();
        (payload["comment"]["user"], payload["comment"]["body"]) = (user(author), body.into());
        payload
    }
}
