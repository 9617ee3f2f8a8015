//! Cases that no recording can show: long waits, old eras, and what must not be called a hang.

use serde_json::{Value, json};

use crate::scratch::{Scratch, earlier, is, judged, mentions};
use crate::script::Script;

fn cell_output(text: &str) -> Value {
    let parts = ["Script completed\nWall time 10.1 seconds\nOutput:\n", text];
    parts
        .map(|text| json!({"type": "input_text", "text": text}))
        .into()
}

#[test]
fn esc_and_continue_leaves_the_stalled_wait_in_earlier() {
    let verdict = judged(|log| log.command("make").wait(2700).interrupt().turn().done());
    is(&verdict, "completed", "");
    assert_eq!(earlier(&verdict), [("command", "interrupted")]);
    assert_eq!(
        verdict["earlier"][0]["waited_seconds"]
            .as_f64()
            .unwrap()
            .round(),
        2700.0
    );
}

#[test]
fn the_headers_of_ancestors_are_no_other_sessions_wherever_they_stand() {
    let [grandparent, parent] = [0, 100].map(|at| Script::at(at).header().text.clone());
    let mut fork = Script::at(200);
    fork.header().text += &format!("{parent}{grandparent}");
    fork.turn().text += &format!("{grandparent}{parent}");
    let verdict = Scratch::new().verdict(fork.header().done());
    assert_eq!(
        [&verdict["status"], &verdict["session"]["id"]],
        ["completed", &fork.id]
    );
}

#[test]
fn a_fork_without_its_first_line_and_a_clipped_sub_agent_are_still_read() {
    let (scratch, mut parent, mut child) = (Scratch::new(), Script::at(0), Script::at(100));
    child
        .header_with(json!({"id": parent.id, "timestamp": parent.began}))
        .turn();
    is(
        &Scratch::new().verdict(child.header_of_child(&parent.id).command("make")),
        "unfinished",
        "command",
    );
    let mut child = Script::at(100);
    child.header_of_child(&parent.id).turn().text += &"{\"timestamp\":\"20\n".repeat(5);
    child.command("make").save(&scratch.home);
    is(
        &scratch.verdict(parent.header().turn().call("wait_agent", json!({}))),
        "unfinished",
        "command",
    );
}

#[test]
fn esc_short_of_a_stall_is_pointed_to() {
    let after = |seconds| judged(|log| log.command("make").wait(seconds).interrupt().turn().done());
    mentions(
        &after(300)["warnings"],
        "for 5m when the turn before was interrupted",
    );
    assert_eq!(
        [after(20), after(2700)].map(|verdict| verdict["warnings"].clone()),
        [json!([]), json!([])]
    );
}

#[test]
fn a_wait_counts_as_earlier_only_past_what_is_healthy_for_its_kind() {
    assert_eq!(
        earlier(&judged(|log| log
            .command("make")
            .wait(590)
            .output("ok")
            .wait(410)
            .done())),
        []
    );
    assert_eq!(
        earlier(&judged(|log| log
            .command("make")
            .wait(610)
            .output("ok")
            .wait(430)
            .done())),
        [("command", "ended"), ("model", "ended")]
    );
    assert_eq!(
        earlier(&judged(|log| log
            .command("make")
            .wait(30)
            .interrupt()
            .wait(9000)
            .turn()
            .done()
            .wait(9000)
            .turn()
            .done())),
        []
    );
}

#[test]
fn a_declared_wait_is_no_stall_unless_the_figure_is_firm() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    log.header()
        .turn()
        .call(
            "shell_command",
            json!({"command": "make", "timeout_ms": 3_600_000}),
        )
        .wait(1500)
        .output("ok");
    log.command("sleep 1800 && ls")
        .wait(1800)
        .output("ok")
        .call("sleep", json!({"duration_ms": 900_000}))
        .wait(900)
        .output("ok")
        .done();
    assert_eq!(earlier(&scratch.verdict(&log)), []);
    assert_eq!(
        earlier(
            &scratch
                .ask_of(&["--json", "--stall", "10m"], &log.path_in(&scratch.home))
                .json()
        )
        .len(),
        3
    );
}

