//! Runs the skills' scripts on a change.

use std::sync::Arc;

use super::compute::make_safe;
use crate::{
    checks::scripts,
    config::ReviewSettings,
    domain::{diff::FileDiff, finding::Finding, report::Report, secrets::Masker, text},
    skills::{Origin, Skill},
    source::Change,
    tools::NeverSend,
};

/// A script that fails makes the review incomplete. A repository's scripts are never run.
pub async fn run(
    change: &Change,
    files: &[&FileDiff],
    skills: &[Arc<Skill>],
    settings: &ReviewSettings,
    masker: &Masker,
    report: &mut Report,
) -> Vec<Finding> {
    let (mut findings, never_send) = (Vec::new(), NeverSend::new(&settings.never_send, &change.diff));
    for skill in skills {
        if skill.scripts.is_empty() {
            continue;
        }
        if skill.origin == Origin::Repository {
            report.notes.push(format!(
                "The scripts of `{}` were not run: only the operator's skills may have them.",
                skill.name
            ));
            continue;
        }
        let shown = files.iter().copied().filter(|file| skill.covers(&file.path) && !never_send.matches(&file.path));
        let (title, description) = (change.title.as_str(), change.description.as_deref());
        let mut input =
            scripts::Input { title, description, files: shown.collect(), repository_files: Default::default() };
        if input.files.is_empty() && !skill.header.reads_description {
            continue;
        }
        for path in &skill.header.script_files {
            let Some(policy) = &change.policy else { break };
            match policy.read(path).await {
                Ok(text) => {
                    input.repository_files.extend(text.map(|text| (path.clone(), masker.mask_file(path, &text))))
                }
                Err(error) => super::unreadable(report, &format!("`{path}`"), &error),
            }
        }
        let runs = skill.scripts.iter().map(|script| scripts::run(skill, script, &input, settings.agent_timeout));
        for (script, result) in skill.scripts.iter().zip(futures::future::join_all(runs).await) {
            match result {
                Ok(found) => findings.extend(found),
                Err(error) => {
                    let cause = text::clip(&text::one_line(&masker.mask(&format!("{error:#}"))), 300);
                    report.gaps.push(format!("The script `{}/{script}` did not finish: {cause}.", skill.name));
                }
            }
        }
    }
    findings.iter_mut().for_each(|finding| make_safe(finding, masker));
    findings
}
