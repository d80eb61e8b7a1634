//! The files of a repository at one commit.

mod files;
pub mod git;
mod memory;

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
pub use files::{Files, MAX_FILE_BYTES};
pub use memory::MemorySource;

use crate::domain::{
    diff::Diff,
    policy::{POLICY_PATH, Policy},
};

/// What is to be reviewed, and the files around it.
#[derive(Clone, Default)]
pub struct Change {
    pub diff: Diff,
    pub commit: Option<String>,
    pub title: String,
    /// `None` where the change is no pull request.
    pub description: Option<String>,
    /// The repository after the change.
    pub head: Option<Arc<Files>>,
    /// Where skills and conventions come from: a commit that the author does not control.
    pub policy: Option<Arc<Files>>,
    /// Its author may be anyone.
    pub is_from_a_fork: bool,
    /// What is already known to be missing from `diff`.
    pub gaps: Vec<String>,
}

impl Change {
    /// The policy that stands beside its skills, over the operator's.
    pub async fn merged_policy(&self, operators: &Policy) -> Result<Policy> {
        let mut text = None;
        if let Some(files) = &self.policy
            && let Some(entry) = files.entries(&[POLICY_PATH], 1).await.first()
        {
            text = files.text(entry).await?;
        }
        Ok(operators.with(text.as_deref().unwrap_or_default().as_bytes()))
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct SourceError(pub String);

pub type Result<T> = std::result::Result<T, SourceError>;

#[derive(Debug, Clone)]
pub struct Entry {
    pub path: String,
    pub kind: EntryKind,
    /// What the source knows the content by.
    pub id: String,
    pub size: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EntryKind {
    File,
    Folder,
    /// A symbolic link or submodule. These are never followed.
    Link,
}

impl EntryKind {
    pub fn from_git_mode(mode: &str) -> Self {
        match mode.trim_start_matches('0') {
            "40000" => Self::Folder,
            mode if mode.starts_with("100") => Self::File,
            _ => Self::Link,
        }
    }
}

#[async_trait]
pub trait Source: Send + Sync {
    /// Every entry, or `None` if there are too many to list at once.
    async fn tree(&self) -> Result<Option<Vec<Entry>>>;

    /// The files at or below `paths`, or `None` where that is no cheaper than the whole tree.
    async fn find(&self, _paths: &[&str]) -> Result<Option<Vec<Entry>>> {
        Ok(None)
    }

    /// The entries directly in a folder (`None` is the root), by name. Called only after `tree` gave `None`.
    async fn folder(&self, _folder: Option<&Entry>) -> Result<Vec<Entry>> {
        Ok(Vec::new())
    }

    async fn read(&self, file: &Entry) -> Result<Vec<u8>>;

    /// Many files in one go, by path, if that is cheaper than `read` for each. The reply may lack some, or hold more.
    async fn read_together(&self, _files: &[Entry], _tree_bytes: Option<u64>) -> Result<HashMap<String, Vec<u8>>> {
        Ok(HashMap::new())
    }

    /// How many files may be fetched one by one, where each costs a call to a forge.
    fn read_allowance(&self) -> usize {
        usize::MAX
    }
}
