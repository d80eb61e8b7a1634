//! The parts of GitHub's REST API that tercet calls, with their documented limits.

use std::collections::HashMap;

use axum::{
    Json,
    http::{HeaderName, StatusCode, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use base64::Engine;
use serde_json::{Value, json};

use super::{BOT, Comment, Fault, GitHub, MAINTAINER, TOKEN, user};

fn error(status: u16, message: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({"message": message}))).into_response()
}

pub fn answer(github: &GitHub, request: &Parts, body: &[u8]) -> Response {
    let header = |name: &str| request.headers.get(name).map_or("", |value| value.to_str().unwrap());
    let wants_diff = header("accept").ends_with(".diff");
    let call = format!("{} {}{}", request.method, request.uri.path(), if wants_diff { " diff" } else { "" });
    github.state().calls.push((call.clone(), std::time::Instant::now()));
    if let Some(commit) = request.uri.path().strip_prefix("/codeload/") {
        return github.repo.bytes(&["archive", "--format=tar.gz", "--prefix=acme-shop/", commit]).into_response();
    }
    if header("authorization") != format!("Bearer {TOKEN}") || header("user-agent").is_empty() {
        return error(401, "Bad credentials");
    }
    let fault =
        github.state().faults.iter_mut().find(|(with, times, _)| *times > 0 && call.contains(with)).map(|fault| {
            fault.1 -= 1;
            fault.2.clone()
        });
    let route = || route(github, request, serde_json::from_slice(body).unwrap_or_default(), wants_diff);
    match fault {
        None => route().unwrap_or_else(|| error(404, "Not Found")),
        Some(Fault::Body(bytes)) => bytes.into_response(),
        Some(Fault::LoseReply) => route().map(|_| error(502, "Server Error")).unwrap(),
        Some(Fault::Refuse(status, headers, message)) => {
            let mut response = error(status, message);
            response
                .headers_mut()
                .extend(headers.iter().map(|(k, v)| (HeaderName::from_static(k), v.parse().unwrap())));
            response
        }
    }
}

