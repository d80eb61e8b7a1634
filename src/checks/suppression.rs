//! `tercet:ignore RULE reason`, in a comment on a line or alone on the line above it.

use crate::domain::{
    diff::{FileDiff, LineKind},
    paths,
};

const DIRECTIVE: &str = "tercet:ignore";
const COMMENT_MARKS: [&str; 7] = ["#", "//", "/*", "--", "{#", ";", "*"];

/// The text before the directive, and the rules that it names.
fn directive(line: &str) -> Option<(&str, &str)> {
    let at = line.to_ascii_lowercase().find(DIRECTIVE)?;
    let (before, rules) = (line[..at].trim_end(), line[at + DIRECTIVE.len()..].split_whitespace().next()?);
    COMMENT_MARKS.iter().any(|mark| before.ends_with(mark)).then_some((before, rules))
}

pub fn silences(rule: &str, line: Option<&str>, above: Option<&str>) -> bool {
    let alone = above.and_then(directive).filter(|(before, _)| !before.contains(char::is_alphanumeric));
    line.and_then(directive)
        .into_iter()
        .chain(alone)
        .any(|(_, rules)| rules.split(',').any(|named| named.eq_ignore_ascii_case(rule)))
}

/// How many more the file has than before.
pub fn added(file: &FileDiff) -> usize {
    let count = |kind| file.lines().filter(|line| line.kind == kind && directive(&line.text).is_some()).count();
    if paths::is_prose(&file.path) { 0 } else { count(LineKind::Added).saturating_sub(count(LineKind::Removed)) }
}
