//! Seeded sessions with the make-up of real ones: about two fifths outputs, much reasoning, and text
//! that is source code, full of quotes and escapes.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::script::Script;

static CODE: LazyLock<String> = LazyLock::new(|| {
    let files =
        walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).sort_by_file_name();
    files
        .into_iter()
        .flatten()
        .filter_map(|entry| fs::read_to_string(entry.path()).ok())
        .collect()
});

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench")
}

/// Makes an input unless it is there from an earlier run.
pub fn kept(name: &str, make: impl FnOnce(&Path)) -> PathBuf {
    let (path, done) = (folder().join(name), folder().join(format!("{name}.done")));
    if !done.exists() {
        eprintln!("making {name}");
        make(&path);
        fs::write(done, "").unwrap();
    }
    path
}

pub struct Writer {
    pub log: Script,
    seed: u64,
    uses_cells: bool,
}

impl Writer {
    pub fn new(number: u64) -> Self {
        let mut writer = Self {
            log: Script::at(number * 600),
            seed: number * 7919 + 1,
            uses_cells: number % 2 == 1,
        };
        let instructions = writer.text(12_000);
        writer
            .log
            .header_with(json!({"base_instructions": {"text": instructions}}));
        writer
    }

    fn below(&mut self, limit: usize) -> usize {
        self.seed = self
            .seed
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.seed >> 33) as usize % limit
    }

    fn text(&mut self, length: usize) -> &'static str {
        let start = CODE.floor_char_boundary(self.below(CODE.len() - length));
        &CODE[start..CODE.floor_char_boundary(start + length)]
    }

    /// Most are short and a few are long.
    fn some_text(&mut self, longest: usize) -> &'static str {
        let length = (longest >> self.below(9)) + self.below(64);
        self.text(length)
    }

    fn step(&mut self) {
        let reasoning = "gAAAAABpQ7xZ".repeat(40 + self.below(420));
        self.log
            .wait(3)
            .item(json!({"type": "reasoning", "summary": [], "content": null, "encrypted_content": reasoning}));
        if self.below(4) == 0 {
            let text = self.text(240);
            self.log
                .event(json!({"type": "agent_message", "message": text, "phase": "commentary"}));
            self.log.item(json!({
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": text}],
                "phase": "commentary",
            }));
        }
        let (text, code, file) = (
            self.some_text(16_000),
            i32::from(self.below(10) == 0),
            self.below(9000),
        );
        let command = [
            format!("sed -n '1,200p' src/part{file}.rs"),
            format!("rg -n \"name{file}\" src"),
            format!("cargo test part{file}"),
        ][self.below(3)]
        .clone();
        let arguments = json!({"cmd": command, "workdir": "/home/dev/app", "yield_time_ms": 10_000, "max_output_tokens": 6000});
        let (kind, output): (_, Value) = if self.below(7) == 0 {
            let patch = self.some_text(12_000);
            self.log.custom("apply_patch", patch);
            self.log.event(json!({
                "type": "patch_apply_end",
                "call_id": self.log.call_id(),
                "success": true,
                "changes": {"a.rs": {"unified_diff": patch}},
            }));
            (
                "custom_tool_call_output",
                "Exit code: 0\nWall time: 0 seconds\nOutput:\nSuccess.".into(),
            )
        } else if self.uses_cells {
            self.log.custom(
                "exec",
                &format!("const r = await tools.exec_command({arguments});\ntext(r);"),
            );
            let result = json!({
                "chunk_id": "8fd031",
                "wall_time_seconds": 0.1,
                "exit_code": code,
                "original_token_count": 9,
                "output": text,
            });
            let parts = [
                "Script completed\nWall time 0.1 seconds\nOutput:\n".to_owned(),
                result.to_string(),
            ];
            (
                "custom_tool_call_output",
                parts
                    .map(|text| json!({"type": "input_text", "text": text}))
                    .into(),
            )
        } else {
            self.log.call("exec_command", arguments);
            (
                "function_call_output",
                format!(
                    "Chunk ID: 8fd031\nWall time: 0.1 seconds\nProcess exited with code \
                     {code}\nOriginal token count: 9\nOutput:\n{text}"
                )
                .into(),
            )
        };
        self.log
            .item(json!({"type": kind, "call_id": self.log.call_id(), "output": output}));
        let usage = json!({
            "input_tokens": 52_000 + file,
            "cached_input_tokens": 48_000,
            "output_tokens": 300,
            "reasoning_output_tokens": 120,
            "total_tokens": 52_300 + file,
        });
        let limit =
            json!({"used_percent": 12.0, "window_minutes": 300, "resets_at": 1_780_310_000});
        let info = json!({"total_token_usage": usage, "last_token_usage": usage, "model_context_window": 258_400});
        self.log.event(json!({
            "type": "token_count",
            "info": info,
            "rate_limits": {"limit_id": "codex", "primary": limit, "secondary": limit, "plan_type": "plus"},
        }));
    }

    /// Writes turns of `steps` steps on average until the file has about this size. `hangs` leaves a call open.
    pub fn write(&mut self, path: &Path, size: usize, steps: usize, hangs: bool) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let (mut file, mut written) = (BufWriter::new(File::create(path).unwrap()), 0);
        self.log.turn();
        while written < size {
            self.step();
            if self.below(steps) == 0 {
                self.log.done().wait(60).turn();
            }
            written += self.log.text.len();
            file.write_all(std::mem::take(&mut self.log.text).as_bytes())
                .unwrap();
        }
        if hangs {
            self.log.command("python -m pytest -q")
        } else {
            self.log.done()
        };
        file.write_all(self.log.text.as_bytes()).unwrap();
    }
}