fn route(github: &GitHub, request: &Parts, sent: Value, wants_diff: bool) -> Option<Response> {
    let query: HashMap<_, _> = url::form_urlencoded::parse(request.uri.query().unwrap_or("").as_bytes()).collect();
    let paged = |items: Vec<Value>| {
        let number = |name: &str, default: usize| query.get(name).map_or(default, |value| value.parse().unwrap());
        let (size, page) = (number("per_page", 30).min(100), number("page", 1));
        let link = if items.len() > size * page { r#"<http://127.0.0.1:1/never-followed>; rel="next""# } else { "" };
        ([("link", link)], Json(Vec::from_iter(items.into_iter().skip(size * (page - 1)).take(size)))).into_response()
    };
    let path = request.uri.path().strip_prefix("/api/v3/")?;
    let parts: Vec<_> = path.strip_prefix("repos/acme/shop/").unwrap_or(path).split('/').collect();
    let reply = match (request.method.as_str(), &parts[..]) {
        ("GET", ["user"]) => user(BOT),
        ("GET", ["pulls", number]) if wants_diff => return Some(diff(github, &github.pull(number.parse().ok()?)?)),
        ("GET", ["pulls", number]) => github.pull(number.parse().ok()?)?,
        ("GET", ["pulls", number, "files"]) => return Some(paged(files(github, &github.pull(number.parse().ok()?)?))),
        ("GET", ["issues", number, "comments"]) => {
            let state = github.state();
            return Some(paged(state.comments.iter().filter(|c| c.pull.to_string() == *number).map(comment).collect()));
        }
        ("POST" | "PATCH", _) if sent["body"].as_str().is_some_and(|body| body.chars().count() > 65_536) => {
            return Some(error(422, "Body is too long (maximum is 65536 characters)"));
        }
        ("POST", ["issues", number, "comments"]) => {
            github.add_comment(number.parse().ok()?, BOT, sent["body"].as_str()?);
            comment(github.state().comments.last()?)
        }
        (method, ["issues", "comments", id, rest @ ..]) => {
            let mut state = github.state();
            let at = state.comments.iter().position(|comment| comment.id.to_string() == *id)?;
            match (method, rest) {
                ("PATCH", []) => state.comments[at].body = sent["body"].as_str()?.into(),
                ("POST", ["reactions"]) => state.comments[at].reactions = vec![sent["content"].as_str()?.into()],
                ("DELETE", []) => {
                    return Some(comment(&state.comments.remove(at))).map(|_| StatusCode::NO_CONTENT.into_response());
                }
                _ => return None,
            }
            comment(&state.comments[at])
        }
        ("GET", ["collaborators", login, "permission"]) => {
            json!({"permission": if *login == MAINTAINER { "write" } else { "read" }})
        }
        ("GET", ["git", "trees", id]) => tree(github, &id.replace("%2F", "/"), query.contains_key("recursive"))?,
        ("GET", ["git", "blobs", id]) => {
            let encoded =
                base64::engine::general_purpose::STANDARD.encode(github.repo.try_git(&["cat-file", "blob", id]).ok()?);
            let wrapped: String =
                encoded.as_bytes().chunks(60).flat_map(|row| [str::from_utf8(row).unwrap(), "\n"]).collect();
            json!({"content": wrapped, "encoding": "base64"})
        }
        ("GET", ["tarball", commit]) => {
            return Some(Redirect::temporary(&format!("/codeload/{commit}")).into_response());
        }
        ("GET", ["hooks"]) => return Some(paged(github.state().hooks.clone())),
        (method, ["hooks", id @ ..]) => return hook(github, method, id.first().copied(), sent),
        _ => return None,
    };
    Some(Json(reply).into_response())
}

fn comment(comment: &Comment) -> Value {
    json!({"id": comment.id, "user": user(&comment.author), "body": comment.body, "html_url": format!("comment-{}", comment.id)})
}

fn patches(github: &GitHub, pull: &Value) -> Vec<u8> {
    let [base, head] = ["base", "head"].map(|side| pull[side]["sha"].as_str().unwrap());
    github.repo.bytes(&["diff", &format!("{base}...{head}")])
}

fn diff(github: &GitHub, pull: &Value) -> Response {
    let diff = patches(github, pull);
    if pull["changed_files"].as_u64() > Some(300) || diff.split(|byte| *byte == b'\n').count() > 20_000 {
        return error(406, "Sorry, the diff exceeded the maximum number of files (300).");
    }
    diff.into_response()
}

/// At most 3,000, and with no patch for a binary or very long file.
fn files(github: &GitHub, pull: &Value) -> Vec<Value> {
    let text = format!("\n{}", String::from_utf8_lossy(&patches(github, pull)));
    let file = |section: &str| {
        let name = section.lines().next().unwrap().split(" b/").nth(1).unwrap();
        let patch = section.find("\n@@").map(|at| section[at + 1..].trim_end_matches('\n'));
        let changes = patch.map_or(0, |patch| patch.lines().filter(|line| line.starts_with(['+', '-'])).count());
        let status = if section.contains("\nnew file") { "added" } else { "modified" };
        json!({"filename": name, "status": status, "changes": changes, "patch": patch.filter(|_| changes < 3000)})
    };
    text.split("\ndiff --git ").skip(1).take(3000).map(file).collect()
}

fn tree(github: &GitHub, id: &str, recursive: bool) -> Option<Value> {
    let listing = github.repo.try_git(&["ls-tree", if recursive { "-rtlz" } else { "-lz" }, id]).ok()?;
    let entry = |row: &str| {
        let (fields, path) = row.split_once('\t').unwrap();
        let fields: Vec<_> = fields.split_whitespace().collect();
        let mut entry = json!({"path": path, "mode": fields[0], "type": fields[1], "sha": fields[2]});
        fields[3].parse::<u64>().into_iter().for_each(|size| entry["size"] = size.into());
        entry
    };
    let truncated = recursive && github.state().truncates_trees;
    let entries = String::from_utf8(listing).unwrap().split_terminator('\0').map(entry).collect::<Vec<_>>();
    Some(json!({"tree": entries[..if truncated { 1 } else { entries.len() }], "truncated": truncated}))
}

fn hook(github: &GitHub, method: &str, id: Option<&str>, mut sent: Value) -> Option<Response> {
    sent["id"] = id.map_or(github.tick(), |id| id.parse().unwrap()).into();
    let hooks = &mut github.state().hooks;
    if method == "POST" && hooks.iter().any(|hook| hook["config"]["url"] == sent["config"]["url"]) {
        return Some(error(422, "Hook already exists on this repository"));
    }
    if method != "POST" {
        hooks.remove(hooks.iter().position(|hook| hook["id"] == sent["id"])?);
    }
    hooks.extend((method != "DELETE").then(|| sent.clone()));
    Some(Json(sent).into_response())
}
