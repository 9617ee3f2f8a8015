//! The account of time: each gap goes to what the records on both sides of it show.

use serde_json::{Value, json};

use crate::scratch::{Scratch, earlier, is, judged, mentions};
use crate::script::Script;

const HOUR: u64 = 3600;

fn totals(log: &Script) -> Vec<Value> {
    let scratch = Scratch::new();
    let timeline = scratch
        .ask_of(&["timeline", "--all", "--json"], &log.save(&scratch.home))
        .json();
    let turns = timeline["turns"].as_array().unwrap();
    turns.iter().map(|turn| turn["totals"].clone()).collect()
}

#[test]
fn a_gap_before_a_quick_commands_end_went_to_its_approval() {
    let mut log = Script::at(0);
    log.policy("workspace-write", "on-request").header().turn();
    log.escalated("npm publish")
        .wait(6 * HOUR)
        .command_ends(1)
        .exits_after(1, 0, "")
        .done();
    assert_eq!(
        earlier(&Scratch::new().verdict(&log)),
        [("approval", "ended")]
    );
    assert!(totals(&log)[0]["person_seconds"].as_f64() > Some(5.9 * HOUR as f64));
}

#[test]
fn an_approved_command_that_is_slow_itself_waited_for_no_person() {
    let mut log = Script::at(0);
    log.policy("workspace-write", "on-request").header().turn();
    log.escalated("npm publish")
        .wait(HOUR)
        .command_ends(HOUR)
        .exits_after(HOUR, 0, "")
        .done();
    assert_eq!(
        earlier(&Scratch::new().verdict(&log)),
        [("command", "ended")]
    );
}

#[test]
fn a_gap_after_a_commands_end_is_not_the_commands() {
    let verdict = judged(|log| {
        log.command("npm publish")
            .usage(1000)
            .command_ends(0)
            .wait(900)
            .exits(0, "")
            .done()
    });
    assert_eq!(earlier(&verdict), [("hook", "ended")]);
}

#[test]
fn a_slow_mcp_call_is_charged_to_its_server() {
    let verdict = judged(|log| {
        log.call("mcp__tickets__lookup", json!({})).wait(900);
        log.event(
            json!({"type": "mcp_tool_call_end", "call_id": log.call_id(),
            "invocation": {"server": "tickets", "tool": "lookup"},
            "duration": {"secs": 900, "nanos": 0}, "result": {"Ok": {}}}),
        );
        log.output("found").done()
    });
    assert_eq!(earlier(&verdict), [("mcp", "ended")]);
}

#[test]
fn a_command_that_was_answered_long_after_its_timeout_is_not_blamed() {
    let verdict = judged(|log| {
        let call = json!({"command": "ls", "timeout_ms": 10_000});
        log.call("shell_command", call)
            .wait(HOUR)
            .exits(0, "")
            .done()
    });
    assert_eq!(earlier(&verdict), [("tool", "ended")]);
    assert_ne!(verdict["earlier"][0]["confidence"], "high");
}

#[test]
fn no_wait_is_certain_in_a_turn_during_which_the_machine_slept() {
    let lasting = |seconds| {
        judged(|log| {
            log.ran("ls")
                .wait(1500)
                .background("make", 7)
                .poll(7)
                .wait(900)
                .still_runs(7, "built");
            log.done_after(seconds)
        })
    };
    let slept = lasting(1000);
    mentions(&slept["warnings"], "The machine slept for 23m");
    for point in slept["earlier"].as_array().unwrap() {
        assert_eq!(
            [&point["confidence"], &point["cause"]],
            ["low", "machine_slept"]
        );
    }
    let awake = lasting(2400);
    assert_eq!(
        [
            &awake["earlier"][0]["kind"],
            &awake["earlier"][0]["confidence"]
        ],
        ["model", "high"]
    );
    assert_eq!(awake["warnings"], json!([]));
}

#[test]
fn the_time_that_the_user_was_away_is_no_part_of_any_turn() {
    let answer = json!({"type": "message", "role": "assistant", "content": [{"text": "Done."}]});
    let mut log = Script::at(0);
    log.header_with(json!({"cli_version": "0.98.0"}));
    log.times(2, |log, _| {
        let context = log.context.clone();
        log.prompt()
            .record("turn_context", context)
            .wait(100)
            .item(answer.clone())
            .usage(1000)
            .wait(27 * HOUR)
    });
    assert_eq!(earlier(&Scratch::new().verdict(&log)), []);
    let seconds: Vec<_> = totals(&log)
        .iter()
        .map(|turn| turn["model_seconds"].as_f64().unwrap().round())
        .collect();
    assert_eq!(seconds, [100.0, 100.0]);
}

#[test]
fn a_few_slow_commands_among_quick_ones_raise_no_warning() {
    let after = |first: u64| {
        judged(|log| {
            log.command("pwd").wait(first).exits_after(first, 0, "/app");
            log.times(4, |log, round| {
                log.command(&format!("cat {round}"))
                    .wait(20)
                    .exits_after(20, 0, "text")
            })
            .done()
        })
    };
    mentions(
        &after(20)["warnings"],
        "Every trivial command of the turn took 20s or more",
    );
    assert_eq!(after(0)["warnings"], json!([]));
}

