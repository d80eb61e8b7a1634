//! The gateway: every tool call passes here, to be allowed, masked, bounded and recorded.

mod builtin;

use std::{collections::HashSet, sync::Arc};

pub use builtin::Builtin;

use crate::{
    domain::{
        diff::{Diff, FileDiff, Status},
        paths::Globs,
        report::ToolRecord,
        secrets::Masker,
        text,
    },
    model::{Call, ToolSpec},
    skills::Skill,
    source::Files,
};

const MAX_OUTPUT_BYTES: usize = 16_000;

/// What one review's tools can reach.
pub struct Gateway<'a> {
    /// At the reviewed commit. `None` for a saved diff.
    pub files: Option<Arc<Files>>,
    pub never_send: NeverSend<'a>,
    pub masker: &'a Masker,
    /// The operator's grant. `None` is every tool.
    pub granted: Option<&'a [String]>,
}

/// The files that the operator keeps from the model.
pub struct NeverSend<'a> {
    globs: &'a Globs,
    /// Where this change has moved or copied one of them to.
    moved: HashSet<&'a str>,
}

impl<'a> NeverSend<'a> {
    pub fn new(globs: &'a Globs, diff: &'a Diff) -> Self {
        let was_kept = |file: &&FileDiff| matches!(&file.status, Status::Moved { from } if globs.matches(from));
        Self { globs, moved: diff.files.iter().filter(was_kept).map(|file| file.path.as_str()).collect() }
    }

    pub fn matches(&self, path: &str) -> bool {
        self.globs.matches(path) || self.moved.contains(path)
    }
}

/// One sub-agent's share of the gateway.
#[derive(Clone)]
pub struct Toolbox<'a> {
    gateway: &'a Gateway<'a>,
    skill: Option<&'a Skill>,
    tools: Vec<Builtin>,
}

impl Gateway<'_> {
    /// The tools that both the operator and the skill allow.
    pub fn toolbox<'a>(&'a self, skill: Option<&'a Skill>) -> Toolbox<'a> {
        // Other hosts read a skill's references with `Read`.
        let allows = |names: Option<&[String]>, tool| {
            names.is_none_or(|names| {
                names
                    .iter()
                    .any(|name| Builtin::named(name) == Some(tool) || name == "Read" && tool == Builtin::ReadReference)
            })
        };
        let asked = skill.and_then(|skill| skill.header.allowed_tools.as_deref());
        let tools = Builtin::ALL.into_iter().filter(|tool| allows(self.granted, *tool) && allows(asked, *tool));
        Toolbox { gateway: self, skill, tools: tools.collect() }
    }
}

impl Toolbox<'_> {
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|tool| tool.spec()).collect()
    }

    /// The text for the model, and the record of the call.
    pub async fn call(&self, call: &Call) -> (String, ToolRecord) {
        let tool = Builtin::named(&call.name).filter(|tool| self.tools.contains(tool));
        let result = match tool {
            Some(tool) => tool.run(self.gateway, self.skill, &call.arguments).await,
            None => Err(format!("the tool `{}` is not available to you", text::clip(&call.name, 60))),
        };
        let ok = result.is_ok();
        let mut output = result.unwrap_or_else(|problem| self.gateway.masker.mask(&format!("Error: {problem}")));
        shorten(&mut output, MAX_OUTPUT_BYTES);
        let arguments = self.gateway.masker.mask(&call.arguments.to_string()).replace("\\u0000", "");
        let record = ToolRecord {
            tool: text::clip(&text::one_line(&self.gateway.masker.mask(&call.name)), 60),
            arguments: serde_json::from_str(&arguments).unwrap_or_default(),
            ok,
            bytes: output.len(),
            digest: text::digest([&output])[..16].to_owned(),
        };
        (output, record)
    }

    /// Whether every recorded call would give the same output now.
    pub async fn would_repeat(&self, records: &[ToolRecord]) -> bool {
        for record in records {
            let call = Call { name: record.tool.clone(), arguments: record.arguments.clone() };
            if self.call(&call).await.1.digest != record.digest {
                return false;
            }
        }
        true
    }
}

/// Cuts `output` to about `limit` bytes, at the end of a line, and says so.
pub fn shorten(output: &mut String, limit: usize) {
    if output.len() > limit {
        let end = output.floor_char_boundary(limit);
        output.truncate(output[..end].rfind('\n').unwrap_or(end));
        output.push_str("\n[cut here: ask for a narrower range]");
    }
}
