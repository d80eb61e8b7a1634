//! What the stages of one review share once a model is involved.

use super::{Options, Progress, memory::Memory};
use crate::{
    agent::{Agent, Run},
    config::ReviewSettings,
    domain::report::{AgentReport, AgentStatus},
    model::{Model, Models},
    skills::Skill,
    source::Change,
    tools::{Gateway, remote::Servers},
};

pub struct Session<'a> {
    pub settings: &'a ReviewSettings,
    pub models: &'a Models,
    pub servers: &'a Servers,
    /// Masked.
    pub change: &'a Change,
    pub options: &'a Options<'a>,
    /// The skills that need no choosing.
    pub named: Vec<String>,
    pub gateway: Gateway<'a>,
    pub memory: Memory<'a>,
}

impl Session<'_> {
    /// A skill can set its own step limit, up to twice the operator's.
    pub fn agent<'s>(&'s self, model: &'s Model, skill: Option<&'s Skill>) -> Agent<'s> {
        let usual = self.settings.agent_steps;
        Agent {
            model,
            fallback: self.models.fallback.as_ref(),
            toolbox: Some(self.gateway.toolbox(skill)),
            budget: self.options.budget,
            steps: skill.and_then(|skill| skill.header.max_steps).map_or(usual, |steps| steps.min(2 * usual)),
            timeout: self.settings.agent_timeout,
        }
    }

    /// The part of a result's key that says who answered.
    pub fn identity(&self, model: &Model) -> String {
        format!("{} {}", model.identity, self.models.fallback.as_ref().map_or("", |fallback| &fallback.identity))
    }

    pub fn tell(&self, progress: Progress) {
        self.options.progress.inspect(|listener| listener(progress));
    }
}

/// A sub-agent that made no request.
pub fn idle_report(name: &str, skill: Option<&Skill>, model: &str, files: Vec<String>) -> AgentReport {
    AgentReport {
        skill: name.to_owned(),
        version: skill.and_then(|skill| skill.header.version.clone()),
        status: AgentStatus::Ok,
        reason: None,
        model: model.to_owned(),
        usage: Default::default(),
        peak_tokens: 0,
        started_at: None,
        seconds: 0.0,
        reused: false,
        files,
        tool_calls: Vec::new(),
    }
}

pub fn run_report<A>(name: &str, skill: Option<&Skill>, run: &Run<A>, files: Vec<String>) -> AgentReport {
    AgentReport {
        status: run.failure.as_ref().map_or(AgentStatus::Ok, |failure| failure.status()),
        reason: run.failure.as_ref().map(ToString::to_string),
        usage: run.usage,
        peak_tokens: run.peak_tokens,
        started_at: run.started_at,
        seconds: (run.seconds * 1000.0).round() / 1000.0,
        tool_calls: run.tool_calls.clone(),
        ..idle_report(name, skill, &run.model, files)
    }
}
