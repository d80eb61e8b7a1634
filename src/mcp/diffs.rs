//! `fetch_pr_diff`. The diffs fetched last are kept, so that neither a second page nor a review fetches one again.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{Backend, tools::Target};
use crate::{
    domain::{
        diff::{self, FileDiff},
        finding::short_digest,
        text,
    },
    forge,
    review::Shared,
    source::Change,
};

/// About 10,000 tokens. Hosts warn from there, and cut a result off at 25,000.
const PAGE_BYTES: usize = 36_000;
const MOST_KEPT: usize = 4;
const KEPT_FOR: Duration = Duration::from_secs(600);
const MOST_LEFT_OUT_LISTED: usize = 200;

#[derive(Default)]
pub struct Diffs(Mutex<Vec<Arc<Fetched>>>);

pub struct Fetched {
    /// The pull request, its base and its head.
    key: String,
    at: Instant,
    /// Not masked.
    pub change: Change,
    paged: OnceCell<Paged>,
}

struct Paged {
    /// What only the first page holds.
    preface: Value,
    pages: Vec<String>,
    /// It goes in each cursor, so that pages of two diffs are never mixed.
    version: String,
}

impl Diffs {
    pub async fn fetch(&self, Target { forge, which, pull, .. }: &Target) -> anyhow::Result<Arc<Fetched>> {
        let (key, kept) = (format!("{which} {} {}", pull.base.name, pull.head.sha), || {
            self.0.lock().expect("no panic under this lock")
        });
        kept().retain(|fetched| fetched.at.elapsed() < KEPT_FOR);
        if let Some(fetched) = kept().iter().find(|fetched| fetched.key == key) {
            return Ok(fetched.clone());
        }
        let change = forge::fetch_diff(&**forge, which, pull).await?;
        if !forge.pull(which).await?.has_same_diff(pull) {
            bail!("the pull request changed while its diff was fetched; call again");
        }
        let fetched = Arc::new(Fetched { key, at: Instant::now(), change, paged: OnceCell::new() });
        let mut kept = kept();
        kept.insert(0, fetched.clone());
        kept.truncate(MOST_KEPT);
        Ok(fetched)
    }
}

impl Backend {
    pub(super) async fn fetch_pr_diff(&self, arguments: &Value) -> anyhow::Result<Value> {
        let target = self.target(arguments).await?;
        let fetched = self.diffs.fetch(&target).await?;
        let paging = async || Paged::new(self.reviewer.share(fetched.change.clone(), &target.policy).await);
        let Paged { preface, pages, version } = fetched.paged.get_or_init(paging).await;
        let page =
            match arguments["cursor"].as_str().filter(|cursor| !cursor.is_empty()).map(|cursor| cursor.split_once('-'))
            {
                None => 1,
                Some(Some((of, _))) if of != version => {
                    bail!("the pull request has changed since that cursor; start again without one")
                }
                Some(parts) => parts.and_then(|(_, page)| page.parse().ok()).unwrap_or(0),
            };
        let text =
            pages.get(usize::wrapping_sub(page, 1)).context("`cursor` must be a `next_cursor`, as it was given")?;
        let mut reply = if page == 1 { preface.clone() } else { json!({}) };
        (reply["commit"], reply["diff"]) = (target.pull.head.sha.into(), text.as_str().into());
        (reply["page"], reply["pages"]) = (page.into(), pages.len().into());
        if page < pages.len() {
            reply["next_cursor"] = format!("{version}-{}", page + 1).into();
        }
        Ok(reply)
    }
}

impl Paged {
    fn new(Shared { change: Change { diff, title, description, mut gaps, .. }, left_out }: Shared) -> Self {
        gaps.extend(
            (left_out.len() > MOST_LEFT_OUT_LISTED).then(|| format!("{} files are left out in all.", left_out.len())),
        );
        let entry = |(file, reason): &(FileDiff, &str)| match file.old_path() {
            from if from != file.path => json!({"path": file.path, "from": from, "reason": reason}),
            _ => json!({"path": file.path, "reason": reason}),
        };
        let left_out: Vec<_> = left_out.iter().take(MOST_LEFT_OUT_LISTED).map(entry).collect();
        let description = text::clip(&description.unwrap_or_default(), PAGE_BYTES / 4);
        let pages = diff::pages(&diff.files.iter().collect::<Vec<_>>(), PAGE_BYTES);
        let preface = json!({"title": title, "description": description, "left_out": left_out, "gaps": gaps});
        Self { preface, version: short_digest(&pages), pages }
    }
}
