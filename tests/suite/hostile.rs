//! Input that could hang or exhaust a tool. Each gives a verdict or a clear error.

use std::io::Write;
use std::process::Stdio;

use hangpoint::inspect::Inspector;
use hangpoint::inspect::scan::Filter;

use serde_json::json;

use crate::scratch::{Launch, Scratch, is, mentions, reading};
use crate::script::Script;

#[test]
fn deep_nesting_is_read() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    let deep = format!("{}{}", "[".repeat(200_000), "]".repeat(200_000));
    log.header().turn().text += &format!("{{\"payload\":{deep},\"type\":\"event_msg\"}}\n");
    log.item(json!({"type": "function_call", "name": "shell", "arguments": deep, "call_id": "a"}))
        .custom("exec", &"(".repeat(100_000));
    is(&scratch.verdict(&log), "unfinished", "command");
}

#[test]
fn a_zstd_bomb_is_refused() {
    let scratch = Scratch::new();
    for (byte, cause) in [
        (b'x', "longer than the limit of 256 MiB"),
        (b'\n', "not a Codex rollout"),
    ] {
        let frame = zstd::encode_all(&vec![byte; 8 << 20][..], 1).unwrap();
        scratch
            .ask_of(&[], &scratch.file("bomb.jsonl.zst", frame.repeat(10_000)))
            .exits(2)
            .says(cause);
    }
}

#[test]
fn a_zstd_bomb_of_whole_records_is_refused() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    let pack = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
    let start = pack(&std::mem::take(&mut log.header().turn().text));
    let frame = pack(&log.command(&"x".repeat(1_000_000)).text.repeat(8));
    let bomb = scratch.file("bomb.jsonl.zst", [start, frame.repeat(10_000)].concat());
    scratch
        .ask_of(&[], &bomb)
        .exits(2)
        .says("5000 times its size");
}

#[test]
fn open_calls_without_end_are_not_all_kept() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    log.header().turn();
    (0..12_000).for_each(|_| _ = log.command("make"));
    let verdict = scratch.verdict(&log);
    let calls = verdict["unanswered_calls"].as_array().unwrap();
    assert_eq!(
        (calls.len(), &calls[calls.len() - 1]["call_id"]),
        (10_241, &json!("call_12000"))
    );
    mentions(&verdict["warnings"], "Too many calls");
}

#[test]
fn a_file_that_vanishes_during_a_scan_is_reported() {
    let scratch = Scratch::new();
    let paths = [0, 1].map(|at| Script::at(at).header().turn().save(&scratch.home));
    let inspector = Inspector::new(reading());
    let files = inspector.files(&[], || Ok(scratch.home.clone())).unwrap();
    std::fs::remove_file(&paths[0]).unwrap();
    let scan = inspector.scan(
        &files,
        &Filter::default(),
        &hangpoint::inspect::scan::OfVerdict(|_: &_| ()),
        || {},
    );
    assert!(
        scan.listed.len() == 1 && scan.problems.len() == 1,
        "{scan:?}"
    );
    assert!(scan.problems[0].starts_with(paths[0].to_str().unwrap()));
}

#[test]
fn an_endless_stream_of_something_else_is_refused() {
    let scratch = Scratch::new();
    let mut running = scratch.hangpoint(&["-"]).stdin(Stdio::piped()).start();
    let mut stdin = running.0.stdin.take().unwrap();
    std::thread::spawn(move || while stdin.write_all(&b"y\n".repeat(4096)).is_ok() {});
    running.finish().exits(2).says("not JSON Lines");
}

#[test]
fn sub_agents_that_name_each_other_end_the_search() {
    let (scratch, mut first, mut second) = (Scratch::new(), Script::at(0), Script::at(0));
    second.id = second.id.replace("abc", "def");
    first
        .header_of_child(&second.id)
        .turn()
        .call("wait_agent", json!({}));
    second
        .header_of_child(&first.id)
        .turn()
        .call("wait_agent", json!({}))
        .save(&scratch.home);
    is(&scratch.verdict(&first), "unfinished", "subagent");
    assert_eq!(
        scratch.ask(&["scan", "--json"]).exits(1).json_lines().len(),
        2
    );
    scratch.ask(&["timeline"]).exits(0);
}

#[test]
fn a_chain_of_sub_agents_is_followed_to_its_end() {
    let scratch = Scratch::new();
    let root = Script::at(0)
        .header()
        .turn()
        .call("wait_agent", json!({}))
        .clone();
    let parent = (1..300).fold(root.id.clone(), |parent, at| {
        let child = Script::at(at)
            .header_of_child(&parent)
            .turn()
            .call("wait_agent", json!({}))
            .clone();
        child.save(&scratch.home);
        child.id
    });
    Script::at(300)
        .header_of_child(&parent)
        .turn()
        .command("make")
        .save(&scratch.home);
    assert_eq!(scratch.verdict(&root)["hang_point"]["command"], "make");
}

