//! `hangpoint timeline`

use serde_json::{Value, json};

use crate::scratch::{Scratch, fixtures, recordings};
use crate::script::Script;

/// A turn with a little of everything.
fn eventful() -> Script {
    let mut log = Script::at(0);
    log.policy("workspace-write", "on-request")
        .header()
        .turn()
        .done()
        .wait(500)
        .turn()
        .wait(20);
    log.command("cargo build --workspace --all-targets --release --locked")
        .wait(100)
        .output("Exit code: 0\nWall time: 100 seconds\nOutput:\n");
    log.call(
        "exec_command",
        json!({"cmd": "npm publish", "sandbox_permissions": "require_escalated"}),
    )
    .wait(90)
    .exits(0, "");
    log.wait(40)
        .record("compacted", json!({}))
        .background("pytest -q", 7);
    (0..30).for_each(|_| _ = log.poll(7).wait(30).still_runs(7, ""));
    log.poll(7).wait(5).interrupt().clone()
}

fn seconds(value: &Value) -> f64 {
    value.as_f64().unwrap().round()
}

#[test]
fn the_text_is_as_it_was_reviewed() {
    let scratch = Scratch::new();
    let paths = [
        eventful().save(&scratch.home),
        fixtures().join("0.177.4/grandchild_blocks"),
        fixtures().join("0.46.0/healthy"),
    ];
    insta::assert_snapshot!(
        paths
            .map(|path| scratch.ask_of(&["timeline"], &path).exits(0).stdout)
            .join("\n")
    );
}

#[test]
fn totals_split_the_turn() {
    let scratch = Scratch::new();
    let turn = scratch
        .ask_of(&["timeline", "--json"], &eventful().save(&scratch.home))
        .json()["turns"][0]
        .clone();
    let totals = ["model", "commands", "person", "compaction", "polling"]
        .map(|name| seconds(&turn["totals"][format!("{name}_seconds")]));
    assert_eq!(
        (totals, &turn["totals"]["polling_tokens"], &turn["number"]),
        ([20.0, 100.0, 90.0, 40.0, 905.0], &json!(31_000), &json!(2))
    );
}

#[test]
fn parallel_calls_count_once() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    log.header()
        .turn()
        .command("make a")
        .command("make b")
        .wait(60);
    for id in ["call_0001", "call_0002"] {
        log.item(json!({"type": "function_call_output", "call_id": id, "output": "ok"}));
    }
    let turn = scratch
        .ask_of(&["timeline", "--json"], &log.done().save(&scratch.home))
        .json()["turns"][0]
        .clone();
    assert_eq!(
        [
            &turn["totals"]["commands_seconds"],
            &turn["rows"][0]["seconds"],
            &turn["rows"][1]["seconds"]
        ]
        .map(seconds),
        [60.0; 3]
    );
}

#[test]
fn each_wait_is_charged_to_what_it_was_for() {
    let totals = |write: fn(&mut Script) -> &mut Script| {
        let (scratch, mut log) = (Scratch::new(), Script::at(0));
        write(log.policy("workspace-write", "on-request").header().turn()).save(&scratch.home);
        let totals = scratch.ask(&["timeline", "--json"]).json()["turns"][0]["totals"].clone();
        ["model", "commands", "person", "polling"]
            .map(|name| seconds(&totals[format!("{name}_seconds")]))
    };
    fn push(log: &mut Script) -> &mut Script {
        log.call(
            "exec_command",
            json!({"cmd": "git push", "sandbox_permissions": "require_escalated"}),
        )
    }
    assert_eq!(
        totals(|log| log
            .background("make", 7)
            .poll(7)
            .wait(5)
            .still_runs(7, "")
            .wait(4)
            .poll(7)
            .still_runs(7, "")
            .wait(600)
            .done()),
        [600.0, 0.0, 0.0, 9.0]
    );
    assert_eq!(
        totals(|log| push(log)
            .wait(900)
            .output("Wall time: 900 seconds\naborted by user")),
        [0.0, 0.0, 900.0, 0.0]
    );
    fn behind_a_slow_one(log: &mut Script) -> &mut Script {
        push(log.command("make"))
            .wait(300)
            .item(json!({"type": "function_call_output", "call_id": "call_0001", "output": "ok"}))
            .exits(0, "")
    }
    assert_eq!(totals(behind_a_slow_one), [0.0, 300.0, 0.0, 0.0]);
}

#[test]
fn turns_are_chosen_by_number() {
    let scratch = Scratch::new();
    eventful().save(&scratch.home);
    let numbers = |choice: &[&str]| {
        scratch
            .ask(&[&["timeline", "--json"], choice].concat())
            .json()["turns"]
            .as_array()
            .unwrap()
            .iter()
            .map(|turn| turn["number"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (numbers(&["--all"]), numbers(&["--turn", "1"])),
        (vec![json!(1), json!(2)], vec![json!(1)])
    );
    scratch
        .ask(&["timeline", "--turn", "3"])
        .exits(2)
        .says("the session has 2 turns");
}

#[test]
fn a_turn_of_5000_calls_stays_readable_and_keeps_its_slow_step() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    log.header().turn();
    (0..5000).for_each(|step| {
        _ = log
            .command(&format!("make part{step}"))
            .wait(if step == 1234 { 300 } else { 1 })
            .exits(0, "")
    });
    log.command("make last").save(&scratch.home);
    let text = scratch.ask(&["timeline"]).stdout;
    assert!(
        text.lines().count() < 60 && text.contains("make part1234 ") && text.contains("5001 calls"),
        "{text}"
    );
    assert_eq!(
        scratch.ask(&["timeline", "--json"]).json()["turns"][0]["rows"]
            .as_array()
            .unwrap()
            .len(),
        5001
    );
}

#[test]
fn every_recordings_hang_point_is_marked_once_within_80_columns() {
    let scratch = Scratch::new();
    for case in recordings() {
        let text = scratch
            .ask_of(&["timeline"], &case.join("home"))
            .exits(0)
            .stdout;
        let marks = usize::from(!text.starts_with("Completed") && !text.starts_with("Failed"));
        assert!(
            text.matches('►').count() == marks
                && text.lines().all(|line| line.chars().count() <= 80),
            "{}\n{text}",
            case.display()
        );
    }
}

#[test]
fn a_trace_holds_complete_events_in_microseconds() {
    let scratch = Scratch::new();
    eventful().save(&scratch.home);
    scratch.ask(&["timeline", "--trace", "trace.json"]).exits(0);
    let trace: Value =
        serde_json::from_slice(&std::fs::read(scratch.work.join("trace.json")).unwrap()).unwrap();
    let build = trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .find(|event| event["name"].as_str().unwrap().contains("cargo build"))
        .unwrap();
    assert_eq!(
        (&build["ph"], &build["dur"]),
        (&json!("X"), &json!(100_005_000))
    );
}
