//! Numbers in place of content, so that what was equal stays equal.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use crate::util::digest;

/// The numbers of one skeleton. They count up in order of first sight. Unlike a hash, such a number lets nobody test a guess.
#[derive(Debug, Default)]
pub struct Numbers {
    of_content: Counter,
    /// These link a family's files, so a relative goes on from them.
    of_sessions: Arc<Counter>,
}

type Counter = HashMap<u64, usize, foldhash::fast::RandomState>;

fn count(counter: &mut Counter, value: impl Hash) -> usize {
    let next = counter.len() + 1;
    *counter.entry(digest::of(value)).or_insert(next)
}

impl Numbers {
    /// The numbers for a sub-agent, once all sessions of the family have theirs.
    pub fn for_relative(&self) -> Self {
        Self {
            of_sessions: self.of_sessions.clone(),
            ..Self::default()
        }
    }

    /// The number of a value, which equal values share.
    pub fn of(&mut self, value: impl Hash) -> usize {
        count(&mut self.of_content, value)
    }

    /// The id, or a number if it has not the form of one.
    pub fn session_id(&mut self, id: &str) -> String {
        let known = self.of_sessions.get(&digest::of(id)).copied();
        let number = || known.unwrap_or_else(|| count(Arc::make_mut(&mut self.of_sessions), id));
        allowed_or(&super::id(id), "session", number)
    }

    /// The id of a turn, a cell or an agent, or a number if it has not the form of one.
    pub fn id(&mut self, id: &str) -> String {
        allowed_or(&super::id(id), "id", || self.of(("id", id)))
    }

    pub fn call_id(&mut self, id: &str) -> String {
        if id.is_empty() {
            String::new()
        } else {
            allowed_or(&super::item_id(id), "id", || self.of(("id", id)))
        }
    }
}

fn allowed_or(id: &super::Shared, prefix: &str, number: impl FnOnce() -> usize) -> String {
    if id.is_withheld() {
        format!("{prefix}-{}", number())
    } else {
        id.to_string()
    }
}
