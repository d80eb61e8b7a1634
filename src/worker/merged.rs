//! Records what had become of a pull request's findings when it was merged.

use std::sync::Arc;

use super::{Result, Worker};
use crate::{
    domain::{
        finding::Finding,
        history::{State, Tracked},
        pull::PullRef,
    },
    forge::{self, Forge},
    publish::Publisher,
    queue::{Claim, Outcome},
    review, skills,
    store::{dismissals, outcomes, pulls},
};

impl Worker {
    pub(super) async fn count_outcomes(
        &self,
        claim: &Claim,
        forge: &Arc<dyn Forge>,
        which: &PullRef,
    ) -> Result<Outcome> {
        // In shadow mode nobody saw them, so none was ignored.
        let Some(known) = pulls::load(&self.pool, which).await?.filter(|known| !known.shadow) else {
            return Ok(Outcome::Done);
        };
        let mut findings = known.findings.unwrap_or_default();
        if findings.iter().any(Tracked::is_open) {
            // The last thread may have been resolved, or the last fix pushed, too late for a review to see.
            let pull = forge.pull(which).await?;
            findings =
                Publisher { forge: &**forge, pull: which, claim: None }.recall(&pull, Some(findings)).await?.findings;
            if known.commit.as_ref() != Some(&pull.head.sha) {
                let change = forge::fetch_diff(&**forge, which, &pull).await?;
                review::close_those_gone(&mut findings, &self.reviewer.share(change, &Default::default()).await);
            }
        }
        let dismissed = dismissals::for_pull(&self.pool, which).await?;
        let (mut transaction, mut recorded) = (claim.transaction().await?, Vec::new());
        for Tracked { finding, state, .. } in &findings {
            let outcome = match state {
                State::Open if dismissed.iter().all(|dismissal| dismissal.finding.id != finding.id) => "ignored",
                State::Open | State::Dismissed { .. } => "dismissed",
                State::Fixed => "fixed",
                State::Withdrawn => continue,
            };
            recorded.extend(
                outcomes::record(&mut transaction, which, finding, outcome).await?.then_some((finding, outcome)),
            );
        }
        transaction.commit().await?;
        let own_rules = if recorded.is_empty() { Default::default() } else { self.reviewer.rule_ids() };
        for (Finding { skill, rule, .. }, outcome) in recorded {
            let skill = if skills::is_bundled(skill) { skill } else { "custom" };
            let rule = rule.as_ref().map_or("none", |rule| if own_rules.contains(rule) { rule } else { "custom" });
            let labels = [("skill", skill.to_owned()), ("rule", rule.to_owned()), ("outcome", outcome.to_owned())];
            metrics::counter!("tercet_findings_total", &labels).increment(1);
        }
        Ok(Outcome::Done)
    }
}
