//! Seeded inputs, and other spellings of recorded ones.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::script::Script;

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(2027),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A session of any steps, in any order.
pub fn sessions() -> impl Strategy<Value = Script> {
    let step = (
        0..29_u8,
        0..3_u64,
        prop_oneof![4 => Just(1_usize), 2 => 2..7_usize, 1 => 40..70_usize],
        "[a-z \"\\\\\n{}é]{0,12}",
    );
    let sandbox = prop::sample::select(&["read-only", "workspace-write", "danger-full-access"]);
    let approval = prop::sample::select(&["never", "on-request", "on-failure", "untrusted"]);
    (sandbox, approval, prop::collection::vec(step, 0..14)).prop_map(
        |(sandbox, approval, steps)| {
            let mut log = Script::at(0);
            log.policy(sandbox, approval).header().turn();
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
                        9 => log
                            .call("wait_agent", json!({}))
                            .output(r#"{"timed_out":true}"#),
                        10 => log
                            .custom(
                                "exec",
                                &format!("await tools.exec_command({})", json!({"cmd": text})),
                            )
                            .wait(number * 6)
                            .output("Script completed\nOutput:\n"),
                        11 => log.usage(number * 120_000),
                        12 | 13 => log.background(&format!("serve {text}"), number),
                        14 => log.command(&text),
                        15 => log.poll(number),
                        16 => log.wait(900),
                        17 => log
                            .done()
                            .policy(
                                ["read-only", "workspace-write"][number as usize % 2],
                                "on-request",
                            )
                            .turn(),
                        18 => log.command("make").wait(number * 500).interrupt(),
                        19 => log.turn(),
                        20 => log.escalated("npm publish"),
                        21 => log
                            .escalated("git push")
                            .wait(900)
                            .exits_after(number * 450, 0, ""),
                        22 => log
                            .command("make all")
                            .wait(900)
                            .exits_after(number * 450, 0, ""),
                        23 => log
                            .command("make docs")
                            .wait(number * 400)
                            .command_ends(0)
                            .wait(800 - number * 400)
                            .exits(0, ""),
                        24 => log
                            .call("mcp__tickets__lookup", json!({}))
                            .wait(number * 400)
                            .output(text.as_str()),
                        25 => log.command("make").wait(900).interrupt().roll_back().turn(),
                        26 => log.times(number * 3, |log, _| log.done().unprompted_turn()),
                        27 => log.done_after(number * 500).turn(),
                        _ => log.say("Done.").end((number > 0).then_some("Done.")),
                    };
                }
            }
            log
        },
    )
}

/// Sorted keys, as `jq -cS` writes them, with Python's spaces.
pub fn respelled(value: &Value) -> String {
    match value {
        Value::Object(members) => {
            let mut members: Vec<_> = members
                .iter()
                .map(|(key, value)| format!("{}: {}", json!(key), respelled(value)))
                .collect();
            members.sort();
            format!("{{{}}}", members.join(", "))
        }
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(respelled).collect::<Vec<_>>().join(", ")
        ),
        other => other.to_string().replace('/', "\\/"),
    }
}

impl std::fmt::Debug for Script {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}
