//! Runs the rules on one changed file, and keeps what is new, not silenced and not a repeat.

use std::collections::HashSet;

use super::{
    Checked, Remark,
    introduced::Sides,
    rules::{self, Hit, Rule},
    suppression,
    syntax::Unparsed,
};
use crate::{
    domain::{
        diff::{FileDiff, Status},
        finding::{Category, Finding},
        paths,
        text::{self, listed},
    },
    skills::Skill,
};

/// Code that runs once, by hand or at build time, where only security findings are worth a comment.
const ONE_OFF_FOLDERS: &str =
    "migrations migration migrate seeds seeders examples example scripts script release extra benches benchmarks docs";
const MOST_FINDINGS_PER_FILE: usize = 200;

pub fn check_file(rules: &[(&Skill, &Rule)], file: &FileDiff, source: Option<&str>) -> Checked {
    let (path, mut checked) = (file.path.as_str(), Checked::default());
    let (is_test, is_one_off) = (
        paths::is_test(path),
        paths::folder(path).split(['/', '_', '-']).any(|folder| listed(ONE_OFF_FOLDERS, folder)),
    );
    let mut applies = |skill: &Skill, rule: &Rule| {
        let is_held_to_it =
            rule.metadata.in_tests || !(is_test || is_one_off && skill.header.category == Category::Performance);
        is_held_to_it && rule.covers(path).map_err(|problem| checked.problems.insert(problem)) == Ok(true)
    };
    let mut applying = Vec::with_capacity(rules.len());
    for of_one_skill in rules.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
        let is_covered = of_one_skill[0].0.covers(path);
        applying.extend(of_one_skill.iter().map(|(skill, rule)| (is_covered && applies(skill, rule)).then_some(*rule)));
    }
    let of_patch = rules::scan_patch(&applying, file);
    let whole = source.and_then(|source| Sides::whole(file, source));
    let is_excerpt = whole.is_none() && file.status != Status::Added;
    checked.excerpted.extend((is_excerpt && super::has_syntax(path)).then(|| file.path.clone()));
    for sides in whole.map_or_else(|| file.hunks.iter().map(Sides::excerpt).collect(), |whole| vec![whole]) {
        let reason = match check_stretch(rules, &applying, (file, &of_patch), &sides, is_excerpt, &mut checked) {
            Ok(()) => continue,
            Err(Unparsed::TooDeep) => "too deeply nested for rules",
            Err(Unparsed::TooSlow) => "too slow for rules",
        };
        checked.unread.push((file.path.clone(), reason));
        break;
    }
    if checked.findings.len() > MOST_FINDINGS_PER_FILE {
        checked.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        checked.findings.truncate(MOST_FINDINGS_PER_FILE);
        checked.unread.push((file.path.clone(), "too many findings to list"));
    }
    checked
}

