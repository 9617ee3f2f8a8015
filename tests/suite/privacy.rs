//! `hangpoint report`: nothing private gets out, and the skeleton keeps the verdict.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::generate::{seeded, sessions};
use crate::scratch::{Launch, Scratch, cases, fixtures, is, recordings, rollouts};
use crate::script::Script;

/// The keys whose values make the structure that the rules read. All others are free text.
const STRUCTURE: [&str; 15] = [
    "type",
    "timestamp",
    "id",
    "call_id",
    "turn_id",
    "role",
    "phase",
    "name",
    "namespace",
    "source",
    "subagent",
    "process_id",
    "cell_id",
    "parent_thread_id",
    "forked_from_id",
];

fn plant(value: &mut Value, key: &str, marker: &str) {
    match value {
        Value::Object(members) => {
            members
                .iter_mut()
                .for_each(|(key, member)| plant(member, key, marker));
            members.insert(marker.to_owned(), json!({"type": marker}));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| plant(item, key, marker)),
        Value::String(text) => match (key, serde_json::from_str::<Value>(text)) {
            _ if STRUCTURE.contains(&key) => {}
            ("arguments", Ok(mut arguments)) => {
                plant(&mut arguments, key, marker);
                *text = arguments.to_string();
            }
            ("input", _) => {
                *text = format!(
                    "{} // {marker}",
                    text.replace(" --", &format!(" {marker} -p{marker} --x={marker} --"))
                )
            }
            ("cmd" | "command", _) => {
                *text = format!(
                    "K={marker} {text} {marker} -p{marker} --x={marker} '{marker}' >/{marker}/f"
                )
            }
            ("cli_version" | "model", _) => *text += &format!("-{marker}"),
            _ => *text += &format!(" {marker}"),
        },
        _ => {}
    }
}

fn planted_home(case: &Path, scratch: &Scratch, marker: &str) {
    for source in rollouts(&case.join("home")) {
        let records = fs::read_to_string(&source).unwrap();
        let mut lines: Vec<_> = records
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        lines.iter_mut().for_each(|line| plant(line, "", marker));
        let at = lines[0]["timestamp"].clone();
        lines.insert(
            1,
            json!({"timestamp": at, "type": marker, "payload": {"type": marker}}),
        );
        lines.insert(1, json!({"timestamp": at, "type": "event_msg", "payload": {"type": marker, "id": marker}}));
        let name = format!(
            "{marker}/sessions/{}",
            source.file_name().unwrap().display()
        );
        scratch.file(
            &name,
            lines
                .iter()
                .map(|line| format!("{line}\n"))
                .collect::<Vec<_>>()
                .concat(),
        );
    }
    let hooks = ["SessionStart", "PreToolUse", "PostToolUse", "Stop"].map(|event| {
        format!(
            "[[hooks.{event}]]\n[[hooks.{event}.hooks]]\ncommand = '{marker} {marker}'\n\
             [hooks.state.'config.toml:{event}:0:0']\ntrusted_hash = '{marker}'\n"
        )
    });
    let servers = ["tickets", marker].map(|name| {
        format!(
            "[mcp_servers.{name}]\ncommand = '{marker}'\nrequired = true\ntool_timeout_sec = \
             9\nenv = {{ {marker} = '{marker}' }}\n"
        )
    });
    scratch.file(
        &format!("{marker}/config.toml"),
        format!("model = '{marker}'\n{}{}", hooks.concat(), servers.concat()),
    );
    scratch.file(&format!("{marker}/hooks.json"), marker);
}

fn files_in(folder: &Path) -> String {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .map(|path| {
            format!(
                "{:?}{}",
                path.file_name(),
                fs::read_to_string(&path).unwrap()
            )
        })
        .collect::<Vec<_>>()
        .concat()
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(if cfg!(windows) { 1 } else { 3 }) })]

    #[test]
    fn a_marker_in_every_free_value_of_every_recording_never_gets_out(marker in "zq[a-z]{6}|ZQ[A-Za-z0-9_]{10}") {
        for case in recordings() {
            let scratch = Scratch::new();
            planted_home(&case, &scratch, &marker);
            let home = scratch.root.join(&marker);
            scratch.ask_of(&["report", "-o", "report.md", "--skeleton", "skeleton.jsonl"], &home).exits(0);
            scratch.ask_of(&["report", "-o", "report.json", "--json"], &home).exits(0);
            let shared = files_in(&scratch.work);
            for private in [&marker[..6], "/dev/", "tickets"] {
                prop_assert!(!shared.contains(private), "{}: {}", case.display(), shared);
            }
        }
    }
}

