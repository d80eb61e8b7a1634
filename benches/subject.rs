//! A reviewer under measurement, with a forge and a model of its own.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use futures::future::join_all;
use nix::{sys::signal, unistd::Pid};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    FORGE_CALL, REPOSITORIES, SECOND,
    support::{
        SECRET,
        crowd::{Crowd, Event, code},
        fake::TOKEN,
        http,
        model::{Asked, KEY, Model, Say},
        servers::{Database, Server, free_port, unique},
        service::{Variables, variables},
        tool,
        world::sign,
    },
    usage::cpu,
};

/// The peer looks a model's limits up by its name.
const MODEL: &str = "gpt-4.1";
const PEERS_ANSWER: &str = "review:\n  estimated_effort_to_review_[1-5]: 1\n  relevant_tests: 'No'\n  \
                            key_issues_to_review: []\n  security_concerns: 'No'\n";

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    Tercet,
    Peer,
}

pub struct Subject {
    pub forge: Crowd,
    pub model: Model,
    kind: Kind,
    /// Each with its port.
    replicas: Vec<(Child, u16)>,
    pub database: Option<(Database, Server)>,
    home: tempfile::TempDir,
    client: reqwest::Client,
    seeds: AtomicU64,
}

/// In seconds from the first delivery.
pub struct Timings {
    pub acknowledged: Vec<f64>,
    pub all_reviewed: f64,
}

/// It finds nothing. A realistic one begins its answer after 2 s, and 50 ms more for each 1,000 tokens.
pub fn script(is_realistic: bool) -> impl Fn(&Asked) -> Option<Say> + Send {
    move |asked| {
        let say = if asked.tools.is_empty() { Say::Text(PEERS_ANSWER.into()) } else { Say::usual(asked) };
        let wait = (2.0 + asked.text.len() as f64 / 4000.0 * 0.05) * f64::from(u8::from(is_realistic));
        Some(Say::Slowly([SECOND.mul_f64(wait), Duration::ZERO], say.into()))
    }
}

impl Subject {
    /// Not yet started. Each repository has `files`.
    pub async fn new(kind: Kind, files: usize) -> Self {
        let (forge, model) = (Crowd::new(REPOSITORIES, files, 1).await, Model::new(script(false)).await.forgetful());
        forge.state().weather.latency = FORGE_CALL;
        let mut database = None;
        if kind == Kind::Tercet {
            let server = Server::start("postgres", &[]);
            database = Some((Database::on(&server).await, server));
        }
        Self {
            forge,
            model,
            kind,
            replicas: vec![],
            database,
            home: tempfile::tempdir().unwrap(),
            client: http(),
            seeds: 0.into(),
        }
    }

