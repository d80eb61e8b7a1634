//! Picks the skills for a change. Code decides wherever a skill says enough; one small model call decides the rest.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    Options, Progress,
    memory::Kept,
    session::{Session, run_report},
};
use crate::{
    agent::{Agent, Answer, Failure, Run, Start},
    domain::{history::Means, report::Report, text},
    model::ToolSpec,
    skills::{LEAD, Origin, Registry, Skill},
    tools::remote::{self, Absence},
};

const PROMPT: &str = include_str!("prompts/chooser.md");
const MAX_PATHS: usize = 200;

/// The skills that a person or the policy names, and those that must look again at a finding of theirs that is open.
pub fn named(options: &Options<'_>) -> Vec<String> {
    let switches = &options.policy.skills;
    let with_findings = options
        .earlier
        .iter()
        .filter(|earlier| earlier.is_open() || earlier.is_dismissed_by(Means::Thread))
        .map(|earlier| &earlier.finding.skill);
    let wanted = switches.keys().chain(with_findings).filter(|name| switches.get(*name).is_none_or(|switch| switch.on));
    options.named.iter().chain(wanted).cloned().collect()
}

/// The skills that may take part. Their rules and scripts run whether or not a model then chooses them.
pub fn enabled(registry: &Registry, named: &[String], options: &Options<'_>, report: &mut Report) -> Vec<Arc<Skill>> {
    let roster = options.roster.as_deref().unwrap_or(registry.roster());
    for name in roster.iter().chain(&options.named).filter(|name| registry.get(name).is_none()) {
        report.notes.push(format!("There is no skill named `{name}`."));
    }
    let is_enabled = |skill: &&Arc<Skill>| {
        let is_an_addition = options.roster.is_none() && skill.origin != Origin::Bundled;
        let is_usual = !skill.header.named_only && (roster.contains(&skill.name) || is_an_addition);
        named.contains(&skill.name) || is_usual && !options.policy.skills.contains_key(&skill.name)
    };
    registry.all().filter(|skill| skill.name != LEAD).filter(is_enabled).cloned().collect()
}

/// Those of `enabled` that run as sub-agents.
pub async fn choose(
    session: &Session<'_>,
    registry: &Registry,
    enabled: Vec<Arc<Skill>>,
    paths: &[&str],
    report: &mut Report,
) -> Vec<Arc<Skill>> {
    let options = session.options;
    let is_settled = |skill: &Arc<Skill>| {
        options.roster.is_some() || session.named.contains(&skill.name) || registry.needs_no_choosing(skill)
    };
    let concerned = enabled.into_iter().filter(|skill| paths.iter().any(|path| skill.covers(path)));
    let (mut chosen, undecided): (Vec<_>, Vec<_>) = concerned.partition(is_settled);
    if !undecided.is_empty() {
        let names = ask(session, &undecided, paths, report).await;
        chosen.extend(undecided.into_iter().filter(|skill| names.contains(&skill.name)));
    }
    let catalogue = session.servers.catalogue(&chosen, session.change.is_from_a_fork).await;
    let catalogue = session.gateway.remote.get_or_init(|| catalogue);
    chosen.retain(|skill| {
        let is_required = |server: &str| skill.header.mcp_servers.iter().any(|name| name == server);
        let useless = |server| (!session.gateway.toolbox(Some(skill)).reaches(server)).then_some(Absence::NotGranted);
        let absent = remote::servers_named_by(skill)
            .filter_map(|server| Some((server, catalogue.absence(server).or(useless(server))?)));
        let Some((server, absence)) = absent.min_by_key(|(server, _)| !is_required(server)) else { return true };
        if !is_required(server) {
            report.notes.extend(
                (absence == Absence::Down)
                    .then(|| format!("`{}` ran without the MCP server `{server}`, which {absence}.", skill.name)),
            );
            return true;
        }
        let model = session.models.for_skill(&skill.name).label.clone();
        let run = Run::<()> { failure: Some(Failure::NoServer(server.into(), absence)), model, ..Run::default() };
        let files = paths.iter().filter(|path| skill.covers(path)).map(|path| path.to_string()).collect();
        report.agents.push(run_report(&skill.name, Some(skill), &run, files));
        report.worth_retrying |= absence == Absence::Down;
        false
    });
    chosen
}

async fn ask(session: &Session<'_>, skills: &[Arc<Skill>], paths: &[&str], report: &mut Report) -> Vec<String> {
    let listed: String =
        skills.iter().map(|skill| format!("- {}: {}\n", skill.name, skill.header.description)).collect();
    let listed = session.gateway.masker.mask(&format!("Skills:\n{listed}"));
    // Spread over the whole change, since paths come sorted.
    let sample = paths.iter().step_by(paths.len().div_ceil(MAX_PATHS)).map(|path| text::one_line(path));
    let changed = format!("Changed paths:\n{}", sample.collect::<Vec<_>>().join("\n"));
    let model = session.models.for_skill(LEAD);
    let key = text::digest([PROMPT, &session.identity(model), &listed, &changed]);
    if let Some(names) = session.memory.recall_one(&key, &session.gateway.toolbox(None)).await {
        return names;
    }
    let agent = Agent { toolbox: None, steps: 2, ..session.agent(model, None) };
    let run =
        agent.run::<Choice>(&mut agent.conversation::<Choice>(PROMPT, listed.into(), changed), Start::default()).await;
    let agent = run_report(LEAD, None, &run, Vec::new());
    session.tell(Progress::Planned(1));
    session.tell(Progress::Finished(&agent));
    report.agents.push(agent);
    let names: Vec<_> =
        skills.iter().map(|skill| skill.name.clone()).filter(|name| run.answer.0.contains(name)).collect();
    match run.failure {
        Some(failure) => report.worth_retrying |= failure.may_pass(),
        None => session.memory.keep(vec![(key, Kept { answer: &names, reads: Vec::new() })]).await,
    }
    names
}

#[derive(Default)]
struct Choice(Vec<String>);

impl Answer for Choice {
    fn tool() -> ToolSpec {
        let properties = json!({"skills": {"type": "array", "items": {"type": "string"}}});
        ToolSpec {
            name: "choose_skills".into(),
            description: "Name the skills that apply.".into(),
            parameters: json!({"type": "object", "properties": properties, "required": ["skills"]}),
        }
    }

    fn absorb(&mut self, arguments: &Value) -> Result<(), String> {
        let names = arguments["skills"].as_array().ok_or("`skills` must be a list of names")?;
        self.0.extend(names.iter().filter_map(Value::as_str).map(str::to_lowercase));
        Ok(())
    }

    /// A bare list of names, or "none". In a sentence, a name may be there to be ruled out.
    fn from_words(text: &str) -> Option<Value> {
        let names: Vec<_> =
            text.split([',', '\n']).map(|name| name.trim_matches(|c: char| !c.is_alphanumeric())).collect();
        (!text.is_empty() && names.iter().all(|name| !name.contains(' '))).then(|| json!({"skills": names}))
    }
}
