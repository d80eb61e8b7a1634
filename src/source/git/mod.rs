//! A repository on this machine, read through the `git` command.

mod change;
mod sources;

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

pub use change::Comparison;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
};

use super::{Result, SourceError};
use crate::domain::{diff::MAX_DIFF_BYTES, text};

#[derive(Debug, Clone)]
pub struct Git {
    folder: PathBuf,
    /// Stands in for the repository's index, which a review must not change.
    index: Option<PathBuf>,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), index: None }
    }

    /// The root of the working tree.
    pub async fn top(&self) -> Result<PathBuf> {
        self.line(&["rev-parse", "--show-toplevel"]).await.map(Into::into)
    }

    async fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.run_with_input(arguments, &[]).await
    }

    async fn line(&self, arguments: &[&str]) -> Result<String> {
        Ok(text::decode(&self.run(arguments).await?).trim_end_matches('\n').to_owned())
    }

    async fn run_with_input(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let failed = |error: std::io::Error| SourceError(format!("cannot run git: {error}"));
        let mut command = Command::new("git");
        // The monitor is a program that the repository's settings can name.
        command.args(["--no-optional-locks", "-c", "core.fsmonitor=false", "-C"]).arg(&self.folder).args(arguments);
        command.envs(self.index.as_ref().map(|index| ("GIT_INDEX_FILE", index)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().map_err(failed)?;
        let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
        let write = async move {
            // If git stops reading, its exit status says why.
            let _ = stdin.expect("piped").write_all(input).await;
        };
        let read = async move {
            let mut bytes = Vec::new();
            stdout.expect("piped").take(MAX_DIFF_BYTES as u64 + 1).read_to_end(&mut bytes).await.map(|_| bytes)
        };
        let ((), bytes, end) = tokio::join!(write, read, child.wait_with_output());
        let (bytes, end) = (bytes.map_err(failed)?, end.map_err(failed)?);
        if bytes.len() > MAX_DIFF_BYTES {
            return Err(SourceError(format!("git's output is larger than the limit of {} MB", MAX_DIFF_BYTES >> 20)));
        }
        if !end.status.success() {
            return Err(SourceError(format!(
                "git: {}",
                text::decode(&end.stderr).trim().trim_start_matches("fatal: ")
            )));
        }
        Ok(bytes)
    }
}
