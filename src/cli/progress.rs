//! One line of progress on standard error, when that is a terminal.

use std::{io::IsTerminal, sync::Mutex};

use crate::review::Progress;

const CLEAR_LINE: &str = "\r\x1b[K";

/// Clears its line when dropped.
pub struct ProgressLine {
    /// Sub-agents finished and planned. `None` if nobody is watching.
    counts: Option<Mutex<(usize, usize)>>,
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
        let last = match progress {
            Progress::Planned(more) => {
                counts.1 += more;
                String::new()
            }
            Progress::Finished(agent) => {
                counts.0 += 1;
                format!(" ({}: {})", agent.skill, agent.status.name())
            }
        };
        self.say(&format!("Reviewing: {} of {} sub-agents done{last}", counts.0, counts.1));
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.say("");
    }
}