/// Everything that `report` writes for a target: the Markdown, the JSON and the skeleton.
fn shared(scratch: &Scratch, target: &Path) -> String {
    let markdown = ["report", "-o", "report.md", "--skeleton", "skeleton.jsonl"];
    scratch.ask_of(&markdown, target).exits(0);
    scratch
        .ask_of(&["report", "-o", "report.json", "--json"], target)
        .exits(0);
    files_in(&scratch.work)
}

#[track_caller]
fn assert_names_nobody(text: &str) {
    let text = text.to_lowercase();
    for name in ["jane", "acme"] {
        assert!(!text.contains(name), "{name} is in {text}");
    }
}

#[test]
fn no_name_of_a_script_a_host_or_a_flag_gets_out() {
    let cases = [
        ("./Jane Doe/run.sh", "…"),
        ("./export_jane_doe_results.py --acme", "….py --…"),
        ("db7.acme.internal", "…"),
        (
            "cargo test --tenant-acme --release",
            "cargo test --… --release",
        ),
        ("node scripts/acme.mjs && git jane", "node ….mjs && git …"),
        (
            "Get-AcmeUser -Jane | Select-Object -First 1",
            "… -… | Select-Object -First …",
        ),
    ];
    for (command, shape) in cases {
        let (scratch, mut log) = (Scratch::new(), Script::at(0));
        let cell = format!(
            "await tools.exec_command({{cmd: {}}}); // acme",
            json!(command)
        );
        log.header().turn().custom("exec", &cell).output("");
        let path = log.command(command).save(&scratch.home);
        assert_names_nobody(&shared(&scratch, &path));
        let report = scratch.ask(&["report", "--json"]).json();
        assert_eq!(report["hang_point"]["command"], shape);
    }
}

#[test]
fn no_name_of_a_foreign_tool_gets_out_and_its_kind_stays() {
    let cell = |tool: &str| json!({"type": "custom_tool_call", "name": "exec", "input": format!("await tools.{tool}({{}})")});
    let cases = [
        (
            json!({"name": "mcp__codex_apps__acme_billing_get"}),
            "mcp__… #1",
        ),
        (
            json!({"name": "jane", "namespace": "mcp__acme"}),
            "mcp__… #1",
        ),
        (json!({"name": "acme__jane"}), "…__… #1"),
        (json!({"name": "acme__sleep"}), "…__… #1"),
        (json!({"name": "read_mcp_acme"}), "… #1"),
        (json!({"name": "acme_deploy", "namespace": "jane"}), "… #1"),
        (
            json!({"type": "custom_tool_call", "name": "acme", "input": "jane"}),
            "… #1",
        ),
        (cell("mcp__acme__jane"), "mcp__… #1"),
        (cell("acme__jane"), "…__… #1"),
        (cell("acme__apply_patch"), "…__… #1"),
        (cell("clock__sleep"), "clock__sleep"),
    ];
    for (fields, shown) in cases {
        let (scratch, mut log) = (Scratch::new(), Script::at(0));
        let mut call = json!({"type": "function_call", "arguments": "{}", "id": "fc_Jane", "call_id": "call_Acme1"});
        for (key, value) in fields.as_object().unwrap() {
            call[key] = value.clone();
        }
        let path = log.header().turn().item(call).save(&scratch.home);
        assert_names_nobody(&shared(&scratch, &path));
        let report = scratch.ask(&["report", "--json"]).json();
        let skeleton = scratch.ask(&["--json", "skeleton.jsonl"]).json();
        assert_eq!(report["hang_point"]["tool"], shown);
        assert_eq!(
            skeleton["hang_point"]["kind"], report["hang_point"]["kind"],
            "{fields}"
        );
    }
}

