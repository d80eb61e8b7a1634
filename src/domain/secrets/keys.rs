//! Private keys, which span lines.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Kind, Secret, formats::ascii_regex, values};

static BEGIN: LazyLock<Regex> = LazyLock::new(|| ascii_regex(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"));
static BASE64: LazyLock<Regex> = LazyLock::new(|| ascii_regex(r"(?:\\[nr])*([A-Za-z0-9+/]{4,}=*)"));

/// Key material has lines of 64 to 76 characters; code that only names the header has none.
const MATERIAL: usize = 40;
/// Headers such as `Proc-Type` may stand between the first line and the material.
const HEADER_LINES: u8 = 4;

#[derive(Default, Clone, Copy, PartialEq)]
pub enum KeyReader {
    #[default]
    Outside,
    Begun {
        lines: u8,
    },
    InMaterial {
        has_header: bool,
    },
}

impl KeyReader {
    /// The key material in the next line. Every full row of a key is marked for reporting, since keys of one type can
    /// share their first.
    pub fn read(&mut self, line: &str) -> Vec<Secret> {
        let mut start = 0;
        if let Some(begin) = line.contains("PRIVATE KEY").then(|| BEGIN.find(line.as_bytes())).flatten() {
            (*self, start) = (Self::Begun { lines: 0 }, begin.end());
        }
        // A hunk or an excerpt can start in the middle of a key.
        if *self == Self::Outside && !is_full_row(line) {
            return Vec::new();
        }
        let end = line[start..].find("-----END").map(|at| start + at);
        let mut found = Vec::new();
        for groups in BASE64.captures_iter(&line.as_bytes()[start..end.unwrap_or(line.len())]) {
            let run = groups.get(1).map_or(0..0, |run| start + run.start()..start + run.end());
            if matches!(self, Self::InMaterial { .. }) || run.len() >= MATERIAL {
                let has_header = matches!(self, Self::Begun { .. } | Self::InMaterial { has_header: true });
                let reported = has_header && run.len() >= MATERIAL && !line[run.clone()].contains("XXXXX");
                found.push(Secret { range: run, kind: Kind::PrivateKey, name: "private key", reported });
                *self = Self::InMaterial { has_header };
            }
        }
        let is_last_row = end.is_some() || found.iter().all(|secret| secret.range.len() < MATERIAL);
        if matches!(self, Self::InMaterial { .. }) && start == 0 && is_last_row && found.len() > 1 {
            // Several short runs are words of code: the key ended on the line before.
            found.retain(|secret| secret.range.len() >= MATERIAL || end.is_some());
        }
        *self = match *self {
            Self::Begun { lines } if lines < HEADER_LINES && end.is_none() => Self::Begun { lines: lines + 1 },
            inside @ Self::InMaterial { .. } if !is_last_row => inside,
            _ => Self::Outside,
        };
        found
    }
}

fn is_full_row(line: &str) -> bool {
    let row = line.trim_matches(|c: char| c.is_whitespace() || "\"',+".contains(c)).trim_end_matches("\\n");
    (60..=76).contains(&row.len())
        && row.bytes().all(|c| c.is_ascii_alphanumeric() || b"+/=".contains(&c))
        && values::is_dense(row)
}
