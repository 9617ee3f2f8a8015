//! `run --retries`, on the stand-in. `real_codex/retries.rs` has each fault with a real Codex.

use serde_json::{Value, json};

use crate::scratch::{Launch, Ran, Scratch, earlier, eventually, is, mentions, rollouts};

const LIMITS: [&str; 4] = [
    "--retries=3",
    "--idle-timeout=2s",
    "--command-timeout=2s",
    "Go.",
];

fn run(steps: &str, more: &[&str]) -> (Scratch, Ran) {
    let scratch = Scratch::new();
    let ran = scratch.run(steps, &LIMITS).args(more).ran();
    (scratch, ran)
}

fn endings(result: &Value) -> Vec<&str> {
    let attempts = result["run"]["attempts"].as_array().unwrap();
    attempts
        .iter()
        .map(|attempt| attempt["ended_by"].as_str().unwrap())
        .collect()
}

#[test]
fn a_stuck_command_is_overcome_and_the_model_is_told() {
    let (scratch, ran) = run(
        "turn tree background command hang | turn answer",
        &["--", "-m", "small"],
    );
    assert_eq!(
        ran.exits(0).says("going on with attempt 2 of 4").stdout,
        "Done.\n"
    );
    assert!(!scratch.has_survivors());
    let (result, second) = (scratch.result(), &scratch.launches()[1]);
    assert_eq!(endings(&result), ["idle_timeout", "exit"]);
    assert_eq!(rollouts(&scratch.home).len(), 1);
    mentions(
        &second["arguments"],
        &format!(r#""resume",{},"-""#, result["session"]["id"]),
    );
    mentions(&second["arguments"], r#""-m","small""#);
    mentions(&second["prompt"], "The user did not abort it");
    let later = [
        result,
        scratch.ask(&["--json"]).json(),
        scratch.ask(&["scan", "--all", "--json"]).json(),
    ];
    for verdict in later {
        is(&verdict, "completed", "");
        assert_eq!(earlier(&verdict), [("model", "interrupted")]);
    }
    mentions(
        &scratch.ask(&["report", "--json"]).json()["runs"][0],
        "Another attempt followed",
    );
}

#[test]
fn the_note_quotes_what_hung_or_was_repeated() {
    let (scratch, _) = run(
        "turn background command polls=200 | turn loop=200 | turn answer",
        &[],
    );
    let launches = scratch.launches();
    for words in [
        r#"The command \"codex --as sleeper\" hung"#,
        r#"last output was \"started\""#,
        "part of its effect",
    ] {
        mentions(&launches[1]["prompt"], words);
    }
    mentions(
        &launches[2]["prompt"],
        r#"You repeated the command \"make\""#,
    );
}

#[test]
fn a_prompt_that_the_log_lacks_is_sent_again_with_its_input() {
    for start in ["hang", "begin hang", "context hang"] {
        let scratch = Scratch::new();
        let mut run = scratch.run(&format!("{start} | turn answer"), &LIMITS);
        run.arg("--startup-timeout=4s").fed("a diff").exits(0);
        assert_eq!(
            scratch.launches()[1]["prompt"],
            "Go.\n\n<stdin>\na diff\n</stdin>"
        );
        assert_eq!(rollouts(&scratch.home).len(), 1, "{start}");
        assert_eq!(
            earlier(&scratch.ask(&["--json"]).json()).len(),
            1,
            "{start}"
        );
    }
}

#[test]
fn a_usage_limit_is_waited_out_and_the_result_says_so() {
    let scratch = Scratch::new();
    let running = scratch.run("turn limit=7 | turn answer", &LIMITS).start();
    eventually("it waits", || {
        scratch.was_launched() && scratch.result()["run"]["next_attempt_at"].is_string()
    });
    assert_eq!(scratch.result()["status"], "running");
    scratch.ask(&["resume"]).exits(125).says("still alive");
    running.finish().exits(0).says("waiting until");
    let result = scratch.result();
    assert_eq!(result["earlier"][0]["cause"], "usage_limit");
    assert_eq!(result["run"]["attempts"][0]["error"], "usage_limit");
    assert_eq!(
        earlier(&scratch.ask(&["--json"]).json()),
        [("model", "failed")]
    );
}

#[test]
fn a_bad_request_a_failed_login_and_an_empty_balance_are_not_retried() {
    for status in [400, 401, 402] {
        let (scratch, ran) = run(&format!("turn fail={status} | turn answer"), &[]);
        ran.exits(1);
        assert_eq!(endings(&scratch.result()), ["exit"]);
    }
}

#[test]
fn a_reset_past_the_timeout_is_not_waited_for() {
    let (scratch, ran) = run("turn limit=7200 | turn answer", &["--timeout=1h"]);
    ran.exits(1).says("could not begin within --timeout");
    assert_eq!(scratch.launches().len(), 1);
}

#[test]
fn the_timeout_covers_all_attempts() {
    let (scratch, ran) = run("turn exit=137 | turn work=900", &["--timeout=10s"]);
    ran.exits(124);
    assert_eq!(endings(&scratch.result()), ["exit", "timeout"]);
}

#[test]
fn the_same_hang_twice_ends_the_run_unless_there_was_progress() {
    let (scratch, ran) = run(
        "turn hang | turn work=1 hang | turn work=1 hang | turn answer",
        &[],
    );
    ran.exits(124)
        .says("the same hang came twice")
        .says("to resume: hangpoint resume");
    is(&scratch.result(), "hung", "model");
    assert_eq!(
        (scratch.launches().len(), earlier(&scratch.result()).len()),
        (3, 2)
    );
}

#[test]
fn the_same_command_with_a_new_result_is_progress() {
    run("turn batch=1 hang | turn batch=2 hang | turn answer", &[])
        .1
        .exits(0);
}

#[test]
fn work_that_no_log_holds_is_not_done_twice() {
    for (steps, flags) in [
        ("turn shown hang", &["--", "--ephemeral"][..]),
        ("turn hang", &["--", "--ephemeral"]),
        ("turn exit=137", &["--", "--ephemeral", "--json"]),
        ("turn work=9 lose-log hang", &[]),
    ] {
        let (scratch, ran) = run(steps, flags);
        ran.says("would be done twice");
        assert_eq!(scratch.launches().len(), 1);
    }
    let (scratch, ran) = run("turn hang | turn answer", &["--", "--ephemeral", "--json"]);
    ran.exits(0);
    assert_eq!(scratch.launches()[1]["prompt"], "Go.");
}

#[test]
fn the_guards_apply_to_each_attempt_and_none_is_retried() {
    let scratch = Scratch::new();
    let mut wrong = scratch.run("turn hang", &LIMITS);
    wrong.env("STAND_IN_SANDBOX", "read-only").ran().exits(125);
    assert_eq!(endings(&scratch.result()), ["policy"]);

    let scratch = Scratch::new();
    let mut editor = scratch.run(
        "turn ready await-go exit=137 | turn answer",
        &["--role", "editor"],
    );
    let running = editor.args(LIMITS).start();
    scratch.await_ready();
    let rules = "prefix_rule(pattern=['touch'])\nprefix_rule(pattern=['rm'], decision='forbidden')";
    scratch.file("codex/rules/default.rules", rules);
    scratch.file("go", "");
    running
        .finish()
        .exits(125)
        .says("would undo the editor role");
    assert_eq!(scratch.launches().len(), 1);
    assert_eq!(scratch.result()["run"]["ended_by"], json!("not_launched"));
}

#[test]
#[cfg(unix)]
fn a_stop_during_a_wait_or_the_grace_period_ends_it_all() {
    use rustix::process::{Pid, Signal, kill_process};

    for (signal, ended_by) in [(Signal::TERM, "signal"), (Signal::KILL, "killed")] {
        for steps in ["turn limit=3600", "turn note-interrupt hang"] {
            let scratch = Scratch::new();
            let running = scratch
                .run(&format!("{steps} | turn answer"), &LIMITS)
                .start();
            eventually("it waits", || {
                scratch.root.join("interrupted").exists()
                    || (scratch.was_launched()
                        && scratch.result()["run"]["next_attempt_at"].is_string())
            });
            kill_process(Pid::from_child(&running.0), signal).unwrap();
            running.finish().exits(-signal.as_raw());
            eventually("it has ended", || {
                scratch.result()["run"]["ended_by"] == ended_by
            });
            assert_eq!(scratch.launches().len(), 1);
        }
    }
}
