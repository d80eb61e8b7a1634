//! The commit status that a policy's `fail_on` asks for.

use crate::{
    domain::{
        policy::{POLICY_PATH, Policy},
        report::Report,
        text,
    },
    forge::{CommitStatus, Pull, Verdict},
};

const MAX_DESCRIPTION_CHARS: usize = 140;

/// A status belongs to a commit, not to a pull request. Each base has a name of its own, so that a pass against a
/// branch of the author's choosing is worth nothing against the default one.
pub fn new(pull: &Pull, verdict: Verdict, description: &str) -> CommitStatus {
    let name = if pull.is_into_the_default_branch() { "tercet".into() } else { format!("tercet/{}", pull.base.name) };
    CommitStatus { name, verdict, description: text::clip(&text::one_line(description), MAX_DESCRIPTION_CHARS) }
}

pub fn of_review(pull: &Pull, policy: &Policy, report: &Report) -> Option<CommitStatus> {
    let least = policy.fail_on?;
    let blocking = report.findings.iter().filter(|finding| policy.blocks(finding)).count();
    let (verdict, description) = match report.gaps.first() {
        _ if blocking > 0 => (
            Verdict::FoundProblems,
            format!("Found problems: {} of {least} severity or above", text::count(blocking, "finding")),
        ),
        Some(gap) => (Verdict::NotReviewed, format!("Could not review: {gap}")),
        None if report.policy_is_broken => {
            (Verdict::NotReviewed, format!("Could not review: {POLICY_PATH} has mistakes"))
        }
        None if report.model.is_none() => {
            (Verdict::Passed, format!("Nothing of {least} severity or above. Only rules ran"))
        }
        None => (Verdict::Passed, format!("Nothing of {least} severity or above")),
    };
    Some(new(pull, verdict, &description))
}