#[test]
fn unknown_tools_stay_equal_or_different() {
    let kind_after = |tool_of_round: fn(u32) -> String| {
        let (scratch, mut log) = (Scratch::new(), Script::at(0));
        log.header().turn();
        for round in 0..40 {
            log.call(&tool_of_round(round), json!({}))
                .wait(30)
                .output("no");
        }
        assert_skeleton_keeps_the_verdict(&scratch, &log.save(&scratch.home));
        let verdict = scratch.ask(&["--json", "skeleton.jsonl"]).json();
        verdict["hang_point"]["kind"].clone()
    };
    assert_eq!(kind_after(|_| "mcp__acme__get".to_owned()), "loop");
    assert_eq!(
        kind_after(|round| format!("mcp__acme{round}__get")),
        "model"
    );
    assert_eq!(kind_after(|round| format!("acme{round}")), "model");
}

#[test]
fn include_commands_shows_scripts_flags_and_tools() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    log.header().turn().ran("./export.py --tenant");
    log.call("mcp__acme__billing_get", json!({}))
        .save(&scratch.home);
    let report = scratch.ask(&["report", "--include-commands"]).stdout;
    assert!(report.contains("./export.py --tenant") && report.contains("mcp__…__billing_get"));
    assert_names_nobody(&report);
}

fn assert_skeleton_keeps_the_verdict(scratch: &Scratch, target: &Path) {
    scratch
        .ask_of(&["report", "--skeleton", "skeleton.jsonl"], target)
        .exits(0);
    let [original, skeleton] = [target, Path::new("skeleton.jsonl")].map(|path| {
        let verdict = scratch.ask_of(&["--json"], path).json();
        let point = |point: &Value| {
            json!([
                point["kind"],
                point["since"],
                point["call_id"],
                point["polls"],
                point["session_id"]
            ])
        };
        json!([
            verdict["status"],
            point(&verdict["hang_point"]),
            verdict["earlier"]
                .as_array()
                .unwrap()
                .iter()
                .map(point)
                .collect::<Vec<_>>(),
            verdict["error"]["summary"]
        ])
    });
    assert_eq!(skeleton, original, "{}", target.display());
}

#[test]
fn the_skeleton_of_every_rebuilt_case_has_its_verdict() {
    for case in fs::read_dir(cases()).unwrap() {
        assert_skeleton_keeps_the_verdict(&Scratch::new(), &case.unwrap().path().join("home"));
    }
}

#[test]
fn the_skeleton_of_every_recording_has_its_records_and_its_verdict() {
    for case in recordings() {
        let scratch = Scratch::new();
        assert_skeleton_keeps_the_verdict(&scratch, &case.join("home"));
        let outline = |path: &Path| -> Vec<Value> {
            let records = fs::read_to_string(path)
                .unwrap()
                .lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect::<Vec<Value>>();
            records
                .iter()
                .map(|record| {
                    json!([
                        record["timestamp"],
                        record["type"],
                        record["payload"]["type"],
                        record["payload"]["id"]
                    ])
                })
                .collect()
        };
        assert_eq!(
            outline(&scratch.work.join("skeleton.jsonl")),
            outline(&rollouts(&case.join("home"))[0])
        );
    }
}

proptest! {
    #![proptest_config(seeded(if cfg!(windows) { 10 } else { 150 }))]

    #[test]
    fn the_skeleton_of_any_session_has_its_verdict(log in sessions()) {
        let scratch = Scratch::new();
        assert_skeleton_keeps_the_verdict(&scratch, &log.save(&scratch.home));
    }
}

#[test]
fn the_skeleton_of_a_giant_session_is_bounded_and_keeps_a_distant_origin() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    log.header().turn().background("make all", 7);
    (0..12_000).for_each(|step| _ = log.ran(&format!("make part{step}")));
    (0..3).for_each(|_| _ = log.poll(7).still_runs(7, ""));
    assert_skeleton_keeps_the_verdict(&scratch, &log.poll(7).save(&scratch.home));
    assert!(
        fs::read_to_string(scratch.work.join("skeleton.jsonl"))
            .unwrap()
            .lines()
            .count()
            < 25_000
    );
}

