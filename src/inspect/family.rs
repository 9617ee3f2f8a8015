//! Loading a session's sub-agents and reviews, to any depth.

use std::collections::HashSet;
use std::path::PathBuf;

use super::catalog::{Catalog, map_all};
use super::{Reading, load};
use crate::diagnosis::{Log, awaits_agents};

/// Whether a log's verdict depends on its children's.
pub fn needs_children(log: &Log) -> bool {
    let session = &log.session;
    // A review's policy is in its child.
    let is_review = session.context.is_none() && session.turn.as_ref().is_some_and(|turn| turn.did_chore);
    is_review || session.turn.iter().chain(session.past.iter().map(|past| &past.turn)).any(awaits_agents)
}

/// Adds the children that are not yet `seen`, which also ends a cycle of sessions that name each other.
pub fn adopt(log: &mut Log, catalog: &Catalog, reading: Reading, always: bool, seen: &mut HashSet<PathBuf>) {
    let Some(header) = log.header().filter(|_| always || needs_children(log)) else { return };
    let mut entries = catalog.children(header, log.session.turn.as_ref().and_then(|turn| turn.id.as_deref()));
    entries.retain(|entry| !seen.contains(&entry.path));
    let children = map_all(&entries, |entry| load(&entry.path, reading, &mut ()).ok());
    seen.extend(children.iter().filter_map(|child| child.path.clone()));
    log.children.extend(children);
    for_each_child(log, |child| adopt(child, catalog, reading, always, seen));
}

/// For recursion over a family, which may be deeper than the stack.
pub fn for_each_child(log: &mut Log, mut visit: impl FnMut(&mut Log)) {
    log.children.iter_mut().for_each(|child| stacker::maybe_grow(256 << 10, 4 << 20, || visit(child)));
}
