//! The agents that hangpoint knows, each behind one [`Agent`].

pub mod claude;
pub mod codex;
mod homes;
pub mod launch;
pub mod loopback;
pub mod options;
pub mod program;
pub mod rehearsal;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::NaiveDateTime;

use crate::contract::{AgentId, SessionInfo};
use crate::diagnosis::AgentKnowledge;
use crate::model::{Config, Header, Presence, Record, Requests, Settings};
use crate::os::Process;
use crate::util::time::Time;

/// Every agent that hangpoint knows.
pub const ALL: [&dyn Agent; 2] = [&codex::Codex, &claude::Claude];

/// The agent with this name in the JSON.
pub fn by_id(id: AgentId) -> &'static dyn Agent {
    match id {
        AgentId::Codex => &codex::Codex,
        AgentId::Claude => &claude::Claude,
    }
}

/// Finds which log each of these processes of one home works on.
pub type Claims = fn(&Path, &[Process]) -> Vec<(u32, PathBuf)>;

/// Where one agent keeps its files, and how to tell its processes.
pub trait Agent: AgentKnowledge + launch::Launcher + rehearsal::Rehearser {
    /// Its home: the given one, or else the one that it would use.
    fn home(&self, given: Option<PathBuf>) -> Result<PathBuf>;

    /// The variable that names its home.
    fn home_variable(&self) -> &'static str;

    /// The folders of `home` that hold logs and exist.
    fn log_folders(&self, home: &Path) -> Vec<PathBuf>;

    /// The folders of `home` in which a session that begins in `cwd` about now is put.
    fn recent_folders(&self, home: &Path, cwd: &Path, now: Time) -> Vec<PathBuf>;

    /// The folders in which a sub-agent of this log's session is put that begins about now.
    fn folders_of_children(&self, log: &Path, now: Time) -> Vec<PathBuf>;

    /// How to find the logs of its processes, unless they simply hold them open.
    fn claims(&self) -> Option<Claims>;

    /// What it says of a session outside the log.
    fn presence(&self, home: &Path, session: &Header) -> Option<Presence>;

    /// The home that a log lies in, if it lies in one.
    fn home_of_log<'a>(&self, file: &'a Path) -> Option<&'a Path>;

    /// What a file's name says, if the agent chose that name.
    fn read_name<'a>(&self, file: &'a Path) -> Option<FileName<'a>>;

    /// Whether a file, which need not exist, is the agent's, going by the folders around it.
    fn owns_file(&self, file: &Path) -> bool;

    /// Whether such a file belongs to this home, which may still be empty.
    fn home_owns_file(&self, home: &Path, file: &Path) -> bool;

    /// The names that the sessions of a home were given, by their ids, where the logs do not hold them.
    fn titles(&self, home: &Path) -> HashMap<String, String>;

    /// What to tell a user where no session was found.
    fn no_sessions_hint(&self) -> &'static str;

    /// The configuration of an agent that has this home, works in `cwd` and was given these arguments.
    fn config(&self, home: &Path, cwd: Option<&Path>, arguments: &[String]) -> Config;

    /// What its debug log says of a session's requests since some time.
    fn requests(&self, home: &Path, session: &str, since: Time) -> Option<Requests>;

    fn skeleton_writer(&self) -> Box<dyn SkeletonWriter>;

    /// Whether a process is the agent itself, and not its launcher or one of its helpers.
    fn is_own_process(&self, process: &Process) -> bool;

    /// Whether one of its processes may hold sessions open that an earlier process wrote.
    fn opens_old_sessions(&self, process: &Process) -> bool;

    /// Whether one of its processes was told to do something that leaves no log here.
    fn keeps_no_log(&self, process: &Process) -> bool;

    /// The home that one of its processes uses, where that process's environment can be read.
    fn home_of_process(&self, process: &Process) -> Option<PathBuf>;

    /// What is known of a headless session that has no log.
    fn unlogged_session(&self, started_at: Time, cwd: Option<&Path>) -> SessionInfo;
}

/// What the name of a log's file says.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileName<'a> {
    pub session_id: Option<&'a str>,
    pub may_be_a_child: bool,
    /// Whether the session began in another file.
    pub is_continuation: bool,
    /// When the file was begun, by the clock of the agent's machine.
    pub local_time: Option<&'a str>,
}

impl FileName<'_> {
    pub fn begun_locally(&self) -> Option<NaiveDateTime> {
        NaiveDateTime::parse_from_str(self.local_time?, "%Y-%m-%dT%H-%M-%S").ok()
    }
}

/// Writes the lines of one session's skeleton: the same records, with no content.
pub trait SkeletonWriter: Send + Sync {
    fn line(&mut self, record: &Record<'_>) -> String;

    /// A line that stands in for a header which lies before the part that was read.
    fn header_line(&mut self, header: &Header) -> String;

    /// A line that stands in for settings which lie before the part that was read.
    fn settings_line(&mut self, settings: &Settings, at: Option<Time>) -> String;

    /// Lines that stand in for a turn's start and prompt which lie before the part that was read.
    fn turn_start_lines(&mut self, at: Option<Time>) -> Vec<String>;

    /// A line that holds what the agent has said outside its log, if its decoder reads one.
    fn presence_line(&mut self, _presence: Presence) -> Option<String> {
        None
    }

    /// The name of a child's skeleton, by which its parent's finds it.
    fn child_file_name(&mut self, header: &Header) -> String;

    /// The writer for a child, once all children have their file names.
    fn for_child(&self) -> Box<dyn SkeletonWriter>;
}
