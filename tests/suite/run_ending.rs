//! `hangpoint run`: however it ends, nothing of Codex's is left and nothing else is touched.

use std::process::Stdio;

use crate::scratch::{Launch, Running, Scratch, eventually, is};

const STUBBORN: &str = "turn call tree deaf ready hang";

/// Runs `test` beside a look-alike tree that hangpoint did not start.
fn beside_bystanders(test: impl FnOnce(&Scratch)) {
    let (scratch, other) = (Scratch::new(), Scratch::new());
    let mut bystander = other.unguarded("tree ready hang");
    let before = other.processes().len();
    test(&scratch);
    assert!(!scratch.has_survivors());
    assert!(
        bystander.0.try_wait().unwrap().is_none()
            && other.has_survivors()
            && other.processes().len() >= before - 1
    );
}

fn started(scratch: &Scratch) -> Running {
    let running = scratch.run(STUBBORN, &["Go."]).start();
    scratch.await_ready();
    running
}

#[test]
fn a_limit_ends_the_whole_tree() {
    beside_bystanders(|scratch| {
        scratch
            .run(STUBBORN, &["--timeout", "6s", "Go."])
            .ran()
            .exits(124)
            .says("none is left");
        let run = &scratch.result()["run"];
        assert!(
            run["ended_processes"].as_array().unwrap().len() >= 7 && run["survivors"][0].is_null(),
            "{run:#}"
        );
    });
}

#[test]
fn leftovers_of_a_normal_exit_are_ended_and_listed() {
    beside_bystanders(|scratch| {
        _ = scratch
            .run("turn tree answer", &["Go."])
            .ran()
            .exits(0)
            .says("ended a leftover: process")
    });
}

#[test]
fn kept_leftovers_live_on_and_hold_no_pipe_of_the_callers() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch
            .run("turn tree answer", &["--keep-background", "Go."])
            .ran()
            .exits(0)
            .stdout,
        "Done.\n"
    );
    assert!(scratch.has_survivors());
}

#[test]
fn killing_hangpoint_outright_ends_the_whole_tree_and_leaves_no_older_result() {
    beside_bystanders(|scratch| {
        scratch.run("turn answer", &["Go."]).ran().exits(0);
        let older = scratch.result()["run"]["id"].clone();
        std::fs::remove_file(scratch.root.join("started")).unwrap();
        let mut running = started(scratch);
        eventually("the result names the session", || {
            scratch.result()["session"]["id"].is_string() && scratch.result()["run"]["id"] != older
        });
        running.0.kill().unwrap();
        running.finish();
        eventually("the tree is gone", || !scratch.has_survivors());
        assert_ne!(scratch.result()["status"], "completed");
    });
}

#[test]
fn a_stall_is_saved_before_hangpoint_can_be_killed() {
    let scratch = Scratch::new();
    let running = scratch
        .run("turn call command hang", &["--stall", "2s", "Go."])
        .stdout(Stdio::null())
        .start();
    eventually("the stall is saved", || {
        scratch
            .root
            .join("state/runs")
            .read_dir()
            .is_ok_and(|mut runs| runs.any(|run| run.unwrap().path().extension().is_some()))
    });
    drop(running);
    eventually("the tree is gone", || scratch.processes().is_empty());
    is(&scratch.ask(&["--json"]).json(), "hung", "command");
}

#[cfg(unix)]
mod unix {
    use std::io::Read;
    use std::time::Duration;

    use hangpoint::os::Activity;
    use hangpoint::os::tracker::{MARKER, Tracker};
    use rustix::process::{Pid, Signal, kill_process};

    use super::*;

