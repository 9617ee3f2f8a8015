//! Finding a session's sub-agents and reviews in a catalog.
//!
//! Only a child's header names its parent. So each file that is not older than a parent has to be
//! opened, but once for all parents.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::entry::{Entry, Name};
use crate::rollout::{Source, find};
use crate::util::parallel;
use crate::util::uuid;

#[derive(Debug)]
pub struct Lineage {
    index: Mutex<Index>,
    /// One for each entry.
    links: Vec<Link>,
}

/// Its numbers are places in the catalog.
#[derive(Debug, Default)]
struct Index {
    /// With the time in the file's name, the youngest last.
    unread: Vec<(u64, usize)>,
    children: HashMap<Name, Vec<usize>>,
}

/// What ties a sub-agent to its parent: the parent's id or, for a review on 0.133, that of its turn.
#[derive(Debug, Default)]
struct Link {
    /// Whether some thread has begun to read it. Several parents may ask at once.
    is_taken: AtomicBool,
    name: OnceLock<Option<Name>>,
}

/// A file whose name does not tell may be younger than any.
fn birth(entry: &Entry) -> u64 {
    find::id_in_name(&entry.path)
        .and_then(uuid::time_in_id)
        .unwrap_or(u64::MAX)
}

impl Link {
    fn read(&self, entry: &Entry) -> Option<Name> {
        *self.name.get_or_init(|| {
            let identity = entry
                .identity()
                .filter(|identity| identity.source.is_subagent())?;
            let name = match (identity.source, identity.parent) {
                (Source::Review, Name::UNKNOWN) => Name::of(entry.first_turn_id().as_deref()),
                (_, parent) => parent,
            };
            (name != Name::UNKNOWN).then_some(name)
        })
    }
}

impl Lineage {
    pub fn new(entries: &[Entry]) -> Self {
        let of_codex = entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| find::is_named_by_codex(&entry.path));
        let mut unread: Vec<_> = of_codex
            .map(|(place, entry)| (birth(entry), place))
            .collect();
        unread.sort();
        let links = entries.iter().map(|_| Link::default()).collect();
        Self {
            index: Mutex::new(Index {
                unread,
                ..Index::default()
            }),
            links,
        }
    }

    /// The children of the session with this id and this last turn, in the order of the catalog.
    pub fn children<'a>(
        &self,
        entries: &'a [Entry],
        id: &str,
        turn_id: Option<&str>,
    ) -> Vec<&'a Entry> {
        let since = uuid::time_in_id(id).unwrap_or(0);
        let first_younger =
            |index: &Index| index.unread.partition_point(|(birth, _)| *birth < since);
        // The lock is not held meanwhile: a thread that waits for the others takes on work that may need it.
        let younger = {
            let index = self.index.lock();
            index.unread[first_younger(&index)..].to_vec()
        };
        parallel::map(&younger, parallel::GLANCES, |(_, place)| {
            if !self.links[*place].is_taken.swap(true, Ordering::Relaxed) {
                self.links[*place].read(&entries[*place]);
            }
        });
        let mut index = self.index.lock();
        let first = first_younger(&index);
        for (_, place) in index.unread.split_off(first) {
            if let Some(name) = self.links[place].read(&entries[place]) {
                index.children.entry(name).or_default().push(place);
            }
        }
        let linked = [Some(id), turn_id]
            .into_iter()
            .filter_map(|name| index.children.get(&Name::of(name)));
        let mut places: Vec<_> = linked
            .flatten()
            .copied()
            .filter(|place| birth(&entries[*place]) >= since)
            .collect();
        places.sort_unstable();
        places.dedup();
        places.into_iter().map(|place| &entries[place]).collect()
    }
}
