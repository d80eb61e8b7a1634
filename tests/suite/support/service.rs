//! The `tercet` binary, as a command and as a running service.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
};

use nix::sys::signal::Signal;
use serde_json::Value;

use super::{eventually, http, process};

pub const ADMIN_TOKEN: &str = "an-admin-token-for-tests";

pub type Variables = Vec<(String, String)>;

pub fn variables(pairs: &[(&str, &str)]) -> Variables {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

/// The environment is built from nothing, so no setting or key of whoever runs the tests gets in.
fn command(folder: &Path, arguments: &[&str], variables: &Variables) -> Command {
    let postgres = std::fs::read_to_string(super::tool("postgres-bin")).unwrap();
    let mut command = Command::new(std::env::var("BINARY_TO_TEST").unwrap_or(env!("CARGO_BIN_EXE_tercet").into()));
    command.args(arguments).current_dir(folder).env_clear().env("HOME", "/nonexistent");
    command.env("PATH", format!("{}:{}", std::env::var("PATH").unwrap(), postgres.trim())).envs(variables.clone());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON:\n{}\n{}", self.stdout, self.stderr))
    }
}

pub async fn run_with_input(folder: &Path, arguments: &[&str], variables: &Variables, input: &[u8]) -> Output {
    let (mut child, input) = (command(folder, arguments, variables).spawn().unwrap(), input.to_vec());
    let wait = move || {
        let _ = child.stdin.take().unwrap().write_all(&input);
        child.wait_with_output().unwrap()
    };
    let output = tokio::task::spawn_blocking(wait).await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub async fn run(folder: &Path, arguments: &[&str], variables: &Variables) -> Output {
    run_with_input(folder, arguments, variables, b"").await
}

pub struct Service {
    child: Child,
    log: Arc<Mutex<String>>,
    pub url: String,
    pub admin_url: String,
}

impl Service {
    pub async fn start(arguments: &[&str], settings: &Variables) -> Self {
        let all = [
            variables(&[
                ("TERCET_LISTEN", "127.0.0.1:0"),
                ("TERCET_ADMIN_LISTEN", "127.0.0.1:0"),
                ("TERCET_ADMIN_TOKEN", ADMIN_TOKEN),
            ]),
            settings.clone(),
        ];
        let mut child = command(Path::new("/"), &[&["serve"], arguments].concat(), &all.concat()).spawn().unwrap();
        let (log, stderr) = (Arc::new(Mutex::new(String::new())), BufReader::new(child.stderr.take().unwrap()));
        let kept = log.clone();
        std::thread::spawn(move || {
            stderr.lines().map_while(Result::ok).for_each(|l| *kept.lock().unwrap() += &(l + "\n"))
        });
        let mut service = Self { child, log, url: String::new(), admin_url: String::new() };
        let line = eventually("tercet to listen", async || {
            assert!(service.child.try_wait().unwrap().is_none(), "tercet ended");
            service.log().lines().find(|line| line.contains(r#""message":"listening""#)).map(str::to_owned)
        });
        let line: Value = serde_json::from_str(&line.await).unwrap();
        [service.url, service.admin_url] =
            ["public", "admin"].map(|key| format!("http://{}", line[key].as_str().unwrap()));
        service
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub async fn logged(&self, words: &str) {
        eventually(words, async || self.log().contains(words).then_some(())).await;
    }

    pub async fn status_of(&self, path: &str) -> u16 {
        http().get(format!("{}{path}", self.url)).send().await.unwrap().status().as_u16()
    }

    pub async fn metrics(&self) -> String {
        http().get(format!("{}/metrics", self.admin_url)).send().await.unwrap().text().await.unwrap()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        process::signal(self.id(), signal);
    }

    /// `None` if a signal ended it.
    pub async fn exit_status(&mut self) -> Option<i32> {
        eventually("tercet to end", async || self.child.try_wait().unwrap()).await.code()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!("tercet's log:\n{}", &log[log.floor_char_boundary(log.len().saturating_sub(50_000))..]);
        }
    }
}
