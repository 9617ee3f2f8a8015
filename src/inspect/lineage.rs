//! Finding a session's children in a catalog.
//!
//! Only a child's header names its parent, so each file that is not older than the parent has to
//! be opened.

use std::collections::HashMap;

use super::entry::Entry;
use crate::model::Source;
use crate::os::parallel;
use crate::util::uuid;

/// Who is whose child. Its numbers are places in a catalog.
#[derive(Debug, Default)]
pub struct Lineage {
    /// By the id of the parent or, for a review that does not name its parent, of the parent's turn.
    children: HashMap<String, Vec<usize>>,
    /// The files that have no header that can be read, with the time in their id.
    headless: Vec<(u64, usize)>,
}

impl Lineage {
    /// The lineage of the entries that are no older than the session `oldest`, or of all.
    pub fn of(entries: &[Entry], oldest: Option<&str>) -> Self {
        let since = oldest.and_then(uuid::time_in_id).unwrap_or(0);
        let is_candidate = |place: &usize| {
            let entry = &entries[*place];
            entry.name().is_some_and(|name| name.may_be_a_child)
                && !entry.is_superseded
                && birth(entry) >= since
        };
        let candidates: Vec<_> = (0..entries.len()).filter(is_candidate).collect();
        let links = parallel::map(&candidates, parallel::GLANCES, |place| {
            link(&entries[*place])
        });

        let mut lineage = Self::default();
        for (place, link) in candidates.into_iter().zip(links) {
            match link {
                Some(parent) => lineage.children.entry(parent).or_default().push(place),
                None if entries[place].identity().is_none() => {
                    lineage.headless.push((birth(&entries[place]), place))
                }
                None => {}
            }
        }
        lineage.headless.sort_unstable();
        lineage
    }

    /// The children of the session with this id and this last turn, in the order of the catalog.
    pub fn children(&self, id: &str, turn_id: Option<&str>) -> Vec<usize> {
        let linked = [Some(id), turn_id]
            .into_iter()
            .filter_map(|name| self.children.get(name?));
        let mut places: Vec<_> = linked.flatten().copied().collect();
        places.sort_unstable();
        places.dedup();
        places
    }

    /// The files with no readable header that were begun between these times, in Unix milliseconds.
    pub fn headless_between(&self, from: u64, to: u64) -> impl Iterator<Item = usize> {
        let first = self.headless.partition_point(|(birth, _)| *birth < from);
        self.headless[first..]
            .iter()
            .take_while(move |(birth, _)| *birth <= to)
            .map(|(_, place)| *place)
    }
}

/// When a session began, going by its file's name. One whose name does not tell may be the youngest.
fn birth(entry: &Entry) -> u64 {
    entry
        .name()
        .and_then(|name| uuid::time_in_id(name.session_id?))
        .unwrap_or(u64::MAX)
}

/// The id that ties a child to its parent.
fn link(entry: &Entry) -> Option<String> {
    let identity = entry
        .identity()
        .filter(|identity| identity.source.is_subagent())?;
    match (&identity.parent, identity.source) {
        (None, Source::Review) => entry.first_turn_id(),
        (parent, _) => parent.clone(),
    }
}