#[test]
fn a_stall_that_was_rolled_back_is_still_listed() {
    let verdict = judged(|log| {
        log.command("make")
            .wait(2700)
            .interrupt()
            .roll_back()
            .turn()
            .done()
    });
    assert_eq!(earlier(&verdict), [("command", "interrupted")]);
}

#[test]
fn time_beyond_the_tools_own_went_to_the_approval() {
    let mut log = Script::at(0);
    log.policy("workspace-write", "on-request").header().turn();
    log.call(
        "exec_command",
        json!({"cmd": "npm publish", "sandbox_permissions": "require_escalated"}),
    )
    .wait(21_600)
    .exits(0, "")
    .done();
    assert_eq!(
        earlier(&Scratch::new().verdict(&log)),
        [("approval", "ended")]
    );
}

#[test]
fn a_question_waits_for_a_person_under_any_policy() {
    is(
        &judged(|log| log.call("request_user_input", json!({}))),
        "unfinished",
        "approval",
    );
    is(
        &judged(|log| {
            log.call(
                "exec_command",
                json!({"cmd": "ls", "sandbox_permissions": "require_escalated"}),
            )
        }),
        "unfinished",
        "command",
    );
}

#[test]
fn an_mcp_tool_is_known_by_each_of_its_spellings() {
    [
        "mcp__tickets__lookup",
        "tickets__lookup",
        "list_mcp_resources",
    ]
    .into_iter()
    .for_each(|name| {
        is(
            &judged(|log| log.call(name, json!({}))),
            "unfinished",
            "mcp",
        )
    });
}

#[test]
fn a_loop_takes_four_equal_failures_with_nothing_changed_between() {
    let tries = |count: usize, between: fn(&mut Script, usize)| {
        judged(|log| {
            (0..count).for_each(|round| {
                between(
                    log.command("pytest")
                        .exits(1, &format!("1 failed in 0.{round}s")),
                    round,
                )
            });
            log
        })
    };
    is(&tries(4, |_, _| {}), "unfinished", "loop");
    is(
        &tries(5, |log, _| _ = log.ran("cat file")),
        "unfinished",
        "loop",
    );
    is(
        &tries(9, |log, round| _ = log.ran(&format!("cat file{round}"))),
        "unfinished",
        "model",
    );
    is(&tries(3, |_, _| {}), "unfinished", "model");
    is(
        &tries(9, |log, round| {
            _ = log.ran(&format!("sed -i s/a/{round}/ x"))
        }),
        "unfinished",
        "model",
    );
    is(
        &tries(9, |log, _| _ = log.ran("sleep 30")),
        "unfinished",
        "model",
    );
    is(
        &tries(4, |log, round| {
            _ = (round == 3).then(|| log.command("./fix.sh"))
        }),
        "unfinished",
        "command",
    );
}

#[test]
fn status_lines_that_differ_do_not_hide_a_loop() {
    let text = format!("Output:\n{}error", "word ".repeat(200));
    let direct = judged(|log| {
        (0..4).for_each(|round| {
            _ = log
                .command("make")
                .output(format!("Exit code: 1\nPeak memory: {round} KB\n{text}"))
        });
        log
    });
    let in_a_cell = judged(|log| {
        for round in 0..4 {
            log.custom("exec", "text(await tools.shell_command({command: 'make'}))");
            log.output(cell_output(&format!(
                "Exit code: 1\nWall time: {round} seconds\n{text}"
            )));
        }
        log
    });
    [direct, in_a_cell]
        .iter()
        .for_each(|verdict| is(verdict, "unfinished", "loop"));
}

#[test]
fn an_mcp_tool_with_an_exit_code_is_no_command_that_ran() {
    let verdict = judged(|log| {
        log.command("dir")
            .output("`dir` rejected: blocked by policy");
        log.call("mcp__ssh__run_command", json!({}))
            .exits(0, "hi")
            .done()
    });
    mentions(&verdict["warnings"], "refused by policy");
}

