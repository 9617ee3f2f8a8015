//! The limits of a run. By default healthy work is never ended, and work that gets nowhere always is.

use std::time::Duration;

use crate::contract::{EndedBy, HangPoint, Kind};
use crate::diagnosis::{deadline, timed_as};
use crate::session::Allowance;
use crate::util::time::Time;

const COMMAND: Duration = Duration::from_secs(30 * 60);
const IDLE: Duration = Duration::from_secs(15 * 60);
const STARTUP: Duration = Duration::from_secs(2 * 60);
/// On 0.144, 16 to 30 s between the last turn and the exit was normal.
const EXIT: Duration = Duration::from_secs(60);

/// `None` is no limit.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub total: Option<Duration>,
    pub command: Option<Allowance>,
    pub idle: Option<Allowance>,
    pub startup: Option<Duration>,
    pub exit: Option<Duration>,
}

/// What the user gave: `None` is the default, zero is no limit, and any other figure is firm.
#[derive(Clone, Copy, Debug, Default)]
pub struct Given {
    pub total: Option<Duration>,
    pub command: Option<Duration>,
    pub idle: Option<Duration>,
    pub startup: Option<Duration>,
    pub exit: Option<Duration>,
}

impl Limits {
    pub fn new(
        Given {
            total,
            command,
            idle,
            startup,
            exit,
        }: Given,
    ) -> Self {
        let is_on = |span: &Duration| !span.is_zero();
        let allowance = |given: Option<Duration>, usual| {
            Some(given.map_or(Allowance::Usual(usual), Allowance::Firm))
                .filter(|limit| is_on(&limit.duration()))
        };
        Self {
            total: total.filter(is_on),
            command: allowance(command, COMMAND),
            idle: allowance(idle, IDLE),
            startup: startup.or(Some(STARTUP)).filter(is_on),
            exit: exit.or(Some(EXIT)).filter(is_on),
        }
    }

    /// No wait can be over its limit sooner than this after the last progress.
    pub fn shortest(&self) -> Duration {
        let waits = [self.command, self.idle]
            .into_iter()
            .flatten()
            .map(Allowance::duration);
        waits
            .chain(self.startup)
            .chain(self.exit)
            .min()
            .unwrap_or(Duration::MAX)
    }

    /// When the run must have got to its first turn.
    pub fn for_startup(&self, launched: Time) -> Option<(EndedBy, Time)> {
        let limits = [
            (EndedBy::StartupTimeout, self.startup),
            (EndedBy::Timeout, self.total),
        ];
        limits
            .into_iter()
            .filter_map(|(limit, span)| Some((limit, launched + span?)))
            .min_by_key(|(_, deadline)| *deadline)
    }

    /// The limit that applies to a wait, and when it is reached.
    pub fn for_wait(&self, point: &HangPoint) -> Option<(EndedBy, Time)> {
        let (limit, allowance) = match timed_as(point) {
            Kind::Command => (EndedBy::CommandTimeout, self.command?),
            Kind::Shutdown => (EndedBy::ExitTimeout, Allowance::Firm(self.exit?)),
            _ => (EndedBy::IdleTimeout, self.idle?),
        };
        Some((limit, deadline(point, allowance)?))
    }
}
