//! Whether and when a run makes another attempt: a pure function of how the attempts ended.

use std::collections::HashSet;
use std::time::Duration;

use crate::contract::{EndedBy, Kind, Status, Verdict};
use crate::diagnosis::Headway;
use crate::model::{FailureKind, HookEvent};
use crate::util::time::Time;

/// The pause after the first failure. It doubles with each that follows without progress.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
/// The same for a usage limit that does not say when it resets.
const FIRST_PAUSE_AT_A_LIMIT: Duration = Duration::from_secs(5 * 60);
const MOST_DOUBLINGS: u32 = 6;
/// The exit codes of an agent that a person or a script has ended: SIGHUP, SIGINT, SIGTERM, and
/// Ctrl-C on Windows.
const ENDED_ON_PURPOSE: [i32; 4] = [129, 130, 143, 0xC000_013A_u32 as i32];

/// How one attempt has ended.
pub struct Ending<'a> {
    pub by: EndedBy,
    pub exit_code: Option<i32>,
    pub verdict: &'a Verdict,
    pub headway: Headway,
    /// The digests of the calls that it made, each with its result.
    pub calls: &'a HashSet<u64>,
    pub has_survivors: bool,
}

/// What follows an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// The attempt has done the work, or ended in a way that is not for another to mend.
    Over,
    /// Another attempt would be due, but for this reason.
    GiveUp(&'static str),
    RetryAt(Time),
}

/// What the attempts so far have shown.
#[derive(Debug)]
pub struct Retries {
    left: u32,
    known_calls: HashSet<u64>,
    /// The hangs and the number of failures since the last progress.
    hangs: Vec<Hang>,
    failures: u32,
}

/// What makes two hangs the same.
#[derive(Debug, PartialEq, Eq)]
struct Hang {
    is_a_crash: bool,
    kind: Option<Kind>,
    subject: Option<String>,
    hook: Option<HookEvent>,
}

/// What has gone wrong, as far as another attempt could mend it.
enum Trouble {
    Hang(Hang),
    UsageLimit(Option<Time>),
    Passing,
}

impl Retries {
    pub fn new(count: u32) -> Self {
        Self {
            left: count,
            known_calls: HashSet::new(),
            hangs: Vec::new(),
            failures: 0,
        }
    }

    pub fn are_left(&self) -> bool {
        self.left > 0
    }

    /// Takes in an attempt that ended at `now`. `deadline` is when the whole run is out of time.
    pub fn decide(&mut self, ending: &Ending<'_>, now: Time, deadline: Option<Time>) -> Decision {
        let Some(trouble) = trouble_of(ending).filter(|_| self.are_left()) else {
            return Decision::Over;
        };
        if ending.has_survivors {
            return Decision::GiveUp("a process of the last one is still alive");
        }
        if ending.headway == Headway::Unlogged {
            return Decision::GiveUp(
                "work has begun that no log holds, and it would be done twice",
            );
        }
        if !ending.calls.is_subset(&self.known_calls) {
            self.known_calls.extend(ending.calls);
            self.hangs.clear();
            self.failures = 0;
        }
        let at = match trouble {
            Trouble::Hang(hang) if self.hangs.contains(&hang) => {
                return Decision::GiveUp("the same hang came twice, with no progress between");
            }
            Trouble::Hang(hang) => {
                self.hangs.push(hang);
                now
            }
            Trouble::UsageLimit(Some(reset)) => {
                rounded_up(reset).max(now + self.pause(FIRST_PAUSE))
            }
            Trouble::UsageLimit(None) => {
                now + self
                    .pause(FIRST_PAUSE_AT_A_LIMIT)
                    .min(FIRST_PAUSE_AT_A_LIMIT * 12)
            }
            Trouble::Passing => now + self.pause(FIRST_PAUSE),
        };
        if deadline.is_some_and(|deadline| at >= deadline) {
            return Decision::GiveUp("it could not begin within --timeout");
        }
        self.left -= 1;
        Decision::RetryAt(at)
    }

    fn pause(&mut self, first: Duration) -> Duration {
        self.failures += 1;
        first * 2_u32.pow((self.failures - 1).min(MOST_DOUBLINGS))
    }
}

fn trouble_of(ending: &Ending<'_>) -> Option<Trouble> {
    let verdict = ending.verdict;
    let hang = |is_a_crash| {
        let point = verdict.hang_point.as_ref();
        Trouble::Hang(Hang {
            is_a_crash,
            kind: point.map(|point| point.kind),
            subject: point.and_then(|point| point.command.clone().or(point.tool.clone())),
            hook: point.and_then(|point| Some(point.hook.as_ref()?.event)),
        })
    };
    match ending.by {
        EndedBy::CommandTimeout | EndedBy::IdleTimeout | EndedBy::StartupTimeout => {
            return Some(hang(false));
        }
        EndedBy::Exit | EndedBy::ExitTimeout => {}
        _ => return None,
    }
    let code = ending.exit_code.filter(|code| *code != 0);
    if code.is_some_and(|code| ENDED_ON_PURPOSE.contains(&code)) {
        return None;
    }
    match (verdict.status, &verdict.error) {
        (Status::Unfinished, _) => code.map(|_| hang(true)),
        (Status::Failed, Some(error)) => match error.cause {
            Some(FailureKind::UsageLimit) => Some(Trouble::UsageLimit(error.resets_at)),
            Some(FailureKind::Passing) => Some(Trouble::Passing),
            Some(FailureKind::EmptyBalance | FailureKind::Login | FailureKind::BadRequest) => None,
            // An agent that refuses to start exits 1 or 2. A panic or a signal gives another code.
            None => code
                .filter(|code| !matches!(code, 1 | 2))
                .map(|_| hang(true)),
        },
        _ => None,
    }
}