    fn send(pid: u32, signal: Signal) {
        kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal).unwrap();
    }

    #[test]
    fn a_signal_ends_the_whole_tree_and_is_raised_again() {
        // Tests that run under `nohup` would hand that on, and hangpoint heeds it.
        // SAFETY: it installs no handler.
        unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) };
        for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
            beside_bystanders(|scratch| {
                let running = started(scratch);
                send(running.0.id(), signal);
                running
                    .finish()
                    .exits(-signal.as_raw())
                    .says("Interrupted: Codex was waiting for a command");
                assert_eq!(scratch.result()["run"]["ended_by"], "signal");
            });
        }
    }

    #[test]
    fn ctrl_z_stops_the_tree_and_counts_towards_no_limit() {
        let scratch = Scratch::new();
        let arguments = ["--timeout", "10s", "--idle-timeout", "10s", "Go."];
        let running = scratch
            .run("turn tree ready await-go answer", &arguments)
            .start();
        scratch.await_ready();
        let at_work = || {
            let processes = scratch.processes();
            processes
                .iter()
                .filter(|process| process.activity != Activity::Stopped)
                .count()
        };
        send(running.0.id(), Signal::TSTP);
        eventually("only the keeper is awake", || at_work() == 1);
        std::thread::sleep(Duration::from_secs(11));
        send(running.0.id(), Signal::CONT);
        eventually("the tree goes on", || at_work() > 8);
        scratch.file("go", "");
        running.finish().exits(0);
    }

    #[test]
    fn a_suspended_run_that_is_killed_leaves_nothing() {
        beside_bystanders(|scratch| {
            let running = started(scratch);
            send(running.0.id(), Signal::TSTP);
            eventually("the tree has stopped", || {
                scratch
                    .processes()
                    .iter()
                    .filter(|process| process.activity == Activity::Stopped)
                    .count()
                    > 7
            });
            drop(running);
            eventually("the tree is gone", || scratch.processes().is_empty());
        });
    }

    #[test]
    fn a_variable_that_names_no_pipe_of_a_front_is_ignored() {
        for value in ["-1", "0", "99", "1:1", "99:1", "x"] {
            let scratch = Scratch::new();
            scratch
                .run("turn answer", &["Go."])
                .env("HANGPOINT_KEEPER_PIPE", value)
                .ran()
                .exits(0);
        }
    }

    #[test]
    fn a_sigbus_that_is_none_of_a_map_ends_the_process() {
        let scratch = Scratch::new();
        let _codex = scratch.unguarded("turn work=1 ready hang");
        let mut watch = scratch.hangpoint(&["watch"]).start();
        watch
            .0
            .stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut [0])
            .unwrap();
        // Rust's own handler takes the first one, if nothing was mapped.
        eventually("it has died", || {
            send(watch.0.id(), Signal::BUS);
            std::thread::sleep(Duration::from_millis(100));
            watch.0.try_wait().unwrap().is_some()
        });
        watch.finish().exits(-Signal::BUS.as_raw());
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn if_the_keeper_is_killed_the_front_ends_the_tree() {
        beside_bystanders(|scratch| {
            let running = started(scratch);
            send(
                scratch
                    .processes()
                    .iter()
                    .find(|process| process.parent == Some(running.0.id()))
                    .unwrap()
                    .pid,
                Signal::KILL,
            );
            running.finish().exits(125).says("its tree was ended");
        });
    }

    /// What macOS has to rely on, with nothing to adopt the daemon.
    #[test]
    fn the_tracker_finds_orphans_by_their_marker_and_no_bystander() {
        let (scratch, other) = (Scratch::new(), Scratch::new());
        let mut tracker = Tracker::new(u32::MAX);
        let _bystander = other.unguarded("tree ready hang");
        let mut command = scratch.program(crate::scratch::stand_in());
        let _codex = command
            .env("STAND_IN", "tree ready hang")
            .env(MARKER, tracker.marker())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .start();
        scratch.await_ready();
        let pids = |processes: Vec<hangpoint::os::Process>| {
            processes
                .iter()
                .map(|process| process.pid)
                .collect::<std::collections::BTreeSet<_>>()
        };
        eventually("the daemon's parent has exited", || {
            scratch.processes().len() == 7
        });
        assert_eq!(
            pids(tracker.look(hangpoint::os::table())),
            pids(scratch.processes())
        );
    }
}
