//! Numbers in place of content, so that what was equal stays equal.

use std::collections::HashMap;
use std::hash::Hash;

use crate::redact;
use crate::rollout::digest;

/// Counts up in order of first sight. Unlike a hash, such a number lets nobody test a guess.
#[derive(Debug, Default)]
pub struct Numbers(HashMap<u64, usize, foldhash::fast::RandomState>);

impl Numbers {
    pub fn of(&mut self, value: impl Hash) -> usize {
        let next = self.0.len() + 1;
        *self.0.entry(digest::of(value)).or_insert(next)
    }

    /// The id of a session or a turn, or a number if it has not the form of one.
    pub fn id(&mut self, id: &str) -> String {
        self.allowed_or_numbered(&redact::id(id), id)
    }

    pub fn call_id(&mut self, id: &str) -> String {
        if id.is_empty() { String::new() } else { self.allowed_or_numbered(&redact::item_id(id), id) }
    }

    fn allowed_or_numbered(&mut self, shared: &redact::Shared, id: &str) -> String {
        if shared.is_withheld() { format!("id-{}", self.of(("id", id))) } else { shared.to_string() }
    }
}
