//! Invented Codex sessions with the make-up of real ones.
//!
//! The shares of eras, records, tools, failures and repeats, and the sizes of files and outputs,
//! were counted in published sessions. The other sizes are estimates that bring a line to the real
//! average of 2.6 KB.

mod calls;
mod records;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hangpoint::util::time::Time;

use crate::dice::{Dice, Spread};
use crate::script::{Script, uuid};
use crate::text::{Text, fill};

/// The lines of a file.
pub const LINES: Spread = Spread([1, 4, 24, 90, 230, 422, 800, 1180]);
/// The responses with calls in a turn.
const RESPONSES: Spread = Spread([0, 0, 0, 2, 5, 11, 24, 50]);
/// The milliseconds before the model's first item.
const SILENCE: Spread = Spread([500, 1200, 2000, 3400, 6000, 12_000, 25_000, 90_000]);

/// The versions of Codex whose rollouts differ in form.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub enum Era {
    /// Mid 2025: items with no envelope.
    Bare,
    /// Up to 0.98: no turn markers, and the settings and two counts of tokens with each request.
    Unmarked,
    /// Turn markers, and tools that are called directly.
    Marked,
    /// About 0.146: tools are called from code cells.
    Cells,
    /// 0.177: cells, ordinals, and an `item_completed` for each thing.
    Paginated,
}

/// How a session's last turn ends.
#[derive(Clone, Copy)]
pub enum Ending {
    Answered,
    /// A command never gets its output.
    Hung,
    /// It waits for its sub-agents for ever.
    Waiting,
}

/// When a session has gone on for long enough.
#[derive(Clone, Copy)]
pub enum Length {
    Lines(usize),
    Bytes(usize),
}

/// One session that is being written.
pub struct Rollout {
    pub id: String,
    pub era: Era,
    /// The session that began this one, if it is a sub-agent.
    pub parent: Option<String>,
    dice: Dice,
    began: Time,
    now: Time,
    relative_path: PathBuf,
    cwd: String,
    turn_id: String,
    is_on_windows: bool,
    /// The language of its prompts and answers.
    language: Text,
    /// What each of its headers holds.
    instructions: &'static str,
    commands: Vec<String>,
    tokens: usize,
    /// What is not written to the file yet.
    pending: String,
    lines: usize,
    bytes: usize,
}

impl Rollout {
    /// The session with this number. It begins ten minutes after the one before.
    pub fn new(number: u64) -> Self {
        let mut dice = Dice::new(number);
        let script = Script::at(number * 600);
        let era = match dice.below(100) {
            0..5 => Era::Bare,
            5..19 => Era::Unmarked,
            19..90 => Era::Marked,
            _ => Era::Cells,
        };
        Self {
            era,
            parent: None,
            began: script.began,
            now: script.began,
            relative_path: script.path_in(Path::new("")),
            id: script.id,
            cwd: fill("/home/dev/@", &mut dice),
            turn_id: String::new(),
            is_on_windows: dice.percent(60),
            language: dice.pick(&[Text::Prose, Text::Prose, Text::ChineseProse]),
            instructions: Text::Prose.take(12_000 + dice.below(10_000), &mut dice),
            commands: Vec::new(),
            tokens: 0,
            pending: String::new(),
            lines: 0,
            bytes: 0,
            dice,
        }
    }

    pub fn of_era(number: u64, era: Era) -> Self {
        Self {
            era,
            ..Self::new(number)
        }
    }

    pub fn path_in(&self, home: &Path) -> PathBuf {
        home.join(&self.relative_path)
    }

    pub fn write(mut self, path: &Path, length: Length, ending: Ending) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = BufWriter::new(File::create(path).unwrap());
        let repeats_its_header = self.era >= Era::Marked && self.dice.percent(45);
        self.header();
        loop {
            self.begin_turn();
            for _ in 0..self.dice.draw(RESPONSES) {
                if !self.has_reached(length) {
                    self.respond_with_calls();
                }
            }
            if self.has_reached(length) {
                break;
            }
            self.end_turn();
            file.write_all(self.pending.as_bytes()).unwrap();
            self.pending.clear();
            self.pass(Spread(
                [5, 20, 40, 90, 200, 600, 3000, 9000].map(|s| s * 1000),
            ));
            if repeats_its_header {
                self.header();
            }
        }
        match ending {
            Ending::Answered => self.end_turn(),
            Ending::Hung => self.leave_a_command_open(),
            Ending::Waiting => self.wait_for_agents(),
        }
        file.write_all(self.pending.as_bytes()).unwrap();
        file.flush().unwrap();
    }

    fn has_reached(&self, length: Length) -> bool {
        match length {
            Length::Lines(lines) => self.lines >= lines,
            Length::Bytes(bytes) => self.bytes >= bytes,
        }
    }

    /// Lets some milliseconds pass.
    fn pass(&mut self, millis: Spread) {
        self.now = self.now + Duration::from_millis(self.dice.draw(millis) as u64);
    }

    fn text(&mut self, kind: Text, length: Spread) -> &'static str {
        kind.take(self.dice.draw(length), &mut self.dice)
    }

    fn begin_turn(&mut self) {
        let is_first = self.turn_id.is_empty();
        self.turn_id = uuid(self.now, 1);
        self.turn_started();
        if is_first || self.dice.percent(12) {
            self.preamble();
        }
        self.settings();
        self.prompt();
    }

    fn begin_response(&mut self) {
        if self.era == Era::Unmarked {
            self.settings();
            self.token_count();
        }
        self.pass(SILENCE);
        if self.dice.percent(82) {
            self.reasoning();
        }
    }

    fn respond_with_calls(&mut self) {
        self.begin_response();
        if self.era >= Era::Marked && self.dice.percent(70) {
            self.commentary();
        }
        self.call_tools();
        if self.tokens > 220_000 {
            self.compaction();
        }
    }

    fn end_turn(&mut self) {
        if self.era > Era::Bare && self.dice.percent(5) {
            return self.interrupt();
        }
        self.begin_response();
        self.answer();
    }
}
