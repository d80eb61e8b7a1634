//! Gitea and Forgejo.

use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    Access, Client, Comment, Facts, Forge, ForgeError, Hook, Pull, Result, User, comments_path, encode_path,
    parse_diff, pull_path, repo_path, shapes::Tree,
};
use crate::{
    domain::{
        diff::{Diff, MAX_DIFF_BYTES},
        pull::{PullRef, Repo},
    },
    source::Entry,
};

const FACTS: Facts = Facts {
    file_page: "src/commit",
    source_view: "?display=source",
    archive: ["archive/", ".tar.gz"],
    // `issue_comment` would miss comments on pull requests.
    hook_events: &["pull_request_only", "pull_request_sync", "pull_request_comment"],
    page_size: "limit=50",
};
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
        Ok(found)
    }

    async fn diff(&self, pull: &PullRef) -> Result<Diff> {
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

    async fn tree(&self, repo: &Repo, id: &str, recursive: bool) -> Result<Option<Vec<Entry>>> {
        let id = encode_path(id).to_string().replace('/', "%2F");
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

    /// An edit would ignore a new secret. The new hook comes first, so that no event falls between the two.
    async fn set_hook(&self, repo: &Repo, url: &str, secret: &str, existing: &[Hook]) -> Result<()> {
        let config = json!({"url": url, "content_type": "json", "secret": secret});
        let hook = json!({"type": "gitea", "active": true, "events": FACTS.hook_events, "config": config});
        let turn = self.turn(Access::Create).await?;
        // A redirect can turn the POST into a GET, whose success would mean nothing.
        self.0.api.write(turn, Method::POST, &format!("{}/hooks", repo_path(repo)), &hook).await?.json::<Hook>()?;
        for old in existing {
            self.delete_hook(repo, old.id).await?;
        }
        Ok(())
    }
}
