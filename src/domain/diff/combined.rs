//! `git show` prints a merge as a combined diff, with a column for each parent.

/// The same section as an ordinary diff against the first parent.
pub fn against_first_parent(section: &str) -> String {
    let mut hunks = section.split("\n@@@");
    let header = hunks.next().unwrap_or_default();
    let path = header.lines().next().and_then(|line| line.splitn(3, ' ').nth(2)).unwrap_or_default();
    let mut plain = format!("diff --git {path} {path}\n");
    let kept = ["--- ", "+++ ", "Binary files "];
    plain.extend(header.lines().filter(|l| kept.iter().any(|k| l.starts_with(k))).flat_map(|line| [line, "\n"]));
    for hunk in hunks {
        let mut lines = hunk.lines();
        let ranges: Vec<_> = lines.next().unwrap_or_default().split(' ').skip(1).collect();
        let parents = ranges.iter().take_while(|range| range.starts_with('-')).count();
        let (old, new) = (ranges.first().unwrap_or(&""), ranges.get(parents).unwrap_or(&""));
        plain += &format!("@@ {old} {new} @@\n");
        for (columns, text) in lines.filter_map(|line| line.split_at_checked(parents)) {
            let only_in_another_parent = columns.starts_with(' ') && columns.contains('-');
            if !only_in_another_parent && !columns.starts_with('\\') {
                plain.extend([columns.get(..1).unwrap_or_default(), text, "\n"]);
            }
        }
    }
    plain
}
