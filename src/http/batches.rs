//! Commits the deliveries that arrive together in one transaction, so that a burst shares its round trips.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::sync::{mpsc, oneshot};

use super::{Service, intake, webhooks::Answer};
use crate::forge::webhook::Delivery;

const MOST_AT_ONCE: usize = 200;
/// A commit that takes longer, as when it waits for a lock, does not hold up the next.
const PATIENCE: Duration = Duration::from_millis(20);

pub type Waiting = (Delivery, oneshot::Sender<Result<Answer, String>>);

/// For ever. A commit lands even if its senders have hung up.
pub async fn commit_batches(service: Arc<Service>, mut arrivals: mpsc::UnboundedReceiver<Waiting>) {
    let mut batch = Vec::new();
    while arrivals.recv_many(&mut batch, MOST_AT_ONCE).await > 0 {
        let committing = tokio::spawn(commit(service.clone(), std::mem::take(&mut batch)));
        let _ = tokio::time::timeout(PATIENCE, committing).await;
    }
}

async fn commit(service: Arc<Service>, batch: Vec<Waiting>) {
    let (deliveries, senders): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let alone = async |delivery| {
        let answers = intake::accept(&service, std::slice::from_ref(delivery)).await;
        answers.map(|mut answers| answers.remove(0)).map_err(|error| error.to_string())
    };
    let answers = match intake::accept(&service, &deliveries).await {
        Ok(answers) => answers.into_iter().map(Ok).collect(),
        // One of them may be to blame, or a deadlock with another batch.
        Err(sqlx::Error::Database(_)) => join_all(deliveries.iter().map(alone)).await,
        Err(error) => Vec::from_iter(deliveries.iter().map(|_| Err(error.to_string()))),
    };
    senders.into_iter().zip(answers).for_each(|(sender, answer)| drop(sender.send(answer)));
}
