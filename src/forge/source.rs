//! A commit on GitHub or Gitea, as a source of files.

use std::{
    collections::HashMap,
    io::Read,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use async_trait::async_trait;

use super::{Forge, ForgeError, encode_path, repo_path, shapes::Blob};
use crate::{
    domain::pull::Repo,
    source::{Entry, MAX_FILE_BYTES, Result, Source, SourceError},
};

/// The most that an archive may hold, unpacked.
const MAX_ARCHIVE_BYTES: u64 = 32 << 20;
/// An archive takes a redirect, a download, and about one more call's time for each megabyte. A few single reads go at
/// once, and so come sooner.
const ARCHIVE_CALLS: u64 = 4;
pub const SINGLE_READS: usize = 150;

/// A forge that gives git's own trees and blobs.
#[async_trait]
pub trait GitObjects: Forge {
    /// Before a commit id and after it, in the path of an archive.
    fn archive(&self) -> [&'static str; 2];

    /// `id` is a commit, a tree or `refs/heads/BRANCH`. `None` if there are too many entries.
    async fn tree(&self, repo: &Repo, id: &str, recursive: bool) -> super::Result<Option<Vec<Entry>>>;
}

pub struct ForgeSource {
    forge: Arc<dyn GitObjects>,
    repo: Repo,
    commit: String,
    archive_taken: AtomicBool,
}

impl ForgeSource {
    pub fn boxed(forge: Arc<dyn GitObjects>, repo: &Repo, commit: &str) -> Box<dyn Source> {
        Box::new(Self { forge, repo: repo.clone(), commit: commit.into(), archive_taken: false.into() })
    }
}

impl From<ForgeError> for SourceError {
    fn from(error: ForgeError) -> Self {
        Self(error.to_string())
    }
}

#[async_trait]
impl Source for ForgeSource {
    async fn tree(&self) -> Result<Option<Vec<Entry>>> {
        match self.forge.tree(&self.repo, &self.commit, true).await {
            // A default branch that has no commit yet.
            Err(ForgeError::NotFound(_)) => Ok(Some(Vec::new())),
            tree => Ok(tree?),
        }
    }

    async fn folder(&self, folder: Option<&Entry>) -> Result<Vec<Entry>> {
        let entries = self.forge.tree(&self.repo, folder.map_or(&self.commit, |folder| &folder.id), false).await?;
        entries.ok_or_else(|| SourceError("a folder has too many entries to list".into()))
    }

    /// By its blob, which pins the content and never follows a link.
    async fn read(&self, file: &Entry) -> Result<Vec<u8>> {
        let path = format!("{}/git/blobs/{}", repo_path(&self.repo), encode_path(&file.id));
        let blob: Blob = self.forge.client().api.json(&path).await?;
        blob.bytes().map_err(|error| SourceError(format!("the forge's copy is damaged: {error}")))
    }

    async fn read_together(&self, files: &[Entry], tree_bytes: Option<u64>) -> Result<HashMap<String, Vec<u8>>> {
        let is_cheaper = |bytes: u64| bytes <= MAX_ARCHIVE_BYTES && files.len() as u64 > ARCHIVE_CALLS + (bytes >> 20);
        if !tree_bytes.is_some_and(is_cheaper) || self.archive_taken.swap(true, Relaxed) {
            return Ok(HashMap::new());
        }
        let [before, after] = self.forge.archive();
        let path = format!("{}/{before}{}{after}", repo_path(&self.repo), encode_path(&self.commit));
        let archive = self.forge.client().api.get(&path, "*/*", MAX_ARCHIVE_BYTES as usize).await?;
        Ok(tokio::task::spawn_blocking(move || unpack(&archive.body)).await.unwrap_or_default())
    }

    fn read_allowance(&self) -> usize {
        SINGLE_READS
    }
}

/// The files up to any damage or the size limit. Nothing is written to disk.
fn unpack(archive: &[u8]) -> HashMap<String, Vec<u8>> {
    // Headers and padding can double a tree of small files.
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(archive).take(2 * MAX_ARCHIVE_BYTES));
    let entries = archive.entries().into_iter().flatten().map_while(std::io::Result::ok);
    let files = entries.filter(|entry| entry.header().entry_type().is_file() && entry.size() <= MAX_FILE_BYTES);
    let read = files.filter_map(|mut entry| {
        let path = String::from_utf8_lossy(&entry.path_bytes()).split_once('/')?.1.to_owned();
        let mut bytes = Vec::with_capacity(entry.size() as usize);
        entry.read_to_end(&mut bytes).ok().map(|_| (path, bytes))
    });
    read.collect()
}
