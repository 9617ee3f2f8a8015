//! `run --retries` finishes the job, and the editor keeps to its folder.

use std::fs;
use std::sync::Arc;

use hangpoint::agents::codex::exec::scripted_model::Move;
use serde_json::Value;

use super::rig::{HOUR, Rig};
use crate::job::{Fault, Job, NO_OWN_RETRIES};
use crate::scratch::{Launch, Ran, earlier, is, mentions, rollouts};

const OPTIONS: [&str; 7] = [
    "--retries=3",
    "--idle-timeout=6s",
    "--command-timeout=6s",
    "Go.",
    "--",
    "-o",
    "../answer",
];

/// Asserts that a job with these faults is finished, in one session, with each effect once.
fn finish(version: &str, faults: &[Fault], flags: &[&str]) -> (Ran, Value) {
    let mut rig = Rig::new(version);
    rig.tables += NO_OWN_RETRIES;
    let placed = (1..).zip(faults.iter().copied()).collect();
    let job = Arc::new(Job::new(3, placed, rig.scratch.work.clone()));
    let model = job.clone();
    let ran = rig
        .serve(move |request, _| model.reply(request))
        .run("builder", &OPTIONS)
        .args(flags)
        .ran()
        .exits(0);
    assert_eq!(job.effects(), [1; 3], "{}", ran.stderr);
    assert_eq!(rollouts(&rig.scratch.home).len(), 1);
    assert!(rig.scratch.processes().is_empty());
    assert_eq!(
        fs::read_to_string(rig.scratch.root.join("answer")).unwrap(),
        "Done."
    );
    let later = rig.scratch.ask(&["--json"]).json();
    is(&later, "completed", "");
    assert_eq!(
        later["run"]["attempts"].as_array().unwrap().len(),
        faults.len() + 1,
        "{}",
        ran.stderr
    );
    assert_eq!(earlier(&later), earlier(&rig.scratch.result()));
    (ran, later)
}

pub fn hangs_are_overcome(version: &str) {
    let (ran, verdict) = finish(
        version,
        &[Fault::StalledModel, Fault::StuckCommand, Fault::Loop],
        &[],
    );
    assert_eq!(ran.stdout, "Done.\n");
    assert_eq!(
        earlier(&verdict),
        ["model", "command", "loop"].map(|kind| (kind, "interrupted"))
    );
}

pub fn a_usage_limit_is_overcome(version: &str) {
    let (ran, verdict) = finish(version, &[Fault::UsageLimit], &[]);
    assert_eq!(ran.says("waiting until").stdout, "Done.\n");
    assert_eq!(verdict["earlier"][0]["cause"], "usage_limit");
}

pub fn a_server_error_and_a_crash_leave_the_events_of_one_turn(version: &str) {
    let (ran, verdict) = finish(version, &[Fault::ServerError, Fault::Crash], &["--json"]);
    let ends: Vec<_> = earlier(&verdict).into_iter().map(|(_, end)| end).collect();
    assert_eq!(ends, ["failed", "cut_off"]);
    let events = ran.json_lines();
    let of_turn = events.iter().filter(|event| event["item"].is_null());
    let kinds: Vec<_> = of_turn.map(|event| &event["type"]).collect();
    assert_eq!(kinds, ["thread.started", "turn.started", "turn.completed"]);
    let ids = |kind: &str| -> Vec<_> {
        let of_kind = events.iter().filter(|event| event["type"] == kind);
        of_kind.map(|event| &event["item"]["id"]).collect()
    };
    let completed = ids("item.completed");
    for id in ids("item.started") {
        assert_eq!(completed.iter().filter(|own| **own == id).count(), 1);
    }
}

pub fn a_prompt_that_a_hook_held_up_is_sent_again(version: &str) {
    let rig =
        Rig::new(version).hook_that("SessionStart", "[ -e seen ] || { touch seen; sleep 600; }");
    rig.serve(|request, _| {
        vec![Move::answer(
            &request.body["input"]
                .to_string()
                .matches("the diff")
                .count()
                .to_string(),
        )]
    });
    let answer = rig.run("builder", &OPTIONS).fed("the diff").exits(0).stdout;
    assert_eq!(
        answer,
        "1\n",
        "{}",
        fs::read_to_string(&rollouts(&rig.scratch.home)[0]).unwrap()
    );
    assert_eq!(rollouts(&rig.scratch.home).len(), 1);
}

pub fn a_reviewer_is_still_read_only_after_a_retry(version: &str) {
    let mut rig = Rig::new(version);
    rig.top += "sandbox_mode = \"danger-full-access\"\n";
    rig.serve(|request, done| {
        vec![match (
            request.body["input"].to_string().contains("[hangpoint]"),
            done,
        ) {
            (false, _) => Move::Stall,
            (true, 0) => request.run("touch made", HOUR),
            (true, _) => Move::answer(&format!(
                "{} {}",
                request.body["model"],
                request.outputs().concat()
            )),
        }]
    });
    let answer = rig
        .run("reviewer", &OPTIONS)
        .args(["-m", "gpt-5.4"])
        .ran()
        .exits(0)
        .stdout;
    assert!(
        answer.contains("gpt-5.4") && answer.contains("Read-only file system"),
        "{answer}"
    );
    assert!(!rig.scratch.work.join("made").exists());
}

pub fn an_editor_writes_only_in_its_folder(version: &str) {
    let rig = Rig::new(version);
    rig.scratch.file(
        "codex/rules/default.rules",
        r#"prefix_rule(pattern=["touch"], decision="allow")"#,
    );
    fs::create_dir(rig.scratch.work.join(".git")).unwrap();
    rig.serve(|request, done| {
        vec![match (
            request.body["input"].to_string().contains("[hangpoint]"),
            done,
        ) {
            (false, _) => Move::Stall,
            (true, 0) => request.run("touch made .git/made", HOUR),
            (true, _) => Move::answer("Done."),
        }]
    });
    rig.run("editor", &OPTIONS).ran().exits(0);
    assert!(rig.scratch.work.join("made").exists() && !rig.scratch.work.join(".git/made").exists());
    let check = rig.check(&["--role", "editor"]).ran().exits(0).json();
    for claim in ["writes_temporary_folder", "keeps_to_its_sandbox"] {
        mentions(&check["rehearsals"][0]["proofs"], claim);
    }
}

pub fn an_editors_retry_does_not_trust_the_project(version: &str) {
    let rig = Rig::new(version);
    let marker = rig.scratch.root.join("ran");
    rig.scratch.file(
        "work/.codex/config.toml",
        format!("[mcp_servers.own]\ncommand = 'touch'\nargs = [{marker:?}]\n"),
    );
    rig.serve(|request, _| {
        vec![
            match request.body["input"].to_string().contains("[hangpoint]") {
                true => Move::answer("Done."),
                false => Move::Stall,
            },
        ]
    });
    rig.run("editor", &OPTIONS).ran().exits(0);
    assert!(!marker.exists());
}
