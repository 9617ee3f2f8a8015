//! The base rule: pair each call with its output, by id.

use std::collections::HashMap;

use super::Step;

/// How many bytes of open calls are kept, each counting for at least [`LEAST_WEIGHT`].
const MOST_HELD: usize = 40 << 20;
const LEAST_WEIGHT: usize = 4 << 10;

#[derive(Debug, Default)]
pub struct Pairing {
    /// The latest open call, which in a healthy session is the one that the next output answers.
    latest: Option<Step>,
    older: HashMap<String, Step, foldhash::fast::RandomState>,
    /// Open calls whose id a later call has used again.
    shadowed: Vec<Step>,
    /// The weight of the older and the shadowed ones.
    held: usize,
    pub has_dropped: bool,
}

fn weight(step: &Step) -> usize {
    step.call.size().max(LEAST_WEIGHT)
}

impl Pairing {
    pub fn open(&mut self, step: Step) {
        match self.latest.replace(step) {
            Some(_) if self.held >= MOST_HELD => self.has_dropped = true,
            Some(previous) => {
                self.held += weight(&previous);
                self.shadowed
                    .extend(self.older.insert(previous.call.id.clone(), previous));
            }
            None => {}
        }
    }

    /// An output without an id answers the latest call: Codex writes one when it cannot parse a call.
    pub fn close(&mut self, id: &str) {
        if self
            .latest
            .take_if(|step| step.call.id == id || id.is_empty())
            .is_none()
        {
            self.held -= self.older.remove(id).as_ref().map_or(0, weight);
        }
    }

    /// Drops the calls from `offset` on, which were a copy of another session's.
    pub fn forget_from(&mut self, offset: u64) {
        self.latest.take_if(|step| step.sent.offset >= offset);
        self.held -= self
            .older
            .extract_if(|_, step| step.sent.offset >= offset)
            .map(|(_, step)| weight(&step))
            .sum::<usize>();
    }

    pub fn unanswered(&self) -> Vec<&Step> {
        let mut steps: Vec<_> = self
            .older
            .values()
            .chain(&self.shadowed)
            .chain(&self.latest)
            .collect();
        steps.sort_by_key(|step| step.sent.offset);
        steps
    }
}
