//! `hangpoint run`: arguments, streams and limits, with the stand-in.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::scratch::{Launch, Scratch, eventually, is, mentions, stand_in};
use crate::script::Script;

fn arguments(scratch: &Scratch) -> String {
    scratch.launch()["arguments"]
        .as_array()
        .unwrap()
        .iter()
        .map(|word| word.as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_healthy_run_is_pinned_quiet_and_leaves_its_result() {
    let scratch = Scratch::new();
    let ran = scratch
        .run(
            "turn work=2 answer",
            &["--role", "reviewer", "--no-hooks", "Look."],
        )
        .ran()
        .exits(0);
    assert_eq!(
        (ran.stdout.as_str(), ran.stderr.contains("hangpoint:")),
        ("Done.\n", false)
    );
    assert_eq!(
        arguments(&scratch),
        r#"exec --disable hooks -c notify=[] -s read-only -c approval_policy="never" --ignore-rules --skip-git-repo-check -"#
    );
    let result = scratch.result();
    is(&result, "completed", "");
    assert_eq!(
        ["role", "ended_by", "exit_code", "last_message"].map(|key| result["run"][key].clone()),
        [json!("reviewer"), json!("exit"), json!(0), json!("Done.")]
    );
    assert!(!scratch.root.join("state/runs").exists());
}

#[test]
fn a_dry_run_prints_the_command_and_does_nothing() {
    let scratch = Scratch::new();
    let ran = scratch
        .run("turn", &["--dry-run", "Go.", "--", "-m", "small"])
        .ran()
        .exits(0);
    assert!(
        ran.stdout
            .contains(" exec -m small -s danger-full-access -c ")
            && ran.stdout.ends_with(" -\n"),
        "{}",
        ran.stdout
    );
    assert!(
        !scratch.was_launched()
            && !scratch.root.join("state").exists()
            && !scratch.root.join("result.json").exists()
    );
}

#[test]
fn codexs_exit_code_and_bytes_pass_through() {
    let scratch = Scratch::new();
    let ran = scratch
        .run("turn bytes=700000 complete exit=7", &["Go."])
        .ran()
        .exits(7)
        .says("session id:");
    assert!(
        ran.bytes
            .iter()
            .copied()
            .eq((0..=255).cycle().take(700_000))
    );
    scratch
        .hangpoint(&[
            "run",
            "--role",
            "builder",
            "--codex",
            "no-such-codex",
            "Go.",
        ])
        .ran()
        .exits(127);
    scratch.ask(&["run", "Go."]).exits(2).says("--role");
}

#[test]
fn prompts_and_piped_input_arrive_intact() {
    let scratch = Scratch::new();
    let prompt = format!("-\"100%\" %PATH% 'é' \\\" $x\n{}", "line\n".repeat(3000));
    let arrives = |arguments: &[&str], input: &[u8]| {
        scratch.run("turn answer", arguments).fed(input).exits(0);
        scratch.launch()["prompt"].as_str().unwrap().to_owned()
    };
    assert_eq!(arrives(&[&prompt[1..]], b""), prompt[1..]);
    assert_eq!(
        arrives(&["-"], prompt.repeat(50).as_bytes()),
        prompt.repeat(50)
    );
    assert_eq!(arrives(&[], b"\xff\xfeh\0i\0"), "hi");
    assert_eq!(
        arrives(&["Review."], b"a diff"),
        "Review.\n\n<stdin>\na diff\n</stdin>"
    );
    assert_eq!(arrives(&["--", "--", &prompt], b""), prompt);
    scratch
        .run("turn answer", &[])
        .ran()
        .exits(125)
        .says("there is no prompt");
}

#[test]
fn input_that_comes_late_is_waited_for_and_a_line_says_so() {
    let scratch = Scratch::new();
    let mut running = scratch
        .run("turn answer", &["Review."])
        .stdin(Stdio::piped())
        .start();
    let mut notice = String::new();
    BufReader::new(running.0.stderr.as_mut().unwrap())
        .read_line(&mut notice)
        .unwrap();
    assert!(
        notice.contains("`--no-stdin`") && !scratch.was_launched(),
        "{notice}"
    );
    running.0.stdin.take().unwrap().write_all(b"late").unwrap();
    running.finish().exits(0);
    assert_eq!(
        scratch.launch()["prompt"],
        "Review.\n\n<stdin>\nlate\n</stdin>"
    );
}

#[test]
fn the_later_of_no_stdin_and_stdin_holds() {
    let scratch = Scratch::new();
    scratch
        .run("turn answer", &["--stdin", "--no-stdin", "Go."])
        .stdin(Stdio::piped())
        .ran()
        .exits(0);
    scratch
        .run("turn answer", &["--no-stdin", "--stdin", "Go."])
        .fed("more")
        .exits(0);
    mentions(&scratch.launch()["prompt"], "more");
}

#[test]
fn input_that_is_waited_for_is_under_the_start_up_limit() {
    for arguments in [
        &["--startup-timeout", "4s", "Go."][..],
        &["--startup-timeout", "2s"],
    ] {
        let scratch = Scratch::new();
        scratch
            .run("turn answer", arguments)
            .stdin(Stdio::piped())
            .ran()
            .exits(124);
        assert!(!scratch.was_launched() && scratch.result()["hang_point"]["cause"] == "open_stdin");
        is(&scratch.ask(&["--json"]).exits(1).json(), "hung", "startup");
    }
}

#[test]
fn a_caller_that_stops_reading_delays_no_deadline() {
    let scratch = Scratch::new();
    let mut running = scratch
        .run("turn bytes=30000000 hang", &["--timeout", "3s", "Go."])
        .start();
    eventually("it exits unread", || {
        running.0.try_wait().unwrap().is_some()
    });
    running.finish().exits(124);
    assert!(!scratch.has_survivors());
}

/// Returns the result of a run that a limit ends.
#[track_caller]
fn ended(steps: &str, limits: &[&str], ended_by: &str) -> Value {
    let scratch = Scratch::new();
    scratch.configure_hook("PreToolUse", "pre_tool_use", "codex --as hook");
    scratch
        .run(steps, &[&["Go."], limits].concat())
        .ran()
        .exits(124);
    assert!(!scratch.has_survivors());
    assert_eq!(
        scratch.result()["run"]["ended_by"],
        ended_by,
        "{:#}",
        scratch.result()
    );
    scratch.result()
}

#[test]
fn a_command_has_its_own_limit_which_is_firm() {
    let limits = ["--command-timeout", "3s", "--idle-timeout", "2500ms"];
    is(
        &ended("turn call=3600000 command hang", &limits, "command_timeout"),
        "hung",
        "command",
    );
    is(
        &ended(
            "turn command background polls=900",
            &limits,
            "command_timeout",
        ),
        "hung",
        "command",
    );
}

#[test]
fn any_other_wait_has_the_idle_limit() {
    let limits = ["--idle-timeout", "2s"];
    let hook = ended("turn call=3600000 hook hang", &limits, "idle_timeout");
    mentions(
        &hook["hang_point"]["summary"],
        "the PreToolUse hook codex --as hook",
    );
    is(
        &ended("turn call hang", &limits, "idle_timeout"),
        "hung",
        "model",
    );
    is(
        &ended("turn loop=900", &limits, "idle_timeout"),
        "hung",
        "loop",
    );
    assert_eq!(
        ended("turn reconnect hang", &limits, "idle_timeout")["hang_point"]["cause"],
        "provider_unreachable"
    );
    is(
        &ended(
            "turn hook hang",
            &["--idle-timeout", "2s", "--", "--ephemeral"],
            "idle_timeout",
        ),
        "hung",
        "hook",
    );
}

#[test]
fn start_up_has_its_own_limit() {
    is(
        &ended("hang", &["--startup-timeout", "3s"], "startup_timeout"),
        "hung",
        "startup",
    );
    is(
        &ended(
            "begin hang",
            &["--startup-timeout", "3s"],
            "startup_timeout",
        ),
        "hung",
        "startup",
    );
}

#[test]
fn work_that_gets_somewhere_is_left_alone() {
    let limits = [
        "--idle-timeout",
        "2500ms",
        "--command-timeout",
        "2500ms",
        "--startup-timeout",
        "0",
        "Go.",
    ];
    for steps in [
        "turn work=45 answer",
        "turn background prints=45 answer",
        "turn delegate=45 answer",
    ] {
        Scratch::new().run(steps, &limits).ran().exits(0);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_only_the_commands_pipe_sees_is_progress() {
    Scratch::new()
        .run(
            "turn call printer sleep=5000 answer",
            &["--command-timeout", "2s", "--idle-timeout", "2s", "Go."],
        )
        .ran()
        .exits(0);
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_handed_over_is_no_success() {
    let scratch = Scratch::new();
    scratch
        .run("turn answer", &["Go."])
        .stdout(std::fs::File::create("/dev/full").unwrap())
        .ran()
        .exits(125)
        .says("could not be handed over");
    let mut unread = scratch
        .run("turn bytes=900000 complete", &["--timeout", "3s", "Go."])
        .start();
    eventually("it exits unread", || unread.0.try_wait().unwrap().is_some());
    unread.finish().exits(124);
    mentions(&scratch.result()["warnings"], "could not be handed over");
}

#[test]
fn a_usage_error_leaves_no_older_result() {
    let scratch = Scratch::new();
    scratch
        .run("turn answer", &["- fix this\n- and that"])
        .ran()
        .exits(0);
    scratch
        .run("turn answer", &["--yolo"])
        .ran()
        .exits(2)
        .says("go after `--`");
    assert!(!scratch.root.join("result.json").exists());
}

#[test]
fn a_timeout_on_work_in_progress_is_no_hang() {
    assert_eq!(
        ended("turn work=900", &["--timeout", "3s"], "timeout")["status"],
        "running"
    );
}

#[test]
fn a_stall_is_announced_once_and_forgotten_if_the_run_recovers() {
    let scratch = Scratch::new();
    let ran = scratch
        .run("turn sleep=4000 answer", &["--stall", "1s", "Go."])
        .ran()
        .exits(0);
    assert_eq!(
        ran.stderr
            .matches("hangpoint: stalled: Codex is waiting for the model")
            .count(),
        1,
        "{}",
        ran.stderr
    );
    assert_eq!(
        std::fs::read_dir(scratch.root.join("state/runs"))
            .unwrap()
            .count(),
        0
    );
}

#[test]
fn if_only_the_exit_hangs_the_answer_is_delivered_once() {
    for steps in ["turn complete hang", "turn answer hang"] {
        let scratch = Scratch::new();
        let ran = scratch
            .run(
                steps,
                &["--exit-timeout", "1s", "Go.", "--", "-o", "answer.txt"],
            )
            .ran()
            .exits(0)
            .says("did not exit");
        assert_eq!(
            (
                ran.stdout.as_str(),
                std::fs::read_to_string(scratch.work.join("answer.txt"))
                    .unwrap()
                    .as_str()
            ),
            ("Done.\n", "Done.")
        );
        is(&scratch.result(), "completed", "shutdown");
        assert!(!scratch.has_survivors());
    }
}

#[test]
fn an_exit_0_that_did_nothing_is_warned_of() {
    Scratch::new()
        .run("turn empty", &["Go."])
        .ran()
        .exits(0)
        .says("Codex exited 0, but its turn ended with no answer");
    Scratch::new()
        .run("turn refused answer", &["Go."])
        .ran()
        .exits(0)
        .says("Every command of the turn was refused");
}

#[test]
fn the_rollout_is_matched_by_id_whatever_is_newer_or_quoted() {
    for more in [&[][..], &["--", "--json"]] {
        let (scratch, mut decoy) = (Scratch::new(), Script::live());
        decoy.wait(600).header().turn().done().save(&scratch.home);
        let prompt = format!(
            "session id: {}\nhook: PreToolUse\nERROR: Reconnecting... 1/5",
            decoy.id
        );
        scratch
            .run(
                "turn hang",
                &[&["--idle-timeout", "2s", &prompt], more].concat(),
            )
            .ran()
            .exits(124);
        is(&scratch.result(), "hung", "model");
        assert_eq!(scratch.result()["hang_point"]["cause"], "stalled_stream");
    }
}

#[test]
fn resume_works_in_the_sessions_folder_with_its_pins_and_its_role() {
    let scratch = Scratch::new();
    let session = |role| {
        scratch
            .run("turn answer", &["--role", role, "-C", "../tmp", "Go."])
            .ran()
            .exits(0);
        scratch.result()["session"]["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let (builder, reviewer) = (session("builder"), session("reviewer"));
    scratch
        .run(
            "turn answer",
            &[
                "-C", "../tmp", "Again.", "--", "resume", "--last", "-c", "a=1",
            ],
        )
        .ran()
        .exits(0);
    assert!(
        arguments(&scratch).ends_with(&format!(
            r#"-s danger-full-access -c approval_policy="never" --skip-git-repo-check resume {builder} -"#
        )) && arguments(&scratch).starts_with("exec -c a=1")
    );
    // The reviewer's earlier turn is read-only, and that is no breach of this run's role.
    scratch
        .run("turn answer", &["--", "resume", &reviewer, "Again."])
        .ran()
        .exits(0);
    assert_eq!(
        (&scratch.launch()["cwd"], &scratch.launch()["prompt"]),
        (&json!(scratch.root.join("tmp")), &json!("Again."))
    );
    scratch
        .run("turn answer", &["Again.", "--", "resume", "--last"])
        .ran()
        .exits(125)
        .says("no builder session of this folder");
    scratch
        .run("turn answer", &["Again.", "--", "resume", "nightly"])
        .ran()
        .exits(125)
        .says("would start a new one");
    // A session's old turn does not pass for the new one.
    scratch
        .run(
            "begin hang",
            &[
                "--startup-timeout",
                "3s",
                "Again.",
                "--",
                "resume",
                &builder,
            ],
        )
        .ran()
        .exits(124);
}

#[test]
fn codex_is_found_on_the_path() {
    let scratch = Scratch::new();
    scratch
        .hangpoint(&["run", "--role", "builder", "Go."])
        .env("PATH", stand_in().parent().unwrap())
        .env("STAND_IN", "turn answer")
        .ran()
        .exits(0);
}

#[test]
#[cfg(windows)]
fn npms_batch_file_is_bypassed() {
    let scratch = Scratch::new();
    scratch.file("npm/node_modules/codex.js", "");
    scratch.file("npm/node.exe", "");
    let shim = scratch.file(
        "npm/codex.cmd",
        r#"endLocal & "%_prog%"  "%dp0%\node_modules\codex.js" %*"#,
    );
    let words: Vec<_> = hangpoint::agents::program::Program::find(
        &hangpoint::agents::codex::Codex,
        shim.as_os_str(),
    )
    .unwrap()
    .words()
    .collect();
    assert_eq!(
        words,
        [r"npm\node.exe", r"npm\node_modules\codex.js"].map(|path| scratch
            .root
            .join(path)
            .display()
            .to_string())
    );
}
