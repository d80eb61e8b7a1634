//! Tells the team what is wrong with its policy, and with the one that the change proposes.

use crate::{
    checks::Rulebook,
    domain::{
        policy::{Mistake, POLICY_PATH, Policy},
        report::Report,
        text,
    },
    skills::Registry,
    source::Change,
};

const MOST_SHOWN: usize = 5;

pub async fn report(policy: &Policy, registry: &Registry, change: &Change, report: &mut Report) {
    let mut say = |whose: &str, policy: &Policy| {
        let all = mistakes_in(policy, registry);
        report.notes.extend(all.iter().take(MOST_SHOWN).map(|mistake| format!("{whose}`{POLICY_PATH}`, {mistake}")));
    };
    say("", policy);
    let touches_it = change.diff.files.iter().any(|file| file.path == POLICY_PATH || file.old_path() == POLICY_PATH);
    let mut is_mended = false;
    if let Some(head) = change.head.as_ref().filter(|_| touches_it)
        && let Ok(file) = head.read(POLICY_PATH).await
    {
        let proposed = Policy::default().with(file.as_deref().unwrap_or_default().as_bytes());
        is_mended = proposed.mistakes.is_empty();
        say("This change's ", &proposed);
    }
    report.policy_is_broken = !policy.mistakes.is_empty() && !is_mended;
}

/// Those met in reading it, and switches that name no skill or rule.
pub fn mistakes_in(policy: &Policy, registry: &Registry) -> Vec<Mistake> {
    let skills: Vec<_> = registry.all().cloned().collect();
    let rules = if policy.rules.is_empty() { Default::default() } else { Rulebook::new(&skills).ids() };
    let skills = skills.iter().map(|skill| skill.name.clone()).collect();
    let mut mistakes = policy.mistakes.clone();
    for (kind, switches, known) in [("skill", &policy.skills, skills), ("rule", &policy.rules, rules)] {
        for (name, switch) in switches.iter().filter(|(name, _)| !known.contains(*name)) {
            let likely = text::likely_meant(name, known.iter().map(String::as_str));
            let remedy = likely.map(|likely| format!("; did you mean `{likely}`?")).unwrap_or_default();
            let problem = format!("there is no {kind} named `{}`{remedy}", text::clip(name, 64));
            mistakes.extend(switch.line.map(|line| Mistake { line, problem }));
        }
    }
    mistakes.sort();
    mistakes
}
