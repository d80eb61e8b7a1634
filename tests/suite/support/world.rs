//! The service, with its own database, a fake GitHub and a scripted model.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;

use super::{
    BASE, SECRET, eventually, faulty,
    github::GitHub,
    http,
    model::{Model, finds_the_injection},
    servers::{Database, unique},
    service::{Service, Variables, variables},
};

pub fn sign(secret: &str, body: &[u8]) -> String {
    hex::encode(
        Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body).finalize().into_bytes(),
    )
}

pub fn delivery(service: &Service, event: &str, id: &str, body: impl Into<Vec<u8>>) -> reqwest::RequestBuilder {
    let (request, body) = (http().post(format!("{}/webhooks/github", service.url)), body.into());
    let request = request.header("x-github-event", event).header("x-github-delivery", id);
    request.header("x-hub-signature-256", format!("sha256={}", sign(SECRET, &body))).body(body)
}

pub async fn status(request: reqwest::RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

pub struct World {
    pub service: Service,
    pub github: GitHub,
    pub model: Model,
    pub database: Database,
    pub variables: Variables,
}

impl World {
    pub async fn new(settings: &[(&str, &str)]) -> Self {
        Self::with_files(&[("orders.py", BASE)], settings).await
    }

    pub async fn with_files(files: &[(&str, &str)], settings: &[(&str, &str)]) -> Self {
        let (github, model, database) =
            (GitHub::new(files).await, Model::new(finds_the_injection).await, Database::new().await);
        let own = variables(&[("DATABASE_URL", &database.url), ("TERCET_FORGE_RATE_LIMIT", "off")]);
        let variables = [github.variables(), model.variables(), own, variables(settings)].concat();
        Self { service: Service::start(&[], &variables).await, github, model, database, variables }
    }

    pub async fn deliver(&self, payload: &Value) -> u16 {
        let event = if payload.get("comment").is_some() { "issue_comment" } else { "pull_request" };
        status(delivery(&self.service, event, &unique("delivery"), payload.to_string())).await
    }

    pub async fn announce(&self, action: &str, number: u64) -> u16 {
        self.deliver(&self.github.event(action, number)).await
    }

    /// Opens a pull request, without waiting for its review.
    pub async fn open(&self, files: &[(&str, &str)]) -> u64 {
        let number = self.github.open(files);
        assert_eq!(self.announce("opened", number).await, 202);
        number
    }

    pub async fn open_faulty(&self) -> u64 {
        self.open(&[("orders.py", &faulty())]).await
    }

    /// Returns the commit, as a summary names it.
    pub async fn push(&self, number: u64, files: &[(&str, &str)]) -> String {
        let commit = self.github.push(number, files);
        assert_eq!(self.announce("synchronize", number).await, 202);
        format!("`{}`", &commit[..7])
    }

    /// Comments, waits for all that follows, and says whether the comment got a reaction.
    pub async fn command(&self, number: u64, author: &str, body: &str) -> bool {
        let payload = self.github.comment_event(number, author, body);
        self.deliver(&payload).await;
        self.settle().await;
        self.github.state().comments.iter().any(|c| payload["comment"]["id"] == c.id && !c.reactions.is_empty())
    }

    /// Waits until no job is waiting or running.
    pub async fn settle(&self) {
        let busy = "select key from jobs where state in ('waiting', 'running')";
        eventually("the queue to empty", async || self.database.column(busy).await.is_empty().then_some(())).await;
    }

    /// The bot's one comment, once the queue is empty.
    pub async fn summary(&self, number: u64) -> String {
        self.settle().await;
        let mut comments = self.github.bot_comments(number);
        assert_eq!(comments.len(), 1, "{comments:?}");
        comments.remove(0)
    }

    /// The bot's comment, as soon as it holds `words`.
    pub async fn summary_with(&self, number: u64, words: &str) -> String {
        eventually(words, async || self.github.bot_comments(number).into_iter().find(|body| body.contains(words))).await
    }
}
