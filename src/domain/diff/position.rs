//! A place in a diff that a forge will take a comment on.

use super::{FileDiff, LineKind, Status};

#[derive(Debug, Clone, PartialEq)]
pub struct Position {
    pub path: String,
    pub old_path: String,
    /// On the new side. Both are in one hunk.
    pub first_line: u32,
    pub line: u32,
    /// Of `line`, if the change leaves it as it was.
    pub old_line: Option<u32>,
}

impl FileDiff {
    /// The lines `first` to `last` if they are wanted `whole`, else the first of them that is added, or else shown.
    pub fn position(&self, first: u32, last: u32, whole: bool) -> Option<Position> {
        let mut growth = 0;
        for hunk in &self.hunks {
            let mut shown = Vec::new();
            for line in &hunk.lines {
                if line.kind != LineKind::Removed && (first..=last).contains(&line.number) {
                    let old_line = line.number.checked_add_signed(-growth).filter(|_| line.kind == LineKind::Context);
                    shown.push((line.number, old_line));
                }
                growth += i32::from(line.kind == LineKind::Added) - i32::from(line.kind == LineKind::Removed);
            }
            let chosen = match whole {
                true => shown.last().filter(|_| shown.len() as u32 == last - first + 1),
                false => shown.iter().find(|(_, old_line)| old_line.is_none()).or(shown.first()),
            };
            if let Some(&(line, old_line)) = chosen {
                let (path, old_path) = (self.path.clone(), self.old_path().to_owned());
                return Some(Position { path, old_path, first_line: if whole { first } else { line }, line, old_line });
            }
        }
        None
    }

    pub fn old_path(&self) -> &str {
        match &self.status {
            Status::Moved { from } => from,
            _ => &self.path,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::domain::diff::Diff;

    #[test]
    fn a_position_is_in_the_diff_and_knows_an_unchanged_lines_old_number() {
        let text = "--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,4 @@\n a\n+b\n+c\n d\n@@ -20,3 +22,2 @@\n e\n-f\n g\n";
        let file = Diff::parse(text.as_bytes()).unwrap().files.remove(0);
        let at = |first, last, whole| file.position(first, last, whole).map(|p| (p.first_line, p.line, p.old_line));
        assert_eq!(at(1, 4, false), Some((2, 2, None)));
        assert_eq!(at(2, 4, true), Some((2, 4, Some(2))));
        assert_eq!(at(23, 23, false), Some((23, 23, Some(22))));
        assert_eq!([at(10, 10, false), at(4, 22, true)], [None, None]);
    }
}
