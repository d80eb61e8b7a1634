//! GitHub and GitHub Enterprise.

use async_trait::async_trait;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Access, Client, Comment, Facts, Forge, ForgeError, Hook, Pull, Result, User, comments_path, encode_path,
    parse_diff, pull_path, repo_path, shapes::Tree,
};
use crate::{
    domain::{
        diff::{self, Content, Diff, FileDiff, MAX_DIFF_BYTES, Status},
        paths,
        pull::{PullRef, Repo},
    },
    source::Entry,
};

const FACTS: Facts = Facts {
    file_page: "blob",
    source_view: "?plain=1",
    archive: ["tarball/", ""],
    hook_events: &["pull_request", "issue_comment"],
    page_size: "per_page=100",
};

pub struct GitHub(pub Client);

#[async_trait]
impl Forge for GitHub {
    fn client(&self) -> &Client {
        &self.0
    }

    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    async fn pull(&self, pull: &PullRef) -> Result<Pull> {
        self.0.api.json(&pull_path(pull)).await
    }

    async fn diff(&self, pull: &PullRef) -> Result<Diff> {
        match self.0.api.get(&pull_path(pull), "application/vnd.github.diff", MAX_DIFF_BYTES).await {
            // Past 300 files or 20,000 lines, or too slow to make. The list of files goes on to 3,000.
            Err(ForgeError::Refused { status: 406 | 422, .. }) => {
                let files: Vec<ChangedFile> =
                    self.0.api.pages(&format!("{}/files?{}", pull_path(pull), FACTS.page_size)).await?;
                let has_run_out = files
                    .iter()
                    .any(|file| file.status == "modified" && file.changes == 0 && !paths::is_binary(&file.filename));
                Ok(Diff { files: files.into_iter().map(|file| file.into_diff(has_run_out)).collect() })
            }
            reply => parse_diff(reply?).await,
        }
    }

    async fn comments(&self, pull: &PullRef) -> Result<Vec<Comment>> {
        self.0.api.pages(&format!("{}?{}", comments_path(pull), FACTS.page_size)).await
    }

    /// `author_association` would be free, but it hides private members of an organisation.
    async fn can_push(&self, repo: &Repo, user: &User) -> Result<bool> {
        let path = format!("{}/collaborators/{}/permission", repo_path(repo), encode_path(&user.login));
        match self.0.api.json::<Value>(&path).await {
            Err(ForgeError::NotFound(_)) => Ok(false),
            reply => Ok(matches!(reply?["permission"].as_str(), Some("admin" | "write"))),
        }
    }

    async fn tree(&self, repo: &Repo, id: &str, recursive: bool) -> Result<Option<Vec<Entry>>> {
        let id = encode_path(id).to_string().replace('/', "%2F");
        let path = format!("{}/git/trees/{id}{}", repo_path(repo), if recursive { "?recursive=1" } else { "" });
        let tree: Tree = self.0.api.json(&path).await?;
        Ok((!tree.truncated).then(|| tree.entries()))
    }

    async fn set_hook(&self, repo: &Repo, url: &str, secret: &str, existing: &[Hook]) -> Result<()> {
        let config = json!({"url": url, "content_type": "json", "secret": secret, "insecure_ssl": "0"});
        let hook = json!({"active": true, "events": FACTS.hook_events, "config": config});
        for spare in existing.iter().skip(1) {
            self.delete_hook(repo, spare.id).await?;
        }
        let (api, hooks) = (&self.0.api, format!("{}/hooks", repo_path(repo)));
        match existing.first() {
            Some(old) => api.write_again_if_unsure(Method::PATCH, &format!("{hooks}/{}", old.id), &hook).await,
            None => api.write(api.turn(Access::Create).await?, Method::POST, &hooks, &hook).await,
        }?
        .json::<Hook>()
        .map(drop)
    }
}

#[derive(Deserialize)]
struct ChangedFile {
    filename: String,
    previous_filename: Option<String>,
    status: String,
    #[serde(default)]
    changes: u64,
    sha: Option<String>,
    patch: Option<String>,
}

impl ChangedFile {
    /// `has_run_out` says that GitHub has stopped counting lines, so that a count of 0 proves nothing.
    fn into_diff(self, has_run_out: bool) -> FileDiff {
        let status = match (self.status.as_str(), self.previous_filename) {
            ("added", _) => Status::Added,
            ("removed", _) => Status::Deleted,
            (_, Some(from)) => Status::Moved { from },
            _ => Status::Modified,
        };
        let is_empty = self.sha.is_some_and(|id| id.starts_with("e69de29"));
        let same_lines = is_empty || !has_run_out && !matches!(self.status.as_str(), "added" | "modified");
        let content = match self.patch.as_deref().map(diff::parse_hunks) {
            Some(Ok(hunks)) if !hunks.is_empty() => return FileDiff::with_hunks(self.filename, status, hunks),
            None if self.changes == 0 && same_lines => Content::Text,
            // Binary files have no patch and no count, but nor do source files past a very large change's limit.
            None if self.changes == 0 && paths::is_binary(&self.filename) => Content::Binary,
            _ => Content::Withheld,
        };
        FileDiff::without_hunks(self.filename, status, content)
    }
}
