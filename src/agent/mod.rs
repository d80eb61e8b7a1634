//! The sub-agent: a loop with its own context, model, tools and limits. Only its answer comes back.

mod budget;
mod findings;

use std::time::Duration;

pub use budget::{Budget, Grant, Ledger, Shortfall};
pub use findings::{Claim, Claims};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    domain::{
        report::{AgentStatus, ToolRecord, Usage},
        text::BYTES_PER_TOKEN,
    },
    model::{Conversation, Model, ModelError, Reply, ToolSpec, Turn, prose},
    tools::{self, Toolbox, remote::Absence},
};

/// Room kept for the reply, in the budget and in the context.
const REPLY_TOKENS: u64 = 500;
const MAX_CALLS_PER_STEP: usize = 8;

/// What a sub-agent ends with. It gives it by calling one tool.
pub trait Answer: Default {
    fn tool() -> ToolSpec;

    /// Takes what is valid in `arguments`, and says what is not.
    fn absorb(&mut self, arguments: &Value) -> Result<(), String>;

    /// The arguments that a reply in plain words amounts to, if it is unmistakable.
    fn from_words(_text: &str) -> Option<Value> {
        None
    }
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Budget(#[from] Shortfall),
    #[error("it used all {0} of its steps without reporting")]
    OutOfSteps(usize),
    #[error("its answer was malformed twice")]
    Malformed,
    #[error("its answer was cut off twice")]
    CutOff,
    #[error("it needs the MCP server `{0}`, which {1}")]
    NoServer(String, Absence),
}

impl Failure {
    pub fn status(&self) -> AgentStatus {
        match self {
            Self::Model(ModelError::TimedOut) => AgentStatus::TimedOut,
            Self::Budget(_) | Self::NoServer(..) => AgentStatus::Skipped,
            _ => AgentStatus::Failed,
        }
    }

    pub fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::Model(ModelError::Unavailable { .. } | ModelError::TimedOut)
                | Self::Budget(Shortfall::Unknown)
                | Self::NoServer(_, Absence::Down)
        )
    }

    pub fn needs_less_input(&self) -> bool {
        matches!(self, Self::Model(ModelError::Overflow) | Self::CutOff)
    }
}

pub struct Agent<'a> {
    pub model: &'a Model,
    pub fallback: Option<&'a Model>,
    pub toolbox: Option<Toolbox<'a>>,
    pub budget: &'a Budget,
    pub steps: usize,
    pub timeout: Duration,
}

#[derive(Default)]
pub struct Run<A> {
    /// Partial if there is a failure.
    pub answer: A,
    pub failure: Option<Failure>,
    pub model: String,
    pub usage: Usage,
    pub peak_tokens: u64,
    pub started_at: Option<f64>,
    pub seconds: f64,
    pub tool_calls: Vec<ToolRecord>,
}

/// How a sub-agent's first request differs from the rest.
#[derive(Default, Clone, Copy)]
pub struct Start<'a> {
    /// Tokens already reserved for it.
    pub reserved: u64,
    /// Called once the provider has read the prompt, and so has cached it.
    pub begun: Option<&'a (dyn Fn() + Sync)>,
}

/// What the next request will take from the budget.
pub fn cost_of(conversation: &Conversation) -> u64 {
    conversation.estimated_tokens() + REPLY_TOKENS
}

