//! Cuts a change into chunks that each fit one request, keeping related files together.

use std::{cmp::Reverse, collections::HashMap};

use super::risk;
use crate::domain::{
    diff::{FileDiff, Line},
    paths, text,
};

/// A line's number, sign and line break, as it is shown.
pub const LINE_OVERHEAD: usize = 6;

/// A hunk, or part of one that is too long.
#[derive(Debug, Clone, Copy)]
pub struct Span<'a> {
    pub heading: &'a str,
    pub lines: &'a [Line],
}

/// A file's patch, or part of one that is too long. Results are kept by piece.
#[derive(Debug, Clone)]
pub struct Piece<'a> {
    pub file: &'a FileDiff,
    pub spans: Vec<Span<'a>>,
}

impl<'a> Piece<'a> {
    pub fn whole(file: &'a FileDiff) -> Self {
        let hunks = file.hunks.iter().filter(|hunk| !hunk.lines.is_empty());
        Self { file, spans: hunks.map(|hunk| Span { heading: &hunk.heading, lines: &hunk.lines }).collect() }
    }

    fn lines(&self) -> impl Iterator<Item = &'a Line> {
        self.spans.iter().flat_map(|span| span.lines)
    }

    pub fn bytes(&self) -> usize {
        self.file.path.len() + self.lines().map(shown_bytes).sum::<usize>()
    }

    pub fn first_line(&self) -> u32 {
        self.lines().next().map_or(0, |line| line.number)
    }

    pub fn holds(&self, path: &str, number: u32) -> bool {
        self.file.path == path && self.lines().any(|line| line.number == number)
    }

    /// Whether one of its spans touches these lines of `path`.
    pub fn is_near(&self, path: &str, (first, last): (u32, u32)) -> bool {
        let touches =
            |span: &Span<'_>| span.lines[0].number <= last && first <= span.lines[span.lines.len() - 1].number;
        self.file.path == path && self.spans.iter().any(touches)
    }

    /// Line numbers are left out, so a rebase that only moves the patch keeps it.
    pub fn digest(&self) -> String {
        let lines = self.lines().flat_map(|line| [line.kind.sign(), &line.text]);
        text::digest([self.file.path.as_str()].into_iter().chain(lines))
    }

    /// Pieces of at most `limit` bytes. A hunk is divided only if it is larger than that itself.
    pub fn cut(&self, limit: usize) -> Vec<Self> {
        let spans = self.spans.iter().flat_map(|span| divide(*span, limit));
        let groups = fill(spans, limit, |span| span.lines.iter().map(shown_bytes).sum());
        groups.into_iter().map(|spans| Self { file: self.file, spans }).collect()
    }
}

fn shown_bytes(line: &Line) -> usize {
    line.text.len() + LINE_OVERHEAD
}

/// Divides at a blank line near the limit where there is one, since that is likely to be between two functions.
fn divide(span: Span<'_>, limit: usize) -> Vec<Span<'_>> {
    let (mut parts, mut rest) = (Vec::new(), span.lines);
    while !rest.is_empty() {
        let mut bytes = 0;
        let fits = |line: &&Line| {
            bytes += shown_bytes(line);
            bytes <= limit
        };
        let mut end = rest.iter().take_while(fits).count().max(1);
        if end < rest.len() {
            end = (end * 3 / 4..end).rfind(|at| rest[*at].text.trim().is_empty()).map_or(end, |blank| blank + 1);
        }
        parts.push(Span { heading: if parts.is_empty() { span.heading } else { "" }, lines: &rest[..end] });
        rest = &rest[end..];
    }
    parts
}

/// Consecutive items, in groups of at most `limit`.
pub fn fill<T>(items: impl IntoIterator<Item = T>, limit: usize, size: impl Fn(&T) -> usize) -> Vec<Vec<T>> {
    let (mut groups, mut used) = (Vec::<Vec<T>>::new(), 0);
    for item in items {
        let needed = size(&item);
        match groups.last_mut() {
            Some(group) if used + needed <= limit => group.push(item),
            _ => (used, _) = (0, groups.push(vec![item])),
        }
        used += needed;
    }
    groups
}

/// Two smaller chunks, or `None` if it is one line already.
pub fn halve<'a>(chunk: &[Piece<'a>]) -> Option<[Vec<Piece<'a>>; 2]> {
    let mut first = match chunk {
        [only] => only.cut(only.bytes() * 3 / 5),
        several => several.to_vec(),
    };
    let second = first.split_off(first.len() / 2);
    (!first.is_empty()).then_some([first, second])
}

