//! Gathers a pull request's findings so far: from the database, from our own comments, and from resolved threads.

use std::collections::HashSet;

use super::{Publisher, marker::Kind};
use crate::{
    domain::{
        history::{Inline, Means, State, Tracked},
        pull::User,
    },
    forge::{self, Pull, Resolution, Thread},
};

pub struct Recalled {
    pub findings: Vec<Tracked>,
    /// Ours and other people's.
    pub threads: Vec<Thread>,
}

/// The finding as it was when its thread was last written. Anyone can copy a marker, so the author must match too.
pub fn finding_of(thread: &Thread, me: &User) -> Option<Tracked> {
    thread.first.is_by(me).then(|| Kind::Finding.unpack(&thread.first.body).pop()).flatten()
}

impl Publisher<'_> {
    /// `stored` is `None` if the database has never heard of the pull request.
    pub async fn recall(&self, pull: &Pull, stored: Option<Vec<Tracked>>) -> forge::Result<Recalled> {
        let (is_known, mut findings) = (stored.is_some(), stored.unwrap_or_default());
        let summaries = async { if pull.comments == Some(0) { Ok(Vec::new()) } else { self.summaries().await } };
        let (summaries, threads) = tokio::try_join!(summaries, self.threads_if_any(pull, &findings))?;
        if summaries.is_empty() && threads.is_empty() {
            return Ok(Recalled { findings, threads });
        }
        let me = self.forge.me().await?;
        let ours: Vec<_> = threads.iter().filter_map(|thread| Some((finding_of(thread, me)?, thread))).collect();

        let mut ids: HashSet<_> = findings.iter().map(|tracked| tracked.finding.id.clone()).collect();
        let in_summary = summaries.iter().flat_map(|summary| Kind::History.unpack(&summary.body));
        for mut marked in in_summary.chain(ours.iter().map(|(marked, _)| marked.clone())) {
            if let State::Dismissed { means, by } = &mut marked.state {
                *means = if *means == Means::Command { Means::Marker } else { *means };
                // The database would have it if it were true, so a marker may have been edited to pass the status.
                by.take_if(|_| is_known);
            }
            findings.extend(ids.insert(marked.finding.id.clone()).then_some(marked));
        }
        for tracked in &mut findings {
            if let Some((_, thread)) = ours.iter().find(|(marked, _)| marked.finding.id == tracked.finding.id) {
                tracked.inline = Inline::Posted;
                self.heed(pull, tracked, &thread.resolution, me).await?;
            }
        }
        Ok(Recalled { findings, threads })
    }

    pub(super) async fn threads_if_any(&self, pull: &Pull, findings: &[Tracked]) -> forge::Result<Vec<Thread>> {
        match pull.review_comments == Some(0) && findings.iter().all(|tracked| tracked.inline != Inline::Posted) {
            true => Ok(Vec::new()),
            false => self.forge.threads(self.pull).await,
        }
    }

    /// A maintainer dismisses a finding by resolving its thread, and takes that back by reopening it.
    async fn heed(&self, pull: &Pull, tracked: &mut Tracked, resolution: &Resolution, me: &User) -> forge::Result<()> {
        match resolution {
            Resolution::Unresolved => {
                tracked.heeded_resolver = None;
                if tracked.is_dismissed_by(Means::Thread) {
                    tracked.state = State::Open;
                }
            }
            Resolution::Resolved(Some(person))
                if !person.is(me) && !person.is_bot() && tracked.heeded_resolver != Some(person.id) =>
            {
                if tracked.is_open() {
                    match self.forge.is_maintainers_resolution((self.pull, pull), person).await {
                        Err(error) if error.may_pass() => return Err(error),
                        Ok(true) => tracked.state = State::Dismissed { means: Means::Thread, by: Some(person.clone()) },
                        _ => return Ok(()),
                    }
                }
                tracked.heeded_resolver = Some(person.id);
            }
            _ => {}
        }
        Ok(())
    }
}
