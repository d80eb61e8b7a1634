//! What becomes of an earlier finding that this review did not report. Silence alone closes nothing.

use std::sync::Arc;

use super::locate::{self, Place};
use crate::{
    checks::Checked,
    domain::{
        diff::{Content, FileDiff},
        history::{State, Tracked},
        paths,
        policy::Policy,
    },
    review::filter::LeftOut,
    skills::Skill,
    source::Change,
};

/// How far this review got.
pub struct Reach<'a> {
    pub change: &'a Change,
    pub left_out: &'a [Option<LeftOut>],
    pub checked: &'a Checked,
    pub skills: &'a [Arc<Skill>],
    /// Every rule and script ran, on the whole diff.
    pub rules_finished: bool,
    /// So did every sub-agent.
    pub agents_finished: bool,
}

impl Reach<'_> {
    /// `Open` if it still stands.
    pub async fn fate(&self, earlier: &Tracked, place: Option<&Place<'_>>, policy: &Policy) -> State {
        let finding = &earlier.finding;
        let files = || self.change.diff.files.iter().zip(self.left_out.iter().copied());
        let path = place.map_or(&finding.path, |place| &place.file.path);
        let file =
            files().find(|(file, _)| file.path == *path).or_else(|| files().find(|(file, _)| file.old_path() == path));
        let is_unwanted = policy.turns_off_rule_of(finding) || policy.is_too_minor(finding);
        if is_unwanted || file.is_some_and(|(_, why)| why == Some(LeftOut::Ignored)) {
            return State::Withdrawn;
        }
        if !self.rules_finished || file.is_some_and(|(file, _)| file.content != Content::Text) {
            return State::Open;
        }
        let is_still_sought = match &finding.rule {
            Some(rule) => self.checked.rule_ids.contains(&rule.to_lowercase()),
            None => self.skills.iter().any(|skill| skill.name == finding.skill),
        };
        if !is_still_sought {
            return State::Withdrawn;
        }
        let (path, why) = file.map_or((path, None), |(file, why)| (&file.path, why));
        let was_read = match why {
            Some(LeftOut::NeverSend | LeftOut::NoSkill) => finding.rule.is_some(),
            // Most rules pass tests over, so moving a file among them fixes nothing.
            None if finding.rule.is_some() && place.is_some() && paths::is_test(path) => {
                return if policy.blocks(finding) { State::Open } else { State::Withdrawn };
            }
            why => matches!(why, None | Some(LeftOut::Deleted | LeftOut::NoLinesChanged)),
        };
        let stands = match finding.rule {
            Some(_) if self.checked.unread.iter().any(|(unread, _)| unread == path) => true,
            Some(_) => place.is_some() && (!was_read || self.checked.excerpted.contains(path)),
            None => place.is_some() || !self.agents_finished,
        };
        match (stands, was_read) {
            (true, _) => State::Open,
            (false, false) => State::Withdrawn,
            (false, true) if place.is_some() => State::Fixed,
            (false, true) => self.once_out_of_the_diff(earlier, file.map(|(file, _)| file)).await,
        }
    }

    /// Code also leaves a diff when the base takes it in, which fixes nothing.
    async fn once_out_of_the_diff(&self, earlier: &Tracked, file: Option<&FileDiff>) -> State {
        let Some(head) = self.change.head.as_ref().filter(|_| earlier.trace.is_added) else { return State::Fixed };
        match head.read(file.map_or(&earlier.finding.path, |file| &file.path)).await {
            Ok(Some(source)) if locate::is_in_text(earlier, &source) => State::Withdrawn,
            Ok(_) => State::Fixed,
            Err(_) => State::Open,
        }
    }
}
