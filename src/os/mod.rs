//! Seeing and ending process trees, and what else differs between systems.
//! One file a system, behind this one interface.
//!
//! This is the only home of `cfg(os)`, and it knows nothing of any agent.

mod map;
#[cfg(not(target_os = "linux"))]
mod sysinfo_table;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
pub mod tracker;
#[cfg_attr(unix, path = "unix_tree.rs")]
#[cfg_attr(windows, path = "windows_tree.rs")]
mod tree;

#[cfg_attr(unix, path = "unix_files.rs")]
#[cfg_attr(windows, path = "windows_files.rs")]
mod files;
#[cfg(unix)]
mod unix_keeper;
mod user_shell;
#[cfg(windows)]
mod windows_arguments;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ChildStderr, ChildStdin, ChildStdout};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

pub use files::{
    SQLITE_VFS_WITHOUT_LOCKS, create_private_folder, open_without_blocking, read_at,
    room_for_threads,
};
pub use map::Map;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use system::{
    CAN_ASK_EVERY_PROCESS, START_TIME_GRAIN, add_details, is_alive, table, written_files,
};
pub use tree::{Tree, enter_guard};
pub use user_shell::Shell;

use crate::util::time::Time;

/// Whether hangpoint itself runs on Windows.
pub const IS_WINDOWS: bool = cfg!(windows);

/// How long the end of a tree may take before what is left is reported.
const SWEEP_LIMIT: Duration = Duration::from_secs(1);

/// How often [`is_alive`] may be asked without showing in the CPU time.
pub const LIFE_SIGN_INTERVAL: Duration =
    Duration::from_millis(if cfg!(windows) { 3000 } else { 200 });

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
    // The rest is filled in by `add_details`, where the system and the permissions allow.
    pub arguments: Vec<String>,
    pub environment: Option<Vec<OsString>>,
    pub cwd: Option<PathBuf>,
    pub stdin: Option<PathBuf>,
    /// How many bytes it has written. On macOS, only those to a disk count.
    pub written: u64,
    /// When that was last seen to grow, by someone who has looked more than once.
    pub last_write: Option<Time>,
}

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
            arguments: Vec::new(),
            environment: None,
            cwd: None,
            stdin: None,
            written: 0,
            last_write: None,
        }
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.iter().flatten().find_map(|entry| {
            let (key, value) = entry.to_str()?.split_once('=')?;
            (key == name || cfg!(windows) && key.eq_ignore_ascii_case(name)).then_some(value)
        })
    }

    pub fn command_line(&self) -> String {
        if self.arguments.is_empty() {
            self.name.clone()
        } else {
            self.arguments.join(" ")
        }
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

/// Which side of the guard this process is on.
pub enum Entry {
    /// This process does the work, and may start trees.
    Inside(Guard),
    /// The work was done in a process of its own, which exited with this code.
    Done(u8),
}

/// The right to start a [`Tree`], and the source of the events that should end it.
pub struct Guard {
    sender: Sender<Option<Stop>>,
    receiver: Receiver<Option<Stop>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Ctrl-C, SIGTERM or a hang-up, by its Unix number.
    Signal(u8),
    /// The process that the caller started was killed outright.
    Killed,
}

impl Stop {
    /// As a shell reports a death by this signal.
    pub fn exit_code(self) -> i32 {
        128 + if let Self::Signal(signal) = self {
            signal.into()
        } else {
            9
        }
    }
}

/// Ends a [`Guard::wait`] early, from any thread.
#[derive(Clone)]
pub struct Waker(Sender<Option<Stop>>);

impl Guard {
    fn new() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { sender, receiver }
    }

    pub fn waker(&self) -> Waker {
        Waker(self.sender.clone())
    }

    /// Sleeps until a child exits, a waker is used or `limit` has passed.
    pub fn wait(&self, limit: Duration) -> Option<Stop> {
        let first = self.receiver.recv_timeout(limit).ok()?;
        first.or_else(|| self.receiver.try_iter().flatten().next())
    }
}

impl Waker {
    pub fn wake(&self) {
        self.send(None);
    }

    fn send(&self, stop: Option<Stop>) {
        // Fails only once the guard is gone, and nobody waits.
        let _ = self.0.send(stop);
    }
}

/// A child of a [`Tree`], with all three of its streams piped.
pub struct Spawned {
    pub pid: u32,
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Spawned {
    fn pipe(command: &mut std::process::Command) -> &mut std::process::Command {
        command
            .stdin(std::process::Stdio::piped())
            .stdout(std::process::Stdio::piped())
            .stderr(std::process::Stdio::piped())
    }

    fn take(child: &mut std::process::Child) -> Self {
        let piped = "`pipe` has set all three streams";
        Self {
            pid: child.id(),
            stdin: child.stdin.take().expect(piped),
            stdout: child.stdout.take().expect(piped),
            stderr: child.stderr.take().expect(piped),
        }
    }
}
