//! `run` spares healthy work that outlasts its limits, and ends stuck work that looks busy.

use std::fs;
use std::process::Stdio;
use std::thread::sleep;

use hangpoint::util::time::Time;
use serde_json::{Value, json};

use super::models::*;
use super::rig::Rig;
use crate::scratch::{Launch, Ran, eventually, is, mentions, rollouts};

const LIMITS: [&str; 7] = [
    "--command-timeout=7s",
    "--idle-timeout=7s",
    "--timeout=50s",
    "--stall=3s",
    "Go.",
    "--",
    "--color=never",
];
/// Work that takes twice as long as the limits allow a wait.
const STEPS: usize = 14;
const BUILD: &str = "for unit in $(seq 14); do echo \"compiled unit $unit\"; sleep 1; done";

#[track_caller]
fn assert_completed(rig: &Rig, ran: Ran) {
    ran.exits(0);
    let result = rig.scratch.result();
    assert_eq!(
        (&result["status"], &result["run"]["ended_by"]),
        (&json!("completed"), &json!("exit"))
    );
    let time = |key: &str| Time::parse(result["run"][key].as_str().unwrap().as_bytes()).unwrap();
    assert!(
        time("ended_at").since(time("started_at")).as_secs() >= STEPS as u64,
        "{result}"
    );
}

#[track_caller]
fn assert_spared(rig: &Rig, flags: &[&str]) {
    assert_completed(rig, rig.run("builder", &LIMITS).args(flags).ran());
}

/// Returns the hang point.
#[track_caller]
fn assert_ended(rig: &Rig, flags: &[&str], kind: &str) -> Value {
    rig.run("builder", &LIMITS).args(flags).ran().exits(124);
    let result = rig.scratch.result();
    is(&result, "hung", kind);
    assert_ne!(result["run"]["ended_by"], "timeout", "{result}");
    assert!(rig.scratch.processes().is_empty());
    result["hang_point"].clone()
}

fn with_script(version: &str, body: &str) -> Rig {
    let rig = Rig::new(version);
    rig.script("job.sh", body);
    rig
}

pub fn a_build_that_logs_to_a_file_is_spared(version: &str) {
    assert_spared(
        with_script(version, BUILD).serve(polls("./job.sh > build.log 2>&1")),
        &[],
    );
}

pub fn a_build_that_is_piped_to_tail_is_spared(version: &str) {
    assert_spared(
        with_script(version, BUILD).serve(polls("./job.sh 2>&1 | tail -5")),
        &[],
    );
}

pub fn a_build_with_a_hidden_environment_is_spared(version: &str) {
    assert_spared(
        with_script(version, BUILD).serve(in_a_cell("exec env -i ./job.sh")),
        &[],
    );
}

pub fn a_hook_that_prints_is_spared(version: &str) {
    assert_spared(
        Rig::new(version)
            .hook_that("Stop", &format!("{BUILD} >&2"))
            .runs("ls"),
        &[],
    );
}

pub fn a_reply_that_streams_is_spared(version: &str) {
    let word = json!({"type": "response.output_text.delta", "delta": "word "});
    assert_spared(Rig::new(version).serve(streams(word, STEPS, SECOND)), &[]);
}

pub fn a_sub_agent_that_keeps_no_log_is_spared(version: &str) {
    assert_spared(
        Rig::new(version).serve(delegates(takes_steps(STEPS))),
        &["--ephemeral"],
    );
}

pub fn a_run_whose_log_is_replaced_is_spared(version: &str) {
    let rig = Rig::new(version);
    let running = rig
        .serve(takes_steps(STEPS))
        .run("builder", &LIMITS)
        .start();
    eventually("it is at work", || rig.scratch.work.join("steps").exists());
    let (log, copy) = (
        &rollouts(&rig.scratch.home)[0],
        rig.scratch.root.join("copy"),
    );
    fs::copy(log, &copy).unwrap();
    fs::rename(copy, log).unwrap();
    assert_completed(&rig, running.finish().says("goes by its output"));
}

pub fn a_run_whose_disk_is_full_is_spared(version: &str) {
    let mut rig = Rig::new(version);
    rig.mounts =
        "mkdir ../codex/sessions && mount -t tmpfs -o size=1m disk ../codex/sessions".into();
    let step = takes_steps(STEPS + 1);
    rig.serve(move |request, done| match done {
        2 => vec![request.run("cat /dev/zero > ../codex/sessions/filler", SECOND)],
        _ => step(request, done),
    });
    assert_completed(
        &rig,
        rig.run("builder", &LIMITS).ran().says("goes by its output"),
    );
}

