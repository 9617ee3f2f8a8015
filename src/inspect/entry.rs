//! One file of a catalog, and what a glance at its start or its end tells.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::load::{self, Reading};
use crate::old_diagnosis::SessionInfo;
use crate::rollout::{Body, Header, Record, Rollout, Source, digest, find};
use crate::util::time::Time;

#[derive(Debug)]
pub struct Entry {
    pub path: PathBuf,
    identity: OnceLock<Option<Identity>>,
    /// Whether it was read for its parent, briefly and without an error.
    pub(super) is_adopted: AtomicBool,
    /// Its settings if it completed, and else `None`.
    pub(super) completed_with: OnceLock<Option<Arc<SessionInfo>>>,
}

/// What relates a session to others. One is kept for each file of a home, so names are digests.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    pub id: Name,
    pub parent: Name,
    pub originator: Name,
    pub source: Source,
    pub started_at: Option<Time>,
}

/// The digest of a name that may be unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name(u64);

/// How a file ends.
#[derive(Clone, Copy, Debug)]
pub struct Last {
    pub at: Option<Time>,
    /// Whether its last record ends a turn with an answer.
    pub is_answered: bool,
}

impl Name {
    pub const UNKNOWN: Self = Self(0);

    pub fn of(name: Option<&str>) -> Self {
        name.map_or(Self::UNKNOWN, |name| Self(digest::of(name)))
    }
}

impl Identity {
    pub fn of(header: &Header) -> Self {
        let [id, parent, originator] =
            [&header.id, &header.parent, &header.originator].map(|name| Name::of(name.as_deref()));
        Self {
            id,
            parent,
            originator,
            source: header.source,
            started_at: header.started_at,
        }
    }
}

impl Entry {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            identity: OnceLock::new(),
            is_adopted: AtomicBool::new(false),
            completed_with: OnceLock::new(),
        }
    }

    fn read_header(&self) -> Option<Header> {
        load::read_header(&Rollout::open(&self.path).ok()?).ok()?
    }

    /// `None` for a file without a header.
    pub fn identity(&self) -> Option<Identity> {
        *self
            .identity
            .get_or_init(|| self.read_header().as_ref().map(Identity::of))
    }

    /// Its identity, if that was read already.
    pub fn known_identity(&self) -> Option<Identity> {
        *self.identity.get()?
    }

    /// Saves reading the header again.
    pub fn remember(&self, identity: Option<Identity>) {
        self.identity.get_or_init(|| identity);
    }

    pub fn id(&self) -> Option<Cow<'_, str>> {
        find::id_in_name(&self.path)
            .map(Cow::from)
            .or_else(|| self.read_header()?.id.map(Cow::from))
    }

    pub fn source(&self) -> Option<Source> {
        self.identity().map(|identity| identity.source)
    }

    pub fn is_subagent(&self) -> bool {
        self.source().is_some_and(Source::is_subagent)
    }

    /// On 0.133 only this links a review to its parent.
    pub(super) fn first_turn_id(&self) -> Option<String> {
        let id = |record: Record<'_>| {
            if let Body::TurnStarted { id } = record.body {
                id
            } else {
                None
            }
        };
        Rollout::open(&self.path)
            .ok()?
            .find_at_start(1 << 20, id)
            .ok()?
    }

    pub fn last(&self, reading: Reading) -> Result<Last> {
        let file = Rollout::open(&self.path)?;
        let last = |record: Record<'_>| {
            let is_answered = matches!(
                record.body,
                Body::TurnCompleted {
                    message: Some(_),
                    error: None,
                    ..
                }
            );
            Some(Last {
                at: record.mark.at,
                is_answered,
            })
        };
        let is_plain =
            !find::is_compressed(&self.path) && file.ends_with_a_line()? || file.is_seekable()?;
        let found = if is_plain {
            file.find_at_end(last)?
        } else {
            None
        };
        match found {
            Some(last) if last.at.is_some() => Ok(last),
            // The bare era has a time only in its header.
            Some(last) => Ok(Last {
                at: self.identity().and_then(|identity| identity.started_at),
                ..last
            }),
            None => Ok(Last {
                at: load::load(&self.path, reading, &mut ())?.session.last_at,
                is_answered: false,
            }),
        }
    }
}
