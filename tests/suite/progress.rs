//! The meaning of progress: each shape of loop, beside the healthy work that looks like it.

use serde_json::{Value, json};

use crate::scratch::{Scratch, earlier, is, judged};
use crate::script::Script;

fn after(rounds: u64, write: impl FnMut(&mut Script, u64) -> &mut Script) -> Value {
    judged(|log| log.times(rounds, write))
}

#[track_caller]
fn is_a_loop(verdict: &Value) {
    is(verdict, "unfinished", "loop");
}

#[track_caller]
fn is_healthy(verdict: &Value) {
    is(verdict, "unfinished", "model");
    assert_eq!(earlier(verdict), []);
}

#[test]
fn the_same_success_without_end_is_a_loop_and_changing_results_are_none() {
    let looping = after(12, |log, _| log.command("git status").exits(0, "clean"));
    is_a_loop(&looping);
    let point = &looping["hang_point"];
    assert_eq!(
        [&point["call_id"], &point["line"]],
        [&json!("call_0001"), &json!(6)]
    );
    is_healthy(&after(3, |log, _| {
        log.command("git status").exits(0, "clean")
    }));
    is_healthy(&after(30, |log, round| {
        log.command("./migrate --next")
            .exits(0, &format!("applied {round} of 40"))
    }));
    is_healthy(&after(30, |log, round| {
        log.ran(&format!("cat src/part{round}.rs"))
    }));
}

#[test]
fn calls_that_take_turns_are_a_loop() {
    is_a_loop(&after(8, |log, _| {
        log.ran("git status").ran("git diff").ran("cat README.md")
    }));
}

#[test]
fn a_pid_a_time_or_a_temporary_name_makes_no_failure_new() {
    let texts: [fn(u64) -> String; 4] = [
        |round| format!("worker (pid {}) died: address in use", 4100 + 37 * round),
        |round| format!("2026-06-01T08:0{round}:1{round}Z ERROR cannot connect"),
        |round| format!("ld: /tmp/cc{round}xK{round}q.o: undefined reference to `main'"),
        |round| format!("panic at 0x7ffd{round}a3{round}c0 after 1.{round}3s"),
    ];
    for text in texts {
        is_a_loop(&after(6, |log, round| {
            log.command("make").exits(2, &text(round))
        }));
    }
    is_healthy(&after(6, |log, round| {
        log.command("make")
            .exits(2, &format!("{} tests failed", 9 - round))
    }));
}

#[test]
fn a_failure_that_hides_behind_tail_is_a_loop() {
    is_a_loop(&after(5, |log, round| {
        log.command("cargo test 2>&1 | tail -5")
            .exits(0, &format!("error: test failed in 0.{round}s"))
    }));
}

#[test]
fn an_edit_is_progress() {
    is_healthy(&after(20, |log, round| {
        log.edit(&format!("x = {round}"))
            .command("pytest")
            .exits(1, "1 failed")
    }));
}

#[test]
fn compactions_with_only_the_same_reads_between_are_a_loop() {
    is_a_loop(&after(6, |log, round| {
        log.ran(&format!("sed -n '1,{}p' a.py", 200 + round))
            .ran("cat b.py")
            .compact()
    }));
    is_healthy(&after(6, |log, round| {
        log.ran("cat a.py").edit(&format!("x = {round}")).compact()
    }));
    is_healthy(&after(6, |log, round| {
        log.ran(&format!("cat chapter{round}.md")).compact()
    }));
}

#[test]
fn turns_that_start_by_themselves_are_a_loop_unless_they_get_on() {
    let under_a_goal = |work: fn(&mut Script, u64) -> &mut Script| {
        judged(|log| {
            log.done().times(12, |log, round| {
                work(log.wait(5).unprompted_turn(), round).done()
            })
        })
    };
    assert_eq!(earlier(&under_a_goal(|log, _| log)), [("loop", "ended")]);
    assert_eq!(
        earlier(&under_a_goal(|log, _| log.ran("git status"))),
        [("loop", "ended")]
    );
    assert_eq!(
        earlier(&under_a_goal(|log, round| log.edit(&format!("x = {round}")))),
        []
    );
    let prompted = judged(|log| {
        log.times(12, |log, _| log.ran("git status").done().turn())
            .done()
    });
    assert_eq!(earlier(&prompted), []);
}

#[test]
fn repeating_with_pauses_is_a_wait_that_is_limited_like_a_quiet_command() {
    let for_minutes = |minutes| {
        after(minutes, |log, _| {
            log.command("sleep 60; gh pr checks")
                .wait(60)
                .exits_after(60, 8, "pending")
        })
    };
    is_healthy(&for_minutes(6));
    let long = for_minutes(20);
    is(&long, "unfinished", "command");
    assert_eq!(long["hang_point"]["cause"], "repeated_call");
}

