//! `ps`, `watch --all` and `unstick`, on the stand-in. `real_codex/all_sessions.rs` has real clients.

use std::fs;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::scratch::{Launch, Scratch, eventually, is, mentions};

fn await_stalls(scratch: &Scratch, count: usize) {
    eventually("they have stalled", || {
        let all = scratch.ask(&["ps", "--json", "--stall", "3s"]).json_lines();
        all.iter()
            .filter(|verdict| verdict["status"] == "hung")
            .count()
            == count
    });
}

#[test]
fn ps_lists_every_live_session_with_the_stuck_ones_first() {
    let scratch = Scratch::new();
    let _idle = scratch.unguarded_with("turn complete ready hang", &["Go."]);
    let _unlogged = scratch.unguarded_with("turn ready hang", &["exec", "--ephemeral", "Go."]);
    let _busy = scratch.unguarded("turn ready work=3000");
    let _stuck = scratch.unguarded("turn await-command");
    let title = json!({"id": scratch.ready_id(), "thread_name": "Payroll\u{1b}[2J"});
    scratch.file("codex/session_index.jsonl", title.to_string());
    scratch.ask(&["ps"]).exits(0);
    await_stalls(&scratch, 1);

    let table = scratch.ask(&["ps", "--stall", "3s"]).exits(1).stdout;
    let states: Vec<_> = table
        .lines()
        .skip(1)
        .take(4)
        .map(|row| row.split_whitespace().nth(1).unwrap())
        .collect();
    assert_eq!(states, ["hung", "running", "running", "idle"], "{table}");
    assert!(
        table.contains("Payroll") && table.contains("$ codex") && !table.contains('\u{1b}'),
        "{table}"
    );
    assert!(
        table.lines().all(|line| line.chars().count() <= 80),
        "{table}"
    );
    assert!(
        scratch
            .ask(&["scan", "--stall", "3s"])
            .stdout
            .contains("[Payroll")
    );
    let report = scratch
        .ask(&[
            "report",
            "--json",
            "--include-commands",
            &scratch.ready_id(),
        ])
        .exits(0);
    assert!(!report.stdout.contains("Payroll"));
}

