//! When a wait has stalled.

use std::time::Duration;

use super::{HangPoint, Kind};
use crate::util::time::Time;

/// A declared wait is answered a little after its time is up.
const GRACE: Duration = Duration::from_secs(30);

/// What decides when one wait has gone on too long.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// The last progress. A wait without one cannot stall.
    pub quiet_since: Option<Time>,
    /// The waits that its calls announce: when each began, and for how long.
    pub declared: Vec<(Time, Duration)>,
    /// A cell that cannot be narrowed down is given the time of a command if it may be in one.
    pub may_be_a_command: bool,
}

/// How long a wait may last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    /// Yields to a longer wait that the call declares.
    Usual(Duration),
    Firm(Duration),
}

impl Allowance {
    pub fn span(self) -> Duration {
        let (Self::Usual(span) | Self::Firm(span)) = self;
        span
    }
}

impl HangPoint {
    /// The kind whose limits apply.
    pub fn timed_as(&self) -> Kind {
        if self.kind == Kind::Tool && self.clock.may_be_a_command {
            Kind::Command
        } else {
            self.kind
        }
    }

    pub fn stalls_at(&self, patience: Patience) -> Option<Time> {
        self.clock.deadline(patience.with(self.timed_as()))
    }
}

impl Clock {
    pub fn deadline(&self, allowance: Allowance) -> Option<Time> {
        let usual = self.quiet_since? + allowance.span();
        // A wait declared after the usual time is up buys nothing, or endless polls would never stall.
        let honoured = self
            .declared
            .iter()
            .filter(|(from, _)| *from < usual && matches!(allowance, Allowance::Usual(_)));
        honoured
            .map(|(from, span)| *from + *span + GRACE)
            .chain([usual])
            .max()
    }
}

/// How long a wait may last before it has stalled: what healthy sessions show, or one firm figure.
#[derive(Clone, Copy, Debug, Default)]
pub struct Patience(pub Option<Duration>);

impl Patience {
    /// In 773 public sessions the model was silent for at most 384 s, and a compaction for 374 s.
    pub fn with(self, kind: Kind) -> Allowance {
        let minutes = match kind {
            Kind::Model | Kind::Compaction => 7,
            Kind::Command => 10,
            _ => 2,
        };
        self.0.map_or(
            Allowance::Usual(Duration::from_secs(60 * minutes)),
            Allowance::Firm,
        )
    }

    /// No wait that is shorter than this has stalled.
    pub fn least(self) -> Duration {
        self.with(Kind::Tool).span()
    }
}
