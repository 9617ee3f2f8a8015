//! A wait for another session, which is followed into that session's own log: a sub-agent, a
//! review, or the model that decides on an approval.

use std::time::Duration;

use super::{Case, before_first_turn, calls};
use crate::contract::{Cause, Confidence, HangPoint, Kind};
use crate::diagnosis::{Log, with_room};
use crate::model::{Action, Source};
use crate::say;
use crate::session::{Horizon, SpanEnd};
use crate::util::sentence::{Count, Id, Private, Sentence};
use crate::util::time::Time;
use crate::util::uuid::is_uuid;

/// An interrupt reaches a child within this time.
const RELAY: Duration = Duration::from_secs(5);

/// The children that a wait is for.
struct Wanted<'a> {
    source: Source,
    /// Their ids. With none, any child of that source will do.
    ids: Vec<&'a str>,
}

impl<'a> Wanted<'a> {
    fn of(case: &Case<'a>) -> Self {
        let Some(wait) = case.span.call() else {
            return Self {
                source: Source::Review,
                ids: Vec::new(),
            };
        };
        match wait.invocation().map(|invocation| &invocation.action) {
            Some(Action::AwaitAgents(names) | Action::CloseAgents(names)) => {
                let ids = names
                    .iter()
                    .map(String::as_str)
                    .filter(|name| is_uuid(name))
                    .collect();
                Self {
                    source: Source::Spawned,
                    ids,
                }
            }
            Some(Action::RunAgent) if case.span.kind() == Kind::Subagent => Self {
                source: Source::Spawned,
                ids: Vec::new(),
            },
            _ => Self {
                source: Source::ApprovalReview,
                ids: Vec::new(),
            },
        }
    }

    fn has_id(&self, id: Option<&str>) -> bool {
        self.ids.is_empty() || id.is_some_and(|id| self.ids.contains(&id))
    }

