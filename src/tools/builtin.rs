//! The tools that read the repository and a skill's references. Each masks a file whole before it picks from it, so
//! that neither an excerpt nor a search can give a credential away.

use std::fmt::Write;

use serde_json::{Value, json};

use super::Gateway;
use crate::{
    domain::{globs::Globs, paths, text},
    model::ToolSpec,
    skills::Skill,
    source::{Entry, EntryKind, Files, MAX_FILE_BYTES},
};

const LINES_PER_READ: usize = 300;
const MAX_LINE_CHARS: usize = 400;
const MAX_MATCHES: usize = 50;
const MAX_LISTED: usize = 200;
/// Files fetched one by one for a search, where there is no archive.
const SEARCH_CALLS: usize = 25;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Builtin {
    ReadFile,
    SearchCode,
    ListFiles,
    ReadReference,
}

type Output = Result<String, String>;

impl Builtin {
    pub const ALL: [Self; 4] = [Self::ReadFile, Self::SearchCode, Self::ListFiles, Self::ReadReference];

    /// By our name, or by the one that other hosts' skills use.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "read_file" | "read" => Some(Self::ReadFile),
            "search_code" | "grep" => Some(Self::SearchCode),
            "list_files" | "glob" | "ls" => Some(Self::ListFiles),
            "read_reference" => Some(Self::ReadReference),
            _ => None,
        }
    }

    pub fn spec(self) -> ToolSpec {
        let (string, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
        let scope = json!({"type": "string", "description": "A folder, file or glob. Default: everything."});
        let (name, description, properties, required) = match self {
            Self::ReadFile => (
                "read_file",
                "Read a file as it is after the change, up to 300 numbered lines.",
                json!({"path": string, "start_line": integer, "end_line": integer}),
                json!(["path"]),
            ),
            Self::SearchCode => (
                "search_code",
                "Find the lines that hold an exact text, such as a function's name.",
                json!({"query": string, "path": scope}),
                json!(["query"]),
            ),
            Self::ListFiles => ("list_files", "List the repository's files.", json!({"path": scope}), json!([])),
            Self::ReadReference => (
                "read_reference",
                "Read one of the references that your skill lists.",
                json!({"name": string}),
                json!(["name"]),
            ),
        };
        ToolSpec {
            name: name.into(),
            description: description.into(),
            parameters: json!({"type": "object", "properties": properties, "required": required}),
        }
    }

    pub(super) async fn run(self, gateway: &Gateway<'_>, skill: Option<&Skill>, arguments: &Value) -> Output {
        let argument = |names: &[&str]| names.iter().find_map(|name| arguments[name].as_str());
        let required = |names: &[&str]| argument(names).ok_or(format!("`{}` is required, as a string", names[0]));
        let files = gateway.files.as_deref().ok_or("only the diff is at hand in this review, not the repository");
        let scope = argument(&["path"]).map_or("", tidy);
        match self {
            Self::ReadFile => read_file(gateway, files?, tidy(required(&["path", "file_path"])?), arguments).await,
            Self::SearchCode => search_code(gateway, files?, required(&["query", "pattern"])?, scope).await,
            Self::ListFiles => list_files(gateway, files?, scope).await,
            Self::ReadReference => read_reference(gateway, skill, tidy(required(&["name", "path"])?)).await,
        }
    }
}

fn tidy(path: &str) -> &str {
    let path = path.trim().trim_start_matches("./").trim_end_matches('/');
    if path == "." { "" } else { path }
}

async fn read_file(gateway: &Gateway<'_>, files: &Files, path: &str, arguments: &Value) -> Output {
    if gateway.never_send.matches(path) {
        return Err("the operator keeps this file from the model".into());
    }
    let entry = files.entry(path).await.map_err(|error| error.0)?;
    let entry = entry.filter(|entry| entry.kind == EntryKind::File).ok_or("the repository has no such regular file")?;
    let text = files.text(&entry).await.map_err(|error| error.0)?.ok_or("this file is binary")?;
    let text = gateway.masker.mask_file(path, &text);
    let line = |name: &str| arguments[name].as_u64().map(|number| number.min(u32::MAX.into()) as usize);
    let (first, total) = (line("start_line").unwrap_or(1).max(1), text.lines().count());
    let last = line("end_line").unwrap_or(total).min(first + LINES_PER_READ - 1).min(total);
    let mut output = format!("{path}, lines {first} to {last} of {total}\n");
    for (index, line) in text.lines().enumerate().take(last).skip(first - 1) {
        let _ = writeln!(output, "{} {}", index + 1, text::clip(line, MAX_LINE_CHARS));
    }
    Ok(output)
}

