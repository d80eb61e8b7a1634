//! From a change to a report: plan, find, anchor, merge, follow, verify. It needs neither Postgres nor a forge.

mod anchor;
mod answer;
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
mod follow;
mod memory;
mod merge;
mod mistakes;
mod plan;
mod progress;
mod risk;
mod scripts;
mod session;
mod share;
mod suggestion;
mod verify;

pub use answer::{NAME as ANSWERER, Question};
use filter::LeftOut;
pub use follow::close_those_gone;
use futures::future::BoxFuture;
pub use memory::ResultCache;
pub use mistakes::mistakes_in;
pub use progress::{Progress, Tally};
pub use share::Shared;
pub use verify::{NAME as SECOND_OPINION, REFUTED};

use self::session::Session;
use crate::{
    agent::Budget,
    config::ReviewSettings,
    domain::{
        diff::FileDiff,
        finding::DESCRIPTION,
        history::{Dismissal, Tracked},
        policy::Policy,
        pull::User,
        report::Report,
        secrets::Masker,
    },
    model::Models,
    skills::Registry,
    source::{Change, SourceError},
    tools::{Gateway, NeverSend, remote::Servers},
};

/// What a caller supplies for one review.
pub struct Options<'a> {
    pub budget: &'a Budget,
    pub cache: Option<&'a dyn ResultCache>,
    /// Skills to run beside those that are chosen, including the ones that run only when named.
    pub named: Vec<String>,
    /// Run just these, in place of the usual choice.
    pub roster: Option<Vec<String>>,
    pub policy: Policy,
    pub dismissals: Vec<Dismissal>,
    /// The pull request's findings so far, and who opened it.
    pub earlier: Vec<Tracked>,
    pub author: Option<User>,
    /// Leave the model out, as if none were set.
    pub rules_only: bool,
    /// Run the skills in turn in one context, for comparison.
    pub one_context: bool,
    pub progress: Option<&'a (dyn Fn(Progress) + Sync)>,
}

impl<'a> Options<'a> {
    pub fn new(budget: &'a Budget, policy: Policy) -> Self {
        Self {
            budget,
            cache: None,
            named: vec![],
            roster: None,
            policy,
            dismissals: vec![],
            earlier: vec![],
            author: None,
            rules_only: false,
            one_context: false,
            progress: None,
        }
    }

    /// Whether a dismissal by this person can clear a finding that blocks.
    fn trusts(&self, person: Option<&User>) -> bool {
        let is_another = |person: &User| self.author.as_ref().is_none_or(|author| !author.is(person));
        self.policy.allow_self_dismissal || person.is_some_and(is_another)
    }
}

pub struct Reviewer {
    pub settings: ReviewSettings,
    pub skills: Registry,
    pub masker: Masker,
    pub servers: Servers,
    models: Option<Models>,
}

impl Reviewer {
    pub async fn new(settings: &ReviewSettings, masker: &Masker) -> anyhow::Result<Self> {
        Ok(Self {
            models: settings.models.as_ref().map(Models::new).transpose()?,
            skills: Registry::load(settings.skills_dir.as_deref()).await?,
            settings: settings.clone(),
            masker: masker.clone(),
            servers: Servers::new(&settings.mcp_servers),
        })
    }

    pub fn has_model(&self) -> bool {
        self.models.is_some()
    }

    /// Of the bundled rules and the operator's.
    pub fn rule_ids(&self) -> std::collections::BTreeSet<String> {
        crate::checks::Rulebook::new(&self.skills.all().cloned().collect::<Vec<_>>()).ids()
    }

    /// It cannot fail: whatever went wrong is in the report. The future is boxed, as copies of it could fill a stack.
    pub fn review<'a>(&'a self, change: Change, options: &'a Options<'_>) -> BoxFuture<'a, Report> {
        Box::pin(self.run(change, options))
    }

    async fn run(&self, mut change: Change, options: &Options<'_>) -> Report {
        let models = self.models.as_ref().filter(|_| !options.rules_only);
        let model = models.map(|models| models.main.label.clone());
        let mut report =
            Report { commit: change.commit.clone(), gaps: change.gaps.clone(), model, ..Report::default() };
        let mut left_out = filter::left_out(&change.diff, &options.policy);
        let (registry, sources) =
            tokio::join!(self.registry(&change, &mut report), compute::sources(&change, &left_out));
        mistakes::report(&options.policy, &registry, &change, &mut report).await;
        let named = choose::named(options);
        let skills = choose::enabled(&registry, &named, options, &mut report);
        let mut computed =
            compute::run_rules(&mut change, &left_out, &skills, sources, &self.masker, &mut report).await;
        let (files, masker) = (remaining(&change.diff.files, &left_out), computed.masker.clone());
        let scripted = scripts::run(&change, &files, &skills, &self.settings, &masker, &mut report).await;
        computed.checked.findings.extend(scripted);
        let (checked, rules_finished) = (&computed.checked, report.gaps.is_empty());

        if models.is_some() && skills.iter().any(|skill| skill.header.reads_description) {
            change.diff.files.extend(change.description.as_deref().and_then(description_as_file));
            left_out.resize(change.diff.files.len(), None);
        }
        let session = models.map(|models| self.session(models, &change, &masker, options, named));
        let mut found = checked.findings.clone();
        if let Some(session) = &session {
            found.extend(
                consult::consult(session, &registry, skills.clone(), &computed, &mut left_out, &mut report).await,
            );
        }
        if options.policy.fail_on.is_some() {
            coverage::demand_source(&mut report, &change.diff, &left_out, &checked.unread);
        }
        coverage::account(&mut report, &change.diff, &left_out, &checked.unread);

        let agents_finished = report.complete && models.is_some();
        let reach = follow::Reach {
            change: &change,
            left_out: &left_out,
            checked,
            skills: &skills,
            rules_finished,
            agents_finished,
        };
        let mut followed = follow::follow(found, &reach, options, &mut report).await;
        if let Some(session) = session.as_ref().filter(|_| self.settings.verify) {
            verify::verify(session, &computed, &mut followed, &mut report).await;
        }
        follow::conclude(followed, &mut report);
        report.notes.iter_mut().chain(&mut report.gaps).for_each(|text| *text = masker.mask(text));
        report
    }

    fn session<'a>(
        &'a self,
        models: &'a Models,
        change: &'a Change,
        masker: &'a Masker,
        options: &'a Options<'a>,
        named: Vec<String>,
    ) -> Session<'a> {
        let (never_send, granted) =
            (NeverSend::new(&self.settings.never_send, &change.diff), self.settings.tools.as_deref());
        let gateway = Gateway { files: change.head.clone(), never_send, masker, granted, remote: Default::default() };
        Session {
            settings: &self.settings,
            servers: &self.servers,
            models,
            change,
            options,
            named,
            gateway,
            memory: memory::Memory(options.cache),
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

/// So that it can be cut, quoted and anchored like any other text.
fn description_as_file(description: &str) -> Option<FileDiff> {
    (!description.trim().is_empty()).then(|| FileDiff::of_text(DESCRIPTION, description))
}

fn remaining<'a>(files: &'a [FileDiff], left_out: &[Option<LeftOut>]) -> Vec<&'a FileDiff> {
    files.iter().zip(left_out).filter(|(_, why)| why.is_none()).map(|(file, _)| file).collect()
}

fn unreadable(report: &mut Report, what: &str, error: &SourceError) {
    report.gaps.push(format!("The repository's {what} could not be read: {error}."));
    report.worth_retrying = true;
}
