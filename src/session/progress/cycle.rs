//! Whole rounds that do nothing new: between two compactions, two turns or two refusals to stop.

use std::collections::HashMap;
use std::ops::Range;

use super::identity::{self, Reading};
use super::{Repeated, Start};
use crate::model::Call;

/// How many different things are remembered as read.
const MOST_READINGS: usize = 1024;

/// Something that comes round again and again, with steps between.
#[derive(Clone, Debug)]
pub struct Cycle {
    pub what: Repeated,
    /// How many rounds have begun.
    rounds: u64,
    /// How many of the latest whole rounds had nothing new.
    idle_rounds: u64,
    /// Where the first of those began.
    pub idle_since: Start,
    round_began: Start,
    /// Where the round before the current one began.
    pub previous_round: u64,
    round_has_news: bool,
}

impl Cycle {
    pub fn new(what: Repeated, start: Start) -> Self {
        Self {
            what,
            rounds: 1,
            idle_rounds: 0,
            idle_since: start,
            round_began: start,
            previous_round: start.mark.offset,
            round_has_news: false,
        }
    }

    pub fn begin_round(&mut self, start: Start) {
        if !self.round_has_news {
            if self.idle_rounds == 0 {
                self.idle_since = self.round_began;
            }
            self.idle_rounds += 1;
        }
        self.rounds += 1;
        self.previous_round = self.round_began.mark.offset;
        self.round_began = start;
        self.round_has_news = false;
    }

    pub fn note_news(&mut self) {
        self.round_has_news = true;
        self.idle_rounds = 0;
    }

    /// How often it has come round with nothing new between.
    pub fn tries(&self) -> u64 {
        self.idle_rounds + 1
    }

    /// Whether it has come round four times to no effect. After a compaction the model has
    /// forgotten what it read, so the round in which it first reads that again counts too.
    pub fn is_stuck(&self) -> bool {
        match self.what {
            Repeated::Compaction => self.rounds >= 4 && self.tries() >= 3,
            _ => self.tries() >= 4,
        }
    }
}

/// What has been read since the last edit, give or take a line range.
#[derive(Clone, Debug, Default)]
pub struct SeenReadings(HashMap<u64, Vec<Range<u64>>>);

impl SeenReadings {
    /// Takes in a call. Returns whether all that it does is to read again what was read before.
    pub fn note(&mut self, call: &Call) -> bool {
        if self.0.len() > MOST_READINGS {
            self.0.clear();
        }
        let mut is_all_seen = !call.invocations.is_empty();
        for invocation in &call.invocations {
            is_all_seen &= identity::reading(invocation).is_some_and(|reading| self.add(reading));
        }
        is_all_seen
    }

    /// Returns whether at least half of the reading's lines were read before.
    fn add(&mut self, Reading { subject, lines }: Reading) -> bool {
        let known = self.0.entry(subject).or_default();
        let overlap = |old: &Range<u64>| {
            old.end
                .min(lines.end)
                .saturating_sub(old.start.max(lines.start))
        };
        let half = lines.end.saturating_sub(lines.start).div_ceil(2);
        let is_seen = known.iter().any(|old| overlap(old) >= half);
        if !is_seen && known.len() < MOST_READINGS {
            known.push(lines);
        }
        is_seen
    }
}
