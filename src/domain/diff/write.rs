//! Writes a diff out again, in pages that are each a whole diff.

use std::fmt::Write;

use super::{FileDiff, Line, LineKind, Status};

/// Pages of about `limit` bytes, and always at least one. A file with no hunks is left out.
pub fn pages(files: &[&FileDiff], limit: usize) -> Vec<String> {
    let (mut done, mut page) = (Vec::new(), String::new());
    for file in files {
        let (mut growth, mut has_header) = (0, false);
        for hunk in &file.hunks {
            let mut next = first_new_line(file, &hunk.lines);
            let mut rest = &hunk.lines[..];
            while !rest.is_empty() {
                // A hunk is cut only if no page could hold it whole.
                if !page.is_empty() && fitting(rest, limit.saturating_sub(page.len())) < rest.len() {
                    done.push(std::mem::take(&mut page));
                    has_header = false;
                }
                if !std::mem::replace(&mut has_header, true) {
                    header(&mut page, file);
                }
                let lines = rest.split_off(..fitting(rest, limit).max(1)).unwrap_or_default();
                let count = |unless| lines.iter().filter(|line| line.kind != unless).count() as i64;
                let (old, new) = (count(LineKind::Added), count(LineKind::Removed));
                let range = |start: i64, count: i64| format!("{},{count}", (start - i64::from(count == 0)).max(0));
                let ranges = format!("@@ -{} +{} @@ {}", range(next - growth, old), range(next, new), hunk.heading);
                let _ = writeln!(page, "{}", ranges.trim_end());
                lines.iter().for_each(|line| page.extend([line.kind.sign(), &line.text, "\n"]));
                (next, growth) = (next + new, growth + new - old);
            }
        }
    }
    done.push(page);
    done
}

/// How many of `lines` fit in `room` bytes.
fn fitting(lines: &[Line], mut room: usize) -> usize {
    lines.iter().map_while(|line| room.checked_sub(line.text.len() + 2).map(|left| room = left)).count()
}

fn first_new_line(file: &FileDiff, lines: &[Line]) -> i64 {
    match lines.iter().find(|line| line.kind != LineKind::Removed) {
        Some(line) => line.number.into(),
        None if file.hunks.len() == 1 && lines.iter().all(|line| line.number == 1) => 1,
        None => lines.first().map_or(1, |line| i64::from(line.number) + 1),
    }
}

fn header(page: &mut String, file: &FileDiff) {
    let (old, new) = (quoted("a/", file.old_path()), quoted("b/", &file.path));
    let _ = writeln!(page, "diff --git {old} {new}");
    let _ = match &file.status {
        Status::Added => writeln!(page, "new file mode 100644\n--- /dev/null\n+++ {new}"),
        Status::Deleted => writeln!(page, "deleted file mode 100644\n--- {old}\n+++ /dev/null"),
        Status::Modified => writeln!(page, "--- {old}\n+++ {new}"),
        Status::Moved { from } => {
            writeln!(
                page,
                "rename from {}\nrename to {}\n--- {old}\n+++ {new}",
                quoted("", from),
                quoted("", &file.path)
            )
        }
    };
}

/// As git quotes a path, so that a name cannot start a line of its own.
fn quoted(prefix: &str, path: &str) -> String {
    let is_special = |c: char| c.is_ascii_control() || c == '"' || c == '\\';
    let escape = |c: char| if is_special(c) { format!("\\{:03o}", u32::from(c)) } else { c.to_string() };
    match path.contains(is_special) {
        true => format!("\"{prefix}{}\"", path.chars().map(escape).collect::<String>()),
        false => format!("{prefix}{path}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::diff::Diff;

    const DIFF: &str = "diff --git a/old b.py b/new b.py\nrename from old b.py\nrename to new b.py\n--- a/old b.py\n+++ b/new b.py\n\
                        @@ -1,2 +1,4 @@ def f():\n a\n+b\n+c\n d\n@@ -20,3 +22,2 @@\n e\n-f\n g\n\
                        diff --git a/gone.py b/gone.py\ndeleted file mode 100644\n--- a/gone.py\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-x\n-y\n\
                        diff --git \"a/q\\012\" \"b/q\\012\"\nnew file mode 100644\n--- /dev/null\n+++ \"b/q\\012\"\n@@ -0,0 +1,2 @@\n+1\n+2\n";

    #[test]
    fn every_page_parses_and_together_they_hold_every_line_at_its_number() {
        let diff = Diff::parse(DIFF.as_bytes()).unwrap();
        let files: Vec<_> = diff.files.iter().collect();
        assert_eq!(pages(&files, 10_000), [DIFF]);
        let lines = |files: &[FileDiff]| {
            let numbered = |file: &FileDiff, line: &Line| {
                (file.path.clone(), line.text.clone(), (line.kind != LineKind::Removed).then_some(line.number))
            };
            files.iter().flat_map(|file| file.lines().map(move |line| numbered(file, line))).collect::<Vec<_>>()
        };
        for limit in [1, 7, 200] {
            let parsed: Vec<_> =
                pages(&files, limit).iter().flat_map(|page| Diff::parse(page.as_bytes()).unwrap().files).collect();
            assert_eq!(lines(&parsed), lines(&diff.files));
        }
    }
}
