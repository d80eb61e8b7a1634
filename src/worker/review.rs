//! Reviews one pull request: fetch, review, publish, record.

use std::sync::Arc;

use super::{Result, Worker, skip::Skip, sweep, unless_stopped};
use crate::{
    agent::Budget,
    domain::{
        history::{Inline, State, Tracked},
        policy::Policy,
        pull::PullRef,
        report::{AgentStatus, Report},
    },
    forge::{self, Forge, Pull},
    publish::{Circumstances, Published, Publisher},
    queue::{Claim, Outcome},
    review::Options,
    store::{
        deliveries, dismissals,
        pulls::{self, Known, Visit},
        repositories,
        requests::{self, Pending},
        reviews,
    },
    telemetry::{self, metrics::timed},
};

/// For failures that cost much to try again, or that lose little.
const FEW_ATTEMPTS: usize = 3;
const THREADS_MISSING: &str = "the forge did not take every inline comment";

/// One run of a review job.
struct Run<'a> {
    worker: &'a Worker,
    claim: &'a Claim,
    forge: &'a Arc<dyn Forge>,
    publisher: Publisher<'a>,
    pull: Pull,
    policy: Policy,
    asked: Vec<Pending>,
    known: Option<Known>,
}

impl Worker {
    pub(super) async fn review(
        &self,
        claim: &Claim,
        forge: &Arc<dyn Forge>,
        which: &PullRef,
        delivery: Option<&str>,
    ) -> Result<Outcome> {
        let (asked, known) =
            (requests::pending(&self.database, which).await?, pulls::load(&self.database, which).await?);
        let fetching =
            async { Ok(tokio::try_join!(forge::settled_pull(&**forge, which), self.policy(&**forge, which))?) };
        let (pull, policy) = unless_stopped(claim, fetching).await?;
        if !pull.is_open() {
            tracing::info!(reason = "closed", "not reviewed");
            return Ok(Outcome::Done);
        }
        // Once a commit has been reviewed, because someone asked, its summary and status are kept up to date.
        let is_wanted =
            !asked.is_empty() || known.as_ref().is_some_and(|known| known.commit.as_ref() == Some(&pull.head.sha));
        let skip = Skip::of(&pull, &policy, known.as_ref().is_some_and(|known| known.paused)).filter(|_| !is_wanted);
        let publisher = Publisher { forge: &**forge, pull: which, claim: Some(claim) };
        let run = Run { worker: self, claim, forge, publisher, pull, policy, asked, known };
        match skip {
            Some(skip) => run.skip(&skip, delivery).await,
            None => {
                if claim.attempt == 1 && delivery.is_some_and(|id| id.starts_with(sweep::ID_START)) {
                    repositories::doubt(&self.database, &which.repo).await?;
                }
                run.review().await
            }
        }
    }
}