#[test]
fn a_clock_that_jumps_back_gives_no_negative_time() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    log.header()
        .turn()
        .command("ls")
        .rewind(7200)
        .exits(0, "")
        .command("make")
        .rewind(60)
        .interrupt();
    assert_eq!(scratch.verdict(&log)["hang_point"]["waited_seconds"], 0.0);
    assert!(
        !scratch
            .ask(&["timeline", "--json"])
            .exits(0)
            .stdout
            .contains(":-")
    );
}

#[test]
fn a_folder_named_like_a_rollout_is_passed_over() {
    let scratch = Scratch::new();
    let path = Script::at(0).header().turn().done().save(&scratch.home);
    std::fs::create_dir(Script::at(9).path_in(&scratch.home)).unwrap();
    assert_eq!(
        scratch.ask(&["--json"]).exits(0).json()["session"]["path"],
        path.to_str().unwrap()
    );
}

#[cfg(unix)]
mod unix {
    use std::ffi::OsStr;
    use std::fs;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn fifos_and_link_cycles_block_nothing() {
        let scratch = Scratch::new();
        let path = Script::at(0).header().turn().save(&scratch.home);
        let fifo = Script::at(9).path_in(&scratch.home);
        scratch
            .program("mkfifo")
            .args([
                &fifo,
                &scratch.home.join("config.toml"),
                &scratch.home.join("logs_2.sqlite"),
            ])
            .ran()
            .exits(0);
        symlink(scratch.home.join("sessions"), path.with_file_name("up")).unwrap();
        symlink(
            "rollout-self.jsonl",
            path.with_file_name("rollout-self.jsonl"),
        )
        .unwrap();
        scratch.ask(&[]).exits(1);
        assert_eq!(
            scratch
                .ask(&["scan", "--json"])
                .exits(1)
                .says("not a regular file")
                .json_lines()
                .len(),
            1
        );
        scratch
            .ask_of(&[], &fifo)
            .exits(2)
            .says("not a regular file");
    }

    #[test]
    fn a_pipe_that_the_shell_names_is_read() {
        let text = Script::at(0).header().turn().text.clone();
        is(
            &Scratch::new()
                .hangpoint(&["--json", "/dev/stdin"])
                .fed(text)
                .json(),
            "unfinished",
            "model",
        );
    }

    #[test]
    fn a_file_that_shrinks_under_its_map_reads_as_damage() {
        let (scratch, mut log) = (Scratch::new(), Script::at(0));
        log.header().turn();
        (0..60).for_each(|_| _ = log.command("cat big").exits(0, &"x".repeat(100_000)));
        let path = log.save(&scratch.home);
        let file = reading().open(&path).unwrap();
        let mut reader = file.reader(0);
        let mut cut = Some(fs::File::options().write(true).open(&path).unwrap());
        file.read_to(file.len, &mut reader, &mut |_| {
            cut.take()
                .into_iter()
                .for_each(|file| file.set_len(1 << 20).unwrap())
        })
        .unwrap();
        assert!(reader.damage.nul_bytes > 4 << 20);
    }

    #[test]
    #[cfg_attr(target_os = "macos", ignore = "its file systems take only UTF-8 names")]
    fn a_path_that_is_not_utf_8_works() {
        let scratch = Scratch::new();
        let home = scratch.root.join(OsStr::from_bytes(b"caf\xe9"));
        Script::at(0).header().turn().save(&home);
        is(
            &scratch.ask_of(&["--json"], &home).json(),
            "unfinished",
            "model",
        );
        assert_eq!(
            scratch
                .ask_of(&["scan", "--json"], &home)
                .json_lines()
                .len(),
            1
        );
    }

    #[test]
    fn an_unreadable_folder_is_reported_and_the_scan_goes_on() {
        let scratch = Scratch::new();
        Script::at(0).header().turn().save(&scratch.home);
        let closed = Script::at(900_000)
            .header()
            .turn()
            .save(&scratch.home)
            .parent()
            .unwrap()
            .to_owned();
        let mut command = scratch.unprivileged(&["scan", "--json"]);
        fs::set_permissions(&closed, fs::Permissions::from_mode(0o000)).unwrap();
        let ran = command.ran();
        fs::set_permissions(&closed, fs::Permissions::from_mode(0o700)).unwrap();
        assert_eq!(ran.exits(1).says("Permission denied").json_lines().len(), 1);
    }
}
