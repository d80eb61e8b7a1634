//! Decides what each sub-agent reads: everything that its skill covers and no kept result answers for.

use std::{collections::HashMap, sync::Arc};

use super::{
    chunk::{self, Piece},
    conventions::Conventions,
    find::PROMPT,
    memory::Kept,
    session::Session,
};
use crate::{
    agent::Claim,
    domain::{
        diff::FileDiff,
        text::{self, BYTES_PER_TOKEN},
    },
    skills::Skill,
};

/// With the tools, the preamble and a skill, a request stays near 10,000 tokens.
const CHUNK_TOKENS: usize = 8500;
pub const INSTRUCTION_TOKENS: usize = 2000;

pub struct Plan<'a> {
    /// Riskiest first.
    pub chunks: Vec<Chunk<'a>>,
    pub reused: Vec<Reused<'a>>,
    /// The most that a chunk may grow to when it is written out.
    pub chunk_bytes: usize,
}

pub struct Chunk<'a> {
    pub pieces: Vec<Piece<'a>>,
    pub readers: Vec<Reader<'a>>,
}

pub struct Reader<'a> {
    pub skill: &'a Skill,
    /// Where the result for each piece is kept.
    pub keys: Vec<String>,
}

pub struct Reused<'a> {
    pub skill: &'a Skill,
    pub piece: Piece<'a>,
    pub claims: Vec<Claim>,
}

pub async fn plan<'a>(
    session: &Session<'_>,
    files: &[&'a FileDiff],
    skills: &'a [Arc<Skill>],
    conventions: &Conventions,
) -> Plan<'a> {
    let chunk_bytes = chunk_bytes(session, skills);
    // The rest is for the functions around the hunks.
    let limit = chunk_bytes / 10 * 9;
    let pieces: Vec<_> = chunk::arrange(files).into_iter().flat_map(|file| Piece::whole(file).cut(limit)).collect();
    let keys = keys(session, &pieces, skills, conventions);
    let kept = session.memory.recall::<Vec<Claim>>(&keys.iter().flatten().flatten().cloned().collect::<Vec<_>>()).await;

    // Pieces that need the same skills share chunks, so that those skills share a cached prefix.
    let (mut groups, mut reused) = (HashMap::<Vec<usize>, Vec<usize>>::new(), Vec::new());
    let mut unchanged = HashMap::new();
    for (at, piece) in pieces.iter().enumerate() {
        let mut needed = Vec::new();
        for (which, skill) in skills.iter().enumerate() {
            let Some(key) = &keys[at][which] else { continue };
            match kept.get(key) {
                Some(kept) if still_holds(session, skill, kept, &mut unchanged).await => {
                    reused.push(Reused { skill, piece: piece.clone(), claims: kept.answer.clone() });
                }
                _ => needed.push(which),
            }
        }
        if !needed.is_empty() {
            groups.entry(needed).or_default().push(at);
        }
    }
    let mut packed: Vec<_> = groups
        .iter()
        .flat_map(|(needed, all)| {
            chunk::fill(all.clone(), limit, |at| pieces[*at].bytes()).into_iter().map(move |m| (m, needed))
        })
        .collect();
    packed.sort();
    let chunks = packed.into_iter().map(|(members, needed)| {
        let keys_of = |which: usize| members.iter().filter_map(|at| keys[*at][which].clone()).collect();
        let readers = needed.iter().map(|which| Reader { skill: &skills[*which], keys: keys_of(*which) }).collect();
        Chunk { pieces: members.iter().map(|at| pieces[*at].clone()).collect(), readers }
    });
    Plan { chunks: chunks.collect(), reused, chunk_bytes }
}

fn chunk_bytes(session: &Session<'_>, skills: &[Arc<Skill>]) -> usize {
    let contexts = skills.iter().map(|skill| session.models.for_skill(&skill.name).context_tokens);
    let room = contexts.min().unwrap_or(usize::MAX).saturating_sub(INSTRUCTION_TOKENS);
    // Half is left for tool results and the answer.
    BYTES_PER_TOKEN * if session.options.one_context { room / 10 * 9 } else { CHUNK_TOKENS.min(room / 2) }
}

/// By piece, then by skill; `None` where the skill does not cover the file.
fn keys(
    session: &Session<'_>,
    pieces: &[Piece<'_>],
    skills: &[Arc<Skill>],
    conventions: &Conventions,
) -> Vec<Vec<Option<String>>> {
    let reviewer = |skill: &Arc<Skill>| {
        let tools = serde_json::json!(session.gateway.toolbox(Some(skill)).specs()).to_string();
        let model = session.identity(session.models.for_skill(&skill.name));
        let language = session.options.policy.language.as_deref();
        text::digest([PROMPT, &tools, &model, &skill.name, &skill.digest].into_iter().chain(language))
    };
    let reviewers: Vec<_> = skills.iter().map(reviewer).collect();
    let for_piece = |piece: &Piece<'_>| {
        let (patch, documents) =
            (piece.digest(), text::digest(conventions.over(&piece.file.path).map(|it| &it.digest)));
        let key = |(skill, reviewer): (&Arc<Skill>, &String)| {
            let documents = if skill.header.reads_conventions { &documents } else { "" };
            skill.covers(&piece.file.path).then(|| text::digest([reviewer, &patch, documents]))
        };
        skills.iter().zip(&reviewers).map(key).collect()
    };
    pieces.iter().map(for_piece).collect()
}

/// The pieces of one chunk share a list of reads, so each list is checked once.
async fn still_holds(
    session: &Session<'_>,
    skill: &Skill,
    kept: &Kept<Vec<Claim>>,
    checked: &mut HashMap<String, bool>,
) -> bool {
    let list = format!("{} {}", skill.name, serde_json::json!(kept.reads));
    if let Some(holds) = checked.get(&list) {
        return *holds;
    }
    let holds = session.gateway.toolbox(Some(skill)).would_repeat(&kept.reads).await;
    checked.insert(list, holds);
    holds
}
