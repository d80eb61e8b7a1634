//! A stateful fake of GitHub or GitLab for one repository, over real git.

mod github;
mod github_app;
pub mod github_payloads;
pub mod github_talk;
mod gitlab;
mod gitlab_payloads;
mod openapi;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    body::Bytes,
    http::{HeaderName, StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use chrono::{DateTime, SubsecRound, Utc};
pub use github_app::{APP, app_variables};
pub use github_payloads::EXAMPLES;
use serde_json::{Value, json};
pub use tercet::domain::pull::ForgeKind;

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

pub fn id_of(login: &str) -> u64 {
    login.bytes().map(u64::from).sum()
}

#[derive(Clone)]
pub struct Pull {
    pub branch: String,
    pub base: String,
    pub author: String,
    pub labels: Vec<String>,
    pub open: bool,
    pub merged: bool,
    pub draft: bool,
    pub from_fork: bool,
    pub opened_at: DateTime<Utc>,
    pub changed_at: DateTime<Utc>,
}

#[derive(Clone, Default, Debug)]
pub struct Comment {
    pub id: u64,
    pub pull: u64,
    pub author: String,
    pub body: String,
    pub reactions: Vec<String>,
    /// The path and line, if it opens a thread.
    pub place: Option<(String, u64)>,
    pub reply_to: Option<u64>,
    pub resolved_by: Option<String>,
}

impl Comment {
    pub fn is_in_thread(&self) -> bool {
        self.place.is_some() || self.reply_to.is_some()
    }
}

#[derive(Clone)]
pub enum Fault {
    /// Not applied: the status, headers and message.
    Refuse(u16, Vec<(&'static str, String)>, &'static str),
    /// Applied, then answered with 502.
    LoseReply,
    /// Answered with this body instead.
    Body(Vec<u8>),
    /// Answered with the first, and then the second for ever.
    Endless(Bytes, Bytes),
}

#[derive(Default)]
pub struct State {
    pub pulls: Vec<Pull>,
    pub comments: Vec<Comment>,
    /// Each with the path that it was made at, as `holder`.
    pub hooks: Vec<Value>,
    /// Each as it was sent, with its `sha`.
    pub statuses: Vec<Value>,
    /// Each as `METHOD path`, with ` diff` after a request for one.
    pub calls: Vec<(String, std::time::Instant)>,
    /// Each meets the next calls that hold its text, so many times.
    pub faults: Vec<(&'static str, usize, Fault)>,
    /// As for a tree of over 100,000 entries.
    pub truncates_trees: bool,
    /// No comment can be placed in this file.
    pub unplaceable: Option<&'static str>,
    /// GitLab before 17.9, on its free tier. On GitHub, the owner is a person and the App cannot write contents.
    pub is_limited: bool,
    /// GitLab's `head_pipeline`.
    pub pipeline: Value,
    pub installation_tokens: Vec<String>,
    /// Requests that GitHub's OpenAPI description does not allow.
    violations: Vec<String>,
    url: String,
    ticks: u64,
}

#[derive(Clone)]
pub struct Fake {
    pub kind: ForgeKind,
    pub repo: Arc<Repo>,
    state: Arc<Mutex<State>>,
    /// Held by the test's own copy alone.
    _verdict: Option<Arc<Verdict>>,
}

struct Verdict(Arc<Mutex<State>>);

impl Drop for Verdict {
    fn drop(&mut self) {
        let violations = self.0.lock().map(|state| state.violations.clone()).unwrap_or_default();
        assert!(
            violations.is_empty() || std::thread::panicking(),
            "GitHub's OpenAPI description forbids: {violations:#?}"
        );
    }
}

/// A request to the fake.
pub struct Call<'a> {
    pub request: &'a Parts,
    pub query: HashMap<String, String>,
    pub sent: Value,
}

impl<'a> Call<'a> {
    pub fn new(request: &'a Parts, body: &[u8]) -> Self {
        let query = url::form_urlencoded::parse(request.uri.query().unwrap_or("").as_bytes()).into_owned().collect();
        Self { request, query, sent: serde_json::from_slice(body).unwrap_or_default() }
    }

    pub fn header(&self, name: &str) -> &str {
        self.request.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    fn paged(&self, items: Vec<Value>) -> Option<Response> {
        self.paged_at("http://127.0.0.1:1/never-followed", items)
    }

    /// The link to the next page is on `site`.
    pub fn paged_at(&self, site: &str, items: Vec<Value>) -> Option<Response> {
        let number = |name: &str, default: usize| self.query.get(name).map_or(default, |value| value.parse().unwrap());
        let (size, page) = (number("per_page", 30).min(100), number("page", 1));
        let pages = items.len().div_ceil(size).to_string();
        let next = format!(r#"<{site}{}?per_page={size}&page={}>; rel="next""#, self.request.uri.path(), page + 1);
        let link = (items.len() > size * page).then_some([("link", next)]);
        let listed = Vec::from_iter(items.into_iter().skip(size * (page - 1)).take(size));
        Some((link, [("x-total-pages", pages)], Json(listed)).into_response())
    }
}

/// Forges give whole seconds.
pub fn now() -> DateTime<Utc> {
    Utc::now().trunc_subsecs(0)
}

pub fn error(status: u16, message: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({"message": message}))).into_response()
}

pub fn ok(reply: Value) -> Option<Response> {
    Some(Json(reply).into_response())
}

impl Fake {
    pub async fn new(kind: ForgeKind, files: &[(&str, &str)]) -> Self {
        let serving = Self { kind, repo: Repo::new(files).into(), state: Arc::default(), _verdict: None };
        let fake = Self { _verdict: Some(Verdict(serving.state.clone()).into()), ..serving.clone() };
        // Read now, so that no test's first request waits for it.
        (kind == ForgeKind::GitHub).then(openapi::prepare);
        let answer = move |request: Parts, body: Bytes| async move { serving.answer(&request, &body) };
        let url = super::serve(Router::new().fallback(answer)).await;
        fake.state().url = url;
        fake
    }

    fn answer(&self, request: &Parts, body: &[u8]) -> Response {
        let call = Call::new(request, body);
        let wants_diff = call.header("accept").ends_with(".diff");
        let line = format!("{} {}{}", request.method, request.uri.path(), if wants_diff { " diff" } else { "" });
        self.state().calls.push((line.clone(), std::time::Instant::now()));
        let fault =
            self.state().faults.iter_mut().find(|(with, times, _)| *times > 0 && line.contains(with)).map(|fault| {
                fault.1 -= 1;
                fault.2.clone()
            });
        let route =
            || if self.kind == ForgeKind::GitHub { github::route(self, &call) } else { gitlab::route(self, &call) };
        match fault {
            None => route().unwrap_or_else(|| error(404, "Not Found")),
            Some(Fault::Body(bytes)) => bytes.into_response(),
            Some(Fault::Endless(start, rest)) => {
                let chunks = std::iter::once(start).chain(std::iter::repeat(rest)).map(Ok::<_, std::io::Error>);
                axum::body::Body::from_stream(futures::stream::iter(chunks)).into_response()
            }
            Some(Fault::LoseReply) => (route(), error(502, "Server Error")).1,
            Some(Fault::Refuse(status, headers, message)) => {
                let mut response = error(status, message);
                response
                    .headers_mut()
                    .extend(headers.iter().map(|(k, v)| (HeaderName::from_static(k), v.parse().unwrap())));
                response
            }
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn url(&self) -> String {
        self.state().url.clone()
    }

    pub fn name(&self) -> &'static str {
        if self.kind == ForgeKind::GitHub { "acme/shop" } else { "acme/web/shop" }
    }

    pub fn variables(&self) -> Variables {
        let url = self.url() + if self.kind == ForgeKind::GitHub { "/api/v3" } else { "" };
        let names = ["URL", "TOKEN", "WEBHOOK_SECRET"].map(|setting| self.kind.variable(setting));
        variables(&[(&names[0], &url), (&names[1], TOKEN), (&names[2], SECRET)])
    }

    /// Returns its number.
    pub fn open(&self, files: &[(&str, &str)]) -> u64 {
        let number = self.state().pulls.len() as u64 + 1;
        let (branch, base, author) = (format!("change-{number}"), "main".into(), AUTHOR.into());
        self.repo.commit(&branch, files);
        let (opened_at, changed_at) = (now(), now());
        let pull = Pull {
            branch,
            base,
            author,
            labels: vec![],
            open: true,
            merged: false,
            draft: false,
            from_fork: false,
            opened_at,
            changed_at,
        };
        self.state().pulls.push(pull);
        number
    }

    /// Returns the commit.
    pub fn push(&self, number: u64, files: &[(&str, &str)]) -> String {
        self.edit(number, |_| {});
        self.repo.commit(&format!("change-{number}"), files)
    }

    pub fn edit(&self, number: u64, change: impl FnOnce(&mut Pull)) {
        let pull = &mut self.state().pulls[number as usize - 1];
        pull.changed_at = now();
        change(pull);
    }

    pub fn fail(&self, calls_with: &'static str, times: usize, fault: Fault) {
        self.state().faults.push((calls_with, times, fault));
    }

    pub fn calls(&self, with: &str) -> usize {
        self.state().calls.iter().filter(|(call, _)| call.contains(with)).count()
    }

    /// How many calls could have changed something.
    pub fn writes(&self) -> usize {
        self.calls("") - self.calls("GET ") - self.calls("/graphql")
    }

    fn comments_where(&self, wanted: impl Fn(&Comment) -> bool) -> Vec<Comment> {
        self.state().comments.iter().filter(|comment| wanted(comment)).cloned().collect()
    }

    /// Those outside threads.
    pub fn bot_comments(&self, number: u64) -> Vec<String> {
        let is_ours = |c: &Comment| c.pull == number && [BOT, APP].contains(&c.author.as_str()) && !c.is_in_thread();
        self.comments_where(is_ours).into_iter().map(|comment| comment.body).collect()
    }

    /// The first comment of each.
    pub fn threads(&self, number: u64) -> Vec<Comment> {
        self.comments_where(|comment| comment.pull == number && comment.place.is_some())
    }

    pub fn replies(&self, thread: u64) -> Vec<Comment> {
        self.comments_where(|comment| comment.reply_to == Some(thread))
    }

    pub fn resolve(&self, thread: u64, by: Option<&str>) {
        self.state().comments.iter_mut().find(|comment| comment.id == thread).unwrap().resolved_by = by.map(Into::into);
    }

    /// The newest status, as `NAME STATE: DESCRIPTION`, if it is of the pull request's head.
    pub fn status(&self, number: u64) -> String {
        let head = self.sha(&self.pull(number).unwrap().branch);
        let Some(status) = self.state().statuses.iter().rfind(|status| status["sha"] == head).cloned() else {
            return String::new();
        };
        let text = |field: &str| status[field].as_str().unwrap_or_default();
        format!("{}{} {}: {}", text("context"), text("name"), text("state"), text("description"))
    }

    pub fn add_comment(&self, pull: u64, author: &str, body: &str) -> u64 {
        self.add(Comment { pull, author: author.into(), body: body.into(), ..Comment::default() }).id
    }

    pub fn add(&self, comment: Comment) -> Comment {
        // Past 32 bits, as GitHub's are.
        let comment = Comment { id: 4_000_000_000 + self.tick(), ..comment };
        self.state().comments.push(comment.clone());
        comment
    }

    /// The payload for the pull request as it is now. `action` is in GitHub's words.
    pub fn event(&self, action: &str, number: u64) -> Value {
        match self.kind {
            ForgeKind::GitHub => github_payloads::event(self, action, number),
            _ => gitlab_payloads::event(self, action, number),
        }
    }

    /// Adds a comment, and returns its payload.
    pub fn comment_event(&self, number: u64, author: &str, body: &str) -> Value {
        self.reply_event(number, None, author, body)
    }

    pub fn reply_event(&self, pull: u64, reply_to: Option<u64>, author: &str, body: &str) -> Value {
        let comment =
            self.add(Comment { pull, reply_to, author: author.into(), body: body.into(), ..Comment::default() });
        match self.kind {
            ForgeKind::GitHub => github_payloads::comment_event(self, &comment),
            _ => gitlab_payloads::comment_event(self, &comment),
        }
    }

    fn tick(&self) -> u64 {
        let mut state = self.state();
        state.ticks += 1;
        state.ticks
    }

    fn pull(&self, number: u64) -> Option<Pull> {
        self.state().pulls.get(number as usize - 1).cloned()
    }

    /// The last changed first, each as `shape` gives it.
    fn open_pulls(&self, shape: fn(&Self, u64) -> Option<Value>) -> Vec<Value> {
        let mut open: Vec<_> = (1..).zip(self.state().pulls.clone()).filter(|(_, pull)| pull.open).collect();
        open.sort_by_key(|(_, pull)| std::cmp::Reverse(pull.changed_at));
        let listed = |(number, pull): (u64, Pull)| {
            let mut listed = shape(self, number).unwrap();
            (listed["created_at"], listed["updated_at"]) = (json!(pull.opened_at), json!(pull.changed_at));
            listed
        };
        open.into_iter().map(listed).collect()
    }

    fn sha(&self, branch: &str) -> String {
        std::fs::read_to_string(self.repo.path().join(".git/refs/heads").join(branch)).unwrap().trim().to_owned()
    }

    fn patches(&self, pull: &Pull) -> Vec<u8> {
        self.repo.bytes(&["diff", &format!("{}...{}", pull.base, pull.branch)])
    }

    /// Each file's section of the diff, less its first words.
    fn sections(&self, pull: &Pull) -> Vec<String> {
        let text = format!("\n{}", String::from_utf8_lossy(&self.patches(pull)));
        text.split("\ndiff --git ").skip(1).map(str::to_owned).collect()
    }

    /// The old number of each line on the new side of a file's diff, by new number, hunk by hunk.
    fn shown_lines(&self, pull: &Pull, path: &str) -> Vec<HashMap<u64, Option<u64>>> {
        let is_its =
            |section: &String| section.contains(&format!("\n+++ b/{path}")) && self.state().unplaceable != Some(path);
        let section = self.sections(pull).into_iter().find(is_its).unwrap_or_default();
        let hunk = |text: &str| {
            let start =
                |sign| text.split(sign).nth(1).unwrap().split([',', ' ']).next().unwrap().parse::<u64>().unwrap();
            let (mut old, mut new, mut shown) = (start('-'), start('+'), HashMap::new());
            for line in text.lines().skip(1).filter(|line| !line.starts_with('\\')) {
                shown.extend((!line.starts_with('-')).then_some((new, line.starts_with(' ').then_some(old))));
                (old, new) = (old + u64::from(!line.starts_with('+')), new + u64::from(!line.starts_with('-')));
            }
            shown
        };
        section.split("\n@@ ").skip(1).map(hunk).collect()
    }

    /// A file of the default branch, as both forges give one.
    fn default_file(&self, path: &str) -> Option<Response> {
        use base64::Engine;
        let bytes = self.repo.try_git(&["show", &format!("main:{path}")]).ok()?;
        ok(
            json!({"size": bytes.len(), "encoding": "base64", "content": base64::engine::general_purpose::STANDARD.encode(bytes)}),
        )
    }

    /// Edits or deletes a comment. Gives it back, unless it is gone.
    fn change_comment(&self, method: &str, id: &str, in_thread: Option<bool>, sent: &Value) -> Option<Comment> {
        let mut state = self.state();
        let is_it = |c: &Comment| c.id.to_string() == id && in_thread.is_none_or(|wanted| wanted == c.is_in_thread());
        let at = state.comments.iter().position(is_it)?;
        match method {
            "DELETE" => return Some(state.comments.remove(at)),
            "POST" => state.comments[at].reactions = vec![sent["content"].as_str().or(sent["name"].as_str())?.into()],
            _ => state.comments[at].body = sent["body"].as_str()?.into(),
        }
        Some(state.comments[at].clone())
    }

    fn hooks(&self, call: &Call<'_>, holder: &str, id: Option<&str>) -> Option<Response> {
        let (method, mut sent) = (call.request.method.as_str(), call.sent.clone());
        if method == "GET" {
            return call.paged(self.state().hooks.iter().filter(|hook| hook["holder"] == holder).cloned().collect());
        }
        (sent["id"], sent["holder"]) = (id.map_or(self.tick(), |id| id.parse().unwrap()).into(), holder.into());
        sent["signing_token_present"] = (sent["signing_token"].is_string() && !self.state().is_limited).into();
        let hooks = &mut self.state().hooks;
        let is_same = |hook: &Value| {
            sent["config"].is_object() && hook["holder"] == holder && hook["config"]["url"] == sent["config"]["url"]
        };
        if method == "POST" && hooks.iter().any(is_same) {
            return Some(error(422, "Hook already exists on this repository"));
        }
        if method != "POST" {
            hooks.remove(hooks.iter().position(|hook| hook["id"] == sent["id"])?);
        }
        hooks.extend((method != "DELETE").then(|| sent.clone()));
        ok(sent)
    }
}
