//! Joins this review's findings to the pull request's earlier ones, so that each keeps one id and has one state.

mod dismissals;
mod fate;
mod locate;
mod pair;

use std::{cmp::Reverse, collections::HashSet};

pub use fate::Reach;
use locate::{Locator, Place};

use super::{Options, Shared, merge};
use crate::domain::{
    finding::{self, DESCRIPTION, Finding},
    history::{Inline, Means, State, Tracked},
    report::Report,
};

/// Of a pull request with more, the least severe are reported but not remembered.
const MOST_REMEMBERED: usize = 1000;

pub struct Followed<'a> {
    pub now: Tracked,
    pub before: Option<&'a Tracked>,
    /// Its code is in this diff, at the lines that it names.
    pub is_in_place: bool,
}

/// Most severe first.
pub async fn follow<'a>(
    found: Vec<Finding>,
    reach: &Reach<'_>,
    options: &'a Options<'_>,
    report: &mut Report,
) -> Vec<Followed<'a>> {
    let (earlier, files) = (&options.earlier, &reach.change.diff.files);
    let all = found.iter().chain(&reach.checked.silenced).chain(earlier.iter().map(|earlier| &earlier.finding));
    let locator = Locator::new(files, all);
    let is_wanted = |finding: &Finding| !options.policy.turns_off_rule_of(finding);
    let mut found = merge::merge(found.into_iter().filter(is_wanted).collect());
    let mut silenced: Vec<_> = reach.checked.silenced.iter().filter(|it| is_wanted(it)).cloned().collect();
    let by_comment = State::Dismissed { means: Means::Suppression, by: None };
    let mut sightings = sight(&mut found, State::Open, &locator, report);
    sightings.extend(sight(&mut silenced, by_comment, &locator, report));

    let places = locator.locate(earlier);
    let pairs = pair::pair(&sightings, earlier, &places);
    let paired: HashSet<_> = pairs.iter().flatten().copied().collect();
    let mut ids: HashSet<_> = earlier.iter().map(|earlier| earlier.finding.id.clone()).collect();
    let mut followed = Vec::new();
    for (mut now, was) in sightings.into_iter().zip(pairs) {
        match was {
            Some(was) => carry_on(&mut now, &earlier[was], places[was].as_ref(), &locator),
            None => {
                while !ids.insert(now.finding.id.clone()) {
                    now.finding.id = finding::short_digest([&now.finding.id]);
                }
            }
        }
        let before = was.map(|was| &earlier[was]);
        if options.policy.is_too_minor(&now.finding) {
            report.dropped.minor += 1;
            let Some(before) = before else { continue };
            now.state = if before.is_open() { State::Withdrawn } else { before.state.clone() };
        }
        followed.push(Followed { is_in_place: !options.policy.is_too_minor(&now.finding), now, before });
    }
    for (at, (before, place)) in earlier.iter().zip(&places).enumerate() {
        if !paired.contains(&at) {
            followed.push(unreported(before, place.as_ref(), &locator, reach, options).await);
        }
    }

    for each in
        followed.iter_mut().filter(|each| each.now.is_open() || each.is_in_place && each.now.state.is_standing())
    {
        if dismissals::apply(each, options) {
            let id = &each.now.finding.id;
            report
                .notes
                .push(format!("Finding `{id}` blocks the merge, so someone other than its author must dismiss it."));
        }
        let Finding { path, line, end_line, replacement, .. } = &each.now.finding;
        let mut own = files.iter().filter(|file| each.is_in_place && file.path == *path && path != DESCRIPTION);
        each.now.position = own.find_map(|file| file.position(*line, *end_line, replacement.is_some()));
    }
    followed.sort_by_cached_key(|each| {
        let Finding { severity, path, line, id, .. } = &each.now.finding;
        (Reverse(*severity), path.clone(), *line, id.clone())
    });
    followed
}

