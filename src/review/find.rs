//! Runs one sub-agent for each skill and chunk, concurrently.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, future::BoxFuture};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    Progress,
    anchor::Anchors,
    brief::Briefs,
    chunk::{self, Piece},
    memory::Kept,
    plan::{Chunk, Plan, Reader, Reused},
    session::{idle_report, run_report},
};
use crate::{
    agent::{self, Agent, Claim, Claims, Run, Start},
    domain::{report::AgentReport, text::BYTES_PER_TOKEN},
    model::{Conversation, Turn},
    skills::Skill,
};

pub const PROMPT: &str = include_str!("prompts/finder.md");
const CHUNKS_AT_ONCE: usize = 16;
/// Below this, the time that siblings would wait is worth more than the tokens that the cache would save.
const WORTH_CACHING_BYTES: usize = 2000 * BYTES_PER_TOKEN;
const MOST_HALVINGS: u32 = 4;

/// What one skill made of one chunk.
pub struct Outcome<'a> {
    pub skill: &'a Skill,
    pub claims: Vec<Claim>,
    pub report: AgentReport,
    pub worth_retrying: bool,
}

pub struct Finder<'a> {
    pub briefs: &'a Briefs<'a>,
    pub anchors: &'a Anchors<'a>,
}

/// A sub-agent ready to start.
struct Prepared<'a> {
    reader: &'a Reader<'a>,
    agent: Agent<'a>,
    conversation: Conversation,
}

