//! All that a diagnosis is made from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::FixedOffset;

use super::{AgentKnowledge, Signs};
use crate::jsonl::Reader;
use crate::model::{Approver, Config, Console, Header, Pause, Requests, Settings};
use crate::os::Process;
use crate::session::Session;
use crate::util::time::Time;

/// A session's log as far as it was read, with those of its sub-agents.
#[derive(Debug)]
pub struct Log {
    /// The file that the session goes on in. `None` for a stream.
    pub path: Option<PathBuf>,
    /// The files that it was in before, where it was reverted.
    pub earlier_files: Vec<EarlierFile>,
    pub session: Session,
    /// The offset at which the fold began.
    pub from: u64,
    /// Where the fold stands now, and the damage that it met.
    pub reader: Reader,
    /// Whether the settings are the file's first, because no later ones were within reach.
    pub settings_are_distant: bool,
    /// The time zone of the agent's machine, where the file's name shows it.
    pub zone: Option<FixedOffset>,
    /// What the agent's debug log says of the current wait.
    pub requests: Option<Requests>,
    pub children: Vec<Log>,
    pub unreadable_children: Vec<UnreadableChild>,
}

/// A file that a session has left for another.
#[derive(Clone, Debug)]
pub struct EarlierFile {
    pub path: PathBuf,
    /// The offset of its first byte within the session.
    pub base: u64,
}

/// A file that is, or may be, the log of a session's child, and that could not be read.
#[derive(Clone, Debug)]
pub struct UnreadableChild {
    /// The session's id, going by the file's name.
    pub id: Option<String>,
    /// The file and the cause.
    pub problem: String,
}

impl Log {
    pub fn new(session: Session, reader: Reader) -> Self {
        Self {
            path: None,
            earlier_files: Vec::new(),
            session,
            from: 0,
            reader,
            settings_are_distant: false,
            zone: None,
            requests: None,
            children: Vec::new(),
            unreadable_children: Vec::new(),
        }
    }

    pub fn header(&self) -> Option<&Header> {
        self.session.header()
    }

    /// The latest settings. A session that only ran a review has none, and its child has.
    pub fn settings(&self) -> Option<&Arc<Settings>> {
        self.family()
            .find_map(|member| member.session.settings.as_ref())
    }

    /// Whether it has called on sub-agents or a review, or has its approvals reviewed, as far as is known.
    pub fn may_have_children(&self) -> bool {
        self.session.has_delegated
            || self.from > 0
            || self
                .settings()
                .is_some_and(|settings| settings.approver == Approver::Model)
    }

    /// The folder that the session works in.
    pub fn cwd(&self) -> Option<&str> {
        let latest = self.settings().and_then(|settings| settings.cwd.as_deref());
        latest.or_else(|| self.header()?.cwd.as_deref())
    }

    /// The offset of the next byte to be read.
    pub fn end(&self) -> u64 {
        self.reader.base + self.reader.offset
    }

    /// The file that holds the byte at an offset of the session, and the offset in that file.
    pub fn place(&self, offset: u64) -> (Option<&Path>, u64) {
        if offset >= self.reader.base {
            return (self.path.as_deref(), offset - self.reader.base);
        }
        match self.earlier_files.iter().rfind(|file| file.base <= offset) {
            Some(file) => (Some(&file.path), offset - file.base),
            None => (None, offset),
        }
    }

    /// This log and all below it, each before its children.
    pub fn family(&self) -> impl Iterator<Item = &Self> {
        let mut next = Some(self);
        let mut later = Vec::new();
        std::iter::from_fn(move || {
            let log = next.take().or_else(|| later.pop())?;
            later.extend(log.children.iter().rev());
            Some(log)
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
    pub agent: &'static dyn AgentKnowledge,
    pub now: Time,
    pub writer: Writer,
    /// The configuration of the home that the session lies in.
    pub config: Option<Arc<Config>>,
    /// What the agent has said, under `hangpoint run`.
    pub console: Option<Console>,
    /// When that last showed progress.
    pub console_progress: Option<Time>,
    /// The stretches of time in which the agent could not work, in order.
    pub pauses: Vec<Pause>,
}

impl Evidence {
    /// Evidence with no configuration and no console.
    pub fn new(agent: &'static dyn AgentKnowledge, now: Time, writer: Writer) -> Self {
        Self {
            agent,
            now,
            writer,
            config: None,
            console: None,
            console_progress: None,
            pauses: Vec::new(),
        }
    }

    /// The agent's processes, where they were looked at.
    pub fn live(&self) -> Option<&Live> {
        match &self.writer {
            Writer::Alive(live) => live.as_deref(),
            _ => None,
        }
    }

    pub fn live_mut(&mut self) -> Option<&mut Live> {
        match &mut self.writer {
            Writer::Alive(live) => live.as_deref_mut(),
            _ => None,
        }
    }
}

/// Whether anything is writing the log.
#[derive(Clone, Debug)]
pub enum Writer {
    Gone,
    /// The one that wrote it is gone. Another has opened the session, and has not begun a turn.
    Replaced,
    /// An agent runs that this user may not look into.
    Unknown,
    /// It is alive. These are its processes, where they say something about this session.
    Alive(Option<Box<Live>>),
}

/// An agent's process and what runs under it.
#[derive(Clone, Debug)]
pub struct Live {
    pub agent: Process,
    /// Its descendants, and orphans that were.
    pub others: Vec<Process>,
    /// Whether it also serves sessions that are not of this family.
    pub is_shared: bool,
    /// What they have been seen to do, if anybody has watched them.
    pub signs: Option<Signs>,
}

impl Live {
    /// The roots of its branches: its children, and orphans.
    pub fn roots(&self) -> impl Iterator<Item = &Process> {
        let is_root = |process: &&Process| {
            self.others
                .iter()
                .all(|other| Some(other.pid) != process.parent)
        };
        self.others.iter().filter(is_root)
    }
}
