//! Carries out the tools.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use rmcp::{
    ErrorData, RoleServer,
    model::{CallToolRequestParams, CallToolResult, ContentBlock},
    service::RequestContext,
};
use serde_json::{Value, json};

use super::{Backend, Reply, progress};
use crate::{
    agent::Budget,
    domain::{
        diff::Diff,
        policy::Policy,
        pull::{PullRef, Repo},
        report::Report,
    },
    forge::{self, Forge, Pull},
    publish::{Publisher, markdown, marker::Kind},
    review::Options,
    source::Change,
    store::{dismissals, pulls},
    tools::NeverSend,
};

const MAX_COMMENT_CHARS: usize = 60_000;

type Request = RequestContext<RoleServer>;

pub struct Target {
    pub forge: Arc<dyn Forge>,
    pub which: PullRef,
    pub pull: Pull,
    pub policy: Policy,
}

impl Backend {
    /// A failure is a result with `isError`, so that the host's model can read it and mend its call.
    pub(super) async fn call(&self, request: CallToolRequestParams, context: &Request) -> Reply<CallToolResult> {
        let arguments = Value::from(request.arguments.unwrap_or_default());
        let result = match &*request.name {
            "fetch_pr_diff" => stoppable(context, self.fetch_pr_diff(&arguments)).await.map(CallToolResult::structured),
            "review_pr" => self.review_pr(&arguments, context).await,
            "review_diff" => self.review_diff(&arguments, context).await,
            "comment_on_pr" => stoppable(context, self.comment_on_pr(&arguments)).await.map(CallToolResult::structured),
            _ => return Err(ErrorData::invalid_params("there is no such tool", None)),
        };
        let describe = |error: anyhow::Error| ContentBlock::text(self.reviewer.masker.mask(&format!("{error:#}")));
        Ok(result.unwrap_or_else(|error| CallToolResult::error(vec![describe(error)])))
    }

    pub(super) async fn target(&self, arguments: &Value) -> anyhow::Result<Target> {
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

    /// On the service it spends the same budgets as a job, and knows the same results, findings and dismissals.
    async fn review_pr(&self, arguments: &Value, context: &Request) -> anyhow::Result<CallToolResult> {
        let fetching = async {
            let target = self.target(arguments).await?;
            let (head, policy) = forge::files_around(&target.forge, &target.which, &target.pull);
            Ok((Change { head, policy, ..self.diffs.fetch(&target).await?.change.clone() }, target))
        };
        let (change, Target { forge, which, pull, policy }) = stoppable(context, fetching).await?;
        let (author, rules_only) = (pull.user.clone(), arguments["rules_only"] == true);
        let Some(accounts) = &self.accounts else {
            let budget = Budget::new(self.reviewer.settings.review_tokens, None);
            return self.review(change, Options { author, rules_only, ..Options::new(&budget, policy) }, context).await;
        };
        let earlier =
            pulls::load(&accounts.database, &which).await?.and_then(|known| known.findings).unwrap_or_default();
        let (dismissals, cache) =
            (dismissals::for_pull(&accounts.database, &which).await?, accounts.results(&which.repo, 0.0));
        let budget = accounts.budget_for(&*forge, &which, &pull).await?;
        let options =
            Options { cache: Some(&cache), earlier, dismissals, author, rules_only, ..Options::new(&budget, policy) };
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
            .review(
                Change { diff, ..Change::default() },
                Options {
                    rules_only: arguments["rules_only"] == true,
                    ..Options::new(&budget, settings.policy.clone())
                },
                context,
            )
            .await;
        budget.close().await;
        result
    }

    async fn review(&self, change: Change, options: Options<'_>, context: &Request) -> anyhow::Result<CallToolResult> {
        let never_send = NeverSend::new(&self.reviewer.settings.never_send, &change.diff);
        let kept_back: Vec<_> =
            change.diff.files.iter().map(|file| file.path.clone()).filter(|path| never_send.matches(path)).collect();
        let reviewing = async { Ok(progress::review(&self.reviewer, change, options, context).await) };
        Ok(outcome(&stoppable(context, reviewing).await?, &kept_back))
    }

    async fn comment_on_pr(&self, arguments: &Value) -> anyhow::Result<Value> {
        if !self.may_write {
            bail!("writing is off, so nothing was posted; the operator turns it on with TERCET_MCP_WRITE=on");
        }
        let words = markdown::inert(text(arguments, "body")?, &self.reviewer.masker);
        if words.is_empty() || words.chars().count() > MAX_COMMENT_CHARS {
            bail!("`body` must hold from 1 to {MAX_COMMENT_CHARS} characters");
        }
        let Target { forge, which, policy, .. } = self.target(arguments).await?;
        if policy.shadow {
            bail!("the repository's policy says `shadow = true`, so nothing may be posted");
        }
        let (publisher, body) =
            (Publisher { forge: &*forge, pull: &which, claim: None }, format!("{words}\n\n{}", Kind::Note.write("")));
        let _turn = self.writing[which.repo.forge as usize].lock().await;
        let found = publisher.comments_marked(Kind::Note, "").await?;
        let outcome =
            found.first().map_or("created", |old| if old.body.trim() == body { "unchanged" } else { "edited" });
        let comment = publisher.post((Kind::Note, ""), found, &body, false).await?;
        Ok(json!({"id": comment.id, "url": comment.html_url, "outcome": outcome}))
    }
}

async fn stoppable<T>(context: &Request, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    context.ct.run_until_cancelled(work).await.context("cancelled")?
}

fn text<'a>(arguments: &'a Value, name: &str) -> anyhow::Result<&'a str> {
    arguments[name].as_str().with_context(|| format!("`{name}` is required, as a string"))
}

/// Rules read the files that no model may see, and a report goes to a model.
pub fn without_code(mut report: Value, is_kept_back: impl Fn(&str) -> bool) -> Value {
    for finding in report["findings"].as_array_mut().into_iter().flatten() {
        if finding["path"].as_str().is_some_and(&is_kept_back) {
            (finding["evidence"], finding["suggestion"]) = ("".into(), Value::Null);
        }
    }
    report
}

/// An incomplete review is an error, which still carries what was found.
fn outcome(report: &Report, kept_back: &[String]) -> CallToolResult {
    let mut result =
        CallToolResult::structured(without_code(json!(report), |path| kept_back.iter().any(|it| it == path)));
    if !report.complete {
        result.is_error = Some(true);
        result.content.insert(0, ContentBlock::text(format!("Review incomplete. {}", report.gaps.join(" "))));
    }
    result
}
