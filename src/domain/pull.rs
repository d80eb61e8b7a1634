//! Names for forges, repositories and pull requests.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    GitHub,
    Gitea,
}

impl ForgeKind {
    pub const ALL: [Self; 2] = [Self::GitHub, Self::Gitea];

    pub fn name(self) -> &'static str {
        match self {
            Self::GitHub => "github",
            Self::Gitea => "gitea",
        }
    }

    /// The environment variable that holds one of this forge's settings.
    pub fn variable(self, setting: &str) -> String {
        format!("TERCET_{}_{setting}", self.name().to_uppercase())
    }
}

impl fmt::Display for ForgeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for ForgeKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "github" => Ok(Self::GitHub),
            "gitea" | "forgejo" => Ok(Self::Gitea),
            _ => Err(format!("`{text}` is not a forge; use github or gitea")),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    pub forge: ForgeKind,
    name: String,
}

impl Repo {
    /// The name goes into URLs, so it must be exactly `owner/name`.
    pub fn new(forge: ForgeKind, name: &str) -> Result<Self, String> {
        let valid = |part: &str| {
            !matches!(part, "" | "." | "..") && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        match name.split_once('/') {
            Some((owner, rest)) if valid(owner) && valid(rest) => Ok(Self { forge, name: name.to_owned() }),
            _ => Err("a repository is named OWNER/REPO, in letters, digits and . _ -".into()),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

/// `forge:owner/name`, in lower case since forges ignore case. This is the repository's key in the database.
impl fmt::Display for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.forge, self.name.to_lowercase())
    }
}

impl FromStr for Repo {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (forge, name) = text.split_once(':').ok_or("write FORGE:OWNER/REPO, such as github:acme/shop")?;
        Self::new(forge.parse()?, name)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRef {
    pub repo: Repo,
    pub number: u64,
}

impl fmt::Display for PullRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repo, self.number)
    }
}

/// The first characters of a commit id, as people quote it.
pub fn short_commit(id: &str) -> &str {
    id.get(..7).unwrap_or(id)
}