impl Agent<'_> {
    pub fn conversation<A: Answer>(
        &self,
        system: &'static str,
        shared: std::sync::Arc<str>,
        own: String,
    ) -> Conversation {
        Conversation { tools: self.tools::<A>(), system, shared, own, turns: Vec::new() }
    }

    fn tools<A: Answer>(&self) -> Vec<ToolSpec> {
        self.toolbox.iter().flat_map(Toolbox::specs).chain([A::tool()]).collect()
    }

    /// The fallback model starts again from the same point, because one provider's turns are not valid for another.
    pub async fn run<A: Answer>(&self, conversation: &mut Conversation, start: Start<'_>) -> Run<A> {
        let (began, turns) = (Instant::now(), conversation.turns.len());
        let mut run = Run { started_at: Some(seconds_since_1970()), ..Run::default() };
        run.failure = self.converse(self.model, conversation, start, &mut run).await.err();
        if let (Some(Failure::Model(error)), Some(fallback)) = (&run.failure, self.fallback)
            && *error != ModelError::Overflow
        {
            conversation.turns.truncate(turns);
            run.failure = self.converse(fallback, conversation, Start::default(), &mut run).await.err();
        }
        run.seconds = began.elapsed().as_secs_f64();
        run
    }

    async fn converse<A: Answer>(
        &self,
        model: &Model,
        conversation: &mut Conversation,
        mut start: Start<'_>,
        run: &mut Run<A>,
    ) -> Result<(), Failure> {
        run.model = model.label.clone();
        let (mut deadline, mut repaired) = (Instant::now() + self.timeout, false);
        let finish = A::tool();
        let mut steps_left = self.steps;
        while steps_left > 0 {
            let reply = self.ask(model, conversation, &mut deadline, std::mem::take(&mut start)).await?;
            run.usage += reply.usage;
            run.peak_tokens = run.peak_tokens.max(reply.usage.input_tokens);

            let is_reading = !reply.calls.is_empty() && reply.calls.iter().all(|call| call.name != finish.name);
            if is_reading && !reply.cut_off {
                steps_left -= 1;
                let room = (model.context_tokens as u64).saturating_sub(cost_of(conversation) + REPLY_TOKENS);
                let reading = self.use_tools(&reply, room as usize * BYTES_PER_TOKEN, run);
                let mut results = tokio::time::timeout_at(deadline, reading).await.or(Err(ModelError::TimedOut))?;
                // Without its server, whatever the skill went on to say would be a guess.
                if let Some(server) = self.toolbox.as_ref().and_then(Toolbox::lost_server) {
                    return Err(Failure::NoServer(server.clone(), Absence::Down));
                }
                conversation.tools = self.tools::<A>();
                if let Some(last) = results.last_mut().filter(|_| steps_left == 1) {
                    *last += &format!("\n\nYou have one step left. Call {} now.", finish.name);
                }
                conversation.turns.push(Turn::Model(reply, results));
                continue;
            }

            let (taken, cut_off) = (take_answer(&reply, &finish, &mut run.answer), reply.cut_off);
            let feedback = match &taken {
                Ok(()) => "Recorded.".to_owned(),
                Err(problem) => format!("Not accepted: {problem}. Call {} with {}", finish.name, finish.parameters),
            };
            let results = vec![feedback; reply.calls.len().max(1)];
            conversation.turns.push(Turn::Model(reply, results));
            match taken {
                Ok(()) => return Ok(()),
                Err(_) if repaired => return Err(if cut_off { Failure::CutOff } else { Failure::Malformed }),
                Err(_) => repaired = true,
            }
        }
        Err(Failure::OutOfSteps(self.steps))
    }

    async fn ask(
        &self,
        model: &Model,
        conversation: &Conversation,
        deadline: &mut Instant,
        start: Start<'_>,
    ) -> Result<Reply, Failure> {
        let mut reserved = start.reserved;
        if reserved == 0 {
            reserved = cost_of(conversation);
            self.budget.reserve(reserved).await?;
        }
        // Some servers drop the excess silently, which would look like a review of all of it.
        let reply = match conversation.estimated_tokens() > model.context_tokens as u64 {
            true => Err(ModelError::Overflow),
            false => model.ask(conversation, deadline, start.begun).await,
        };
        start.begun.inspect(|begun| begun());
        let spent = match &reply {
            Ok(reply) => reply.usage.total(),
            // The provider may well have done the work.
            Err(ModelError::TimedOut) => reserved,
            Err(_) => 0,
        };
        self.budget.correct(reserved, spent).await;
        Ok(reply?)
    }

    /// The results together take at most `room` bytes.
    async fn use_tools<A>(&self, reply: &Reply, room: usize, run: &mut Run<A>) -> Vec<String> {
        let allowed = &reply.calls[..reply.calls.len().min(MAX_CALLS_PER_STEP)];
        let mut results = Vec::new();
        if let Some(toolbox) = &self.toolbox {
            for (mut output, record) in futures::future::join_all(allowed.iter().map(|call| toolbox.call(call))).await {
                tools::shorten(&mut output, room / allowed.len());
                results.push(output);
                let after_seconds =
                    ((seconds_since_1970() - run.started_at.unwrap_or_default()) * 1000.0).round() / 1000.0;
                run.tool_calls.push(ToolRecord { after_seconds, ..record });
            }
        }
        results.resize(reply.calls.len(), format!("Error: not run; at most {MAX_CALLS_PER_STEP} listed tools a step"));
        results
    }
}

fn seconds_since_1970() -> f64 {
    chrono::Utc::now().timestamp_millis() as f64 / 1000.0
}

fn take_answer<A: Answer>(reply: &Reply, finish: &ToolSpec, answer: &mut A) -> Result<(), String> {
    let called = reply.calls.iter().filter(|call| call.name == finish.name);
    let mut given: Vec<Value> = called.map(|call| call.arguments.clone()).collect();
    if given.is_empty() {
        let key = finish.parameters["required"][0].as_str().unwrap_or_default();
        let written = prose::json_values(&reply.text).into_iter().rfind(|value| value.get(key).is_some());
        // An empty answer in the midst of other words may be an example, not the answer.
        let is_last = reply.text.trim_end_matches(|c: char| c == '`' || c.is_whitespace()).ends_with('}');
        let is_meant = |value: &Value| is_last || value[key].as_array().is_none_or(|list| !list.is_empty());
        given.extend(written.filter(is_meant).or_else(|| A::from_words(&reply.text)));
    }
    let problems: Vec<_> = given.iter().filter_map(|arguments| answer.absorb(arguments).err()).collect();
    match () {
        _ if reply.cut_off => Err("your reply was cut off or was not valid JSON; make it shorter".into()),
        _ if given.is_empty() => Err("your reply held no answer".into()),
        _ if problems.is_empty() => Ok(()),
        _ => Err(problems.join("; ")),
    }
}
