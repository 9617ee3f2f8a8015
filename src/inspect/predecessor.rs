//! Finding the session to compare with: the last earlier one that completed in the same home under
//! the same originator and, if there is one, the same sandbox.

use std::path::Path;
use std::sync::Arc;

use super::entry::{Entry, Name};
use super::{Inspector, Reading, load};
use crate::old_diagnosis::{self, Log, SessionInfo, Verdict};
use crate::rollout::find;

/// How many earlier sessions are looked through.
const MOST_PREDECESSORS: usize = 500;

impl Inspector {
    /// Fills in `changes` for the rollout at `path`, if that lies in a home.
    pub fn compare(&self, verdict: &mut Verdict, path: Option<&Path>) {
        if let Some(path) = path.filter(|path| find::home_of(path).is_some()) {
            let catalog = self.catalog_around(path);
            self.compare_among(
                verdict,
                &catalog.entries[..catalog.position(path)],
                self.reading.brief(),
            );
        }
    }

    /// `earlier` are the entries of its home that come before its own.
    /// `reading` is that of any outcomes remembered there.
    pub(super) fn compare_among(&self, verdict: &mut Verdict, earlier: &[Entry], reading: Reading) {
        let now = &verdict.session;
        let (id, originator) = (
            Name::of(now.id.as_deref()),
            Name::of(now.originator.as_deref()),
        );
        let is_comparable = |entry: &&Entry| {
            entry.identity().is_some_and(|other| {
                !other.source.is_subagent()
                    && other.originator == originator
                    && other.started_at <= now.started_at
                    && other.id != id
            })
        };
        let mut any_sandbox = None;
        let comparable = earlier
            .iter()
            .rev()
            .take(MOST_PREDECESSORS)
            .filter(is_comparable);
        let same_sandbox = comparable
            .filter_map(|entry| self.completed_with(entry, reading))
            .inspect(|before| any_sandbox = any_sandbox.or(Some(*before)))
            .find(|before| before.sandbox == now.sandbox || now.sandbox.is_none());
        if let Some(before) = same_sandbox.or(any_sandbox) {
            verdict.compare_with(before);
        }
    }

    fn completed_with<'a>(&self, entry: &'a Entry, reading: Reading) -> Option<&'a SessionInfo> {
        let read = || self.settings_if_completed(&load(&entry.path, reading, &mut ()).ok()?);
        entry.completed_with.get_or_init(read).as_deref()
    }

    /// Saves reading the file again when a later session is compared with it. `log` has no children yet.
    pub(super) fn remember_outcome(&self, entry: &Entry, log: &Log) {
        entry
            .completed_with
            .get_or_init(|| self.settings_if_completed(log));
    }

    /// Sessions with equal settings share them.
    fn settings_if_completed(&self, log: &Log) -> Option<Arc<SessionInfo>> {
        let settings = old_diagnosis::has_completed(log).then(|| old_diagnosis::settings(log))?;
        let mut known = self.settings.lock();
        Some(known.get(&settings).cloned().unwrap_or_else(|| {
            let shared = Arc::new(settings);
            known.insert(shared.clone());
            shared
        }))
    }
}
