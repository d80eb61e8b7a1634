//! A change as someone else's model may see it.

use super::{
    Reviewer, compute,
    filter::{self, LeftOut},
};
use crate::{
    domain::{diff::FileDiff, policy::Policy},
    source::Change,
    tools::NeverSend,
};

pub struct Shared {
    /// Masked, and with only the files that a review would read, and the deleted and oversized ones.
    pub change: Change,
    /// Each with the reason.
    pub left_out: Vec<(FileDiff, &'static str)>,
}

impl Reviewer {
    pub async fn share(&self, mut change: Change, policy: &Policy) -> Shared {
        let mut reasons = filter::left_out(&change.diff, policy);
        compute::mask(&mut change, &reasons, &self.masker).await;
        let never_send = NeverSend::new(&self.settings.never_send, &change.diff);
        for (file, reason) in change.diff.files.iter().zip(&mut reasons) {
            let is_shown = |why: &LeftOut| {
                matches!(why, LeftOut::Deleted | LeftOut::Oversized)
                    && !file.hunks.is_empty()
                    && !filter::has_endless_line(file)
            };
            *reason = if never_send.matches(&file.path) {
                Some(LeftOut::NeverSend)
            } else {
                reason.filter(|why| !is_shown(why))
            };
        }
        let (files, mut left_out) = (std::mem::take(&mut change.diff.files), Vec::new());
        for (file, reason) in files.into_iter().zip(reasons) {
            match reason {
                Some(why) => left_out.push((file, why.reason())),
                None => change.diff.files.push(file),
            }
        }
        Shared { change, left_out }
    }
}
