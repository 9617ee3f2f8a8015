//! `run` names each kind of hang and ends it.

use std::time::Duration;

use hangpoint::agents::codex::exec::scripted_model::Move;
use serde_json::{Value, json};

use super::models::looks_up_a_ticket;
use super::rig::{HOUR, Rig, TESTS};
use crate::scratch::{is, mentions};

fn hook_hangs(version: &str, event: &str, more: &[&str]) {
    let point = Rig::new(version)
        .hook(event)
        .runs(TESTS)
        .hangs_in("hook", more);
    assert_eq!(
        (&point["hook"]["event"], &point["confidence"]),
        (&json!(event), &json!("high"))
    );
    mentions(&point["summary"], "notify-team.sh");
}

pub fn session_start_hook(version: &str) {
    hook_hangs(version, "SessionStart", &[]);
}

pub fn pre_tool_hook(version: &str) {
    hook_hangs(version, "PreToolUse", &[]);
}

pub fn pre_tool_hook_under_json(version: &str) {
    hook_hangs(version, "PreToolUse", &["--", "--json"]);
}

pub fn post_tool_hook(version: &str) {
    hook_hangs(version, "PostToolUse", &[]);
}

pub fn stop_hook(version: &str) {
    hook_hangs(version, "Stop", &[]);
}

pub fn command(version: &str) {
    let point = Rig::new(version).runs(TESTS).hangs_in("command", &[]);
    assert_eq!(
        (&point["command"], &point["confidence"]),
        (&json!(TESTS), &json!("high"))
    );
}

pub fn shell_command(version: &str) {
    assert_eq!(
        Rig::new(version)
            .runs(TESTS)
            .hangs_in("command", &["--", "--disable", "unified_exec"])["command"],
        TESTS
    );
}

pub fn first_of_parallel_commands(version: &str) {
    let point = Rig::new(version)
        .serve(|request, _| {
            [TESTS, "ls", "pwd"]
                .map(|command| request.run(command, HOUR))
                .into()
        })
        .hangs_in("command", &[]);
    assert_eq!(point["command"], TESTS);
}

pub fn polled_command(version: &str) {
    let point = Rig::new(version)
        .serve(|request, done| {
            let first = request.outputs().into_iter().next().unwrap_or_default();
            let after = first
                .split_once("session ID ")
                .or(first.split_once("\"session_id\":"))
                .unwrap_or_default()
                .1;
            let id: Option<u64> = after
                .split(|c: char| !c.is_ascii_digit())
                .next()
                .unwrap()
                .parse()
                .ok();
            vec![if done == 0 {
                request.run(TESTS, Duration::from_millis(500))
            } else {
                request.call("write_stdin", &json!({"session_id": id, "chars": ""}))
            }]
        })
        .hangs_in("command", &[]);
    assert_eq!(
        (&point["command"], &point["last_output"]),
        (&json!(TESTS), &json!("collecting 41 tests"))
    );
}

pub fn model_before_any_call(version: &str) {
    assert_eq!(
        Rig::new(version)
            .serve(|_, _| vec![Move::Stall])
            .hangs_in("model", &[])["cause"],
        "stalled_stream"
    );
}

pub fn model_after_a_tool(version: &str) {
    Rig::new(version)
        .serve(|request, done| {
            vec![if done == 0 {
                request.run("ls", HOUR)
            } else {
                Move::Stall
            }]
        })
        .hangs_in("model", &[]);
}

pub fn model_after_a_call(version: &str) {
    Rig::new(version)
        .serve(|request, _| vec![request.run("ls", HOUR), Move::Stall])
        .hangs_in("model", &[]);
}

pub fn unreachable_provider(version: &str) {
    let rig = Rig::new(version);
    rig.provider("http://127.0.0.1:9/v1");
    assert_eq!(rig.hangs_in("model", &[])["cause"], "provider_unreachable");
    assert_eq!(
        rig.hangs_in("model", &["--", "--json"])["cause"],
        "provider_unreachable"
    );
}

pub fn mcp_call(version: &str) {
    let point = Rig::new(version)
        .mcp("tools/call")
        .serve(looks_up_a_ticket)
        .hangs_in("mcp", &[]);
    mentions(&point["tool"], "lookup");
}

pub fn mcp_startup(version: &str) {
    let rig = Rig::new(version).mcp("initialize");
    mentions(&rig.runs("ls").hangs_in("startup", &[]), "tickets");
    is(
        &rig.scratch.ask(&["--json"]).exits(1).json(),
        "hung",
        "startup",
    );
}

fn cell_hangs(version: &str, source: &'static str, kind: &str) -> Value {
    let wait = || {
        Move::function(
            "wait",
            None,
            &json!({"cell_id": "1", "yield_time_ms": 1000}),
        )
    };
    Rig::new(version)
        .mcp("tools/call")
        .serve(move |_, done| {
            vec![if done == 0 {
                Move::cell(source)
            } else {
                wait()
            }]
        })
        .hangs_in(kind, &[])
}

pub fn cell_that_awaits_mcp(version: &str) {
    cell_hangs(
        version,
        "// @exec: {\"yield_time_ms\": 500}\ntext(await tools.mcp__tickets__lookup({}));",
        "mcp",
    );
}

pub fn cell_that_notifies(version: &str) {
    let source = "notify('starting'); await tools.exec_command({cmd: './run-tests.sh --all', yield_time_ms: 30000});";
    assert_eq!(cell_hangs(version, source, "command")["command"], TESTS);
}
