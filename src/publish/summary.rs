//! The summary comment.

use pulldown_cmark::{Event, Tag, TagEnd};

use super::{inert, wording};
use crate::{
    domain::{
        finding::{DESCRIPTION, Finding},
        paths,
        report::Report,
    },
    forge::{self, Forge, Pull},
};

const MARKER: &str = "<!-- tercet:summary -->";
const EARLIER: &str = "\n\n---\nThe review before it:\n\n";
/// GitHub takes 65,536 characters. This leaves room to put a failure notice above a full summary.
const MAX_BYTES: usize = 60_000;
/// Kept back from the findings, for the list of files left out.
const FILE_LIST_BYTES: usize = 8_000;
/// The rest get a line each.
const SHOWN_IN_FULL: usize = 15;
const MAX_SUGGESTION_BYTES: usize = 1000;
const MAX_REMARKS: usize = 10;

/// Makes links to lines of the reviewed commit.
pub struct Links {
    files: String,
    source_view: &'static str,
}

impl Links {
    pub fn new(forge: &dyn Forge, pull: &Pull) -> Option<Self> {
        let page = url::Url::parse(&pull.base.repo.as_ref()?.html_url).ok()?;
        let files = format!("{page}/{}/{}", forge.facts().file_page, forge::encode_path(&pull.head.sha));
        Some(Self { files, source_view: forge.facts().source_view })
    }

    fn to(&self, finding: &Finding) -> String {
        let view = if paths::is_prose(&finding.path) { self.source_view } else { "" };
        let end = if finding.end_line > finding.line { format!("-L{}", finding.end_line) } else { String::new() };
        format!("{}/{}{view}#L{}{end}", self.files, forge::encode_path(&finding.path), finding.line)
    }
}

/// A reply that quotes a summary holds its marker too, but behind `>` or inside a fence.
pub fn is_summary(body: &str) -> bool {
    let (mut depth, mut found) = (0, false);
    for event in pulldown_cmark::Parser::new(body) {
        match event {
            Event::Start(Tag::BlockQuote(_)) => depth += 1,
            Event::End(TagEnd::BlockQuote(_)) => depth -= 1,
            Event::Html(html) | Event::InlineHtml(html) => found |= depth == 0 && html.contains(MARKER),
            _ => {}
        }
    }
    found
}

pub fn render(report: &Report, links: Option<&Links>) -> String {
    let mut body = wording::headline(report, |words| format!("**{words}**"), inert::code);
    if let Some(dropped) = wording::dropped(report) {
        body = format!("{body} {dropped}");
    }
    let remarks: Vec<_> = report.gaps.iter().chain(&report.notes).map(|remark| remark_line(remark)).collect();
    if !remarks.is_empty() {
        body += "\n\n";
        let shown = body.len() + remarks.iter().take(MAX_REMARKS).map(String::len).sum::<usize>();
        append_lines(&mut body, &remarks, shown);
    }
    append_findings(&mut body, &report.findings, links);
    if let Some(left_out) = wording::left_out(report) {
        let files =
            report.files.iter().filter_map(|f| Some(format!("- {}: {}\n", inert::code(&f.path), f.reason.as_ref()?)));
        let limit = MAX_BYTES.min(body.len() + FILE_LIST_BYTES);
        append_folded(&mut body, &left_out, &files.collect::<Vec<_>>(), limit);
    }
    match body.contains('\n') {
        true => format!("{}\n\n{MARKER}", body.trim_end()),
        false => format!("{body} {MARKER}"),
    }
}

/// Says that a review could not be made, and keeps the last one that could.
pub fn render_failure(cause: &str, previous: Option<&str>) -> String {
    let notice = "**Review incomplete**: the latest changes could not be reviewed. Comment `/review` to try again.";
    let earlier = previous.and_then(|body| match body.split_once(EARLIER) {
        Some((_, earlier)) => Some(earlier),
        None => Some(body).filter(|body| !body.starts_with(notice)),
    });
    let end = earlier.map_or(format!("\n\n{MARKER}"), |earlier| format!("{EARLIER}{earlier}"));
    format!("{notice}\n\n{}{end}", remark_line(cause).trim_end())
}

fn remark_line(remark: &str) -> String {
    format!("- {}\n", inert::prose(&crate::domain::text::clip(remark, 400)))
}

fn append_findings(body: &mut String, findings: &[Finding], links: Option<&Links>) {
    let limit = MAX_BYTES - FILE_LIST_BYTES;
    let mut shown = 0;
    for finding in findings.iter().take(SHOWN_IN_FULL) {
        let number = format!("{}. ", shown + 1);
        let indent = " ".repeat(number.len());
        let mut entry = format!("\n\n{number}{}\n\n{indent}{}", heading(finding, links), inert::prose(&finding.detail));
        if let Some(code) = finding.suggestion.as_ref().filter(|code| code.len() <= MAX_SUGGESTION_BYTES) {
            entry = format!("{entry}\n\n{}", inert::block(code, &indent).trim_end());
        }
        if body.len() + entry.len() > limit / 3 * 2 {
            break;
        }
        *body = body.trim_end().to_owned() + &entry;
        shown += 1;
    }
    let rest: Vec<_> = findings[shown..].iter().map(|finding| format!("- {}\n", heading(finding, links))).collect();
    if !rest.is_empty() {
        append_folded(body, &format!("{} more", rest.len()), &rest, limit);
    }
}

fn heading(finding: &Finding, links: Option<&Links>) -> String {
    let place = inert::code(&format!("{}:{}", finding.path, finding.line));
    let place = links
        .filter(|_| finding.path != DESCRIPTION)
        .map_or(place.clone(), |links| format!("[{place}]({})", links.to(finding)));
    let (severity, title) = (finding.severity.to_string().to_uppercase(), inert::prose(&finding.title));
    format!("**{severity}: {title}** in {place} <sub>{} · id {}</sub>", wording::tags(finding), finding.id)
}

fn append_folded(body: &mut String, title: &str, lines: &[String], limit: usize) {
    *body = format!("{}\n\n<details><summary>{title}</summary>\n\n", body.trim_end());
    append_lines(body, lines, limit);
    *body += "\n</details>";
}

/// As many as keep `body` within `limit`, then a count of the others.
fn append_lines(body: &mut String, lines: &[String], limit: usize) {
    for (at, line) in lines.iter().enumerate() {
        if body.len() + line.len() > limit {
            *body += &format!("- and {} more, which `tercet review` lists in full\n", lines.len() - at);
            break;
        }
        *body += line;
    }
}
