//! Turns a forge's delivery into what it asks of tercet.

mod signature;

use chrono::{DateTime, Utc};
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use signature::Signature;

use super::User;
use crate::domain::{
    command::Command,
    pull::{ForgeKind, PullRef, Repo},
    text,
};

#[derive(Debug)]
pub struct Delivery {
    pub forge: ForgeKind,
    pub id: String,
    /// With its action, such as `pull_request.opened`.
    pub event: String,
    pub intent: Intent,
}

#[derive(Debug)]
pub enum Intent {
    /// `position` orders a pull request's events, which can arrive in any order.
    Review {
        pull: PullRef,
        position: i64,
        diff_changed: bool,
    },
    Cancel {
        pull: PullRef,
        position: i64,
    },
    Obey(Request),
    Ignore {
        pull: Option<PullRef>,
        reason: &'static str,
    },
}

/// A command, and who gave it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub pull: PullRef,
    pub comment: u64,
    pub command: Command,
    pub from: User,
    pub is_author: bool,
    /// `None` where the forge must be asked.
    pub can_push: Option<bool>,
}

impl Intent {
    pub fn pull(&self) -> Option<&PullRef> {
        match self {
            Self::Review { pull, .. } | Self::Cancel { pull, .. } | Self::Obey(Request { pull, .. }) => Some(pull),
            Self::Ignore { pull, .. } => pull.as_ref(),
        }
    }
}

#[derive(Deserialize)]
struct Payload {
    action: String,
    repository: Repository,
    pull_request: Option<Ticket>,
    issue: Option<Ticket>,
    comment: Option<Comment>,
    #[serde(default)]
    changes: Value,
    #[serde(default)]
    is_pull: bool,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    #[serde(default)]
    permissions: Value,
}

/// A pull request, or the issue that stands for it.
#[derive(Deserialize)]
struct Ticket {
    number: u64,
    state: Option<String>,
    title: Option<String>,
    draft: Option<bool>,
    user: Option<User>,
    updated_at: Option<DateTime<Utc>>,
    pull_request: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: String,
    user: User,
}

fn header<'a>(kind: ForgeKind, headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let senders: &[&str] = if kind == ForgeKind::GitHub { &["github"] } else { &["gitea", "forgejo"] };
    let values = senders.iter().filter_map(|sender| headers.get(format!("x-{sender}-{name}"))?.to_str().ok());
    values.into_iter().find(|value| !value.is_empty())
}

impl Delivery {
    /// `json` has been verified. The error says what is malformed, without quoting it.
    pub fn parse(forge: ForgeKind, headers: &HeaderMap, json: &[u8]) -> Result<Self, String> {
        let name = header(forge, headers, "event").ok_or(format!("the header X-{forge}-Event is missing"))?;
        let id = header(forge, headers, "delivery").map_or_else(|| text::digest([json]), |id| text::clip(id, 100));
        let malformed = |error: serde_json::Error| match error.to_string() {
            message if message.starts_with("missing field") => format!("the body is not a {name} event: {message}"),
            _ => format!(
                "the body is not the JSON of a {name} event, at line {} column {}",
                error.line(),
                error.column()
            ),
        };
        if !matches!(name, "pull_request" | "issue_comment") {
            serde_json::from_slice::<serde::de::IgnoredAny>(json).map_err(malformed)?;
            let intent = Intent::Ignore { pull: None, reason: "not an event that starts a review" };
            return Ok(Self { forge, id, event: text::clip(name, 60), intent });
        }
        let payload: Payload = serde_json::from_slice(json).map_err(malformed)?;
        let repo = Repo::new(forge, &payload.repository.full_name)?;
        let intent = if name == "pull_request" { payload.pull_intent(repo)? } else { payload.comment_intent(repo)? };
        Ok(Self { forge, id, event: text::clip(&text::one_line(&format!("{name}.{}", payload.action)), 60), intent })
    }
}

impl Payload {
    fn pull_intent(&self, repo: Repo) -> Result<Intent, &'static str> {
        let ticket = self.pull_request.as_ref().ok_or("the body has no `pull_request`")?;
        let pull = PullRef { repo, number: ticket.number };
        // Times are whole seconds. Within one, a close must not cancel the reopening that may have followed it.
        let position = ticket.updated_at.map_or(0, |time| time.timestamp() * 2) + i64::from(self.action == "reopened");
        let base_changed = !self.changes["base"].is_null() || !self.changes["ref"].is_null();
        let diff_changed = match self.action.as_str() {
            "closed" => return Ok(Intent::Cancel { pull, position }),
            "synchronize" | "synchronized" => true,
            "opened" | "reopened" | "ready_for_review" => false,
            "edited" if base_changed => true,
            "edited" if pull.repo.forge == ForgeKind::Gitea && self.lost_its_draft_prefix(ticket) => false,
            _ => return Ok(Intent::Ignore { pull: Some(pull), reason: "the code did not change" }),
        };
        Ok(match ticket.draft {
            Some(true) => Intent::Ignore { pull: Some(pull), reason: "a draft is reviewed only when asked" },
            _ => Intent::Review { pull, position, diff_changed },
        })
    }

    /// On Gitea a draft is a title's prefix. A site can choose its own, so any prefix taken off counts.
    fn lost_its_draft_prefix(&self, ticket: &Ticket) -> bool {
        let (Some(old), Some(new)) = (self.changes["title"]["from"].as_str(), &ticket.title) else { return false };
        old.ends_with(new.as_str()) || ["wip:", "[wip]"].iter().any(|prefix| old.to_lowercase().starts_with(prefix))
    }

    fn comment_intent(&self, repo: Repo) -> Result<Intent, &'static str> {
        let (issue, comment) =
            self.issue.as_ref().zip(self.comment.as_ref()).ok_or("the body has no `issue` and `comment`")?;
        if !self.is_pull && issue.pull_request.is_none() {
            return Ok(Intent::Ignore { pull: None, reason: "not on a pull request" });
        }
        let pull = PullRef { repo, number: issue.number };
        let reason = match Command::parse(&comment.body) {
            _ if self.action != "created" => "only a new comment can be a command",
            None => "not a command",
            _ if comment.user.is_bot() => "a bot's command",
            _ if issue.state.as_deref() == Some("closed") => "the pull request is closed",
            Some(command) => {
                let is_author = issue.user.as_ref().is_some_and(|author| author.id == comment.user.id);
                // In this one kind of delivery, Gitea's `permissions` are the commenter's.
                let can_push =
                    (pull.repo.forge == ForgeKind::Gitea).then(|| self.repository.permissions["push"] == true);
                let from = comment.user.clone();
                return Ok(Intent::Obey(Request { pull, comment: comment.id, command, from, is_author, can_push }));
            }
        };
        Ok(Intent::Ignore { pull: Some(pull), reason })
    }
}
