//! Stops calling a model that keeps failing, so that reviews fall back or end at once instead of each waiting.

use std::{sync::Mutex, time::Duration};

use tokio::time::Instant;

/// Calls in a row that failed through all their retries.
const THRESHOLD: u32 = 3;
const REST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Breaker(Mutex<State>);

#[derive(Default)]
struct State {
    failures: u32,
    closed_to_calls_until: Option<Instant>,
}

impl Breaker {
    /// After the rest, calls go through again; the first to fail starts another rest.
    pub fn admits(&self) -> bool {
        self.state().closed_to_calls_until.is_none_or(|until| Instant::now() >= until)
    }

    /// Whether the model has failed lately, so that a call should not be retried.
    pub fn is_wary(&self) -> bool {
        self.state().failures >= THRESHOLD
    }

    pub fn succeeded(&self) {
        *self.state() = State::default();
    }

    pub fn failed(&self) {
        let mut state = self.state();
        state.failures = state.failures.saturating_add(1);
        if state.failures >= THRESHOLD {
            state.closed_to_calls_until = Some(Instant::now() + REST);
        }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().expect("no panic under this lock")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_opens_after_three_failures_and_tries_again_after_a_rest() {
        let breaker = Breaker::default();
        (0..2).for_each(|_| breaker.failed());
        assert!(breaker.admits());
        breaker.failed();
        assert!(!breaker.admits());
        tokio::time::advance(REST).await;
        assert!(breaker.admits());
        breaker.failed();
        assert!(!breaker.admits(), "one failure is enough after a rest");
        breaker.succeeded();
        assert!(breaker.admits() && !breaker.is_wary());
    }
}
