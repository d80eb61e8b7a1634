//! Writes a sub-agent's first message: the chunk, which its siblings share, and then its skill.

use std::{
    fmt::Write,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use super::{chunk::Piece, compute::Computed, conventions::Conventions, excerpt, session::Session};
use crate::{
    checks::Remark,
    domain::{
        finding::Finding,
        text::{self, BYTES_PER_TOKEN},
    },
    skills::Skill,
};

const MAX_OTHER_FILES: usize = 20;
const MAX_FINDINGS: usize = 20;
const MAX_REMARKS: usize = 12;
const MAX_CONVENTION_BYTES: usize = 40_000;

pub struct Briefs<'a> {
    pub session: &'a Session<'a>,
    pub conventions: &'a Conventions,
    pub computed: &'a Computed,
    pub chunk_bytes: usize,
    pub conventions_were_cut: AtomicBool,
}

impl Briefs<'_> {
    pub fn chunk(&self, pieces: &[Piece<'_>]) -> String {
        let mut brief = excerpts(self.session, self.computed, pieces, self.chunk_bytes);
        let shown = |finding: &&Finding| pieces.iter().any(|piece| piece.file.path == finding.path);
        for finding in self.computed.checked.findings.iter().filter(shown).take(MAX_FINDINGS) {
            let _ =
                writeln!(brief, "Already reported, do not repeat: {}:{} {}", finding.path, finding.line, finding.title);
        }
        brief
    }

    pub fn skill(&self, skill: &Skill, pieces: &[Piece<'_>]) -> String {
        let body = self.session.gateway.masker.mask(&skill.body);
        let mut brief = format!("<skill name=\"{}\">\n{body}\n</skill>", skill.name);
        if !skill.references.is_empty() {
            let _ = write!(brief, "\nReferences, for when you need them: {}", skill.references.join(", "));
        }
        let is_shown = |remark: &&Remark| pieces.iter().any(|piece| piece.is_near(&remark.path, remark.lines));
        let remarks = self.computed.checked.remarks.iter().filter(|remark| remark.category == skill.header.category);
        for Remark { path, lines, text, .. } in remarks.filter(is_shown).take(MAX_REMARKS) {
            let _ = write!(brief, "\n{path}:{} {text}", lines.0);
        }
        if skill.header.reads_conventions {
            let paths: Vec<_> = pieces.iter().map(|piece| piece.file.path.as_str()).collect();
            let context_bytes = self.session.models.for_skill(&skill.name).context_tokens * BYTES_PER_TOKEN;
            let (conventions, was_cut) = self.conventions.write(&paths, MAX_CONVENTION_BYTES.min(context_bytes / 8));
            self.conventions_were_cut.fetch_or(was_cut, Relaxed);
            brief += &conventions;
        }
        if let Some(language) = &self.session.options.policy.language {
            let _ = write!(brief, "\nWrite each `title` and `detail` in {language}. Copy `evidence` as it is.");
        }
        brief
    }
}

/// The pull request's title and description, and `pieces` with as much code around them as fits in `chunk_bytes`.
pub fn excerpts(session: &Session<'_>, computed: &Computed, pieces: &[Piece<'_>], chunk_bytes: usize) -> String {
    let change = session.change;
    let mut brief = String::from("<pull_request>\n");
    if !change.title.is_empty() {
        let description =
            text::clip(&text::one_line(change.description.as_deref().unwrap_or_default()), chunk_bytes / 30);
        let _ = writeln!(brief, "Title: {}\nDescription: {description}", text::clip(&change.title, 200));
    }
    let is_other = |path: &str| pieces.iter().all(|p| p.file.path != path) && !session.gateway.never_send.matches(path);
    let mut others = change.diff.files.iter().filter(|file| is_other(&file.path));
    let named: Vec<_> = others.by_ref().take(MAX_OTHER_FILES).map(excerpt::label).collect();
    if !named.is_empty() {
        let more = others.next().map(|_| format!(" (of {} files in all)", change.diff.files.len())).unwrap_or_default();
        let _ = writeln!(brief, "Also changed, not shown here{more}: {}", named.join(", "));
    }
    let mut spare = chunk_bytes.saturating_sub(pieces.iter().map(Piece::bytes).sum());
    for piece in pieces {
        let source =
            computed.sources.get(&piece.file.path).map(|text| computed.masker.mask_file(&piece.file.path, text));
        excerpt::write(&mut brief, piece, source.as_deref(), &mut spare);
    }
    brief += "</pull_request>\n";
    brief
}
