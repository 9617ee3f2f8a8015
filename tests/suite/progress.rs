//! The meaning of progress: each shape of loop, beside the healthy work that looks like it.

use serde_json::{Value, json};

use crate::scratch::{earlier, is, judged};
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
