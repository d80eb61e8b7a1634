//! Says what a review did not read, so that unreviewed never looks clean.

use std::collections::{BTreeMap, BTreeSet};

use super::filter::LeftOut;
use crate::domain::{
    diff::{Diff, FileDiff, Status},
    finding::DESCRIPTION,
    paths,
    report::{AgentStatus, FileReport, Report},
    text,
};

/// Fills in `files`, `gaps` and `complete` from what was left out and how the sub-agents ended.
pub fn account(report: &mut Report, diff: &Diff, left_out: &[Option<LeftOut>], unread: &[(String, &str)]) {
    let mut missed_by = BTreeMap::<&str, BTreeSet<&str>>::new();
    let mut skills_by_cause = BTreeMap::<&str, BTreeSet<&str>>::new();
    for agent in report.agents.iter().filter(|agent| agent.status != AgentStatus::Ok) {
        skills_by_cause.entry(agent.reason.as_deref().unwrap_or_default()).or_default().insert(&agent.skill);
        for path in &agent.files {
            missed_by.entry(path).or_default().insert(&agent.skill);
        }
    }
    let names = |skills: &BTreeSet<&str>| skills.iter().copied().collect::<Vec<_>>().join(", ");
    report
        .gaps
        .extend(skills_by_cause.iter().map(|(cause, skills)| format!("{} did not finish: {cause}.", names(skills))));
    let withheld = left_out.iter().filter(|why| **why == Some(LeftOut::Withheld)).count();
    if withheld > 0 {
        report.gaps.push(format!("The forge sent no patch for {}.", text::count(withheld, "file")));
    }

    let mut reasons = BTreeMap::<&str, Option<String>>::new();
    for (file, why) in diff.files.iter().zip(left_out) {
        let missed = missed_by.get(file.path.as_str()).map(|skills| format!("not read by {}", names(skills)));
        let reason = missed.or(why.map(|why| why.reason().to_owned()));
        // In a series of patches, a file that was also renamed or deleted along the way has still been read.
        let is_idle = matches!(why, Some(LeftOut::Deleted | LeftOut::NoLinesChanged));
        let known = reasons.entry(&file.path).or_insert(reason.clone());
        if !is_idle && (reason.is_some() || known.as_deref().is_some_and(is_idle_reason)) {
            *known = reason;
        }
    }
    for (path, why) in unread {
        reasons.entry(path).or_default().get_or_insert_with(|| (*why).to_owned());
    }
    reasons.remove(DESCRIPTION);
    let files =
        reasons.into_iter().map(|(path, reason)| FileReport { path: path.into(), reviewed: reason.is_none(), reason });
    report.files = files.collect();
    report.complete = report.gaps.is_empty();
}

/// Where a status is at stake, source that could not be read is a gap: one NUL byte makes a file "binary".
pub fn demand_source(report: &mut Report, diff: &Diff, left_out: &[Option<LeftOut>], unread: &[(String, &str)]) {
    let is_unreadable = |(file, why): &(&FileDiff, &Option<LeftOut>)| {
        matches!(why, Some(LeftOut::Binary | LeftOut::Oversized))
            && file.status != Status::Deleted
            && paths::is_source(&file.path)
    };
    let unreadable = diff.files.iter().zip(left_out).filter(is_unreadable).map(|(file, _)| &file.path);
    let paths: Vec<_> = unreadable.chain(unread.iter().map(|(path, _)| path)).collect();
    if let Some(first) = paths.first() {
        let files = text::count(paths.len(), "source file");
        report
            .gaps
            .push(format!("{files} could not be read, such as `{first}`; only the policy's `ignore` excuses one."));
    }
}

fn is_idle_reason(reason: &str) -> bool {
    [LeftOut::Deleted, LeftOut::NoLinesChanged].iter().any(|why| why.reason() == reason)
}
