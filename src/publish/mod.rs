//! Renders a report, and keeps it on the pull request as one comment.

pub mod inert;
pub mod sarif;
pub mod summary;
pub mod terminal;
mod wording;

use crate::{
    domain::pull::PullRef,
    forge::{self, Access, Comment, Forge, ForgeError},
    net,
    queue::{Claim, ClaimError},
};

#[derive(Debug, thiserror::Error)]
pub enum PublishError {
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Claim(#[from] ClaimError),
}

pub struct Publisher<'a> {
    pub forge: &'a dyn Forge,
    pub pull: &'a PullRef,
    /// Checked just before each write. `None` outside the service.
    pub claim: Option<&'a Claim>,
}

impl Publisher<'_> {
    /// Our summaries, oldest first. Anyone can copy the marker, so the author must match too.
    pub async fn summaries(&self) -> forge::Result<Vec<Comment>> {
        let (me, mut comments) = tokio::try_join!(self.forge.me(), self.forge.comments(self.pull))?;
        comments.retain(|c| c.user.as_ref().is_some_and(|user| user.id == me.id) && summary::is_summary(&c.body));
        Ok(comments)
    }

    /// Leaves exactly one summary, holding `body`. `found` is a recent result of [`Self::summaries`]. A write that
    /// would change nothing is skipped, unless a person `asked` for this review.
    pub async fn post(&self, mut found: Vec<Comment>, body: &str, mut asked: bool) -> Result<Comment, PublishError> {
        let (mut failures, mut may_have_doubled) = (0, false);
        let posted = loop {
            let existing = found.first();
            if let Some(same) = existing.filter(|comment| !asked && comment.body.trim() == body.trim()) {
                break same.clone();
            }
            let waiting = self.forge.turn(if existing.is_some() { Access::Edit } else { Access::Create });
            let stop = self.claim.map(|claim| claim.stop.clone()).unwrap_or_default();
            let turn = stop.run_until_cancelled(waiting).await.ok_or(ClaimError::Interrupted)??;
            self.confirm().await?;
            match self.forge.write_comment(turn, self.pull, existing.map(|comment| comment.id), body).await {
                Ok(comment) => break comment,
                Err(ForgeError::Limited(_)) => continue,
                // Someone has deleted it, or the write may have landed: either way, look before writing again.
                Err(ForgeError::NotFound(_) | ForgeError::Unavailable(_)) if failures + 1 < forge::TRIES => {
                    failures += 1;
                    (asked, may_have_doubled) = (false, may_have_doubled || existing.is_none());
                    tokio::time::sleep(net::backoff(forge::FIRST_BACKOFF, failures)).await;
                    found = self.summaries().await?;
                }
                Err(error) => return Err(error.into()),
            }
        };
        // A slow first write can land after the look that missed it.
        if may_have_doubled && found.is_empty() {
            found = self.summaries().await?;
        }
        for spare in found.iter().filter(|comment| comment.id != posted.id) {
            self.confirm().await?;
            self.forge.delete_comment(&self.pull.repo, spare.id).await?;
        }
        Ok(posted)
    }

    async fn confirm(&self) -> Result<(), ClaimError> {
        match self.claim {
            Some(claim) => claim.confirm().await,
            None => Ok(()),
        }
    }
}