#[test]
fn asking_until_it_comes_good_and_differing_errors_are_no_loop() {
    let five =
        |command: &'static str, text: fn(u32) -> String, end: fn(&mut Script) -> &mut Script| {
            judged(|log| {
                (0..5).for_each(|round| _ = log.command(command).wait(40).exits(8, &text(round)));
                end(log)
            })
        };
    is(
        &five("gh pr checks 12", |_| "pending".into(), |log| log),
        "unfinished",
        "model",
    );
    is(
        &five(
            "npm test",
            |round| format!("case {round} failed\n{}", "  at frame\n".repeat(200)),
            |log| log,
        ),
        "unfinished",
        "model",
    );
    assert_eq!(
        earlier(&five(
            "./ready",
            |_| "not yet".into(),
            |log| log.ran("./ready").done()
        )),
        []
    );
    assert_eq!(
        earlier(&five("./ready", |_| "not yet".into(), |log| log.done())),
        [("loop", "ended")]
    );
}

#[test]
fn a_wait_that_ended_is_judged_by_what_ended_it() {
    let context = Script::at(0).context;
    let own_command =
        json!({"type": "message", "role": "user", "content": [{"text": "<user_shell_command>"}]});
    assert_eq!(
        earlier(&judged(|log| log
            .done()
            .start()
            .record("turn_context", context)
            .wait(150)
            .done())),
        []
    );
    assert_eq!(
        earlier(&judged(|log| log
            .done()
            .start()
            .wait(200)
            .record("compacted", json!({}))
            .end(None))),
        []
    );
    assert_eq!(
        earlier(&judged(|log| log
            .done()
            .start()
            .wait(900)
            .item(own_command)
            .end(None))),
        []
    );
    assert_eq!(
        earlier(&judged(|log| log
            .say("Done.")
            .wait(500)
            .record("compacted", json!({}))
            .done())),
        [("compaction", "ended")]
    );
}

#[test]
fn a_cell_has_the_time_of_its_commands_and_its_timers() {
    let took = |source: &'static str| {
        judged(|log| {
            log.custom("exec", source)
                .wait(400)
                .output("Script completed\nOutput:\n")
                .done()
        })
    };
    assert_eq!(
        earlier(&took(
            "await tools.exec_command({cmd: 'make'}); await tools.exec_command({cmd: 'make test'})"
        )),
        []
    );
    assert_eq!(
        earlier(&took("await new Promise(done => setTimeout(done, 400000))")),
        []
    );
    assert_eq!(earlier(&took("await compute()")), [("tool", "ended")]);
}

#[test]
fn the_same_look_between_empty_polls_is_no_progress() {
    let polled = |look: fn(u32) -> String| {
        judged(|log| {
            log.background("pytest", 7);
            (0..20).for_each(|round| _ = log.poll(7).wait(60).still_runs(7, "").ran(&look(round)));
            log.poll(7).interrupt()
        })["hang_point"]["stalled"]
            .clone()
    };
    assert_eq!(
        [
            polled(|_| "pgrep -c pytest".into()),
            polled(|round| format!("cat part{round}"))
        ],
        [true, false]
    );
}

#[test]
fn dots_and_searches_are_progress() {
    let long = |step: fn(&mut Script) -> &mut Script| {
        judged(|log| {
            log.background("pytest", 7).poll(7).still_runs(7, "");
            (0..20).for_each(|_| _ = step(log.wait(50)));
            log.done()
        })
    };
    assert_eq!(
        earlier(&long(|log| log
            .custom(
                "exec",
                "text((await tools.write_stdin({session_id: 7})).output)"
            )
            .output(cell_output(".")))),
        []
    );
    assert_eq!(
        earlier(&long(|log| log.item(json!({"type": "web_search_call"})))),
        []
    );
}

#[test]
fn without_markers_a_finished_turn_stays_finished() {
    let after = |more: fn(&mut Script) -> &mut Script| {
        let mut log = Script::at(0);
        log.header_with(json!({"cli_version": "0.98.0"}))
            .prompt()
            .item(json!({"type": "message", "role": "assistant", "content": [{"text": "Done."}]}));
        is(&Scratch::new().verdict(more(log.wait(30))), "completed", "");
    };
    after(|log| log.record("compacted", json!({})).usage(1));
    after(|log| log.event(json!({"type": "thread_rolled_back", "num_turns": 1})));
    after(|log| {
        log.event(json!({"type": "entered_review_mode"}))
            .event(json!({"type": "exited_review_mode", "review_output": {}}))
    });
}

