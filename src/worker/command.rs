//! Carries out a command from a comment. An accepted one gets a reaction; a refused one, only a line in the log.

use super::{Job, Result, Worker, unless_stopped};
use crate::{
    domain::{command::Command, finding::Dismissal},
    forge::{Forge, webhook::Request},
    queue::{self, Claim, Outcome},
    store::{
        dismissals,
        requests::{self, Admission},
        reviews,
    },
};

impl Worker {
    pub(super) async fn obey(
        &self,
        claim: &Claim,
        forge: &dyn Forge,
        request: &Request,
        delivery: &str,
    ) -> Result<Outcome> {
        let refusal = match unless_stopped(claim, lacks_standing(forge, request)).await? {
            None => self.carry_out(claim, request, delivery).await?,
            refusal => refusal,
        };
        let outcome = if refusal.is_some() { "refused" } else { "accepted" };
        metrics::counter!("tercet_commands_total", "outcome" => outcome).increment(1);
        tracing::info!(from = request.from.login, reason = refusal, "command {outcome}");
        if refusal.is_none() {
            match forge.acknowledge(&request.pull.repo, request.comment).await {
                Err(error) if error.may_pass() => return Err(error.into()),
                Err(error) => tracing::warn!(%error, "could not react to the command"),
                Ok(()) => {}
            }
        }
        Ok(Outcome::Done)
    }

    /// Records the command and queues the review in one commit, or says why not. Doing it twice changes nothing.
    async fn carry_out(&self, claim: &Claim, request: &Request, delivery: &str) -> Result<Option<&'static str>> {
        let (pull, mut transaction) = (&request.pull, claim.transaction().await?);
        match &request.command {
            Command::Review { skill } => {
                let cap = self.settings.commands_per_hour;
                match requests::admit(&mut transaction, pull, request.comment, skill.as_deref(), cap).await? {
                    Admission::OverTheCap => return Ok(Some("this pull request has reached TERCET_COMMANDS_PER_HOUR")),
                    Admission::Known => return Ok(None),
                    Admission::New => {}
                }
            }
            Command::Dismiss { id, reason } => {
                let Some(finding) = reviews::finding(&mut transaction, pull, id).await? else {
                    return Ok(Some("this pull request has no such finding"));
                };
                let dismissal = Dismissal { finding, reason: reason.clone() };
                dismissals::add(&mut transaction, &pull.repo, &dismissal, &request.from.login).await?;
            }
            Command::Restore { id } => {
                if !dismissals::remove(&mut transaction, &pull.repo, id).await? && claim.last_cause.is_none() {
                    return Ok(Some("no such finding is dismissed"));
                }
            }
        }
        let review = Job::Review { pull: pull.clone(), delivery: Some(delivery.to_owned()) };
        queue::enqueue(&mut transaction, &review.queued()).await?;
        transaction.commit().await?;
        self.wakeups.announce(false);
        Ok(None)
    }
}

async fn lacks_standing(forge: &dyn Forge, request: &Request) -> Result<Option<&'static str>> {
    if forge.me().await?.id == request.from.id {
        return Ok(Some("it is from tercet's own account"));
    }
    let allowed = match request.can_push {
        _ if request.is_author && !request.command.needs_push_access() => true,
        Some(known) => known,
        None => forge.can_push(&request.pull.repo, &request.from).await?,
    };
    Ok((!allowed).then_some("it needs push access"))
}
