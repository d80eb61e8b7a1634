//! Models: each request has retries, a bound on concurrency and a circuit breaker.

mod breaker;
mod conversation;
mod error;
pub mod prose;
mod wire;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

pub use conversation::{Call, Conversation, Reply, ToolSpec, Turn};
pub use error::ModelError;
use tokio::{sync::Semaphore, time::Instant};

use crate::{
    config::{ModelSettings, ModelsSettings},
    net,
};

const TRIES: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(200);

pub struct Models {
    pub main: Model,
    pub fallback: Option<Model>,
    verifier: Option<Model>,
    by_skill: HashMap<String, Model>,
}

impl Models {
    pub fn new(settings: &ModelsSettings) -> Result<Self, net::ClientError> {
        // Keys travel in headers that a redirect would carry to another host.
        let http = net::client(reqwest::redirect::Policy::none())?;
        let client =
            genai::Client::builder().with_reqwest(http).build().map_err(|e| net::ClientError(e.to_string()))?;
        let mut slots = HashMap::new();
        let mut model = |settings: &ModelSettings| {
            let slots =
                slots.entry(settings.url.clone()).or_insert_with(|| Arc::new(Semaphore::new(settings.concurrency)));
            Model {
                label: settings.label.clone(),
                identity: format!("{} {} {}", settings.label, settings.url, serde_json::json!(settings.params)),
                context_tokens: settings.context_tokens,
                wire: wire::Wire::new(client.clone(), settings),
                slots: slots.clone(),
                breaker: Default::default(),
                native_tools: true.into(),
            }
        };
        Ok(Self {
            main: model(&settings.main),
            fallback: settings.fallback.as_ref().map(&mut model),
            verifier: settings.verifier.as_ref().map(&mut model),
            by_skill: settings.by_skill.iter().map(|(skill, settings)| (skill.clone(), model(settings))).collect(),
        })
    }

    pub fn for_skill(&self, skill: &str) -> &Model {
        self.by_skill.get(skill).unwrap_or(&self.main)
    }

    /// Each once, however many roles it has.
    pub fn distinct(&self) -> Vec<&Model> {
        let mut all: Vec<_> = [&self.main]
            .into_iter()
            .chain(&self.fallback)
            .chain(&self.verifier)
            .chain(self.by_skill.values())
            .collect();
        all.sort_by_key(|model| &model.identity);
        all.dedup_by_key(|model| &model.identity);
        all
    }

    pub fn verifier(&self) -> &Model {
        self.verifier.as_ref().unwrap_or(&self.main)
    }
}

pub struct Model {
    pub label: String,
    /// Differs between any two models that may answer differently.
    pub identity: String,
    pub context_tokens: usize,
    wire: wire::Wire,
    /// Shared by the models on one endpoint.
    slots: Arc<Semaphore>,
    breaker: breaker::Breaker,
    /// Cleared once the server has refused tools; they are then described in the prompt.
    native_tools: AtomicBool,
}

impl Model {
    /// Waiting for a free slot moves `deadline` on. With `begun`, the reply is streamed, and `begun` is called as soon
    /// as the provider has read the prompt.
    pub async fn ask(
        &self,
        conversation: &Conversation,
        deadline: &mut Instant,
        begun: Option<&(dyn Fn() + Sync)>,
    ) -> Result<Reply, ModelError> {
        let queued = Instant::now();
        let _slot = self.slots.acquire().await;
        *deadline += queued.elapsed();
        if !self.breaker.admits() {
            return Err(ModelError::unavailable("it keeps failing"));
        }
        let asking = tokio::time::timeout_at(*deadline, self.ask_with_retries(conversation, *deadline, begun));
        let result = asking.await.unwrap_or(Err(ModelError::TimedOut));
        match &result {
            Err(ModelError::Unavailable { .. } | ModelError::TimedOut) => self.breaker.failed(),
            _ => self.breaker.succeeded(),
        }
        result
    }

    async fn ask_with_retries(
        &self,
        conversation: &Conversation,
        deadline: Instant,
        mut begun: Option<&(dyn Fn() + Sync)>,
    ) -> Result<Reply, ModelError> {
        let mut failures = 0;
        loop {
            let native_tools = self.native_tools.load(Relaxed);
            // Only the first try streams, since a failure may mean that this server cannot.
            let streaming = begun.take();
            let sent = match streaming {
                Some(begun) => self.wire.stream(conversation, native_tools, begun).await,
                None => self.wire.send(conversation, native_tools).await.map(Some),
            };
            let error = match sent {
                Ok(Some(reply)) => return Ok(reply),
                Ok(None) => continue,
                Err(error) => error,
            };
            match error {
                ModelError::NoTools if native_tools => self.native_tools.store(false, Relaxed),
                ModelError::Refused(_) if streaming.is_some() => {}
                ModelError::Unavailable { retry_after, .. } => {
                    failures += 1;
                    let resume = Instant::now() + retry_after.unwrap_or_else(|| net::backoff(FIRST_BACKOFF, failures));
                    if failures >= TRIES || resume >= deadline || self.breaker.is_wary() {
                        return Err(error);
                    }
                    tokio::time::sleep_until(resume).await;
                }
                _ => return Err(error),
            }
        }
    }
}
