//! Translates a conversation to and from `genai`, which speaks each provider's protocol.

use futures::StreamExt;
use genai::{
    Headers, ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{
        CacheControl, ChatMessage, ChatOptions, ChatRequest, ChatStreamEvent, MessageContent, ReasoningEffort,
        StopReason, Tool, ToolResponse,
    },
    resolver::{AuthData, Endpoint},
};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{Call, Conversation, ModelError, Reply, Turn, prose};
use crate::{
    config::{ModelSettings, Provider},
    domain::{report::Usage, text::BYTES_PER_TOKEN},
};

const TOOLS_AS_TEXT: &str = r#"To call a tool, reply with only {"name": "TOOL", "arguments": {…}}. The tools:"#;

pub struct Wire {
    client: genai::Client,
    target: ServiceTarget,
    options: ChatOptions,
    /// Whether the provider caches only up to a marked message.
    marks_cache: bool,
}

impl Wire {
    pub fn new(client: genai::Client, settings: &ModelSettings) -> Self {
        let adapter = match settings.provider {
            Provider::Anthropic => AdapterKind::Anthropic,
            Provider::OpenAi => AdapterKind::OpenAI,
            Provider::Gemini => AdapterKind::Gemini,
            Provider::Ollama => AdapterKind::Ollama,
        };
        let mut options = options(settings);
        let mut name = settings.name.clone();
        // genai reads a name such as `qwen3-max` as `qwen3` with an effort setting, so the real one goes in the body.
        let misread = ReasoningEffort::from_model_name(&name).0.is_some() || name.contains("::");
        if misread && matches!(settings.provider, Provider::OpenAi | Provider::Anthropic) {
            options.extra_body.get_or_insert(json!({}))["model"] = name.as_str().into();
            name.push('_');
        }
        // genai insists on a key; servers that need none ignore it.
        let key = settings.key.as_ref().map_or("none", ExposeSecret::expose_secret);
        if settings.provider == Provider::Ollama && settings.key.is_some() {
            options.extra_headers = Some(Headers::from(("Authorization".to_owned(), format!("Bearer {key}"))));
        }
        let (base, query) = settings.url.split_at(settings.url.find('?').unwrap_or(settings.url.len()));
        let endpoint = Endpoint::from_owned(format!("{}/{query}", base.trim_end_matches('/')));
        let target = ServiceTarget { endpoint, auth: AuthData::from_single(key), model: ModelIden::new(adapter, name) };
        let marks_cache = settings.provider == Provider::Anthropic || settings.name.starts_with("gpt-");
        Self { client, target, options, marks_cache }
    }

    pub async fn send(&self, conversation: &Conversation, native_tools: bool) -> Result<Reply, ModelError> {
        let request = self.request(conversation, native_tools);
        match self.client.exec_chat(self.target.clone(), request, Some(&self.options)).await {
            // Some gateways send their errors with status 200.
            Ok(answer) if answer.content.is_empty() && answer.stop_reason.is_none() => {
                Err(ModelError::unavailable("its reply was empty"))
            }
            Ok(answer) => {
                self.whole(conversation, reply(conversation, answer.content, &answer.usage, answer.stop_reason))
            }
            // Tool arguments that are not whole JSON. genai gives neither them nor the usage.
            Err(genai::Error::ChatResponseGeneration { cause, .. }) if cause.starts_with("Serde JSON") => {
                Ok(Reply { cut_off: true, ..reply(conversation, MessageContent::default(), &Default::default(), None) })
            }
            Err(error) => Err(ModelError::classify(&error)),
        }
    }

    /// Ollama cuts a prompt to its context in silence. Only its count of tokens, stuck near that size, shows it.
    fn whole(&self, asked: &Conversation, reply: Reply) -> Result<Reply, ModelError> {
        let read = reply.usage.input_tokens;
        let was_cut = self.target.model.adapter_kind == AdapterKind::Ollama
            && read >= 2000
            && read * 3 < asked.estimated_tokens() * 2;
        if was_cut { Err(ModelError::Overflow) } else { Ok(reply) }
    }

    /// Calls `begun` at the first piece of the answer. `None` if the server's stream was not a whole reply.
    pub async fn stream(
        &self,
        conversation: &Conversation,
        native_tools: bool,
        begun: &(dyn Fn() + Sync),
    ) -> Result<Option<Reply>, ModelError> {
        let options = self.options.clone().with_capture_usage(true).with_capture_content(true);
        let options = options
            .with_capture_tool_calls(true)
            .with_capture_reasoning_content(self.target.model.adapter_kind != AdapterKind::Gemini);
        let request = self.request(conversation, native_tools);
        let failed = |error| ModelError::classify(&error);
        let mut events =
            self.client.exec_chat_stream(self.target.clone(), request, Some(&options)).await.map_err(failed)?.stream;
        while let Some(event) = events.next().await {
            match event.map_err(failed)? {
                ChatStreamEvent::Start | ChatStreamEvent::Heartbeat => {}
                ChatStreamEvent::End(end) => {
                    let usage = end.captured_usage.unwrap_or_default();
                    let content = end.captured_content.filter(|content| !content.is_empty());
                    let reply = content.map(|content| reply(conversation, content, &usage, end.captured_stop_reason));
                    return reply.map(|reply| self.whole(conversation, reply)).transpose();
                }
                _ => begun(),
            }
        }
        Ok(None)
    }

