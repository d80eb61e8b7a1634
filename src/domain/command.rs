//! Commands that people write in comments.

use pulldown_cmark::{Event, Parser, Tag};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Review { skill: Option<String> },
    Dismiss { id: String, reason: String },
    Restore { id: String },
}

impl Command {
    /// The first command that starts a line of the writer's own words, outside any quote, list, code or HTML.
    pub fn parse(comment: &str) -> Option<Self> {
        let comment = comment.trim_start_matches('\u{feff}');
        let (mut depth, mut in_paragraph, mut at_line_start) = (0, false, false);
        for (event, place) in Parser::new(comment).into_offset_iter() {
            let opens_line = std::mem::take(&mut at_line_start);
            match event {
                Event::Start(tag) => {
                    depth += 1;
                    if depth == 1 {
                        (in_paragraph, at_line_start) = (tag == Tag::Paragraph, true);
                    }
                }
                Event::End(_) => depth -= 1,
                Event::SoftBreak | Event::HardBreak => at_line_start = true,
                Event::Text(_) if opens_line && in_paragraph && depth == 1 => {
                    let is_escaped = comment[..place.start].ends_with('\\');
                    let line = comment[place.start..].lines().next().filter(|_| !is_escaped);
                    if let Some(command) = line.and_then(Self::from_line) {
                        return Some(command);
                    }
                }
                _ => {}
            }
        }
        None
    }

    fn from_line(line: &str) -> Option<Self> {
        let words: Vec<_> = line.split_whitespace().collect();
        let word = |at: usize| words.get(at).map(|word| word.trim_matches('`').to_lowercase());
        let is_name = |name: &str| name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if word(0)? != "/review" {
            return None;
        }
        match (word(1).as_deref(), word(2)) {
            (None, _) | (Some("please" | "pls" | "again" | "now" | "this"), None) => Some(Self::Review { skill: None }),
            (Some("dismiss"), Some(id)) if is_name(&id) => Some(Self::Dismiss {
                id,
                reason: super::text::clip(&super::text::one_line(&words[3..].join(" ")), 500),
            }),
            (Some("restore"), Some(id)) if is_name(&id) => Some(Self::Restore { id }),
            (Some(skill), None) if is_name(skill) => Some(Self::Review { skill: Some(skill.to_owned()) }),
            _ => None,
        }
    }

    /// A pull request's author may ask for a plain review without it.
    pub fn needs_push_access(&self) -> bool {
        *self != Self::Review { skill: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_read_as_people_type_it() {
        for comment in [
            "/review",
            "  /REVIEW \r\n",
            "/review please",
            "Fixed.\r\n/review\r\nThanks",
            "> old\n\n/review",
            "```\na\n```\n/review",
        ] {
            assert_eq!(Command::parse(comment), Some(Command::Review { skill: None }), "{comment:?}");
        }
        assert_eq!(Command::parse("/review  Deep-Audit"), Some(Command::Review { skill: Some("deep-audit".into()) }));
        let dismiss = Command::Dismiss { id: "ab12".into(), reason: "It is *fine*".into() };
        assert_eq!(Command::parse("/review dismiss `AB12` It is *fine*"), Some(dismiss));
    }

    #[test]
    fn a_command_that_is_only_mentioned_does_nothing() {
        for comment in [
            "> /review",
            "> they said\n/review",
            "```\n/review\n```",
            "~~~\n/review",
            "    /review",
            "`/review`",
            "`a\n/review\nb`",
            "<!--\n/review\n-->",
            "\\/review",
            "Try /review",
            "/reviewer",
            "/review is a command",
        ] {
            assert_eq!(Command::parse(comment), None, "{comment:?}");
        }
    }
}
