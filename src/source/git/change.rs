//! The change between two commits, or between a commit and the working tree.

use super::{
    Git,
    sources::{Commit, WorkingTree},
};
use crate::{
    domain::diff::Diff,
    source::{Change, Files, Result, SourceError},
};

/// Settings of the user or the repository must not change the diff's form, or run a program to make it.
const DIFF: [&str; 10] = [
    "diff",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-relative",
    "--find-renames",
    "--submodule=short",
    "--unified=3",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

#[derive(Debug, Default)]
pub struct Comparison {
    /// `None` is the default branch.
    pub base: Option<String>,
    /// `None` is the working tree, or `HEAD` where there is none.
    pub head: Option<String>,
    /// Compare with `base` itself, not with the merge base.
    pub exact: bool,
    pub paths: Vec<String>,
}

impl Git {
    pub async fn compare(&self, wanted: &Comparison) -> Result<Change> {
        let head_name = wanted.head.as_deref().unwrap_or("HEAD");
        let base = async {
            match &wanted.base {
                Some(name) => self.commit(name).await,
                None => self.default_branch().await,
            }
        };
        let top = async {
            match wanted.head {
                Some(_) => None,
                None => self.top().await.ok(),
            }
        };
        let (head, base, top) = tokio::join!(self.commit(head_name), base, top);
        let (head, base) = (head?, base?);
        let from = if wanted.exact { base.clone() } else { self.merge_base(&base, &head).await? };
        let at = |id: &str| Files::new(Commit { git: self.clone(), id: id.to_owned() });
        let (diff, files, commit) = match top {
            Some(top) => {
                let files = Files::new(WorkingTree { git: Git::at(&top) });
                (self.working_tree_diff(&from, &wanted.paths).await?, files, None)
            }
            None => (self.diff(&[&from, &head], &wanted.paths).await?, at(&head), Some(head)),
        };
        Ok(Change { diff, commit, head: Some(files), policy: Some(at(&base)), ..Change::default() })
    }

    /// What the next commit would change.
    pub async fn staged(&self) -> Result<Change> {
        let (tree, head) = tokio::join!(self.line(&["write-tree"]), self.commit("HEAD"));
        let at = |id: String| Files::new(Commit { git: self.clone(), id });
        let (head, policy) = (Some(at(tree?)), head.ok().map(at));
        Ok(Change { diff: self.diff(&["--cached"], &[]).await?, head, policy, ..Change::default() })
    }

    async fn diff(&self, commits: &[&str], paths: &[String]) -> Result<Diff> {
        let paths: Vec<_> = paths.iter().map(String::as_str).collect();
        let text = self.run(&[&DIFF[..], commits, &["--"], &paths].concat()).await?;
        Diff::parse(&text).map_err(|error| SourceError(error.to_string()))
    }

    /// Files that were never added are part of the change. They are announced in a copy of the index.
    async fn working_tree_diff(&self, from: &str, paths: &[String]) -> Result<Diff> {
        let new = self.run(&["ls-files", "-z", "--others", "--exclude-standard", "--", ":/"]).await?;
        // A nested repository is listed as a folder, and is no part of this one.
        let new: Vec<_> = new.split_inclusive(|byte| *byte == 0).filter(|path| !path.ends_with(b"/\0")).collect();
        if new.is_empty() {
            return self.diff(&[from], paths).await;
        }
        let failed = |error: std::io::Error| SourceError(format!("cannot copy git's index: {error}"));
        let scratch = tempfile::tempdir().map_err(failed)?;
        let (index, copy) = (self.line(&["rev-parse", "--git-path", "index"]).await?, scratch.path().join("index"));
        let index = self.folder.join(index);
        // Git trusts a file's recorded time only if the index is newer, so the copy keeps the original's time.
        let written = index.metadata().and_then(|facts| facts.modified()).map_err(failed)?;
        std::fs::copy(index, &copy).and_then(|_| std::fs::File::open(&copy)?.set_modified(written)).map_err(failed)?;
        let git = Self { index: Some(copy), ..self.clone() };
        let announce =
            ["--literal-pathspecs", "add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul"];
        git.run_with_input(&announce, &new.concat()).await?;
        git.diff(&[from], paths).await
    }

    async fn commit(&self, name: &str) -> Result<String> {
        let found = self.line(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]).await;
        found.map_err(|error| match error.0.contains("Needed a single revision") {
            true => SourceError(format!("`{name}` is not a commit of this repository")),
            false => error,
        })
    }

    async fn merge_base(&self, base: &str, head: &str) -> Result<String> {
        let remedy = "the two commits share no history; fetch more of it (git fetch --unshallow), or pass --exact";
        self.line(&["merge-base", base, head]).await.map_err(|_| SourceError(remedy.into()))
    }

    async fn default_branch(&self) -> Result<String> {
        const USUAL: [&str; 7] = [
            "refs/remotes/origin/HEAD",
            "refs/remotes/origin/main",
            "refs/remotes/origin/master",
            "refs/heads/main",
            "refs/heads/master",
            "refs/heads/trunk",
            "refs/heads/develop",
        ];
        let found = self.line(&[&["for-each-ref", "--format=%(refname) %(objectname)"], &USUAL[..]].concat()).await?;
        let id = |name: &&str| found.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        let remedy = "cannot tell which branch is the default; name it with --base";
        USUAL.iter().find_map(id).map(str::to_owned).ok_or_else(|| SourceError(remedy.into()))
    }
}
