//! The verdict on a session: a pure function of its log, the evidence and the clock.
//!
//! A new kind of hang is one rule in `rules` and one fixture.

mod advice;
mod amend;
mod branches;
pub mod check;
mod clock;
mod evidence;
mod failure;
mod live;
mod point;
mod rules;
mod run;
mod steps;
mod unlogged;
mod verdict;
mod warnings;

pub use clock::{Allowance, Clock, Patience};
pub use evidence::{Evidence, Live, Log, Writer, with_room};
pub use failure::failed;
pub use rules::{awaits_agents, hinges_on_policy};
pub use run::{EndedBy, Run};
pub use steps::last_steps;
pub use unlogged::{Launch, diagnose_unlogged};
pub use verdict::*;

use crate::old_session::{Ending, Past, PastEnd, Turn};
use crate::rollout::{AbortReason, Context, Source};
use crate::say;
use crate::util::sentence::Sentence;
use crate::util::time::Time;
use rules::{Case, View};

pub fn diagnose(log: &Log, evidence: &Evidence) -> Verdict {
    let (status, mut hang_point, error) = standing(log, evidence);
    hang_point
        .iter_mut()
        .for_each(|point| point.summarise(matches!(status, Status::Running | Status::Hung)));
    let holds_point = |member: &&Log| {
        hang_point
            .as_ref()
            .is_some_and(|point| point.session_id.as_deref() == member.session.id())
    };
    let shown_turn = log
        .family()
        .find(holds_point)
        .unwrap_or(log)
        .session
        .turn
        .as_ref();
    let own_calls = log.session.unanswered().into_iter().filter(|step| {
        log.session
            .turn
            .as_ref()
            .is_none_or(|turn| !turn.inherited || step.sent.offset < turn.started.offset)
    });
    let mut verdict = Verdict {
        unanswered_calls: own_calls.map(UnansweredCall::of).collect(),
        earlier: log
            .session
            .past
            .iter()
            .filter_map(|past| earlier(log, past, evidence))
            .collect(),
        warnings: warnings::of(log, status, evidence),
        steps: shown_turn
            .filter(|turn| !turn.inherited && status != Status::Completed)
            .map(last_steps)
            .unwrap_or_default(),
        read: Some(Coverage {
            bytes: log.reader.offset - log.from,
            total_bytes: log.reader.offset,
        }),
        hang_point,
        error,
        ..Verdict::new(status, session_info(log))
    };
    verdict.warnings.extend(short_interrupt(log, evidence));
    advice::add(&mut verdict);
    verdict
}

type Standing = (Status, Option<HangPoint>, Option<TurnError>);

/// Whether the file alone shows that its last turn completed.
pub fn has_completed(log: &Log) -> bool {
    let evidence = Evidence::new(
        Time::from_unix_seconds(0),
        Patience::default(),
        Writer::Gone,
    );
    standing(log, &evidence).0 == Status::Completed
}

fn standing(log: &Log, evidence: &Evidence) -> Standing {
    let is_subagent = log
        .header()
        .is_some_and(|header| header.source.is_subagent());
    match log.session.turn.as_ref() {
        // A fork that has only its parent's history has nothing left to do. A sub-agent has.
        Some(turn) if turn.inherited && !is_subagent => (Status::Completed, None, None),
        Some(turn) if !turn.inherited => last_turn(log, turn, evidence),
        _ => open_wait(evidence, |view| {
            let mut point = rules::before_first_turn(log, evidence);
            point.observe(
                (view == View::Live).then_some(evidence.now),
                evidence.patience,
            );
            point
        }),
    }
}

fn last_turn(log: &Log, turn: &Turn, evidence: &Evidence) -> Standing {
    let point = |view| {
        Case {
            log,
            turn,
            context: log.session.context.as_ref(),
            evidence,
            view,
        }
        .hang_point()
    };
    if let Some(error) = failure::of(turn) {
        return (Status::Failed, None, Some(error));
    }
    match (&turn.ending, turn.abort_answer()) {
        (
            Some(Ending::Aborted {
                reason: AbortReason::ReviewEnded,
                ..
            }),
            _,
        ) => (Status::Completed, None, None),
        (Some(Ending::Aborted { .. }), _) | (None, Some(_)) => {
            let view = turn
                .interrupted_at()
                .map_or(View::Dead, |at| View::Over(PastEnd::Interrupted(at)));
            let over_budget = matches!(
                turn.ending,
                Some(Ending::Aborted {
                    reason: AbortReason::BudgetLimited,
                    ..
                })
            );
            let why = over_budget
                .then(|| say!("Codex ended the turn itself, because its budget was used up."));
            (Status::Interrupted, Some(point(view).because_if(why)), None)
        }
        (None, None) if !turn.ends_unmarked() => open_wait(evidence, |view| {
            with_progress_of_children(point(view), log, view, evidence)
        }),
        _ => match slow_exit(log, evidence).filter(|point| point.stalled) {
            Some(point) => (Status::Hung, Some(point), None),
            None => (Status::Completed, None, None),
        },
    }
}

