//! Noticing that the machine has slept, by a loop whose ticks are far apart.

use std::time::Duration;

use crate::model::{Pause, PauseKind};
use crate::util::time::Time;

/// No tick takes this long on a machine that is awake.
const LONGEST_TICK: Duration = Duration::from_secs(30);

/// The pauses that a loop has lived through.
#[derive(Debug)]
pub struct SleepWatch {
    last_tick: Time,
    /// How many suspensions it has taken in.
    suspensions: usize,
    pauses: Vec<Pause>,
}

impl SleepWatch {
    pub fn new(now: Time) -> Self {
        Self {
            last_tick: now,
            suspensions: 0,
            pauses: Vec::new(),
        }
    }

    /// Takes in a tick, with every suspension of the job so far.
    pub fn tick(&mut self, now: Time, suspensions: &[(Time, Time)]) {
        let mut awake_since = std::mem::replace(&mut self.last_tick, now);
        let known = std::mem::replace(&mut self.suspensions, suspensions.len());
        for &(from, until) in &suspensions[known..] {
            self.pauses.push(Pause {
                from,
                until,
                kind: PauseKind::Suspended,
            });
            awake_since = awake_since.max(until);
        }
        if now.since(awake_since) > LONGEST_TICK {
            self.pauses.push(Pause {
                from: awake_since,
                until: now,
                kind: PauseKind::Asleep,
            });
        }
    }

    /// In order.
    pub fn pauses(&self) -> &[Pause] {
        &self.pauses
    }
}
