//! One line of progress on standard error, when that is a terminal.

use std::{io::IsTerminal, sync::Mutex};

use crate::review::{Progress, Tally};

const CLEAR_LINE: &str = "\r\x1b[K";

/// Clears its line when dropped.
pub struct ProgressLine {
    /// `None` if nobody is watching.
    counts: Option<Mutex<Tally>>,
}

impl ProgressLine {
    pub fn new() -> Self {
        Self { counts: std::io::stderr().is_terminal().then(Mutex::default) }
    }

    pub fn say(&self, words: &str) {
        if self.counts.is_some() {
            eprint!("{CLEAR_LINE}{words}");
        }
    }

    pub fn update(&self, progress: Progress<'_>) {
        let Some(Ok(mut counts)) = self.counts.as_ref().map(Mutex::lock) else { return };
        counts.add(&progress);
        let last = match progress {
            Progress::Planned(_) => String::new(),
            Progress::Finished(agent) => format!(" ({}: {})", agent.skill, agent.status.name()),
        };
        self.say(&format!("Reviewing: {counts}{last}"));
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.say("");
    }
}
