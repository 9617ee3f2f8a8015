//! Seeded property tests of the reader and the fold.

use std::fs;
use std::path::Path;

use hangpoint::agents::codex::Codex;
use hangpoint::contract::{Status, Verdict};
use hangpoint::diagnosis::{Evidence, Log, Writer, diagnose};
use hangpoint::inspect::{Reading, load, load_stream};
use hangpoint::util::time::Time;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::generate::{respelled, seeded, sessions};
use crate::scratch::{Scratch, essence, recordings, rollouts};

fn reading(window: Option<u64>) -> Reading {
    Reading {
        window,
        ..crate::scratch::reading()
    }
}

fn judge(log: &Log) -> Verdict {
    diagnose(log, &Evidence::new(&Codex, Time::now(), Writer::Gone))
}

fn of_bytes(bytes: &[u8]) -> Option<Verdict> {
    load_stream(bytes, reading(None), &mut ())
        .ok()
        .map(|log| judge(&log))
}

fn without(mut value: Value, keys: &[&str]) -> Value {
    match &mut value {
        Value::Object(members) => {
            members.retain(|key, _| !keys.contains(&key.as_str()));
            members
                .values_mut()
                .for_each(|member| *member = without(member.take(), keys));
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| *item = without(item.take(), keys)),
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

fn assert_readers_agree(text: &str) {
    let other: String = text
        .lines()
        .map(|line| respelled(&serde_json::from_str(line).unwrap()) + "\n")
        .collect();
    let [fast, ordinary] =
        [text, &other].map(|text| without(json!(of_bytes(text.as_bytes())), &["offset", "read"]));
    assert_eq!(fast, ordinary);
}

fn assert_window_agrees(path: &Path, window: u64) {
    let [full, windowed] = [None, Some(window)].map(|window| {
        let verdict = json!(judge(&load(path, &[], reading(window), &mut ()).unwrap()));
        without(
            json!([
                verdict["status"],
                verdict["session"],
                verdict["hang_point"],
                verdict["error"]
            ]),
            &["line"],
        )
    });
    assert_eq!(windowed, full, "window {window}");
}

#[test]
fn both_readers_and_every_window_agree_on_every_recording() {
    all_rollouts()
        .iter()
        .for_each(|text| assert_readers_agree(text));
    for path in recordings()
        .iter()
        .flat_map(|case| rollouts(&case.join("home")))
    {
        [1, 700, 3000, 9000]
            .into_iter()
            .for_each(|window| assert_window_agrees(&path, window));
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
        let whole = text[..=cut].iter().rposition(|byte| *byte == b'\n').unwrap_or(0);
        let verdict = of_bytes(&text[..cut]);
        prop_assert_eq!(essence(&json!(verdict)), essence(&json!(of_bytes(&text[..whole]))));
        prop_assert_eq!(verdict.is_none(), whole == 0);
        let start = String::from_utf8_lossy(&text[..whole]);
        let is_marked = start.contains("task_started") && !start.contains("task_complete");
        prop_assert!(!is_marked || verdict.is_some_and(|verdict| verdict.status != Status::Completed));
    });
}