/// Folder by folder, the riskiest first, with each test beside the file that it is named after.
pub fn arrange<'a>(files: &[&'a FileDiff]) -> Vec<&'a FileDiff> {
    let scores: Vec<_> = files.iter().map(|file| risk::score(file)).collect();
    let subjects = (0..files.len()).filter(|at| !paths::is_test(&files[*at].path));
    let subjects: HashMap<_, _> = subjects.map(|at| (subject_name(&files[at].path), at)).collect();
    let mut folder_scores = HashMap::<&str, u32>::new();
    for (file, score) in files.iter().zip(&scores) {
        let best = folder_scores.entry(paths::folder(&file.path)).or_default();
        *best = (*best).max(*score);
    }
    let mut order: Vec<_> = (0..files.len()).collect();
    order.sort_by_cached_key(|at| {
        let is_test = paths::is_test(&files[*at].path);
        let lead = *subjects.get(&subject_name(&files[*at].path)).filter(|_| is_test).unwrap_or(at);
        let folder = paths::folder(&files[lead].path);
        (Reverse(folder_scores[folder]), folder, Reverse(scores[lead]), lead, is_test)
    });
    order.into_iter().map(|at| files[at]).collect()
}

/// `orders` for `orders.py`, `test_orders.py`, `orders.spec.ts` and `OrdersTest.java`.
fn subject_name(path: &str) -> String {
    let stem = paths::file_name(path).split('.').next().unwrap_or_default().to_lowercase();
    let stem = ["tests", "test", "spec"].iter().fold(stem.as_str(), |stem, word| stem.trim_end_matches(word));
    stem.trim_start_matches("test_").trim_matches('_').to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::diff::{Content, Hunk, LineKind, Status};

    fn file(path: &str, hunks: &[Vec<usize>]) -> FileDiff {
        let line = |width: &usize| Line { kind: LineKind::Added, number: 1, text: "x".repeat(*width) };
        let hunks =
            hunks.iter().map(|widths| Hunk { heading: String::new(), lines: widths.iter().map(line).collect() });
        FileDiff { path: path.into(), status: Status::Added, content: Content::Text, hunks: hunks.collect() }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn cutting_keeps_every_line_once_and_in_order(
            hunks in prop::collection::vec(prop::collection::vec(0..60usize, 1..40), 1..6),
            limit in 70..900usize,
        ) {
            let file = file("", &hunks);
            let pieces = Piece::whole(&file).cut(limit);
            prop_assert!(pieces.iter().all(|piece| piece.bytes() <= limit));
            prop_assert!(pieces.iter().flat_map(Piece::lines).eq(file.lines()));
        }
    }

    #[test]
    fn risky_folders_come_first_and_tests_follow_their_subject() {
        let paths = ["README.md", "lib/colours.py", "tests/test_login.py", "web/auth/login.py", "web/auth/form.py"];
        let files = paths.map(|path| file(path, &[vec![1]]));
        let arranged: Vec<_> = arrange(&files.each_ref()).iter().map(|file| file.path.as_str()).collect();
        assert_eq!(
            arranged,
            ["web/auth/login.py", "tests/test_login.py", "web/auth/form.py", "lib/colours.py", "README.md"]
        );
    }
}
