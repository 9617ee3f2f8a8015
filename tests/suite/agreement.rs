//! There is one account of time, so it adds up, and every command tells the same of it.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use hangpoint::inspect::{Observer, load_stream};
use hangpoint::model::Record;
use hangpoint::session::{Horizon, Session, Span};
use hangpoint::util::time::between;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::generate::{seeded, sessions};
use crate::scratch::{Scratch, cases, fixtures, reading};

/// For each turn, the time from its first record to its last, and the sum of its spans.
#[derive(Default)]
struct Sums {
    of_records: BTreeMap<u64, Duration>,
    of_spans: BTreeMap<u64, Duration>,
}

impl Sums {
    fn add(&mut self, spans: &[Span]) {
        for span in spans {
            *self.of_spans.entry(span.turn.number).or_default() += span.length;
        }
    }
}

impl Observer for Sums {
    fn observe(&mut self, _: &Record<'_>, session: &Session) {
        if let Some(turn) = session.own_turn() {
            let length = between(turn.info.started.at, turn.last_at).unwrap_or_default();
            self.of_records.insert(turn.info.number, length);
            self.of_spans.entry(turn.info.number).or_default();
        }
        self.add(session.just_closed());
    }
}

fn assert_spans_add_up(text: &str) {
    let mut sums = Sums::default();
    let session = load_stream(text.as_bytes(), reading(), &mut sums)
        .unwrap()
        .session;
    // The records of the other writer's turn pass this observer by.
    if session.has_two_writers {
        return;
    }
    sums.add(&session.abandoned_spans());
    sums.add(&session.open_spans(Horizon::LOG_STOPS));
    assert_eq!(sums.of_spans, sums.of_records, "{text}");
}

#[test]
fn the_spans_of_every_recorded_turn_add_up_to_it() {
    let files = [fixtures(), cases()]
        .into_iter()
        .flat_map(walkdir::WalkDir::new)
        .flatten();
    for file in files.filter(|file| file.file_name().to_string_lossy().starts_with("rollout-")) {
        assert_spans_add_up(&fs::read_to_string(file.path()).unwrap());
    }
}

fn sorted(waits: impl Iterator<Item = Value>) -> Vec<String> {
    let mut waits: Vec<_> = waits.map(|wait| wait.to_string()).collect();
    waits.sort();
    waits
}

/// The kind of each hang point of a verdict.
fn kinds_in_verdict(verdict: &Value) -> Vec<String> {
    let points = verdict["earlier"]
        .as_array()
        .unwrap()
        .iter()
        .chain([&verdict["hang_point"]]);
    sorted(
        points
            .filter(|point| point.is_object())
            .map(|point| point["kind"].clone()),
    )
}

/// The kind of each row that a timeline marks as a hang point.
fn kinds_in_timeline(timeline: &Value) -> Vec<String> {
    let turns = timeline["turns"].as_array().unwrap();
    let rows = turns
        .iter()
        .flat_map(|turn| turn["rows"].as_array().unwrap());
    sorted(rows.map(|row| row["hang"].clone()).filter(Value::is_string))
}

/// Asserts that a timeline charges each finished wait of a verdict to the total of its kind.
fn assert_totals_hold_the_waits(timeline: &Value, verdict: &Value) {
    for (kind, total) in [
        ("approval", "person"),
        ("model", "model"),
        ("hook", "other"),
    ] {
        let points = verdict["earlier"].as_array().unwrap().iter();
        let waited: f64 = points
            .filter(|point| {
                point["kind"] == kind
                    && !point["evidence"].to_string().contains("slept")
                    && point["polls"].is_null()
                    && point["call_id"].is_null() == (kind == "model")
            })
            .filter_map(|point| point["waited_seconds"].as_f64())
            .sum();
        let turns = timeline["turns"].as_array().unwrap().iter();
        let charged: f64 = turns
            .filter_map(|turn| turn["totals"][format!("{total}_seconds")].as_f64())
            .sum();
        assert!(charged + 1.0 >= waited, "{kind}: {timeline:#}\n{verdict:#}");
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn the_spans_of_any_turn_add_up_to_it(log in sessions()) {
        assert_spans_add_up(&log.text);
    }
}

proptest! {
    #![proptest_config(seeded(if cfg!(windows) { 20 } else { 300 }))]

    #[test]
    fn the_verdict_the_timeline_and_a_scan_agree_on_every_wait(log in sessions()) {
        let scratch = Scratch::new();
        log.save(&scratch.home);
        let verdict = scratch.ask(&["--json"]).json();
        prop_assert_eq!(&scratch.ask(&["scan", "--all", "--json"]).json(), &verdict);

        let is_listed = !scratch.ask(&["scan", "--json"]).stdout.is_empty();
        let is_in_table = scratch.ask(&["scan"]).stdout.contains(&log.id[28..]);
        prop_assert_eq!(is_in_table, is_listed || verdict["earlier"] != json!([]));

        let timeline = scratch.ask(&["timeline", "--all", "--json"]).json();
        prop_assert_eq!(&timeline["hang_point"], &verdict["hang_point"]);
        prop_assert_eq!(kinds_in_timeline(&timeline), kinds_in_verdict(&verdict));
        assert_totals_hold_the_waits(&timeline, &verdict);
    }
}
