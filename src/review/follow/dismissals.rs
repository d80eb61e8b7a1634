//! Whether the team has declined a finding that stands.

use super::{Followed, locate};
use crate::{
    domain::{
        history::{Dismissal, Means, State, Tracked},
        pull::User,
    },
    review::{Options, merge},
};

/// Sets its state. Returns whether it stays open only because its author may not dismiss it alone.
pub fn apply(Followed { now, before, .. }: &mut Followed<'_>, options: &Options<'_>) -> bool {
    let commanded = options.dismissals.iter().filter(|dismissal| covers(dismissal, now));
    let commanded = commanded.map(|dismissal| (Means::Command, Some(dismissal.by.clone())));
    let kept = before.filter(|before| before.trace.code == now.trace.code).and_then(|before| match &before.state {
        State::Dismissed { means: means @ (Means::Thread | Means::Marker), by } => Some((*means, by.clone())),
        _ => None,
    });
    let silenced = now.is_dismissed_by(Means::Suppression).then_some((Means::Suppression, None));
    let all: Vec<_> = commanded.chain(kept).chain(silenced).collect();
    let counts = |(means, by): &&(Means, Option<User>)| {
        !options.policy.blocks(&now.finding) || *means != Means::Suppression && options.trusts(by.as_ref())
    };
    now.state =
        all.iter().find(counts).map_or(State::Open, |(means, by)| State::Dismissed { means: *means, by: by.clone() });
    now.is_open() && !all.is_empty()
}

/// On the pull request where it was given, a dismissal follows its finding, whatever the order of alike ones.
/// Elsewhere it needs the same code among the same neighbours.
fn covers(dismissal: &Dismissal, now: &Tracked) -> bool {
    match &dismissal.code_here {
        Some(code) => dismissal.finding.id == now.finding.id && *code == now.trace.code,
        None => {
            let is_no_graver = now.finding.severity <= dismissal.finding.severity;
            dismissal.fingerprint == now.fingerprint
                && locate::is_familiar(&dismissal.around, &now.trace.around)
                && merge::alike(&dismissal.finding, &now.finding).unwrap_or(is_no_graver)
        }
    }
}
