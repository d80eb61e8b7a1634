//! Records a verified delivery and its job in one commit.

use axum::http::StatusCode;

use super::{Service, webhooks::Answer};
use crate::{
    forge::webhook::{CODE_UNCHANGED, Delivery, Intent, Occasion},
    queue::{self, NewJob},
    store::{deliveries, pulls},
    worker::Job,
};

pub async fn accept(service: &Service, Delivery { forge, id, event, mut intent }: Delivery) -> sqlx::Result<Answer> {
    let mut transaction = service.pool.begin().await?;
    if let Intent::RenewStatus { repo, commit, number } = &intent
        && let Some(pull) = pulls::with_status(&mut transaction, repo, commit, *number).await?
    {
        intent = Intent::Review { pull, position: 0, occasion: Occasion::Ready };
    }
    let (pull, repo) =
        (intent.pull().cloned(), intent.repo().filter(|repo| service.repositories.includes(repo)).cloned());
    if let Some(reason) = reason_to_ignore(service, &mut transaction, &intent).await? {
        intent = Intent::Ignore { pull: None, reason };
    }
    let answer = match &intent {
        Intent::Review { .. } => Answer::new(StatusCode::ACCEPTED, "queued", "review queued"),
        Intent::Obey(_) => Answer::new(StatusCode::ACCEPTED, "queued", "command queued"),
        Intent::Cancel { .. } => Answer::new(StatusCode::ACCEPTED, "cancelled", "closed, so any review is cancelled"),
        Intent::RenewStatus { .. } => {
            Answer::new(StatusCode::OK, "ignored", "tercet has set no status for this pipeline's commit")
        }
        Intent::Meet(_) => Answer::new(StatusCode::OK, "ignored", "the webhook works"),
        Intent::Ignore { reason, .. } => Answer::new(StatusCode::OK, "ignored", *reason),
    };
    let entry = deliveries::Entry { forge, id: &id, event: &event, pull: pull.as_ref(), repo: repo.as_ref() };
    if !deliveries::record(&mut transaction, &entry, &answer.message).await? {
        return Ok(Answer::new(StatusCode::OK, "duplicate", "this delivery was received before"));
    }
    let interrupted = match intent {
        Intent::Review { pull, position, occasion } => {
            let (job, interrupts) =
                (Job::Review { pull, delivery: Some(id.clone()) }, occasion == Occasion::DiffChanged);
            Some(queue::enqueue(&mut transaction, &NewJob { position, interrupts, ..job.queued() }).await?)
        }
        Intent::Obey(mut request) => {
            request.command.words().into_iter().for_each(|words| *words = service.masker.mask(words));
            Some(queue::enqueue(&mut transaction, &Job::Command { request, delivery: id.clone() }.queued()).await?)
        }
        Intent::Cancel { pull, position, merged } => {
            let interrupted = queue::cancel(&mut transaction, &pull.to_string(), position).await?;
            if merged {
                queue::enqueue(&mut transaction, &Job::Merged { pull }.queued()).await?;
            }
            Some(interrupted)
        }
        Intent::RenewStatus { .. } | Intent::Meet(_) | Intent::Ignore { .. } => None,
    };
    transaction.commit().await?;
    interrupted.inspect(|interrupted| service.wakeups.announce(*interrupted));
    tracing::info!(
        delivery = id,
        event,
        pull = pull.map(|pull| pull.to_string()),
        decision = answer.message,
        "delivery"
    );
    Ok(answer)
}

async fn reason_to_ignore(
    service: &Service,
    transaction: &mut sqlx::PgConnection,
    intent: &Intent,
) -> sqlx::Result<Option<&'static str>> {
    if intent.repo().is_some_and(|repo| !service.repositories.includes(repo)) {
        return Ok(Some("the repository is not in TERCET_REPOSITORIES"));
    }
    let matters = match intent {
        Intent::Review { pull, occasion: Occasion::LabelsChanged, .. } => {
            pulls::may_be_skipped(transaction, pull).await?
        }
        Intent::Review { pull, occasion: Occasion::ThreadResolved, .. } => {
            pulls::has_live_thread(transaction, pull).await?
        }
        _ => true,
    };
    Ok((!matters).then_some(CODE_UNCHANGED))
}
