//! The stage that needs no model: credentials and rules.

use std::{collections::HashMap, sync::Arc};

use super::filter::{self, LeftOut};
use crate::{
    checks::{self, Checked, Rulebook, credentials, suppression},
    domain::{diff::Status, finding::Finding, report::Report, secrets::Masker, text},
    skills::Skill,
    source::Change,
};

/// Edited files fetched one by one from a forge. Of any more, rules and sub-agents see the hunks.
const MAX_SOURCE_CALLS: usize = 60;

/// The edited files after the change, by path. They are not yet masked.
pub type Sources = HashMap<String, Arc<str>>;

pub struct Computed {
    pub checked: Checked,
    /// It knows the credentials that were found.
    pub masker: Masker,
    pub sources: Sources,
}

/// Masks `change`, and says in `report` what could not be checked.
pub async fn run_rules(
    change: &mut Change,
    left_out: &[Option<LeftOut>],
    skills: &[Arc<Skill>],
    sources: Sources,
    masker: &Masker,
    report: &mut Report,
) -> Computed {
    let (skills, masker, left_out) = (skills.to_vec(), masker.clone(), left_out.to_vec());
    let mut diff = std::mem::take(&mut change.diff);
    let check = move || {
        let read = diff.files.iter().zip(&left_out).filter(|(_, why)| why.is_none());
        let mut checked = Rulebook::new(&skills)
            .check(&read.map(|(file, _)| (file, sources.get(&file.path).cloned())).collect::<Vec<_>>());
        let scrutiny: Vec<_> =
            diff.files.iter().zip(&left_out).map(|(file, why)| filter::scrutiny(file, *why)).collect();
        let (leaks, masker) = credentials::find_and_mask(&mut diff, &masker, &scrutiny);
        checked.findings.iter_mut().chain(&mut checked.silenced).for_each(|finding| make_safe(finding, &masker));
        checked.remarks.iter_mut().for_each(|remark| remark.text = text::clip(&masker.mask(&remark.text), 200));
        checked.findings.extend(leaks.findings);
        checked.silenced.extend(leaks.silenced);
        (diff, Computed { checked, masker, sources })
    };
    let (diff, computed) = tokio::task::spawn_blocking(check).await.expect("checks do not panic");
    change.diff = diff;
    change.title = computed.masker.mask(&text::one_line(&change.title));
    change.description = change.description.take().map(|description| computed.masker.mask(&description));

    report.suppressions_added = change.diff.files.iter().map(suppression::added).sum();
    report.notes.extend(computed.checked.problems.iter().map(|problem| format!("A rule was not run: {problem}.")));
    if !computed.checked.excerpted.is_empty() {
        let files = text::count(computed.checked.excerpted.len(), "file");
        report.notes.push(format!("Rules saw only the hunks of {files}, not the code around them."));
    }
    computed
}

/// Masks `change`, and checks nothing.
pub async fn mask(change: &mut Change, left_out: &[Option<LeftOut>], masker: &Masker) -> Computed {
    run_rules(change, left_out, &[], Sources::new(), masker, &mut Report::default()).await
}

pub async fn sources(change: &Change, left_out: &[Option<LeftOut>]) -> Sources {
    let Some(files) = &change.head else { return HashMap::new() };
    let edited =
        change.diff.files.iter().zip(left_out).filter(|(file, why)| why.is_none() && file.status != Status::Added);
    let mut paths: Vec<_> =
        edited.map(|(file, _)| file.path.as_str()).filter(|path| !crate::domain::paths::is_prose(path)).collect();
    paths.sort_by_key(|path| !checks::has_syntax(path));
    let entries = files.entries(&paths, MAX_SOURCE_CALLS).await;
    files.texts(&entries, MAX_SOURCE_CALLS).await.into_iter().filter_map(|(path, text)| Some((path, text?))).collect()
}

pub fn make_safe(finding: &mut Finding, masker: &Masker) {
    let Finding { path, title, detail, evidence, suggestion, .. } = finding;
    for (words, most) in
        [(title, 150), (detail, 1000), (evidence, 400)].into_iter().chain(suggestion.as_mut().map(|code| (code, 4000)))
    {
        *words = text::clip(&masker.mask_file(path, words).replace('\0', ""), most);
    }
}
