//! `hangpoint resume`, on the stand-in.

use std::process::Command;

use serde_json::{Value, json};

use crate::scratch::{Launch, Scratch, earlier, mentions, stand_in};
use crate::script::Script;

fn resume(scratch: &Scratch, arguments: &[&str]) -> Command {
    let mut command = scratch.hangpoint(&["resume", "--result", "../result.json", "--codex"]);
    command
        .arg(stand_in())
        .args(arguments)
        .env("STAND_IN", "turn answer");
    command
}

/// A session of the scratch folder, with this sandbox, whose turn has begun.
fn session(scratch: &Scratch, at: u64, sandbox: &str, header: Value) -> Script {
    let mut log = Script::at(at);
    log.policy(sandbox, "never").context["cwd"] = json!(scratch.work);
    log.header_with(header).turn();
    log
}

fn arguments(scratch: &Scratch) -> String {
    let words: Vec<String> = serde_json::from_value(scratch.launch()["arguments"].clone()).unwrap();
    words.join(" ")
}

#[test]
fn it_takes_the_role_the_model_and_the_provider_from_the_session() {
    for (sandbox, role) in [
        ("read-only", "reviewer"),
        ("workspace-write", "editor"),
        ("danger-full-access", "builder"),
    ] {
        let scratch = Scratch::new();
        let mut log = session(&scratch, 0, sandbox, json!({"model_provider": "inhouse"}));
        log.command("make test").save(&scratch.home);
        Script::at(60).header().turn().save(&scratch.home);
        assert_eq!(resume(&scratch, &[]).ran().exits(0).stdout, "Done.\n");
        let (given, result) = (arguments(&scratch), scratch.result());
        for words in [
            r#"-c model="gpt-5.5" -c model_provider="inhouse""#,
            &format!("-s {sandbox}"),
            &format!("resume {} -", log.id),
        ] {
            assert!(given.contains(words), "{given}");
        }
        assert_eq!(given.contains("network_access=false"), role == "editor");
        assert_eq!(result["run"]["role"], role);
        assert_eq!(earlier(&result), [("command", "cut_off")]);
        mentions(&scratch.launch()["prompt"], "make test");
    }
}

#[test]
fn it_takes_the_limits_and_the_arguments_from_a_saved_run() {
    let scratch = Scratch::new();
    let first = [
        "--idle-timeout=2s",
        "--no-hooks",
        "Go.",
        "--",
        "-m",
        "small",
        "-o",
        "answer.txt",
    ];
    scratch.run("turn hang", &first).ran().exits(124);
    let mut again = scratch.hangpoint(&[
        "resume",
        "--result",
        "../result.json",
        "--",
        "--model",
        "large",
    ]);
    again.env("STAND_IN", "turn hang").ran().exits(124);
    let given = arguments(&scratch);
    assert!(
        given.contains("answer.txt") && given.contains("--disable hooks"),
        "{given}"
    );
    assert!(
        given.contains("--model large") && !given.contains("small"),
        "{given}"
    );
    assert_eq!(
        earlier(&scratch.ask(&["--json"]).json()),
        [("model", "interrupted")]
    );
}

#[test]
fn a_session_that_completed_or_never_got_its_task_needs_a_prompt() {
    let scratch = Scratch::new();
    let mut log = session(&scratch, 0, "read-only", json!({}));
    log.done().save(&scratch.home);
    resume(&scratch, &[]).ran().exits(125).says("has completed");
    log.unprompted_turn().save(&scratch.home);
    resume(&scratch, &[]).ran().exits(125).says("holds no task");
    mentions(
        &scratch.ask(&["--json"]).json()["hang_point"]["advice"],
        "PROMPT",
    );
    assert!(!scratch.was_launched());
    resume(&scratch, &["Review it."]).ran().exits(0);
    assert_eq!(scratch.launch()["prompt"], "Review it.");
}

