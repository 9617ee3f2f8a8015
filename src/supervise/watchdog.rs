//! When a limit ends a run: a pure function of the hang point, the limits and the time.

use super::Limits;
use crate::contract::{EndedBy, HangPoint, Kind};
use crate::diagnosis::{deadline, timed_as};
use crate::model::{Pause, PauseKind};
use crate::util::time::Time;

/// The limits of one launch, with the times that they count from.
#[derive(Clone, Copy, Debug)]
pub struct Watchdog {
    pub limits: Limits,
    /// `--timeout` counts from here.
    pub run_began: Time,
    /// The start-up limit counts from here.
    pub launched: Time,
}

/// How far a launch has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    BeforeFirstTurn,
    AtWork,
}

/// A limit, and when it is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadline {
    pub limit: EndedBy,
    pub at: Time,
}

impl Watchdog {
    /// When the whole run is out of time. A machine that sleeps does not put that off.
    pub fn of_run(&self, pauses: &[Pause]) -> Option<Deadline> {
        let suspensions = pauses
            .iter()
            .filter(|pause| pause.kind == PauseKind::Suspended);
        let at = suspensions.fold(self.run_began + self.limits.total?, |at, pause| {
            pause.postpone(self.run_began, at)
        });
        Some(Deadline {
            limit: EndedBy::Timeout,
            at,
        })
    }

    /// When a wait is over its limit, unless it makes progress before.
    pub fn of_wait(&self, point: &HangPoint, phase: Phase) -> Option<Deadline> {
        let (limit, at) = match timed_as(point) {
            Kind::Startup if phase == Phase::BeforeFirstTurn => {
                let mut from_launch = point.clone();
                from_launch.clock.quiet_since = Some(self.launched);
                (
                    EndedBy::StartupTimeout,
                    deadline(&from_launch, self.limits.startup?),
                )
            }
            Kind::Command => (
                EndedBy::CommandTimeout,
                deadline(point, self.limits.command?),
            ),
            Kind::Shutdown => (EndedBy::ExitTimeout, deadline(point, self.limits.exit?)),
            _ => (EndedBy::IdleTimeout, deadline(point, self.limits.idle?)),
        };
        Some(Deadline { limit, at: at? })
    }

    /// The limit that ends the run at `now`, if one does. That of a wait says more than `--timeout`.
    pub fn decide(
        &self,
        point: Option<&HangPoint>,
        phase: Phase,
        pauses: &[Pause],
        now: Time,
    ) -> Option<EndedBy> {
        let of_wait = point.and_then(|point| self.of_wait(point, phase));
        let mut deadlines = of_wait.into_iter().chain(self.of_run(pauses));
        deadlines
            .find(|deadline| now >= deadline.at)
            .map(|deadline| deadline.limit)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::contract::Confidence;
    use crate::supervise::GivenLimits;

    fn minute(number: u64) -> Time {
        Time::from_unix_seconds(number * 60)
    }

    fn minutes(count: u64) -> Duration {
        Duration::from_secs(count * 60)
    }

    fn wait(kind: Kind) -> HangPoint {
        HangPoint::outside_a_log(kind, Confidence::High, Some(minute(0)))
    }

    /// The limit that ends a run within a day, and the first whole minute at which it does.
    fn end(given: GivenLimits, point: &HangPoint) -> Option<(EndedBy, u64)> {
        let watchdog = Watchdog {
            limits: Limits::new(given),
            run_began: minute(0),
            launched: minute(0),
        };
        (0..24 * 60).find_map(|number| {
            let limit = watchdog.decide(
                Some(point),
                Phase::BeforeFirstTurn,
                &point.clock.pauses,
                minute(number),
            )?;
            Some((limit, number))
        })
    }

    fn end_by_default(point: &HangPoint) -> Option<(EndedBy, u64)> {
        end(GivenLimits::default(), point)
    }

    #[test]
    fn each_kind_of_wait_has_its_default_limit() {
        assert_eq!(
            end_by_default(&wait(Kind::Command)),
            Some((EndedBy::CommandTimeout, 30))
        );
        assert_eq!(
            end_by_default(&wait(Kind::Startup)),
            Some((EndedBy::StartupTimeout, 2))
        );
        assert_eq!(
            end_by_default(&wait(Kind::Shutdown)),
            Some((EndedBy::ExitTimeout, 1))
        );
        for kind in [
            Kind::Model,
            Kind::Hook,
            Kind::Mcp,
            Kind::Loop,
            Kind::Subagent,
        ] {
            assert_eq!(
                end_by_default(&wait(kind)),
                Some((EndedBy::IdleTimeout, 15))
            );
        }
    }

    #[test]
    fn progress_puts_a_limit_off() {
        let mut point = wait(Kind::Model);
        point.clock.quiet_since = Some(minute(17));
        assert_eq!(end_by_default(&point), Some((EndedBy::IdleTimeout, 32)));
    }

    #[test]
    fn a_declared_wait_extends_a_default_and_not_a_figure_of_the_users() {
        let firm = Some(minutes(5));
        let given = GivenLimits {
            idle: firm,
            startup: firm,
            ..GivenLimits::default()
        };
        for kind in [Kind::Hook, Kind::Mcp, Kind::Startup] {
            let mut point = wait(kind);
            point.clock.declared.push((minute(0), minutes(60)));
            assert_eq!(
                [
                    end_by_default(&point).unwrap().1,
                    end(given, &point).unwrap().1
                ],
                [61, 5]
            );
        }
    }

    #[test]
    fn zero_turns_a_limit_off() {
        let given = GivenLimits {
            command: Some(Duration::ZERO),
            ..GivenLimits::default()
        };
        assert_eq!(end(given, &wait(Kind::Command)), None);
    }

    #[test]
    fn a_suspension_counts_towards_no_limit_and_a_sleep_only_towards_the_total() {
        let with_pause = |kind| {
            let mut point = wait(Kind::Model);
            point.clock.pauses.push(Pause {
                from: minute(14),
                until: minute(114),
                kind,
            });
            point
        };
        let total = GivenLimits {
            total: Some(minutes(50)),
            idle: Some(Duration::ZERO),
            ..GivenLimits::default()
        };
        assert_eq!(
            end_by_default(&with_pause(PauseKind::Suspended)).unwrap().1,
            115
        );
        assert_eq!(
            end_by_default(&with_pause(PauseKind::Asleep)).unwrap().1,
            120
        );
        assert_eq!(
            end(total, &with_pause(PauseKind::Suspended)),
            Some((EndedBy::Timeout, 150))
        );
        assert_eq!(
            end(total, &with_pause(PauseKind::Asleep)),
            Some((EndedBy::Timeout, 50))
        );
    }
}
