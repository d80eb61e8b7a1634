//! The command line and the MCP server, with rules alone.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::{
    median, milliseconds,
    support::{
        crowd::{Crowd, code},
        service::run_with_input,
    },
};

/// Starts `tercet mcp`, and gives the milliseconds until it had answered the first message, and then `call`.
fn over_mcp(call: &Value) -> [f64; 2] {
    let client =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    let first = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}).to_string();
    let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let second = format!("{ready}\n{}", json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}));
    let (mut command, mut began) = (Command::new(env!("CARGO_BIN_EXE_tercet")), std::time::Instant::now());
    let mut server = command.arg("mcp").env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut answers = BufReader::new(server.stdout.take().unwrap()).lines();
    let times = [(first, "serverInfo"), (second, r#""complete":true"#)].map(|(message, expected)| {
        writeln!(server.stdin.as_ref().unwrap(), "{message}").unwrap();
        assert!(answers.next().unwrap().unwrap().contains(expected));
        std::mem::replace(&mut began, std::time::Instant::now()).elapsed().as_secs_f64() * 1000.0
    });
    server.wait().unwrap();
    times
}

pub async fn all() {
    let forge = Crowd::new(1, 0, 1).await;
    for (files, lines) in [(1, 10), (30, 2500), (300, 25_000)] {
        forge.open(0, code::change(1, files, lines));
        let diff = forge.state().pulls.last().unwrap().head.diff.clone();
        let review = async || {
            assert_eq!(
                run_with_input(Path::new("/"), &["review", "--diff", "-"], &vec![], diff.as_bytes()).await.status,
                0
            );
        };
        let (command, call) = (
            median(9, async || milliseconds(review()).await).await,
            json!({"name": "review_diff", "arguments": {"diff": diff}}),
        );
        let [start, tool] =
            [median(9, async || over_mcp(&call)[0]).await, median(9, async || over_mcp(&call)[1]).await];
        let lines = diff.lines().count();
        println!(
            "{lines} new lines: `review --diff` {command:.0} ms; `mcp` first answers in {start:.0} ms, then `review_diff` in {tool:.0} ms"
        );
    }
}
