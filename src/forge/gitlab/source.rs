//! A commit on GitLab, as a source of files. Its trees come 100 entries to a call and without sizes, and GitLab.com
//! allows five archives a minute, so files are read one by one, by path.

use async_trait::async_trait;
use serde::Deserialize;

use crate::{
    forge::{ForgeError, api::Api, encode_part, source::SINGLE_READS},
    source::{Entry, EntryKind, MAX_FILE_BYTES, Result, Source, SourceError},
};

/// A larger tree is walked folder by folder.
const TREE_PAGES: u32 = 3;
const FOLDER_PAGES: u32 = 20;

pub struct Commit {
    pub api: Api,
    pub repository: String,
    pub commit: String,
}

#[derive(Deserialize)]
struct TreeEntry {
    name: String,
    path: String,
    mode: String,
}

fn entry(path: String, kind: EntryKind) -> Entry {
    Entry { path, kind, id: String::new(), size: 0 }
}

impl Commit {
    /// `None` if there are more than `most_pages`.
    async fn list(&self, folder: &str, recursive: bool, most_pages: u32) -> Result<Option<Vec<Entry>>> {
        let Self { repository, commit, .. } = self;
        let folder = encode_part(folder.trim_end_matches('/'));
        let path = format!("{repository}/tree?ref={commit}&path={folder}&recursive={recursive}&per_page=100");
        let listed = match self.api.pages_up_to::<TreeEntry>(&path, most_pages).await {
            Err(ForgeError::NotFound(_)) => Some(Vec::new()),
            listed => listed?,
        };
        let convert = |e: TreeEntry| entry(if recursive { e.path } else { e.name }, EntryKind::from_git_mode(&e.mode));
        Ok(listed.map(|entries| entries.into_iter().map(convert).collect()))
    }
}

#[async_trait]
impl Source for Commit {
    async fn tree(&self) -> Result<Option<Vec<Entry>>> {
        self.list("", true, TREE_PAGES).await
    }

    /// A file is taken to be there: reading it will tell, in the one call that looking would cost.
    async fn find(&self, paths: &[&str]) -> Result<Option<Vec<Entry>>> {
        match paths {
            [folder] if folder.ends_with('/') => self.list(folder, true, TREE_PAGES).await,
            _ => Ok(Some(paths.iter().map(|path| entry((*path).to_owned(), EntryKind::File)).collect())),
        }
    }

    async fn folder(&self, folder: Option<&Entry>) -> Result<Vec<Entry>> {
        let entries = self.list(folder.map_or("", |folder| &folder.path), false, FOLDER_PAGES).await?;
        entries.ok_or_else(|| SourceError("a folder has too many entries to list".into()))
    }

    async fn read(&self, file: &Entry) -> Result<Vec<u8>> {
        let path = format!("{}/files/{}/raw?ref={}", self.repository, encode_part(&file.path), self.commit);
        Ok(self.api.get(&path, "*/*", MAX_FILE_BYTES as usize).await?.body)
    }

    fn read_allowance(&self) -> usize {
        SINGLE_READS
    }
}
