//! A report as SARIF 2.1.0, for code scanning services and editors.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    domain::{
        finding::{Finding, Severity},
        report::Report,
    },
    forge::encode_path,
};

pub fn render(report: &Report) -> Value {
    let rules: BTreeMap<_, _> = report.findings.iter().rev().map(|finding| (rule_id(finding), finding)).collect();
    let rules: Vec<_> =
        rules.into_iter().map(|(id, finding)| json!({"id": id, "properties": {"tags": [finding.category]}})).collect();
    let notice = |level: &str, text: &str| json!({"level": level, "message": {"text": text}});
    let left_out = report
        .files
        .iter()
        .filter_map(|file| Some(format!("{} was not reviewed: {}", file.path, file.reason.as_ref()?)));
    let mut notices: Vec<_> = report.gaps.iter().map(|gap| notice("error", gap)).collect();
    notices.extend(report.notes.iter().cloned().chain(left_out).map(|note| notice("note", &note)));
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "tercet", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": report.complete, "toolExecutionNotifications": notices}],
            "results": report.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn rule_id(finding: &Finding) -> &str {
    finding.rule.as_ref().unwrap_or(&finding.skill)
}

fn result(finding: &Finding) -> Value {
    let level = match finding.severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low => "note",
    };
    // In a SARIF message, braces are placeholders and brackets are links.
    let text = format!("{}. {}", finding.title.trim_end_matches('.'), finding.detail);
    let text = text.replace('{', "{{").replace('}', "}}").replace("](", "] (");
    json!({
        "ruleId": rule_id(finding),
        "level": level,
        "message": {"text": text.trim_end()},
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": encode_path(&finding.path).to_string(), "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": finding.line, "endLine": finding.end_line},
        }}],
        "partialFingerprints": {"tercet/v1": finding.id},
        "properties": {"severity": finding.severity},
    })
}
