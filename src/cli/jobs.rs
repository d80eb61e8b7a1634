//! `tercet jobs`

use anyhow::{Context, bail};

use super::{database, print};
use crate::{
    config::Settings,
    database::Database,
    domain::text,
    publish::inert,
    queue::manage::{self, Listed, STATES},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the jobs that are dead, running or waiting
    List {
        /// Show these states instead
        #[arg(long, value_parser = STATES, value_delimiter = ',', ignore_case = true)]
        state: Vec<String>,
        /// The most to show in each state
        #[arg(long, default_value_t = 100)]
        limit: u32,
        #[arg(long)]
        json: bool,
    },
    /// Run a job again now, with all its attempts
    Retry {
        /// As `list` shows it, such as github:acme/shop#7
        #[arg(required_unless_present = "dead")]
        key: Option<String>,
        /// Every dead job
        #[arg(long, conflicts_with = "key")]
        dead: bool,
    },
    /// Stop a job, or give up a dead one
    Cancel { key: String },
}

pub async fn run(command: Command, settings: &Settings) -> anyhow::Result<()> {
    let said = database::with(&settings.service, async |database| carry_out(command, database).await).await?;
    Ok(print(&inert::visible(&said))?)
}

async fn carry_out(command: Command, database: &Database) -> anyhow::Result<String> {
    if database.migrations_due().await? != 0 {
        bail!("this version of `tercet serve` has not run on this database; check DATABASE_URL or TERCET_DATA_DIR");
    }
    let find = async |key: &str| {
        let job = manage::find(database, &key.trim().to_lowercase()).await?;
        job.with_context(|| format!("there is no job `{key}`; `tercet jobs list` shows their keys"))
    };
    Ok(match command {
        Command::List { state, limit, json } => {
            let wanted = |known: &&str| state.iter().any(|state| state.eq_ignore_ascii_case(known));
            let states: Vec<_> =
                if state.is_empty() { STATES[..3].into() } else { STATES.into_iter().filter(wanted).collect() };
            let jobs = manage::list(database, &states, limit.into()).await?;
            match json {
                true => serde_json::to_string_pretty(&jobs)?,
                false if jobs.is_empty() => format!("No job is {}", states.join(" or ")),
                false => table(&jobs),
            }
        }
        Command::Retry { key: None, .. } => {
            format!("Queued {} again", text::count(manage::retry(database, None).await? as usize, "dead job"))
        }
        Command::Retry { key: Some(key), .. } => match find(&key).await? {
            job if manage::retry(database, Some(&job.key)).await? == 1 => format!("Queued {} again", job.key),
            job => bail!("{} is running", job.key),
        },
        Command::Cancel { key } => match find(&key).await? {
            job if manage::abandon(database, &job.key).await? => format!("Cancelled {}", job.key),
            job => bail!("{} has ended already", job.key),
        },
    })
}

fn table(jobs: &[Listed]) -> String {
    let width = jobs.iter().map(|job| job.key.len()).max().unwrap_or(0);
    let row = |[key, state, attempts, at, cause]: [&str; 5]| {
        format!("{key:width$}  {state:9}  {attempts:>8}  {at:19}  {cause}").trim_end().to_owned() + "\n"
    };
    let rows = jobs.iter().map(|job| {
        let (at, cause) =
            (job.at.format("%F %T").to_string(), text::one_line(job.cause.as_deref().unwrap_or_default()));
        row([&job.key, &job.state, &job.attempts.to_string(), &at, &cause])
    });
    row(["KEY", "STATE", "ATTEMPTS", "TIME (UTC)", "LAST FAILURE"]) + &rows.collect::<String>()
}
