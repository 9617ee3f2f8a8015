//! Every form of TARGET.

use std::fs;

use crate::scratch::{Launch, Scratch, is, mentions};
use crate::script::Script;

#[test]
fn the_newest_session_goes_by_record_times_and_is_no_sub_agent() {
    let scratch = Scratch::new();
    let resumed = Script::at(0)
        .header()
        .turn()
        .done()
        .wait(500)
        .turn()
        .command("make")
        .clone();
    resumed.save(&scratch.home);
    Script::at(100).header().turn().done().save(&scratch.home);
    Script::at(900)
        .header_of_child("someone")
        .turn()
        .done()
        .save(&scratch.home);
    assert_eq!(
        scratch.ask(&["--json"]).exits(1).json()["session"]["id"],
        resumed.id
    );
}

#[test]
fn a_session_is_found_by_path_stdin_folder_and_any_unique_part_of_its_id() {
    let scratch = Scratch::new();
    let (first, second) = (
        Script::at(1).header().turn().command("make").clone(),
        Script::at(2).header().turn().done().clone(),
    );
    let path = first.save(&scratch.home);
    second.save(&scratch.home);
    let found = |ran: crate::scratch::Ran| ran.json()["session"]["id"].as_str().unwrap().to_owned();
    assert_eq!(found(scratch.ask_of(&["--json"], &path)), first.id);
    assert_eq!(
        found(scratch.hangpoint(&["--json", "-"]).fed(first.text.clone())),
        first.id
    );
    assert_eq!(found(scratch.ask(&["--json", &first.id])), first.id);
    assert_eq!(
        found(scratch.ask(&["--json", &first.id[28..].to_uppercase()])),
        first.id
    );
    assert_eq!(
        found(scratch.ask_of(&["--json"], path.parent().unwrap())),
        second.id
    );
    scratch
        .ask(&["abc0"])
        .exits(2)
        .says("2 sessions have abc0 in their id");
    scratch
        .ask(&["--json", "scan"])
        .exits(2)
        .says("options go after the command");
    scratch.ask(&["ffff"]).exits(2).says("no session under");
}

#[test]
fn the_home_comes_from_the_option_the_variable_or_the_user() {
    let scratch = Scratch::new();
    Script::at(0)
        .header()
        .turn()
        .end(None)
        .save(&scratch.root.join(".codex"));
    Script::at(0).header().turn().done().save(&scratch.home);
    scratch.ask(&[]).exits(0);
    scratch.hangpoint(&[]).env("CODEX_HOME", "").ran().exits(3);
    scratch.ask(&["--codex-home", "../.codex"]).exits(3);
}

#[test]
fn archived_and_compressed_sessions_count_and_a_plain_twin_wins() {
    let (scratch, mut log) = (Scratch::new(), Script::at(50));
    Script::at(0).header().turn().done().save(&scratch.home);
    log.header().turn().command("make");
    let name = format!(
        "codex/archived_sessions/{}",
        log.path_in(&scratch.home).file_name().unwrap().display()
    );
    scratch.file(
        &format!("{name}.zst"),
        zstd::encode_all(log.text.as_bytes(), 3).unwrap(),
    );
    scratch.file(&format!("{name}.tmp"), "half");
    is(&scratch.ask(&["--json"]).json(), "unfinished", "command");
    scratch.file(&name, &log.exits(0, "").done().text);
    is(&scratch.ask(&["--json", &log.id]).json(), "completed", "");
    assert_eq!(
        scratch.ask(&["scan", "--all", "--json"]).json_lines().len(),
        2
    );
}

#[test]
fn a_fine_session_points_to_a_recent_one_that_is_not() {
    let scratch = Scratch::new();
    let hung = Script::at(0).header().turn().command("make").clone();
    hung.save(&scratch.home);
    Script::at(60).header().turn().done().save(&scratch.home);
    mentions(
        &scratch.ask(&["--json"]).exits(0).json()["warnings"],
        &hung.id,
    );
    Script::at(900_000)
        .header()
        .turn()
        .done()
        .save(&scratch.home);
    assert_eq!(
        scratch.ask(&["--json"]).json()["warnings"],
        serde_json::json!([])
    );
}

#[test]
fn with_no_session_it_says_where_it_looked_and_which_hangs_leave_no_file() {
    let scratch = Scratch::new();
    fs::write(scratch.home.join("history.jsonl"), "{}\n").unwrap();
    for command in [&[][..], &["scan"]] {
        let ran = scratch
            .ask(command)
            .exits(2)
            .says("no sessions under")
            .says("stdin")
            .says("MCP")
            .says("--ephemeral");
        assert!(ran.stderr.contains(scratch.home.to_str().unwrap()) && ran.stdout.is_empty());
    }
}

#[test]
fn a_slip_of_usage_is_told_what_to_do() {
    let scratch = Scratch::new();
    Script::at(0).header().turn().save(&scratch.home);
    scratch
        .ask(&["a.jsonl", "b.jsonl"])
        .exits(2)
        .says("`hangpoint scan` takes several");
    scratch
        .ask(&["scan", "-"])
        .exits(2)
        .says("`hangpoint -` reads standard input");
    scratch
        .ask(&["timeline", "--turn", "0"])
        .exits(2)
        .says("counted from 1");
    assert!(
        scratch
            .ask(&["scan", "--cwd", "/elsewhere"])
            .exits(0)
            .stdout
            .starts_with("No session fits")
    );
}
