//! `tercet install` and `tercet uninstall`

use anyhow::{Context, bail};
use secrecy::ExposeSecret;
use url::{Host, Url};

use super::print;
use crate::{
    config::Settings,
    domain::{
        pull::{ForgeKind, Repo},
        text::count,
    },
    forge::{self, Hook},
};

const NEEDS_ADMIN: &str = "cannot manage the repository's webhooks, which needs a token with admin rights on it";

#[derive(clap::Args)]
pub struct Install {
    #[arg(value_name = "FORGE:OWNER/REPO")]
    repo: Repo,
    /// Where the forge reaches tercet, such as https://tercet.example.com
    #[arg(long, value_name = "PUBLIC_BASE", value_parser = public_base)]
    url: Url,
}

#[derive(clap::Args)]
pub struct Uninstall {
    #[arg(value_name = "FORGE:OWNER/REPO")]
    repo: Repo,
    /// Needed only if the repository has hooks for several servers
    #[arg(long, value_name = "PUBLIC_BASE", value_parser = public_base)]
    url: Option<Url>,
}

fn public_base(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none());
    url.ok_or("write a web address with no query, such as https://tercet.example.com")
}

fn hook_url(base: &str, repo: &Repo) -> String {
    let route = format!("/webhooks/{}", repo.forge);
    format!("{}{route}", base.trim_end_matches('/').trim_end_matches(&route))
}

pub async fn install(Install { repo, url }: Install, settings: &Settings) -> anyhow::Result<()> {
    let settings = settings.forge(repo.forge)?;
    let (secret, ()) = (settings.require_webhook_secret()?, settings.require_token()?);
    let (forge, target) = (forge::connect(settings)?, hook_url(url.as_str(), &repo));
    let mut existing = forge.hooks(&repo).await.context(NEEDS_ADMIN)?;
    existing.retain(|hook| hook.config.url == target);
    forge.set_hook(&repo, &target, secret.expose_secret(), &existing).await.context("cannot save the webhook")?;
    let verb = if existing.is_empty() { "Created" } else { "Repaired" };
    print(&format!("{verb} the webhook of {}: it calls {target}", repo.name()))?;
    if repo.forge == ForgeKind::Gitea && is_internal(&url) {
        eprintln!("Gitea calls an internal address only if `[webhook] ALLOWED_HOST_LIST` in its app.ini names it.");
    }
    Ok(())
}

pub async fn uninstall(Uninstall { repo, url }: Uninstall, settings: &Settings) -> anyhow::Result<()> {
    let settings = settings.forge(repo.forge)?;
    settings.require_token()?;
    let forge = forge::connect(settings)?;
    let is_ours = |hook: &Hook| match &url {
        Some(url) => hook.config.url == hook_url(url.as_str(), &repo),
        // Other services use the same route, but hardly the same events too.
        None => hook.config.url.ends_with(&hook_url("", &repo)) && hook.events.len() == forge.facts().hook_events.len(),
    };
    let mut hooks = forge.hooks(&repo).await.context(NEEDS_ADMIN)?;
    hooks.retain(is_ours);
    if let Some(other) = hooks.iter().find(|hook| hook.config.url != hooks[0].config.url) {
        bail!("both {} and {} could be tercet's; say which with --url", hooks[0].config.url, other.config.url);
    }
    for hook in &hooks {
        forge.delete_hook(&repo, hook.id).await?;
    }
    Ok(print(&match hooks.first() {
        Some(hook) => format!("Removed {} of {}, to {}", count(hooks.len(), "webhook"), repo.name(), hook.config.url),
        None => format!("{} has no webhook for tercet", repo.name()),
    })?)
}

fn is_internal(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_private(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unique_local(),
        Some(Host::Domain(name)) => !name.contains('.') || name.ends_with(".internal") || name.ends_with(".local"),
        None => false,
    }
}
