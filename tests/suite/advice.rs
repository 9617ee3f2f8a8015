//! Advice is given only where it applies, in the words of the session's client.
//! `real_codex/advice.rs` applies it to a real Codex.

use serde_json::{Value, json};

use crate::scratch::{Scratch, eventually, mentions};
use crate::script::Script;

fn advice_of(verdict: &Value) -> String {
    let pieces = verdict["hang_point"]["advice"].as_array().unwrap();
    pieces
        .iter()
        .map(|piece| format!("{}\n", piece.as_str().unwrap()))
        .collect()
}

#[test]
fn the_resume_line_keeps_the_sandbox_the_folder_and_the_model() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    log.policy("read-only", "never").context["cwd"] = "/home/dev/my app; ls".into();
    log.header_with(json!({"source": "cli", "originator": "codex-tui"}));
    let advice = advice_of(&scratch.verdict(log.turn().command("make")));
    let command = advice.split('`').nth(1).unwrap();
    assert_eq!(
        shlex::split(command).unwrap(),
        [
            "codex",
            "resume",
            &log.id,
            "-s",
            "read-only",
            "-C",
            "/home/dev/my app; ls",
            "-m",
            "gpt-5.5",
            "-c",
            "approval_policy=never"
        ]
    );
}

#[test]
fn the_resume_line_names_a_home_that_is_not_the_usual_one() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    log.context["cwd"] = json!(scratch.work);
    let path = log
        .header()
        .turn()
        .command("make")
        .save(&scratch.root.join("other"));
    let advice = advice_of(&scratch.ask_of(&["--json"], &path).json());
    assert!(
        advice.contains("`hangpoint resume --codex-home") && advice.contains("other"),
        "{advice}"
    );
}

#[test]
fn a_key_is_named_only_for_a_server_or_a_provider_that_the_configuration_defines() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    log.header().turn().call("mcp__tickets__lookup", json!({}));
    assert!(!advice_of(&scratch.verdict(&log)).contains("tool_timeout_sec"));
    scratch.file(
        "codex/config.toml",
        "[mcp_servers.tickets]\ncommand = 'serve'\n",
    );
    assert!(
        advice_of(&scratch.verdict(&log)).contains("`-c mcp_servers.tickets.tool_timeout_sec=60`")
    );
}

#[test]
fn a_live_hang_gets_a_next_step_and_is_never_told_to_resume() {
    let scratch = Scratch::new();
    let _codex = scratch.unguarded("turn ready hang");
    let verdict = || scratch.ask(&["--json", "--stall", "1s"]).json();
    eventually("it has stalled", || verdict()["status"] == "hung");
    let verdict = verdict();
    mentions(&verdict["hang_point"]["advice"][0], "press Ctrl-C");
    assert!(!advice_of(&verdict).contains("resume"));
}

#[test]
fn the_resume_line_keeps_the_provider_and_never_widens_the_rights() {
    let mut log = Script::at(0);
    let entry = json!({"path": {"type": "path", "path": "/tmp/out"}, "access": "write"});
    log.policy("", "on-request").context["sandbox_policy"] = Value::Null;
    log.context["permission_profile"] =
        json!({"type": "managed", "file_system": {"type": "restricted", "entries": [entry]}});
    log.header_with(
        json!({"source": "cli", "originator": "codex-tui", "model_provider": "ollama"}),
    );
    let advice = advice_of(&Scratch::new().verdict(log.turn()));
    for words in [
        "-s read-only",
        "-c approval_policy=on-request",
        "-c model_provider=ollama",
    ] {
        assert!(advice.contains(words), "{advice}");
    }
}
