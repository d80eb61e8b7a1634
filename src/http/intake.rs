//! Records a verified delivery and its job in one commit.

use axum::http::StatusCode;

use super::{Service, webhooks::Answer};
use crate::{
    domain::command::Command,
    forge::webhook::{Delivery, Intent},
    queue::{self, NewJob},
    store::deliveries,
    worker::Job,
};

pub async fn accept(service: &Service, Delivery { forge, id, event, mut intent }: Delivery) -> sqlx::Result<Answer> {
    let pull = intent.pull().cloned();
    if pull.as_ref().zip(service.repositories.as_ref()).is_some_and(|(pull, served)| !served.matches(pull.repo.name()))
    {
        intent = Intent::Ignore { pull: None, reason: "the repository is not in TERCET_REPOSITORIES" };
    }
    let answer = match &intent {
        Intent::Review { .. } => Answer::new(StatusCode::ACCEPTED, "queued", "review queued"),
        Intent::Obey(_) => Answer::new(StatusCode::ACCEPTED, "queued", "command queued"),
        Intent::Cancel { .. } => Answer::new(StatusCode::ACCEPTED, "cancelled", "closed, so any review is cancelled"),
        Intent::Ignore { reason, .. } => Answer::new(StatusCode::OK, "ignored", *reason),
    };

    let mut transaction = service.pool.begin().await?;
    if !deliveries::record(&mut transaction, (forge, &id), &event, pull.as_ref(), &answer.message).await? {
        return Ok(Answer::new(StatusCode::OK, "duplicate", "this delivery was received before"));
    }
    let interrupted = match intent {
        Intent::Review { pull, position, diff_changed } => {
            let job = Job::Review { pull, delivery: Some(id.clone()) }.queued();
            Some(queue::enqueue(&mut transaction, &NewJob { position, interrupts: diff_changed, ..job }).await?)
        }
        Intent::Obey(mut request) => {
            if let Command::Dismiss { reason, .. } = &mut request.command {
                *reason = service.masker.mask(reason);
            }
            Some(queue::enqueue(&mut transaction, &Job::Command { request, delivery: id.clone() }.queued()).await?)
        }
        Intent::Cancel { pull, position } => Some(queue::cancel(&mut transaction, &pull.to_string(), position).await?),
        Intent::Ignore { .. } => None,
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
