//! `hangpoint stats`

use serde_json::json;

use crate::scratch::{Scratch, cases, fixtures, mentions};
use crate::script::Script;

#[test]
fn the_totals_are_the_sum_of_the_timelines() {
    let scratch = Scratch::new();
    for folder in [cases(), fixtures().join("0.177.4")] {
        let stats = scratch
            .ask_of(&["stats", "--json"], &folder)
            .exits(0)
            .json();
        let mut turns = Vec::new();
        for verdict in scratch
            .ask_of(&["scan", "--all", "--json"], &folder)
            .json_lines()
        {
            let timeline = scratch
                .ask(&[
                    "timeline",
                    "--all",
                    "--json",
                    verdict["session"]["path"].as_str().unwrap(),
                ])
                .json();
            turns.extend(timeline["turns"].as_array().unwrap().clone());
        }
        assert!(turns.len() > 20);
        assert_eq!(stats["turns"], turns.len());
        for (name, total) in stats["totals"].as_object().unwrap() {
            let sum: f64 = turns
                .iter()
                .filter_map(|turn| turn["totals"][name].as_f64())
                .sum();
            assert!(
                (sum - total.as_f64().unwrap()).abs() < 0.01,
                "{name}: {sum} and {total}"
            );
        }
    }
}

#[test]
fn it_names_what_cost_most_and_which_version_stalls() {
    let scratch = Scratch::new();
    let mut old = Script::at(0);
    old.header().times(100, |log, _| {
        log.turn()
            .command("make\ntest")
            .wait(20)
            .exits_after(20, 0, "ok")
            .done()
            .wait(3600)
    });
    old.save(&scratch.home);
    let mut new = Script::at(900_000);
    new.header_with(json!({"cli_version": "0.177.4"}));
    new.turn().command("npm run dev").wait(1800).interrupt();
    new.turn()
        .times(9, |log, _| log.command("make").exits(1, "no"))
        .done();
    new.turn()
        .event(json!({"type": "task_complete", "error": {"message": "unexpected status 503"}}));
    new.save(&scratch.home);

    let stats = scratch.ask(&["stats", "--json"]).exits(0).json();
    assert_eq!(stats["seconds"].as_f64().unwrap() as u64 / 100, 38);
    assert_eq!(stats["hangs"][0]["session_id"], new.id);
    mentions(&stats["hangs"][0]["remedy"], "is a server");
    assert_eq!(
        [
            &stats["commands"][0]["command"],
            &stats["commands"][0]["runs"]
        ],
        [&json!("make\ntest"), &json!(100)]
    );
    assert!(stats["loop_tokens"].as_u64().unwrap() >= 7000, "{stats:#}");
    assert_eq!(stats["failures"], json!([{"cause": "passing", "turns": 1}]));
    insta::assert_snapshot!("stats", scratch.ask(&["stats"]).stdout);
    assert_eq!(
        scratch.ask(&["stats", "--json", "--since", "1h"]).json()["turns"],
        0
    );
    assert_eq!(
        scratch
            .ask(&["stats", "--json", "--cwd", "/elsewhere"])
            .json()["turns"],
        0
    );
}

#[test]
fn the_time_that_the_machine_slept_is_left_out() {
    let scratch = Scratch::new();
    let mut log = Script::at(0);
    log.header().turn().wait(3600).done_after(100);
    let path = log.save(&scratch.home);
    let stats = scratch.ask_of(&["stats", "--json"], &path).json();
    let seconds = [&stats["seconds"], &stats["totals"]["other_seconds"]];
    assert_eq!(
        seconds.map(|seconds| seconds.as_f64().unwrap().round()),
        [100.0, 0.0]
    );
    assert_eq!(stats["hangs"], serde_json::json!([]));
}
