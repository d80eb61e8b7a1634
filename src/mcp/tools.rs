//! Carries out the tools.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use rmcp::{
    ErrorData, RoleServer,
    model::{CallToolRequestParams, CallToolResult, ContentBlock, ProgressNotificationParam},
    service::RequestContext,
};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Backend, Reply};
use crate::{
    agent::Budget,
    domain::{
        diff::{self, Diff},
        policy::Policy,
        pull::{PullRef, Repo},
        report::Report,
    },
    forge::{self, Forge, Pull},
    publish::{Publisher, markdown, marker::Kind},
    review::{Options, Progress, Shared},
    source::Change,
    store::{dismissals, pulls},
    telemetry,
};

/// About 10,000 tokens. Hosts warn from there, and cut a result off at 25,000.
const PAGE_BYTES: usize = 36_000;
const DIFFS_KEPT: usize = 4;
const MOST_LEFT_OUT_LISTED: usize = 200;
const MAX_COMMENT_CHARS: usize = 60_000;

pub struct PagedDiff {
    /// The pull request, its base and its head.
    key: String,
    /// What only the first page holds.
    preface: Value,
    pages: Vec<String>,
}

type Request = RequestContext<RoleServer>;

struct Target {
    forge: Arc<dyn Forge>,
    which: PullRef,
    pull: Pull,
    policy: Policy,
}

impl Backend {
    /// A failure is a result with `isError`, so that the host's model can read it and mend its call.
    pub(super) async fn call(&self, request: CallToolRequestParams, context: &Request) -> Reply<CallToolResult> {
        let arguments = Value::from(request.arguments.unwrap_or_default());
        let stoppable = async |work| context.ct.run_until_cancelled(work).await.context("cancelled")?;
        let result = match &*request.name {
            "fetch_pr_diff" => stoppable(self.fetch_pr_diff(&arguments)).await.map(CallToolResult::structured),
            "review_pr" => self.review_pr(&arguments, context).await,
            "review_diff" => self.review_diff(&arguments, context).await,
            "comment_on_pr" => self.comment_on_pr(&arguments).await.map(CallToolResult::structured),
            _ => return Err(ErrorData::invalid_params("there is no such tool", None)),
        };
        let describe = |error: anyhow::Error| ContentBlock::text(self.reviewer.masker.mask(&format!("{error:#}")));
        Ok(result.unwrap_or_else(|error| CallToolResult::error(vec![describe(error)])))
    }

    async fn target(&self, arguments: &Value) -> anyhow::Result<Target> {
        let (name, number) = (text(arguments, "repo")?.trim(), &arguments["pr_number"]);
        let number = number.as_u64().or_else(|| number.as_str()?.trim_start_matches(['#', '!']).parse().ok());
        let number = number.filter(|number| *number > 0).context("`pr_number` is required, as a number above 0")?;
        let mut kinds: Vec<_> = self.forges.keys().copied().collect();
        kinds.sort_by_key(|kind| kind.name());
        let repo = match kinds[..] {
            _ if name.contains("://") => bail!("`repo` is owner/name, not an address"),
            _ if name.contains(':') => name.parse(),
            [only] => Repo::new(only, name),
            [] => bail!("no forge is set up; set TERCET_GITHUB_TOKEN, or the same for GITEA or GITLAB"),
            [first, ..] => bail!("several forges are set up, so say which, as in {first}:{name}"),
        };
        let which = PullRef { repo: repo.map_err(anyhow::Error::msg)?, number };
        let not_set_up = || anyhow!("{} is not set", which.repo.forge.variable("TOKEN"));
        let forge = self.forges.get(&which.repo.forge).ok_or_else(not_set_up)?;
        if !self.repositories.includes(&which.repo) {
            bail!("{} is not in TERCET_REPOSITORIES", which.repo);
        }
        let (forge, operators) = (forge.to(&which.repo), &self.reviewer.settings.policy);
        let (pull, policy) =
            tokio::try_join!(forge::settled_pull(&*forge, &which), forge::policy_of(&*forge, &which.repo, operators))?;
        Ok(Target { forge, which, pull, policy })
    }