#[test]
fn ids_of_another_form_are_numbered_alike_in_every_file_and_every_run() {
    let (scratch, mut parent) = (Scratch::new(), Script::at(0));
    parent.id = "secret-parent".into();
    let path = parent
        .header()
        .turn()
        .call("wait_agent", json!({}))
        .save(&scratch.home);
    for number in 1..20 {
        let mut child = Script::at(number);
        child.id = format!("secret-{number}");
        child
            .header_of_child(&parent.id)
            .event(json!({"type": "task_started", "turn_id": format!("secret-turn-{number}")}));
        child.command("make").save(&scratch.home);
    }
    let skeletons = || {
        scratch
            .ask_of(&["report", "--skeleton", "skeleton.jsonl"], &path)
            .exits(0);
        let files =
            hangpoint::inspect::Catalog::of_folder(&hangpoint::agents::codex::Codex, &scratch.work)
                .entries;
        files
            .iter()
            .map(|entry| fs::read_to_string(&entry.path).unwrap())
            .collect::<Vec<_>>()
    };
    let first = skeletons();
    assert!(first.len() == 20 && !first.concat().contains("secret") && skeletons() == first);
    assert_eq!(
        scratch.ask(&["--json", "skeleton.jsonl"]).json()["hang_point"]["kind"],
        "command"
    );
}

#[test]
fn the_report_is_as_it_was_reviewed() {
    let cases = [
        "0.136.0/pre_tool_hook_blocks",
        "0.177.4/killed_then_resumed",
        "0.177.4/limit_with_reset",
        "0.177.4/cell_wait_forever",
    ];
    let reports = cases.map(|case| {
        Scratch::new()
            .ask_of(&["report"], &fixtures().join(case).join("home"))
            .exits(0)
            .stdout
    });
    insta::assert_snapshot!(
        reports
            .join("\n---\n\n")
            .replace(env!("CARGO_PKG_VERSION"), "VERSION")
    );
}

#[test]
fn whole_commands_are_masked_stay_in_their_fence_and_fit_an_issue() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    let command = |step| {
        format!(
            "TOKEN=hunter2 ./deploy /home/ann/app {step} \n```\n@everyone [x](https://x.test) {}",
            "\x1b` ".repeat(30_000)
        )
    };
    log.header();
    (0..40).for_each(|step| _ = log.turn().command(&command(step)));
    (0..40).for_each(|step| _ = log.exits(0, "").command(&command(step)));
    let report = scratch
        .ask_of(&["report", "--include-commands"], &log.save(&scratch.home))
        .exits(0)
        .says("Read it before you post it")
        .stdout;
    assert!(
        report.chars().count() < 65_536
            && report.contains("TOKEN=*** ./deploy ~/app")
            && !report.contains("hunter2")
    );
    let outside_fences: String = report.split("\n````").step_by(2).collect();
    assert!(!outside_fences.contains("@everyone"), "{outside_fences}");
}

#[test]
fn no_output_replaces_a_rollout() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    let inside = log.header().turn().save(&scratch.home);
    let outside = scratch.file("copy.txt", &log.text);
    for command in [
        &["report", "-o"][..],
        &["report", "--skeleton"],
        &["timeline", "--trace"],
    ] {
        for path in [&inside, &outside] {
            scratch.ask_of(command, path).exits(2).says("rollout");
            assert_eq!(fs::read_to_string(path).unwrap(), log.text);
        }
    }
    scratch
        .ask_of(&["report", "-o"], &scratch.file("codex/config.toml", ""))
        .exits(2)
        .says("Codex's own");
    (0..2).for_each(|_| {
        _ = scratch
            .ask(&["report", "--skeleton", "again.jsonl"])
            .exits(0)
    });
    scratch
        .ask(&["report", "again.jsonl", "-o", "again.jsonl"])
        .exits(2);
    assert_eq!(fs::read_dir(&scratch.work).unwrap().count(), 1);
}

/// Asserts that no command writes `path`, given these further arguments.
#[track_caller]
fn assert_no_output_goes_to(scratch: &Scratch, path: &Path, arguments: &[&str]) {
    let log = scratch.file("log.jsonl", &Script::at(0).header().turn().text);
    let log = log.to_str().unwrap();
    let before = fs::read(path).ok();
    for (command, code) in [
        (&["report", log, "-o"][..], 2),
        (&["report", log, "--skeleton"], 2),
        (&["timeline", log, "--trace"], 2),
        (
            &[
                "run", "--role", "builder", "--codex", "missing", "Go.", "--result",
            ],
            125,
        ),
    ] {
        let mut command = scratch.hangpoint(command);
        command
            .arg(path)
            .args(arguments)
            .ran()
            .exits(code)
            .says("Codex's own");
        assert_eq!(fs::read(path).ok(), before, "{}", path.display());
    }
}

