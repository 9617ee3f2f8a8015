//! The base rule: pair each call with its output, by id.

use std::collections::HashMap;
use std::ops::Range;

use super::Step;

/// How many bytes of open calls are kept.
const MOST_HELD: usize = 40 << 20;
/// Each call counts for at least this many bytes.
const LEAST_WEIGHT: usize = 4 << 10;

/// The calls that have no output yet.
#[derive(Debug, Default)]
pub struct Pairing {
    open: HashMap<String, Step, foldhash::fast::RandomState>,
    /// The latest open call. It is kept even when no more fit.
    latest: Option<Step>,
    /// Open calls whose id a later call has used again.
    shadowed: Vec<Step>,
    /// The weight of all but the latest.
    held: usize,
    /// Whether there were too many to keep.
    pub has_dropped: bool,
}

fn weight(step: &Step) -> usize {
    step.call.size().max(LEAST_WEIGHT)
}

impl Pairing {
    pub fn open(&mut self, step: Step) {
        let Some(previous) = self.latest.replace(step) else {
            return;
        };
        if self.held >= MOST_HELD {
            self.has_dropped = true;
            return;
        }
        self.held += weight(&previous);
        self.shadowed
            .extend(self.open.insert(previous.call.id.clone(), previous));
    }

    /// An output without an id answers the latest call: it says that the call could not be parsed.
    pub fn close(&mut self, id: &str) {
        if self
            .latest
            .take_if(|step| step.call.id == id || id.is_empty())
            .is_some()
        {
            return;
        }
        if let Some(step) = self.open.remove(id) {
            self.held -= weight(&step);
        }
    }

    /// Drops the calls at these offsets, which were a copy of another session's.
    pub fn forget(&mut self, offsets: Range<u64>) {
        self.latest
            .take_if(|step| offsets.contains(&step.sent.offset));
        for (_, step) in self
            .open
            .extract_if(|_, step| offsets.contains(&step.sent.offset))
        {
            self.held -= weight(&step);
        }
    }

    /// Every call with no output, in order.
    pub fn unanswered(&self) -> Vec<&Step> {
        let mut steps: Vec<_> = self
            .open
            .values()
            .chain(&self.shadowed)
            .chain(&self.latest)
            .collect();
        steps.sort_by_key(|step| step.sent.offset);
        steps
    }
}