    async fn fetch_pr_diff(&self, arguments: &Value) -> anyhow::Result<Value> {
        let target = self.target(arguments).await?;
        let (commit, diff) = (&target.pull.head.sha, self.paged_diff(&target).await?);
        // The cursor names the diff that it is of, so that pages of two commits are never mixed.
        let version = crate::domain::finding::short_digest([&diff.key]);
        let page =
            match arguments["cursor"].as_str().filter(|cursor| !cursor.is_empty()).map(|cursor| cursor.split_once('-'))
            {
                None => 1,
                Some(Some((of, _))) if of != version => {
                    bail!("the pull request has changed since that cursor; start again without one")
                }
                Some(parts) => parts.and_then(|(_, page)| page.parse().ok()).unwrap_or(0),
            };
        let text = diff
            .pages
            .get(usize::wrapping_sub(page, 1))
            .context("`cursor` must be a `next_cursor`, as it was given")?;
        let mut reply = if page == 1 { diff.preface.clone() } else { json!({}) };
        (reply["commit"], reply["diff"]) = (commit.as_str().into(), text.as_str().into());
        (reply["page"], reply["pages"]) = (page.into(), diff.pages.len().into());
        if page < diff.pages.len() {
            reply["next_cursor"] = format!("{version}-{}", page + 1).into();
        }
        Ok(reply)
    }

    async fn paged_diff(&self, Target { forge, which, pull, policy }: &Target) -> anyhow::Result<Arc<PagedDiff>> {
        let (key, kept) = (format!("{which} {} {}", pull.base.name, pull.head.sha), || {
            self.diffs.lock().expect("no panic under this lock")
        });
        if let Some(diff) = kept().iter().find(|diff| diff.key == key) {
            return Ok(diff.clone());
        }
        let Shared { change, left_out } =
            self.reviewer.share(forge::fetch_diff(&**forge, which, pull).await?, policy).await;
        let (files, mut gaps): (Vec<_>, _) = (change.diff.files.iter().collect(), change.gaps);
        gaps.extend(
            (left_out.len() > MOST_LEFT_OUT_LISTED).then(|| format!("{} files are left out in all.", left_out.len())),
        );
        let left_out =
            left_out.iter().take(MOST_LEFT_OUT_LISTED).map(|(path, reason)| json!({"path": path, "reason": reason}));
        let description = crate::domain::text::clip(&change.description.unwrap_or_default(), PAGE_BYTES / 4);
        let preface = json!({"title": change.title, "description": description, "left_out": left_out.collect::<Vec<_>>(), "gaps": gaps});
        let diff = Arc::new(PagedDiff { key, preface, pages: diff::pages(&files, PAGE_BYTES) });
        if diff.pages.len() > 1 {
            let mut kept = kept();
            kept.insert(0, diff.clone());
            kept.truncate(DIFFS_KEPT);
        }
        Ok(diff)
    }

    /// On the service it spends the same budgets as a job, and knows the same results, findings and dismissals.
    async fn review_pr(&self, arguments: &Value, context: &Request) -> anyhow::Result<CallToolResult> {
        let fetching = async {
            let target = self.target(arguments).await?;
            anyhow::Ok((forge::fetch_change(&target.forge, &target.which, &target.pull).await?, target))
        };
        let (change, Target { forge, which, pull, policy }) =
            context.ct.run_until_cancelled(fetching).await.context("cancelled")??;
        let Some(accounts) = &self.accounts else {
            let budget = Budget::new(self.reviewer.settings.review_tokens, None);
            return self.review(change, Options { author: pull.user, ..Options::new(&budget, policy) }, context).await;
        };
        let earlier = pulls::load(&accounts.pool, &which).await?.and_then(|known| known.findings).unwrap_or_default();
        let (dismissals, cache) =
            (dismissals::for_pull(&accounts.pool, &which).await?, accounts.results(&which.repo, 0.0));
        let budget = accounts.budget_for(&*forge, &which, &pull).await?;
        let options =
            Options { cache: Some(&cache), earlier, dismissals, author: pull.user, ..Options::new(&budget, policy) };
        let result = self.review(change, options, context).await;
        budget.close().await;
        result
    }

