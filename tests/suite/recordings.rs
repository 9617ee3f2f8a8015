//! What real versions of Codex and Claude Code left behind in known states.

use serde_json::Value;

use crate::scratch::{Scratch, fixtures, mentions, recordings, recordings_in, transcripts};

#[test]
fn every_recording_gets_its_true_verdict() {
    let scratch = Scratch::new();
    for case in recordings()
        .into_iter()
        .chain(recordings_in(&transcripts()))
    {
        let expected: Value =
            serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
        let home = case.join("home");
        let ran = if case.starts_with(transcripts()) {
            scratch.ask_of(&["--json", "--agent", "claude", "--claude-home"], &home)
        } else {
            scratch.ask_in(&home, &["--json"])
        };
        let verdict = ran.json();
        let point = &verdict["hang_point"];
        let listed = |list: &Value, key: &str, value: &Value| {
            list.as_array()
                .unwrap()
                .iter()
                .any(|item| item[key] == *value)
        };
        for (key, want) in expected.as_object().unwrap() {
            let holds = match key.as_str() {
                "status" => verdict["status"] == *want,
                // Where the file cannot tell causes apart, being sure of the wrong one is the fault.
                "among" => {
                    point["kind"] == *want
                        || listed(&point["alternatives"], "kind", want)
                            && point["confidence"] != "high"
                }
                "tool" => point["tool"]
                    .as_str()
                    .unwrap()
                    .contains(want.as_str().unwrap()),
                "earlier" => listed(&verdict["earlier"], "command", want),
                "warns" => verdict["warnings"][0].is_string(),
                _ => point[key] == *want,
            };
            assert!(
                holds,
                "{}: {key} is not {want} in {verdict:#}",
                case.display()
            );
        }
        assert_eq!(
            verdict["earlier"][0].is_null(),
            expected["earlier"].is_null(),
            "{}",
            case.display()
        );
        let (code, has_point) = match expected["status"].as_str().unwrap() {
            "completed" => (0, false),
            "failed" => (3, false),
            _ => (1, true),
        };
        assert_eq!(
            (ran.code, point.is_object()),
            (code, has_point),
            "{}",
            case.display()
        );
    }
}

#[test]
fn the_text_is_as_it_was_reviewed() {
    let scratch = Scratch::new();
    let cases = [
        "0.134.0-windows/commands_refused",
        "0.136.0/approval_unanswered",
        "0.136.0/pre_tool_hook_blocks",
        "0.136.0/interrupted",
        "0.177.4/cell_never_resolves",
        "0.177.4/grandchild_blocks",
        "0.177.4/killed_then_resumed",
        "0.177.4/limit_with_reset",
        "0.177.4/poll_forever",
        "0.177.4/post_tool_hook_blocks",
        "0.177.4/sandbox_denial_loop",
        "0.46.0/command_blocks",
    ];
    let text = cases.map(|case| {
        format!(
            "== {case}\n{}",
            scratch
                .ask_in(&fixtures().join(case).join("home"), &[])
                .stdout
        )
    });
    insta::assert_snapshot!(text.join("\n"));
}

#[test]
fn every_text_fits_one_screen_and_has_colour_only_on_request() {
    let scratch = Scratch::new();
    for case in recordings() {
        let text = scratch.ask_in(&case.join("home"), &[]).stdout;
        assert!(
            text.lines().all(|line| line.chars().count() <= 80)
                && text.lines().count() <= 32
                && !text.contains('\x1b'),
            "{text}"
        );
    }
    assert!(
        scratch
            .ask_of(&["--color", "always"], &fixtures().join("0.136.0/healthy"))
            .stdout
            .contains("\x1b[1m")
    );
}

#[test]
fn the_schema_requires_exactly_the_fields_that_are_printed() {
    let scratch = Scratch::new();
    let schema = scratch.ask(&["schema"]).exits(0).json();
    let verdict = scratch
        .ask_of(
            &["--json"],
            &fixtures().join("0.136.0/pre_tool_hook_blocks"),
        )
        .json();
    let keys = |value: &Value| {
        value
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Value>()
    };
    assert_eq!(keys(&verdict), schema["required"]);
    assert_eq!(
        keys(&verdict["hang_point"]),
        schema["$defs"]["HangPoint"]["required"]
    );
    assert_eq!(
        keys(&verdict["session"]),
        schema["$defs"]["SessionInfo"]["required"]
    );
    mentions(
        &scratch.ask(&["schema", "report"]).json(),
        "includes_commands",
    );
}

#[test]
fn exit_zero_forgives_findings_and_not_trouble() {
    let scratch = Scratch::new();
    scratch
        .ask_of(&["--exit-zero"], &fixtures().join("0.136.0/command_blocks"))
        .exits(0);
    scratch
        .ask_of(&["--exit-zero"], &fixtures().join("0.136.0/usage_limit"))
        .exits(0);
    scratch.ask(&["--exit-zero", "missing.jsonl"]).exits(2);
}
