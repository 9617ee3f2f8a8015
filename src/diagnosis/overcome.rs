//! What a run has overcome. A log shows it only in part: it knows nothing of the run's limits, and
//! has no record of a hang at the start.

use super::AgentKnowledge;
use super::point::Tense;
use crate::contract::{Cause, Confidence, HangPoint, Kind, Status, Verdict, WaitEnd};
use crate::model::FailureKind;
use crate::say;

/// How a verdict stands under `earlier` once its session has gone on, if it does at all.
pub fn point_of(verdict: &Verdict, agent: &dyn AgentKnowledge) -> Option<HangPoint> {
    if let Some(error) = &verdict.error {
        let session = &verdict.session;
        let cause = match error.cause? {
            FailureKind::UsageLimit => Cause::UsageLimit,
            _ => Cause::ProviderError,
        };
        let since = session.last_record_at.or(session.started_at);
        let mut point = HangPoint::outside_a_log(Kind::Model, Confidence::High, since)
            .caused_by(cause)
            .because(say!("{}.", error.summary));
        point.summarise(agent, Tense::Past);
        point.session_id.clone_from(&session.id);
        point.path.clone_from(&session.path);
        point.ended = Some(WaitEnd::Failed);
        return Some(point);
    }
    let ended = match verdict.status {
        Status::Hung => WaitEnd::Interrupted,
        Status::Unfinished => WaitEnd::CutOff,
        _ => return None,
    };
    Some(HangPoint {
        ended: Some(ended),
        ..verdict.hang_point.clone()?
    })
}

/// Adds `points` to a verdict's earlier hangs, each in place of what the log says of the same wait.
pub fn add(verdict: &mut Verdict, points: &[HangPoint]) {
    if points.is_empty() {
        return;
    }
    for point in points {
        verdict
            .earlier
            .retain(|known| !is_the_same_wait(known, point));
        // Until the next attempt has begun a turn, the log still ends in this wait.
        if !verdict
            .hang_point
            .as_ref()
            .is_some_and(|current| is_the_same_wait(current, point))
        {
            verdict.earlier.push(point.clone());
        }
    }
    verdict.earlier.sort_by_key(|point| point.since);
}

/// Adds what a saved run of the same session had overcome, and its own hang if the session has gone on since.
pub fn add_saved(verdict: &mut Verdict, saved: &Verdict, agent: &dyn AgentKnowledge) {
    add(verdict, &saved.earlier);
    let ended_at = saved.run.as_ref().and_then(|run| run.ended_at);
    let is_left_behind = verdict.run.is_none()
        || verdict.run.as_ref().map(|run| &run.id) != saved.run.as_ref().map(|run| &run.id);
    if saved.status == Status::Hung
        && is_left_behind
        && ended_at.is_some()
        && verdict.session.last_record_at > ended_at
    {
        add(verdict, point_of(saved, agent).as_slice());
    }
}

fn is_the_same_wait(first: &HangPoint, second: &HangPoint) -> bool {
    let has_failed = |point: &HangPoint| point.ended == Some(WaitEnd::Failed);
    let is_at_same_place = first.offset.is_some() && first.offset == second.offset;
    first.session_id == second.session_id
        && has_failed(first) == has_failed(second)
        && (is_at_same_place || first.since == second.since)
}
