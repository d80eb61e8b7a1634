//! The second opinion: a fresh sub-agent tries to refute each finding of a model.

use serde_json::{Value, json};

use super::{
    Options, Progress, brief,
    chunk::Piece,
    compute::Computed,
    follow::Followed,
    memory::Kept,
    session::{Session, run_report},
};
use crate::{
    agent::{Answer, Start},
    domain::{
        finding::Finding,
        history::{Dismissal, State},
        report::{AgentReport, Report},
        text::{self, BYTES_PER_TOKEN},
    },
    model::ToolSpec,
};

pub const NAME: &str = "second-opinion";
/// Opens the reason in its report.
pub const REFUTED: &str = "refuted";
const PROMPT: &str = include_str!("prompts/verifier.md");
/// The most severe are checked. The rest are shown as unverified.
const MOST_FINDINGS: usize = 50;
const MOST_DISMISSALS: usize = 15;
/// The part of a long patch that is shown; the tools reach the rest.
const EXCERPT_BYTES: usize = 3000 * BYTES_PER_TOKEN;

/// Marks the open findings of a model, which come in order of severity. A refuted one is closed, or dropped if it is new.
pub async fn verify(session: &Session<'_>, computed: &Computed, followed: &mut Vec<Followed<'_>>, report: &mut Report) {
    let commit = &session.change.commit;
    let mut doubted = Vec::new();
    for each in
        followed.iter_mut().filter(|each| each.is_in_place && each.now.is_open() && each.now.finding.rule.is_none())
    {
        // A confirmation stands until another verdict replaces it. On the same commit none is sought, or an author
        // could ask again until one went their way.
        let confirmed =
            each.before.filter(|before| before.state.is_standing() && before.finding.verified == Some(true));
        each.now.finding.verified = Some(confirmed.is_some());
        each.now.commit = confirmed.map_or(commit, |before| &before.commit).clone();
        if confirmed.is_none_or(|before| before.commit != *commit) {
            doubted.push(each);
        }
    }
    doubted.truncate(MOST_FINDINGS);
    if doubted.is_empty() {
        return;
    }
    session.tell(Progress::Planned(doubted.len()));
    let whole = text::digest(session.change.diff.files.iter().map(|file| Piece::whole(file).digest()));
    let verdicts = futures::future::join_all(doubted.iter().map(|each| judge(session, computed, each, &whole))).await;
    for (Followed { now, before, .. }, judged) in doubted.into_iter().zip(verdicts) {
        report.agents.extend(judged.agent);
        report.worth_retrying |= judged.worth_retrying;
        match (judged.confirmed, *before) {
            (None, _) => {}
            (Some(true), _) => (now.finding.verified, now.commit) = (Some(true), commit.clone()),
            (Some(false), Some(before)) if !before.state.is_standing() => {
                (now.state, now.commit) = (before.state.clone(), before.commit.clone());
            }
            (Some(false), before) => {
                let was_real = before.is_some_and(|it| it.commit != *commit && it.finding.verified != Some(false));
                (now.state, now.commit) = (if was_real { State::Fixed } else { State::Withdrawn }, commit.clone());
            }
        }
        report.dropped.refuted += usize::from(now.state == State::Withdrawn);
    }
    followed.retain(|each| each.before.is_some() || each.now.state != State::Withdrawn);
}

#[derive(Default)]
struct Judged {
    /// `None` if there was no verdict.
    confirmed: Option<bool>,
    /// `None` if no sub-agent ran.
    agent: Option<AgentReport>,
    worth_retrying: bool,
}

