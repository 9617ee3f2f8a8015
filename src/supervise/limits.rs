//! The limits of a run. By default healthy work is never ended, and work that gets nowhere always is.

use std::time::Duration;

use crate::contract::RunOptions;
use crate::session::Allowance;
use crate::util::time;

const COMMAND: Duration = Duration::from_secs(30 * 60);
const IDLE: Duration = Duration::from_secs(15 * 60);
const STARTUP: Duration = Duration::from_secs(2 * 60);
/// On Codex 0.144, 16 to 30 s between the last turn and the exit was normal.
const EXIT: Duration = Duration::from_secs(60);

/// The limits in force. `None` is no limit.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub total: Option<Duration>,
    pub command: Option<Allowance>,
    pub idle: Option<Allowance>,
    pub startup: Option<Allowance>,
    pub exit: Option<Allowance>,
}

/// The limits as the user gave them: `None` is the default, zero is no limit, and any other figure is firm.
#[derive(Clone, Copy, Debug, Default)]
pub struct GivenLimits {
    pub total: Option<Duration>,
    pub command: Option<Duration>,
    pub idle: Option<Duration>,
    pub startup: Option<Duration>,
    pub exit: Option<Duration>,
}

impl GivenLimits {
    /// These limits, and for the others those of an earlier run.
    pub fn or(self, earlier: &RunOptions) -> Self {
        let or =
            |own: Option<Duration>, seconds: Option<f64>| own.or(seconds.and_then(time::seconds));
        Self {
            total: or(self.total, earlier.timeout_seconds),
            command: or(self.command, earlier.command_timeout_seconds),
            idle: or(self.idle, earlier.idle_timeout_seconds),
            startup: or(self.startup, earlier.startup_timeout_seconds),
            exit: or(self.exit, earlier.exit_timeout_seconds),
        }
    }
}

impl Limits {
    pub fn new(given: GivenLimits) -> Self {
        let allowance = |given: Option<Duration>, usual| match given {
            None => Some(Allowance::Usual(usual)),
            Some(Duration::ZERO) => None,
            Some(firm) => Some(Allowance::Firm(firm)),
        };
        Self {
            total: given.total.filter(|total| !total.is_zero()),
            command: allowance(given.command, COMMAND),
            idle: allowance(given.idle, IDLE),
            startup: allowance(given.startup, STARTUP),
            exit: allowance(given.exit, EXIT),
        }
    }

    /// No wait can be over its limit sooner than this after the last progress.
    pub fn shortest(&self) -> Duration {
        let of_waits = [self.command, self.idle, self.startup, self.exit]
            .into_iter()
            .flatten();
        of_waits
            .map(Allowance::duration)
            .min()
            .unwrap_or(Duration::MAX)
    }
}
