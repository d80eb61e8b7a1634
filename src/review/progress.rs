//! What a review tells its caller as it goes.

use crate::domain::report::AgentReport;

pub enum Progress<'a> {
    /// This many more sub-agents will run.
    Planned(usize),
    Finished(&'a AgentReport),
}

/// Sub-agents finished and planned.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub done: usize,
    pub planned: usize,
}

impl Tally {
    pub fn add(&mut self, progress: &Progress<'_>) {
        match progress {
            Progress::Planned(more) => self.planned += more,
            Progress::Finished(_) => self.done += 1,
        }
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {} sub-agents done", self.done, self.planned)
    }
}
