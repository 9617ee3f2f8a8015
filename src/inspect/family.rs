//! Loading a session's sub-agents and reviews, to any depth.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use super::lineage::Lineage;
use super::{Catalog, Entry, Reading, load};
use crate::diagnosis::{Log, UnreadableChild, needs_children, with_room};
use crate::os::parallel;
use crate::util::uuid;

/// A child's file is begun within this time of the record with which its parent asks for it.
const BIRTH_DELAY: Duration = Duration::from_secs(5);
/// How many files that cannot be read are looked at as possible children of one session.
const MOST_UNREADABLE: usize = 16;

/// Which children are loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Children {
    /// Those of the sessions that wait, or have waited, for one.
    Needed,
    All,
}

impl Children {
    pub fn are_wanted_of(self, log: &Log) -> bool {
        self == Self::All || needs_children(log)
    }
}

/// Adds to a log the children in `catalog` that it does not have yet, and to those theirs.
pub fn adopt(log: &mut Log, catalog: &Catalog, reading: Reading, which: Children) {
    let Some(id) = log.session.id() else {
        return;
    };
    let lineage = catalog.lineage_from(id);
    let members = log
        .family()
        .filter_map(|member| member.path.clone())
        .collect();
    Adoption {
        catalog,
        lineage: &lineage,
        reading,
        which,
        members,
    }
    .add_children(log);
}

/// One search for a family's members.
struct Adoption<'a> {
    catalog: &'a Catalog,
    lineage: &'a Lineage,
    reading: Reading,
    which: Children,
    /// The files that are in the family. This also ends a cycle of sessions that name each other.
    members: HashSet<PathBuf>,
}

impl Adoption<'_> {
    fn add_children(&mut self, log: &mut Log) {
        let Some(id) = log.session.id().filter(|_| self.which.are_wanted_of(log)) else {
            return;
        };
        let turn_id = log
            .session
            .turn
            .as_ref()
            .and_then(|turn| turn.id.as_deref());
        let linked = self
            .lineage
            .children(id, turn_id)
            .into_iter()
            .map(|place| &self.catalog.entries[place]);
        let entries: Vec<_> = linked
            .filter(|entry| self.members.insert(entry.path.clone()))
            .collect();

        let mut unreadable = self.headless_children(log, id);
        let read = |entry: &&Entry| load(&entry.path, &[], self.reading, &mut ());
        for (entry, loaded) in entries.iter().zip(parallel::map(&entries, 8, read)) {
            match loaded {
                Ok(child) => log.children.push(child),
                Err(error) => unreadable.push(describe(entry, &error)),
            }
        }
        log.unreadable_children = unreadable;
        for_each_child(log, |child| self.add_children(child));
    }

    /// The files that were begun while a session went on, and whose header, which would name their
    /// parent, cannot be read.
    fn headless_children(&self, log: &Log, id: &str) -> Vec<UnreadableChild> {
        let (Some(from), Some(last_at)) = (uuid::time_in_id(id), log.session.last_at) else {
            return Vec::new();
        };
        let to = (last_at + BIRTH_DELAY)
            .unix_millis()
            .try_into()
            .unwrap_or(0);
        let entries = self
            .lineage
            .headless_between(from, to)
            .map(|place| &self.catalog.entries[place]);
        let others = entries
            .filter(|entry| !self.members.contains(&entry.path))
            .take(MOST_UNREADABLE);
        let described = others.map(|entry| {
            let error = entry
                .read_header()
                .err()
                .unwrap_or_else(|| anyhow::anyhow!("it has no header"));
            describe(entry, &error)
        });
        described.collect()
    }
}

fn describe(entry: &Entry, error: &anyhow::Error) -> UnreadableChild {
    UnreadableChild {
        id: entry.id().map(str::to_owned),
        problem: format!("{}: {error:#}", entry.path.display()),
    }
}

/// Takes one step of a recursion over a family.
pub fn for_each_child(log: &mut Log, mut visit: impl FnMut(&mut Log)) {
    for child in &mut log.children {
        with_room(|| visit(child));
    }
}
