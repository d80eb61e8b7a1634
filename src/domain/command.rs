//! Commands that people write in comments.

use pulldown_cmark::{Event, Parser, Tag};
use serde::{Deserialize, Serialize};

use super::text;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Review {
        skill: Option<String>,
    },
    /// With no `id`, the finding is the one in whose thread the command stands.
    Dismiss {
        id: Option<String>,
        reason: String,
    },
    Restore {
        id: Option<String>,
    },
    Ask {
        question: String,
    },
    Pause,
    Resume,
    Help,
}

const MAX_QUESTION_CHARS: usize = 4000;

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
                    if let Some(command) = Self::at_start_of(&comment[place.start..]).filter(|_| !is_escaped) {
                        return Some(command);
                    }
                }
                _ => {}
            }
        }
        None
    }

    /// A question runs to the end of the comment, and the others to the end of their line.
    fn at_start_of(rest: &str) -> Option<Self> {
        let words: Vec<_> = rest.lines().next()?.split_whitespace().collect();
        let word = |at: usize| words.get(at).map(|word| word.trim_matches(['`', '.', ',', ':', '!']).to_lowercase());
        let is_name = |name: &str| name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if word(0)? != "/review" {
            return None;
        }
        // Wider than an id, so that one that was cut short is not taken for the start of a reason.
        let is_id = |word: &String| (7..=40).contains(&word.len()) && word.chars().all(|c| c.is_ascii_hexdigit());
        let id = word(2).filter(is_id);
        Some(match (word(1).as_deref(), word(2)) {
            (None, _) | (Some("please" | "pls" | "again" | "now" | "this"), None) => Self::Review { skill: None },
            (Some("dismiss"), _) => {
                let reason = text::one_line(&words[2 + usize::from(id.is_some())..].join(" "));
                Self::Dismiss { id, reason: text::clip(&reason, 500) }
            }
            (Some("restore"), _) => Self::Restore { id },
            (Some("ask"), _) => match rest.split_once(words[1])?.1.trim() {
                "" => Self::Help,
                question => Self::Ask { question: text::clip(&question.replace(['\r', '\0'], ""), MAX_QUESTION_CHARS) },
            },
            (Some("pause"), _) => Self::Pause,
            (Some("resume"), _) => Self::Resume,
            (Some("help"), _) => Self::Help,
            (Some(skill), None) if is_name(skill) && !skill.is_empty() => {
                Self::Review { skill: Some(skill.to_owned()) }
            }
            _ => return None,
        })
    }

    /// A pull request's author may give the others without it.
    pub fn needs_push_access(&self) -> bool {
        !matches!(self, Self::Review { skill: None } | Self::Ask { .. } | Self::Help)
    }

    /// What its writer put in their own words.
    pub fn words(&mut self) -> Option<&mut String> {
        match self {
            Self::Dismiss { reason: words, .. } | Self::Ask { question: words } => Some(words),
            _ => None,
        }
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
        let dismiss = Command::Dismiss { id: Some("ab12cd34ef".into()), reason: "It is *fine*".into() };
        assert_eq!(Command::parse("/review dismiss `AB12CD34EF` It is *fine*"), Some(dismiss));
        let in_a_thread = Command::Dismiss { id: None, reason: "e2e fixture".into() };
        assert_eq!(Command::parse("/review Dismiss e2e fixture"), Some(in_a_thread));
        assert_eq!(Command::parse("/Review  PAUSE until Monday"), Some(Command::Pause));
        let ask = Command::Ask { question: "Why?\n\nIt is `safe`.".into() };
        assert_eq!(Command::parse("Hm.\r\n/review ASK: Why?\r\n\r\nIt is `safe`.\r\n"), Some(ask));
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
