//! The result of a review. Its JSON form is part of the interface.

use serde::{Deserialize, Serialize};

use super::{finding::Finding, history::Tracked};

#[derive(Debug, Clone, Default, Serialize)]
pub struct Report {
    pub complete: bool,
    /// The commit reviewed, where there is one.
    pub commit: Option<String>,
    /// `None` when only rules ran.
    pub model: Option<String>,
    /// Most severe first.
    pub findings: Vec<Finding>,
    pub files: Vec<FileReport>,
    pub agents: Vec<AgentReport>,
    /// Why the review is incomplete.
    pub gaps: Vec<String>,
    /// Trouble that stopped nothing else, such as a broken skill.
    pub notes: Vec<String>,
    pub dropped: Dropped,
    /// `tercet:ignore` comments that the change adds.
    pub suppressions_added: usize,
    /// Whether running it again later may close a gap, or get a verdict that is missing.
    #[serde(skip)]
    pub worth_retrying: bool,
    /// Every finding that the pull request has had, the open ones included.
    #[serde(skip)]
    pub history: Vec<Tracked>,
    /// The policy has mistakes that this change does not mend.
    #[serde(skip)]
    pub policy_is_broken: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct FileReport {
    pub path: String,
    pub reviewed: bool,
    pub reason: Option<String>,
}

/// Findings that the review does not show.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Dropped {
    /// Their quote is not in the change.
    pub unanchored: usize,
    pub refuted: usize,
    pub dismissed: usize,
    /// Below the policy's `min_severity`.
    pub minor: usize,
}

#[derive(Debug, Clone, Serialize)]
pub struct AgentReport {
    pub skill: String,
    pub version: Option<String>,
    pub status: AgentStatus,
    pub reason: Option<String>,
    pub model: String,
    #[serde(flatten)]
    pub usage: Usage,
    /// The largest single request, in input tokens.
    pub peak_tokens: u64,
    /// In seconds since 1970. `None` if it made no request.
    pub started_at: Option<f64>,
    pub seconds: f64,
    /// The result was kept from an earlier review of the same content.
    pub reused: bool,
    pub files: Vec<String>,
    pub tool_calls: Vec<ToolRecord>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AgentStatus {
    Ok,
    Failed,
    TimedOut,
    Skipped,
}

impl AgentStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::TimedOut => "timed_out",
            Self::Skipped => "skipped",
        }
    }
}

impl Serialize for AgentStatus {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Usage {
    /// Includes the cached ones.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
}

impl Usage {
    pub fn total(self) -> u64 {
        self.input_tokens + self.output_tokens
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens += other.input_tokens;
        self.cached_tokens += other.cached_tokens;
        self.output_tokens += other.output_tokens;
    }
}

/// One call through the tool gateway.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolRecord {
    pub tool: String,
    pub arguments: serde_json::Value,
    pub ok: bool,
    pub bytes: usize,
    /// Seconds from its sub-agent's start to its end.
    #[serde(default)]
    pub after_seconds: f64,
    /// Of the output, so that a kept result can be checked against what the tool says now.
    pub digest: String,
}

impl Report {
    pub fn outcome(&self) -> &'static str {
        match (self.complete, self.findings.is_empty()) {
            (false, _) => "incomplete",
            (true, true) => "clean",
            (true, false) => "findings",
        }
    }
}
