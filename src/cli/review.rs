//! `tercet review`

use std::{
    io::Read,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, bail};

use super::{print, progress::ProgressLine, pull_url};
use crate::{
    agent::Budget,
    config::Settings,
    domain::{
        diff::{Diff, MAX_DIFF_BYTES},
        finding::Severity,
        policy::{POLICY_PATH, Policy},
        pull::PullRef,
        report::Report,
    },
    forge::{self, Connection, Forge, Pull},
    publish::{
        Circumstances, Publisher, sarif,
        summary::{self, Links},
        terminal,
    },
    review::{Options, Reviewer},
    source::{
        Change,
        git::{Comparison, Git},
    },
};

const LOCAL: [&str; 5] = ["repo", "base", "head", "exact", "paths"];

#[derive(clap::Args)]
#[command(
    after_help = "With no arguments, reviews the working tree against its merge base with the default branch.\n\n\
                        Exit status: 0 reviewed, 1 findings at or above --fail-on, 2 could not run, 3 incomplete."
)]
pub struct Arguments {
    /// A pull request's address
    #[arg(conflicts_with_all = LOCAL, conflicts_with = "diff")]
    url: Option<String>,
    /// Post the review on that pull request
    #[arg(long, requires = "url")]
    post: bool,
    /// A saved diff, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = LOCAL)]
    diff: Option<PathBuf>,
    /// What is staged for the next commit
    #[arg(long, conflicts_with_all = ["url", "diff", "base", "head", "exact", "paths"])]
    staged: bool,
    /// The pull request's description, for a change that has none yet
    #[arg(long, value_name = "FILE")]
    description: Option<PathBuf>,
    /// The repository, bare or not [default: the current folder]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// What to compare with [default: the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// What to review [default: the working tree; HEAD with both --repo and --base]
    #[arg(long, value_name = "REF")]
    head: Option<String>,
    /// Compare with the base itself, not with the merge base
    #[arg(long)]
    exact: bool,
    /// Run this skill too, even if it runs only when named
    #[arg(long, value_name = "NAME")]
    skill: Vec<String>,
    /// Try this policy, in place of the one that is merged [default: .tercet/config.toml in the working tree]
    #[arg(long, value_name = "FILE", conflicts_with = "post")]
    policy: Option<Option<PathBuf>>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Exit with 1 if a finding is this severe: critical, high, medium or low [default: the policy's fail_on]
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    /// Review only these paths
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    /// The summary comment
    Markdown,
    Json,
    Sarif,
}

struct Remote {
    forge: Arc<dyn Forge>,
    which: PullRef,
    pull: Pull,
}

pub async fn run(arguments: Arguments, settings: &Settings) -> anyhow::Result<ExitCode> {
    let reviewer = Reviewer::new(&settings.review, &settings.masker).await?;
    let line = ProgressLine::new();
    line.say("Reading the change");
    let remote = match &arguments.url {
        Some(url) => Some(Remote::open(url, settings, arguments.post).await?),
        None => None,
    };
    let git = Git::at(arguments.repo.as_deref().unwrap_or(".".as_ref()));
    let mut change = match (&remote, &arguments.diff) {
        (Some(Remote { forge, which, pull }), _) => forge::fetch_change(forge, which, pull).await?,
        (_, Some(path)) => saved_diff(path)?,
        _ if arguments.staged => git.staged().await?,
        _ => git.compare(&arguments.comparison()).await?,
    };
    if let Some(path) = &arguments.description {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        change.description = Some(crate::domain::text::decode(&bytes).into_owned());
    }
    let named: Vec<_> = arguments.skill.iter().map(|name| name.to_lowercase()).collect();
    check_named(&named, &reviewer, &change).await?;

    let mut policy = arguments.policy(&settings.review.policy, (remote.as_ref(), &git, &change)).await?;
    // Or a finding that should fail the run would be dropped as minor.
    policy.min_severity = policy.min_severity.min(arguments.fail_on.unwrap_or(Severity::Critical));
    if arguments.post && policy.shadow {
        bail!("the repository's policy says `shadow = true`, so nothing may be posted; leave out --post");
    }
    let earlier = match remote.as_ref().filter(|_| arguments.post) {
        Some(remote) => remote.publisher().recall(&remote.pull, None).await?.findings,
        None => Vec::new(),
    };

    let (budget, author) =
        (Budget::new(settings.review.review_tokens, None), remote.as_ref().and_then(|it| it.pull.user.clone()));
    let progress = |progress: crate::review::Progress<'_>| line.update(progress);
    let options =
        Options { named, earlier, author, progress: Some(&progress), ..Options::new(&budget, policy.clone()) };
    let mut report = reviewer.review(change, &options).await;
    drop(line);

    let links = remote.as_ref().and_then(|remote| Links::new(&*remote.forge, &remote.pull));
    print(&match arguments.format {
        Format::Text => terminal::render(&report),
        Format::Markdown => summary::render(&report, links.as_ref()),
        Format::Json => serde_json::to_string_pretty(&report)?,
        Format::Sarif => serde_json::to_string_pretty(&sarif::render(&report))?,
    })?;
    if let Some(remote) = remote.filter(|_| arguments.post) {
        let posted = remote.publisher().publish(&remote.pull, &policy, &mut report, Circumstances::default()).await;
        match posted.context("the review was not posted")?.summary {
            Some(summary) if !summary.html_url.is_empty() => eprintln!("Posted {}", summary.html_url),
            Some(_) => eprintln!("Posted on {}", remote.which),
            None => eprintln!("Nothing was posted, as the policy wants no comment on a clean change"),
        }
    }
    Ok(exit_status(&report, arguments.fail_on.or(policy.fail_on)).into())
}

impl Arguments {
    /// From where the skills come from, unless `--policy` names a file.
    async fn policy(
        &self,
        operators: &Policy,
        (remote, git, change): (Option<&Remote>, &Git, &Change),
    ) -> anyhow::Result<Policy> {
        let path = match (&self.policy, remote) {
            (Some(Some(path)), _) => path.clone(),
            (Some(None), _) => git.top().await?.join(POLICY_PATH),
            (None, Some(remote)) => return Ok(forge::policy_of(&*remote.forge, &remote.which.repo, operators).await?),
            (None, None) => return Ok(change.merged_policy(operators).await?),
        };
        Ok(operators.with(&std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?))
    }

