//! What `run` and `check` need to know to launch an agent without a terminal.

use std::ffi::OsString;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::options::Offered;
use crate::model::{Bounds, Console, Role};
use crate::util::sentence::Sentence;
use crate::util::time::Time;

/// How one agent is launched.
pub trait Launcher {
    /// The name of its program.
    fn program_name(&self) -> &'static str;

    /// The arguments that make it list its options.
    fn help_arguments(&self) -> &'static [&'static str];

    /// The options to assume of a version that lists none. If it lacks one, it refuses to start,
    /// which is safe.
    fn usual_options(&self) -> Offered;

    /// Whether its exit code says if the work was done.
    fn exit_code_tells(&self) -> bool;

    /// Its names for the sandbox and the approval policy of a role.
    fn pins(&self, role: Role) -> Pins;

    /// Takes the user's arguments apart. It fails on one that would undo the role, or move the work
    /// out of reach.
    fn command_line(&self, order: Order) -> Result<Box<dyn CommandLine>>;
}

/// The policies of a role, by an agent's names for them.
#[derive(Clone, Copy, Debug)]
pub struct Pins {
    pub sandbox: Option<&'static str>,
    pub approval_policy: &'static str,
    /// The only tools that the model may be offered, where the role rests on that.
    pub tools: Option<&'static [&'static str]>,
    /// Whether what the agent announces as it starts is what is in force.
    pub is_announced_truly: bool,
}

/// What the user asks of a launch.
#[derive(Clone, Debug)]
pub struct Order {
    pub role: Role,
    /// The user's own arguments for the agent.
    pub arguments: Vec<String>,
    /// All arguments of an earlier launch, whose choices hold where `arguments` makes no other.
    pub earlier_arguments: Vec<String>,
    /// Whether the role was derived from a session, which must not lose a restraint by it.
    pub is_role_inherited: bool,
    pub home: PathBuf,
    pub offered: Offered,
    pub runs_hooks: bool,
    /// Whether saved rules may let commands out of the role's sandbox.
    pub accepts_rules: bool,
}

/// The user's arguments for one agent, taken apart.
pub trait CommandLine: Debug {
    fn wishes(&self) -> &Wishes;

    /// The launch at this place. It fails where the role cannot be held there.
    fn launch(&self, place: &Place<'_>) -> Result<LaunchWords>;

    /// A reader for the console of a launch that is given this prompt.
    fn console(&self, prompt: &[u8]) -> Box<dyn ConsoleReader>;

    /// What makes the stdout of several launches read as that of one, in the form that was asked for.
    fn splicer(&self) -> Box<dyn Splicer>;
}

/// What the user's arguments ask for that bears on more than the agent.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    pub prompt: Option<String>,
    /// Whether the agent refuses to start without a prompt.
    pub needs_prompt: bool,
    pub folder: Option<PathBuf>,
    pub history: Option<History>,
    /// Whether the agent is to keep no log.
    pub is_ephemeral: bool,
    /// Whether the work is a review of the agent's own making, which cannot be taken up again.
    pub is_review: bool,
    /// Whether stdout has to be put into another form than the agent is told to print.
    pub is_translated: bool,
    /// The file that the agent is to write its answer to.
    pub answer_file: Option<PathBuf>,
}

/// An earlier session that a launch is to build on.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// `None` means the latest.
    pub name: Option<String>,
    /// Whether the latest may be one of another folder.
    pub of_any_folder: bool,
    /// Whether the launch begins a session of its own, with a copy of that one.
    pub is_fork: bool,
}

/// Where one launch works.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub folder: &'a Path,
    /// Whether the folder is another than the caller's may be.
    pub is_chosen: bool,
    /// The id of the session that [`Wishes::history`] means.
    pub session: Option<&'a str>,
    /// Present if the launch goes on with that session as it was, whatever the arguments ask for.
    pub kept: Option<&'a Kept>,
    pub has_prompt: bool,
}

/// What a session keeps when it goes on. Left to itself, an agent may take the configured values.
#[derive(Clone, Debug, Default)]
pub struct Kept {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub provider: Option<String>,
    pub bounds: Option<Bounds>,
}

/// What an agent is started with. The prompt goes to its standard input, where it arrives intact
/// on every system.
#[derive(Clone, Debug, Default)]
pub struct LaunchWords {
    pub arguments: Vec<String>,
    /// The variables to set, or with `None` to remove.
    pub environment: Vec<(&'static str, Option<OsString>)>,
    pub warnings: Vec<Sentence>,
}

/// Reads the standard streams of one launch.
pub trait ConsoleReader: Send {
    fn read_stdout(&mut self, line: &str, at: Time);

    fn read_stderr(&mut self, line: &str, at: Time);

    fn console(&self) -> &Console;

    /// Lines in the form of the agent's log, which say what its console has shown since the last call.
    fn take_echo(&mut self, now: Time) -> Vec<u8>;

    /// What stdout lacks of an answer that the agent would have handed over as it exited.
    fn undelivered(&self, answer: &str) -> Option<String>;
}

/// Makes the stdout of several launches read as that of one.
pub trait Splicer: Send {
    /// What becomes of one line, which has its newline if it is whole.
    fn pass(&mut self, line: Vec<u8>) -> Passage;

    /// Takes in that another launch follows, and returns the lines that close what this one left open.
    fn seam(&mut self) -> Vec<u8>;
}

/// What becomes of a line of stdout.
#[derive(Debug, PartialEq, Eq)]
pub enum Passage {
    Now(Vec<u8>),
    /// It is dropped if it is among the last lines of a launch that another follows.
    UnlessRetried(Vec<u8>),
    /// The same, and it takes the place of what is held back so far.
    Outcome(Vec<u8>),
    Never,
}

/// The splicer for a stdout that holds nothing but the outcome.
pub struct LastLaunchOnly;

impl Splicer for LastLaunchOnly {
    fn pass(&mut self, line: Vec<u8>) -> Passage {
        Passage::UnlessRetried(line)
    }

    fn seam(&mut self) -> Vec<u8> {
        Vec::new()
    }
}
