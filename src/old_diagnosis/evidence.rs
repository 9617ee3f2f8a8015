//! All that a diagnosis is made from.

use std::path::PathBuf;
use std::sync::Arc;

use super::Patience;
use crate::codex::config::Config;
use crate::codex::console::Console;
use crate::codex::debug_log::Requests;
use crate::old_session::Session;
use crate::os::Process;
use crate::rollout::{Header, Reader};
use crate::util::time::Time;

/// A rollout as far as it was read, with those of its sub-agents.
#[derive(Debug)]
pub struct Log {
    pub path: Option<PathBuf>,
    pub session: Session,
    /// Where the fold began.
    pub from: u64,
    /// Where it stands now, and the damage that it met.
    pub reader: Reader,
    /// Whether the policy is the file's first, because no later one was within reach.
    pub context_is_distant: bool,
    /// What Codex's debug log says of the current wait.
    pub requests: Option<Requests>,
    pub children: Vec<Log>,
}

impl Log {
    pub fn new(path: Option<PathBuf>, session: Session, from: u64, reader: Reader) -> Self {
        Self {
            path,
            session,
            from,
            reader,
            context_is_distant: false,
            requests: None,
            children: Vec::new(),
        }
    }

    pub fn header(&self) -> Option<&Header> {
        self.session.header.as_ref()
    }

    /// This log and all below it, each before its children.
    pub fn family(&self) -> impl Iterator<Item = &Self> {
        let (mut first, mut stack) = (Some(self), Vec::new());
        std::iter::from_fn(move || {
            first
                .take()
                .or_else(|| stack.pop())
                .inspect(|log| stack.extend(log.children.iter().rev()))
        })
    }
}

/// Takes one step of a recursion over a family, which may be deeper than the stack.
pub fn with_room<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, step)
}

/// What is known besides the log.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub now: Time,
    pub patience: Patience,
    pub writer: Writer,
    /// Only of the home that the session lies in.
    pub config: Option<Arc<Config>>,
    /// Only under `hangpoint run`.
    pub console: Option<Console>,
}

impl Evidence {
    /// With no configuration and no console.
    pub fn new(now: Time, patience: Patience, writer: Writer) -> Self {
        Self {
            now,
            patience,
            writer,
            config: None,
            console: None,
        }
    }
}

/// Whether anything is writing the log.
#[derive(Clone, Debug)]
pub enum Writer {
    Gone,
    /// A Codex runs that this user may not look into.
    Unknown,
    /// With its processes, where they were looked at and say something about this session.
    Alive(Option<Box<Live>>),
}

/// A Codex process and what runs under it.
#[derive(Clone, Debug)]
pub struct Live {
    pub codex: Process,
    /// Its descendants, and orphans that were.
    pub others: Vec<Process>,
    /// Whether it also serves sessions that are not of this family.
    pub shared: bool,
}
