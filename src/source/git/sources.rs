//! A commit and a working tree, as sources of files.

use std::collections::HashMap;

use async_trait::async_trait;

use super::Git;
use crate::source::{Entry, EntryKind, Result, Source, SourceError};

pub struct Commit {
    pub git: Git,
    pub id: String,
}

#[async_trait]
impl Source for Commit {
    async fn tree(&self) -> Result<Option<Vec<Entry>>> {
        self.find(&[]).await
    }

    async fn find(&self, paths: &[&str]) -> Result<Option<Vec<Entry>>> {
        let listing = self
            .git
            .line(&[&["--literal-pathspecs", "ls-tree", "-rlz", "--full-tree", &self.id, "--"], paths].concat())
            .await?;
        let entries = listing.split('\0').filter_map(|row| {
            let (fields, path) = row.split_once('\t')?;
            let [mode, _, id, size] = fields.split_whitespace().collect::<Vec<_>>()[..] else { return None };
            let kind = EntryKind::from_git_mode(mode);
            Some(Entry { path: path.into(), kind, id: id.into(), size: size.parse().unwrap_or(0) })
        });
        Ok(Some(entries.collect()))
    }

    async fn read(&self, file: &Entry) -> Result<Vec<u8>> {
        self.git.run(&["cat-file", "blob", &file.id]).await
    }

    async fn read_together(&self, files: &[Entry], _: Option<u64>) -> Result<HashMap<String, Vec<u8>>> {
        let ids: String = files.iter().flat_map(|file| [&file.id, "\n"]).collect();
        let output = self.git.run_with_input(&["cat-file", "--batch=%(objectsize)"], ids.as_bytes()).await?;
        let mut rest = output.as_slice();
        let contents = files.iter().map_while(|file| {
            let content = rest.strip_prefix(format!("{}\n", file.size).as_bytes())?;
            rest = content.get(file.size as usize + 1..)?;
            Some((file.path.clone(), content[..file.size as usize].to_vec()))
        });
        Ok(contents.collect())
    }
}

/// Tracked files and new ones, but none that git ignores. `git` is at the top of the tree.
pub struct WorkingTree {
    pub git: Git,
}

#[async_trait]
impl Source for WorkingTree {
    async fn tree(&self) -> Result<Option<Vec<Entry>>> {
        self.find(&[]).await
    }

    async fn find(&self, paths: &[&str]) -> Result<Option<Vec<Entry>>> {
        let listing = self
            .git
            .line(&[&["--literal-pathspecs", "ls-files", "-zco", "--exclude-standard", "--"], paths].concat())
            .await?;
        let entries = listing.split_terminator('\0').filter_map(|path| {
            let facts = self.git.folder.join(path).symlink_metadata().ok()?;
            let kind = if facts.is_file() { EntryKind::File } else { EntryKind::Link };
            Some(Entry { path: path.into(), kind, id: String::new(), size: facts.len() })
        });
        Ok(Some(entries.collect()))
    }

    async fn read(&self, file: &Entry) -> Result<Vec<u8>> {
        let failed = |error: std::io::Error| SourceError(error.to_string());
        let path = self.git.folder.canonicalize().map_err(failed)?.join(&file.path);
        // The index may still list files under a folder that has since become a link.
        if path.canonicalize().map_err(failed)? != path {
            return Err(SourceError("the path goes through a symbolic link".into()));
        }
        tokio::fs::read(path).await.map_err(failed)
    }
}