#[test]
fn an_unreadable_child_is_called_unreadable() {
    let (scratch, mut parent, mut child) = (Scratch::new(), Script::at(0), Script::at(1));
    parent
        .header()
        .turn()
        .call("wait_agent", json!({"targets": [child.id]}));
    mentions(
        &scratch.verdict(&parent)["hang_point"]["evidence"],
        "was not found",
    );

    child
        .header_of_child(&parent.id)
        .turn()
        .times(2000, |log, step| log.ran(&format!("make {step}")));
    let packed = zstd::encode_all(child.text.as_bytes(), 1).unwrap();
    let path = child.path_in(&scratch.home).with_extension("jsonl.zst");
    std::fs::write(path, &packed[..packed.len() - 100]).unwrap();
    let verdict = scratch.verdict(&parent);
    is(&verdict, "unfinished", "subagent");
    mentions(&verdict["hang_point"]["evidence"], "is unreadable");
}

#[test]
fn verbose_names_the_rule_and_its_evidence_on_stderr_alone() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    log.header()
        .turn()
        .wait(900)
        .command("make")
        .save(&scratch.home);
    let verbose = scratch
        .ask(&["--json", "-v"])
        .says("gave `command` at line 6")
        .says("The call has no output.");
    assert_eq!(
        verbose.says("earlier: the rule").stdout,
        scratch.ask(&["--json"]).stdout
    );
}

#[test]
fn an_approval_that_was_declined_or_that_one_call_of_a_cell_needed_is_the_persons_time() {
    let asking = |write: &dyn Fn(&mut Script) -> &mut Script| {
        let mut log = Script::at(0);
        write(log.policy("workspace-write", "on-request").header().turn()).done();
        assert_eq!(
            earlier(&Scratch::new().verdict(&log)),
            [("approval", "ended")]
        );
    };
    asking(&|log| {
        log.custom("apply_patch", "")
            .wait(HOUR)
            .output("patch rejected by user")
    });
    asking(&|log| {
        let source = "text(await tools.exec_command({cmd: 'git add .'}));\
            text(await tools.exec_command({cmd: 'git push', sandbox_permissions: 'require_escalated'}))";
        let result = json!({"chunk_id": "a", "wall_time_seconds": 1, "exit_code": 0}).to_string();
        let parts =
            ["Script completed\nOutput:\n", &result, &result].map(|text| json!({"text": text}));
        log.custom("exec", source).wait(HOUR).output(parts)
    });
}

#[test]
fn a_turn_that_died_and_was_rolled_back_was_still_cut_off() {
    let verdict = judged(|log| log.command("make").wait(HOUR).roll_back().turn().done());
    assert_eq!(earlier(&verdict), [("command", "cut_off")]);
}

#[test]
fn a_hang_in_a_sub_agent_stays_listed_once_its_parent_has_closed_it() {
    let (scratch, mut parent, mut child) = (Scratch::new(), Script::at(0), Script::at(1));
    child.header_of_child(&parent.id).turn().wait(HOUR + 30);
    child
        .event(json!({"type": "turn_aborted", "reason": "interrupted"}))
        .save(&scratch.home);
    parent.header().turn().times(6, |log, _| {
        log.call("wait_agent", json!({"timeout_ms": 600_000}))
            .wait(600)
            .output(r#"{"timed_out":true}"#)
    });
    parent
        .wait(30)
        .call("close_agent", json!({}))
        .output("{}")
        .done();
    assert_eq!(earlier(&scratch.verdict(&parent)), [("model", "ended")]);
}

#[test]
fn a_wait_for_a_missing_child_has_stalled_once_it_is_past_its_own_timeout() {
    let verdict = judged(|log| {
        log.call("wait_agent", json!({"timeout_ms": 30_000}))
            .wait(HOUR)
            .interrupt()
    });
    assert_eq!(verdict["hang_point"]["stalled"], true);
}

#[test]
fn a_full_window_explains_only_a_turn_that_was_refused_at_once() {
    let cause = |has_credits: bool, seconds: u64| {
        let limits = json!({"primary": {"used_percent": 100, "resets_at": 1_790_000_000}, "credits": {"has_credits": has_credits}});
        let verdict = judged(|log| {
            log.event(json!({"type": "token_count", "rate_limits": limits}))
                .wait(seconds)
                .end(None)
        });
        verdict["error"]["cause"].clone()
    };
    assert_eq!(
        [cause(false, 1), cause(true, 1), cause(false, 1500)],
        [json!("usage_limit"), Value::Null, Value::Null]
    );
}

#[test]
fn slow_searches_and_commands_that_were_meant_to_go_on_raise_no_warning() {
    for (command, code, text) in [
        ("rg x", 0, "found"),
        ("timeout 20 make", 124, ""),
        ("tail -f log", 130, "a line"),
    ] {
        let verdict = judged(|log| {
            log.times(3, |log, round| {
                log.command(&format!("{command} {round}"))
                    .wait(20)
                    .exits_after(20, code, text)
            })
            .done()
        });
        assert_eq!(verdict["warnings"], json!([]), "{command}");
    }
}

#[test]
fn the_timeline_charges_a_sleep_to_no_wait() {
    let totals = &totals(Script::at(0).header().turn().wait(HOUR).done_after(100))[0];
    let seconds =
        ["model_seconds", "other_seconds"].map(|name| totals[name].as_f64().unwrap().round());
    assert_eq!(seconds, [100.0, 3500.0]);
}