#[test]
fn a_session_is_found_by_its_name() {
    let scratch = Scratch::new();
    let log = session(&scratch, 0, "read-only", json!({}));
    log.save(&scratch.home);
    let names = ["old", "night shift"]
        .map(|name| format!("{}\n", json!({"id": log.id, "thread_name": name})));
    scratch.file("codex/session_index.jsonl", names.concat());
    resume(&scratch, &["old"])
        .ran()
        .exits(125)
        .says("no session");
    resume(&scratch, &["night shift", "Be brief."])
        .ran()
        .exits(0);
    mentions(&scratch.launch()["prompt"], r"The user adds:\nBe brief.");
    scratch
        .run("turn answer", &["More.", "--", "resume", "night shift"])
        .ran()
        .exits(0);
    assert!(arguments(&scratch).contains(&log.id));
}

#[test]
fn it_never_gives_a_session_more_rights() {
    let scratch = Scratch::new();
    let mut log = session(&scratch, 0, "workspace-write", json!({}));
    log.save(&scratch.home);
    resume(&scratch, &["--role", "builder"])
        .ran()
        .exits(125)
        .says("more rights");
    resume(&scratch, &["--", "--yolo"])
        .ran()
        .exits(125)
        .says("would undo");
    log.policy("danger-full-access", "untrusted")
        .turn()
        .save(&scratch.home);
    resume(&scratch, &[]).ran().exits(125).says("no role has");
    let interactive = session(
        &scratch,
        60,
        "read-only",
        json!({"source": "cli", "originator": "codex-tui"}),
    );
    interactive.save(&scratch.home);
    resume(&scratch, &[&interactive.id])
        .ran()
        .exits(125)
        .says(&format!("codex resume {} -s read-only", interactive.id));
    assert!(!scratch.was_launched());
    resume(&scratch, &["--role", "reviewer"]).ran().exits(0);
}

#[test]
fn a_session_that_is_alive_is_refused() {
    let scratch = Scratch::new();
    let _codex = scratch.unguarded("turn ready hang");
    let id = std::fs::read_to_string(scratch.root.join("ready")).unwrap();
    for target in [&[][..], &[id.as_str()]] {
        resume(&scratch, target)
            .ran()
            .exits(125)
            .says("still alive");
    }
    assert_eq!(scratch.launches().len(), 1);
}

#[test]
fn a_restraint_of_the_session_is_not_lost() {
    let scratch = Scratch::new();
    let mut log = session(&scratch, 0, "read-only", json!({}));
    log.save(&scratch.home);
    scratch.file(
        "codex/rules/default.rules",
        "prefix_rule(pattern=['cat'], decision='forbidden')",
    );
    resume(&scratch, &[]).ran().exits(0);
    assert!(!arguments(&scratch).contains("--ignore-rules"));
    let entries = [json!({"path": {"type": "path", "path": "/app/secret"}, "access": "none"})];
    log.context["permission_profile"] =
        json!({"type": "managed", "file_system": {"type": "restricted", "entries": entries}});
    log.turn().save(&scratch.home);
    resume(&scratch, &[])
        .ran()
        .exits(125)
        .says("permission profile");
}

#[test]
fn a_newer_prompt_that_never_got_through_is_not_passed_over() {
    let scratch = Scratch::new();
    session(&scratch, 0, "read-only", json!({}))
        .command("make")
        .unprompted_turn()
        .save(&scratch.home);
    resume(&scratch, &[]).ran().exits(125).says("holds no task");
}

#[test]
fn of_two_at_once_only_one_goes_on() {
    let scratch = Scratch::new();
    session(&scratch, 0, "read-only", json!({})).save(&scratch.home);
    let first = resume(&scratch, &[])
        .env("STAND_IN", "ready await-go turn answer")
        .start();
    scratch.await_ready();
    resume(&scratch, &[]).ran().exits(125).says("still alive");
    scratch.file("go", "");
    first.finish().exits(0);
}

#[test]
fn the_command_that_was_cut_off_is_ended_first() {
    let scratch = Scratch::new();
    drop(scratch.unguarded("turn call command ready hang"));
    resume(&scratch, &[])
        .ran()
        .exits(0)
        .says("ended what the session had left");
    assert!(!scratch.has_survivors());
}
