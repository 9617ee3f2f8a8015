//! Sessions that are still alive, and `hangpoint watch`.

use std::fs;
use std::io::{BufRead, BufReader};

use serde_json::Value;

use crate::scratch::{Launch, Running, Scratch, eventually, is, mentions};
use crate::script::Script;

/// The verdict on a live stand-in once it counts as hung, after checking that it counts as running before.
fn stalled(scratch: &Scratch, steps: &str) -> Value {
    let mut codex = scratch.unguarded(steps);
    assert_eq!(
        scratch.ask(&["--json"]).exits(0).json()["status"],
        "running"
    );
    eventually("it has stalled", || {
        scratch.ask(&["--stall", "2s"]).code == 1
    });
    let verdict = scratch.ask(&["--json", "--stall", "2s"]).json();
    assert!(codex.0.try_wait().unwrap().is_none());
    verdict
}

#[test]
fn a_running_command_is_shown_with_its_processes() {
    let scratch = Scratch::new();
    let verdict = stalled(&scratch, "turn call command ready hang");
    is(&verdict, "hung", "command");
    // Only Linux shows all that a process writes.
    let confidence = if cfg!(target_os = "linux") {
        "high"
    } else {
        "medium"
    };
    assert_eq!(verdict["hang_point"]["confidence"], confidence);
    mentions(
        &verdict["hang_point"]["processes"][0]["command"],
        "--as sleeper",
    );
    mentions(&verdict["hang_point"]["evidence"], "asleep");
    eventually("the dead log is unfinished", || {
        scratch.ask(&["--json"]).json()["status"] == "unfinished"
    });
}

#[test]
fn a_hook_in_the_commands_place_is_named() {
    let scratch = Scratch::new();
    scratch.configure_hook("PreToolUse", "pre_tool_use", "codex --as hook");
    let verdict = stalled(&scratch, "turn call hook ready hang");
    is(&verdict, "hung", "hook");
    assert_eq!(verdict["hang_point"]["hook"]["event"], "PreToolUse");
}

#[test]
fn a_wait_has_the_time_that_the_configuration_gives_it() {
    let server = "[mcp_servers.tickets]\ncommand = 'codex'\nrequired = true\n";
    let hook = "[hooks.state.'config.toml:stop:0:0']\ntrusted_hash = 'sha256:0'\n\
                [[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = 'command'\ncommand = 'codex --as hook'\n";
    for (steps, config, longer, kind) in [
        ("turn lookup", server, "tool_timeout_sec = 7200", "mcp"),
        (
            "begin server",
            server,
            "startup_timeout_sec = 7200",
            "startup",
        ),
        ("turn say", hook, "timeout = 7200", "hook"),
    ] {
        let scratch = Scratch::new();
        let _codex = scratch.unguarded(&format!("ago=3600 {steps} ready hang"));
        scratch.file("codex/config.toml", config);
        is(&scratch.ask(&["--json"]).json(), "hung", kind);
        scratch.file("codex/config.toml", format!("{config}{longer}"));
        is(&scratch.ask(&["--json"]).json(), "running", kind);
    }
}

#[test]
fn a_poll_has_the_time_that_it_declares() {
    let scratch = Scratch::new();
    let _codex = scratch.unguarded("ago=3600 turn command background long-poll ready hang");
    is(&scratch.ask(&["--json"]).json(), "running", "command");
}

#[test]
fn a_server_left_in_the_background_is_not_the_hang() {
    let verdict = stalled(
        &Scratch::new(),
        "turn command background sleep=3500 call ready hang",
    );
    is(&verdict, "hung", "model");
    assert_eq!(verdict["hang_point"]["processes"], serde_json::json!([]));
}

