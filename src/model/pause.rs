//! Stretches of time in which an agent could not work.

use std::time::Duration;

use crate::util::time::Time;

/// After the machine has slept, an agent needs five minutes to notice that its connection is dead.
const AFTER_WAKING: Duration = Duration::from_secs(6 * 60);

/// A stretch of time that counts towards no wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    pub from: Time,
    pub until: Time,
    pub kind: PauseKind,
}

/// Why nothing could go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PauseKind {
    /// The user suspended the job, as with Ctrl-Z.
    Suspended,
    /// The machine slept, or its clock was set forward.
    Asleep,
}

impl Pause {
    /// The deadline of something that began at `since`, once this pause is allowed for.
    pub fn postpone(&self, since: Time, deadline: Time) -> Time {
        if self.until <= since || self.from >= deadline {
            return deadline;
        }
        let postponed = deadline + self.until.since(self.from.max(since));
        match self.kind {
            PauseKind::Suspended => postponed,
            PauseKind::Asleep => postponed.max(self.until + AFTER_WAKING),
        }
    }
}