#[test]
fn a_polled_command_is_traced_past_other_work_and_not_confused_with_a_server() {
    let verdict = judged(|log| {
        log.background("npm test", 5)
            .background("npm run dev", 6)
            .ran("ls")
            .poll(5)
            .still_runs(5, "a\nlast line\n")
            .poll(5)
            .still_runs(5, "")
            .poll(5)
    });
    let point = &verdict["hang_point"];
    assert_eq!(
        (
            &point["command"],
            &point["polls"],
            &point["last_output"],
            &point["call_id"]
        ),
        (
            &json!("npm test"),
            &json!(2),
            &json!("last line"),
            &json!("call_0001")
        )
    );
    is(
        &judged(|log| log.background("npm test", 5).poll(5).exits(0, "")),
        "unfinished",
        "model",
    );
}

#[test]
fn a_hidden_session_id_is_traced_to_the_cell_that_outlasted_its_yield() {
    let verdict = judged(|log| {
        log.custom(
            "exec",
            "text((await tools.exec_command({cmd: 'make'})).output)",
        )
        .wait(10)
        .output(cell_output("building"));
        log.custom(
            "exec",
            "text((await tools.exec_command({cmd: 'ls'})).output)",
        )
        .wait(1)
        .output(cell_output("a"));
        log.custom(
            "exec",
            "text((await tools.write_stdin({session_id: 9})).output)",
        )
    });
    assert_eq!(
        (
            &verdict["hang_point"]["command"],
            &verdict["hang_point"]["confidence"]
        ),
        (&json!("make"), &json!("medium"))
    );
}

#[test]
fn a_cell_that_cannot_be_narrowed_down_is_shown() {
    let source =
        "await Promise.all([tools.exec_command({cmd: 'make'}), tools.mcp__db__query({})]);";
    let verdict = judged(|log| log.custom("exec", source));
    is(&verdict, "unfinished", "tool");
    assert_eq!(
        (
            &verdict["hang_point"]["cell"],
            &verdict["hang_point"]["command"]
        ),
        (&json!(source), &Value::Null)
    );
    mentions(&verdict["hang_point"]["alternatives"], "`make`");
}

#[test]
fn every_kind_of_call_is_paired() {
    let verdict = judged(|log| {
        log.item(json!({"type": "local_shell_call", "id": "one", "call_id": null, "action": {"command": ["ls"]}}));
        log.item(json!({"type": "function_call_output", "call_id": "one", "output": "x"}));
        log.item(json!({"type": "tool_search_call", "call_id": "two", "arguments": {}}))
            .item(json!({"type": "tool_search_output", "call_id": "two"}));
        log.call("garbled", json!(0))
            .item(json!({"type": "function_call_output", "call_id": "", "output": "err: bad"}));
        log.item(json!({"type": "web_search_call"})).record(
            "compacted",
            json!({"replacement_history": [{"type": "function_call", "call_id": "old"}]}),
        );
        log.custom(
            "exec",
            "notify('x'); await tools.exec_command({cmd: 'make'})",
        );
        log.item(json!({"type": "custom_tool_call_output", "call_id": log.call_id(), "name": "exec", "output": "x"}))
    });
    is(&verdict, "unfinished", "command");
    assert_eq!(
        verdict["unanswered_calls"]
            .as_array()
            .unwrap()
            .iter()
            .map(|call| &call["command"])
            .collect::<Vec<_>>(),
        ["make"]
    );
}

