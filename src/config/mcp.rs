//! The operator's MCP servers, in the `mcpServers` shape that other hosts use.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};

use regex::{Captures, Regex};
use reqwest::header::{HeaderName, HeaderValue};
use secrecy::SecretString;
use serde::Deserialize;

use super::sources::{self, Result, SettingError, Sources};

const VARIABLE: &str = "TERCET_MCP_SERVERS";
const USUAL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone)]
pub struct McpServerSettings {
    pub name: String,
    pub transport: McpTransport,
    /// The only tools that can be reached. What the server says of its own tools counts for nothing.
    pub read_only_tools: Vec<String>,
    pub serves_forks: bool,
    pub timeout: Duration,
}

#[derive(Debug, Clone)]
pub enum McpTransport {
    Stdio { program: PathBuf, arguments: Vec<SecretString>, environment: Vec<(String, SecretString)>, folder: PathBuf },
    Http { url: SecretString, headers: Vec<(HeaderName, HeaderValue)> },
}

#[derive(Deserialize)]
struct File {
    #[serde(rename = "mcpServers")]
    servers: BTreeMap<String, Written>,
}

/// Other hosts' keys are passed over, so that one file can serve several.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: Option<PathBuf>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    disabled: bool,
    read_only_tools: Vec<String>,
    allow_forks: bool,
    call_timeout: Option<String>,
}

pub fn read(sources: &Sources) -> Result<Vec<McpServerSettings>> {
    let Some(path) = sources.text(VARIABLE) else { return Ok(Vec::new()) };
    let fail = |problem: String| SettingError::new(VARIABLE, format!("{path}: {problem}"));
    // The parser's own message can quote a value, which may be a secret.
    let file: File = serde_json::from_str(&sources::read(VARIABLE, path.as_ref())?).map_err(|error| {
        fail(format!(r#"line {} does not fit {{"mcpServers": {{"NAME": {{"command": …}}}}}}"#, error.line()))
    })?;
    let home = std::path::absolute(&path).map_err(|error| fail(error.to_string()))?.with_file_name("");
    let server = |(name, written): (String, Written)| {
        written.settle(&name, &home, sources).map_err(|problem| fail(format!("`{name}`: {problem}")))
    };
    file.servers.into_iter().filter(|(_, written)| !written.disabled).map(server).collect()
}

impl Written {
    /// A server runs in the file's folder, never in the current one, which may hold the code under review.
    fn settle(self, name: &str, home: &Path, sources: &Sources) -> std::result::Result<McpServerSettings, String> {
        if name.contains("__") || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err("a server is named in letters, digits, - and single _".into());
        }
        let pairs = |pairs: &BTreeMap<String, String>| {
            let pair = |(key, value): (&String, &String)| Ok((key.clone(), expand(key, value, sources)?));
            pairs.iter().map(pair).collect::<std::result::Result<Vec<_>, String>>()
        };
        let transport = match (&self.command, &self.url) {
            _ if self.kind.as_deref() == Some("sse") => {
                return Err("the old SSE transport is not supported; use http".into());
            }
            (Some(command), None) => {
                let folder = home.join(self.cwd.unwrap_or_default());
                let arguments = self.args.iter().map(|argument| expand("", argument, sources).map(Into::into));
                McpTransport::Stdio {
                    program: locate(&expand("", command, sources)?, &folder, sources),
                    arguments: arguments.collect::<std::result::Result<_, _>>()?,
                    environment: pairs(&self.env)?.into_iter().map(|(key, value)| (key, value.into())).collect(),
                    folder,
                }
            }
            (None, Some(url)) => {
                let header = |(key, value): (String, String)| {
                    let (name, mut value): (_, HeaderValue) = key.parse().ok().zip(value.parse().ok())?;
                    value.set_sensitive(true);
                    Some((name, value))
                };
                let headers = pairs(&self.headers)?.into_iter().map(header).collect::<Option<_>>();
                let url = Some(expand("", url, sources)?).filter(|url| url.starts_with("http"));
                // Many hosted servers put the key in the path, and an error names the address.
                url.iter()
                    .filter_map(|url| url::Url::parse(url).ok())
                    .for_each(|url| sources.remember_secret(url.as_str()));
                McpTransport::Http {
                    url: url.ok_or("`url` must start with https:// or http://")?.into(),
                    headers: headers.ok_or("a header's name or value is not valid")?,
                }
            }
            _ => return Err("give either `command` or `url`".into()),
        };
        let timeout = self.call_timeout.map_or(Ok(USUAL_TIMEOUT), |text| sources::duration(&text))?;
        let (read_only_tools, serves_forks) = (self.read_only_tools, self.allow_forks);
        Ok(McpServerSettings { name: name.to_owned(), transport, read_only_tools, serves_forks, timeout })
    }
}

/// Fills in `${NAME}` and `${NAME:-default}`. What goes by a secret's name is masked from then on.
fn expand(key: &str, text: &str, sources: &Sources) -> std::result::Result<String, String> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{(\w+)(?::-([^}]*))?\}").expect("valid pattern"));
    let remember = |name: &str, value: &str| {
        if ["token", "key", "secret", "pass", "auth"].iter().any(|word| name.to_lowercase().contains(word)) {
            sources.remember_secret(value.rsplit(' ').next().unwrap_or(value));
        }
    };
    let mut missing = None;
    let expanded = REFERENCE.replace_all(text, |found: &Captures<'_>| {
        let value = sources.text(&found[1]).or_else(|| found.get(2).map(|default| default.as_str().to_owned()));
        missing = missing.take().or(value.is_none().then(|| format!("the variable {} is not set", &found[1])));
        value.inspect(|value| remember(&found[1], value)).unwrap_or_default()
    });
    remember(key, &expanded);
    missing.map_or(Ok(expanded.into_owned()), Err)
}

/// On tercet's own `PATH`, since the server is given none unless one is listed.
fn locate(command: &str, folder: &Path, sources: &Sources) -> PathBuf {
    let path = sources.text("PATH").filter(|_| !command.contains('/')).unwrap_or_default();
    let mut candidates = std::env::split_paths(&path).filter(|it| it.is_absolute()).map(|it| it.join(command));
    candidates.find(|program| program.is_file()).unwrap_or_else(|| folder.join(command))
}
