//! A Codex that hangpoint did not launch is diagnosed while it lives.

use std::process::Stdio;

use hangpoint::agents::codex::exec::scripted_model::Move;
use serde_json::{Value, json};

use super::rig::{HOUR, Rig, TESTS};
use crate::scratch::{Launch, eventually};

pub fn live_pre_tool_hook(version: &str) {
    Rig::new(version)
        .hook("PreToolUse")
        .runs(TESTS)
        .is_seen_hanging_in("hook");
}

pub fn live_post_tool_hook(version: &str) {
    Rig::new(version)
        .hook("PostToolUse")
        .runs(TESTS)
        .is_seen_hanging_in("hook");
}

pub fn live_command(version: &str) {
    Rig::new(version).runs(TESTS).is_seen_hanging_in("command");
}

pub fn live_model(version: &str) {
    Rig::new(version)
        .serve(|request, _| vec![request.run("ls", HOUR), Move::Stall])
        .is_seen_hanging_in("model");
}

pub fn live_open_stdin(version: &str) {
    let rig = Rig::new(version);
    let codex = rig
        .runs("ls")
        .scratch
        .program(&rig.codex)
        .args(["exec", "--skip-git-repo-check", "Go."])
        .stdin(Stdio::piped())
        .start();
    eventually("it is seen", || {
        rig.scratch.ask(&["--json", "--stall", "1s"]).code == 1
    });
    assert_eq!(
        rig.scratch.ask(&["--json", "--stall", "1s"]).json()["hang_point"]["cause"],
        "open_stdin"
    );
    let mut codex = codex;
    drop(codex.0.stdin.take());
    codex.finish().exits(0);
}

pub fn live_approval_and_retries_of_one_server(version: &str) {
    let rig = Rig::new(version);
    rig.serve(|request, _| {
        let asks = json!({
            "cmd": "npm publish",
            "sandbox_permissions": "require_escalated",
            "justification": "Needs the network.",
        });
        vec![request.call("exec_command", &asks)]
    });
    let mut ask = rig.app_server();
    let mut start = |settings: Value| {
        let thread = ask("thread/start", settings)["thread"]["id"].clone();
        ask(
            "turn/start",
            json!({"threadId": thread, "input": [{"type": "text", "text": "Go."}]}),
        );
        thread.as_str().unwrap().to_owned()
    };
    let asking = start(json!({"approvalPolicy": "on-request", "sandbox": "workspace-write"}));
    let offline = start(json!({"config": {
        "model_providers.scripted.base_url": "http://127.0.0.1:9/v1",
        "model_providers.scripted.stream_max_retries": 100,
    }}));
    let point = |thread: &str| {
        serde_json::from_str::<Value>(&rig.scratch.ask(&["--json", thread]).stdout)
            .unwrap_or_default()["hang_point"]
            .clone()
    };
    eventually("the approval is certain", || {
        point(&asking)["kind"] == "approval" && point(&asking)["confidence"] == "high"
    });
    eventually("the debug log shows retries", || {
        point(&offline)["cause"] == "provider_unreachable"
    });
}