    fn request(&self, conversation: &Conversation, native_tools: bool) -> ChatRequest {
        let Conversation { tools, system, shared, own, turns } = conversation;
        // Elsewhere it is one message, because some chat templates refuse two in a row from the user.
        let mut messages = match self.marks_cache && !shared.is_empty() {
            true => vec![ChatMessage::user(&**shared).with_options(CacheControl::Ephemeral), ChatMessage::user(own)],
            false => vec![ChatMessage::user(format!("{shared}\n{own}"))],
        };
        for turn in turns {
            match turn {
                Turn::User(text) => messages.push(ChatMessage::user(text)),
                Turn::Model(reply, results) if reply.native.contains_tool_call() => {
                    messages.push(ChatMessage::assistant(reply.native.clone()));
                    let calls = reply.native.tool_calls().into_iter().zip(results);
                    let responses = calls.map(|(call, result)| ToolResponse::from_tool_call(call, result));
                    match self.target.model.adapter_kind {
                        // genai's Ollama adapter keeps only one result from a message.
                        AdapterKind::Ollama => messages.extend(responses.map(ChatMessage::from)),
                        _ => messages.push(ChatMessage::tool(MessageContent::from_tool_responses(responses.collect()))),
                    }
                }
                Turn::Model(reply, results) => {
                    messages.push(ChatMessage::assistant(if reply.text.is_empty() { "…" } else { &reply.text }));
                    messages.extend((!results.is_empty()).then(|| ChatMessage::user(results.join("\n\n"))));
                }
            }
        }
        // A second mark lets each step of a tool loop reuse the steps before it.
        if self.target.model.adapter_kind == AdapterKind::Anthropic && !turns.is_empty() {
            let last = messages.pop().map(|last| last.with_options(CacheControl::Ephemeral));
            messages.extend(last);
        }
        let request = ChatRequest::new(messages);
        if !native_tools {
            return request.with_system(format!("{system}\n{TOOLS_AS_TEXT}\n{}", json!(tools)));
        }
        let tools = tools
            .iter()
            .map(|t| Tool::new(&*t.name).with_description(&*t.description).with_schema(t.parameters.clone()));
        request.with_system(*system).with_tools(tools)
    }
}

/// Parameters that every provider has under some name are translated. The rest go into the request as written.
fn options(settings: &ModelSettings) -> ChatOptions {
    let mut rest = settings.params.clone();
    let mut number = |name| rest.remove(name).as_ref().and_then(Value::as_f64);
    let (temperature, top_p, max_tokens) = (number("temperature"), number("top_p"), number("max_tokens"));
    let effort = rest.get("reasoning_effort").and_then(Value::as_str).and_then(ReasoningEffort::from_keyword);
    if effort.is_some() {
        rest.remove("reasoning_effort");
    }
    ChatOptions {
        temperature,
        top_p,
        max_tokens: max_tokens.map(|tokens| tokens as u32),
        reasoning_effort: effort,
        extra_body: (!rest.is_empty()).then(|| rest.into()),
        ..Default::default()
    }
}

fn reply(asked: &Conversation, content: MessageContent, usage: &genai::chat::Usage, stop: Option<StopReason>) -> Reply {
    let text = prose::without_thinking(&content.texts().concat()).to_owned();
    let mut calls: Vec<Call> = content.tool_calls().into_iter().map(Call::from).collect();
    if calls.is_empty() {
        calls = prose::calls(&text);
    }
    let cut_off = stop.is_some_and(|reason| reason.is_max_tokens());
    let mut reply = Reply { text, calls, cut_off, native: content, usage: Usage::default() };
    // A server that reports no usage must still spend the budget.
    let reported = |tokens: Option<i32>| tokens.and_then(|tokens| u64::try_from(tokens).ok());
    reply.usage = Usage {
        input_tokens: reported(usage.prompt_tokens).unwrap_or_else(|| asked.estimated_tokens()),
        cached_tokens: reported(usage.prompt_tokens_details.as_ref().and_then(|d| d.cached_tokens)).unwrap_or(0),
        output_tokens: reported(usage.completion_tokens).unwrap_or((reply.bytes() / BYTES_PER_TOKEN) as u64),
    };
    reply
}
