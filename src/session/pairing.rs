//! The base rule: pair each call with its output, by id.

use std::collections::HashMap;

use super::Step;

#[derive(Debug, Default)]
pub struct Pairing {
    /// The latest open call, which in a healthy session is the one that the next output answers.
    latest: Option<Step>,
    older: HashMap<String, Step, foldhash::fast::RandomState>,
    /// Open calls whose id a later call has used again.
    shadowed: Vec<Step>,
}

impl Pairing {
    pub fn open(&mut self, step: Step) {
        if let Some(previous) = self.latest.replace(step) {
            self.shadowed.extend(self.older.insert(previous.call.id.clone(), previous));
        }
    }

    /// An output without an id answers the latest call: Codex writes one when it cannot parse a call.
    pub fn close(&mut self, id: &str) {
        if self.latest.take_if(|step| step.call.id == id || id.is_empty()).is_none() {
            self.older.remove(id);
        }
    }

    /// Drops the calls from `offset` on, which were a copy of another session's.
    pub fn forget_from(&mut self, offset: u64) {
        self.latest.take_if(|step| step.sent.offset >= offset);
        self.older.retain(|_, step| step.sent.offset < offset);
    }

    pub fn unanswered(&self) -> Vec<&Step> {
        let mut steps: Vec<_> = self.older.values().chain(&self.shadowed).chain(&self.latest).collect();
        steps.sort_by_key(|step| step.sent.offset);
        steps
    }
}
