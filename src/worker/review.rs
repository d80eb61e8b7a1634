//! Reviews one pull request: fetch, review, publish, record.

use std::sync::Arc;

use super::{
    Job, Result, Worker,
    accounts::{DailyLedger, StoredResults},
    unless_stopped,
};
use crate::{
    agent::Budget,
    domain::{
        pull::PullRef,
        report::{AgentStatus, Report},
    },
    forge::{self, Forge, Pull, User},
    publish::{
        Publisher,
        summary::{self, Links},
    },
    queue::{self, Claim, ClaimError, Outcome},
    review::Options,
    store::{
        dismissals,
        requests::{self, Pending},
        reviews,
    },
    telemetry::{self, timed},
};

impl Worker {
    pub(super) async fn review(&self, claim: &Claim, forge: &Arc<dyn Forge>, which: &PullRef) -> Result<Outcome> {
        let publisher = Publisher { forge: &**forge, pull: which, claim: Some(claim) };
        let asked = requests::pending(&self.pool, which).await?;
        let pull = unless_stopped(claim, async { Ok(forge::settled_pull(&**forge, which).await?) }).await?;
        // A draft that has a summary was asked about before, and that summary may need a dismissal shown.
        let is_waiting_draft = pull.draft && asked.is_empty() && publisher.summaries().await?.is_empty();
        if !pull.is_open() || is_waiting_draft {
            tracing::info!(reason = if pull.is_open() { "draft" } else { "closed" }, "not reviewed");
            return Ok(Outcome::Done);
        }

        let outsider = outside_author(&**forge, which, &pull).await?;
        let ledger = DailyLedger::new(&self.pool, self.settings.daily_tokens, &which.repo, outsider);
        let budget = Budget::new(self.reviewer.settings.review_tokens, Some(Arc::new(ledger)));
        let report = unless_stopped(claim, self.examine(forge, which, &pull, &asked, &budget)).await;
        let publishing = async {
            let report = report?;
            // The diff was fetched by number, so it is this head's only if the head is still the same.
            let (now, found) = tokio::try_join!(forge.pull(which), publisher.summaries())?;
            if !now.is_open() || !now.has_same_diff(&pull) {
                return Err(ClaimError::Interrupted.into());
            }
            let body = summary::render(&report, Links::new(&**forge, &pull).as_ref());
            publisher.post(found, &body, !asked.is_empty() && claim.attempt == 1).await?;
            Result::Ok(report)
        };
        let report = tokio::join!(timed("publish", publishing), budget.close()).0?;

        let will_retry = report.worth_retrying && claim.attempt < self.attempts_for(&report);
        self.record(claim, which, &report, if will_retry { &[] } else { &asked }).await?;
        let cause = if report.complete { "the second opinion was unavailable".into() } else { report.gaps.join(" ") };
        Ok(if will_retry { Outcome::Failed { cause, lasting: false } } else { Outcome::Done })
    }

    /// An outage costs nothing to try again. A sub-agent that is too slow costs its whole time-out, and its tokens.
    fn attempts_for(&self, report: &Report) -> usize {
        const IF_TOO_SLOW: usize = 3;
        let timed_out = report.agents.iter().any(|agent| agent.status == AgentStatus::TimedOut);
        self.settings.job_attempts.min(if timed_out { IF_TOO_SLOW } else { usize::MAX })
    }

    async fn examine(
        &self,
        forge: &Arc<dyn Forge>,
        which: &PullRef,
        pull: &Pull,
        asked: &[Pending],
        budget: &Budget,
    ) -> Result<Report> {
        let fetching = timed("fetch", forge::fetch_change(forge, which, pull));
        let (change, dismissals) = tokio::join!(fetching, dismissals::of(&self.pool, &which.repo));
        let not_before = asked.iter().map(|request| request.asked_at).fold(0.0, f64::max);
        let cache = StoredResults { pool: &self.pool, repo: &which.repo, not_before };
        let options = Options {
            cache: Some(&cache),
            named: asked.iter().filter_map(|request| request.skill.clone()).collect(),
            dismissals: dismissals?,
            progress: Some(&telemetry::count_agent),
            ..Options::new(budget)
        };
        Ok(timed("review", self.reviewer.review(change?, &options)).await)
    }

    async fn record(&self, claim: &Claim, which: &PullRef, report: &Report, served: &[Pending]) -> Result<()> {
        let mut transaction = match claim.transaction().await {
            // This process stalled between its check and its write, which may have replaced a newer review.
            Err(ClaimError::Lost) => {
                let again = Job::Review { pull: which.clone(), delivery: None };
                queue::enqueue(&mut *self.pool.acquire().await?, &again.queued()).await?;
                return Err(ClaimError::Lost.into());
            }
            transaction => transaction?,
        };
        reviews::record(&mut transaction, which, report).await?;
        requests::mark_served(&mut transaction, which, served).await?;
        transaction.commit().await?;
        metrics::counter!("tercet_reviews_total", "outcome" => report.outcome()).increment(1);
        tracing::info!(
            commit = report.commit,
            outcome = report.outcome(),
            findings = report.findings.len(),
            "reviewed"
        );
        Ok(())
    }
}

/// The author, if they may lack push access and so have a budget of their own.
async fn outside_author<'a>(forge: &dyn Forge, which: &PullRef, pull: &'a Pull) -> Result<Option<&'a User>> {
    let Some(author) = pull.user.as_ref().filter(|_| pull.may_be_an_outsiders()) else { return Ok(None) };
    match forge.can_push(&which.repo, author).await {
        Err(error) if error.may_pass() => Err(error.into()),
        can_push => Ok((!can_push.unwrap_or(false)).then_some(author)),
    }
}
