//! Hangs that people reported in public, rebuilt under `tests/cases`. Each `truth.txt` says what
//! happened and how its file was made.

use serde_json::{Value, json};

use crate::scratch::{Scratch, cases, earlier, is, mentions};

fn asked(name: &str, arguments: &[&str]) -> Value {
    let arguments = [arguments, &["--json"]].concat();
    Scratch::new()
        .ask_in(&cases().join(name).join("home"), &arguments)
        .json()
}

fn case(name: &str) -> Value {
    asked(name, &[])
}

#[test]
fn each_way_of_going_round_is_a_loop_with_its_cause() {
    for (name, status, cause, advice) in [
        (
            "closed-cell",
            "interrupted",
            "repeated_call",
            "the same result",
        ),
        (
            "failure-varies",
            "unfinished",
            "repeated_call",
            "the same result",
        ),
        (
            "same-call-loop",
            "unfinished",
            "repeated_call",
            "the same result",
        ),
        (
            "compact-same",
            "interrupted",
            "repeated_compaction",
            "a new session",
        ),
        (
            "compact-varied",
            "interrupted",
            "repeated_compaction",
            "a new session",
        ),
    ] {
        let verdict = case(name);
        is(&verdict, status, "loop");
        assert_eq!(verdict["hang_point"]["cause"], cause, "{name}");
        mentions(&verdict["hang_point"]["advice"], advice);
    }
}

#[test]
fn a_goal_that_started_turn_after_turn_is_one_earlier_loop() {
    let verdict = case("goal-loop");
    assert_eq!(earlier(&verdict), [("loop", "ended")]);
    assert_eq!(verdict["earlier"][0]["cause"], "repeated_turn");
}

#[test]
fn edits_between_failing_tests_are_no_loop() {
    let verdict = case("edits-between");
    is(&verdict, "unfinished", "model");
    assert_eq!(earlier(&verdict), []);
}

#[test]
fn an_approval_that_a_model_reviews_waits_for_that_model() {
    let verdict = case("auto-review");
    is(&verdict, "unfinished", "model");
    assert_eq!(verdict["hang_point"]["cause"], "approval_review");
}

#[test]
fn closing_a_sub_agent_is_a_wait_for_it_even_once_rolled_back() {
    for (name, seconds) in [("close-agent", 24_000.0), ("rolled-back", 1700.0)] {
        let verdict = case(name);
        is(&verdict, "interrupted", "subagent");
        let point = &verdict["hang_point"];
        assert_eq!(
            [&point["tool"], &point["stalled"]],
            [&json!("close_agent"), &json!(true)]
        );
        assert!(
            point["waited_seconds"].as_f64() > Some(seconds),
            "{point:#}"
        );
        mentions(&point["advice"], "not to call `close_agent`");
    }
    assert_eq!(earlier(&case("rolled-back")), [("subagent", "interrupted")]);
}

#[test]
fn an_answer_long_after_its_own_timeout_shows_that_codex_stood_still() {
    for name in ["cell-late", "wait-overran"] {
        let point = &case(name)["earlier"][0];
        assert_eq!(
            [&point["kind"], &point["cause"]],
            ["tool", "stood_still"],
            "{name}"
        );
    }
    mentions(&case("cell-late")["earlier"][0]["evidence"], "only 0.2s");
}

#[test]
fn a_slow_patch_is_charged_to_the_patch() {
    assert_eq!(earlier(&case("patch-late")), [("patch", "ended")]);
    let on_windows = case("win-patch");
    is(&on_windows, "interrupted", "patch");
    mentions(&on_windows["hang_point"]["advice"], "unelevated");
}

#[test]
fn a_reverted_thread_is_one_session() {
    let verdict = asked("reverted", &["--stall", "3s"]);
    is(&verdict, "completed", "");
    assert_eq!(verdict["earlier"][0]["command"], "./run-tests.sh --all");
    assert_eq!(verdict["warnings"], json!([]));
    assert_eq!(
        asked("reverted", &["scan", "--all", "--stall", "3s"]),
        verdict
    );
}

#[test]
fn of_two_writers_the_open_turn_counts_and_neither_is_cut_off() {
    let verdict = case("two-writers");
    is(&verdict, "unfinished", "command");
    assert_eq!(verdict["hang_point"]["command"], "tail -f /dev/null");
    assert_eq!(earlier(&verdict), []);
}

#[test]
fn what_only_a_whole_turn_shows_is_a_warning_with_a_remedy() {
    for (name, finding, remedy) in [
        (
            "all-wedged",
            "4 commands had to be terminated",
            "unelevated",
        ),
        ("win-slow-sandbox", "Every trivial command", "Point TEMP"),
        ("short-waits", "200 short polls", "yield_time_ms"),
    ] {
        let verdict = case(name);
        is(&verdict, "completed", "");
        mentions(&verdict["warnings"][0], finding);
        mentions(&verdict["warnings"][0], remedy);
    }
    assert_eq!(case("short-waits")["earlier"][0]["polls"], 200);
}

#[test]
fn an_empty_balance_comes_with_the_reset_time_of_the_turn_before() {
    let error = &case("zero-credits")["error"];
    mentions(&error["summary"], "balance is empty");
    assert_eq!(error["resets_at"], "2027-01-03T17:41:17.000Z");
}

#[test]
fn a_session_of_the_sdk_has_no_client_to_answer_in() {
    mentions(
        &case("sdk-is-headless")["hang_point"]["advice"][0],
        "Nobody can answer",
    );
}

#[test]
fn under_the_policy_untrusted_the_wait_is_the_persons() {
    let timeline = asked("untrusted-timeline", &["timeline"]);
    assert!(timeline["turns"][0]["totals"]["person_seconds"].as_f64() > Some(890.0));
    assert_eq!(
        earlier(&case("untrusted-timeline")),
        [("approval", "ended")]
    );
}