/// A home of sessions whose sizes lie around `size`. One in twenty has hung, and so has the newest.
pub fn home(name: &str, count: u64, size: usize, steps: usize) -> PathBuf {
    kept(name, |home| {
        for number in 0..count {
            let mut writer = Writer::new(number);
            let size = [size / 8, size / 4, size / 2, size, size * 25 / 8][writer.below(5)];
            writer.write(
                &writer.log.path_in(home),
                size,
                steps,
                number % 20 == 7 || number + 1 == count,
            );
        }
    })
}

pub fn home_around(file: &Path) -> PathBuf {
    kept(
        &format!("home-of-{}", file.file_stem().unwrap().display()),
        |home| {
            let path = Script::at(0).path_in(home);
            fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::hard_link(file, path))
                .unwrap();
        },
    )
}

pub fn session(name: &str, size: usize, steps: usize) -> PathBuf {
    kept(&format!("{name}.jsonl"), |path| {
        Writer::new(1).write(path, size, steps, true)
    })
}

pub fn one_turn(calls: u64) -> PathBuf {
    kept(&format!("calls-{calls}.jsonl"), |path| {
        let (mut log, mut file) = (Script::at(0), BufWriter::new(File::create(path).unwrap()));
        log.header().turn();
        (0..calls).for_each(|call| {
            file.write_all(
                std::mem::take(&mut log.ran(&format!("make part{call}")).text).as_bytes(),
            )
            .unwrap()
        });
        file.write_all(log.command("make last").text.as_bytes())
            .unwrap();
    })
}

pub fn long_lines(count: usize) -> PathBuf {
    kept(&format!("lines-{count}.jsonl"), |path| {
        let (mut log, text) = (Script::at(0), CODE.repeat(20_000_000 / CODE.len() + 1));
        log.header().turn();
        (0..count).for_each(|line| {
            _ = log
                .command(&format!("cat part{line}"))
                .exits(0, &text[..text.floor_char_boundary(19_000_000)])
        });
        fs::write(path, &log.command("make").text).unwrap();
    })
}

/// Parents that wait for their sub-agents, of which one has hung.
pub fn families(name: &str, parents: u64, children: u64, size: usize) -> PathBuf {
    kept(name, |home| {
        for first in (0..parents).map(|parent| parent * (children + 1)) {
            let mut parent = Writer::new(first).log;
            parent.turn().call("wait_agent", json!({})).save(home);
            for number in 1..=children {
                let mut writer = Writer::new(first + number);
                writer.log.text.clear();
                writer.log.header_of_child(&parent.id);
                writer.write(
                    &writer.log.path_in(home),
                    size,
                    usize::MAX,
                    number == children / 2,
                );
            }
        }
    })
}