impl<'a> Finder<'a> {
    pub async fn run(&'a self, plan: &'a Plan<'a>) -> Vec<Outcome<'a>> {
        let session = self.briefs.session;
        session.tell(Progress::Planned(plan.chunks.iter().map(|chunk| chunk.readers.len()).sum()));
        let (line, under_way) = (tokio::sync::Mutex::new(()), watch::Sender::new(0));
        let in_its_turn = async |at: usize| {
            let (chunk, turn) = (&plan.chunks[at], line.lock().await);
            let likely = likely_tokens(chunk);
            let mut changes = under_way.subscribe();
            // When tokens run short, chunks go one by one, so that those begun can finish.
            while let running @ 1.. = { *changes.borrow_and_update() }
                && !session.options.budget.has_room_for(running + likely).await
            {
                let _ = changes.changed().await;
            }
            under_way.send_modify(|tokens| *tokens += likely);
            drop(turn);
            let outcomes = self.chunk(chunk).await;
            under_way.send_modify(|tokens| *tokens -= likely);
            (at, outcomes)
        };
        let chunks: Vec<_> = (0..plan.chunks.len()).map(|at| in_its_turn(at).boxed()).collect();
        let mut done: Vec<_> = futures::stream::iter(chunks).buffer_unordered(CHUNKS_AT_ONCE).collect().await;
        done.sort_by_key(|(at, _)| *at);
        self.reuse(&plan.reused).into_iter().chain(done.into_iter().flat_map(|(_, outcomes)| outcomes)).collect()
    }

    fn reuse(&self, reused: &'a [Reused<'a>]) -> Vec<Outcome<'a>> {
        let mut outcomes = Vec::<Outcome>::new();
        for Reused { skill, piece, claims } in reused {
            let at = outcomes.iter().position(|outcome| outcome.skill.name == skill.name).unwrap_or_else(|| {
                let model = &self.briefs.session.models.for_skill(&skill.name).label;
                let report = AgentReport { reused: true, ..idle_report(&skill.name, Some(skill), model, Vec::new()) };
                outcomes.push(Outcome { skill, claims: Vec::new(), report, worth_retrying: false });
                outcomes.len() - 1
            });
            let outcome = &mut outcomes[at];
            outcome.report.files.push(piece.file.path.clone());
            outcome.report.files.dedup();
            for claim in claims.iter().map(|claim| shifted(claim, piece, 1)) {
                if !outcome.claims.contains(&claim) {
                    outcome.claims.push(claim);
                }
            }
        }
        outcomes
    }

    fn prepare(&self, reader: &'a Reader<'a>, pieces: &[Piece<'_>], shared: Arc<str>) -> Prepared<'a> {
        let session = self.briefs.session;
        let agent = session.agent(session.models.for_skill(&reader.skill.name), Some(reader.skill));
        let conversation = agent.conversation::<Claims>(PROMPT, shared, self.briefs.skill(reader.skill, pieces));
        Prepared { reader, agent, conversation }
    }

    async fn chunk(&'a self, chunk: &'a Chunk<'a>) -> Vec<Outcome<'a>> {
        let session = self.briefs.session;
        let shared: Arc<str> = self.briefs.chunk(&chunk.pieces).into();
        let prepared: Vec<_> = chunk.readers.iter().map(|r| self.prepare(r, &chunk.pieces, shared.clone())).collect();
        if session.options.one_context {
            return self.in_turn(prepared, &chunk.pieces).await;
        }
        // All or none, so that a file is never left read by only some of its skills for want of tokens.
        let cost = prepared.iter().map(|each| agent::cost_of(&each.conversation)).sum();
        if let Err(shortfall) = session.options.budget.reserve(cost).await {
            let skip = |each: Prepared<'a>| {
                let (failure, model) = (Some(shortfall.clone().into()), each.agent.model.label.clone());
                self.outcome(each.reader.skill, &chunk.pieces, Run { failure, model, ..Run::default() })
            };
            return prepared.into_iter().map(skip).collect();
        }
        // A provider bills simultaneous requests in full, so of those with one prefix, the first goes ahead.
        let same_prefix = |a: &Prepared<'_>, b: &Prepared<'_>| {
            a.agent.model.identity == b.agent.model.identity && a.conversation.tools == b.conversation.tools
        };
        let leaders: Vec<_> =
            prepared.iter().filter_map(|each| prepared.iter().position(|o| same_prefix(each, o))).collect();
        let cached: Vec<_> = prepared.iter().map(|_| CancellationToken::new()).collect();
        let runs = prepared.into_iter().enumerate().map(|(at, each)| {
            let has_siblings = leaders.iter().filter(|leader| **leader == leaders[at]).count() > 1;
            let staggered = has_siblings && shared.len() >= WORTH_CACHING_BYTES;
            let (leads, cached) = (leaders[at] == at, &cached[leaders[at]]);
            async move {
                if staggered && !leads {
                    cached.cancelled().await;
                }
                let begun = || cached.cancel();
                let begun = (staggered && leads).then_some(&begun as &(dyn Fn() + Sync));
                let start = Start { reserved: agent::cost_of(&each.conversation), begun };
                let reader = each.reader;
                let run = self.read(each, &chunk.pieces, start, 0).await;
                self.keep(reader, &chunk.pieces, &run).await;
                self.outcome(reader.skill, &chunk.pieces, run)
            }
        });
        futures::future::join_all(runs).await
    }

    /// If the chunk is too much for the model, its halves are read instead.
    fn read<'s>(
        &'s self,
        mut prepared: Prepared<'a>,
        pieces: &'s [Piece<'a>],
        start: Start<'s>,
        halvings: u32,
    ) -> BoxFuture<'s, Run<Claims>> {
        Box::pin(async move {
            let mut run = prepared.agent.run::<Claims>(&mut prepared.conversation, start).await;
            let too_much = halvings < MOST_HALVINGS && run.failure.as_ref().is_some_and(|f| f.needs_less_input());
            if let Some(halves) = chunk::halve(pieces).filter(|_| too_much) {
                let reads = halves.each_ref().map(|half| {
                    let smaller = self.prepare(prepared.reader, half, self.briefs.chunk(half).into());
                    self.read(smaller, half, Start::default(), halvings + 1)
                });
                run.failure = None;
                for half in futures::future::join_all(reads).await {
                    run.answer.list.extend(half.answer.list);
                    run.failure = run.failure.or(half.failure);
                    run.usage += half.usage;
                    run.peak_tokens = run.peak_tokens.max(half.peak_tokens);
                    run.seconds += half.seconds;
                    run.tool_calls.extend(half.tool_calls);
                }
            }
            let masker = self.briefs.session.gateway.masker;
            for Claim { title, detail, evidence, suggestion, convention, path, .. } in &mut run.answer.list {
                let texts = [title, detail, evidence, path].into_iter().chain(suggestion).chain(convention);
                texts.for_each(|text| *text = masker.mask(text));
            }
            run
        })
    }

    /// The skills one after another in a single context, which `tercet eval` compares sub-agents with.
    async fn in_turn(&self, prepared: Vec<Prepared<'a>>, pieces: &[Piece<'a>]) -> Vec<Outcome<'a>> {
        let (mut outcomes, mut context) = (Vec::new(), None::<Conversation>);
        for Prepared { reader, agent, conversation } in prepared {
            if let Some(context) = &mut context {
                context.turns.push(Turn::User(conversation.own.clone()));
            }
            let run = agent.run::<Claims>(context.get_or_insert(conversation), Start::default()).await;
            outcomes.push(self.outcome(reader.skill, pieces, run));
        }
        outcomes
    }

    /// Each claim is kept with the piece that it points at. One that points elsewhere is kept with all of them.
    async fn keep(&self, reader: &Reader<'_>, pieces: &[Piece<'_>], run: &Run<Claims>) {
        if run.failure.is_some() {
            return;
        }
        let placed =
            run.answer.list.iter().map(|claim| match self.anchors.find(&claim.path, claim.line, &claim.evidence) {
                Some(anchor) => (
                    pieces.iter().position(|piece| piece.holds(&anchor.path, anchor.line)),
                    Claim { path: anchor.path, line: anchor.line.into(), ..claim.clone() },
                ),
                None => (None, claim.clone()),
            });
        let placed: Vec<_> = placed.collect();
        let results = pieces.iter().zip(&reader.keys).enumerate().map(|(at, (piece, key))| {
            let own = placed.iter().filter(|(owner, _)| owner.is_none_or(|owner| owner == at));
            let answer: Vec<_> = own.map(|(_, claim)| shifted(claim, piece, -1)).collect();
            (key.clone(), Kept { answer, reads: run.tool_calls.clone() })
        });
        self.briefs.session.memory.keep(results.collect()).await;
    }

    fn outcome(&self, skill: &'a Skill, pieces: &[Piece<'_>], run: Run<Claims>) -> Outcome<'a> {
        let mut files: Vec<_> = pieces.iter().map(|piece| piece.file.path.clone()).collect();
        files.dedup();
        let report = run_report(&skill.name, Some(skill), &run, files);
        self.briefs.session.tell(Progress::Finished(&report));
        Outcome { skill, report, worth_retrying: run.failure.is_some_and(|f| f.may_pass()), claims: run.answer.list }
    }
}

/// For three steps of each reader.
fn likely_tokens(chunk: &Chunk<'_>) -> u64 {
    let request =
        chunk.pieces.iter().map(Piece::bytes).sum::<usize>() / BYTES_PER_TOKEN + super::plan::INSTRUCTION_TOKENS;
    (3 * chunk.readers.len() * request) as u64
}

/// Lines are kept relative to their piece (`direction` -1) and restored (1), so that they follow a rebase.
fn shifted(claim: &Claim, piece: &Piece<'_>, direction: i64) -> Claim {
    let offset = if claim.path == piece.file.path { i64::from(piece.first_line()) } else { 0 };
    Claim { line: claim.line + direction * offset, ..claim.clone() }
}