    fn comparison(&self) -> Comparison {
        let two_commits = self.repo.is_some() && self.base.is_some();
        let head = self.head.clone().or(two_commits.then(|| "HEAD".into()));
        Comparison { base: self.base.clone(), head, exact: self.exact, paths: self.paths.clone() }
    }
}

impl Remote {
    async fn open(url: &str, settings: &Settings, will_post: bool) -> anyhow::Result<Self> {
        let (settings, which) = pull_url::resolve(url, &settings.forges)?;
        will_post.then(|| settings.require_credential()).transpose()?;
        let forge = Connection::new(&settings)?.to(&which.repo);
        Ok(Self { pull: forge::settled_pull(&*forge, &which).await?, forge, which })
    }

    fn publisher(&self) -> Publisher<'_> {
        Publisher { forge: &*self.forge, pull: &self.which, claim: None }
    }
}

fn saved_diff(path: &Path) -> anyhow::Result<Change> {
    let is_stdin = path == "-";
    let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
    let read = || {
        let input: Box<dyn Read> =
            if is_stdin { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        input.take(MAX_DIFF_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().with_context(|| format!("cannot read {name}"))?;
    Ok(Change { diff: Diff::parse(&bytes).context(name)?, ..Change::default() })
}

/// A check that was asked for by name must not pass because it never ran.
async fn check_named(named: &[String], reviewer: &Reviewer, change: &Change) -> anyhow::Result<()> {
    for name in named {
        let registry = reviewer.skills_for(change).await?;
        let skill = registry
            .get(name)
            .with_context(|| format!("there is no skill named `{name}`; `tercet skills list` shows them"))?;
        if !reviewer.has_model() && skill.rules.is_empty() && skill.scripts.is_empty() {
            bail!("the skill `{name}` needs a model; set TERCET_MODEL");
        }
    }
    Ok(())
}

/// Incomplete outranks findings, since what was not read may be worse.
fn exit_status(report: &Report, fail_on: Option<Severity>) -> u8 {
    let fails = fail_on.is_some_and(|least| report.findings.iter().any(|finding| finding.severity >= least));
    if report.complete { u8::from(fails) } else { 3 }
}
