//! The JSON that GitHub and Gitea have in common, as far as tercet reads it.

use base64::Engine;
use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::gitlab::Anchoring;
use crate::{
    domain::pull::User,
    source::{Entry, EntryKind},
};

/// GitLab's merge requests are put in this form too.
#[derive(Debug, Clone, Deserialize)]
pub struct Pull {
    pub(super) state: String,
    #[serde(default)]
    pub draft: bool,
    #[serde(default)]
    pub title: String,
    pub body: Option<String>,
    pub user: Option<User>,
    pub head: Branch,
    pub base: Branch,
    pub labels: Option<Vec<Label>>,
    pub changed_files: Option<usize>,
    /// How many there are, and how many in threads, where the forge says. A 0 saves the call to list them.
    pub comments: Option<u64>,
    pub review_comments: Option<u64>,
    /// A newer commit than `head`, which the forge has no diff for yet.
    #[serde(skip)]
    pub undiffed_head: Option<String>,
    #[serde(skip)]
    pub(super) anchoring: Anchoring,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Branch {
    #[serde(rename = "ref")]
    pub name: String,
    pub sha: String,
    /// `None` once a fork is deleted.
    pub repo: Option<Repository>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Repository {
    pub full_name: String,
    pub html_url: String,
    pub default_branch: String,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    /// Whether its branch is one that a person without push access could have made. Gitea's pushes to `refs/for/`
    /// make a pull request with no fork and no branch.
    pub fn may_be_an_outsiders(&self) -> bool {
        let name = |branch: &Branch| branch.repo.as_ref().map(|repo| repo.full_name.clone());
        name(&self.head) != name(&self.base) || self.head.name.starts_with("refs/pull/")
    }

    pub fn is_into_the_default_branch(&self) -> bool {
        self.base.repo.as_ref().is_some_and(|repo| repo.default_branch == self.base.name)
    }

    /// On GitLab a status is part of a pipeline, and a new pipeline starts without it.
    pub fn pipeline(&self) -> u64 {
        self.anchoring.head_pipeline.as_ref().map_or(0, |pipeline| pipeline.id)
    }

    /// The number of files at which GitLab stopped making its diff, if it did.
    pub(super) fn cut_off_at(&self) -> Option<usize> {
        self.anchoring.changes_count.as_ref()?.strip_suffix('+')?.parse().ok()
    }

    /// Equal to [`OpenPull::version`] for as long as its diff is the same.
    pub fn version(&self) -> String {
        version(self.undiffed_head.as_ref().unwrap_or(&self.head.sha), &self.base.name)
    }

    pub fn has_same_diff(&self, other: &Self) -> bool {
        self.head.sha == other.head.sha && self.base.name == other.base.name
    }
}

pub fn version(head: &str, base: &str) -> String {
    format!("{head} {base} ")
}

/// A pull request in a list.
pub struct OpenPull {
    pub number: u64,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub version: String,
    pub draft: bool,
    pub labels: Vec<String>,
    /// What the forge calls its repository now.
    pub repository: Option<String>,
}

#[derive(Deserialize)]
pub struct ListedPull {
    number: u64,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
    head: Branch,
    base: Branch,
    #[serde(default)]
    draft: bool,
    labels: Option<Vec<Label>>,
}

impl From<ListedPull> for OpenPull {
    fn from(ListedPull { number, created_at, updated_at, head, base, draft, labels }: ListedPull) -> Self {
        let (version, labels) =
            (version(&head.sha, &base.name), labels.into_iter().flatten().map(|it| it.name).collect());
        Self { number, created_at, updated_at, version, draft, labels, repository: base.repo.map(|it| it.full_name) }
    }
}

#[derive(Deserialize)]
pub struct Tree {
    /// Gitea sends `null` for an empty one.
    tree: Option<Vec<TreeEntry>>,
    #[serde(default)]
    pub truncated: bool,
    #[serde(default)]
    pub total_count: usize,
}

#[derive(Deserialize)]
struct TreeEntry {
    path: String,
    mode: String,
    sha: String,
    #[serde(default)]
    size: u64,
}

impl Tree {
    pub fn entries(self) -> Vec<Entry> {
        let entry =
            |e: TreeEntry| Entry { path: e.path, kind: EntryKind::from_git_mode(&e.mode), id: e.sha, size: e.size };
        self.tree.into_iter().flatten().map(entry).collect()
    }
}

/// A file or blob.
#[derive(Deserialize)]
pub struct Blob {
    content: Option<String>,
}

impl Blob {
    pub fn bytes(self) -> Result<Vec<u8>, base64::DecodeError> {
        base64::engine::general_purpose::STANDARD.decode(self.content.unwrap_or_default().replace('\n', ""))
    }
}

#[derive(Deserialize)]
pub struct Hook {
    id: u64,
    #[serde(default)]
    events: Vec<String>,
    #[serde(default)]
    active: bool,
    config: HookConfig,
}

#[derive(Deserialize)]
struct HookConfig {
    #[serde(default)]
    url: String,
}

impl From<Hook> for super::Hook {
    fn from(Hook { id, events, active, config }: Hook) -> Self {
        let is_ours = |event: &String| event.starts_with("pull_request") || event == "issue_comment";
        Self {
            id,
            url: config.url,
            looks_like_ours: (2..=4).contains(&events.len()) && events.iter().all(is_ours),
            is_current: active && (events.len() >= 4 || events == ["*"]),
        }
    }
}
