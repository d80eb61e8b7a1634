//! The JSON that GitHub and Gitea have in common, as far as tercet reads it.

use serde::Deserialize;

use crate::source::{Entry, EntryKind};

#[derive(Debug, Clone, Default, Deserialize, serde::Serialize)]
pub struct User {
    pub id: i64,
    #[serde(default)]
    pub login: String,
    #[serde(default, rename = "type")]
    kind: Option<String>,
}

impl User {
    /// Gitea's built-in accounts, such as the one for Actions, have negative ids.
    pub fn is_bot(&self) -> bool {
        self.kind.as_deref() == Some("Bot") || self.login.ends_with("[bot]") || self.id < 0
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Comment {
    pub id: u64,
    /// `None` once the account is deleted.
    pub user: Option<User>,
    #[serde(default)]
    pub body: String,
    #[serde(default)]
    pub html_url: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Pull {
    state: String,
    #[serde(default)]
    pub draft: bool,
    #[serde(default)]
    pub title: String,
    pub body: Option<String>,
    pub user: Option<User>,
    pub head: Branch,
    pub base: Branch,
    pub changed_files: Option<usize>,
    /// A newer commit than `head`, which the forge has no diff for yet.
    #[serde(skip)]
    pub undiffed_head: Option<String>,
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

    pub fn has_same_diff(&self, other: &Self) -> bool {
        self.head.sha == other.head.sha && self.base.name == other.base.name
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

#[derive(Debug, Deserialize)]
pub struct Hook {
    pub id: u64,
    #[serde(default)]
    pub events: Vec<String>,
    pub config: HookConfig,
}

#[derive(Debug, Deserialize)]
pub struct HookConfig {
    #[serde(default)]
    pub url: String,
}
