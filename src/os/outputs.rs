//! What a process writes to, and what reaches it over the network.

use std::path::PathBuf;
use std::time::Duration;

/// Where one process writes, and how much it has.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub written: Written,
    /// Its standard output and error, where those are pipes, sockets or terminals.
    pub streams: Vec<OpenFile>,
    /// The regular files that it holds open for writing.
    pub files: Vec<OpenFile>,
}

/// How many bytes a process has written, as far as the system counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Written {
    /// By itself, to anything.
    pub own: u64,
    /// In how many calls.
    pub own_calls: u64,
    /// By itself and by its children that have ended, to anything.
    pub with_children: u64,
    /// By itself and by those children, to a disk.
    pub to_disk: u64,
}

/// Something that a process holds open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenFile {
    /// As the process knows it, which may be in another mount namespace. A pipe has a name such as
    /// `pipe:[4711]`.
    pub path: PathBuf,
    /// A path that leads to the same thing from here.
    pub reachable_at: PathBuf,
}

/// One TCP connection.
#[derive(Clone, Copy, Debug)]
pub struct Connection {
    pub id: u64,
    pub sent: u64,
    pub received: u64,
    /// The time since data last came.
    pub silent_for: Duration,
}