pub fn a_retry_line_is_ended(version: &str) {
    let rig = with_script(
        version,
        "while :; do echo \"$(date +%T) Waiting for the database...\"; sleep 1; done",
    );
    assert_ended(rig.serve(polls("./job.sh")), &[], "command");
}

pub fn a_spinner_is_ended(version: &str) {
    let rig = with_script(
        version,
        "while :; do for mark in - + /; do printf '\\r%s Loading' $mark; sleep 0.3; done; done",
    );
    assert_ended(rig.serve(polls("./job.sh")), &[], "command");
}

pub fn a_retry_line_in_a_file_is_ended(version: &str) {
    let rig = with_script(
        version,
        "while :; do echo 'Waiting for the database...'; sleep 1; done",
    );
    assert_ended(rig.serve(polls("./job.sh > job.log 2>&1")), &[], "command");
}

pub fn a_script_that_only_looks_is_ended(version: &str) {
    let rig = with_script(version, "until cat ready 2>/dev/null; do sleep 1; done");
    assert_ended(rig.serve(in_a_cell("./job.sh")), &[], "command");
}

pub fn a_timer_that_only_wakes_is_ended(version: &str) {
    let rig = with_script(
        version,
        "exec node -e 'setInterval(() => fs.existsSync(\"ready\"), 200)'",
    );
    assert_ended(rig.serve(in_a_cell("./job.sh")), &[], "command");
}

pub fn keep_alives_are_ended_with_doubt(version: &str) {
    let rig = Rig::new(version);
    rig.serve(streams(json!({"type": "keepalive"}), 100, 5 * SECOND));
    assert_ne!(assert_ended(&rig, &[], "model")["confidence"], "high");
}

pub fn a_model_that_repeats_a_call_is_ended(version: &str) {
    for flags in [&[][..], &["--ephemeral"], &["--ephemeral", "--json"]] {
        assert_ended(Rig::new(version).serve(repeats("ls")), flags, "loop");
    }
}

pub fn a_model_that_sleeps_and_looks_is_ended(version: &str) {
    for flags in [&[][..], &["--ephemeral"]] {
        assert_ended(
            Rig::new(version).serve(repeats("sleep 1; cat ready")),
            flags,
            "command",
        );
    }
}

pub fn a_hook_stays_the_hook_behind_a_poll(version: &str) {
    let trusted = Rig::new(version).hook("PreToolUse");
    let managed = Rig::new(version).in_the_systems_layer(
        "config.toml",
        "[[hooks.PreToolUse]]\n[[hooks.PreToolUse.hooks]]\ntype = 'command'\ncommand = 'sleep 600'\n",
    );
    let of_a_server = Rig::new(version).mcp("tools/call").hooks(
        "PreToolUse",
        &[json!({"type": "mcp_tool", "server": "tickets", "tool": "lookup"})],
    );
    for (rig, name) in [
        (trusted, "notify-team.sh"),
        (managed, "sleep"),
        (of_a_server, "lookup"),
    ] {
        mentions(
            &assert_ended(rig.serve(in_a_cell("git fetch origin")), &[], "hook"),
            name,
        );
    }
}

pub fn a_diagnosis_and_watch_see_the_same_progress(version: &str) {
    let rig = with_script(version, BUILD);
    rig.serve(polls("./job.sh 2>&1 | tee seen | tail -5"));
    let _codex = rig
        .run("builder", &["Go."])
        .stderr(Stdio::null())
        .env("HANGPOINT_STATE_DIR", rig.scratch.root.join("elsewhere"))
        .start();
    eventually("it is at work", || rig.scratch.work.join("seen").exists());
    let watch = rig.scratch.hangpoint(&["watch", "--stall", "5s"]).start();
    sleep(6 * SECOND);
    is(
        &rig.scratch
            .ask(&["--json", "--stall", "5s"])
            .exits(0)
            .json(),
        "running",
        "command",
    );
    watch.finish().exits(0);
}

pub fn watch_takes_no_sleep_of_the_machine_for_a_stall(version: &str) {
    let rig = Rig::new(version);
    rig.runs("touch begun; until [ -e go ]; do sleep 1; done");
    let _codex = rig.run("builder", &["Go."]).stderr(Stdio::null()).start();
    eventually("it is at work", || rig.scratch.work.join("begun").exists());
    let watch = rig.scratch.hangpoint(&["watch", "--stall", "15s"]).start();
    for (signal, pause) in [("-0", 2), ("-STOP", 32), ("-CONT", 4)] {
        rig.scratch
            .program("kill")
            .args([signal, &watch.0.id().to_string()])
            .ran()
            .exits(0);
        sleep(pause * SECOND);
    }
    rig.scratch.file("work/go", "");
    watch.finish().exits(0);
}
