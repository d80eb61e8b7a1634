//! From a change to a report: plan, find, anchor, merge, verify. It needs neither Postgres nor a forge.

mod anchor;
mod brief;
mod choose;
mod chunk;
mod compute;
mod consult;
mod conventions;
mod coverage;
mod enclosing;
mod excerpt;
mod filter;
mod find;
mod memory;
mod merge;
mod plan;
mod risk;
mod session;
mod verify;

use std::cmp::Reverse;

use filter::LeftOut;
pub use memory::ResultCache;
pub use verify::NAME as SECOND_OPINION;

use self::session::Session;
use crate::{
    agent::Budget,
    config::ReviewSettings,
    domain::{
        diff::{FileDiff, Hunk, Line, LineKind, Status},
        finding::{self, DESCRIPTION, Dismissal, Finding},
        report::{AgentReport, Report},
        secrets::Masker,
    },
    model::Models,
    skills::Registry,
    source::{Change, SourceError},
    tools::{Gateway, NeverSend},
};

/// What a caller supplies for one review.
pub struct Options<'a> {
    pub budget: &'a Budget,
    pub cache: Option<&'a dyn ResultCache>,
    /// Skills to run beside those that are chosen, including the ones that run only when named.
    pub named: Vec<String>,
    /// Run just these, in place of the usual choice.
    pub roster: Option<Vec<String>>,
    pub dismissals: Vec<Dismissal>,
    /// Run the skills in turn in one context, for comparison.
    pub one_context: bool,
    pub progress: Option<&'a (dyn Fn(Progress) + Sync)>,
}

impl<'a> Options<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self {
            budget,
            cache: None,
            named: vec![],
            roster: None,
            dismissals: vec![],
            one_context: false,
            progress: None,
        }
    }
}

pub enum Progress<'a> {
    /// This many more sub-agents will run.
    Planned(usize),
    Finished(&'a AgentReport),
}

pub struct Reviewer {
    pub settings: ReviewSettings,
    pub skills: Registry,
    pub masker: Masker,
    models: Option<Models>,
}

impl Reviewer {
    pub async fn new(settings: &ReviewSettings, masker: &Masker) -> anyhow::Result<Self> {
        Ok(Self {
            models: settings.models.as_ref().map(Models::new).transpose()?,
            skills: Registry::load(settings.skills_dir.as_deref()).await?,
            settings: settings.clone(),
            masker: masker.clone(),
        })
    }

    pub fn has_model(&self) -> bool {
        self.models.is_some()
    }

    /// It cannot fail: whatever went wrong is in the report.
    pub async fn review(&self, mut change: Change, options: &Options<'_>) -> Report {
        let model = self.models.as_ref().map(|models| models.main.label.clone());
        let mut report =
            Report { commit: change.commit.clone(), gaps: change.gaps.clone(), model, ..Report::default() };
        let mut left_out: Vec<_> = change.diff.files.iter().map(LeftOut::of).collect();
        let (registry, sources) =
            tokio::join!(self.registry(&change, &mut report), compute::sources(&change, &left_out));
        let enabled = choose::enabled(&registry, options, &mut report);
        let mut computed =
            compute::run_rules(&mut change, &left_out, &enabled, sources, &self.masker, &mut report).await;
        let (files, masker) = (remaining(&change.diff.files, &left_out), computed.masker.clone());
        let scripted = compute::run_scripts(&change, &files, &enabled, &self.settings, &masker, &mut report).await;
        computed.checked.findings.extend(scripted);

        match &self.models {
            Some(models) => {
                if enabled.iter().any(|skill| skill.header.reads_description) {
                    change.diff.files.extend(change.description.as_deref().and_then(description_as_file));
                    left_out.resize(change.diff.files.len(), None);
                }
                let (never_send, granted) =
                    (NeverSend::new(&self.settings.never_send, &change.diff), self.settings.tools.as_deref());
                let gateway = Gateway { files: change.head.clone(), never_send, masker: &masker, granted };
                let memory = memory::Memory(options.cache);
                let session = Session { settings: &self.settings, models, change: &change, options, gateway, memory };
                consult::consult(&session, &registry, enabled, &computed, &mut left_out, &mut report).await;
            }
            None => settle(&mut report, computed.checked.findings, options),
        }
        coverage::account(&mut report, &change.diff, &left_out, &computed.checked.unread);
        report.notes.iter_mut().chain(&mut report.gaps).for_each(|text| *text = masker.mask(text));
        report
    }

    /// The operator's skills, under the repository's own.
    pub async fn skills_for(&self, change: &Change) -> Result<Registry, SourceError> {
        match &change.policy {
            Some(policy) => self.skills.with_repository(policy).await,
            None => Ok(self.skills.clone()),
        }
    }

    async fn registry(&self, change: &Change, report: &mut Report) -> Registry {
        let registry = self.skills_for(change).await;
        let registry = registry.map_err(|error| unreadable(report, "skills", &error)).unwrap_or(self.skills.clone());
        let broken = registry.broken.iter();
        report
            .notes
            .extend(broken.map(|b| format!("The {} skill `{}` was not loaded: {}.", b.origin, b.name, b.problem)));
        registry
    }
}

/// So that it can be cut, quoted and anchored like any other text.
fn description_as_file(description: &str) -> Option<FileDiff> {
    let line = |(text, number): (&str, u32)| Line { kind: LineKind::Added, number, text: text.to_owned() };
    let hunk = Hunk { heading: String::new(), lines: description.lines().zip(1..).map(line).collect() };
    (!description.trim().is_empty()).then(|| FileDiff::with_hunks(DESCRIPTION.into(), Status::Added, vec![hunk]))
}

fn remaining<'a>(files: &'a [FileDiff], left_out: &[Option<LeftOut>]) -> Vec<&'a FileDiff> {
    files.iter().zip(left_out).filter(|(_, why)| why.is_none()).map(|(file, _)| file).collect()
}

fn unreadable(report: &mut Report, what: &str, error: &SourceError) {
    report.gaps.push(format!("The repository's {what} could not be read: {error}."));
    report.worth_retrying = true;
}

/// Merges, names and ranks the findings, less those that the team has dismissed.
fn settle(report: &mut Report, findings: Vec<Finding>, options: &Options<'_>) {
    let mut findings = merge::merge(findings);
    finding::assign_ids(&mut findings);
    let is_dismissed = |finding: &mut Finding| options.dismissals.iter().any(|past| past.finding.id == finding.id);
    report.dropped.dismissed = findings.extract_if(.., is_dismissed).count();
    findings.sort_by_key(|finding| Reverse(finding.severity));
    report.findings = findings;
}