    fn tercet(&self, port: u16) -> (Command, Variables) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tercet"));
        command.arg("serve");
        let own = variables(&[
            ("DATABASE_URL", &self.database.as_ref().unwrap().0.url),
            ("TERCET_LISTEN", &format!("127.0.0.1:{port}")),
            ("TERCET_ADMIN_LISTEN", "127.0.0.1:0"),
            ("TERCET_MODEL", &format!("openai/{MODEL}")),
            ("TERCET_WORKERS", "32"),
            ("TERCET_SWEEP_INTERVAL", "off"),
        ]);
        (command, [self.forge.variables(), self.model.variables(), own].concat())
    }

    /// Its webhook server, doing only `/review`, with the documented settings that speed it up.
    fn peer(&self, port: u16) -> (Command, Variables) {
        let mut command = Command::new(tool("peer/bin/gunicorn"));
        command.args(["-k", "uvicorn.workers.UvicornWorker", "-c", "python:pr_agent.servers.gunicorn_config"]);
        command.args(["--bind", &format!("127.0.0.1:{port}"), "pr_agent.servers.github_app:app"]);
        let tokenizers = tool("peer/lib/python3.12/site-packages/litellm/litellm_core_utils/tokenizers");
        let fixed = "LITELLM_LOCAL_MODEL_COST_MAP=True HF_HUB_OFFLINE=1 AWS_EC2_METADATA_DISABLED=true OTEL__IS_ENABLED=false \
            GITHUB__DEPLOYMENT_TYPE=user GITHUB_APP__OVERRIDE_DEPLOYMENT_TYPE=false GITHUB_APP__PR_COMMANDS=[\"/review\"] \
            GUNICORN_WORKERS=8 CONFIG__LOG_LEVEL=WARNING CONFIG__MAX_MODEL_TOKENS=128000 CONFIG__NUM_RETRIES=4 \
            CONFIG__FALLBACK_MODELS=[\"gpt-4.1-mini\"] GITHUB__API_RETRIES=5 GITHUB_APP__WEBHOOK_DELIVERY_DEDUPLICATION=true \
            PR_REVIEWER__ENABLE_LARGE_PR_CHUNKING=true PR_REVIEWER__FINAL_UPDATE_MESSAGE=false \
            PR_REVIEWER__ENABLE_REVIEW_LABELS_EFFORT=false PR_REVIEWER__ENABLE_REVIEW_LABELS_SECURITY=false \
            PR_REVIEWER__REQUIRE_TICKET_ANALYSIS_REVIEW=false NO_PROXY=127.0.0.1";
        let own = variables(&[
            ("TIKTOKEN_CACHE_DIR", tokenizers.to_str().unwrap()),
            ("GITHUB__BASE_URL", &self.forge.url()),
            ("GITHUB__USER_TOKEN", TOKEN),
            ("GITHUB__WEBHOOK_SECRET", SECRET),
            ("OPENAI__API_BASE", &format!("{}/v1", self.model.url)),
            ("OPENAI__KEY", KEY),
            ("CONFIG__MODEL", MODEL),
            // Whatever it sends elsewhere ends at the fake, which refuses it.
            ("HTTP_PROXY", &self.model.url),
            ("HTTPS_PROXY", &self.model.url),
        ]);
        (command, [variables(&Vec::from_iter(fixed.split(' ').filter_map(|pair| pair.split_once('=')))), own].concat())
    }

    /// Starts one more replica, and gives the seconds until it was ready.
    pub async fn start(&mut self, settings: &[(&str, &str)]) -> f64 {
        let port = free_port();
        let ((mut command, own), probe) = match self.kind {
            Kind::Tercet => (self.tercet(port), "readyz"),
            Kind::Peer => (self.peer(port), ""),
        };
        let log = std::fs::File::create(self.home.path().join("log")).unwrap();
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.home.path())
            .envs(own)
            .envs(variables(settings));
        command
            .current_dir(&self.home)
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .process_group(0);
        let began = Instant::now();
        self.replicas.push((command.spawn().unwrap(), port));
        while !self
            .client
            .get(format!("http://127.0.0.1:{port}/{probe}"))
            .send()
            .await
            .is_ok_and(|it| it.status() == 200)
        {
            assert!(began.elapsed() < 60 * SECOND, "it did not start:\n{}", self.log());
            tokio::time::sleep(SECOND / 1000 + began.elapsed() / 100).await;
        }
        began.elapsed().as_secs_f64()
    }

    pub fn stop(&mut self) {
        for (mut replica, _) in self.replicas.drain(..) {
            let _ = signal::killpg(Pid::from_raw(replica.id() as i32), signal::SIGKILL);
            let _ = replica.wait();
        }
    }

    fn log(&self) -> String {
        let log = std::fs::read_to_string(self.home.path().join("log")).unwrap_or_default();
        log[log.floor_char_boundary(log.len().saturating_sub(5000))..].to_owned()
    }

    /// A connection, and a signed delivery to write to it.
    async fn prepare(&self, replica: usize, (event, payload): Event) -> (TcpStream, String) {
        let path = if self.kind == Kind::Peer { "api/v1/github_webhooks" } else { "webhooks/github" };
        let (id, signature, length) = (unique("id"), sign(SECRET, payload.as_bytes()), payload.len());
        let request = format!(
            "POST /{path} HTTP/1.1\r\nhost: 127.0.0.1\r\nconnection: close\r\nx-github-event: {event}\r\n\
             x-github-delivery: {id}\r\nx-hub-signature-256: sha256={signature}\r\ncontent-length: {length}\r\n\r\n{payload}"
        );
        (TcpStream::connect(("127.0.0.1", self.replicas[replica % self.replicas.len()].1)).await.unwrap(), request)
    }

    /// Opens `count` pull requests of new code, and awaits their reviews.
    pub async fn open(&self, count: usize, (files, lines): (usize, usize)) -> Timings {
        let (mut numbers, mut requests) = (Vec::new(), Vec::new());
        // Connections are made first, and not all at once, so that the peer's workers share them.
        for at in 0..count {
            let change = code::change(self.seeds.fetch_add(1, Relaxed), files, lines);
            let (number, event) = self.forge.open(at % REPOSITORIES, change);
            numbers.push(number);
            requests.push(self.prepare(at, event).await);
        }
        let heading = if self.kind == Kind::Peer { "PR Reviewer Guide" } else { "No findings" };
        let began = Instant::now();
        let send = async |(mut stream, request): (TcpStream, String)| {
            let mut answer = [0; 10];
            stream.write_all(request.as_bytes()).await.unwrap();
            let read = stream.read_exact(&mut answer).await;
            assert!(read.is_ok(), "{:?} dropped a delivery after {:.0?}:\n{}", self.kind, began.elapsed(), self.log());
            assert_eq!(&answer, b"HTTP/1.1 2");
            began.elapsed().as_secs_f64()
        };
        let acknowledged = join_all(requests.into_iter().map(send)).await;
        let mut last = began;
        for number in numbers {
            let written = || self.forge.state().pull(number).filter(|it| it.said(heading).count() > 0)?.written_at;
            while written().is_none() {
                assert!(began.elapsed() < SECOND * (30 + count as u32), "no review came:\n{}", self.log());
                tokio::time::sleep(SECOND / 50).await;
            }
            last = last.max(written().unwrap());
        }
        Timings { acknowledged, all_reviewed: (last - began).as_secs_f64() }
    }

    /// `measure` of its own processes, and of its Postgres.
    pub fn usage(&self, measure: fn(u32) -> f64) -> [f64; 2] {
        let own = self.replicas.iter().map(|(replica, _)| measure(replica.id())).sum();
        [own, self.database.as_ref().map_or(0.0, |(_, server)| measure(server.script.id()))]
    }

    /// The result of `work`, and the milliseconds of CPU that its processes and its Postgres spent meanwhile.
    pub async fn with_cpu<T>(&self, work: impl Future<Output = T>) -> (T, [f64; 2]) {
        let (before, result) = (self.usage(cpu), work.await);
        tokio::time::sleep(SECOND / 10).await;
        let after = self.usage(cpu);
        (result, [after[0] - before[0], after[1] - before[1]])
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        self.stop();
    }
}
