//! `hangpoint run`: the role, the version, and what is stored.

use std::fs;

use crate::scratch::{Launch, Scratch, fixtures, is, mentions};

#[test]
fn what_would_undo_the_role_or_leave_its_reach_is_refused_before_launch() {
    let scratch = Scratch::new();
    let refused: [&[&str]; 16] = [
        &["--yolo"],
        &["--dangerously-bypass-approvals-and-sandbox"],
        &["review", "--uncommitted", "--full-auto"],
        &["-s", "workspace-write"],
        &["-sdanger-full-access"],
        &["--sandbox=workspace-write"],
        &["-c", "approval_policy=\"on-request\""],
        &["--config= sandbox_mode = 'danger-full-access'"],
        &["-cprofiles.mine.approval_policy=untrusted"],
        &["-a", "on-request"],
        &["--add-dir", "/"],
        &["--remote", "somewhere"],
        &["--cloud"],
        &["--trust"],
        &["-c", r#"projects."/app".trust_level="trusted""#],
        &["--dangerously-bypass-hook-trust"],
    ];
    for arguments in refused {
        scratch
            .run(
                "turn answer",
                &[&["--role", "reviewer", "Go.", "--"], arguments].concat(),
            )
            .ran()
            .exits(125)
            .says("would");
        assert!(!scratch.was_launched() && scratch.result()["run"]["ended_by"] == "not_launched");
    }
    scratch
        .run(
            "turn answer",
            &[
                "--role",
                "reviewer",
                "Explain --yolo",
                "--",
                "-s",
                "read-only",
                "-m",
                "review",
            ],
        )
        .ran()
        .exits(0);
}

#[test]
fn commands_that_another_process_would_run_are_refused() {
    let scratch = Scratch::new();
    let mut run = scratch.run("turn answer", &["Go."]);
    run.env("CODEX_EXEC_SERVER_URL", "ws://127.0.0.1:9")
        .ran()
        .exits(125)
        .says("CODEX_EXEC_SERVER_URL would move");
}

#[test]
fn an_allow_rule_that_cannot_be_ignored_refuses_a_reviewer_unless_it_is_harmless_or_accepted() {
    let scratch = Scratch::new();
    let review = |rule: &str, more: &[&str]| {
        scratch.file(
            "codex/rules/team.rules",
            format!("prefix_rule(pattern={rule})"),
        );
        let arguments = [&["--role", "reviewer", "Look."], more].concat();
        scratch
            .run("turn answer", &arguments)
            .env("STAND_IN_LACKS", "--ignore-rules")
            .ran()
    };
    review("['touch']", &[])
        .exits(125)
        .says("['touch'] in")
        .says("team.rules would undo the reviewer role");
    assert!(!scratch.was_launched());
    review("['touch']", &["--accept-rules"]).exits(0);
    review("['git', 'status']", &[]).exits(0);
}

#[test]
fn a_policy_that_is_not_the_roles_ends_the_run() {
    for steps in ["turn hang", "turn answer", "review hang"] {
        let scratch = Scratch::new();
        let ran = scratch
            .run(steps, &["--role", "reviewer", "Go."])
            .env("STAND_IN_SANDBOX", "workspace-write")
            .ran()
            .exits(125);
        ran.says("the sandbox is workspace-write and not read-only. Files may have changed");
        assert!(!scratch.has_survivors() && scratch.result()["run"]["ended_by"] == "policy");
        mentions(
            &scratch.ask(&["--json"]).exits(3).json()["error"],
            "not the reviewer's",
        );
    }
    Scratch::new()
        .run("turn hang", &["Go.", "--", "--ephemeral"])
        .env("STAND_IN_SANDBOX", "read-only")
        .ran()
        .exits(125);
    Scratch::new()
        .run("turn answer", &["Go.", "--", "--ephemeral"])
        .ran()
        .exits(0)
        .says("could not be read back");
}

#[test]
fn an_upgrade_is_warned_of_on_every_run_until_it_is_accepted() {
    let scratch = Scratch::new();
    let warnings = |version| {
        let stderr = scratch
            .run("turn answer", &["Go."])
            .env("STAND_IN_VERSION", version)
            .ran()
            .exits(0)
            .stderr;
        stderr
            .lines()
            .filter(|line| {
                line.starts_with("hangpoint:")
                    && line.contains("0.133.0")
                    && line.contains("0.136.0")
            })
            .count()
    };
    assert_eq!(
        ["0.133.0", "0.133.0", "0.136.0", "0.136.0"].map(warnings),
        [0, 0, 1, 1]
    );
    scratch
        .hangpoint(&["check", "--accept", "--codex"])
        .arg(crate::scratch::stand_in())
        .ran()
        .exits(0);
    assert_eq!(warnings("0.136.0"), 0);
}

#[test]
fn an_unexpected_version_or_a_missing_flag_is_refused() {
    let scratch = Scratch::new();
    scratch
        .run("turn answer", &["--expect-version", "=0.133.0", "Go."])
        .ran()
        .exits(125)
        .says("Codex is 0.136.0");
    scratch
        .run("turn answer", &["Go."])
        .env("STAND_IN_LACKS", "--sandbox")
        .ran()
        .exits(125)
        .says("no longer offers `-s`");
    assert!(!scratch.was_launched());
    scratch
        .run(
            "turn answer",
            &[
                "--expect-version",
                ">=0.130, <0.140",
                "--role",
                "reviewer",
                "Go.",
            ],
        )
        .env("STAND_IN_LACKS", "--ignore-rules")
        .ran()
        .exits(0);
    assert!(!scratch.launch().to_string().contains("--ignore-rules"));
}

#[test]
fn the_rollouts_version_is_held_against_the_one_that_was_told() {
    let scratch = Scratch::new();
    scratch
        .run("turn answer", &["Go."])
        .env("STAND_IN_LOGGED_VERSION", "0.177.4")
        .ran()
        .exits(0)
        .says("its rollout says 0.177.4");
    scratch
        .run("turn hang", &["--expect-version", "0.136", "Go."])
        .env("STAND_IN_LOGGED_VERSION", "0.177.4")
        .ran()
        .exits(125);
}

#[test]
fn a_version_that_never_comes_does_not_hang_the_run() {
    let scratch = Scratch::new();
    scratch
        .run("turn answer", &["--startup-timeout", "6s", "Go."])
        .env("STAND_IN_VERSION", "hang")
        .ran()
        .exits(0)
        .says("did not tell its version");
    assert!(!scratch.has_survivors());
}

#[test]
fn parallel_runs_keep_the_state_whole_and_bounded() {
    let scratch = Scratch::new();
    (0..60).for_each(|old| _ = scratch.file(&format!("state/runs/2020{old:02}_none.json"), "{}"));
    let run = || {
        scratch
            .hangpoint(&["run", "--role", "builder", "Go.", "--codex"])
            .arg(crate::scratch::stand_in())
            .env("STAND_IN", "turn exit=9")
            .start()
    };
    [(); 6]
        .map(|()| run())
        .into_iter()
        .for_each(|running| _ = running.finish().exits(9));
    let files = |folder: &str| {
        fs::read_dir(scratch.root.join("state").join(folder))
            .unwrap()
            .map(|entry| fs::read(entry.unwrap().path()).unwrap())
            .collect::<Vec<_>>()
    };
    let (accepted, runs) = (files("accepted"), files("runs"));
    assert_eq!(
        (
            accepted.len(),
            runs.len(),
            runs.iter().filter(|bytes| bytes.len() > 2).count()
        ),
        (1, 50, 6)
    );
    assert!(
        accepted
            .iter()
            .chain(&runs)
            .all(|bytes| serde_json::from_slice::<serde_json::Value>(bytes).is_ok())
    );
}

#[test]
fn a_state_folder_that_cannot_be_written_stops_no_run() {
    let scratch = Scratch::new();
    scratch.file("state", "a file in its place");
    scratch.run("turn answer", &["Go."]).ran().exits(0);
    scratch
        .run("turn exit=4", &["Go."])
        .ran()
        .exits(4)
        .says("not saved");
}

#[test]
fn a_result_that_cannot_be_written_is_a_failure_before_launch() {
    let scratch = Scratch::new();
    let full = if cfg!(target_os = "linux") {
        "/dev/full"
    } else {
        "missing/result.json"
    };
    let mut command = scratch.hangpoint(&[
        "run", "--role", "builder", "Go.", "--result", full, "--codex",
    ]);
    command
        .arg(crate::scratch::stand_in())
        .ran()
        .exits(125)
        .says("cannot write");
    assert!(!scratch.was_launched());
}

#[cfg(unix)]
#[test]
fn a_result_does_not_wait_for_a_reader_for_ever() {
    let scratch = Scratch::new();
    scratch.program("mkfifo").arg("pipe").ran().exits(0);
    let run = |result| {
        let mut command = scratch.hangpoint(&[
            "run", "--role", "builder", "Go.", "--result", result, "--codex",
        ]);
        command
            .arg(crate::scratch::stand_in())
            .env("STAND_IN", "turn answer")
            .ran()
    };
    run("pipe").exits(125).says("nothing has read it");
    assert!(
        run("-")
            .exits(0)
            .stdout
            .lines()
            .last()
            .unwrap()
            .contains(r#""ended_by":"exit""#)
    );
}

#[test]
fn a_later_diagnosis_shows_what_the_run_saw_until_the_session_goes_on() {
    let scratch = Scratch::new();
    scratch.configure_hook("PreToolUse", "pre_tool_use", "codex --as hook");
    let ran = scratch
        .run("turn call hook hang", &["--idle-timeout", "2s", "Go."])
        .ran()
        .exits(124);
    let id = scratch.result()["session"]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        ran.stderr
            .lines()
            .skip_while(|line| !line.starts_with("hangpoint:"))
            .all(|line| line.starts_with("hangpoint:"))
    );
    ran.says(&format!("hangpoint resume {id}"))
        .says(&format!("hangpoint report {id}"));
    is(&scratch.ask(&["--json"]).exits(1).json(), "hung", "hook");
    is(&scratch.ask(&["scan", "--json"]).json(), "hung", "hook");
    #[cfg(unix)]
    for entry in walkdir::WalkDir::new(scratch.root.join("state")) {
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&fs::metadata(entry.unwrap().path()).unwrap())
                & 0o077,
            0
        );
    }
    scratch
        .run("turn answer", &["continue", "--", "resume", &id])
        .ran()
        .exits(0);
    is(&scratch.ask(&["--json"]).exits(0).json(), "completed", "");
}

