//! What git says of a pull request.

use std::collections::HashMap;

use super::{Fake, Pull};

impl Fake {
    pub(super) fn sha(&self, branch: &str) -> String {
        std::fs::read_to_string(self.repo.path().join(".git/refs/heads").join(branch)).unwrap().trim().to_owned()
    }

    pub(super) fn patches(&self, pull: &Pull) -> Vec<u8> {
        self.repo.bytes(&["diff", &format!("{}...{}", pull.base, pull.branch)])
    }

    /// Each file's section of the diff, less its first words.
    pub(super) fn sections(&self, pull: &Pull) -> Vec<String> {
        let text = format!("\n{}", String::from_utf8_lossy(&self.patches(pull)));
        text.split("\ndiff --git ").skip(1).map(str::to_owned).collect()
    }

    /// The old number of each line on the new side of a file's diff, by new number, hunk by hunk.
    pub(super) fn shown_lines(&self, pull: &Pull, path: &str) -> Vec<HashMap<u64, Option<u64>>> {
        let is_its =
            |section: &String| section.contains(&format!("\n+++ b/{path}")) && self.state().unplaceable != Some(path);
        let section = self.sections(pull).into_iter().find(is_its).unwrap_or_default();
        let hunk = |text: &str| {
            let start =
                |sign| text.split(sign).nth(1).unwrap().split([',', ' ']).next().unwrap().parse::<u64>().unwrap();
            let (mut old, mut new, mut shown) = (start('-'), start('+'), HashMap::new());
            for line in text.lines().skip(1).filter(|line| !line.starts_with('\\')) {
                shown.extend((!line.starts_with('-')).then_some((new, line.starts_with(' ').then_some(old))));
                (old, new) = (old + u64::from(!line.starts_with('+')), new + u64::from(!line.starts_with('-')));
            }
            shown
        };
        section.split("\n@@ ").skip(1).map(hunk).collect()
    }
}