#[track_caller]
fn assert_a_report_goes_to(scratch: &Scratch, name: &str) {
    let log = scratch.file("log.jsonl", &Script::at(0).header().turn().text);
    let path = scratch.file(name, "");
    scratch
        .ask_of(&["report", log.to_str().unwrap(), "-o"], &path)
        .exits(0);
    assert!(fs::read_to_string(path).unwrap().contains("What happened"));
}

#[test]
fn no_output_goes_into_the_home_in_use_even_before_its_first_session() {
    let scratch = Scratch::new();
    for name in [
        "AGENTS.override.md",
        "fast.config.toml",
        "of-a-later-version",
    ] {
        assert_no_output_goes_to(&scratch, &scratch.home.join(name), &[]);
    }
    for name in ["AGENTS.md", "rules/team.rules", "skills/pdf/SKILL.md"] {
        let path = scratch.file(&format!("codex/{name}"), "Mine.");
        assert_no_output_goes_to(&scratch, &path, &[]);
    }
    let path = scratch.file("named/prompts/fix.md", "Mine.");
    assert_no_output_goes_to(&scratch, &path, &["--codex-home", "../named"]);
}

#[test]
fn no_output_goes_into_another_home_or_a_projects_folder() {
    let scratch = Scratch::new();
    scratch.file("used/session_index.jsonl", "");
    scratch.file("new/config.toml", "approval_policy = 'never'");
    Script::at(0).header().save(&scratch.root.join("copied"));
    for name in [
        "used/memories/notes.md",
        "used/version.json",
        "new/AGENTS.md",
        "copied/rules/team.rules",
        "work/.codex/config.toml",
        "codex/worktrees/a1b2/app/.codex/hooks.json",
    ] {
        assert_no_output_goes_to(&scratch, &scratch.file(name, "Mine."), &[]);
    }
}

#[cfg(unix)]
#[test]
fn no_output_reaches_codexs_files_through_a_link() {
    let scratch = Scratch::new();
    let link = |name: &str, target: &str| {
        let path = scratch.root.join(name);
        std::os::unix::fs::symlink(scratch.root.join(target), &path).unwrap();
        path
    };
    scratch.file("codex/AGENTS.md", "Mine.");
    scratch.file("dotfiles/project/config.toml", "");
    let rule = scratch.file("dotfiles/rules/team.rules", "Mine.");
    for path in [
        link("to-a-file", "codex/AGENTS.md"),
        link("to-a-new-file", "codex/AGENTS.override.md"),
        link("to-the-home", "codex").join("hooks.json"),
        link("work/.codex", "dotfiles/project").join("config.toml"),
        link("codex/rules", "dotfiles/rules").join("new.rules"),
        rule,
    ] {
        assert_no_output_goes_to(&scratch, &path, &[]);
    }
    assert_a_report_goes_to(&scratch, "dotfiles/report.md");
}

#[test]
fn an_output_goes_into_what_only_looks_like_a_home_and_into_a_worktree() {
    let scratch = Scratch::new();
    scratch.file("site/config.toml", "title = 'A conference'");
    scratch.file("site/sessions/keynote.md", "");
    scratch.file("codex/session_index.jsonl", "");
    Script::at(0).header().save(&scratch.root.join("downloads"));
    for name in [
        "site/AGENTS.md",
        "site/sessions/report.md",
        "downloads/report.md",
        "codex/worktrees/a1b2/app/AGENTS.md",
        "codex/../report.md",
        "codex/report.md",
    ] {
        assert_a_report_goes_to(&scratch, name);
    }
}

const INTERRUPT: &str = "hangpoint sent Codex the interrupt";

