//! Loading a session's sub-agents and reviews, to any depth.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use super::{Catalog, Reading, load};
use crate::old_diagnosis::{Log, awaits_agents, with_room};
use crate::util::parallel;

/// Whether a log's verdict depends on its children's.
pub fn needs_children(log: &Log) -> bool {
    let session = &log.session;
    // A review's policy is in its child.
    let is_review =
        session.context.is_none() && session.turn.as_ref().is_some_and(|turn| turn.did_chore);
    is_review
        || session
            .turn
            .iter()
            .chain(session.past.iter().map(|past| &past.turn))
            .any(awaits_agents)
}

/// Adds the children that are not yet `seen`, which also ends a cycle of sessions that name each other.
pub fn adopt(
    log: &mut Log,
    catalog: &Catalog,
    reading: Reading,
    always: bool,
    seen: &mut HashSet<PathBuf>,
) {
    let Some(id) = log.session.id().filter(|_| always || needs_children(log)) else {
        return;
    };
    let mut entries = catalog.children(
        id,
        log.session
            .turn
            .as_ref()
            .and_then(|turn| turn.id.as_deref()),
    );
    entries.retain(|entry| !seen.contains(&entry.path));
    let children = parallel::filter_map(&entries, |entry| {
        load(&entry.path, reading, &mut ())
            .ok()
            .inspect(|_| entry.is_adopted.store(true, Ordering::Relaxed))
    });
    seen.extend(children.iter().filter_map(|child| child.path.clone()));
    log.children.extend(children);
    for_each_child(log, |child| adopt(child, catalog, reading, always, seen));
}

/// For recursion over a family.
pub fn for_each_child(log: &mut Log, mut visit: impl FnMut(&mut Log)) {
    log.children
        .iter_mut()
        .for_each(|child| with_room(|| visit(child)));
}
