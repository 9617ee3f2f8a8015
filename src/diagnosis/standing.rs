//! How a session's last turn stands: its status, with its hang point or its error.

use super::point::Tense;
use super::rules::{self, Case};
use super::{Evidence, Log, Writer, failure, live};
use crate::contract::{HangPoint, Status, TurnError};
use crate::model::{AbortReason, Client};
use crate::say;
use crate::session::{Ending, Horizon, Turn};

/// A status, with what explains it.
pub(super) struct Standing {
    pub status: Status,
    pub hang_point: Option<HangPoint>,
    pub error: Option<TurnError>,
}

impl Standing {
    const COMPLETED: Self = Self {
        status: Status::Completed,
        hang_point: None,
        error: None,
    };

    fn at(status: Status, mut point: HangPoint, evidence: &Evidence) -> Self {
        if status == Status::Hung {
            point.admit_doubt();
        }
        let goes_on = matches!(status, Status::Running | Status::Hung);
        point.summarise(
            evidence.agent,
            if goes_on { Tense::Present } else { Tense::Past },
        );
        Self {
            status,
            hang_point: Some(point),
            error: None,
        }
    }
}

pub(super) fn of(log: &Log, evidence: &Evidence) -> Standing {
    let is_subagent = log
        .header()
        .is_some_and(|header| header.source.is_subagent());
    let Some(turn) = log.session.own_turn() else {
        // A fork that has only its parent's history has nothing left to do. A sub-agent has.
        if log.session.turn.is_some() && !is_subagent {
            return Standing::COMPLETED;
        }
        return waiting(log, evidence);
    };
    if let Some(error) = failure::of(log, turn) {
        return Standing {
            status: Status::Failed,
            hang_point: None,
            error: Some(error),
        };
    }
    let reason = match turn.ending {
        Some(Ending::Aborted { reason, .. }) => Some(reason),
        _ => None,
    };
    if turn.is_complete() || reason == Some(AbortReason::ReviewEnded) {
        return match slow_exit(log, evidence).filter(|point| point.stalled) {
            Some(point) => Standing::at(Status::Hung, point, evidence),
            None => Standing::COMPLETED,
        };
    }
    if !turn.is_interrupted() {
        return waiting(log, evidence);
    }
    let mut point = open_point(log, evidence, Horizon::LOG_STOPS);
    if reason == Some(AbortReason::OverBudget) {
        let name = evidence.agent.name();
        point = point.because(say!(
            "{} ended the turn itself, because its budget was used up.",
            name
        ));
    }
    Standing::at(Status::Interrupted, point, evidence)
}

/// Whether the file alone shows that its last turn ended normally.
pub(super) fn has_completed(log: &Log) -> bool {
    log.session
        .own_turn()
        .is_some_and(|turn| turn.is_complete() && failure::of(log, turn).is_none())
}

/// The hang point of the open span.
pub(super) fn open_point(log: &Log, evidence: &Evidence, horizon: Horizon) -> HangPoint {
    match log.session.open_span(horizon) {
        Some(span) => Case::of_open(log, &span, evidence).hang_point(),
        None => rules::before_first_turn(log, evidence, horizon),
    }
}

/// The standing of a wait that the log does not show the end of.
fn waiting(log: &Log, evidence: &Evidence) -> Standing {
    if let Writer::Alive(_) | Writer::Unknown = evidence.writer {
        let mut point = open_point(log, evidence, Horizon::live(evidence.now));
        count_progress_of_children(&mut point, log, evidence);
        match (&evidence.writer, point.stalled) {
            (Writer::Alive(_), true) => return Standing::at(Status::Hung, point, evidence),
            (Writer::Alive(_), false) => return Standing::at(Status::Running, point, evidence),
            (_, false) if point.since.is_some() => {
                return Standing::at(Status::Running, point, evidence);
            }
            _ => {}
        }
    }
    let name = evidence.agent.name();
    let point = open_point(log, evidence, Horizon::LOG_STOPS).because(say!(
        "The log stops here. It cannot say whether {} hung or was closed.",
        name
    ));
    Standing::at(Status::Unfinished, point, evidence)
}

/// Counts new work in any sub-agent as progress, whatever the parent itself waits for.
fn count_progress_of_children(point: &mut HangPoint, log: &Log, evidence: &Evidence) {
    let last_progress = |child: &Log| match child.session.open_span(Horizon::live(evidence.now)) {
        // Its own children are counted in their turn.
        Some(span) if span.awaits_a_child() => span.quiet_since,
        Some(span) if child.session.own_turn().is_some_and(Turn::is_open) => {
            Case::of_open(child, &span, evidence)
                .hang_point()
                .clock
                .quiet_since
        }
        _ => child.session.last_at,
    };
    let latest = log.family().skip(1).filter_map(last_progress).max();
    if point.clock.quiet_since.is_some() && latest > point.clock.quiet_since {
        point.clock.quiet_since = latest;
        point.observe_live(evidence, log.session.limits());
    }
}

/// The wait of a headless agent whose turn is over and which has not exited. A client stays open.
pub(super) fn slow_exit(log: &Log, evidence: &Evidence) -> Option<HangPoint> {
    if !matches!(evidence.writer, Writer::Alive(_)) {
        return None;
    }
    let live = evidence.live();
    let is_headless = evidence.console.is_some()
        || live.is_some_and(|live| evidence.agent.is_headless(&live.agent));
    let began_headless = log
        .header()
        .is_none_or(|header| header.client == Client::Headless && !header.source.is_subagent());
    if !is_headless || !began_headless {
        return None;
    }
    let mut point = log.locate(live::lingering(
        log.session.turn.as_ref()?.last_at,
        evidence,
    ));
    point.observe_live(evidence, log.session.limits());
    point.summarise(evidence.agent, Tense::Present);
    Some(point)
}