#[test]
fn the_report_of_a_run_names_the_limit_and_who_sent_the_interrupt() {
    for (steps, limit) in [
        ("turn hang", "--idle-timeout"),
        ("turn hang", "--timeout"),
        ("turn call=3600000 command hang", "--command-timeout"),
        ("hang", "--startup-timeout"),
    ] {
        let scratch = Scratch::new();
        scratch.run(steps, &[limit, "2s", "Go."]).ran().exits(124);
        let markdown = scratch.ask(&["report"]).exits(0).stdout;
        let json = scratch.ask(&["report", "--json"]).json();
        for text in [&markdown, json["runs"][0]["summary"].as_str().unwrap()] {
            assert!(
                text.contains(&format!("(`{limit}`) fired. {INTERRUPT}")),
                "{text}"
            );
        }
    }
}

#[test]
fn the_report_of_a_session_that_went_on_still_says_who_interrupted_it() {
    let scratch = Scratch::new();
    scratch
        .run("turn hang", &["--idle-timeout", "1s", "Go."])
        .ran()
        .exits(124);
    let path = &rollouts(&scratch.home)[0];
    let mut later = Script::live();
    later.wait(60).turn().done();
    fs::write(path, fs::read_to_string(path).unwrap() + &later.text).unwrap();
    let report = scratch.ask(&["report"]).exits(0).stdout;
    assert!(
        report.contains("**Completed.**") && report.contains(INTERRUPT),
        "{report}"
    );
}

#[test]
fn the_report_of_a_run_that_exited_by_itself_claims_no_interrupt() {
    let scratch = Scratch::new();
    scratch.run("turn exit=4", &["Go."]).ran().exits(4);
    let report = scratch.ask(&["report"]).exits(0).stdout;
    assert!(report.contains("by itself, with code 4") && !report.contains(INTERRUPT));
}

#[test]
fn the_report_of_a_saved_run_has_its_process_evidence_and_no_command_line() {
    let scratch = Scratch::new();
    scratch.configure_hook("PreToolUse", "pre_tool_use", "codex --as hook");
    scratch
        .run(
            "turn call hook hang",
            &["--idle-timeout", "2s", "a private prompt"],
        )
        .ran()
        .exits(124);
    let report = scratch.ask(&["report", "--json"]).exits(0).json();
    is(&report, "hung", "hook");
    assert!(
        report["hang_point"]["processes"][0]["pid"].is_u64()
            && report["hang_point"]["evidence"][1]
                .as_str()
                .unwrap()
                .contains("has been running the PreToolUse hook for")
    );
    assert!(
        !report.to_string().contains("hook\\\"")
            && !report.to_string().contains("private")
            && !report.to_string().contains("--as hook")
    );
}

/// A scratch folder in which a run was ended while a hook blocked it.
fn after_a_blocked_hook() -> Scratch {
    let scratch = Scratch::new();
    scratch.configure_hook("PreToolUse", "pre_tool_use", "codex --as hook");
    let arguments = ["--idle-timeout", "2s", "Ask Jane."];
    scratch
        .run("turn call hook hang", &arguments)
        .ran()
        .exits(124);
    scratch
}

#[test]
fn a_result_gives_the_report_and_the_skeleton_of_its_run() {
    let scratch = after_a_blocked_hook();
    let result = scratch.root.join("result.json");
    let of_session = scratch.ask(&["report"]).exits(0).stdout;
    assert_eq!(
        scratch.ask_of(&["report"], &result).exits(0).stdout,
        of_session
    );
    assert_names_nobody(&shared(&scratch, &result));
    let skeleton = scratch.ask(&["--json", "skeleton.jsonl"]).json();
    assert_eq!(skeleton["session"]["id"], scratch.result()["session"]["id"]);

    // The rollout is found by its id once it has moved.
    fs::rename(
        scratch.home.join("sessions"),
        scratch.home.join("archived_sessions"),
    )
    .unwrap();
    scratch
        .ask_of(&["report", "--skeleton", "moved.jsonl"], &result)
        .exits(0);
    scratch
        .ask_of(&["report", "../result.json", "-o"], &result)
        .exits(2)
        .says("the file that was read");
}