#[test]
fn the_bare_era_has_no_times_and_its_follow_ups_are_no_hangs() {
    let message =
        |role, text| json!({"type": "message", "role": role, "content": [{"text": text}]});
    let call = |id| json!({"type": "function_call", "name": "shell", "arguments": r#"{"command":["bash","-lc","make"]}"#, "call_id": id});
    let header = json!({
        "id": "c27a914d-1dc5-4573-972a-ca24ca6b643d",
        "timestamp": "2025-08-20T13:20:47.060Z",
        "instructions": null,
    });
    let start = [
        header,
        json!({"record_type": "state"}),
        message("user", "Go."),
        call("a"),
        message("user", "Hello?"),
    ];
    let scratch = Scratch::new();
    let verdict = |last: Value| {
        scratch
            .ask_of(
                &["--json"],
                &scratch.file(
                    "old.jsonl",
                    start
                        .iter()
                        .chain([&last])
                        .map(|line| format!("{line}\n"))
                        .collect::<Vec<_>>()
                        .concat(),
                ),
            )
            .json()
    };
    let done = verdict(message("assistant", "Done."));
    is(&done, "completed", "");
    assert_eq!(earlier(&done), []);
    let open = verdict(call("b"));
    assert_eq!(
        (&open["hang_point"]["command"], &open["hang_point"]["since"]),
        (&json!("make"), &Value::Null)
    );
}

#[test]
fn an_era_without_true_durations_has_no_stalls() {
    let mut log = Script::at(0);
    log.header_with(json!({"cli_version": "0.46.0"}))
        .prompt()
        .usage(1)
        .usage(2)
        .wait(3000)
        .command("make")
        .output("ok");
    log.item(json!({"type": "message", "role": "assistant", "content": [{"text": "Done."}]}));
    let verdict = Scratch::new().verdict(&log);
    is(&verdict, "completed", "");
    assert_eq!(earlier(&verdict), []);
}

#[test]
fn a_usage_limit_comes_with_its_reset_time() {
    let limits = json!({
        "primary": {"used_percent": 100.0, "resets_at": 1_780_310_000},
        "secondary": {"used_percent": 40.0, "resets_at": 1_790_000_000},
    });
    let verdict = judged(|log| {
        log.event(json!({"type": "token_count", "rate_limits": limits}))
            .end(None)
    });
    is(&verdict, "failed", "");
    assert_eq!(verdict["error"]["resets_at"], "2026-06-01T10:33:20.000Z");
    mentions(
        &judged(|log| {
            log.event(json!({"type": "error", "message": "boom"}))
                .end(None)
        })["error"]["message"],
        "boom",
    );
}

#[test]
fn a_nearly_full_context_points_to_a_compaction() {
    is(
        &judged(|log| log.ran("ls").usage(240_000)),
        "unfinished",
        "compaction",
    );
}

#[test]
fn of_several_sub_agents_the_unfinished_one_is_followed() {
    let (scratch, mut parent) = (Scratch::new(), Script::at(0));
    parent.header().turn().call("wait_agent", json!({}));
    is(&scratch.verdict(&parent), "unfinished", "subagent");
    Script::at(1)
        .header_of_child(&parent.id)
        .turn()
        .done()
        .save(&scratch.home);
    is(&scratch.verdict(&parent), "unfinished", "subagent");
    let child = Script::at(2)
        .header_of_child(&parent.id)
        .turn()
        .command("make")
        .clone();
    child.save(&scratch.home);
    assert_eq!(
        scratch.verdict(&parent)["hang_point"]["session_id"],
        child.id
    );
}

#[test]
fn a_long_wait_for_a_sub_agent_that_worked_is_no_hang() {
    assert_eq!(
        earlier(&judged(|log| log
            .call("wait_agent", json!({}))
            .wait(3000)
            .output("{}")
            .done())),
        []
    );
}

#[test]
fn a_forks_copy_of_an_open_turn_is_no_hang() {
    let scratch = Scratch::new();
    for name in ["0.136.0/subagent_blocks", "0.177.4/subagent_blocks"] {
        let child =
            &crate::scratch::rollouts(&crate::scratch::fixtures().join(name).join("home"))[1];
        let verdict = scratch.ask_of(&["--json"], child).json();
        assert_eq!(
            (
                earlier(&verdict),
                verdict["unanswered_calls"].as_array().unwrap().len()
            ),
            (vec![], 1)
        );
    }
}

#[test]
fn changes_compare_a_builder_with_a_builder() {
    let scratch = Scratch::new();
    let session = |at, version: &str, sandbox, originator: &str| {
        Script::at(at)
            .policy(sandbox, "never")
            .header_with(json!({"cli_version": version, "originator": originator}))
            .turn()
            .clone()
    };
    session(0, "0.133.0", "danger-full-access", "codex_exec")
        .done()
        .save(&scratch.home);
    session(10, "0.134.0", "read-only", "codex_exec")
        .done()
        .save(&scratch.home);
    session(20, "0.135.0", "danger-full-access", "codex_vscode")
        .done()
        .save(&scratch.home);
    session(30, "0.135.0", "danger-full-access", "codex_exec")
        .end(None)
        .save(&scratch.home);
    session(90, "0.137.0", "danger-full-access", "codex_exec")
        .done()
        .save(&scratch.home);
    let verdict =
        scratch.verdict(session(40, "0.136.0", "danger-full-access", "codex_exec").command("make"));
    assert_eq!(
        verdict["changes"],
        json!([{"field": "codex_version", "was": "0.133.0", "now": "0.136.0"}])
    );
    mentions(&verdict["hang_point"]["advice"], "hangpoint check");
    let other_sandbox = scratch.verdict(&session(50, "0.134.0", "workspace-write", "codex_exec"));
    assert_eq!(
        other_sandbox["changes"],
        json!([{"field": "sandbox", "was": "read-only", "now": "workspace-write"}])
    );
}

#[test]
fn configuration_counts_only_for_a_session_of_its_home_and_never_changes_the_kind() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    scratch.configure_hook("PreToolUse", "pre_tool_use", "notify.sh");
    let inside = scratch.verdict(log.header().turn().command("make"));
    mentions(
        &inside["hang_point"]["alternatives"][0],
        "notify.sh sets no timeout",
    );
    mentions(&inside["hang_point"]["advice"], "`timeout`");
    let outside = scratch
        .ask_of(&["--json"], &scratch.file("copy.jsonl", &log.text))
        .json();
    assert!(
        !outside.to_string().contains("notify.sh")
            && outside["hang_point"]["kind"] == inside["hang_point"]["kind"]
    );
    scratch.file("codex/config.toml", "");
    assert!(
        !scratch.verdict(&log).to_string().contains("notify.sh"),
        "an untrusted hook does not run"
    );
}

#[test]
fn a_projects_hooks_count_too() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    scratch.file(
        "work/.codex/config.toml",
        "[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = 'command'\ncommand = 'lint.sh'\ntimeout = 900",
    );
    scratch.file(
        "codex/config.toml",
        format!(
            "[hooks.state.'{}:stop:0:0']\ntrusted_hash = 'x'\n[projects.'{}']\ntrust_level = 'trusted'",
            scratch.work.join(".codex").join("config.toml").display(), scratch.work.display()
        ),
    );
    log.context["cwd"] = json!(scratch.work);
    mentions(
        &scratch.verdict(log.header().turn().say("Done."))["hang_point"]["evidence"],
        "lint.sh may run for 15m",
    );
}

#[test]
fn advice_fits_the_command_and_the_system() {
    let advice = |cwd: &str, sandbox, command: &str| {
        let mut log = Script::at(0);
        log.policy(sandbox, "never").context["cwd"] = cwd.into();
        let advice =
            Scratch::new().verdict(log.header().turn().command(command))["hang_point"]["advice"]
                .clone();
        let (resume, others) = advice.as_array().unwrap().split_last().unwrap();
        mentions(resume, "To go on");
        others.iter().map(Value::to_string).collect::<String>()
    };
    assert!(advice(r"C:\app", "workspace-write", "python -m pytest").contains("%TEMP%"));
    for (command, word) in [
        ("git commit", "input"),
        ("cat x | less", "pager"),
        ("npx vitest", "watches"),
        ("npm run dev", "server"),
        ("./daemon &", "background"),
    ] {
        assert!(
            advice("/app", "read-only", command).contains(word),
            "{command}"
        );
    }
    for (cwd, sandbox, command) in [
        ("/app", "workspace-write", "pytest"),
        (r"C:\app", "danger-full-access", "pytest"),
        ("/app", "read-only", "git commit -m 'use less'"),
    ] {
        assert_eq!(advice(cwd, sandbox, command), "");
    }
}
