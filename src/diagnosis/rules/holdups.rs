//! Time within a call that did not go to its tool.

use super::{Case, blame, calls};
use crate::contract::{Cause, Confidence, HangPoint, Kind};
use crate::model::HookEvent::PostToolUse;
use crate::model::{Action, Approver, Detail};
use crate::say;
use crate::session::{Part, kind_of};

pub fn approval(case: &Case<'_>) -> Option<HangPoint> {
    let wait = case.span.call()?;
    let Part::Approval { by, own } = wait.part else {
        return None;
    };
    let mut point = calls::begin(case, wait);
    let invocation = wait.invocation();
    if invocation.is_some_and(|invocation| invocation.action == Action::Ask) {
        return Some(point.because(say!("It asks a person or the client a question.")));
    }
    point = match by {
        Approver::Person => point.because(say!(
            "It needs an approval under this policy, and approvals are not written to the log."
        )),
        Approver::Model => point.caused_by(Cause::ApprovalReview).because(say!(
            "It needs an approval, which a model decides on. No person is asked."
        )),
    };
    if let Some(own) = own {
        return Some(point.because(say!("The tool itself ran for only {}.", own)));
    }
    let kind = invocation.map_or(Kind::Tool, kind_of);
    let why = say!(
        "The {} itself, if it was approved. To tell, look for the request in the client.",
        kind.name()
    );
    Some(calls::or_held_up(case, wait, point.or(kind, why)))
}

/// An answer that came long after its tool was done, or long after its own timeout or yield.
pub fn delay(case: &Case<'_>) -> Option<HangPoint> {
    let wait = case.span.call()?;
    let Part::Delay { own, limit } = wait.part else {
        return None;
    };
    let mut point = calls::begin(case, wait).at_most(Confidence::Medium);
    if let Some(limit) = limit {
        point = point.because(say!(
            "{} answers this call after {} in any case.",
            case.name(),
            limit
        ));
    }
    if let Some(own) = own {
        point = point.because(say!("The tool itself ran for only {}.", own));
    }
    // A tool's own timeout starts only after its hooks and its sandbox, but a cell's and a poll's run all along.
    let counts_all_time = wait.step.call.is_cell() || wait.step.call.only_waits();
    if limit.is_some() && (counts_all_time || own.is_none()) {
        point = point.caused_by(Cause::StoodStill);
    } else {
        let why =
            say!("The rest went to an approval, a hook, the sandbox or a sleep of the machine.");
        point = point.at_most(Confidence::Low).because(why);
    }
    Some(calls::or_held_up(case, wait, point))
}

pub fn after_the_tool(case: &Case<'_>) -> Option<HangPoint> {
    let wait = case
        .span
        .call()
        .filter(|wait| wait.part == Part::AfterTool)?;
    let hooks = case.hooks(&[PostToolUse], wait.invocation());
    let point = calls::begin(case, wait).because(say!(
        "Its tool has finished and the model's stream has ended, which leaves a PostToolUse hook."
    ));
    let mut point = blame(point, hooks.as_deref(), PostToolUse);
    if wait.step.subject().is_cell() && hooks.is_none_or(|hooks| hooks.is_empty()) {
        let why = say!(
            "The cell's own code, after its last call. To tell, look for a timer or a loop in the cell."
        );
        point = point.or(Kind::Tool, why);
    }
    let timer = wait
        .step
        .subject()
        .cell
        .as_ref()
        .and_then(|cell| cell.timer);
    Some(point.declares(case.span.quiet_since, timer))
}

/// A call whose output waits for the end of the model's stream.
pub fn stream(case: &Case<'_>) -> Option<HangPoint> {
    let wait = case.span.call().filter(|wait| wait.part == Part::Stream)?;
    let point = HangPoint {
        command: None,
        tool: None,
        cell: None,
        ..calls::begin(case, wait)
    }
    .caused_by(Cause::StalledStream)
    .because(say!(
        "Outputs are written only once the model's stream has ended, and it had not."
    ));
    if case.log.session.records_stream_ends {
        return Some(point);
    }
    // Older versions do not record a stream's end, so its absence proves nothing.
    let most = if case.span.turn.detail == Detail::ToolEnds {
        Confidence::High
    } else {
        Confidence::Medium
    };
    Some(case.or_any_hook(point.at_most(most), &[PostToolUse], wait.invocation()))
}
