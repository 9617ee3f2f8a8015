//! Numbers in place of content, so that what was equal stays equal.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::redact;
use crate::rollout::digest;

/// Counts up in order of first sight. Unlike a hash, such a number lets nobody test a guess.
#[derive(Debug, Default)]
pub struct Numbers {
    of_content: Counter,
    /// These link a family's files, and so hold for all of them.
    of_ids: Arc<Mutex<Counter>>,
}

type Counter = HashMap<u64, usize, foldhash::fast::RandomState>;

fn count(counter: &mut Counter, value: impl Hash) -> usize {
    let next = counter.len() + 1;
    *counter.entry(digest::of(value)).or_insert(next)
}

impl Numbers {
    pub fn for_relative(&self) -> Self {
        Self { of_ids: self.of_ids.clone(), ..Self::default() }
    }

    pub fn of(&mut self, value: impl Hash) -> usize {
        count(&mut self.of_content, value)
    }

    /// The id of a session or a turn, or a number if it has not the form of one.
    pub fn id(&self, id: &str) -> String {
        allowed_or(&redact::id(id), || count(&mut self.of_ids.lock(), id))
    }

    pub fn call_id(&mut self, id: &str) -> String {
        if id.is_empty() { String::new() } else { allowed_or(&redact::item_id(id), || self.of(("id", id))) }
    }
}

fn allowed_or(id: &redact::Shared, number: impl FnOnce() -> usize) -> String {
    if id.is_withheld() { format!("id-{}", number()) } else { id.to_string() }
}