#[test]
fn different_files_in_a_temporary_folder_are_different_calls() {
    let names = [
        "UserService",
        "OrderService",
        "MailService",
        "AuthService",
        "CartService",
    ];
    is_healthy(&after(5, |log, round| {
        log.command(&format!("rg TODO /tmp/repo/{}.java", names[round as usize]))
            .exits(1, "")
    }));
    is_healthy(&after(9, |log, round| {
        log.command(&format!("grep ERROR /tmp/job-881234{round}.log"))
            .exits(1, "")
    }));
}

#[test]
fn the_same_read_with_new_content_is_progress_across_compactions() {
    is_healthy(&after(8, |log, round| {
        log.command("tail train.log")
            .exits(0, &format!("epoch {round}"))
            .compact()
    }));
}

#[test]
fn notes_between_compactions_are_no_progress() {
    is_a_loop(&after(8, |log, round| {
        log.ran("cat a.py")
            .call(
                "update_plan",
                json!({"explanation": format!("try {round}")}),
            )
            .output("Plan updated")
            .compact()
    }));
}

#[test]
fn another_image_is_another_result() {
    let viewing = |image: fn(u64) -> u64| {
        after(9, |log, round| {
            let part = json!([{"type": "input_image", "image_url": format!("data:image/png;base64,{}", image(round))}]);
            log.call("view_image", json!({"path": "screen.png"}))
                .output(part)
        })
    };
    is_healthy(&viewing(|round| round));
    is_a_loop(&viewing(|_| 0));
}

#[test]
fn a_goals_long_new_answers_are_work_and_its_remarks_are_none() {
    let answering = |length: usize| {
        judged(|log| {
            log.done().times(8, |log, round| {
                let answer = format!("{round}{}", " word".repeat(length));
                log.unprompted_turn().say(&answer).end(Some(&answer))
            })
        })
    };
    assert_eq!(earlier(&answering(200)), []);
    assert_eq!(earlier(&answering(5)), [("loop", "ended")]);
}

#[test]
fn a_look_at_the_processes_or_the_clock_between_polls_is_no_progress() {
    for (look, text) in [
        ("ps aux | grep make", "dev 50# 0.0 ? S 09:# 0:00 grep make"),
        ("date", "Mon Jun 1 08:#:00 UTC 2026"),
    ] {
        let verdict = judged(|log| {
            log.background("make", 7).times(30, |log, round| {
                log.poll(7)
                    .wait(30)
                    .still_runs(7, "")
                    .command(look)
                    .exits(0, &text.replace('#', &format!("{round:02}")))
            })
        });
        let point = &verdict["hang_point"];
        assert_eq!(
            [&point["command"], &point["stalled"]],
            [&json!("make"), &json!(true)],
            "{look}"
        );
    }
}

#[test]
fn the_polls_of_a_try_are_no_pause_between_tries() {
    is_a_loop(&after(6, |log, round| {
        log.background("cargo test", round)
            .poll(round)
            .still_runs(round, "")
            .poll(round)
            .exits(101, "1 failed")
    }));
}

#[test]
fn a_loop_is_listed_even_if_esc_came_during_another_call() {
    let verdict = judged(|log| {
        log.times(60, |log, _| log.command("make").wait(4).exits(2, "no rule"))
            .command("ls")
            .interrupt()
    });
    assert_eq!(earlier(&verdict), [("loop", "ended")]);
}

#[test]
fn another_yield_or_the_same_patch_again_is_nothing_new() {
    is_a_loop(&after(6, |log, round| {
        log.call(
            "wait",
            json!({"cell_id": "1", "yield_time_ms": 1000 * round}),
        )
        .output("Script failed\nOutput:\nnot found")
    }));
    is_a_loop(&after(9, |log, _| log.edit("x = 1")));
}

#[test]
fn a_parent_that_looks_while_its_sub_agent_works_is_in_no_loop() {
    let (scratch, mut parent, mut child) = (Scratch::new(), Script::at(0), Script::at(1));
    child
        .header_of_child(&parent.id)
        .turn()
        .times(40, |log, round| log.wait(10).ran(&format!("cat {round}")));
    child.done().save(&scratch.home);
    parent
        .header()
        .turn()
        .call("spawn_agent", json!({}))
        .output("{}");
    parent
        .times(20, |log, _| log.wait(20).ran("git status"))
        .done();
    assert_eq!(earlier(&scratch.verdict(&parent)), []);
}
