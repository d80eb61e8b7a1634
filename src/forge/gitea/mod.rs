//! Gitea and Forgejo.

mod threads;

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    Access, Client, Comment, Facts, Forge, ForgeError, Hook, HookHolder, NewThread, Pull, Result, Thread, Turn,
    comment_path, comments_path, encode_part, parse_diff, pull_path, repo_path,
    shapes::Tree,
    source::{ForgeSource, GitObjects},
};
use crate::{
    domain::{
        diff::{Diff, MAX_DIFF_BYTES},
        pull::{PullRef, Repo, User},
    },
    source::{Entry, Source},
};

const FACTS: Facts = Facts {
    file_page: "src/commit",
    source_view: "?display=source",
    line_range: "-L",
    suggestion: None,
    threads_at_once: usize::MAX,
    resolves_threads: false,
    statuses_add_up: false,
    page_size: "limit=50",
    newest_first: "sort=recentupdate",
};
/// `issue_comment` would miss comments on pull requests.
const HOOK_EVENTS: [&str; 4] = ["pull_request_only", "pull_request_sync", "pull_request_comment", "pull_request_label"];
/// Gitea walks the whole tree again for each page of 1,000.
const MOST_TREE_ENTRIES: usize = 5000;

pub struct Gitea(pub Client);

#[async_trait]
impl Forge for Gitea {
    fn client(&self) -> &Client {
        &self.0
    }

    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    /// The diff follows `refs/pull/N/head`, which lags the branch after a push, and stays behind after a push to a
    /// closed pull request.
    async fn pull(&self, pull: &PullRef) -> Result<Pull> {
        let (path, ref_path) =
            (pull_path(pull), format!("{}/git/refs/pull/{}/head", repo_path(&pull.repo), pull.number));
        let (mut found, refs): (Pull, Value) = tokio::try_join!(self.0.api.json(&path), self.0.api.json(&ref_path))?;
        let diffed = refs.get(0).unwrap_or(&refs)["object"]["sha"].as_str();
        let diffed = diffed.ok_or_else(|| ForgeError::NotFound(ref_path.clone()))?;
        if diffed != found.head.sha {
            found.undiffed_head = Some(std::mem::replace(&mut found.head.sha, diffed.to_owned()));
        }
        // Gitea's diff is never cut short, and this count may be of the newer head.
        found.changed_files = None;
        // It counts reviews, not their comments.
        found.review_comments = None;
        Ok(found)
    }

    async fn diff(&self, pull: &PullRef, _: &Pull) -> Result<Diff> {
        parse_diff(self.0.api.get(&format!("{}.diff", pull_path(pull)), "text/plain", MAX_DIFF_BYTES).await?).await
    }

    /// This list ignores `page` and `limit`.
    async fn comments(&self, pull: &PullRef) -> Result<Vec<Comment>> {
        self.0.api.json(&comments_path(pull)).await
    }

    /// The look-up needs admin rights, and misses teams even then. A comment's delivery carries the answer instead.
    async fn can_push(&self, _: &Repo, _: &User) -> Result<bool> {
        Ok(false)
    }

    fn source(self: Arc<Self>, repo: &Repo, commit: &str) -> Box<dyn Source> {
        ForgeSource::boxed(self, repo, commit)
    }

    async fn threads(&self, pull: &PullRef) -> Result<Vec<Thread>> {
        threads::list(&self.0.api, pull, self.me().await?).await
    }

    async fn discard_drafts(&self, pull: &PullRef) -> Result<()> {
        for draft in threads::drafts(&self.0.api, pull, self.me().await?).await? {
            self.delete_comment(pull, draft.id).await?;
        }
        Ok(())
    }

    async fn open_threads(
        &self,
        turn: Turn<'_>,
        pull: (&PullRef, &Pull),
        introduction: &str,
        threads: &[&NewThread],
    ) -> Result<()> {
        let comments = threads.iter().map(|new| (new.position.path.as_str(), new.position.line, new.body.as_str()));
        threads::review(&self.0.api, turn, pull, introduction, comments.collect()).await
    }

    /// There is no call for it, but comments on one line are shown as one conversation.
    async fn reply(&self, turn: Turn<'_>, pull: (&PullRef, &Pull), thread: &Thread, body: &str) -> Result<()> {
        let comment = thread.place.iter().map(|(path, line)| (path.as_str(), *line, body));
        threads::review(&self.0.api, turn, pull, "", comment.collect()).await
    }

    fn thread_comment_path(&self, pull: &PullRef, id: u64) -> String {
        comment_path(&pull.repo, id)
    }

    async fn set_resolved(&self, _: &PullRef, _: &Thread, _: bool) -> Result<()> {
        Err(ForgeError::refused("resolving a thread", 405, "Gitea has no call for it"))
    }

    /// Gitea lets only the author, and people who can write or approve, resolve a thread.
    async fn is_maintainers_resolution(&self, (_, pull): (&PullRef, &Pull), resolver: &User) -> Result<bool> {
        Ok(!pull.may_be_an_outsiders() || pull.user.as_ref().is_some_and(|author| !author.is(resolver)))
    }

    /// An edit would ignore a new secret. The new hook comes first, so that no event falls between the two.
    async fn set_hook(&self, holder: &HookHolder, url: &str, secret: &str, existing: &[Hook]) -> Result<()> {
        let config = json!({"url": url, "content_type": "json", "secret": secret});
        let hook = json!({"type": "gitea", "active": true, "events": HOOK_EVENTS, "config": config});
        let turn = self.turn(Access::Create).await?;
        self.0.api.write(turn, Method::POST, &self.hooks_path(holder), &hook).await?.created()?;
        for old in existing {
            self.delete_hook(holder, old.id).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl GitObjects for Gitea {
    fn archive(&self) -> [&'static str; 2] {
        ["archive/", ".tar.gz"]
    }

    async fn tree(&self, repo: &Repo, id: &str, recursive: bool) -> Result<Option<Vec<Entry>>> {
        let id = encode_part(id);
        let mut entries = Vec::new();
        for page in 1.. {
            let path = format!("{}/git/trees/{id}?recursive={recursive}&page={page}", repo_path(repo));
            let tree: Tree = self.0.api.json(&path).await?;
            let (total, before) = (tree.total_count, entries.len());
            if total > MOST_TREE_ENTRIES {
                return Ok(None);
            }
            entries.extend(tree.entries());
            if entries.len() >= total || entries.len() == before {
                break;
            }
        }
        Ok(Some(entries))
    }
}
