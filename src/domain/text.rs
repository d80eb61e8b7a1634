//! Small helpers for text.

use sha2::{Digest, Sha256};

/// Bytes as text: a BOM picks the encoding, and invalid sequences are replaced.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// A hex SHA-256 over `parts`. Lengths are hashed too, so moving a boundary changes it.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part);
    }
    hex::encode(hash.finalize())
}

/// At most `limit` characters, ending in an ellipsis if any were cut.
pub fn clip(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// The words of `text` on one line.
pub fn one_line(text: &str) -> String {
    text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The one of `known` that `written` is most like, if it is like any.
pub fn likely_meant<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |name: &str| {
        let is_part = written.len().min(name.len()) >= 4 && (written.contains(name) || name.contains(written));
        strsim::normalized_damerau_levenshtein(written, name).max(if is_part { 0.6 } else { 0.0 })
    };
    let scored = known.into_iter().map(|name| (likeness(name), name)).filter(|(likeness, _)| *likeness >= 0.6);
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// Whether `word` is in a space-separated list, in any letter case.
pub fn listed(list: &str, word: &str) -> bool {
    !word.is_empty()
        && list.as_bytes().split(|byte| *byte == b' ').any(|each| each.eq_ignore_ascii_case(word.as_bytes()))
}

/// `text` without any white space.
pub fn squash(text: &str) -> String {
    text.split_whitespace().collect()
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Tokenisers differ, so budgets use the usual estimate for code until a provider reports the real figure.
pub const BYTES_PER_TOKEN: usize = 4;