    fn among(&self, case: &Case<'a>) -> Vec<&'a Log> {
        let is_wanted = |child: &&Log| {
            // A review serves one turn, and a sub-agent may serve many.
            let is_current = self.source == Source::Spawned
                || child.session.last_at >= case.span.turn.started.at;
            child
                .header()
                .is_some_and(|header| header.source == self.source)
                && self.has_id(child.session.id())
                && is_current
        };
        case.log.children.iter().filter(is_wanted).collect()
    }

    /// What is to be said where none of them was read.
    fn absence(&self, case: &Case<'_>) -> Sentence {
        match case
            .log
            .unreadable_children
            .iter()
            .find(|child| self.has_id(child.id.as_deref()))
        {
            Some(child) => say!(
                "The turn waits for a child session whose log is unreadable: {}.",
                Private(&child.problem)
            ),
            None => say!("The turn waits for a child session whose log was not found."),
        }
    }
}

/// A sub-agent that was told to stop has no work left to wait for, so the wait is the parent's own.
pub fn closing(case: &Case<'_>) -> Option<HangPoint> {
    let wait = case
        .span
        .call()
        .filter(|_| case.span.kind() == Kind::Subagent)?;
    let Action::CloseAgents(_) = wait.invocation()?.action else {
        return None;
    };
    let mut point = calls::begin(case, wait).because(say!(
        "It closes a sub-agent, and returns only once that has shut down."
    ));
    for child in Wanted::of(case).among(case) {
        if let Some(own) = point_of_child(case, child) {
            let id = Id(child.session.id().unwrap_or_default());
            point = point.because(say!(
                "The sub-agent {} was in a wait of the kind `{}`.",
                id,
                own.kind.name()
            ));
        }
    }
    Some(calls::or_held_up(case, wait, point))
}

pub fn awaited(case: &Case<'_>) -> Option<HangPoint> {
    if !case.span.awaits_a_child() {
        return None;
    }
    let wanted = Wanted::of(case);
    let children = wanted.among(case);
    let mut waiting: Vec<_> = children
        .iter()
        .filter_map(|child| Some((*child, point_of_child(case, child)?)))
        .collect();
    // A child that died with an earlier turn still looks as if it were waiting.
    let is_of_this_turn = |child: &Log| {
        child
            .family()
            .any(|log| log.session.last_at >= case.span.turn.started.at)
    };
    if waiting.iter().any(|(child, _)| is_of_this_turn(child)) {
        waiting.retain(|(child, _)| is_of_this_turn(child));
    }

    // While one child works, the session has not stalled. Else the first to stop is the suspect.
    let is_timed = matches!(
        case.span.end,
        SpanEnd::Live | SpanEnd::Interrupted | SpanEnd::Ended
    );
    let others = waiting.len().saturating_sub(1) as u64;
    let suspect = waiting
        .into_iter()
        .min_by_key(|(_, point)| (!is_timed || point.stalled, point.clock.quiet_since));
    let Some((child, mut point)) = suspect else {
        return match wanted.source {
            // The approval may have been granted, which the rule for approvals knows.
            Source::ApprovalReview => None,
            _ => Some(without_a_waiting_child(case, &wanted, &children)),
        };
    };

    let id = Id(child.session.id().unwrap_or_default());
    if wanted.source == Source::ApprovalReview {
        point.cause.get_or_insert(Cause::ApprovalReview);
        point = point.because(say!(
            "This is in the session {}, where a model decides on an approval. No person is asked.",
            id
        ));
    } else if point.session_id.as_deref() == child.session.id() {
        let role = if wanted.source == Source::Review {
            "review"
        } else {
            "sub-agent"
        };
        point = point.because(say!(
            "This is in the {} {}, which its parent was waiting for.",
            role,
            id
        ));
    }
    if others > 0 {
        point = point.because(say!(
            "{} had not finished either.",
            Count(others, "other sub-agent")
        ));
    }
    Some(point)
}

/// What a child was waiting for while its parent waited for it.
fn point_of_child(parent: &Case<'_>, child: &Log) -> Option<HangPoint> {
    let span = parent.span;
    let over_at = match span.end {
        SpanEnd::Live | SpanEnd::LogStops => None,
        SpanEnd::CutOff { resumed_at } => resumed_at,
        SpanEnd::Interrupted | SpanEnd::Ended => span.until,
    };
    let at = if matches!(span.end, SpanEnd::LogStops | SpanEnd::CutOff { .. }) {
        None
    } else {
        span.until
    };
    // The parent's wait has ended, and that says nothing of the child's.
    let end = if span.end == SpanEnd::Ended {
        SpanEnd::LogStops
    } else {
        span.end
    };
    let horizon = Horizon { end, at };

    let has_gone_on = over_at.is_some_and(|at| child.session.last_at > Some(at + RELAY));
    if !has_gone_on {
        let Some(turn) = child.session.own_turn() else {
            return Some(before_first_turn(child, parent.evidence, horizon));
        };
        let was_interrupted_too = over_at
            .zip(turn.interrupted_at())
            .is_some_and(|(parent, child)| child + RELAY >= parent);
        if turn.is_waiting() || was_interrupted_too {
            let open = child.session.open_span(horizon)?;
            return Some(with_room(|| {
                Case::of_open(child, &open, parent.evidence).hang_point()
            }));
        }
    }
    stall_during(parent, child, over_at?)
}

/// The last wait that had stalled in a child, among those that overlap its parent's.
fn stall_during(parent: &Case<'_>, child: &Log, over_at: Time) -> Option<HangPoint> {
    let mut spans = child.session.notable_spans();
    // A child that its parent gave up on and closed is interrupted in its last wait.
    spans.extend(child.session.open_span(Horizon::LOG_STOPS));

    let overlapping = spans.iter().rev().filter(|span| {
        span.quiet_since < Some(over_at)
            && span
                .until
                .is_none_or(|until| Some(until) > parent.span.began.at)
    });
    let is_cut_off = matches!(parent.span.end, SpanEnd::CutOff { .. });
    overlapping
        .map(|span| {
            (
                span,
                with_room(|| Case::of_closed(child, span, parent.evidence).hang_point()),
            )
        })
        .find(|(span, point)| point.stalled || (is_cut_off && span.is_notable_at_any_length()))
        .map(|(_, point)| point)
}

fn without_a_waiting_child(case: &Case<'_>, wanted: &Wanted<'_>, children: &[&Log]) -> HangPoint {
    let mut point = case
        .point()
        .at_most(Confidence::Medium)
        .because(match children {
            [] => wanted.absence(case),
            _ => say!("The turn waits for a child session whose log shows no wait of its own."),
        });
    if let Some(wait) = case.span.call() {
        point = point.on(wait.step.subject(), wait.invocation());
        // With every child done, the wait is for nothing, however long it was declared to be.
        if children.is_empty() {
            point = point.declares(wait.step.sent.at, wait.step.subject().declared());
        }
    }
    let last_of_children = children
        .iter()
        .flat_map(|child| child.family())
        .filter_map(|log| log.session.last_at)
        .max();
    point.clock.quiet_since = point.clock.quiet_since.max(last_of_children);
    // Of a wait that is over, nothing tells whether a child that was not read was at work all along.
    // But a call that outlasts its own timeout has stalled whatever the child did.
    if children.is_empty() && !matches!(case.span.end, SpanEnd::Live | SpanEnd::LogStops) {
        point.clock.quiet_since = point.clock.declared.first().map(|(from, _)| *from);
    }
    point
}
