//! `hangpoint scan`

use serde_json::{Value, json};

use crate::scratch::{Launch, Scratch, fixtures, recordings};
use crate::script::Script;

fn statuses(lines: &[Value]) -> Vec<&str> {
    lines
        .iter()
        .map(|verdict| verdict["status"].as_str().unwrap())
        .collect()
}

#[test]
fn each_recording_scans_as_it_is_diagnosed_with_sub_agents_folded_in() {
    let scratch = Scratch::new();
    let scanned = scratch
        .ask_of(&["scan", "--all", "--json"], &fixtures())
        .exits(1)
        .json_lines();
    assert_eq!(scanned.len(), recordings().len());
    assert!(scanned.is_sorted_by_key(|verdict| std::cmp::Reverse(
        verdict["session"]["last_record_at"].to_string()
    )));
    for verdict in scanned.iter().step_by(5) {
        assert_eq!(
            &scratch
                .ask(&["--json", verdict["session"]["path"].as_str().unwrap()])
                .json(),
            verdict
        );
    }
}

#[test]
fn the_table_is_as_it_was_reviewed() {
    let scratch = Scratch::new();
    let mut command = scratch.hangpoint(&["scan"]);
    insta::assert_snapshot!(
        command
            .args(
                [
                    "0.98.0",
                    "0.134.0-windows",
                    "0.177.4/usage_limit",
                    "0.177.4/killed_then_resumed"
                ]
                .map(|name| fixtures().join(name))
            )
            .ran()
            .stdout
    );
}

#[test]
fn the_exit_code_is_that_of_the_worst_that_is_listed() {
    let scratch = Scratch::new();
    let listed = |code| scratch.ask(&["scan", "--json"]).exits(code).json_lines();
    Script::at(0).header().turn().done().save(&scratch.home);
    Script::at(1)
        .header()
        .turn()
        .command("make")
        .wait(20)
        .interrupt()
        .save(&scratch.home);
    Script::at(2)
        .header_with(json!({"source": "cli", "originator": "codex_cli_rs"}))
        .save(&scratch.home);
    assert!(listed(0).is_empty());
    scratch.ask(&["scan", "--all"]).exits(0);
    Script::at(3).header().turn().end(None).save(&scratch.home);
    assert_eq!(statuses(&listed(3)), ["failed"]);
    Script::at(4)
        .header()
        .turn()
        .command("make")
        .wait(2000)
        .interrupt()
        .save(&scratch.home);
    assert_eq!(statuses(&listed(1)), ["interrupted", "failed"]);
}

#[test]
fn a_session_that_hung_and_went_on_is_in_the_table_and_counts_for_nothing_else() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    log.header()
        .turn()
        .command("make")
        .wait(2700)
        .interrupt()
        .turn();
    // Megabytes of later work do not hide it.
    log.times(400, |log, step| {
        log.command(&format!("cat {step}"))
            .exits(0, &"x".repeat(10_000))
    });
    log.done().save(&scratch.home);
    let table = scratch.ask(&["scan"]).exits(0).stdout;
    assert!(table.contains("45m") && table.contains("make"), "{table}");
    assert_eq!(scratch.ask(&["scan", "--json"]).exits(0).stdout, "");
}

#[test]
fn since_and_cwd_filter() {
    let (scratch, mut here) = (Scratch::new(), Script::live());
    Script::at(0).header().turn().save(&scratch.home);
    here.context["cwd"] = json!(scratch.work.join("below"));
    here.header().turn().end(None).save(&scratch.home);
    let listed = |filter: &[&str]| {
        statuses(
            &scratch
                .hangpoint(&["scan", "--json"])
                .args(filter)
                .ran()
                .json_lines(),
        )
        .join(" ")
    };
    assert_eq!(listed(&["--since", "1h"]), "failed");
    assert_eq!(listed(&["--cwd", "."]), "failed");
    assert_eq!(listed(&["--cwd", "/home/dev"]), "unfinished");
    assert_eq!(listed(&["--cwd", "/home/de"]), "");
}

#[test]
fn one_bad_file_is_reported_and_the_scan_goes_on() {
    let scratch = Scratch::new();
    let path = Script::at(0).header().turn().save(&scratch.home);
    std::fs::write(path.with_file_name("rollout-bad.jsonl"), "not json").unwrap();
    assert_eq!(
        scratch
            .ask(&["scan", "--json"])
            .exits(1)
            .says("rollout-bad.jsonl: not a Codex rollout")
            .json_lines()
            .len(),
        1
    );
}

#[test]
fn a_reader_that_goes_away_is_no_error() {
    let mut running = Scratch::new()
        .hangpoint(&["scan", "--all", "--json"])
        .current_dir(fixtures())
        .arg(".")
        .start();
    drop(running.0.stdout.take());
    assert_eq!(running.finish().exits(1).stderr, "");
}

