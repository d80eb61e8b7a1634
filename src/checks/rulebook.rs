//! The rules of a review's skills, run on its changed files.

use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::{
    credentials,
    one_file::check_file,
    rules::{self, Rule, RuleFile},
    scripts,
};
use crate::{
    domain::{
        diff::{FileDiff, LineKind},
        finding::{Category, Finding},
    },
    skills::Skill,
};

/// A second thread pays for itself from about here.
const WORTH_SHARING_BYTES: usize = 16_000;

pub struct Rulebook {
    skills: Vec<Arc<Skill>>,
    files: Vec<(Arc<Skill>, String, Arc<RuleFile>)>,
}

/// Something for one category's sub-agents to know about a line.
pub struct Remark {
    pub path: String,
    pub lines: (u32, u32),
    pub category: Category,
    pub text: String,
}

#[derive(Default)]
pub struct Checked {
    /// Their text is not yet masked.
    pub findings: Vec<Finding>,
    /// What a `tercet:ignore` comment that the change adds keeps out of `findings`.
    pub silenced: Vec<Finding>,
    /// Uncertain hits, and measures of functions.
    pub remarks: Vec<Remark>,
    /// Files that rules could not read, with the reason.
    pub unread: Vec<(String, &'static str)>,
    /// Files of which rules saw only the hunks.
    pub excerpted: Vec<String>,
    pub problems: BTreeSet<String>,
    /// The ids of the rules and scripts that were run.
    pub rule_ids: BTreeSet<String>,
}

impl Rulebook {
    pub fn new(skills: &[Arc<Skill>]) -> Self {
        let files = |skill: &Arc<Skill>| {
            skill.rules.iter().map(|(name, text)| (skill.clone(), name.clone(), rules::read(text))).collect::<Vec<_>>()
        };
        Self { skills: skills.to_vec(), files: skills.iter().flat_map(files).collect() }
    }

    /// `files` come with their text after the change, where that could be had.
    pub fn check(&self, files: &[(&FileDiff, Option<Arc<str>>)]) -> Checked {
        let (rules, next) = (self.rules(), AtomicUsize::new(0));
        // A fault in an analysis costs one file, not the review.
        let check = |file: &FileDiff, source: Option<&str>| {
            let crashed = |_| Checked { unread: vec![(file.path.clone(), "rules failed on it")], ..Checked::default() };
            catch_unwind(AssertUnwindSafe(|| check_file(&rules, file, source))).unwrap_or_else(crashed)
        };
        let work = || {
            let claimed = std::iter::from_fn(|| files.get(next.fetch_add(1, Relaxed)));
            claimed.map(|(file, source)| (file.path.as_str(), check(file, source.as_deref()))).collect::<Vec<_>>()
        };
        let bytes: usize =
            files.iter().map(|(file, source)| source.as_ref().map_or_else(|| file.bytes(), |text| text.len())).sum();
        let threads = (1 + bytes / WORTH_SHARING_BYTES).min(files.len());
        let threads =
            if threads > 1 { threads.min(std::thread::available_parallelism().map_or(1, usize::from)) } else { 1 };
        let mut parts = std::thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            work()
                .into_iter()
                .chain(others.into_iter().flat_map(|other| other.join().expect("rules do not panic")))
                .collect::<Vec<_>>()
        });
        parts.sort_by_key(|(path, _)| *path);

        let mut all = Checked { rule_ids: self.ids(), ..Checked::default() };
        for (skill, name, file) in &self.files {
            all.problems.extend(file.problems.iter().map(|problem| format!("`{}/{name}`: {problem}", skill.name)));
        }
        for (_, part) in parts {
            all.findings.extend(part.findings);
            all.remarks.extend(part.remarks);
            all.unread.extend(part.unread);
            all.excerpted.extend(part.excerpted);
            all.silenced.extend(part.silenced);
            all.problems.extend(part.problems);
        }
        drop_moved(&mut all.findings, files);
        drop_moved(&mut all.silenced, files);
        all
    }

    /// In lower case.
    pub fn ids(&self) -> BTreeSet<String> {
        let scripts = self.skills.iter().flat_map(|skill| &skill.scripts).map(|script| scripts::rule_id(script));
        let rules = self.rules().into_iter().map(|(_, rule)| rule.id.as_str());
        rules.chain(scripts).chain([credentials::RULE]).map(str::to_lowercase).collect()
    }

    fn rules(&self) -> Vec<(&Skill, &Rule)> {
        self.files.iter().flat_map(|(skill, _, file)| file.rules.iter().map(move |rule| (&**skill, rule))).collect()
    }
}

/// A long line that another file lost was moved here, faults and all.
fn drop_moved(findings: &mut Vec<Finding>, files: &[(&FileDiff, Option<Arc<str>>)]) {
    const DISTINCTIVE_BYTES: usize = 30;
    if findings.is_empty() {
        return;
    }
    let removed = files.iter().flat_map(|(file, _)| {
        file.lines().filter(|l| l.kind == LineKind::Removed).map(|l| (l.text.trim(), &file.path))
    });
    let lost_by: std::collections::HashMap<_, _> =
        removed.filter(|(line, _)| line.len() >= DISTINCTIVE_BYTES).collect();
    findings.retain(|finding| lost_by.get(finding.evidence.as_str()).is_none_or(|path| **path == finding.path));
}
