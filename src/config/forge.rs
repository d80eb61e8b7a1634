//! Which forges there are, and how to reach them.

use std::num::NonZeroU32;

use secrecy::SecretString;

use super::sources::{Result, SettingError, Sources};
use crate::domain::pull::ForgeKind;

pub const GITHUB_API: &str = "https://api.github.com";

#[derive(Debug, Clone)]
pub struct ForgeSettings {
    pub kind: ForgeKind,
    /// GitHub: the API base. Gitea: the site root.
    pub url: String,
    pub token: Option<SecretString>,
    pub webhook_secret: Option<SecretString>,
    pub pacing: Pacing,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pacing {
    Documented,
    Off,
    /// In place of the documented limits.
    PerMinute(NonZeroU32),
}

impl Pacing {
    pub fn read(sources: &Sources) -> Result<Self> {
        let parse = |value: &str| match value.to_lowercase().as_str() {
            "on" => Ok(Self::Documented),
            "off" => Ok(Self::Off),
            other => other
                .strip_suffix("/min")
                .and_then(|count| count.trim().parse().ok())
                .map(Self::PerMinute)
                .ok_or_else(|| format!("`{value}` is not on, off or a rate such as 600/min")),
        };
        Ok(sources.read("TERCET_FORGE_RATE_LIMIT", parse)?.unwrap_or(Self::Documented))
    }
}

impl ForgeSettings {
    /// `None` if none of this forge's variables is set.
    pub fn read(sources: &Sources, kind: ForgeKind, pacing: Pacing) -> Result<Option<Self>> {
        let url = sources.url(&kind.variable("URL"))?;
        let token = sources.secret(&kind.variable("TOKEN"))?;
        let webhook_secret = sources.secret(&kind.variable("WEBHOOK_SECRET"))?;
        let url = match (kind, url) {
            (_, None) if token.is_none() && webhook_secret.is_none() => return Ok(None),
            (ForgeKind::GitHub, url) => url.filter(|url| url != "https://github.com").unwrap_or(GITHUB_API.into()),
            (ForgeKind::Gitea, Some(url)) => url.trim_end_matches("/api/v1").to_owned(),
            (ForgeKind::Gitea, None) => {
                return Err(SettingError::new(kind.variable("URL"), "not set; give the site's root, https://HOST"));
            }
        };
        Ok(Some(Self { kind, url, token, webhook_secret, pacing }))
    }

    /// Public pull requests on github.com can be read with no settings.
    pub fn public_github() -> Self {
        let (kind, pacing) = (ForgeKind::GitHub, Pacing::Documented);
        Self { kind, url: GITHUB_API.into(), token: None, webhook_secret: None, pacing }
    }

    pub fn require_token(&self) -> Result<()> {
        let remedy = "not set; give the access token of the account that will post reviews";
        self.token.as_ref().map(drop).ok_or_else(|| SettingError::new(self.kind.variable("TOKEN"), remedy))
    }

    pub fn require_webhook_secret(&self) -> Result<&SecretString> {
        let remedy = "not set, so deliveries could not be verified; make one with `openssl rand -hex 32`";
        self.webhook_secret.as_ref().ok_or_else(|| SettingError::new(self.kind.variable("WEBHOOK_SECRET"), remedy))
    }
}
