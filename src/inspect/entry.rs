//! One file of a catalog, and what a glance at its start or its end tells.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;

use super::load::{self, Reading};
use crate::agents::{Agent, FileName};
use crate::diagnosis::ComparedSettings;
use crate::jsonl::{self, LogFile};
use crate::model::{Body, Client, Detail, Header, Record, Source};
use crate::util::time::Time;

/// A file that may be a session's log.
#[derive(Debug)]
pub struct Entry {
    pub path: PathBuf,
    /// Whether its session has gone on in another file.
    pub is_superseded: bool,
    pub(super) agent: &'static dyn Agent,
    pub(super) identity: OnceLock<Option<Identity>>,
    /// Its settings if its last turn completed, and else `None`.
    pub(super) completed_with: OnceLock<Option<Box<ComparedSettings>>>,
}

/// The part of a header that relates a session to others.
#[derive(Clone, Debug)]
pub struct Identity {
    pub id: Option<String>,
    pub parent: Option<String>,
    pub originator: Option<String>,
    pub source: Source,
    pub client: Client,
    pub started_at: Option<Time>,
}

/// How a file ends.
#[derive(Clone, Copy, Debug)]
pub struct FileEnd {
    pub at: Option<Time>,
    /// Whether its last record ends a turn with an answer.
    pub is_answered: bool,
}

impl Identity {
    fn of(header: &Header) -> Self {
        Self {
            id: header.id.clone(),
            parent: header.parent.clone(),
            originator: header.originator.clone(),
            source: header.source,
            client: header.client,
            started_at: header.started_at,
        }
    }
}

impl Entry {
    pub fn new(agent: &'static dyn Agent, path: PathBuf) -> Self {
        Self {
            path,
            is_superseded: false,
            agent,
            identity: OnceLock::new(),
            completed_with: OnceLock::new(),
        }
    }

    /// What its name says, if the agent chose that.
    pub fn name(&self) -> Option<FileName<'_>> {
        self.agent.read_name(&self.path)
    }

    fn open(&self) -> Result<LogFile> {
        LogFile::open(&self.path, self.agent)
    }

    pub(super) fn read_header(&self) -> Result<Option<Header>> {
        load::read_header(&self.open()?)
    }

    /// `None` for a file that has no header, or cannot be read.
    pub fn identity(&self) -> Option<&Identity> {
        self.identity
            .get_or_init(|| self.read_header().ok()?.as_ref().map(Identity::of))
            .as_ref()
    }

    /// Its identity, if that was read already.
    pub fn known_identity(&self) -> Option<&Identity> {
        self.identity.get()?.as_ref()
    }

    /// Takes in its header, which saves reading that again.
    pub fn remember(&self, header: Option<&Header>) {
        self.identity.get_or_init(|| header.map(Identity::of));
    }

    /// The id of its session, from its name or else from its header.
    pub fn id(&self) -> Option<&str> {
        self.name()
            .and_then(|name| name.session_id)
            .or_else(|| self.identity()?.id.as_deref())
    }

    pub fn is_subagent(&self) -> bool {
        self.identity()
            .is_some_and(|identity| identity.source.is_subagent())
    }

    /// The id of its first turn.
    pub(super) fn first_turn_id(&self) -> Option<String> {
        let id = |record: Record<'_>| match record.body {
            Body::TurnStarted { id } => id,
            _ => None,
        };
        self.open().ok()?.find_at_start(1 << 20, id).ok()?
    }

    pub fn end(&self, reading: Reading) -> Result<FileEnd> {
        let file = self.open()?;
        let end_of = |record: Record<'_>| FileEnd {
            at: record.mark.at,
            is_answered: matches!(
                record.body,
                Body::TurnCompleted {
                    message: Some(_),
                    error: None,
                    ..
                }
            ),
        };
        let is_plain = (!jsonl::is_compressed(&self.path) && file.ends_with_a_line()?)
            || file.is_seekable()?;
        let found = if is_plain {
            file.last_record(|record| {
                (record.mark.at.is_some() || record.detail == Detail::Items).then(|| end_of(record))
            })?
        } else {
            None
        };
        Ok(match found {
            Some(end) if end.at.is_some() => end,
            // A log of bare items has a time only in its header.
            Some(end) => FileEnd {
                at: self.identity().and_then(|identity| identity.started_at),
                ..end
            },
            None => FileEnd {
                at: load::load(&self.path, &[], reading, &mut ())?
                    .session
                    .last_at,
                is_answered: false,
            },
        })
    }
}
