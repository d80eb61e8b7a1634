//! Credentials that only their place gives away: a password in a URL, a literal given to a telling name.

use std::{ops::Range, sync::LazyLock};

use aho_corasick::AhoCorasick;
use regex::bytes::Regex;

use super::{Kind, Secret, formats::ascii_regex};
use crate::domain::text::listed;

static IN_URL: LazyLock<Regex> = LazyLock::new(|| ascii_regex(r#"://[^\s/:@"'`]*:([^\s/"'`]+)@([\w.${}-]+)"#));

static NAME_HINTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let hints = ["pass", "pwd", "secret", "token", "key"];
    AhoCorasick::builder().ascii_case_insensitive(true).build(hints).expect("valid hints")
});

/// The name must end in the telling word: `token_url` and `password_label` hold no secret.
static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(
        r#"(?ix)
        (?: (?<password> pass(?:word|wd|phrase) | [_.-]pass | pwd )
          | secret | token | (?:api|access|auth|private|secret|signing|encryption|master|license)[_.-]?key(?:_base)? )
        \d? ["'`]? \]? \s*
        (?: (?::\s*&?(?:'static\s)?\w+ | \s string) \s* = | :?= | => | : | \|\| | \?\? | (?<default> , ) ) \s*
        (?: [\w.]+ \s* (?: \|\| | \?\? ) \s* )?
        (?: [bru]? (?: "(?<double>(?:[^"\\]|\\.)*)" | '(?<single>(?:[^'\\]|\\.)*)' | `(?<backtick>[^`]*)` )
          | (?<bare> [^\s"'`=>][^\s"'`;]* ) )"#,
    )
});

pub fn in_urls(line: &str) -> Vec<Secret> {
    if !line.contains("://") {
        return Vec::new();
    }
    let found = IN_URL.captures_iter(line.as_bytes()).filter_map(|groups| {
        let range = groups.get(1)?.range();
        let (value, host) = (&line[range.clone()], &line[groups.get(2)?.range()]);
        let local = listed("localhost 127.0.0.1 0.0.0.0 host hostname", host);
        let reported = value.len() >= 6 && !is_stock_word(value) && (!local || looks_chosen(value));
        (!is_placeholder(value)).then_some(Secret { range, kind: Kind::InUrl, name: "password in a URL", reported })
    });
    found.collect()
}

pub fn assigned(line: &str, bare_values: bool) -> Vec<Secret> {
    if !NAME_HINTS.is_match(line) {
        return Vec::new();
    }
    let found = ASSIGNED.captures_iter(line.as_bytes()).filter_map(|groups| {
        let quoted = ["double", "single", "backtick"].iter().find_map(|name| groups.name(name));
        // `Password=x;` inside a connection string is bare in any language.
        let in_string = |bare: &Range<usize>| {
            line[..bare.start].ends_with('=') && line[..groups.get_match().start()].ends_with([';', '?', '&'])
        };
        let bare = groups.name("bare").map(|bare| bare.range()).filter(|bare| bare_values || in_string(bare));
        let range = quoted.map(|value| value.range()).or(bare)?;
        // After a comma, it is a secret only as the default of a setting.
        if groups.name("default").is_some()
            && (quoted.is_none() || !line[..range.start].to_ascii_lowercase().contains("env"))
        {
            return None;
        }
        let value = &line[range.clone()];
        let (name, shortest) = if groups.name("password").is_some() { ("password", 6) } else { ("secret", 12) };
        let is_code = quoted.is_none() && (value.contains(['(', '[']) || value.starts_with('$'));
        if value.len() < 6 || is_code || is_placeholder(value) || is_a_name(value) {
            return None;
        }
        let reported = value.len() >= shortest && looks_chosen(value) && !is_stock_word(value);
        Some(Secret { range, kind: Kind::Assigned, name, reported })
    });
    found.collect()
}

/// A sample in a provider's format, as its docs print them.
pub fn is_sample(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let one_character_repeated = value.as_bytes().chunk_by(|a, b| a == b).any(|run| run.len() >= 8);
    one_character_repeated || ["example", "xxxxx", "placeholder", "redacted"].iter().any(|word| lower.contains(word))
}

/// A stand-in for a value, or a reference to one kept elsewhere.
fn is_placeholder(value: &str) -> bool {
    const WORDS: &str = "your my change changeme changeit replace replaceme insert enter todo dummy fake sample here";
    let is_variable = |rest: &str| rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !is_scrambled(rest);
    let words = || value.split(['-', '_', ' ', '.']);
    is_sample(value)
        || value.starts_with(['<', '{', '[', '!']) && value.ends_with(['>', '}', ']'])
        || value.strip_prefix(['$', '%', ':']).is_some_and(|rest| is_variable(rest.trim_end_matches('%')))
        || ["${", "$(", "{{", "#{", "%(", "<%", "%s", "{}", "***", "..."].iter().any(|mark| value.contains(mark))
        || words().any(|word| listed(WORDS, word)) && !words().any(is_scrambled)
}

/// A digit between letters, as in `s3cret`, which names and placeholders seldom have.
fn is_scrambled(word: &str) -> bool {
    word.as_bytes()
        .windows(3)
        .any(|run| run[0].is_ascii_alphabetic() && run[1].is_ascii_digit() && run[2].is_ascii_lowercase())
}

/// A field name, label, path or sentence: what `PASSWORD_FIELD`-like constants and translations hold.
fn is_a_name(value: &str) -> bool {
    let is_words = value.chars().all(|c| c.is_alphabetic() || " _-.:,/?!'".contains(c));
    is_words && (value.contains(' ') || NAME_HINTS.is_match(value) || listed("string boolean required", value))
        || !value.is_ascii()
            && (value.contains(' ')
                || !value.contains(|c: char| c.is_ascii_digit())
                || value.bytes().filter(u8::is_ascii).count() * 2 < value.len())
        || ["/", "./", "~/", "^", "http://", "https://", "arn:"].iter().any(|start| value.starts_with(start))
            && !is_dense(value)
}

/// `password123`, `postgres`: what examples and development set-ups use.
pub fn is_stock_word(value: &str) -> bool {
    const WORDS: &str = "password passw0rd passwd pass secret token test testing testpass admin root user guest \
                         postgres mysql redis abc foo bar foobar qwerty";
    value.split(['-', '_']).all(|word| {
        let stem = word.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
        stem.is_empty() || listed(WORDS, stem)
    })
}

/// Made up to be hard to guess, rather than a word or an identifier.
fn looks_chosen(value: &str) -> bool {
    let has = |test: fn(&char) -> bool| value.chars().any(|c| test(&c));
    let mixed = has(char::is_ascii_alphabetic) && (has(char::is_ascii_digit) || has(|c| "!@#$%^&*+".contains(*c)));
    is_dense(value) && value.matches(' ').count() <= 1 || mixed && !value.contains(' ')
}

/// Random letters switch case far more often than camelCase or a path does.
pub fn is_dense(value: &str) -> bool {
    let class = |c: &u8| (c.is_ascii_lowercase(), c.is_ascii_uppercase());
    let runs = value.as_bytes().chunk_by(|a, b| class(a) == class(b)).count();
    value.len() >= 16 && runs * 5 >= value.len() * 2 && value.bytes().any(|c| c.is_ascii_uppercase())
}