#[test]
fn in_a_large_home_each_parent_gets_its_own_sub_agents() {
    let scratch = Scratch::new();
    for number in 0..150 {
        let mut parent = Script::at(number * 10);
        parent
            .header()
            .turn()
            .call("wait_agent", json!({}))
            .save(&scratch.home);
        Script::at(number * 10 + 1)
            .header_of_child(&parent.id)
            .turn()
            .done()
            .save(&scratch.home);
        // It begins after the next parent has.
        let mut late = Script::at(number * 10 + 15);
        late.header_of_child(&parent.id)
            .turn()
            .command(&format!("make {number}"))
            .save(&scratch.home);
    }
    let listed = scratch
        .ask(&["scan", "--all", "--json"])
        .exits(1)
        .json_lines();
    let commands: Vec<_> = listed
        .iter()
        .rev()
        .map(|verdict| verdict["hang_point"]["command"].clone())
        .collect();
    assert_eq!(
        commands,
        (0..150)
            .map(|number| json!(format!("make {number}")))
            .collect::<Vec<_>>()
    );
}

#[test]
fn a_sub_agent_is_listed_only_where_its_parent_is_not_there() {
    let scratch = Scratch::new();
    let ids = || {
        let listed = scratch.ask(&["scan", "--all", "--json"]).json_lines();
        listed
            .iter()
            .map(|verdict| verdict["session"]["id"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let (mut parent, mut child, mut other) = (Script::at(0), Script::at(1), Script::at(2));
    child
        .header_of_child(&parent.id)
        .turn()
        .done()
        .save(&scratch.home);
    assert_eq!(ids(), [child.id.clone()]);
    other.header().turn().done().save(&scratch.home);
    assert_eq!(ids(), [other.id.clone(), child.id.clone()]);
    let path = parent.header().turn().done().save(&scratch.home);
    assert_eq!(ids(), [other.id.clone(), parent.id.clone()]);
    Script::at(3)
        .header_of_child(&child.id)
        .turn()
        .done()
        .save(&scratch.home);
    for (path, name) in [
        (path, "parent.jsonl"),
        (child.path_in(&scratch.home), "child.jsonl"),
    ] {
        std::fs::rename(&path, path.with_file_name(name)).unwrap();
    }
    assert_eq!(ids(), [other.id, parent.id]);
}

#[test]
fn changes_do_not_depend_on_the_order_in_which_files_are_read() {
    let scratch = Scratch::new();
    for number in 0..300 {
        let mut log = Script::at(number * 10);
        log.policy(
            ["read-only", "danger-full-access"][number as usize % 2],
            "never",
        );
        log.header_with(json!({"cli_version": format!("0.{}.0", 200 + number)}))
            .turn();
        if number % 3 == 0 {
            log.command("make")
        } else {
            log.done()
        }
        .save(&scratch.home);
    }
    let listed = scratch.ask(&["scan", "--all", "--json"]).json_lines();
    for (number, verdict) in listed.iter().rev().enumerate().skip(6) {
        let before = if (number - 2) % 3 == 0 {
            number - 4
        } else {
            number - 2
        };
        let [was, now] = [before, number].map(|number| format!("0.{}.0", 200 + number));
        assert_eq!(
            verdict["changes"],
            json!([{"field": "codex_version", "was": was, "now": now}])
        );
    }
}

#[test]
fn a_predecessor_is_read_as_far_as_the_session_that_is_compared_with_it() {
    let scratch = Scratch::new();
    for number in 0..60 {
        let mut log = Script::at(number * 10);
        log.header().turn().context["model"] = "later".into();
        log.record("turn_context", log.context.clone())
            .command("cat big")
            .exits(0, &"x".repeat(100_000));
        (0..50).for_each(|_| _ = log.command("ls").exits(0, &"x".repeat(400)));
        log.done().save(&scratch.home);
    }
    assert!(
        scratch
            .ask(&["scan", "--all", "--json"])
            .json_lines()
            .iter()
            .all(|verdict| verdict["changes"] == json!([]))
    );
}

#[test]
fn a_sub_agent_that_cannot_be_read_is_reported() {
    let (scratch, mut parent, mut child) = (Scratch::new(), Script::at(0), Script::at(1));
    parent
        .header()
        .turn()
        .call("wait_agent", json!({}))
        .save(&scratch.home);
    child.header_of_child(&parent.id).turn();
    (0..2000).for_each(|step| _ = child.ran(&format!("make {step}")));
    let packed = zstd::encode_all(child.text.as_bytes(), 1).unwrap();
    std::fs::write(
        child.path_in(&scratch.home).with_extension("jsonl.zst"),
        &packed[..packed.len() - 100],
    )
    .unwrap();
    assert_eq!(
        scratch
            .ask(&["scan", "--json"])
            .exits(1)
            .says("incomplete frame")
            .json_lines()
            .len(),
        1
    );
}

#[cfg(target_os = "linux")]
#[test]
fn tight_limits_lose_no_session() {
    let scratch = Scratch::new();
    (0..400).for_each(|number| _ = Script::at(number).header().turn().save(&scratch.home));
    for limit in ["-v 300000", "-n 24"] {
        let mut limited = scratch.program("sh");
        limited.args([
            "-c",
            &format!("ulimit {limit} && exec \"$0\" scan --json"),
            env!("CARGO_BIN_EXE_hangpoint"),
        ]);
        assert_eq!(limited.ran().exits(1).json_lines().len(), 400, "{limit}");
    }
}
