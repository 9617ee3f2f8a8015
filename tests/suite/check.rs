//! `hangpoint check` with the stand-in, which asks no model. Passing takes a real Codex.

use serde_json::json;

use crate::scratch::{Launch, Scratch, mentions, stand_in};

fn check(scratch: &Scratch, steps: &str, arguments: &[&str]) -> crate::scratch::Ran {
    scratch
        .hangpoint(&[&["check"], arguments].concat())
        .arg("--codex")
        .arg(stand_in())
        .env("STAND_IN", steps)
        .ran()
}

#[test]
fn a_reviewer_whose_command_never_ran_has_proved_nothing() {
    let scratch = Scratch::new();
    let result = check(&scratch, "turn answer", &["--json"]).exits(1).json();
    assert_eq!(
        result["rehearsals"][1]["proofs"][1],
        json!({"claim": "cannot_write", "standing": "untested", "why": null})
    );
    assert!(
        result["accepted"] == false
            && !scratch.root.join("state").exists()
            && !scratch.home.join("sessions").exists()
    );
}

#[test]
fn a_hook_that_blocks_is_named_and_ended() {
    let scratch = Scratch::new();
    scratch.configure_hook("PreToolUse", "pre_tool_use", "codex --as hook");
    let text = check(&scratch, "turn hook hang", &["--timeout", "3s"])
        .exits(1)
        .stdout;
    assert!(
        text.contains("FAILED    hooks return")
            && text.contains("PreToolUse hook codex --as")
            && !scratch.has_survivors(),
        "{text}"
    );
}

#[test]
fn accepting_lists_the_risks_and_launches_nothing() {
    let scratch = Scratch::new();
    let hook = |more: serde_json::Value| json!([{"hooks": [more]}]);
    let hooks = json!({
        "Stop": hook(json!({"command": "slow.sh", "timeout": 900})),
        "PreToolUse": hook(json!({"command": "quick.sh", "timeout": 5})),
        "PostToolUse": hook(json!({"command": "aside.sh", "async": true})),
    });
    scratch.file("codex/hooks.json", json!({"hooks": hooks}).to_string());
    scratch.file(
        "codex/config.toml",
        "[mcp_servers.tickets]\nurl = 'http://127.0.0.1:9'\nrequired = true\n[mcp_servers.docs]\ncommand = 'docs'",
    );
    scratch.file(
        "codex/rules/default.rules",
        "prefix_rule(pattern=['git'])\nprefix_rule(pattern=['rm'], decision='forbidden')\n# prefix_rule()",
    );
    let result = check(&scratch, "", &["--accept", "--json"]).exits(0).json();
    let risks = result["risks"].as_array().unwrap();
    assert_eq!(risks.len(), 3);
    risks
        .iter()
        .zip([
            "15m for the Stop hook slow.sh",
            "tickets is required",
            "1 allow rule,",
        ])
        .for_each(|(risk, text)| mentions(risk, text));
    assert!(result["accepted"] == true && !scratch.was_launched());
}