/// `whole` is a digest of the whole change.
async fn judge(session: &Session<'_>, computed: &Computed, followed: &Followed<'_>, whole: &str) -> Judged {
    let finding = &followed.now.finding;
    let model = session.models.verifier();
    let files = session
        .change
        .diff
        .files
        .iter()
        .filter(|file| file.path == finding.path && !session.gateway.never_send.matches(&file.path));
    let mut pieces = files.flat_map(|file| Piece::whole(file).cut(EXCERPT_BYTES.min(model.context_tokens)));
    let Some(piece) = pieces.find(|piece| piece.holds(&finding.path, finding.line)) else { return Judged::default() };

    let Finding { path, title, detail, evidence, .. } = finding;
    let said = json!({"path": path, "title": title, "detail": detail, "code": evidence}).to_string();
    let dismissed = dismissals(session.options, finding);
    let key = text::digest([PROMPT, &session.identity(model), &piece.digest(), &finding.id, &said, &dismissed]);
    // A refutation rests on what was read. A confirmation can be undone by a fix anywhere in the change.
    let key_for = |confirmed: bool| text::digest([key.as_str(), if confirmed { whole } else { "" }]);
    for confirmed in [true, false] {
        if session.memory.recall_one::<bool>(&key_for(confirmed), &session.gateway.toolbox(None)).await.is_some() {
            return Judged { confirmed: Some(confirmed), ..Judged::default() };
        }
    }

    let agent = session.agent(model, None);
    let since = if followed.before.is_some() {
        "\nIt was made earlier. Any file may have been changed since to fix it."
    } else {
        ""
    };
    let question = format!("The report, on line {}: {said}{since}{dismissed}", finding.line);
    let excerpt = brief::excerpts(session, computed, &[piece], 2 * EXCERPT_BYTES.min(model.context_tokens));
    let mut conversation = agent.conversation::<Verdict>(PROMPT, excerpt.into(), question);
    let run = agent.run::<Verdict>(&mut conversation, Start::default()).await;
    let mut report = run_report(NAME, None, &run, vec![path.clone()]);
    let confirmed = run.answer.confirmed.filter(|_| run.failure.is_none());
    if let Some(confirmed) = confirmed {
        let verdict = if confirmed { "confirmed" } else { REFUTED };
        report.reason = Some(format!("{verdict} \"{title}\": {}", session.gateway.masker.mask(&run.answer.reason)));
        session.memory.keep(vec![(key_for(confirmed), Kept { answer: confirmed, reads: run.tool_calls })]).await;
    }
    session.tell(Progress::Finished(&report));
    Judged { confirmed, agent: Some(report), worth_retrying: run.failure.is_some_and(|failure| failure.may_pass()) }
}

/// The team's dismissals in the finding's category, those in its file first.
fn dismissals(options: &Options<'_>, finding: &Finding) -> String {
    let counts = |past: &&Dismissal| !options.policy.blocks(finding) || options.trusts(Some(&past.by));
    let mut related: Vec<_> =
        options.dismissals.iter().filter(counts).filter(|past| past.finding.category == finding.category).collect();
    related.sort_by_key(|past| past.finding.path != finding.path);
    let write = |past: &&Dismissal| {
        let Finding { path, title, evidence, .. } = &past.finding;
        let said = json!({"path": path, "title": title, "code": text::clip(evidence, 200), "reason": past.reason});
        format!("\nThe team dismissed this earlier: {said}")
    };
    related.iter().take(MOST_DISMISSALS).map(write).collect()
}

#[derive(Default)]
struct Verdict {
    confirmed: Option<bool>,
    reason: String,
}

impl Answer for Verdict {
    fn tool() -> ToolSpec {
        let properties = json!({
            "reason": {"type": "string", "description": "The code that decides it, in a sentence or two"},
            "verdict": {"type": "string", "enum": ["confirmed", "refuted"]},
        });
        ToolSpec {
            name: "report_verdict".into(),
            description: "Say whether the report stands.".into(),
            parameters: json!({"type": "object", "properties": properties, "required": ["verdict", "reason"]}),
        }
    }

    fn absorb(&mut self, arguments: &Value) -> Result<(), String> {
        self.reason = text::clip(&text::one_line(arguments["reason"].as_str().unwrap_or_default()), 500);
        self.confirmed = match arguments["verdict"].as_str().map(|word| word.trim().to_lowercase()).as_deref() {
            Some("confirmed") => Some(true),
            Some("refuted") => Some(false),
            _ => return Err("`verdict` must be confirmed or refuted".into()),
        };
        Ok(())
    }

    /// A line that opens with the verdict alone. "It cannot be refuted" and "Refuted? No" are none.
    fn from_words(text: &str) -> Option<Value> {
        let opening = |line: &str| {
            let clauses = line.split_inclusive(['.', ':', ',', '?', '-', '—']).filter(|clause| !clause.ends_with('?'));
            let first = line.split_inclusive(['.', ':', ',', '?']).next().filter(|first| !first.ends_with('?'));
            let mut words = clauses.map(|clause| clause.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase());
            let word =
                first.and(words.find(|word| !matches!(word.as_str(), "" | "verdict" | "final verdict" | "my verdict")));
            word.filter(|word| matches!(word.as_str(), "confirmed" | "refuted"))
        };
        let mut verdicts: Vec<_> = text.lines().filter_map(opening).collect();
        verdicts.dedup();
        (verdicts.len() == 1).then(|| json!({"verdict": verdicts[0], "reason": text}))
    }
}
