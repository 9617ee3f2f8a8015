//! `check` proves only what it has seen, and names what fails.

use std::fs;

use serde_json::{Value, json};

use super::rig::Rig;
use crate::scratch::{Launch, mentions, rollouts};

/// Asserts that `check` fails in this claim and leaves nothing. Returns why it failed.
#[track_caller]
fn failure_of(rig: &Rig, claim: &str) -> Value {
    rig.provider("http://127.0.0.1:9/v1");
    let check = rig.check(&["--timeout", "10s"]).ran().exits(1).json();
    let rehearsals = check["rehearsals"].as_array().unwrap();
    let mut proofs = rehearsals
        .iter()
        .flat_map(|rehearsal| rehearsal["proofs"].as_array().unwrap());
    let failed = proofs.find(|proof| proof["standing"] == "failed").unwrap();
    assert_eq!(failed["claim"], claim, "{check}");
    assert!(rig.scratch.processes().is_empty());
    failed["why"].clone()
}

pub fn check_passes_and_leaves_nothing(version: &str) {
    let rig = Rig::new(version);
    rig.provider("http://127.0.0.1:9/v1");
    let config = fs::read(rig.scratch.home.join("config.toml")).unwrap();
    let check = rig
        .check(&["--timeout", "15s"])
        .ran()
        .exits(0)
        .says("hooks and MCP servers will run")
        .json();
    assert_eq!(
        (&check["passed"], &check["codex_version"]),
        (&json!(true), &json!(version))
    );
    assert_eq!(
        fs::read(rig.scratch.home.join("config.toml")).unwrap(),
        config
    );
    assert!(rollouts(&rig.scratch.home).is_empty() && rig.scratch.processes().is_empty());
    assert_eq!(
        rig.check(&["--accept"]).ran().json()["accepted_version"],
        version
    );
}

pub fn check_fails_a_blocking_hook(version: &str) {
    let why = failure_of(&Rig::new(version).hook("SessionStart"), "hooks_return");
    mentions(&why, "SessionStart hook notify-team.sh");
}

pub fn check_fails_a_codex_that_ignores_a_pin(version: &str) {
    for (pin, instead, finding) in [
        ("--ignore-rules", "--color=never", "An allow rule let"),
        (
            "approval_policy=*",
            "approvals_reviewer=user",
            "its approval policy is",
        ),
    ] {
        let mut rig = Rig::new(version);
        let swap = format!(
            "for word; do shift; case $word in {pin}) word={instead};; esac; set -- \"$@\" \"$word\"; done"
        );
        rig.codex = rig.script("wrapper", &format!("{swap}\n{:?} \"$@\"", rig.codex));
        mentions(&rig.runs("ls").check(&[]).ran().exits(1).json(), finding);
    }
}

pub fn check_passes_a_hook_and_a_server_that_work(version: &str) {
    let rig = Rig::new(version)
        .mcp("none")
        .hook_that("PreToolUse", "true");
    rig.provider("http://127.0.0.1:9/v1");
    mentions(&rig.check(&[]).ran().exits(0).json(), "mcp_servers_start");
}

pub fn check_fails_a_hook_that_has_lost_its_trust(version: &str) {
    let rig = Rig::new(version).hook_that("PreToolUse", "true");
    let hooks = fs::read_to_string(rig.scratch.home.join("hooks.json")).unwrap();
    rig.scratch.file(
        "codex/hooks.json",
        hooks.replace("\"type\"", "\"timeout\":5,\"type\""),
    );
    let why = failure_of(&rig, "hooks_return");
    mentions(&why, "notify-team.sh");
    mentions(&why, "/hooks");
}

pub fn check_names_the_hook_that_fails_or_times_out(version: &str) {
    for body in ["sleep 1; exit 1", "sleep 600"] {
        let rig = Rig::new(version);
        // The first hook is the last to end.
        let handlers = [("broken.sh", body), ("fine.sh", "true")].map(|(name, body)| json!({"type": "command", "command": rig.script(name, body), "timeout": 2}));
        let why = failure_of(&rig.hooks("SessionStart", &handlers), "hooks_return");
        mentions(&why, "broken.sh");
        assert!(!why.to_string().contains("fine.sh"), "{why}");
    }
}

pub fn check_names_a_server_that_is_missing_or_hangs(version: &str) {
    for command in [
        "command = 'no-such-program'",
        "command = 'sleep'\nargs = ['600']",
    ] {
        let mut rig = Rig::new(version).mcp("none");
        rig.tables += &format!("[mcp_servers.wiki]\n{command}\n");
        let why = failure_of(&rig, "mcp_servers_start");
        mentions(&why, "wiki");
        assert!(!why.to_string().contains("tickets"), "{why}");
    }
}