#[test]
fn a_child_that_outlives_its_command_is_found() {
    assert_eq!(
        stalled(&Scratch::new(), "turn call daemon ready hang")["hang_point"]["cause"],
        "pipe_held"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn spinning_and_reading_are_told_from_sleeping() {
    assert_eq!(
        stalled(&Scratch::new(), "turn call spinner ready hang")["hang_point"]["processes"][0]["activity"],
        "spinning"
    );
    assert_eq!(
        stalled(&Scratch::new(), "turn call reader ready hang")["hang_point"]["cause"],
        "awaits_input"
    );
}

#[test]
fn a_codex_without_a_rollout_is_not_hidden_by_an_older_session() {
    let scratch = Scratch::new();
    Script::at(0).header().turn().done().save(&scratch.home);
    scratch.file(
        "codex/config.toml",
        "[mcp_servers.tickets]\ncommand = 'codex'\nargs = ['--as', 'server']\nrequired = true",
    );
    let other_home = Scratch::new();
    Script::at(0).header().turn().done().save(&other_home.home);
    let _codex = scratch.unguarded("server ready hang");
    eventually("it has stalled", || {
        scratch.ask(&["--stall", "2s"]).code == 1
    });
    let verdict = scratch.ask(&["--json", "--stall", "2s"]).json();
    is(&verdict, "hung", "startup");
    mentions(&verdict["hang_point"]["evidence"], "tickets");
    is(&other_home.ask(&["--json"]).json(), "completed", "");
}

#[test]
fn a_codex_that_does_not_exit_hangs_in_its_shutdown() {
    let scratch = Scratch::new();
    let _codex = scratch.unguarded("turn answer ready hang");
    is(&scratch.ask(&["--json"]).json(), "completed", "");
    eventually("it has stalled", || {
        scratch.ask(&["--json", "--stall", "1s"]).json()["hang_point"]["kind"] == "shutdown"
    });
}

#[test]
fn a_reader_of_the_file_is_no_writer() {
    let scratch = Scratch::new();
    let _pager = fs::File::open(Script::at(0).header().turn().save(&scratch.home)).unwrap();
    is(&scratch.ask(&["--json"]).json(), "unfinished", "model");
}

#[test]
#[cfg(target_os = "linux")]
fn without_permission_to_look_it_says_so_and_goes_by_the_file() {
    let scratch = Scratch::new();
    let _codex = scratch.unguarded("turn call command ready hang");
    let verdict = scratch.unprivileged(&["--json"]).ran().json();
    is(&verdict, "running", "command");
    assert_eq!(
        verdict["warnings"].to_string().contains("no permission"),
        rustix::process::geteuid().is_root()
    );
}

/// Starts `watch`, and returns once it has shown its first line.
fn watching(
    scratch: &Scratch,
    arguments: &[&str],
) -> (Running, impl Iterator<Item = String> + use<>) {
    let mut watch = scratch.hangpoint(&[&["watch"], arguments].concat()).start();
    let mut lines = BufReader::new(watch.0.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap)
        .peekable();
    lines.peek();
    scratch.file("go", "");
    (watch, lines)
}

#[test]
fn watch_gives_a_line_for_each_change_and_survives_a_half_written_one() {
    let scratch = Scratch::new();
    let _codex = scratch.unguarded("turn ready await-go torn call command sleep=1500 answer");
    let (watch, lines) = watching(&scratch, &["--json"]);
    let verdicts: Vec<Value> = lines
        .map(|line| serde_json::from_str(&line).unwrap())
        .collect();
    is(&verdicts[0], "running", "model");
    assert!(
        verdicts
            .iter()
            .any(|verdict| verdict["hang_point"]["kind"] == "command")
            && verdicts
                .iter()
                .all(|verdict| verdict["warnings"][0].is_null())
    );
    is(verdicts.last().unwrap(), "completed", "");
    watch.finish().exits(0);
}

#[test]
fn watch_follows_a_sub_agent_until_that_stalls() {
    let scratch = Scratch::new();
    let _codex = scratch.unguarded("turn ready await-go delegate=70 hang");
    let (watch, lines) = watching(&scratch, &["--stall", "4s"]);
    let text = lines.collect::<Vec<_>>().join("\n");
    assert!(
        text.starts_with("Codex is waiting for the model since")
            && text.contains("Hung: ")
            && text.contains("make part69"),
        "{text}"
    );
    watch.finish().exits(1);
}

#[test]
fn watch_ends_when_the_writer_dies() {
    let scratch = Scratch::new();
    let codex = scratch.unguarded("turn ready hang");
    let (watch, lines) = watching(&scratch, &[]);
    drop(codex);
    assert!(lines.into_iter().any(|line| line.starts_with("Unfinished")));
    watch.finish().exits(1);
}

#[test]
#[cfg(unix)]
fn watch_survives_a_file_that_is_moved_and_one_that_is_replaced() {
    let scratch = Scratch::new();
    let _codex = scratch.unguarded("turn ready await-go sleep=2500 answer");
    let (watch, lines) = watching(&scratch, &[]);
    let (path, archive) = (
        crate::scratch::rollouts(&scratch.home).remove(0),
        scratch.home.join("archived_sessions"),
    );
    fs::create_dir(&archive)
        .and_then(|()| fs::rename(&path, archive.join(path.file_name().unwrap())))
        .unwrap();
    assert!(lines.into_iter().any(|line| line.starts_with("Completed")));
    watch.finish().exits(0);

    let (scratch, mut log) = (Scratch::new(), Script::live());
    let _codex = scratch.unguarded("turn work=3 ready hang");
    let (watch, lines) = watching(&scratch, &[]);
    fs::rename(
        scratch.file("new.jsonl", &log.header().turn().end(None).text),
        &crate::scratch::rollouts(&scratch.home)[0],
    )
    .unwrap();
    assert!(lines.into_iter().any(|line| line.starts_with("Failed")));
    watch.finish().exits(3);
}
