//! Seeing and ending process trees, and what else differs between systems.
//! One file a system, behind this one interface.
//!
//! This is the only home of `cfg(os)`, and it knows nothing of any agent.

mod branch;
mod guard;
mod map;
mod outputs;
pub mod parallel;
#[cfg(not(target_os = "linux"))]
mod sysinfo_table;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
#[cfg_attr(target_os = "linux", path = "linux_outputs.rs")]
#[cfg_attr(not(target_os = "linux"), path = "sysinfo_outputs.rs")]
mod system_outputs;
pub mod tracker;
#[cfg_attr(unix, path = "unix_tree.rs")]
#[cfg_attr(windows, path = "windows_tree.rs")]
mod tree;

#[cfg_attr(unix, path = "unix_files.rs")]
#[cfg_attr(windows, path = "windows_files.rs")]
mod files;
#[cfg(unix)]
mod unix_keeper;
#[cfg(unix)]
mod unix_maps;
mod user_shell;
#[cfg(windows)]
mod windows_arguments;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

pub use branch::end_branch;
pub use files::{SQLITE_VFS_WITHOUT_LOCKS, create_private_folder, open_without_blocking, read_at};
pub use guard::{Guard, Side, Spawned, Stop, Waker};
pub use map::Map;
pub use outputs::{Connection, OpenFile, Outputs, Written};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use system::{
    CAN_ASK_EVERY_PROCESS, START_TIME_GRAIN, add_details, is_alive, table, terminal_of,
    written_files,
};
pub use system_outputs::{StreamWatch, connections, outputs};
pub use tree::{Tree, enter_guard};
pub use user_shell::{Shell, in_system_shell};

use crate::util::time::Time;

/// Whether hangpoint itself runs on Windows.
pub const IS_WINDOWS: bool = cfg!(windows);

/// Whether the system tells which streams a process writes to, and counts what its children wrote.
pub const SHOWS_STREAMS: bool = cfg!(target_os = "linux");

/// The folder of a program's configuration for all users: below `/etc`, or below `%ProgramData%`.
pub fn system_config_folder(on_unix: &str, on_windows: &str) -> PathBuf {
    if IS_WINDOWS {
        PathBuf::from(std::env::var_os("ProgramData").unwrap_or(r"C:\ProgramData".into()))
            .join(on_windows)
    } else {
        PathBuf::from("/etc").join(on_unix)
    }
}

/// The folder of an administrator's settings: below `/etc`, or where the system keeps applications' files.
pub fn managed_folder(on_linux: &str, elsewhere: &str) -> PathBuf {
    if IS_WINDOWS {
        PathBuf::from(std::env::var_os("ProgramFiles").unwrap_or(r"C:\Program Files".into()))
            .join(elsewhere)
    } else if cfg!(target_os = "macos") {
        PathBuf::from("/Library/Application Support").join(elsewhere)
    } else {
        PathBuf::from("/etc").join(on_linux)
    }
}

/// Whether this process runs as Unix's root.
pub fn is_root() -> bool {
    #[cfg(unix)]
    return rustix::process::getuid().is_root();
    #[cfg(not(unix))]
    false
}

/// How long the end of a tree may take before what is left is reported.
const SWEEP_LIMIT: Duration = Duration::from_secs(1);

/// How often [`is_alive`] may be asked without showing in the CPU time.
pub const LIFE_SIGN_INTERVAL: Duration =
    Duration::from_millis(if cfg!(windows) { 3000 } else { 200 });

/// How a process is ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Force {
    /// It may clean up first.
    Ask,
    Kill,
}

/// A process as it was seen at one moment.
#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    pub parent: Option<u32>,
    /// Its Unix session.
    pub session: Option<u32>,
    pub name: String,
    pub started: Time,
    pub cpu: Duration,
    pub activity: Activity,
    /// A count that grows whenever one of its children ends, where the system has one.
    pub work_of_ended_children: u64,
    // The rest is filled in by `add_details`, where the system and the permissions allow.
    pub arguments: Vec<String>,
    pub environment: Option<Vec<OsString>>,
    pub cwd: Option<PathBuf>,
    pub stdin: Option<PathBuf>,
    /// How many bytes it has written, on the systems that show no more than that.
    #[cfg(not(target_os = "linux"))]
    written: u64,
}

/// What a process is doing.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Activity {
    Asleep,
    Spinning,
    ReadingTerminal,
    ReadingStdin,
    Stopped,
}

impl Process {
    pub fn new(pid: u32, name: String, started: Time) -> Self {
        Self {
            pid,
            parent: None,
            session: None,
            name,
            started,
            cpu: Duration::ZERO,
            activity: Activity::Asleep,
            work_of_ended_children: 0,
            arguments: Vec::new(),
            environment: None,
            cwd: None,
            stdin: None,
            #[cfg(not(target_os = "linux"))]
            written: 0,
        }
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.iter().flatten().find_map(|entry| {
            let (key, value) = entry.to_str()?.split_once('=')?;
            (key == name || (IS_WINDOWS && key.eq_ignore_ascii_case(name))).then_some(value)
        })
    }

    pub fn command_line(&self) -> String {
        if self.arguments.is_empty() {
            self.name.clone()
        } else {
            self.arguments.join(" ")
        }
    }

    /// Its command line, without the values of its variables that are named like a credential.
    pub fn command_line_without_secrets(&self) -> String {
        let variables = self
            .environment
            .iter()
            .flatten()
            .filter_map(|entry| entry.to_str()?.split_once('='));
        let secrets = variables.filter(|(name, value)| {
            value.len() >= 8
                && ["TOKEN", "KEY", "SECRET", "PASSWORD"]
                    .iter()
                    .any(|end| name.ends_with(end))
        });
        secrets.fold(self.command_line(), |line, (name, value)| {
            line.replace(value, &format!("${name}"))
        })
    }
}

/// `root` and its descendants among `all`, each after its parent.
pub fn with_descendants<'a>(root: &'a Process, all: &'a [Process]) -> Vec<&'a Process> {
    let mut children: HashMap<u32, Vec<&Process>> = HashMap::new();
    for process in all.iter().filter(|process| process.pid != root.pid) {
        children
            .entry(process.parent.unwrap_or_default())
            .or_default()
            .push(process);
    }
    let (mut found, mut stack) = (Vec::new(), vec![root]);
    while let Some(parent) = stack.pop() {
        found.push(parent);
        // Windows keeps a dead parent's id, which a younger stranger may have taken since.
        let is_own = |child: &&Process| child.started + Duration::from_millis(20) >= parent.started;
        stack.extend(
            children
                .remove(&parent.pid)
                .into_iter()
                .flatten()
                .filter(is_own)
                .rev(),
        );
    }
    found
}

/// Files that processes hold open for writing.
#[derive(Debug, Default)]
pub struct WrittenFiles {
    pub files: Vec<WrittenFile>,
    /// The processes that could not be looked into.
    pub denied: Vec<u32>,
}

#[derive(Debug)]
pub struct WrittenFile {
    pub pid: u32,
    /// As the process knows it, which may be in another mount namespace.
    pub path: PathBuf,
    /// A path that leads to the same file from here.
    pub reachable_at: PathBuf,
}
