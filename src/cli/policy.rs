//! `tercet policy`

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;

use super::print;
use crate::{
    config::Settings,
    domain::policy::{self, POLICY_PATH},
    publish::inert,
    review,
    skills::{Origin, Registry},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Name each mistake in a policy file; exits with 1 if there is one
    Check {
        #[arg(default_value = POLICY_PATH)]
        file: PathBuf,
    },
    /// Print the policy's JSON Schema
    Schema,
}

pub async fn run(command: Command, settings: &Settings) -> anyhow::Result<ExitCode> {
    let Command::Check { file } = command else {
        return Ok(print(&serde_json::to_string_pretty(&policy::schema())?).map(|()| ExitCode::SUCCESS)?);
    };
    let bytes = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let mut registry = Registry::load(settings.review.skills_dir.as_deref()).await?;
    if let Some(own) = Some(file.with_file_name("skills")).filter(|folder| folder.is_dir()) {
        registry = registry.with_folder(Origin::Repository, &own).await?;
    }
    let mistakes = review::mistakes_in(&settings.review.policy.with(&bytes), &registry);
    let lines: String = mistakes.iter().map(|mistake| format!("{}, {mistake}\n", file.display())).collect();
    print(&if mistakes.is_empty() { format!("{} has no mistakes", file.display()) } else { inert::visible(&lines) })?;
    Ok(u8::from(!mistakes.is_empty()).into())
}