/// The standing of a wait that the log does not show the end of.
fn open_wait(evidence: &Evidence, point: impl Fn(View) -> HangPoint) -> Standing {
    let dead = || {
        let point = point(View::Dead).because(say!(
            "The log stops here. It cannot say whether Codex hung or was closed."
        ));
        (Status::Unfinished, Some(point), None)
    };
    match evidence.writer {
        Writer::Gone => dead(),
        Writer::Alive(_) | Writer::Unknown => match point(View::Live) {
            point
                if !point.stalled
                    && (point.since.is_some() || matches!(evidence.writer, Writer::Alive(_))) =>
            {
                (Status::Running, Some(point), None)
            }
            _ if matches!(evidence.writer, Writer::Unknown) => dead(),
            point => (Status::Hung, Some(point), None),
        },
    }
}

/// New work in any sub-agent is progress, whatever the parent itself waits for.
fn with_progress_of_children(
    mut point: HangPoint,
    log: &Log,
    view: View,
    evidence: &Evidence,
) -> HangPoint {
    let progress = |child: &Log| match &child.session.turn {
        Some(turn) if turn.is_open() => turn.waiting_since(),
        _ => child.session.last_at,
    };
    let latest = log.family().skip(1).filter_map(progress).max();
    if view == View::Live && latest > point.clock.quiet_since && point.kind != Kind::Loop {
        point.clock.quiet_since = latest;
        point.observe(Some(evidence.now), evidence.patience);
    }
    point
}

/// The wait of a `codex exec` whose turn is over and which has not exited. A client stays open.
pub fn slow_exit(log: &Log, evidence: &Evidence) -> Option<HangPoint> {
    let Writer::Alive(live) = &evidence.writer else {
        return None;
    };
    let is_exec = evidence.console.is_some()
        || live
            .as_ref()
            .is_some_and(|live| crate::codex::is_exec(&live.codex));
    if !is_exec
        || log
            .header()
            .is_some_and(|header| header.source != Source::Exec)
    {
        return None;
    }
    let mut point = log.locate(live::lingering(
        live.as_deref(),
        log.session.turn.as_ref()?.last_at,
        evidence.now,
    ));
    point.observe(Some(evidence.now), evidence.patience);
    point.summarise(true);
    Some(point)
}

fn past_wait(log: &Log, past: &Past, evidence: &Evidence) -> HangPoint {
    let case = Case {
        log,
        turn: &past.turn,
        context: past.context.as_ref(),
        evidence,
        view: View::Over(past.end),
    };
    let mut point = case.hang_point();
    point.summarise(false);
    point
}

/// Many press Esc and type "continue" before a wait counts as stalled, and then look for it.
fn short_interrupt(log: &Log, evidence: &Evidence) -> Option<Sentence> {
    let last = log.session.turn.as_ref()?;
    let is_it = |past: &&Past| {
        matches!(past.end, PastEnd::Interrupted(_)) && past.turn.number + 1 == last.number
    };
    let past = log
        .session
        .past
        .iter()
        .rfind(is_it)
        .filter(|past| !past_wait(log, past, evidence).stalled)?;
    let least = evidence.patience.least();
    let impatient = Evidence {
        patience: Patience(Some(least)),
        ..evidence.clone()
    };
    let point = Some(past_wait(log, past, &impatient)).filter(|point| point.stalled)?;
    Some(say!(
        "{} for {} when the turn before was interrupted. That is short of a stall, but `--stall {}` shows it.",
        point.summary,
        crate::util::time::seconds(point.waited_seconds?)?,
        least
    ))
}

fn earlier(log: &Log, past: &Past, evidence: &Evidence) -> Option<HangPoint> {
    let mut point = past_wait(log, past, evidence);
    let (ended, how) = match past.end {
        PastEnd::CutOff(_) => (
            WaitEnd::CutOff,
            say!("The turn was cut off here, and the session was resumed later."),
        ),
        PastEnd::Interrupted(_) => (
            WaitEnd::Interrupted,
            say!("The wait had stalled when it was interrupted."),
        ),
        PastEnd::Ended { .. } => (
            WaitEnd::Ended,
            say!("The wait had stalled, and then ended by itself."),
        ),
    };
    point.ended = Some(ended);
    (point.stalled || ended == WaitEnd::CutOff).then(|| point.because(how))
}

pub fn session_info(log: &Log) -> SessionInfo {
    let header = log.header();
    SessionInfo {
        id: log.session.id().map(str::to_owned),
        path: log
            .path
            .as_ref()
            .map(|path| path.to_string_lossy().into_owned()),
        originator: header.and_then(|header| header.originator.clone()),
        cwd: context(log)
            .and_then(|context| context.cwd.clone())
            .or_else(|| header?.cwd.clone()),
        started_at: header.and_then(|header| header.started_at),
        last_record_at: log.session.last_at,
        ..settings(log)
    }
}

/// Only what `changes` compares.
pub fn settings(log: &Log) -> SessionInfo {
    let context = context(log);
    SessionInfo {
        codex_version: log.header().and_then(|header| header.version.clone()),
        model: context.and_then(|context| context.model.clone()),
        sandbox: context.and_then(|context| context.sandbox.clone()),
        approval_policy: context.and_then(|context| context.approval_policy.clone()),
        ..SessionInfo::default()
    }
}

/// A review's own log has no context: its child has.
fn context(log: &Log) -> Option<&Context> {
    log.family()
        .find_map(|member| member.session.context.as_ref())
}
