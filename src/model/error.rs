//! Why a model gave no reply, in terms of what to do about it.

use std::time::Duration;

use genai::webc;
use serde_json::Value;

use crate::{domain::text, net};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ModelError {
    /// Worth another try.
    #[error("the model is unavailable ({cause})")]
    Unavailable { cause: String, retry_after: Option<Duration> },
    #[error("the prompt is larger than the model's context")]
    Overflow,
    #[error("the model's server does not take tools")]
    NoTools,
    #[error("the model's server refused the request ({0})")]
    Refused(String),
    #[error("the model did not answer in time")]
    TimedOut,
}

const OVERFLOW: [&str; 9] = [
    "context_length",
    "context length",
    "context size",
    "context window",
    "context limit",
    "prompt is too long",
    "input token count",
    "too many tokens",
    "request too large",
];
const NO_TOOLS: [&str; 6] =
    ["not support", "unsupported", "--jinja", "enable-auto-tool-choice", "unrecognized", "unknown"];

impl ModelError {
    pub fn unavailable(cause: impl Into<String>) -> Self {
        Self::Unavailable { cause: cause.into(), retry_after: None }
    }

    /// genai's own messages can hold the whole prompt, and a provider's can quote the key, so neither is passed on:
    /// these words reach the pull request.
    pub fn classify(error: &genai::Error) -> Self {
        use genai::Error::{HttpError, WebModelCall, WebStream};
        let (status, body, headers) = match error {
            WebModelCall { webc_error: webc::Error::ResponseFailedStatus { status, body, headers }, .. }
            | HttpError { status, body, headers, .. } => (status.as_u16(), body, headers),
            WebModelCall { webc_error: webc::Error::Reqwest(error), .. } => {
                return Self::unavailable(net::describe(error));
            }
            WebStream { error, .. } => {
                return error.downcast_ref().map_or(Self::unavailable("its reply broke off"), Self::classify);
            }
            _ => return Self::unavailable("its reply was not understood"),
        };
        let lower = body.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        if status == 413 || status != 429 && says(&OVERFLOW) || lower.contains("request too large") {
            return Self::Overflow;
        }
        if says(&["tool", "function call"]) && says(&NO_TOOLS) && !matches!(status, 401 | 403 | 429) {
            return Self::NoTools;
        }
        tracing::warn!(status, message = provider_message(body), "the model's server answered with an error");
        match status {
            408 | 409 | 429 | 500.. => {
                Self::Unavailable { cause: format!("HTTP {status}"), retry_after: net::retry_after(headers) }
            }
            401 | 403 => Self::Refused(format!("HTTP {status}: check the model's key")),
            404 => Self::Refused("HTTP 404: check the model's name and URL".into()),
            _ => Self::Refused(format!("HTTP {status}")),
        }
    }
}

fn provider_message(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let message = [&json["error"]["message"], &json["error"], &json["message"]].into_iter().find_map(Value::as_str);
    text::clip(&text::one_line(message.unwrap_or_default()), 200)
}
