//! Webhooks, as a forge keeps them.

use std::{fmt, str::FromStr};

use crate::domain::pull::{self, ForgeKind, Repo};

#[derive(Debug)]
pub struct Hook {
    pub id: u64,
    pub url: String,
    /// Whether it has the events that `tercet install` gives one, in this version or an earlier one.
    pub looks_like_ours: bool,
    /// It is on, and has all of this version's events.
    pub is_current: bool,
}

/// What a webhook hangs on.
#[derive(Debug, Clone)]
pub enum HookHolder {
    Repository(Repo),
    /// An organisation, a group or a person.
    Owner(ForgeKind, String),
}

impl HookHolder {
    pub fn forge(&self) -> ForgeKind {
        match self {
            Self::Repository(repo) => repo.forge,
            Self::Owner(forge, _) => *forge,
        }
    }
}

impl FromStr for HookHolder {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((forge, owner)) = text.strip_suffix("/*").and_then(|rest| rest.split_once(':')) else {
            return text.parse().map(Self::Repository);
        };
        match forge.parse()? {
            forge if pull::is_owner(forge, owner) => Ok(Self::Owner(forge, owner.to_owned())),
            _ => Err("an owner is named in letters, digits and . _ -".into()),
        }
    }
}

impl fmt::Display for HookHolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Repository(repo) => f.write_str(repo.name()),
            Self::Owner(_, owner) => write!(f, "{owner}/*"),
        }
    }
}