impl Run<'_> {
    fn last_status(&self) -> Option<String> {
        self.known.as_ref().and_then(|known| known.status.clone())
    }

    /// A status belongs to a commit, so a second pull request must not pass what the first has failed.
    async fn blocking_elsewhere(&self) -> Result<Vec<Tracked>> {
        if self.policy.fail_on.is_none() {
            return Ok(Vec::new());
        }
        let open = pulls::open_elsewhere(&self.worker.database, self.publisher.pull, &self.pull.head.sha).await?;
        Ok(open.into_iter().filter(|tracked| self.policy.blocks(&tracked.finding)).collect())
    }

    async fn skip(&self, skip: &Skip, delivery: Option<&str>) -> Result<Outcome> {
        let mut status = self.last_status();
        if let Some(new) = skip.status(&self.pull).filter(|_| self.policy.fail_on.is_some() && !self.policy.shadow)
            && self.blocking_elsewhere().await?.is_empty()
        {
            pulls::mark_status_unsure(&self.worker.database, self.publisher.pull).await?;
            status = Some(self.publisher.set_status(&self.pull, &new, status).await?);
        }
        let (which, seen) = (self.publisher.pull, Some(self.pull.version()));
        let visit = Visit { policy: &self.policy, review: Err(&skip.reason), status, seen };
        let recording = self.claim.transact(async |transaction| {
            pulls::record(transaction, which, &visit).await?;
            deliveries::conclude(transaction, which.repo.forge, delivery, &format!("not reviewed: {}", skip.reason))
                .await
        });
        recording.await?;
        tracing::info!(reason = skip.reason, "not reviewed");
        Ok(Outcome::Done)
    }

    async fn review(&self) -> Result<Outcome> {
        let budget = self.worker.accounts.budget_for(&**self.forge, self.publisher.pull, &self.pull).await?;
        let examined = unless_stopped(self.claim, self.examine(&budget)).await;
        tokio::join!(async { self.conclude(examined?).await }, budget.close()).0
    }

    async fn examine(&self, budget: &Budget) -> Result<Report> {
        let (database, which) = (&self.worker.database, self.publisher.pull);
        let fetching = timed("fetch", forge::fetch_change(self.forge, which, &self.pull));
        let recalling = self.publisher.recall(&self.pull, self.known.as_ref().and_then(|known| known.findings.clone()));
        let (change, recalled, dismissals) = tokio::join!(fetching, recalling, dismissals::for_pull(database, which));
        let mut earlier = recalled?.findings;
        for tracked in earlier.iter_mut().filter(|tracked| tracked.state.is_standing()) {
            if self.asked.iter().any(|request| request.restores.as_ref() == Some(&tracked.finding.id)) {
                tracked.state = State::Open;
            }
        }
        for other in self.blocking_elsewhere().await? {
            let is_new =
                earlier.iter().all(|own| own.fingerprint != other.fingerprint && own.finding.id != other.finding.id);
            earlier.extend(is_new.then_some(Tracked { inline: Inline::Due, heeded_resolver: None, ..other }));
        }
        let not_before = self.asked.iter().filter_map(|request| request.fresh_since).fold(0.0, f64::max);
        let cache = self.worker.accounts.results(&which.repo, not_before);
        let options = Options {
            cache: Some(&cache),
            named: self.asked.iter().filter_map(|request| request.skill.clone()).collect(),
            dismissals: dismissals?,
            earlier,
            author: self.pull.user.clone(),
            progress: Some(&telemetry::metrics::count_agent),
            ..Options::new(budget, self.policy.clone())
        };
        Ok(timed("review", self.worker.reviewer.review(change?, &options)).await)
    }

    async fn conclude(&self, mut report: Report) -> Result<Outcome> {
        // An outage costs nothing to try again. A sub-agent that is too slow costs its whole time-out, and its tokens.
        let (attempt, most) = (self.claim.attempt, self.worker.settings.job_attempts);
        let timed_out = report.agents.iter().any(|agent| agent.status == AgentStatus::TimedOut);
        let will_retry = report.worth_retrying && attempt < if timed_out { most.min(FEW_ATTEMPTS) } else { most };
        let asked = attempt == 1 && self.asked.iter().any(|request| request.fresh_since.is_some());
        let circumstances = Circumstances { asked, will_retry, last_status: self.last_status() };
        if circumstances.last_status.is_some() {
            pulls::mark_status_unsure(&self.worker.database, self.publisher.pull).await?;
        }
        let published = match self.policy.shadow {
            true => Published::default(),
            false => {
                timed("publish", self.publisher.publish(&self.pull, &self.policy, &mut report, circumstances)).await?
            }
        };
        let cause = match (will_retry, report.complete) {
            (true, true) => Some("the second opinion was unavailable".into()),
            (true, false) => Some(report.gaps.join(" ")),
            (false, _) => {
                // Attempts that ended in some other way, as in a crash, say nothing of whether the forge will take them.
                let is_hopeless = attempt >= FEW_ATTEMPTS && self.claim.last_cause.as_deref() == Some(THREADS_MISSING);
                (published.worth_retrying && attempt < most && !is_hopeless).then(|| THREADS_MISSING.into())
            }
        };

        let (which, seen) = (self.publisher.pull, Some(self.pull.version()));
        let visit = Visit { policy: &self.policy, review: Ok(&report), status: published.status, seen };
        let recording = self.claim.transact(async |transaction| {
            pulls::record(transaction, which, &visit).await?;
            requests::mark_served(transaction, which, if cause.is_some() { &[] } else { &self.asked }).await?;
            // Last, since it locks a row that the repository's other reviews need.
            reviews::record(transaction, which, &report).await
        });
        recording.await?;
        metrics::counter!("tercet_reviews_total", "outcome" => report.outcome()).increment(1);
        tracing::info!(
            commit = report.commit,
            outcome = report.outcome(),
            findings = report.findings.len(),
            "reviewed"
        );
        Ok(cause.map_or(Outcome::Done, |cause| Outcome::Failed { cause, lasting: false }))
    }
}
