//! Finding the session to compare with: the last earlier one that completed in the same home under
//! the same originator and, if there is one, the same sandbox.

use std::path::Path;

use super::{Entry, Inspector, load};
use crate::contract::{SessionInfo, Verdict};
use crate::diagnosis::{self, ComparedSettings, Log};

/// How many earlier sessions are looked through.
const MOST_PREDECESSORS: usize = 500;

impl Inspector {
    /// Fills in `changes` for the log at `path`, if that lies in a home.
    pub fn compare(&self, verdict: &mut Verdict, path: Option<&Path>) {
        if let Some(path) = path.filter(|path| self.agent().home_of_log(path).is_some()) {
            let catalog = self.catalog_around(path);
            self.compare_among(verdict, catalog.before(path));
        }
    }

    /// Fills in `changes`. `earlier` are the entries of the session's home that come before its own, the latest first.
    fn compare_among<'a>(&self, verdict: &mut Verdict, earlier: impl Iterator<Item = &'a Entry>) {
        let now = &verdict.session;
        let mut chosen = None;
        for entry in earlier
            .take(MOST_PREDECESSORS)
            .filter(|entry| is_comparable(entry, now))
        {
            let Some(before) = self.completed_with(entry) else {
                continue;
            };
            if now.sandbox.is_none() || before.sandbox == now.sandbox {
                chosen = Some(before);
                break;
            }
            chosen.get_or_insert(before);
        }
        if let Some(before) = chosen {
            diagnosis::compare(verdict, before, self.agent());
        }
    }

    fn completed_with<'a>(&self, entry: &'a Entry) -> Option<&'a ComparedSettings> {
        let read =
            || settings_if_completed(&load(&entry.path, &[], self.reading.brief(), &mut ()).ok()?);
        entry.completed_with.get_or_init(read).as_deref()
    }
}

/// Saves reading a file again when a later session is compared with it. `log` has no children yet.
pub(super) fn remember_outcome(entry: &Entry, log: &Log) {
    entry
        .completed_with
        .get_or_init(|| settings_if_completed(log));
}

fn settings_if_completed(log: &Log) -> Option<Box<ComparedSettings>> {
    ComparedSettings::if_completed(log).map(Box::new)
}

fn is_comparable(entry: &Entry, now: &SessionInfo) -> bool {
    !entry.is_superseded
        && entry.identity().is_some_and(|other| {
            !other.source.is_subagent()
                && other.originator == now.originator
                && other.started_at <= now.started_at
                && other.id != now.id
        })
}