#[test]
fn no_session_and_no_home_each_get_a_sentence() {
    let scratch = Scratch::new();
    for command in ["ps", "unstick"] {
        assert_eq!(
            scratch.ask(&[command]).exits(0).stdout,
            "No session is live.\n"
        );
        let missing = scratch
            .ask_in(&scratch.root.join("none"), &[command])
            .exits(0)
            .stdout;
        assert!(
            missing.replace('\n', " ").contains("does not exist yet"),
            "{missing}"
        );
    }
    assert_eq!(
        scratch
            .ask_in(&scratch.root.join("none"), &["stats"])
            .exits(0)
            .stdout,
        "There is no session to sum up.\n"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn processes_that_may_not_be_inspected_get_a_sentence() {
    let scratch = Scratch::new();
    let _codex = scratch.unguarded("turn ready hang");
    let shown = scratch.unprivileged(&["ps"]).ran().exits(0).stdout;
    let expected = if rustix::process::geteuid().is_root() {
        "may not look into"
    } else {
        "1 live session"
    };
    assert!(shown.contains(expected), "{shown}");
}

#[test]
fn watch_all_follows_future_sessions_and_runs_its_command_once_for_each_stall() {
    let scratch = Scratch::new();
    // Outside the sessions' folder, where a file that grows may be the work of a command.
    let command = if cfg!(windows) {
        "more >> ..\\stalls & exit 3"
    } else {
        "cat >> ../stalls; sleep 3; exit 3"
    };
    let mut watch = scratch
        .hangpoint(&[
            "watch",
            "--all",
            "--json",
            "--stall",
            "3s",
            "--on-hang",
            command,
        ])
        .start();
    let mut lines = BufReader::new(watch.0.stdout.take().unwrap()).lines();
    let mut await_status = |id: &str, status: &str| {
        let is_it = |verdict: &Value| verdict["session"]["id"] == id && verdict["status"] == status;
        assert!(
            lines
                .by_ref()
                .any(|line| is_it(&serde_json::from_str(&line.unwrap()).unwrap()))
        );
    };
    let _polling = scratch.unguarded("turn background command ready polls=3000");
    let first = scratch.ready_id();
    await_status(&first, "hung");
    let silent = scratch.unguarded("turn ready hang");
    let second = scratch.ready_id();
    await_status(&second, "hung");
    drop(silent);
    await_status(&second, "unfinished");

    let stalls = || fs::read_to_string(scratch.root.join("stalls")).unwrap_or_default();
    eventually("both are told of", || stalls().contains(&second));
    assert_eq!(
        stalls().matches(r#""status":"hung""#).count(),
        2,
        "{}",
        stalls()
    );
    assert!(stalls().contains(&first));
}

#[test]
fn the_watch_of_one_session_runs_its_command_at_the_stall() {
    let scratch = Scratch::new();
    let _codex = scratch.unguarded("turn ready hang");
    scratch
        .ask(&["watch", "--stall", "2s", "--on-hang", "echo told&& exit 3"])
        .exits(1)
        .says("told")
        .says("command failed");
}

#[test]
fn unstick_ends_the_stalled_command_and_nothing_else() {
    let scratch = Scratch::new();
    let _stuck = scratch.unguarded("turn server await-command answer");
    let stuck = scratch.ready_id();
    let not_yet = scratch.ask(&["unstick", "--yes", &stuck]).exits(1).stdout;
    assert!(not_yet.contains("has not stalled"), "{not_yet}");
    let mut other = scratch.unguarded("turn await-command answer");
    await_stalls(&scratch, 2);

    let unstick = |more: &[&str]| {
        scratch
            .hangpoint(&["unstick", "--stall", "3s"])
            .args(more)
            .ran()
    };
    let verdict = |id: &str| scratch.ask(&["--json", "--stall", "3s", id]).json();
    mentions(
        &verdict(&stuck)["hang_point"]["advice"],
        &format!("hangpoint unstick {stuck}"),
    );
    unstick(&["--yes"])
        .exits(2)
        .says("several sessions have stalled");
    assert!(
        unstick(&[&stuck])
            .exits(2)
            .says("--yes")
            .stdout
            .contains("--as sleeper")
    );
    is(&verdict(&stuck), "hung", "command");
    let freed = unstick(&["--yes", &stuck]).exits(0).stdout;
    assert!(
        freed.contains("Ended 1 process. The session has moved."),
        "{freed}"
    );
    eventually("it has completed", || {
        verdict(&stuck)["status"] == "completed"
    });

    assert!(other.0.try_wait().unwrap().is_none());
    assert!(
        scratch
            .processes()
            .iter()
            .any(|process| process.command_line().ends_with("--as server"))
    );
    unstick(&["--yes"]).exits(0);
}

#[test]
fn unstick_refuses_a_guard_and_a_wait_that_no_process_is_to_blame_for() {
    for (steps, reason) in [
        ("turn call hook ready hang", "can forbid things"),
        ("turn ready hang", "No process is to blame"),
    ] {
        let scratch = Scratch::new();
        scratch.configure_hook("PreToolUse", "pre_tool_use", "codex --as hook");
        let _codex = scratch.unguarded(steps);
        await_stalls(&scratch, 1);
        let before = scratch.processes().len();
        let shown = scratch
            .ask(&["unstick", "--yes", "--stall", "3s"])
            .exits(1)
            .stdout;
        let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            shown.contains(reason) && shown.contains("Ctrl-C"),
            "{shown}"
        );
        assert_eq!(scratch.processes().len(), before);
    }
}

/// What `unstick` says of the only stalled session, having ended nothing.
#[track_caller]
fn refusal(scratch: &Scratch) -> String {
    await_stalls(scratch, 1);
    let before = scratch.processes().len();
    let shown = scratch
        .ask(&["unstick", "--yes", "--stall", "3s"])
        .exits(1)
        .stdout;
    assert_eq!(scratch.processes().len(), before, "{shown}");
    shown
}

#[test]
fn unstick_spares_a_hook_that_may_have_started_as_a_guard() {
    let scratch = Scratch::new();
    scratch.configure_hook("PreToolUse", "pre_tool_use", "codex --as hook");
    let _codex = scratch.unguarded("turn call hook ready hang");
    await_stalls(&scratch, 1);
    scratch.configure_hook("PostToolUse", "post_tool_use", "codex --as hook");
    assert!(refusal(&scratch).contains("hook"));
}

#[test]
fn unstick_spares_two_runs_of_the_awaited_command() {
    let scratch = Scratch::new();
    let _codex = scratch.unguarded("turn call command command ready hang");
    refusal(&scratch);
    let verdict = scratch.ask(&["--json", "--stall", "3s"]).json();
    assert_eq!(verdict["hang_point"]["confidence"], "medium");
}
