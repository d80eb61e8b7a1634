//! Why a pull request is not reviewed unless someone asks.

use crate::{
    domain::policy::Policy,
    forge::{CommitStatus, OpenPull, Pull, Verdict},
    publish::status,
};

const DRAFT: &str = "a draft is reviewed only when asked";
const LABEL: &str = "the policy skips the label ";

/// Whether a reason rested on a draft or a label, which has gone.
pub fn has_lapsed(reason: &str, pull: &OpenPull) -> bool {
    reason == DRAFT && !pull.draft
        || reason.strip_prefix(LABEL).is_some_and(|label| pull.labels.iter().all(|it| it != label))
}

pub struct Skip {
    pub reason: String,
    /// What the status says. `None` for a draft, which cannot be merged and is reviewed once it can.
    verdict: Option<Verdict>,
}

impl Skip {
    pub fn of(pull: &Pull, policy: &Policy, paused: bool) -> Option<Self> {
        let listed = |names: &[String], name: &str| names.iter().any(|each| each.eq_ignore_ascii_case(name));
        let author = pull.user.as_ref().filter(|author| listed(&policy.skip_authors, &author.login));
        let label = pull.labels.iter().flatten().find(|label| listed(&policy.skip_labels, &label.name));
        // Only a reason that the author cannot choose lets the status pass. A stranger can register a bot's name.
        let (reason, passes) = if policy.skip_base_branches.matches(&pull.base.name) {
            ("the policy skips its base branch".into(), true)
        } else if let Some(author) = author {
            ("the policy skips its author".into(), author.is_bot() || !pull.may_be_an_outsiders())
        } else if pull.draft && !policy.drafts {
            return Some(Self { reason: DRAFT.into(), verdict: None });
        } else if let Some(label) = label {
            (format!("{LABEL}{}", label.name), false)
        } else if policy.skip_branches.matches(&pull.head.name) {
            ("the policy skips its branch".into(), false)
        } else {
            (paused.then(|| "reviews are paused".into())?, false)
        };
        let passes = passes && policy.mistakes.is_empty();
        Some(Self { reason, verdict: Some(if passes { Verdict::Passed } else { Verdict::NotReviewed }) })
    }

    pub fn status(&self, pull: &Pull) -> Option<CommitStatus> {
        let remedy = if self.verdict? == Verdict::Passed { "" } else { ". Comment /review" };
        Some(status::new(pull, self.verdict?, &format!("Not reviewed: {}{remedy}", self.reason)))
    }
}
