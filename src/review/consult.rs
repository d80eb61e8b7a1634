//! What the sub-agents find: choose, plan, find, anchor.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use super::{
    anchor::Anchors,
    brief::Briefs,
    choose,
    compute::Computed,
    conventions::Conventions,
    filter::LeftOut,
    find::{Finder, Outcome},
    plan, remaining,
    session::Session,
    suggestion, unreadable,
};
use crate::{
    agent::Claim,
    domain::{diff::FileDiff, finding::Finding, report::Report, text},
    skills::{Registry, Skill},
};

pub async fn consult(
    session: &Session<'_>,
    registry: &Registry,
    enabled: Vec<Arc<Skill>>,
    computed: &Computed,
    left_out: &mut [Option<LeftOut>],
    report: &mut Report,
) -> Vec<Finding> {
    let all = &session.change.diff.files;
    leave_out(all, left_out, LeftOut::NeverSend, |file| session.gateway.never_send.matches(&file.path));
    let paths: Vec<_> = remaining(all, left_out).iter().map(|file| file.path.as_str()).collect();
    let skills = choose::choose(session, registry, enabled, &paths, report).await;
    leave_out(all, left_out, LeftOut::NoSkill, |file| !skills.iter().any(|skill| skill.covers(&file.path)));
    let files = remaining(all, left_out);

    let policy = session.change.policy.as_ref().filter(|_| skills.iter().any(|skill| skill.header.reads_conventions));
    let conventions = match policy {
        Some(policy) => Conventions::load(policy, &paths, &session.gateway).await,
        None => Ok(Conventions::default()),
    };
    let conventions = conventions.map_err(|error| unreadable(report, "conventions", &error)).unwrap_or_default();
    report
        .notes
        .extend(conventions.is_partial.then(|| "The deepest folders were not searched for conventions.".into()));
    let plan = plan::plan(session, &files, &skills, &conventions).await;
    let (chunk_bytes, conventions_were_cut) = (plan.chunk_bytes, false.into());
    let briefs = Briefs { session, conventions: &conventions, computed, chunk_bytes, conventions_were_cut };
    let anchors = Anchors::new(&files);

    let mut findings = Vec::new();
    let finder = Finder { briefs: &briefs, anchors: &anchors };
    for Outcome { skill, claims, report: agent, worth_retrying } in finder.run(&plan).await {
        let grounded: Vec<_> = claims.iter().filter_map(|claim| ground(claim, skill, &anchors, &briefs)).collect();
        report.dropped.unanchored += claims.len() - grounded.len();
        report.worth_retrying |= worth_retrying;
        report.agents.push(agent);
        findings.extend(grounded);
    }
    if briefs.conventions_were_cut.load(Relaxed) {
        report.notes.push("The convention files are too long, so only their start was read.".into());
    }
    findings
}

fn leave_out(files: &[FileDiff], left_out: &mut [Option<LeftOut>], why: LeftOut, test: impl Fn(&FileDiff) -> bool) {
    for (file, slot) in files.iter().zip(left_out).filter(|(_, slot)| slot.is_none()) {
        *slot = test(file).then_some(why);
    }
}

/// A claim becomes a finding only if the code and the convention that it quotes are really there.
fn ground(claim: &Claim, skill: &Skill, anchors: &Anchors<'_>, briefs: &Briefs<'_>) -> Option<Finding> {
    let anchor = anchors.find(&claim.path, claim.line, &claim.evidence)?;
    let mut detail = text::clip(&text::one_line(&claim.detail), 1000);
    if let Some(quote) = claim
        .convention
        .as_ref()
        .filter(|quote| skill.header.reads_conventions && !text::listed("n/a none null -", quote.trim()))
    {
        let source = &briefs.conventions.source_of(&anchor.path, quote)?.path;
        detail = format!("{detail} `{source}` says: \"{}\"", text::clip(&text::one_line(quote), 300));
    }
    let (file, source) = (anchors.file(&anchor.path)?, briefs.computed.sources.get(&anchor.path));
    let replace = |code: &String| suggestion::replacement(code, &anchor, file, source.map(|text| &**text));
    Some(Finding {
        replacement: claim.suggestion.as_ref().and_then(replace),
        id: String::new(),
        path: anchor.path,
        line: anchor.line,
        end_line: anchor.end_line,
        severity: claim.severity,
        category: skill.header.category,
        skill: skill.name.clone(),
        rule: None,
        version: skill.header.version.clone(),
        title: text::clip(&text::one_line(&claim.title), 150),
        detail,
        suggestion: claim.suggestion.clone(),
        evidence: anchor.code,
        verified: None,
    })
}
