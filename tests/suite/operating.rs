//! Starting, and metrics.

use std::{io::Write, path::Path, process::Stdio};

use crate::support::{
    assert_has, assert_lacks,
    service::{run, variables},
    tool,
    world::World,
};

#[tokio::test]
async fn metrics_pass_promtool_and_name_no_repository() {
    let world = World::new(&[]).await;
    world.summary(world.open_faulty().await).await;
    let metrics = world.service.metrics().await;
    for line in [
        "tercet_deliveries_total{forge=\"github\",outcome=\"queued\"} 1",
        "tercet_reviews_total{outcome=\"findings\"} 1",
        "tercet_queue_depth{state=\"waiting\"} 0",
        "tercet_queue_age_seconds 0",
        "tercet_stage_seconds_count{stage=\"publish\"} 1",
        "tercet_agents_total{skill=\"security-review\",status=\"ok\"} 1",
        "tercet_tokens_total{model=\"openai/scripted\",kind=\"output\"} 50",
        "tercet_forge_calls_total{forge=\"github\",access=\"write\",outcome=\"ok\"} 2",
        "tercet_forge_wait_seconds_count{forge=\"github\"}",
    ] {
        assert_has(&metrics, line);
    }
    assert_lacks(&metrics, "acme");
    assert_eq!(world.service.status_of("/metrics").await, 404, "not on the public port");
    let mut promtool = std::process::Command::new(tool("bin/promtool"))
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    promtool.stdin.take().unwrap().write_all(metrics.as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success());

    world.service.logged("\"reviewed\"").await;
    let log = world.service.log();
    let reviewed = log.lines().find(|line| line.contains("\"reviewed\"")).unwrap();
    let context = &serde_json::from_str::<serde_json::Value>(reviewed).unwrap()["spans"][1];
    assert!(
        context["repository"] == "acme/shop" && context["pull"] == 1 && context["delivery"].is_string(),
        "{reviewed}"
    );
}

#[tokio::test]
async fn serve_refuses_to_start_on_a_wrong_setting_and_names_it() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for (arguments, setting, message) in [
        ("serve", ("TERCET_GITHUB_TOKEN", "token"), "TERCET_GITHUB_WEBHOOK_SECRET: not set"),
        ("serve", ("TERCET_GITHUB_WEBHOOK_SECRET", "secret"), "TERCET_GITHUB_TOKEN: not set"),
        ("serve", ("DATABASE_URL", "mysql://user:hidden-word@127.0.0.1/x"), "DATABASE_URL: write postgres://"),
        ("serve", ("TERCET_LISTEN", &taken), "TERCET_LISTEN: cannot listen on"),
        ("serve", ("TERCET_DATA_DIR", "/dev/null/data"), "TERCET_DATA_DIR: cannot use"),
        ("serve --role worker", ("TERCET_LOG", "info"), "DATABASE_URL: not set"),
    ] {
        let settings = variables(&[("TERCET_LISTEN", "127.0.0.1:0"), ("TERCET_ADMIN_LISTEN", "127.0.0.1:0"), setting]);
        let output = run(Path::new("/"), &Vec::from_iter(arguments.split(' ')), &settings).await;
        assert_has(&output.stderr, message);
        assert!(output.status == 2 && !output.stderr.contains("hidden-word"));
    }
}
