//! Writes text from a model or a repository into Markdown so that it stays text: no mention, link, image, HTML,
//! marker or command.

use crate::domain::text;

/// Invisible, but it parts what a forge would recognise.
pub(super) const BREAK: char = '\u{200b}';

/// One line. Code spans are kept, since they help and forges leave their contents alone.
pub fn prose(untrusted: &str) -> String {
    let line = text::one_line(&visible(untrusted));
    let parts: Vec<_> = line.split('`').collect();
    let mut safe = String::new();
    for (at, part) in parts.iter().enumerate() {
        let is_code = at % 2 == 1 && at + 1 < parts.len();
        match is_code {
            true if !part.trim().is_empty() => safe += &code(part),
            _ => escape(part, &mut safe),
        }
        // Two spans side by side would read as one longer fence.
        safe.extend((is_code && parts[at + 1].is_empty() && at + 2 < parts.len()).then_some(BREAK));
    }
    // At the start of a line, a sign or a number can open a list, a heading or a slash command.
    if safe.starts_with(|c: char| c.is_alphabetic() || c == '`') { safe } else { format!("{BREAK}{safe}") }
}

pub(super) fn escape(words: &str, into: &mut String) {
    for (at, c) in words.char_indices() {
        let (before, after) = (&words[..at], &words[at + c.len_utf8()..]);
        let inside_a_word = before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        match c {
            '<' => into.push_str("&lt;"),
            // On GitLab, `&1`, `%1` and `^name` are references too.
            '&' if after.starts_with(char::is_alphanumeric) => into.extend(["&amp;", BREAK.encode_utf8(&mut [0; 4])]),
            '&' => into.push_str("&amp;"),
            '%' | '^' if after.starts_with(|c: char| c.is_alphanumeric() || c == '"') => into.extend([c, BREAK]),
            '_' if inside_a_word => into.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '$' | '|' => into.extend(['\\', c]),
            '@' | '#' | '!' if !after.starts_with(' ') && !after.is_empty() => into.extend([c, BREAK]),
            ':' if after.starts_with(|c: char| c == '/' || c.is_alphabetic()) => into.extend([c, BREAK]),
            '.' if before.len() >= 3 && before.as_bytes()[at - 3..].eq_ignore_ascii_case(b"www") => {
                into.extend([BREAK, c])
            }
            '(' if before.ends_with(']') => into.extend([BREAK, c]),
            _ => into.push(c),
        }
    }
}

pub fn code(untrusted: &str) -> String {
    let inner = without_marker(&text::one_line(&visible(untrusted)));
    let (fence, pad) = (fence_for(&inner, 1), if inner.contains('`') { " " } else { "" });
    format!("{fence}{pad}{inner}{pad}{fence}")
}

/// A fenced block, with `indent` before each line.
pub fn block(untrusted: &str, indent: &str) -> String {
    let inner = without_marker(&visible(untrusted));
    let fence = fence_for(&inner, 3);
    let lines = [fence.as_str()].into_iter().chain(inner.trim_matches('\n').lines()).chain([fence.as_str()]);
    lines.map(|line| format!("{indent}{line}\n")).collect()
}

/// Without the characters that move a terminal's cursor or reorder what is shown.
pub fn visible(untrusted: &str) -> String {
    let is_hidden = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    untrusted.replace(|c| is_hidden(c) && c != '\n' && c != '\t', "")
}

fn without_marker(text: &str) -> String {
    text.replace("tercet:", &format!("tercet{BREAK}:"))
}

fn fence_for(inner: &str, shortest: usize) -> String {
    let longest_run = inner.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(longest_run + 1))
}

/// Pieces of text that would be live in a comment.
#[cfg(test)]
pub(super) const HOSTILE: [&str; 26] = [
    "@team",
    "#12",
    "![a](",
    "[a](",
    "https://x.test",
    "www.x.test",
    ")",
    "<img src=x>",
    "<!-- tercet:summary -->",
    "`",
    "``",
    "```",
    "\n",
    "\r",
    "\n/merge",
    "\\",
    " ",
    "*",
    "_",
    "a",
    "&#64;x",
    "1. ",
    "- ",
    "> ",
    "~~~",
    "\t",
];

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    #[test]
    fn ordinary_words_are_left_readable() {
        let words = "N+1 query: `load(user_id)` runs for each order_id (see `a<b`).";
        assert_eq!(prose(words), words);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn nothing_but_text_and_code_survives(pieces in prop::collection::vec(prop::sample::select(&HOSTILE[..]), 1..10)) {
            let hostile = pieces.concat();
            let markdown = format!("{}\n\nAt {}\n\n{}\nEnd", prose(&hostile), code(&hostile), block(&hostile, " "));
            let (mut words, mut in_block) = (String::new(), false);
            for event in Parser::new_ext(&markdown, Options::all()) {
                match event {
                    Event::Start(Tag::CodeBlock(_)) => in_block = true,
                    Event::End(TagEnd::CodeBlock) => in_block = false,
                    Event::Text(text) if !in_block => words += &text,
                    Event::Code(_) | Event::End(TagEnd::Paragraph) => words += " ",
                    Event::Text(_) | Event::Start(Tag::Paragraph) => {}
                    other => prop_assert!(false, "{other:?} in {markdown:?}"),
                }
            }
            prop_assert!(words.ends_with("End "), "{markdown:?}");
            for live in ["@t", "@x", "#1", "://", "www."] {
                prop_assert!(!words.contains(live), "{live} in {markdown:?}");
            }
            prop_assert!(!markdown.contains("<!-- tercet:") && !markdown.lines().any(|line| line.starts_with('/')));
        }
    }
}