/// A time on the full minute may have had its seconds cut off.
fn rounded_up(reset: Time) -> Time {
    let margin = if reset.unix_millis() % 60_000 == 0 {
        60
    } else {
        1
    };
    reset + Duration::from_secs(margin)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::{Confidence, HangPoint, SessionInfo};
    use crate::diagnosis::outcome;
    use crate::say;

    fn second(number: u64) -> Time {
        Time::from_unix_seconds(number)
    }

    fn hung(status: Status, kind: Kind) -> Verdict {
        Verdict {
            hang_point: Some(HangPoint::outside_a_log(kind, Confidence::High, None)),
            ..Verdict::new(status, SessionInfo::default())
        }
    }

    fn failed(cause: Option<FailureKind>, resets_at: Option<Time>) -> Verdict {
        let mut verdict = outcome::failed(SessionInfo::default(), say!("It failed"));
        let error = verdict.error.as_mut().unwrap();
        (error.cause, error.resets_at) = (cause, resets_at);
        verdict
    }

    /// The decision at second 0 of a run that has an hour.
    fn decide(
        retries: &mut Retries,
        by: EndedBy,
        code: i32,
        verdict: &Verdict,
        calls: &[u64],
    ) -> Decision {
        let ending = Ending {
            by,
            exit_code: (by == EndedBy::Exit).then_some(code),
            verdict,
            headway: Headway::Logged,
            calls: &calls.iter().copied().collect(),
            has_survivors: false,
        };
        retries.decide(&ending, second(0), Some(second(3600)))
    }

    fn first(by: EndedBy, code: i32, verdict: &Verdict) -> Decision {
        decide(&mut Retries::new(9), by, code, verdict, &[])
    }

    #[test]
    fn a_stall_and_a_crash_are_retried_at_once() {
        let at_once = Decision::RetryAt(second(0));
        assert_eq!(
            first(EndedBy::IdleTimeout, 0, &hung(Status::Hung, Kind::Loop)),
            at_once
        );
        assert_eq!(
            first(EndedBy::Exit, 137, &hung(Status::Unfinished, Kind::Model)),
            at_once
        );
        assert_eq!(first(EndedBy::Exit, 101, &failed(None, None)), at_once);
    }

    #[test]
    fn what_another_attempt_cannot_mend_is_not_retried() {
        for cause in [
            None,
            Some(FailureKind::BadRequest),
            Some(FailureKind::Login),
            Some(FailureKind::EmptyBalance),
        ] {
            assert_eq!(
                first(EndedBy::Exit, 1, &failed(cause, None)),
                Decision::Over
            );
        }
        for by in [
            EndedBy::Timeout,
            EndedBy::Policy,
            EndedBy::Version,
            EndedBy::Signal,
            EndedBy::Killed,
        ] {
            assert_eq!(
                first(by, 0, &hung(Status::Hung, Kind::Model)),
                Decision::Over
            );
        }
        assert_eq!(
            first(EndedBy::Exit, 143, &hung(Status::Unfinished, Kind::Model)),
            Decision::Over
        );
    }

    #[test]
    fn the_same_hang_is_retried_only_after_progress() {
        let (mut retries, verdict) = (Retries::new(9), hung(Status::Hung, Kind::Model));
        let mut after = |calls| decide(&mut retries, EndedBy::IdleTimeout, 0, &verdict, calls);
        assert_eq!(
            [after(&[1]), after(&[1, 2])],
            [Decision::RetryAt(second(0)); 2]
        );
        assert!(matches!(after(&[2]), Decision::GiveUp(_)));
    }

    #[test]
    fn passing_failures_back_off_until_the_retries_are_used_up() {
        let (mut retries, verdict) = (Retries::new(3), failed(Some(FailureKind::Passing), None));
        let mut next = || decide(&mut retries, EndedBy::Exit, 1, &verdict, &[]);
        assert_eq!(
            [next(), next(), next()],
            [5, 10, 20].map(|at| Decision::RetryAt(second(at)))
        );
        assert_eq!(next(), Decision::Over);
    }

    #[test]
    fn a_usage_limit_is_waited_out_unless_it_outlasts_the_run() {
        let until = |at| {
            first(
                EndedBy::Exit,
                1,
                &failed(Some(FailureKind::UsageLimit), Some(second(at))),
            )
        };
        assert_eq!(until(600), Decision::RetryAt(second(660)));
        assert_eq!(until(610), Decision::RetryAt(second(611)));
        assert!(matches!(until(3590 + 10), Decision::GiveUp(_)));
    }
}
