//! `report_findings`: what a reviewing sub-agent ends with.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Answer;
use crate::{
    domain::{finding::Severity, text},
    model::{ToolSpec, prose},
};

/// Far more than one chunk has room for; more is a model that has gone wrong.
const MAX_CLAIMS: usize = 200;
const MAX_FIELD_CHARS: usize = 4000;

/// A finding as a model states it, before its quote has been found in the change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub path: String,
    /// Only a hint, to choose among lines that match the quote.
    pub line: i64,
    pub severity: Severity,
    pub title: String,
    pub detail: String,
    pub evidence: String,
    pub suggestion: Option<String>,
    /// The team's written rule that it says is broken.
    pub convention: Option<String>,
}

#[derive(Debug, Default)]
pub struct Claims {
    pub list: Vec<Claim>,
    /// A real finding was sent back for repair, so an empty list must not pass for a clean review.
    is_owed_one: bool,
}

impl Answer for Claims {
    fn tool() -> ToolSpec {
        let described = |description| json!({"type": "string", "description": description});
        let finding = json!({
            "type": "object",
            "properties": {
                "path": described("The file, as named after ==="),
                "line": {"type": "integer"},
                // Not read: the quote says where a finding ends.
                "end_line": {"type": "integer"},
                "severity": {"type": "string", "enum": ["critical", "high", "medium", "low"]},
                "title": described("What is wrong, in under ten words"),
                "detail": described("Why it matters and how to fix it, in two or three sentences"),
                "evidence": described("The changed code at fault, copied exactly, without line numbers"),
                "suggestion": described("Code to replace the evidence, if the fix is that local"),
                "convention": described("The team's written rule that is broken, copied exactly, if one is"),
            },
            "required": ["path", "line", "severity", "title", "detail", "evidence"],
        });
        let properties = json!({"findings": {"type": "array", "items": finding}});
        ToolSpec {
            name: "report_findings".into(),
            description: "End the review. Give an empty list if you found nothing.".into(),
            parameters: json!({"type": "object", "properties": properties, "required": ["findings"]}),
        }
    }

    fn absorb(&mut self, arguments: &Value) -> Result<(), String> {
        // Some models send the list as a string of JSON.
        let unquoted = arguments["findings"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let list = unquoted.as_ref().unwrap_or(&arguments["findings"]).as_array().ok_or("`findings` must be a list")?;
        if list.len() > MAX_CLAIMS {
            return Err(format!("report at most the {MAX_CLAIMS} worst findings"));
        }
        if list.is_empty() && self.is_owed_one {
            return Err("the findings that were sent back are missing".into());
        }
        let mut problems = Vec::new();
        for (entry, number) in list.iter().zip(1..) {
            match claim(entry) {
                Ok(claim) if self.list.contains(&claim) => {}
                Ok(claim) => self.list.push(claim),
                Err(problem) => {
                    self.is_owed_one |= entry["title"].is_string() && entry["evidence"].is_string();
                    problems.push(format!("finding {number}: {problem}"));
                }
            }
        }
        if problems.is_empty() { Ok(()) } else { Err(text::clip(&problems.join("; "), 600)) }
    }

    /// A bare list. Brackets in a sentence, even empty ones, are not an answer.
    fn from_words(text: &str) -> Option<Value> {
        let bare = text.trim_matches(|c: char| c == '`' || c.is_whitespace()).trim_start_matches("json").trim();
        let is_list = |value: &Value| value[0].is_object() || bare == "[]";
        prose::json_values(text).into_iter().rfind(is_list).map(|list| json!({"findings": list}))
    }
}

fn claim(entry: &Value) -> Result<Claim, String> {
    let optional = |key: &str| {
        let text = entry[key].as_str().filter(|text| !text.trim().is_empty())?;
        Some(text::clip(&text.replace('\0', ""), MAX_FIELD_CHARS))
    };
    let required = |key: &str| optional(key).ok_or(format!("`{key}` is missing"));
    Ok(Claim {
        path: required("path")?,
        line: entry["line"].as_i64().or_else(|| entry["line"].as_str()?.parse().ok()).unwrap_or(0).clamp(0, 1 << 31),
        severity: required("severity")?.parse()?,
        title: required("title")?,
        detail: required("detail")?,
        evidence: required("evidence")?,
        suggestion: optional("suggestion"),
        convention: optional("convention"),
    })
}
