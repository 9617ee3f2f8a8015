//! A wait for a sub-agent or a review, which is followed into the child's own log.

use std::time::Duration;

use super::{Case, View, before_first_turn};
use crate::old_diagnosis::{Confidence, HangPoint, Kind, Log};
use crate::old_session::{PastEnd, Stage, Step, Turn};
use crate::rollout::{Action, Source};
use crate::say;
use crate::util::sentence::{Count, Id};
use crate::util::time::Time;

/// An interrupt reaches a child within this time.
const RELAY: Duration = Duration::from_secs(5);

/// Whether the turn's verdict needs the logs of its children.
pub fn awaits_agents(turn: &Turn) -> bool {
    turn.stage == Stage::Reviewing || agent_wait(turn).is_some()
}

/// The step that waits for agents, and the ones that it names.
fn agent_wait(turn: &Turn) -> Option<(&Step, &[String])> {
    let last_poll = turn.polling.as_ref().map(|polling| &polling.step);
    let open = turn
        .batch
        .front()
        .filter(|open| last_poll.is_none() || open.task.is_some() || targets(open).is_some());
    let step = open.or(last_poll)?;
    Some((step, targets(step)?))
}

fn targets(step: &Step) -> Option<&[String]> {
    step.subject().actions().find_map(|action| match action {
        Action::AwaitAgents(targets) => Some(&targets[..]),
        _ => None,
    })
}

pub fn awaited(case: &Case<'_>) -> Option<HangPoint> {
    let wait = agent_wait(case.turn);
    if !awaits_agents(case.turn)
        || wait.is_some() && case.turn.batch.is_empty() && case.stage_has_stalled(Kind::Model)
    {
        return None;
    }
    let is_awaited = |child: &&Log| match (wait, child.header().map(|header| header.source)) {
        (Some((_, named)), Some(Source::Spawned)) => {
            let ids = || named.iter().filter(|name| crate::util::uuid::is_uuid(name));
            ids().next().is_none() || ids().any(|id| child.session.id() == Some(id))
        }
        (None, Some(Source::Review)) => child.session.last_at >= case.turn.started.at,
        _ => false,
    };
    let children: Vec<&Log> = case.log.children.iter().filter(is_awaited).collect();
    let mut waiting: Vec<(&Log, HangPoint)> = children
        .iter()
        .filter_map(|child| Some((*child, child_point(case, child)?)))
        .collect();
    // A child that died with an earlier turn still looks as if it were waiting.
    let is_of_this_turn = |(child, _): &(&Log, HangPoint)| {
        child
            .family()
            .any(|log| log.session.last_at >= case.turn.started.at)
    };
    if waiting.iter().any(is_of_this_turn) {
        waiting.retain(is_of_this_turn);
    }
    let others = waiting.len().saturating_sub(1) as u64;
    // While one child works, the session has not stalled. Else the one that stopped first is the suspect.
    let is_working = |point: &HangPoint| case.seen_until().is_some() && !point.stalled;
    let Some((child, point)) = waiting
        .into_iter()
        .min_by_key(|(_, point)| (!is_working(point), point.clock.quiet_since))
    else {
        return Some(without_a_waiting_child(
            case,
            wait.map(|(step, _)| step),
            &children,
        ));
    };
    let role = if wait.is_some() {
        "sub-agent"
    } else {
        "review"
    };
    let more = (others > 0).then(|| {
        say!(
            "{} had not finished either.",
            Count(others, "other sub-agent")
        )
    });
    let is_direct = point.session_id.as_deref() == child.session.id();
    let link = is_direct.then(|| {
        say!(
            "This is in the {} {}, which its parent was waiting for.",
            role,
            Id(child.session.id().unwrap_or_default())
        )
    });
    Some(point.because_if(link).because_if(more))
}

/// What a child was waiting for while its parent waited for it.
fn child_point(parent: &Case<'_>, child: &Log) -> Option<HangPoint> {
    let over_at: Option<Time> = match parent.view {
        View::Over(PastEnd::CutOff(at)) => at,
        View::Over(_) => parent.seen_until(),
        View::Live | View::Dead => None,
    };
    // Only a child's last wait is known, and it must be the one of that time.
    if over_at.is_some_and(|at| child.session.last_at > Some(at + RELAY)) {
        return None;
    }
    let Some(turn) = child.session.turn.as_ref().filter(|turn| !turn.inherited) else {
        let mut point = before_first_turn(child, parent.evidence);
        point.observe(parent.seen_until(), parent.evidence.patience);
        return Some(point);
    };
    let with_the_parent = over_at
        .zip(turn.interrupted_at())
        .is_some_and(|(parent, child)| child + RELAY >= parent);
    let case = Case {
        log: child,
        turn,
        context: child.session.context.as_ref(),
        ..*parent
    };
    (turn.is_waiting() || with_the_parent)
        .then(|| crate::old_diagnosis::with_room(|| case.hang_point()))
}

fn without_a_waiting_child(case: &Case<'_>, step: Option<&Step>, children: &[&Log]) -> HangPoint {
    let first = case.turn.polling.as_ref().map(|polling| polling.first);
    let mark = first
        .or(step.map(|step| step.sent))
        .unwrap_or(case.turn.stage_began);
    let mut point =
        HangPoint::new(Kind::Subagent, Confidence::Medium, mark).because(match children {
            [] => say!("The turn waits for a child session whose log was not found."),
            _ => say!("The turn waits for a child session whose log shows no wait of its own."),
        });
    if let Some(step) = step {
        let invocation = step
            .subject()
            .plan()
            .invocations
            .iter()
            .find(|one| matches!(one.action, Action::AwaitAgents(_)));
        // With every child done, the wait is for nothing, however long it was declared to be.
        let declared = invocation
            .and_then(|invocation| invocation.declared)
            .filter(|_| children.is_empty());
        point = point
            .on(step.subject(), invocation)
            .declares(step.sent.at, declared);
    }
    let last_of_children = children
        .iter()
        .flat_map(|child| child.family())
        .filter_map(|log| log.session.last_at)
        .max();
    // Of a wait that is over, nothing tells whether a child was at work all along.
    let is_judged = !children.is_empty() || !matches!(case.view, View::Over(_));
    point.clock.quiet_since = case
        .turn
        .quiet_since
        .max(last_of_children)
        .filter(|_| is_judged);
    point
}
