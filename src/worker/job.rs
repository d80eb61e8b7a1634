//! The kinds of job, as the queue stores them.

use serde::{Deserialize, Serialize};

use crate::{domain::pull::PullRef, forge::webhook::Request, queue::NewJob};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Job {
    /// It names no commit. The worker reviews what the forge has when the job starts, so no order of deliveries can
    /// make it review an old head.
    Review { pull: PullRef, delivery: Option<String> },
    /// Apart from the review, so that a refused command disturbs nothing and an accepted one is answered at once.
    Command { request: Request, delivery: String },
}

impl Job {
    pub fn pull(&self) -> &PullRef {
        match self {
            Self::Review { pull, .. } | Self::Command { request: Request { pull, .. }, .. } => pull,
        }
    }

    pub fn delivery(&self) -> Option<&str> {
        match self {
            Self::Review { delivery, .. } => delivery.as_deref(),
            Self::Command { delivery, .. } => Some(delivery),
        }
    }

    /// To follow any run under way.
    pub fn queued(&self) -> NewJob {
        let key = match self {
            Self::Review { pull, .. } => pull.to_string(),
            Self::Command { request, .. } => format!("{}/comment/{}", request.pull, request.comment),
        };
        let (lane, payload) = (self.pull().repo.to_string(), serde_json::json!(self));
        NewJob { key, lane, payload, position: 0, interrupts: false }
    }
}
