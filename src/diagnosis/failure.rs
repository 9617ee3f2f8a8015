//! A turn that ended with an error, or with nothing.

use std::time::Duration;

use chrono::{FixedOffset, Local, Offset, TimeZone};

use super::Log;
use crate::contract::TurnError;
use crate::model::{Failure, FailureKind, Phase, Quota, Reset};
use crate::say;
use crate::session::{Ending, Session, Stage, Turn};
use crate::util::time::{Time, between};

/// A request that a quota refuses ends within this time.
const SLOWEST_REFUSAL: Duration = Duration::from_secs(120);
const DAY: Duration = Duration::from_secs(24 * 3600);

/// Why a turn failed, if it did.
pub(super) fn of(log: &Log, turn: &Turn) -> Option<TurnError> {
    has_failed(turn).then(|| describe(log, Some(turn), turn.error.as_ref()))
}

/// The same of the last turn that a fold has seen, in this machine's time zone.
pub fn of_last_turn(session: &Session) -> Option<TurnError> {
    let turn = session.own_turn().filter(|turn| has_failed(turn))?;
    Some(describe_in(session, None, Some(turn), turn.error.as_ref()))
}

fn has_failed(turn: &Turn) -> bool {
    let is_aborted = matches!(turn.ending, Some(Ending::Aborted { .. }));
    !is_aborted && (turn.error.is_some() || has_ended_empty(turn))
}

/// The error of a turn that has failed, or of a start. `failure` is what the agent has said of it.
pub(super) fn describe(log: &Log, turn: Option<&Turn>, failure: Option<&Failure>) -> TurnError {
    describe_in(&log.session, log.zone, turn, failure)
}

fn describe_in(
    session: &Session,
    zone: Option<FixedOffset>,
    turn: Option<&Turn>,
    failure: Option<&Failure>,
) -> TurnError {
    let ended_at = turn.and_then(|turn| turn.last_at);
    let quota = turn.and_then(|turn| turn.usage?.quota);
    // The window may have filled up in an earlier turn, and may have reset since.
    let resets_at = session
        .window_resets_at
        .filter(|time| Some(*time) > ended_at);
    let is_window_full =
        resets_at.is_some() || quota == Some(Quota::WindowFull { resets_at: None });
    let was_refused_at_once =
        between(turn.and_then(|turn| turn.stage_began.at), ended_at) < Some(SLOWEST_REFUSAL);
    let is_balance_empty = quota == Some(Quota::BalanceEmpty);
    let cause = match failure {
        Some(failure) => failure.kind,
        None if !was_refused_at_once => None,
        None if is_window_full => Some(FailureKind::UsageLimit),
        None if is_balance_empty => Some(FailureKind::EmptyBalance),
        None => None,
    };
    let summary = match cause {
        Some(FailureKind::UsageLimit) if is_balance_empty => {
            say!("A usage limit was reached, and the credit balance is empty")
        }
        Some(FailureKind::UsageLimit) => say!("A usage limit was reached"),
        Some(FailureKind::EmptyBalance) => {
            say!("The credit balance is empty, or a spending limit was reached")
        }
        Some(FailureKind::Login) => say!("The provider did not accept the login"),
        _ if failure.is_some() => say!("The turn ended with an error"),
        _ => say!("The turn ended with no answer"),
    };
    let in_message = failure.and_then(|failure| resolve(failure.reset?, ended_at?, zone));
    // The window's time is exact. The message's is in a zone that may be unknown, and may be that of another window.
    let is_of_another_window = between(resets_at, in_message) > Some(DAY);
    let resets_at = if is_of_another_window {
        in_message
    } else {
        resets_at.or(in_message)
    };
    TurnError {
        summary,
        message: failure.and_then(|failure| failure.message.clone()),
        code: failure.and_then(|failure| failure.code.clone()),
        cause,
        resets_at: resets_at.filter(|_| cause == Some(FailureKind::UsageLimit)),
        advice: Vec::new(),
    }
}

/// Whether a turn completed with nothing to show. A review, a compaction and the user's own
/// command need no answer.
fn has_ended_empty(turn: &Turn) -> bool {
    let has_answered = match turn.stage {
        Stage::Said { phase, is_empty } => !is_empty && phase != Some(Phase::Commentary),
        _ => false,
    };
    let has_result = turn.did_chore || turn.ends_unmarked() || has_answered;
    turn.ending == Some(Ending::Completed { message: None }) && !has_result
}

/// The instant that a message means which was written at `written_at`. Where the time zone of the
/// agent's machine is unknown, that is taken to be this machine.
pub(super) fn resolve(reset: Reset, written_at: Time, zone: Option<FixedOffset>) -> Option<Time> {
    match reset {
        Reset::At(time) => Some(time),
        Reset::After(wait) => Some(written_at + wait),
        Reset::Local { date, time } => {
            let zone =
                zone.unwrap_or_else(|| written_at.utc().with_timezone(&Local).offset().fix());
            let today = written_at.utc().with_timezone(&zone).date_naive();
            let local = zone
                .from_local_datetime(&date.unwrap_or(today).and_time(time))
                .single()?;
            let time = Time::from_unix_seconds(local.timestamp().try_into().ok()?);
            // With no date, an hour that is long past is tomorrow's.
            let is_tomorrow = date.is_none() && written_at.since(time) > Duration::from_secs(3600);
            Some(if is_tomorrow { time + DAY } else { time })
        }
    }
}
