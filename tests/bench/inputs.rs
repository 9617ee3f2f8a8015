//! The homes and files that are measured. Each is made once, from seeds, and then kept.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::dice::Dice;
use crate::rollout::{Ending, Era, LINES, Length, Rollout};
use crate::script::Script;
use crate::text::Text;

/// How many files the real sessions have that the main corpus imitates.
const REAL_FILES: u64 = 682;

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench")
}

/// Makes an input unless it is there from an earlier run.
pub fn kept(name: &str, make: impl FnOnce(&Path)) -> PathBuf {
    let path = folder().join(name);
    let done = folder().join(format!("{name}.done"));
    if !done.exists() {
        eprintln!("making {name}");
        make(&path);
        fs::write(done, "").unwrap();
    }
    path
}

/// The main corpus: a home with the make-up of real sessions.
pub fn real_mix() -> PathBuf {
    kept("real-mix", |home| write_mix(home, Rollout::new))
}

/// The same kind of work as the newest Codex records it.
pub fn paginated_mix() -> PathBuf {
    kept("paginated-mix", |home| {
        write_mix(home, |number| Rollout::of_era(number, Era::Paginated))
    })
}

/// A home of Claude Code's with as many sessions, of which one in fifty hung.
pub fn transcripts() -> PathBuf {
    kept("transcripts", |home| {
        for number in 0..REAL_FILES {
            crate::transcript::write(home, number, number % 50 == 7);
        }
    })
}

/// Writes sessions of very different lengths. One in twenty is a sub-agent, and one in fifty hung.
fn write_mix(home: &Path, begin: impl Fn(u64) -> Rollout) {
    let mut dice = Dice::new(0);
    for number in 0..REAL_FILES {
        let mut rollout = begin(number);
        if number % 20 == 19 {
            rollout.parent = Some(begin(number - 1).id);
        }
        let ending = if number % 50 == 7 {
            Ending::Hung
        } else {
            Ending::Answered
        };
        let path = rollout.path_in(home);
        rollout.write(&path, Length::Lines(dice.draw(LINES)), ending);
    }
    fs::write(home.join("config.toml"), "model = \"gpt-5.5\"\n").unwrap();
}

/// A home of 21 sessions of 500 KB, and the newest of them, which has hung.
pub fn ordinary() -> (PathBuf, Rollout) {
    let session = |number| Rollout::of_era(number, Era::Marked);
    let home = kept("ordinary", |home| {
        for number in 0..=20 {
            let ending = if number == 20 {
                Ending::Hung
            } else {
                Ending::Answered
            };
            let rollout = session(number);
            let path = rollout.path_in(home);
            rollout.write(&path, Length::Bytes(500_000), ending);
        }
    });
    (home, session(20))
}

/// A home of sessions of a few calls each. One in twenty has hung, and so has the newest.
pub fn small_sessions(count: u64) -> PathBuf {
    kept(&format!("small-{count}"), |home| {
        for number in 0..count {
            let ending = if number % 20 == 7 || number + 1 == count {
                Ending::Hung
            } else {
                Ending::Answered
            };
            let rollout = Rollout::new(number);
            let path = rollout.path_in(home);
            rollout.write(&path, Length::Lines(12), ending);
        }
    })
}

/// A home of parents that wait for their sub-agents, of which one each has hung.
pub fn families(parents: u64, children: u64, child_length: Length) -> PathBuf {
    kept(&format!("families-{parents}-{children}"), |home| {
        for first in (0..parents).map(|parent| parent * (children + 1)) {
            let parent = Rollout::of_era(first, Era::Marked);
            for number in 1..=children {
                let ending = if number == children / 2 {
                    Ending::Hung
                } else {
                    Ending::Answered
                };
                let mut child = Rollout::of_era(first + number, Era::Marked);
                child.parent = Some(parent.id.clone());
                let path = child.path_in(home);
                child.write(&path, child_length, ending);
            }
            let path = parent.path_in(home);
            parent.write(&path, Length::Lines(12), Ending::Waiting);
        }
    })
}

/// One session of 2 GB that has hung.
pub fn giant() -> PathBuf {
    kept("giant.jsonl", |path| {
        Rollout::of_era(1, Era::Marked).write(path, Length::Bytes(2_000_000_000), Ending::Hung)
    })
}

/// One turn of a million calls that print next to nothing.
pub fn tiny_calls() -> PathBuf {
    kept("tiny-calls.jsonl", |path| {
        let mut file = BufWriter::new(File::create(path).unwrap());
        let mut log = Script::at(0);
        log.header().turn();
        for call in 0..1_000_000 {
            log.ran(&format!("make part{call}"));
            file.write_all(log.text.as_bytes()).unwrap();
            log.text.clear();
        }
        log.command("make last");
        file.write_all(log.text.as_bytes()).unwrap();
        file.flush().unwrap();
    })
}

/// One turn with 30 outputs of 20 MB.
pub fn long_lines() -> PathBuf {
    kept("long-lines.jsonl", |path| {
        let text = Text::Code.take(1_900_000, &mut Dice::new(0)).repeat(10);
        let mut log = Script::at(0);
        log.header().turn();
        for line in 0..30 {
            log.command(&format!("cat part{line}")).exits(0, &text);
        }
        fs::write(path, &log.command("make").text).unwrap();
    })
}
