//! From a change to a report: plan, find, anchor, merge, verify. It needs neither Postgres nor a forge.

mod anchor;
mod brief;
mod choose;
mod chunk;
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

use self::{anchor::Anchors, brief::Briefs, conventions::Conventions, find::Outcome, session::Session};
use crate::{
    agent::{Budget, Claim},
    checks::credentials,
    config::ReviewSettings,
    domain::{
        diff::FileDiff,
        finding::{self, Dismissal, Finding},
        report::{AgentReport, Report},
        secrets::Masker,
        text,
    },
    model::Models,
    skills::{Registry, Skill},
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

    /// Without a model, the repository's files are not needed.
    pub fn has_model(&self) -> bool {
        self.models.is_some()
    }

    /// It cannot fail: whatever went wrong is in the report.
    pub async fn review(&self, mut change: Change, options: &Options<'_>) -> Report {
        let (mut diff, masker) = (std::mem::take(&mut change.diff), self.masker.clone());
        let check = move || {
            let left_out: Vec<_> = diff.files.iter().map(LeftOut::of).collect();
            let scrutiny: Vec<_> = diff.files.iter().zip(&left_out).map(|(f, why)| filter::scrutiny(f, *why)).collect();
            (credentials::find_and_mask(&mut diff, &masker, &scrutiny), left_out, diff)
        };
        let ((known, masker), mut left_out, diff) =
            tokio::task::spawn_blocking(check).await.expect("checks do not panic");
        let (title, description) = (masker.mask(&text::one_line(&change.title)), masker.mask(&change.description));
        let change = Change { diff, title, description, ..change };

        let model = self.models.as_ref().map(|models| models.main.label.clone());
        let mut report =
            Report { commit: change.commit.clone(), gaps: change.gaps.clone(), model, ..Report::default() };
        match &self.models {
            Some(models) => {
                let (never_send, granted) =
                    (NeverSend::new(&self.settings.never_send, &change.diff), self.settings.tools.as_deref());
                let gateway = Gateway { files: change.head.clone(), never_send, masker: &masker, granted };
                let memory = memory::Memory(options.cache);
                let session = Session { settings: &self.settings, models, change: &change, options, gateway, memory };
                self.consult(&session, &known, &mut left_out, &mut report).await;
            }
            None => settle(&mut report, known, options),
        }
        coverage::account(&mut report, &change.diff, &left_out);
        report.notes.iter_mut().chain(&mut report.gaps).for_each(|text| *text = masker.mask(text));
        report
    }

    /// The stages that need a model.
    async fn consult(
        &self,
        session: &Session<'_>,
        known: &[Finding],
        left_out: &mut [Option<LeftOut>],
        report: &mut Report,
    ) {
        let all = &session.change.diff.files;
        leave_out(all, left_out, LeftOut::NeverSend, |file| session.gateway.never_send.matches(&file.path));
        let paths: Vec<_> = remaining(all, left_out).iter().map(|file| file.path.as_str()).collect();
        let registry = self.registry(session.change, report).await;
        let skills = choose::choose(session, &registry, &paths, report).await;
        leave_out(all, left_out, LeftOut::NoSkill, |file| !skills.iter().any(|skill| skill.covers(&file.path)));
        let files = remaining(all, left_out);

        let policy =
            session.change.policy.as_ref().filter(|_| skills.iter().any(|skill| skill.header.reads_conventions));
        let conventions = match policy {
            Some(policy) => Conventions::load(policy, &paths, &session.gateway).await,
            None => Ok(Conventions::default()),
        };
        let conventions = conventions.map_err(|error| unreadable(report, "conventions", &error)).unwrap_or_default();
        let plan = plan::plan(session, &files, &skills, &conventions).await;
        let sources = session.sources(&plan.chunks.iter().flat_map(|chunk| &chunk.pieces).collect::<Vec<_>>()).await;
        let (chunk_bytes, conventions_were_cut) = (plan.chunk_bytes, false.into());
        let briefs = Briefs { session, conventions: &conventions, known, sources, chunk_bytes, conventions_were_cut };
        let anchors = Anchors::new(&files);

        let mut findings = known.to_vec();
        let finder = find::Finder { briefs: &briefs, anchors: &anchors };
        for Outcome { skill, claims, report: agent, worth_retrying } in finder.run(&plan).await {
            let grounded: Vec<_> =
                claims.iter().filter_map(|claim| ground(claim, skill, &anchors, &conventions)).collect();
            report.dropped.unanchored += claims.len() - grounded.len();
            report.worth_retrying |= worth_retrying;
            report.agents.push(agent);
            findings.extend(grounded);
        }
        if briefs.conventions_were_cut.load(std::sync::atomic::Ordering::Relaxed) {
            report.notes.push("The convention files are too long, so only their start was read.".into());
        }
        settle(report, findings, session.options);
        if self.settings.verify {
            verify::verify(&briefs, report).await;
        }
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

fn leave_out(files: &[FileDiff], left_out: &mut [Option<LeftOut>], why: LeftOut, test: impl Fn(&FileDiff) -> bool) {
    for (file, slot) in files.iter().zip(left_out).filter(|(_, slot)| slot.is_none()) {
        *slot = test(file).then_some(why);
    }
}

fn remaining<'a>(files: &'a [FileDiff], left_out: &[Option<LeftOut>]) -> Vec<&'a FileDiff> {
    files.iter().zip(left_out).filter(|(_, why)| why.is_none()).map(|(file, _)| file).collect()
}

fn unreadable(report: &mut Report, what: &str, error: &SourceError) {
    report.gaps.push(format!("The repository's {what} could not be read: {error}."));
    report.worth_retrying = true;
}

/// A claim becomes a finding only if the code and the convention that it quotes are really there.
fn ground(claim: &Claim, skill: &Skill, anchors: &Anchors<'_>, conventions: &Conventions) -> Option<Finding> {
    let anchor = anchors.find(&claim.path, claim.line, &claim.evidence)?;
    let mut detail = text::clip(&text::one_line(&claim.detail), 1000);
    if let Some(quote) = claim.convention.as_ref().filter(|_| skill.header.reads_conventions) {
        let source = &conventions.source_of(&anchor.path, quote)?.path;
        detail = format!("{detail} `{source}` says: \"{}\"", text::clip(&text::one_line(quote), 300));
    }
    Some(Finding {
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

/// Merges, names and ranks the findings, less those that the team has dismissed.
fn settle(report: &mut Report, findings: Vec<Finding>, options: &Options<'_>) {
    let mut findings = merge::merge(findings);
    finding::assign_ids(&mut findings);
    let is_dismissed = |finding: &mut Finding| options.dismissals.iter().any(|past| past.finding.id == finding.id);
    report.dropped.dismissed = findings.extract_if(.., is_dismissed).count();
    findings.sort_by_key(|finding| Reverse(finding.severity));
    report.findings = findings;
}
