//! Code that a change keeps, but strips of a protection.

use std::collections::HashSet;

use regex::Regex;

use super::names::words;
use crate::domain::diff::{FileDiff, Line, LineKind};

/// How far from a removed line its new form is looked for.
const NEARBY_LINES: usize = 12;

/// The lines that stand where `protection` matched before, if the file now has fewer such matches.
pub fn stripped<'a>(file: &'a FileDiff, protection: &Regex) -> Vec<&'a Line> {
    let count = |kind| {
        file.lines()
            .filter(|line| line.kind == kind)
            .map(|line| protection.find_iter(&line.text).count())
            .sum::<usize>()
    };
    let lost = count(LineKind::Removed);
    let mut found = Vec::new();
    for hunk in file.hunks.iter().filter(|_| lost > 0) {
        let removed = hunk
            .lines
            .iter()
            .enumerate()
            .filter(|(_, line)| line.kind == LineKind::Removed && protection.is_match(&line.text));
        for (at, old) in removed {
            let rest: HashSet<_> = words(&protection.replace_all(&old.text, " ")).into_iter().collect();
            let is_its_new_form = |new: &&Line| {
                let kept: HashSet<_> = words(&new.text).into_iter().collect();
                new.kind == LineKind::Added && kept.len() >= 2 && kept.is_subset(&rest) && kept.len() * 2 >= rest.len()
            };
            // A link taken out of a chain of calls leaves no line of its own.
            let is_context = |line: &&Line| line.kind == LineKind::Context;
            let was_a_link =
                old.text.trim_start().starts_with(['.', '-']) && at > 0 && is_context(&&hunk.lines[at - 1]);
            let chain = hunk.lines.get(at + 1).filter(|next| was_a_link && is_context(next));
            found.extend(hunk.lines[at..].iter().take(NEARBY_LINES).find(is_its_new_form).or(chain));
        }
    }
    found.truncate(if found.is_empty() { 0 } else { lost.saturating_sub(count(LineKind::Added)) });
    found
}
