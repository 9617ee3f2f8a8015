//! macOS and Windows: of what a process writes, they show one counter.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Connection, IS_WINDOWS, OpenFile, Outputs, Process, Written};

/// It is never `None` here, as it can be on Linux.
pub fn outputs(process: &Process) -> Option<Outputs> {
    // Windows counts every write, and macOS only those to a disk.
    let mut written = Written::default();
    if IS_WINDOWS {
        written.own = process.written;
    } else {
        written.to_disk = process.written;
    }
    Some(Outputs {
        written,
        ..Outputs::default()
    })
}

/// These systems cannot tell which stream was written to.
#[derive(Debug)]
pub enum StreamWatch {}

impl StreamWatch {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn renew<'a>(&mut self, _: impl Iterator<Item = &'a OpenFile>) -> HashSet<PathBuf> {
        match *self {}
    }
}

pub fn connections(_: u32) -> Option<Vec<Connection>> {
    None
}
