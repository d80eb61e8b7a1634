//! A job queue in Postgres. It knows nothing of reviews.

mod claim;
mod jobs;
mod runner;
mod wakeups;

pub use claim::{Claim, ClaimError, End};
pub use jobs::{Depth, NewJob, cancel, claim, depth, enqueue, expire_leases};
pub use runner::{Handler, Outcome, Runner};
pub use wakeups::Wakeups;

/// How long a job stays with a worker that has gone silent.
const LEASE_SECONDS: f64 = 15.0;
