//! From a pull request to the change to review.

use std::{sync::Arc, time::Duration};

use super::{Forge, ForgeError, Pull, Result, shapes::Blob};
use crate::{
    domain::{
        policy::{Mistake, POLICY_PATH, Policy},
        pull::{PullRef, Repo, short_commit},
    },
    source::{Change, Files},
};

/// Gitea's and GitLab's diffs follow a push by a moment.
const CATCH_UP_WAITS_MS: [u64; 5] = [200, 400, 800, 1200, 2400];
/// GitHub lists no more than this many of a pull request's files.
const MOST_LISTED_FILES: usize = 3000;

/// The pull request, once its diff has caught up with its branch or plainly will not.
pub async fn settled_pull(forge: &dyn Forge, which: &PullRef) -> Result<Pull> {
    let mut pull = forge.pull(which).await?;
    for wait in CATCH_UP_WAITS_MS {
        if pull.undiffed_head.is_none() || !pull.is_open() {
            break;
        }
        tokio::time::sleep(Duration::from_millis(wait)).await;
        pull = forge.pull(which).await?;
    }
    Ok(pull)
}

/// The repository's policy on its default branch, over the operator's.
pub async fn policy_of(forge: &dyn Forge, repo: &Repo, operators: &Policy) -> Result<Policy> {
    let file = match forge.default_file(repo, POLICY_PATH).await {
        Err(ForgeError::NotFound(_)) => return Ok(operators.with(b"")),
        file => file?,
    };
    // A folder, a link and a huge file all come without content, and none must pass for an empty policy.
    let is_empty = file["size"] == 0;
    let bytes = serde_json::from_value::<Blob>(file).ok().and_then(|blob| blob.bytes().ok());
    Ok(match bytes.filter(|bytes| is_empty || !bytes.is_empty()) {
        Some(bytes) => operators.with(&bytes),
        None => {
            let mistake = Mistake { line: 1, problem: "it is not a small, regular file".into() };
            Policy { mistakes: vec![mistake], ..operators.with(b"") }
        }
    })
}

/// Fetches the diff, once. The trees of the head and the default branch come alongside.
pub async fn fetch_change(forge: &Arc<dyn Forge>, which: &PullRef, pull: &Pull) -> Result<Change> {
    let (head, policy) = files_around(forge, which, pull);
    let trees = futures::future::join_all(head.iter().chain(&policy).map(|files| files.prepare()));
    let change = tokio::join!(fetch_diff(&**forge, which, pull), trees).0?;
    Ok(Change { head, policy, ..change })
}

/// At the head, and on the default branch.
pub fn files_around(forge: &Arc<dyn Forge>, which: &PullRef, pull: &Pull) -> (Option<Arc<Files>>, Option<Arc<Files>>) {
    let at = |commit: &str| Files::of(forge.clone().source(&which.repo, commit));
    // In full, so that a tag of the same name cannot stand in for it.
    (Some(at(&pull.head.sha)), pull.base.repo.as_ref().map(|repo| at(&format!("refs/heads/{}", repo.default_branch))))
}

/// The change, without the files around it.
pub async fn fetch_diff(forge: &dyn Forge, which: &PullRef, pull: &Pull) -> Result<Change> {
    let (diff, mut gaps) = (forge.diff(which, pull).await?, Vec::new());
    if let Some(newer) = &pull.undiffed_head {
        let newer = short_commit(newer);
        gaps.push(format!(
            "The branch is at `{newer}`, but the forge's diff is still the older one. Push again to refresh it."
        ));
    }
    let listed = diff.files.len();
    if let Some(total) = pull.changed_files.filter(|total| *total > listed && listed >= MOST_LISTED_FILES) {
        gaps.push(format!(
            "The forge lists only {listed} of the {total} changed files, so {} were not read.",
            total - listed
        ));
    }
    if let Some(most) = pull.cut_off_at().filter(|most| listed <= *most) {
        gaps.push(format!("The forge cut the change off after {most} files, so the rest were not read."));
    }
    let (title, description) = (pull.title.clone(), Some(pull.body.clone().unwrap_or_default()));
    let (commit, is_from_a_fork) = (Some(pull.head.sha.clone()), pull.may_be_an_outsiders());
    Ok(Change { diff, commit, title, description, is_from_a_fork, gaps, ..Change::default() })
}