/// Asserts that `shown` has all that was `stored`. A later release may add fields.
fn assert_holds(shown: &serde_json::Value, stored: &serde_json::Value) {
    match stored.as_object() {
        Some(fields) => fields
            .iter()
            .for_each(|(name, value)| assert_holds(shown.get(name).unwrap(), value)),
        None => assert_eq!(shown, stored),
    }
}

#[test]
fn state_of_format_1_opens_whole() {
    let scratch = Scratch::new();
    let stored = fixtures().join("state/format-1");
    let saved: serde_json::Value = serde_json::from_slice(
        &fs::read(
            fs::read_dir(stored.join("runs"))
                .unwrap()
                .next()
                .unwrap()
                .unwrap()
                .path(),
        )
        .unwrap(),
    )
    .unwrap();
    let ask = |arguments: &[&str]| {
        scratch
            .hangpoint(arguments)
            .env("HANGPOINT_STATE_DIR", &stored)
            .env("PATH", crate::scratch::stand_in().parent().unwrap())
            .ran()
    };
    let id = saved["result"]["session"]["id"].as_str().unwrap();
    assert_holds(&ask(&["--json", id]).json(), &saved["result"]);
    mentions(
        &ask(&["report", "--json", id]).json()["hang_point"]["summary"],
        "waiting for the PreToolUse hook",
    );
    ask(&["run", "--role", "builder", "--dry-run", "Go."])
        .exits(0)
        .says("the accepted version is 0.177.4");
}