#[test]
fn a_result_from_another_machine_gives_a_report_however_it_was_saved() {
    let result = after_a_blocked_hook().result();
    let scratch = Scratch::new();
    let report_of = |bytes: &[u8]| {
        scratch
            .ask_of(&["report"], &scratch.file("result.json", bytes))
            .exits(0)
            .stdout
    };
    let plain = report_of(result.to_string().as_bytes());
    for expected in [
        "**Hung.** Codex was waiting for the PreToolUse hook",
        "`--idle-timeout`",
        INTERRUPT,
        "### Processes",
    ] {
        assert!(plain.contains(expected), "{expected} is not in {plain}");
    }
    assert!(!plain.contains("- …"), "{plain}");

    let pretty = format!("\u{feff}{result:#}\n").replace('\n', "\r\n");
    let mut sorted = result.clone();
    sorted.sort_all_objects();
    let mut at_launch = result.clone();
    at_launch["status"] = "running".into();
    for bytes in [
        pretty.clone().into_bytes(),
        pretty.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        pretty.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        sorted.to_string().into_bytes(),
        format!("{at_launch}\n{result}\n").into_bytes(),
    ] {
        assert_eq!(report_of(&bytes), plain);
    }
    assert_eq!(
        scratch.hangpoint(&["report", "-"]).fed(pretty).stdout,
        plain
    );
    scratch
        .ask(&["report", "../result.json", "--skeleton", "skeleton.jsonl"])
        .exits(2)
        .says("this result's is not here");
    assert_eq!(files_in(&scratch.work), "");
}

/// Puts a name into every text of a result that is no enum and no time, and makes each list long.
fn tamper(value: &mut Value, key: &str) {
    const TYPED: [&str; 12] = [
        "agent",
        "status",
        "kind",
        "confidence",
        "cause",
        "event",
        "activity",
        "outcome",
        "role",
        "ended_by",
        "ended",
        "field",
    ];
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                tamper(member, key);
            }
        }
        Value::Array(items) => {
            for item in items.iter_mut() {
                tamper(item, key);
            }
            *items = items.iter().cycle().take(60).cloned().collect();
        }
        Value::String(_)
            if TYPED.contains(&key) || ["at", "since"].contains(&key) || key.ends_with("_at") => {}
        Value::String(text) => *text = format!("acme {text} @jane"),
        _ => {}
    }
}

#[test]
fn nothing_in_a_result_gets_past_the_allow_list() {
    let mut result = after_a_blocked_hook().result();
    result["earlier"] = json!([result["hang_point"]]);
    result["warnings"] = json!(["A warning."]);
    result["changes"] = json!([{"field": "model", "was": "a", "now": "b"}]);
    result["error"] = json!({"summary": "a", "message": "b", "code": "c", "advice": ["d"]});
    tamper(&mut result, "");
    let mut failed = result.clone();
    failed["hang_point"] = Value::Null;
    let scratch = Scratch::new();
    for result in [result, failed] {
        let path = scratch.file("result.json", result.to_string());
        let markdown = scratch.ask_of(&["report"], &path).exits(0).stdout;
        assert!(markdown.chars().count() < 65_536);
        assert_names_nobody(&markdown);
        assert_names_nobody(&scratch.ask_of(&["report", "--json"], &path).exits(0).stdout);
    }
}

#[test]
fn a_result_of_a_run_that_was_never_launched_gives_a_report_and_a_damaged_one_its_cause() {
    let scratch = Scratch::new();
    let run = [
        "run",
        "--role",
        "builder",
        "--codex",
        "acme",
        "--result",
        "result.json",
        "Go.",
    ];
    scratch.ask(&run).exits(127);
    let report = scratch.ask(&["report", "result.json"]).exits(0).stdout;
    assert!(
        report.contains("Codex was missing") && !report.contains(INTERRUPT),
        "{report}"
    );
    assert_names_nobody(&report);

    let text = fs::read_to_string(scratch.work.join("result.json")).unwrap();
    for (damaged, cause) in [
        (text[..text.len() / 2].to_owned(), "EOF while parsing"),
        (
            text.replace(r#""schema":1"#, r#""schema":2"#),
            "it has schema 2",
        ),
        (
            text.replace(r#""status":"failed","#, ""),
            "missing field `status`",
        ),
        (
            text.clone() + &text.replace(r#""id":"2"#, r#""id":"3"#),
            "more than one run",
        ),
    ] {
        scratch
            .ask_of(&["report"], &scratch.file("damaged.json", damaged))
            .exits(2)
            .says(cause);
    }
}
