//! Whose records a log holds: its own, a copy of its parent's, or by mistake another session's.

use std::time::Duration;

use super::Turn;
use crate::model::{Detail, Header, Record};
use crate::util::time::{Time, between};
use crate::util::uuid;

/// A copy of a parent's history is written at once, and so within this time of the header.
const COPY_TIME: Duration = Duration::from_secs(2);

/// Where a fold began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Beginning {
    #[default]
    NothingYet,
    Header,
    /// After the header, in a log whose writer records at least this much.
    Midway(Detail),
}

/// The session that a log is of, and what else the log may hold.
#[derive(Debug, Default)]
pub struct Provenance {
    /// The first header, which is the file's own.
    pub header: Option<Header>,
    pub beginning: Beginning,
    /// Whether a header stands where no agent can have written it.
    pub is_merged: bool,
    /// Whether the file may hold a copy of its parent's history.
    is_fork: bool,
    /// The time of the first record that was folded.
    first_at: Option<Time>,
}

impl Provenance {
    pub fn midway(header: Option<Header>, detail: Detail) -> Self {
        Self {
            is_fork: header
                .as_ref()
                .is_some_and(|header| header.parent.is_some()),
            header,
            beginning: Beginning::Midway(detail),
            ..Self::default()
        }
    }

    pub fn note_record(&mut self, record: &Record<'_>) {
        self.first_at = self.first_at.or(record.mark.at);
        self.beginning = match self.beginning {
            Beginning::NothingYet => Beginning::Midway(record.detail),
            Beginning::Midway(known) => Beginning::Midway(known.max(record.detail)),
            Beginning::Header => Beginning::Header,
        };
    }

    /// Takes in a header. A session's own repeats, and a fork holds copies of its ancestors'.
    pub fn note_header(&mut self, header: &Header, written_at: Option<Time>, follows_a_turn: bool) {
        let is_out_of_order = follows_a_turn && is_before(written_at, self.first_at);
        match &self.header {
            None => {
                self.is_merged |= is_out_of_order;
                self.is_fork = header.parent.is_some();
                self.header = Some(header.clone());
            }
            Some(own) if own.id == header.id && own.is_partial => {
                self.header = Some(Header {
                    started_at: own.started_at,
                    ..header.clone()
                });
            }
            Some(own) if own.id == header.id => {}
            Some(own) => {
                self.is_merged |=
                    self.is_stranger(own, header) || (is_out_of_order && !self.is_fork);
                self.is_fork = true;
            }
        }
        if self.beginning == Beginning::NothingYet {
            self.beginning = Beginning::Header;
        }
    }

    /// Whether `other` can be no ancestor of `own`, as it began later.
    fn is_stranger(&self, own: &Header, other: &Header) -> bool {
        // In a fork that has lost its first line, the copy of its parent's header comes first.
        let is_the_fork_itself = other.parent == own.id && self.first_at >= other.started_at;
        is_before(own.started_at, other.started_at) && own.parent != other.id && !is_the_fork_itself
    }

    /// Whether the turn that this record begins is a copy of one of the parent's.
    pub fn is_inherited(&self, record: &Record<'_>, turn_id: Option<&str>) -> bool {
        let Some(header) = self
            .header
            .as_ref()
            .filter(|header| self.is_fork && header.id.is_some())
        else {
            return false;
        };
        if let (Some(ordinal), Some(own_from)) = (record.ordinal, header.own_history_from) {
            return ordinal < own_from;
        }
        let turn_began = turn_id.and_then(uuid::time_in_id);
        turn_began.is_some() && turn_began < header.id.as_deref().and_then(uuid::time_in_id)
    }

    /// Whether a turn that is over was a copy. Where its id cannot tell, the time of writing does.
    pub fn was_a_copy(&self, turn: &Turn) -> bool {
        let began = self.header.as_ref().and_then(|header| header.started_at);
        let is_early = between(began, turn.last_at).is_some_and(|time| time < COPY_TIME);
        let has_no_id = !turn.id.as_deref().is_some_and(uuid::is_uuid);
        turn.info.is_inherited || (self.is_fork && is_early && has_no_id)
    }
}

/// Whether both times are known, and the first is the earlier.
fn is_before(first: Option<Time>, second: Option<Time>) -> bool {
    first.is_some() && first < second
}