fn check_stretch(
    rules: &[(&Skill, &Rule)],
    applying: &[Option<&Rule>],
    (file, of_patch): (&FileDiff, &[Hit]),
    sides: &Sides<'_>,
    is_excerpt: bool,
    checked: &mut Checked,
) -> Result<(), Unparsed> {
    let (scan, offset) = (rules::scan(applying, &file.path, &sides.after, is_excerpt)?, sides.first_line - 1);
    checked.problems.extend(scan.problems.iter().map(|(at, problem)| format!("`{}`: {problem}", rules[*at].0.name)));
    let lines: Vec<_> = sides.after.lines().collect();
    let line = |number: u32| lines.get(number.checked_sub(sides.first_line)? as usize).copied();
    let mut hits: Vec<_> =
        scan.hits.into_iter().map(|hit| Hit { lines: (hit.lines.0 + offset, hit.lines.1 + offset), ..hit }).collect();
    if !hits.is_empty() && !sides.before.is_empty() {
        // The old side is parsed only for a file that has hits, and run only with the rules that gave them.
        let fired: HashSet<_> = hits.iter().map(|hit| &hit.rule).collect();
        let fired: Vec<_> = applying.iter().map(|rule| rule.filter(|rule| fired.contains(&rule.id))).collect();
        let before = rules::scan(&fired, &file.path, &sides.before, is_excerpt).unwrap_or_default().hits;
        hits = sides.new_among(hits, before);
    }
    // Where another rule has more to say about the line, this would only repeat it.
    let is_first = |stripped: &&Hit| {
        line(stripped.lines.0).is_some()
            && !hits.iter().any(|hit| hit.certain && hit.lines.0.abs_diff(stripped.lines.0) <= 3)
    };
    let stripped: Vec<_> =
        of_patch.iter().filter(is_first).map(|hit| Hit { about: hit.about - offset, ..hit.clone() }).collect();
    hits.extend(stripped);
    let directives = |hit: &Hit| {
        let at = |at: u32| suppression::silencing_line(&hit.rule, at, line(at), line(at - 1));
        [hit.lines.0, hit.about + offset].into_iter().filter_map(at).collect::<Vec<_>>()
    };
    let mut silenced = HashSet::new();
    for hit in hits.extract_if(.., |hit| !directives(hit).is_empty()).collect::<Vec<_>>() {
        if checked.silenced.len() >= MOST_FINDINGS_PER_FILE {
            checked.unread.push((file.path.clone(), "too many findings to list"));
            break;
        }
        let is_new = directives(&hit).iter().all(|at| file.adds(*at));
        if hit.certain && is_new && silenced.insert((hit.rule.clone(), hit.about)) {
            let (skill, rule) = rules[hit.form];
            checked.silenced.push(finding(skill, rule, &file.path, &hit, line(hit.lines.0).unwrap_or_default()));
        }
    }
    hits.sort_by_key(|hit| (!hit.certain, hit.lines));

    let (mut said, mut said_lines) = (HashSet::new(), HashSet::new());
    for hit in hits {
        let (skill, rule) = rules[hit.form];
        // One fault can show as a string where it is built and again where it is run, or as several calls in one loop.
        let topic = if hit.certain { rule.id.as_str() } else { skill.name.as_str() };
        let is_repeat = said.contains(&(topic, hit.about)) || said_lines.contains(&(topic, hit.lines.0));
        for topic in [rule.id.as_str(), skill.name.as_str()] {
            said.insert((topic, hit.about));
            said_lines.insert((topic, hit.lines.0));
        }
        match (is_repeat, hit.certain) {
            (true, _) => {}
            (_, true) => {
                checked.findings.push(finding(skill, rule, &file.path, &hit, line(hit.lines.0).unwrap_or_default()))
            }
            (_, false) => {
                let text = format!("Lead, which may be wrong: {}", hit.title);
                checked.remarks.push(Remark {
                    path: file.path.clone(),
                    lines: hit.lines,
                    category: skill.header.category,
                    text,
                });
            }
        }
    }
    checked.remarks.extend(scan.measures.into_iter().filter(|_| !is_excerpt).map(|measure| {
        let (name, length) = (measure.name, measure.lines.1 - measure.lines.0 + 1);
        let text = format!("Fact: `{name}` has {length} lines and a cyclomatic complexity of {}", measure.complexity);
        Remark { path: file.path.clone(), lines: measure.lines, category: Category::Style, text }
    }));
    Ok(())
}

fn finding(skill: &Skill, rule: &Rule, path: &str, hit: &Hit, line: &str) -> Finding {
    Finding {
        id: String::new(),
        path: path.to_owned(),
        line: hit.lines.0,
        end_line: hit.lines.1,
        severity: rule.severity,
        category: skill.header.category,
        skill: skill.name.clone(),
        rule: Some(rule.id.clone()),
        version: rule
            .metadata
            .version
            .as_ref()
            .map(|version| version.to_string().replace('"', ""))
            .or(skill.header.version.clone()),
        title: text::one_line(&hit.title),
        detail: rule.note.clone(),
        suggestion: None,
        evidence: line.trim().to_owned(),
        verified: None,
        replacement: None,
    }
}
