//! The second opinion: a fresh sub-agent tries to refute each finding of a model.

use serde_json::{Value, json};

use super::{Progress, brief::Briefs, chunk::Piece, memory::Kept, session::run_report};
use crate::{
    agent::{Answer, Start},
    domain::{
        finding::{Dismissal, Finding},
        report::{AgentReport, Report},
        text::{self, BYTES_PER_TOKEN},
    },
    model::ToolSpec,
};

pub const NAME: &str = "second-opinion";
const PROMPT: &str = include_str!("prompts/verifier.md");
/// The most severe are checked. The rest are shown as unverified.
const MOST_FINDINGS: usize = 50;
const MOST_DISMISSALS: usize = 15;
/// The part of a long patch that is shown; the tools reach the rest.
const EXCERPT_BYTES: usize = 3000 * BYTES_PER_TOKEN;

/// Drops the refuted from `report.findings`, which are in order of severity, and marks the others.
pub async fn verify(briefs: &Briefs<'_>, report: &mut Report) {
    let mut findings: Vec<_> = report.findings.iter_mut().filter(|finding| finding.rule.is_none()).collect();
    findings.iter_mut().for_each(|finding| finding.verified = Some(false));
    findings.truncate(MOST_FINDINGS);
    briefs.session.tell(Progress::Planned(findings.len()));
    let verdicts = futures::future::join_all(findings.iter().map(|finding| judge(briefs, finding))).await;
    let mut refuted = Vec::new();
    for (finding, Judged { confirmed, agent, worth_retrying }) in findings.into_iter().zip(verdicts) {
        finding.verified = Some(confirmed == Some(true));
        refuted.extend((confirmed == Some(false)).then(|| finding.id.clone()));
        report.agents.extend(agent);
        report.worth_retrying |= worth_retrying;
    }
    report.dropped.refuted = refuted.len();
    report.findings.retain(|finding| !refuted.contains(&finding.id));
}

#[derive(Default)]
struct Judged {
    /// `None` if there was no verdict.
    confirmed: Option<bool>,
    /// `None` if no sub-agent ran.
    agent: Option<AgentReport>,
    worth_retrying: bool,
}

async fn judge(briefs: &Briefs<'_>, finding: &Finding) -> Judged {
    let session = briefs.session;
    let model = session.models.verifier();
    let files = session.change.diff.files.iter().filter(|file| file.path == finding.path);
    let mut pieces = files.flat_map(|file| Piece::whole(file).cut(EXCERPT_BYTES.min(model.context_tokens)));
    let Some(piece) = pieces.find(|piece| piece.holds(&finding.path, finding.line)) else { return Judged::default() };

    let Finding { path, title, detail, evidence, .. } = finding;
    let said = json!({"path": path, "title": title, "detail": detail, "code": evidence}).to_string();
    let dismissed = dismissals(&session.options.dismissals, finding);
    let key = text::digest([PROMPT, &session.identity(model), &piece.digest(), &finding.id, &said, &dismissed]);
    if let Some(confirmed) = session.memory.recall_one(&key, &session.gateway.toolbox(None)).await {
        return Judged { confirmed: Some(confirmed), ..Judged::default() };
    }

    let agent = session.agent(model, None);
    let question = format!("The report, on line {}: {said}{dismissed}", finding.line);
    let mut conversation = agent.conversation::<Verdict>(PROMPT, briefs.chunk(&[piece]).into(), question);
    let run = agent.run::<Verdict>(&mut conversation, Start::default()).await;
    let mut report = run_report(NAME, None, &run, vec![path.clone()]);
    let confirmed = run.answer.confirmed.filter(|_| run.failure.is_none());
    if let Some(confirmed) = confirmed {
        let verdict = if confirmed { "confirmed" } else { "refuted" };
        report.reason = Some(format!("{verdict} \"{title}\": {}", session.gateway.masker.mask(&run.answer.reason)));
        session.memory.keep(vec![(key, Kept { answer: confirmed, reads: run.tool_calls })]).await;
    }
    session.tell(Progress::Finished(&report));
    Judged { confirmed, agent: Some(report), worth_retrying: run.failure.is_some_and(|failure| failure.may_pass()) }
}

/// The team's dismissals in the finding's category, those in its file first.
fn dismissals(all: &[Dismissal], finding: &Finding) -> String {
    let mut related: Vec<_> = all.iter().filter(|past| past.finding.category == finding.category).collect();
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
            name: "report_verdict",
            description: "Say whether the report stands.",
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
