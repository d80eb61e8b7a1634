//! GitHub and Gitea, behind one narrow trait.

mod api;
mod change;
mod error;
mod gitea;
mod github;
mod limiter;
mod shapes;
mod source;
pub mod webhook;

use std::{collections::HashMap, sync::Arc};

use api::Api;
pub use api::{FIRST_BACKOFF, TRIES, Turn};
use async_trait::async_trait;
pub use change::{fetch_change, settled_pull};
pub use error::{ForgeError, Result};
pub use limiter::Access;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde_json::{Value, json};
pub use shapes::{Comment, Hook, Pull, User};
use tokio::sync::OnceCell;

use crate::{
    config::ForgeSettings,
    domain::{
        diff::Diff,
        pull::{ForgeKind, PullRef, Repo},
    },
    net::ClientError,
    source::Entry,
};

/// What differs between forges but needs no code.
pub struct Facts {
    /// Between a repository's page and a commit id, in a link to a file.
    pub file_page: &'static str,
    /// Shows a Markdown file's source, so that a line can be linked.
    pub source_view: &'static str,
    /// Before a commit id and after it, in the path of an archive.
    archive: [&'static str; 2],
    pub hook_events: &'static [&'static str],
    page_size: &'static str,
}

pub struct Client {
    api: Api,
    me: OnceCell<User>,
}

/// The provided methods are the ones on which GitHub and Gitea agree.
#[async_trait]
pub trait Forge: Send + Sync {
    fn client(&self) -> &Client;

    fn facts(&self) -> &'static Facts;

    /// Its `head` is the commit that `diff` shows.
    async fn pull(&self, pull: &PullRef) -> Result<Pull>;

    async fn diff(&self, pull: &PullRef) -> Result<Diff>;

    /// Oldest first.
    async fn comments(&self, pull: &PullRef) -> Result<Vec<Comment>>;

    /// `false` also where the forge cannot say.
    async fn can_push(&self, repo: &Repo, user: &User) -> Result<bool>;

    /// `id` is a commit, a tree or `refs/heads/BRANCH`. `None` if there are too many entries.
    async fn tree(&self, repo: &Repo, id: &str, recursive: bool) -> Result<Option<Vec<Entry>>>;

    /// Leaves one working hook for `url`. `existing` are the hooks that point there now.
    async fn set_hook(&self, repo: &Repo, url: &str, secret: &str, existing: &[Hook]) -> Result<()>;

    /// The token's own account.
    async fn me(&self) -> Result<&User> {
        self.client().me.get_or_try_init(|| self.client().api.json("/user")).await
    }

    async fn turn(&self, access: Access) -> Result<Turn<'_>> {
        self.client().api.turn(access).await
    }

    /// Creates a comment, or edits `existing`. It is tried once.
    async fn write_comment(
        &self,
        turn: Turn<'_>,
        pull: &PullRef,
        existing: Option<u64>,
        body: &str,
    ) -> Result<Comment> {
        let (method, path) = match existing {
            Some(id) => (Method::PATCH, comment_path(&pull.repo, id)),
            None => (Method::POST, comments_path(pull)),
        };
        self.client().api.write(turn, method, &path, &json!({"body": body})).await?.json()
    }

    async fn delete_comment(&self, repo: &Repo, id: u64) -> Result<()> {
        delete(&self.client().api, &comment_path(repo, id)).await
    }

    async fn acknowledge(&self, repo: &Repo, comment: u64) -> Result<()> {
        let path = format!("{}/reactions", comment_path(repo, comment));
        self.client().api.write_again_if_unsure(Method::POST, &path, &json!({"content": "eyes"})).await.map(drop)
    }

    async fn hooks(&self, repo: &Repo) -> Result<Vec<Hook>> {
        self.client().api.pages(&format!("{}/hooks?{}", repo_path(repo), self.facts().page_size)).await
    }

    async fn delete_hook(&self, repo: &Repo, id: u64) -> Result<()> {
        delete(&self.client().api, &format!("{}/hooks/{id}", repo_path(repo))).await
    }
}

pub fn connect(settings: &ForgeSettings) -> std::result::Result<Arc<dyn Forge>, ClientError> {
    let client = |base| Ok(Client { api: Api::new(settings, base)?, me: OnceCell::new() });
    Ok(match settings.kind {
        ForgeKind::GitHub => Arc::new(github::GitHub(client(settings.url.clone())?)),
        ForgeKind::Gitea => Arc::new(gitea::Gitea(client(format!("{}/api/v1", settings.url))?)),
    })
}

pub type Forges = HashMap<ForgeKind, Arc<dyn Forge>>;

/// For a path or a branch inside a URL.
pub fn encode_path(path: &str) -> impl std::fmt::Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(path, ESCAPED)
}

fn repo_path(repo: &Repo) -> String {
    format!("/repos/{}", repo.name())
}

fn pull_path(pull: &PullRef) -> String {
    format!("{}/pulls/{}", repo_path(&pull.repo), pull.number)
}

fn comments_path(pull: &PullRef) -> String {
    format!("{}/issues/{}/comments", repo_path(&pull.repo), pull.number)
}

fn comment_path(repo: &Repo, id: u64) -> String {
    format!("{}/issues/comments/{id}", repo_path(repo))
}

async fn delete(api: &Api, path: &str) -> Result<()> {
    match api.write_again_if_unsure(Method::DELETE, path, &Value::Null).await {
        Ok(_) | Err(ForgeError::NotFound(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

async fn parse_diff(reply: api::Reply) -> Result<Diff> {
    Ok(tokio::task::spawn_blocking(move || Diff::parse(&reply.body)).await.expect("parsing does not panic")?)
}