/// Fills in the report's findings and history.
pub fn conclude(followed: Vec<Followed<'_>>, report: &mut Report) {
    let is_declined =
        |now: &Tracked| matches!(now.state, State::Dismissed { means, .. } if means != Means::Suppression);
    report.dropped.dismissed = followed.iter().filter(|each| each.is_in_place && is_declined(&each.now)).count();
    report.history = followed.into_iter().map(|each| each.now).collect();
    report.findings = report.history.iter().filter(|now| now.is_open()).map(|now| now.finding.clone()).collect();
    if report.history.len() > MOST_REMEMBERED {
        report.history.sort_by_key(|now| (now.inline != Inline::Posted, !now.state.is_standing()));
        report.history.truncate(MOST_REMEMBERED);
    }
}

/// For a commit that was merged unreviewed: an open finding whose code it no longer adds counts as fixed.
pub fn close_those_gone(history: &mut [Tracked], Shared { change, left_out }: &Shared) {
    let places = Locator::new(&change.diff.files, history.iter().map(|tracked| &tracked.finding)).locate(history);
    for (tracked, place) in history.iter_mut().zip(places) {
        if tracked.is_open()
            && tracked.trace.is_added
            && place.is_none()
            && left_out.iter().all(|(file, _)| file.path != tracked.finding.path)
        {
            tracked.state = State::Fixed;
        }
    }
}

fn sight(findings: &mut Vec<Finding>, state: State, locator: &Locator<'_>, report: &Report) -> Vec<Tracked> {
    let codes = finding::assign_ids(findings);
    let track = |(finding, code): (Finding, String)| Tracked {
        fingerprint: finding.id.clone(),
        state: state.clone(),
        trace: locator.trace(&finding, code),
        commit: report.commit.clone(),
        inline: Inline::Due,
        is_gone: false,
        heeded_resolver: None,
        position: None,
        finding,
    };
    findings.drain(..).zip(codes).map(track).collect()
}

/// Makes a sighting the next chapter of an earlier finding.
fn carry_on(now: &mut Tracked, before: &Tracked, place: Option<&Place<'_>>, locator: &Locator<'_>) {
    (now.inline, now.heeded_resolver) = (before.inline, before.heeded_resolver);
    now.finding.id = before.finding.id.clone();
    // While its code is unchanged, a model's second thoughts neither move a finding nor make it milder.
    let Some(place) = place.filter(|_| before.state.is_standing()) else { return };
    now.finding.severity = now.finding.severity.max(before.finding.severity);
    if now.finding.rule.is_none() && now.finding.evidence != before.finding.evidence {
        let Tracked { finding, trace, .. } = moved(before, place, locator);
        let Finding { line, end_line, evidence, .. } = finding;
        now.finding = Finding { line, end_line, evidence, replacement: None, ..now.finding.clone() };
        now.trace = trace;
    }
}

fn moved(before: &Tracked, place: &Place<'_>, locator: &Locator<'_>) -> Tracked {
    let mut now = before.clone();
    (now.finding.path, now.finding.line, now.finding.end_line) = (place.file.path.clone(), place.line, place.end_line);
    now.trace = locator.trace(&now.finding, before.trace.code.clone());
    now
}

async fn unreported<'a>(
    before: &'a Tracked,
    place: Option<&Place<'_>>,
    locator: &Locator<'_>,
    reach: &Reach<'_>,
    options: &Options<'_>,
) -> Followed<'a> {
    let mut now = place.map_or_else(|| before.clone(), |place| moved(before, place, locator));
    let mut is_in_place = false;
    now.is_gone = place.is_none();
    // A model's finding whose code is back needs no second sighting, since silence would otherwise keep it closed.
    let is_back =
        before.is_gone && before.finding.rule.is_none() && place.is_some_and(|place| place.is_like(&before.trace));
    if !before.state.is_standing() && is_back && reach.fate(before, place, &options.policy).await == State::Open {
        (now.state, now.commit, is_in_place) = (State::Open, reach.change.commit.clone(), true);
    } else if before.state.is_standing() {
        match reach.fate(before, place, &options.policy).await {
            State::Open => is_in_place = place.is_some(),
            // People often resolve a thread and then push its fix. Any other dismissal said that none was needed.
            closed if before.is_open() || before.is_dismissed_by(Means::Thread) => {
                (now.state, now.commit) = (closed, reach.change.commit.clone());
            }
            _ => {}
        }
    }
    Followed { now, before: Some(before), is_in_place }
}