    async fn review_diff(&self, arguments: &Value, context: &Request) -> anyhow::Result<CallToolResult> {
        let written = text(arguments, "diff")?.to_owned();
        let diff = tokio::task::spawn_blocking(move || Diff::parse(written.as_bytes())).await??;
        let settings = &self.reviewer.settings;
        let budget = self
            .accounts
            .as_ref()
            .map_or_else(|| Budget::new(settings.review_tokens, None), |it| it.budget(None, None));
        let result = self
            .review(Change { diff, ..Change::default() }, Options::new(&budget, settings.policy.clone()), context)
            .await;
        budget.close().await;
        result
    }

    async fn review(&self, change: Change, options: Options<'_>, context: &Request) -> anyhow::Result<CallToolResult> {
        // Sub-agents finished and planned.
        let (counts, mut changes) = watch::channel((0, 0));
        let count = |progress: Progress<'_>| {
            counts.send_modify(|(done, planned)| match progress {
                Progress::Planned(more) => *planned += more,
                Progress::Finished(_) => *done += 1,
            });
            telemetry::count_agent(progress);
        };
        let (token, mut told) = (context.meta.get_progress_token(), None);
        let mut tell = async |(done, planned): (usize, usize)| {
            // Each notification must show more progress than the last.
            if let Some(token) = token.clone().filter(|_| told.replace(done) != Some(done)) {
                let message = if planned == 0 {
                    "Running the rules".into()
                } else {
                    format!("{done} of {planned} sub-agents done")
                };
                let mut progress = ProgressNotificationParam::new(token, done as f64).with_message(message);
                progress.total = (planned > 0).then_some(planned as f64);
                let _ = context.peer.notify_progress(progress).await;
            }
        };
        let options = Options { progress: Some(&count), ..options };
        let mut reviewing = std::pin::pin!(self.reviewer.review(change, &options));
        loop {
            let now = *changes.borrow_and_update();
            tell(now).await;
            tokio::select! {
                report = &mut reviewing => {
                    let last = *changes.borrow();
                    tell(last).await;
                    return Ok(outcome(&report));
                }
                () = context.ct.cancelled() => bail!("cancelled"),
                _ = changes.changed() => {}
            }
        }
    }

    async fn comment_on_pr(&self, arguments: &Value) -> anyhow::Result<Value> {
        if !self.may_write {
            bail!("writing is off, so nothing was posted; the operator turns it on with TERCET_MCP_WRITE=on");
        }
        let words = markdown::inert(&self.reviewer.masker.mask(text(arguments, "body")?));
        if words.is_empty() || words.chars().count() > MAX_COMMENT_CHARS {
            bail!("`body` must hold from 1 to {MAX_COMMENT_CHARS} characters");
        }
        let Target { forge, which, policy, .. } = self.target(arguments).await?;
        if policy.shadow {
            bail!("the repository's policy says `shadow = true`, so nothing may be posted");
        }
        let (publisher, body) =
            (Publisher { forge: &*forge, pull: &which, claim: None }, format!("{words}\n\n{}", Kind::Note.write("")));
        let _turn = self.writing.lock().await;
        let found = publisher.comments_marked(Kind::Note, "").await?;
        let outcome =
            found.first().map_or("created", |old| if old.body.trim() == body { "unchanged" } else { "edited" });
        let comment = publisher.post((Kind::Note, ""), found, &body, false).await?;
        Ok(json!({"id": comment.id, "url": comment.html_url, "outcome": outcome}))
    }
}

fn text<'a>(arguments: &'a Value, name: &str) -> anyhow::Result<&'a str> {
    arguments[name].as_str().with_context(|| format!("`{name}` is required, as a string"))
}

/// An incomplete review is an error, which still carries what was found.
fn outcome(report: &Report) -> CallToolResult {
    let mut result = CallToolResult::structured(json!(report));
    if !report.complete {
        result.is_error = Some(true);
        result.content.insert(0, ContentBlock::text(format!("Review incomplete. {}", report.gaps.join(" "))));
    }
    result
}
