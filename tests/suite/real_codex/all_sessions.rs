//! Several real sessions at once: the TUI under tmux, `exec`, and two threads of one app server.

use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use hangpoint::agents::codex::exec::scripted_model::Move;
use serde_json::{Value, json};

use super::models::polls;
use super::rig::{Rig, TESTS};
use crate::scratch::{Launch, Ran, eventually, is};

/// A tmux server of the rig's own, which ends with this.
struct Tmux<'a>(&'a Rig);

impl Tmux<'_> {
    fn ask(&self, arguments: &[&str]) -> Ran {
        let mut command = self.0.scratch.program("tmux");
        command
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.0.scratch.root.join("tmux"))
            .args(arguments)
            .ran()
    }

    fn open(&self, name: &str, command: &[&str]) {
        self.ask(
            &[
                &["new-session", "-d", "-x", "80", "-y", "24", "-s", name],
                command,
            ]
            .concat(),
        )
        .exits(0);
    }

    fn await_text(&self, name: &str, text: &str) -> String {
        let screen = || self.ask(&["capture-pane", "-p", "-t", name]).stdout;
        let began = Instant::now();
        while !screen().contains(text) {
            assert!(
                began.elapsed().as_secs() < 60,
                "{text:?} is not in:\n{}",
                screen()
            );
            sleep(Duration::from_millis(200));
        }
        screen()
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.ask(&["kill-server"]);
    }
}

pub fn one_of_several_sessions_is_freed(version: &str) {
    let mut rig = Rig::new(version);
    rig.top +=
        "sandbox_mode = 'danger-full-access'\napproval_policy = 'never'\nmodel = 'scripted'\n";
    rig.tables += &format!(
        "[projects.{:?}]\ntrust_level = 'trusted'\n",
        rig.scratch.work
    );
    let work = polls(TESTS);
    rig.serve(move |request, done| {
        match request.body["input"].to_string().contains("Just answer.") {
            true => vec![Move::answer("Done.")],
            false => work(request, done),
        }
    });
    let (scratch, tmux) = (&rig.scratch, Tmux(&rig));
    let ps = || scratch.ask(&["ps", "--json", "--stall", "5s"]).json_lines();
    let mut ask = rig.app_server();
    let threads = ["Test it.", "Test it too.", "Just answer."].map(|text| {
        let id = ask("thread/start", json!({"cwd": scratch.work}))["thread"]["id"].clone();
        ask(
            "turn/start",
            json!({"threadId": id, "input": [{"type": "text", "text": text}]}),
        );
        id
    });
    ask(
        "thread/name/set",
        json!({"threadId": threads[0], "name": "Nightly"}),
    );
    tmux.open("tui", &[rig.codex.to_str().unwrap(), "Test it."]);
    let _exec = rig
        .run("reviewer", &["Test it."])
        .stderr(Stdio::null())
        .start();
    let hung = || -> Vec<Value> {
        ps().into_iter()
            .filter(|verdict| verdict["status"] == "hung")
            .collect()
    };
    eventually("four have stalled", || hung().len() == 4);

    let all = ps();
    let of_client = |client: &str| {
        all.iter()
            .find(|verdict| verdict["live"]["client"] == client)
            .unwrap()
    };
    assert_eq!(all.len(), 5, "{all:#?}");
    assert!(
        of_client("terminal")["live"]["terminal"]
            .as_str()
            .unwrap()
            .starts_with("pts/")
    );
    let hangpoint = env!("CARGO_BIN_EXE_hangpoint");
    tmux.open("watch", &[hangpoint, "watch", "--all", "--stall", "5s"]);
    let screen = tmux.await_text("watch", "Of 5 live sessions, 4 hung.");
    assert!(
        screen.starts_with("SESSION") && screen.contains("Nightly") && screen.contains(" idle "),
        "{screen}"
    );

    tmux.ask(&["resize-window", "-t", "watch", "-x", "150", "-y", "24"])
        .exits(0);
    assert_eq!(
        tmux.await_text("watch", TESTS).matches("SESSION ").count(),
        1
    );

    let ids = [
        &threads[0],
        &of_client("terminal")["session"]["id"],
        &of_client("headless")["session"]["id"],
    ];
    for (freed, id) in ids.into_iter().enumerate() {
        let id = id.as_str().unwrap();
        let asked =
            format!("until {hangpoint} unstick --stall 5s {id}; do sleep 1; done; sleep 600");
        tmux.open(id, &["sh", "-c", &asked]);
        tmux.await_text(id, "[y/N]");
        tmux.ask(&["send-keys", "-t", id, "y", "Enter"]).exits(0);
        tmux.await_text(id, "The session has moved.");
        eventually("it has completed", || {
            scratch.ask(&["--json", id]).json()["status"] == "completed"
        });
        eventually("the others still hang", || hung().len() == 3 - freed);
    }
    let bystander = &hung()[0];
    is(bystander, "hung", "command");
    assert_eq!(bystander["session"]["id"], threads[1]);
    assert_eq!(bystander["hang_point"]["confidence"], "high");
}

pub fn unstick_ends_a_stop_hook_and_no_guard(version: &str) {
    for (event, code) in [("Stop", 0), ("PreToolUse", 1)] {
        let rig = Rig::new(version).hook(event);
        let _codex = rig
            .runs("touch made")
            .run("builder", &["Go."])
            .stderr(Stdio::null())
            .start();
        let is_in_the_hook = |verdict: &Value| {
            verdict["status"] == "hung" && verdict["hang_point"]["hook"]["event"] == event
        };
        eventually("it has stalled", || {
            rig.scratch
                .ask(&["ps", "--json", "--stall", "4s"])
                .json_lines()
                .iter()
                .any(is_in_the_hook)
        });
        rig.scratch
            .ask(&["unstick", "--yes", "--stall", "4s"])
            .exits(code);
        assert_eq!(rig.scratch.work.join("made").exists(), code == 0);
    }
}
