//! Advice works when it is followed to the letter.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use hangpoint::agents::codex::exec::scripted_model::Move;
use regex_lite::Regex;
use serde_json::{Value, json};

use super::rig::{HOUR, Rig};
use crate::scratch::{Launch, cases};
use crate::script::Script;

/// All advice and all warnings of a verdict, as one text.
fn advice_in(verdict: &Value) -> String {
    let points = verdict["earlier"]
        .as_array()
        .unwrap()
        .iter()
        .chain([&verdict["hang_point"]]);
    let lists = points
        .map(|point| &point["advice"])
        .chain([&verdict["warnings"]]);
    let pieces = lists.filter_map(Value::as_array).flatten();
    pieces
        .map(|piece| format!("{}\n", piece.as_str().unwrap()))
        .collect()
}

/// The advice on sessions that together call for each remedy which names a flag or a key.
fn all_advice(rig: &Rig) -> String {
    type Write = fn(&mut Script) -> &mut Script;
    let denied: Write = |log| {
        log.times(5, |log, _| {
            log.command("touch /x").exits(1, "Read-only file system")
        })
    };
    let slow: Write = |log| {
        log.times(4, |log, round| {
            log.command(&format!("cat {round}"))
                .wait(30)
                .exits_after(30, 0, "")
        })
        .done()
    };
    let sessions: [(&str, &str, Write); 9] = [
        ("/app", "workspace-write", |log| log.escalated("git push")),
        ("/app", "read-only", denied),
        ("/app", "workspace-write", denied),
        ("/app", "workspace-write", slow),
        (r"C:\app", "workspace-write", slow),
        ("/app", "read-only", |log| {
            log.call("mcp__tickets__lookup", json!({}))
        }),
        ("/app", "read-only", |log| log.ran("ls").usage(250_000)),
        ("/app", "read-only", |log| log.command("ls").command_ends(0)),
        ("/app", "read-only", |log| log.done().start()),
    ];
    let mut advice = String::new();
    for (number, (cwd, sandbox, write)) in (0..).zip(sessions) {
        let mut log = Script::at(number * 1000);
        log.policy(sandbox, "on-request").context["cwd"] = cwd.into();
        advice += &advice_in(&rig.scratch.verdict(write(log.header().turn())));
    }
    advice
        + &advice_in(
            &rig.scratch
                .ask_of(&["--json"], &cases().join("auto-review/home"))
                .json(),
        )
}

/// A Codex that refuses any key that it does not know.
fn strict_codex(rig: &Rig) -> Command {
    let mut command = rig.scratch.program(&rig.codex);
    command.args(["exec", "--strict-config", "--skip-git-repo-check", "Go."]);
    command
}

pub fn every_flag_and_key_of_the_advice_is_accepted(version: &str) {
    let rig = Rig::new(version).mcp("nothing");
    rig.serve(|_, _| vec![Move::Stall]);
    let mut advice =
        all_advice(&rig) + &advice_in(&json!({"earlier": [rig.hangs_in("model", &[])]}));
    let blocked = Rig::new(version).mcp("initialize");
    advice += &advice_in(&json!({"earlier": [blocked.runs("ls").hangs_in("startup", &[])]}));
    rig.serve(|_, _| vec![Move::answer("Done.")]);
    let works = |command: &mut Command| assert_eq!(command.ran().exits(0).stdout, "Done.\n");

    let flag = Regex::new(r"`(-c [^`]+|--disable \w+|--add-dir)`").unwrap();
    let flags: BTreeSet<_> = flag
        .captures_iter(&advice)
        .map(|found| found[1].to_owned())
        .collect();
    assert_eq!(flags.len(), 10, "{flags:#?}");
    for flag in &flags {
        let folder = (flag == "--add-dir").then_some(&rig.scratch.root);
        works(strict_codex(&rig).args(flag.split(' ')).args(folder));
    }

    let key =
        Regex::new(r"set `([^`]+)` (?:at the top of|under `\[([^`]+)\]` in) config.toml").unwrap();
    let path = rig.scratch.home.join("config.toml");
    let mut config: toml::Table = fs::read_to_string(&path).unwrap().parse().unwrap();
    for found in key.captures_iter(&advice) {
        let mut table = &mut config;
        for name in found
            .get(2)
            .into_iter()
            .flat_map(|path| path.as_str().split('.'))
        {
            table = table
                .entry(name)
                .or_insert(toml::Table::new().into())
                .as_table_mut()
                .unwrap();
        }
        table.extend(found[1].parse::<toml::Table>().unwrap());
    }
    assert_eq!(config["windows"]["sandbox"].as_str(), Some("unelevated"));
    fs::write(&path, config.to_string()).unwrap();
    works(&mut strict_codex(&rig));
}

pub fn the_resume_line_keeps_the_sandbox_and_the_folder(version: &str) {
    let mut rig = Rig::new(version);
    rig.top += "sandbox_mode = \"danger-full-access\"\n";
    rig.serve(|request, done| {
        let is_resumed = request.body["input"].to_string().contains("[hangpoint]");
        vec![match (is_resumed, done) {
            (false, _) => Move::Stall,
            (true, 0) => request.run("pwd; touch made", HOUR),
            (true, _) => Move::answer(&request.outputs().concat()),
        }]
    });
    rig.run("reviewer", &["--timeout", "6s", "Look."])
        .ran()
        .exits(124);
    // As if `run` had not begun it.
    let verdict = rig
        .scratch
        .hangpoint(&["--json"])
        .env("HANGPOINT_STATE_DIR", "none")
        .ran()
        .json();
    let advice = advice_in(&verdict);
    let line = advice
        .split_once("To go on: `")
        .unwrap()
        .1
        .split('`')
        .next()
        .unwrap();

    let path = format!(
        "{}:{}:{}",
        std::path::Path::new(env!("CARGO_BIN_EXE_hangpoint"))
            .parent()
            .unwrap()
            .display(),
        rig.codex.parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let elsewhere = rig.scratch.root.join("tmp");
    let mut shell = rig.scratch.program("sh");
    let resumed = shell
        .args(["-c", line])
        .env("PATH", path)
        .env("HANGPOINT_STATE_DIR", rig.scratch.root.join("none"))
        .current_dir(&elsewhere)
        .ran()
        .exits(0);
    assert!(
        resumed.stdout.contains(rig.scratch.work.to_str().unwrap()),
        "{resumed:?}"
    );
    assert!(!rig.scratch.work.join("made").exists() && !elsewhere.join("made").exists());
}
