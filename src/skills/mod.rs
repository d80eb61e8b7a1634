//! Skills: methods of review, each a folder with a `SKILL.md`.

mod header;
mod registry;

use std::{fmt, sync::Arc};

#[cfg(test)]
pub use header::parse as parse_header;
pub use header::valid_name;
pub use registry::{REPOSITORY_FOLDER, Registry, is_bundled};

use crate::{
    domain::{
        finding::{Category, DESCRIPTION},
        globs::Globs,
    },
    source::Files,
};

/// Names the roster. It leads the review, and is not itself a sub-agent.
pub const LEAD: &str = "pr-review";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    Bundled,
    Operator,
    Repository,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bundled => "bundled",
            Self::Operator => "operator",
            Self::Repository => "repository",
        })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Risk {
    #[default]
    Low,
    Medium,
    High,
}

/// What `SKILL.md` says of itself.
#[derive(Debug, Clone)]
pub struct Header {
    pub description: String,
    pub version: Option<String>,
    pub owner: Option<String>,
    pub risk: Risk,
    pub category: Category,
    pub max_steps: Option<usize>,
    /// The changed files that start it, and that it reads.
    pub paths: Option<Globs>,
    /// `None` asks for whatever the operator grants.
    pub allowed_tools: Option<Vec<String>>,
    pub mcp_servers: Vec<String>,
    pub roster: Vec<String>,
    pub reads_conventions: bool,
    /// It is shown the pull request's description, in place of the code.
    pub reads_description: bool,
    /// Which of its `scripts/` to run. `None` is all.
    pub scripts: Option<Vec<String>>,
    /// Files of the repository that its scripts are given.
    pub script_files: Vec<String>,
    /// Runs only when a person names it.
    pub named_only: bool,
    /// Oddities that do not stop it from running.
    pub warnings: Vec<String>,
}

pub struct Skill {
    /// Its folder's name.
    pub name: String,
    pub origin: Origin,
    pub header: Header,
    pub body: String,
    /// Changes whenever `SKILL.md` does.
    pub digest: String,
    /// Paths below its `references/` folder.
    pub references: Vec<String>,
    /// Its rule files by name, over those of the skill that it replaces.
    pub rules: Vec<(String, Arc<str>)>,
    /// Names in its `scripts/` folder.
    pub scripts: Vec<String>,
    files: Arc<Files>,
    folder: String,
}

impl Skill {
    pub fn covers(&self, path: &str) -> bool {
        match self.header.reads_description {
            true => path == DESCRIPTION,
            false => path != DESCRIPTION && self.header.paths.as_ref().is_none_or(|globs| globs.matches(path)),
        }
    }

    /// Its text files, by their paths in its folder.
    pub async fn contents(&self) -> crate::source::Result<Vec<(String, String)>> {
        let mut contents = Vec::new();
        for file in self.files.list(&self.folder).await?.files {
            // A `#!` line that ends in CR names no program.
            let text = self.files.text(&file).await?.map(|text| text.replace("\r\n", "\n"));
            contents.extend(text.map(|text| (file.path[self.folder.len() + 1..].to_owned(), text)));
        }
        Ok(contents)
    }

    pub async fn reference(&self, name: &str) -> crate::source::Result<Option<Arc<str>>> {
        self.files.read(&format!("{}/references/{name}", self.folder)).await
    }
}
