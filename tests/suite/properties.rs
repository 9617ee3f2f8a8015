//! Seeded property tests of the reader and the fold.

use std::fs;
use std::path::Path;

use hangpoint::diagnosis::{Evidence, Log, Patience, Status, Verdict, Writer, diagnose};
use hangpoint::inspect::{Reading, load, load_stream};
use hangpoint::time::Time;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::bad_input::respelled;
use crate::scratch::{Scratch, essence, recordings, rollouts};
use crate::script::Script;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() }
}

pub fn reading(window: Option<u64>) -> Reading {
    Reading { window, notable: Patience::default().least(), is_growing: false, wants_settings: true }
}

fn judge(log: &Log) -> Verdict {
    diagnose(
        log,
        &Evidence {
            now: Time::now(),
            patience: Patience::default(),
            writer: Writer::Gone,
            config: None,
            console: None,
        },
    )
}

fn of_bytes(bytes: &[u8]) -> Option<Verdict> {
    load_stream(bytes, reading(None), &mut ()).ok().map(|log| judge(&log))
}

fn without(mut value: Value, keys: &[&str]) -> Value {
    match &mut value {
        Value::Object(members) => {
            members.retain(|key, _| !keys.contains(&key.as_str()));
            members.values_mut().for_each(|member| *member = without(member.take(), keys));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = without(item.take(), keys)),
        _ => {}
    }
    value
}

fn all_rollouts() -> Vec<String> {
    recordings()
        .iter()
        .flat_map(|case| rollouts(&case.join("home")))
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

/// A session of any steps, in any order.
pub fn sessions() -> impl Strategy<Value = Script> {
    let step = (
        0..22_u8,
        0..3_u64,
        prop_oneof![4 => Just(1_usize), 2 => 2..7_usize, 1 => 40..70_usize],
        "[a-z \"\\\\\n{}é]{0,12}",
    );
    prop::collection::vec(step, 0..14).prop_map(|steps| {
        let mut log = Script::at(0);
        log.header().turn();
        for (kind, number, times, text) in steps {
            for _ in 0..if kind < 12 { times } else { 1 } {
                match kind {
                    0 | 1 => log.ran(&format!("make {text}")),
                    2 => log.ran(&format!("cat {number}")),
                    3 => log.command(&format!("check {number}")).exits(1, &text),
                    4 => log.poll(number).wait(200).still_runs(number, ""),
                    5 => log.poll(number).still_runs(number, &text),
                    6 => log.custom("apply_patch", &text).exits(0, ""),
                    7 => log.ran("ls").record("compacted", json!({})),
                    8 => log.item(json!({"type": "reasoning", "encrypted_content": text})),
                    9 => log.call("wait_agent", json!({})).output(r#"{"timed_out":true}"#),
                    10 => log
                        .custom("exec", &format!("await tools.exec_command({})", json!({"cmd": text})))
                        .wait(number * 6)
                        .output("Script completed\nOutput:\n"),
                    11 => log.usage(number * 120_000),
                    12 | 13 => log.background(&format!("serve {text}"), number),
                    14 => log.command(&text),
                    15 => log.poll(number),
                    16 => log.wait(900),
                    17 => log.done().policy(["read-only", "workspace-write"][number as usize % 2], "on-request").turn(),
                    18 => log.command("make").wait(number * 500).interrupt(),
                    19 => log.turn(),
                    20 => log.call(
                        "exec_command",
                        json!({"cmd": "npm publish", "sandbox_permissions": "require_escalated"}),
                    ),
                    _ => log.say("Done.").end((number > 0).then_some("Done.")),
                };
            }
        }
        log
    })
}

fn assert_readers_agree(text: &str) {
    let other: String = text.lines().map(|line| respelled(&serde_json::from_str(line).unwrap()) + "\n").collect();
    let [fast, ordinary] = [text, &other].map(|text| without(json!(of_bytes(text.as_bytes())), &["offset", "read"]));
    assert_eq!(fast, ordinary);
}

fn assert_window_agrees(path: &Path, window: u64) {
    let [full, windowed] = [None, Some(window)].map(|window| {
        let verdict = json!(judge(&load(path, reading(window), &mut ()).unwrap()));
        without(json!([verdict["status"], verdict["session"], verdict["hang_point"], verdict["error"]]), &["line"])
    });
    assert_eq!(windowed, full, "window {window}");
}

#[test]
fn both_readers_and_every_window_agree_on_every_recording() {
    all_rollouts().iter().for_each(|text| assert_readers_agree(text));
    for path in recordings().iter().flat_map(|case| rollouts(&case.join("home"))) {
        [1, 700, 3000, 9000].into_iter().for_each(|window| assert_window_agrees(&path, window));
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_fast_and_the_ordinary_reader_agree(log in sessions()) {
        assert_readers_agree(&log.text);
    }

    #[test]
    fn the_window_and_a_full_reading_agree(log in sessions(), window in 1..40_000_u64) {
        assert_window_agrees(&Scratch::new().file("log.jsonl", &log.text), window);
    }
}

#[test]
fn a_file_cut_at_any_byte_gives_the_verdict_of_its_whole_lines() {
    let texts = all_rollouts();
    proptest!(seeded(3000), |(text: prop::sample::Index, cut: prop::sample::Index)| {
        let text = text.get(&texts).as_bytes();
        let cut = cut.index(text.len());
        let whole = if text[cut] == b'\n' { cut } else { text[..cut].iter().rposition(|byte| *byte == b'\n').unwrap_or(0) };
        let verdict = of_bytes(&text[..cut]);
        prop_assert_eq!(essence(&json!(verdict)), essence(&json!(of_bytes(&text[..whole]))));
        prop_assert_eq!(verdict.is_none(), whole == 0);
        let start = String::from_utf8_lossy(&text[..whole]);
        let is_marked = start.contains("task_started") && !start.contains("task_complete");
        prop_assert!(!is_marked || verdict.is_some_and(|verdict| verdict.status != Status::Completed));
    });
}

impl std::fmt::Debug for Script {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}
