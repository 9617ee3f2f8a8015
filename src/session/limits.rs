//! How long a wait may last before it has stalled.

use std::time::Duration;

use crate::contract::Kind;

/// The time after which each kind of wait has stalled.
#[derive(Clone, Copy, Debug, Default)]
pub enum StallLimits {
    /// What healthy sessions show.
    #[default]
    Usual,
    /// One figure for all, which the user gave.
    Firm(Duration),
}

/// How long one wait may last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    /// It yields to a longer wait that the call or the configuration declares.
    Usual(Duration),
    Firm(Duration),
}

impl StallLimits {
    pub fn of(self, kind: Kind) -> Allowance {
        // In 773 public sessions the model was silent for at most 384 s, and a compaction for 374 s.
        let minutes = match kind {
            Kind::Model | Kind::Compaction => 7,
            Kind::Command => 10,
            _ => 2,
        };
        match self {
            Self::Usual => Allowance::Usual(Duration::from_secs(60 * minutes)),
            Self::Firm(limit) => Allowance::Firm(limit),
        }
    }

    /// No wait that is shorter than this has stalled.
    pub fn least(self) -> Duration {
        self.of(Kind::Tool).duration()
    }
}

impl Allowance {
    pub fn duration(self) -> Duration {
        let (Self::Usual(duration) | Self::Firm(duration)) = self;
        duration
    }
}