/// The files that `scope` names and the model may see, and the folders that went unlisted.
async fn visible(gateway: &Gateway<'_>, files: &Files, scope: &str) -> Result<(Vec<Entry>, Vec<String>), String> {
    let file = files.entry(scope).await.map_err(|error| error.0)?.filter(|entry| entry.kind == EntryKind::File);
    let (mut found, unopened) = match (file, scope.find(['*', '?', '{'])) {
        (Some(file), _) => (vec![file], Vec::new()),
        (None, wildcard) => {
            let folder = wildcard.map_or(scope, |at| paths::folder(&scope[..at]));
            let mut listing = files.list(folder).await.map_err(|error| error.0)?;
            if wildcard.is_some() {
                let globs = Globs::parse(scope)?;
                listing.files.retain(|file| globs.matches(&file.path));
            }
            (listing.files, listing.unopened)
        }
    };
    found.retain(|file| !gateway.never_send.matches(&file.path));
    Ok((found, unopened))
}

async fn search_code(gateway: &Gateway<'_>, files: &Files, query: &str, scope: &str) -> Output {
    if query.trim().len() < 2 {
        return Err("`query` needs at least two characters".into());
    }
    let (mut candidates, unopened) = visible(gateway, files, scope).await?;
    candidates.retain(|file| file.size <= MAX_FILE_BYTES && !paths::is_binary(&file.path));
    let texts = files.texts(&candidates, SEARCH_CALLS).await;
    let mut matches = Vec::new();
    for file in &candidates {
        let Some(Some(text)) = texts.get(&file.path) else { continue };
        if matches.len() <= MAX_MATCHES && text.contains(query) {
            let masked = gateway.masker.mask_file(&file.path, text);
            let lines = masked.lines().zip(1..).filter(|(line, _)| line.contains(query)).take(MAX_MATCHES + 1);
            matches.extend(lines.map(|(line, n)| format!("{}:{n}: {}", file.path, text::clip(line.trim(), 200))));
        }
    }
    let mut output = rows(matches, MAX_MATCHES, "No match.");
    if texts.len() < candidates.len() || !unopened.is_empty() {
        output += "\n[only some files could be searched: narrow `path`]";
    }
    Ok(output)
}

async fn list_files(gateway: &Gateway<'_>, files: &Files, scope: &str) -> Output {
    let (found, unopened) = visible(gateway, files, scope).await?;
    let mut names: Vec<_> = found.into_iter().map(|file| file.path).collect();
    names.extend(unopened.into_iter().filter(|path| !gateway.never_send.matches(path)).map(|folder| folder + "/"));
    if names.len() > MAX_LISTED {
        // Too many to show: name the folders one level down instead of their files.
        let depth = scope.split('/').filter(|part| !part.is_empty()).count();
        for name in &mut names {
            let end = name.match_indices('/').nth(depth).map_or(name.len(), |(at, _)| at + 1);
            name.truncate(end);
        }
        names.sort();
        names.dedup();
    }
    Ok(rows(names, MAX_LISTED, "No such files."))
}

async fn read_reference(gateway: &Gateway<'_>, skill: Option<&Skill>, name: &str) -> Output {
    let skill = skill.filter(|skill| !skill.references.is_empty()).ok_or("your skill has no references")?;
    let text = skill.reference(name.trim_start_matches("references/")).await.map_err(|error| error.0)?;
    let text = text.ok_or_else(|| format!("no such reference; there are {}", skill.references.join(", ")))?;
    Ok(gateway.masker.mask_file(name, &text))
}

fn rows(mut rows: Vec<String>, most: usize, if_none: &str) -> String {
    if rows.len() > most {
        rows.truncate(most);
        rows.push("[there are more: narrow the request]".into());
    }
    if rows.is_empty() { if_none.to_owned() } else { rows.join("\n") }
}
