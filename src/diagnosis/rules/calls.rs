//! A wait in a tool: a call that has no output, or work that the model keeps asking after.

use std::sync::Arc;
use std::time::Duration;

use super::Case;
use crate::contract::{Confidence, HangPoint, Kind};
use crate::model::HookEvent::{PermissionRequest, PostToolUse, PreToolUse};
use crate::model::{Action, Detail, Invocation, Outcome, Platform, Sandbox};
use crate::say;
use crate::session::{CallWait, Link, Narrowed, SpanEnd, Task, kind_of};
use crate::util::sentence::{Count, Private, Sentence, excerpt};
use crate::util::time::between;

/// A call that is open this long past its yield is held up by something else.
const LATE: Duration = Duration::from_secs(20);

/// Outputs are written in call order, so of several open calls the first holds the others up.
pub fn call(case: &Case<'_>) -> Option<HangPoint> {
    let wait = case.span.call()?;
    let mut point = in_the_tool(case, wait, begin(case, wait));
    if wait.is_confirmed {
        return Some(point.because(say!("The tool itself says that it ran that long.")));
    }
    if point.kind == Kind::Command && !case.has_ended() {
        point = against_its_yield(case, wait, point);
    }
    Some(or_held_up(case, wait, point))
}

/// Work that has started, and brings nothing new while the model polls it.
pub fn polled_work(case: &Case<'_>) -> Option<HangPoint> {
    let wait = case.span.call().filter(|wait| wait.is_polling())?;
    let task = wait.step.task.as_ref()?;
    let mut point = in_the_tool(case, wait, begin(case, wait));
    // Answered polls show that the hooks and the stream work, and that a command lives. A cell
    // may yield while its tool has yet to start.
    let is_proof = task.idle_polls >= 2 && !is_late(case, wait) && wait.polls_a_process();
    if !is_proof {
        point = or_held_up(case, wait, point);
    }
    if task.idle_polls < 2 {
        point = point.at_most(Confidence::Medium);
    }
    let is_between_polls = wait
        .step
        .answer
        .as_ref()
        .is_some_and(|answer| answer.outcome != Outcome::Aborted);
    let is_a_poll = !Arc::ptr_eq(&wait.step.call, wait.step.subject()) || task.origin.is_none();
    if is_a_poll && is_between_polls && !matches!(case.span.end, SpanEnd::Live | SpanEnd::Ended) {
        let why = say!(
            "The model, which had the last poll's answer. To tell, see whether polls went on until {} was stopped.",
            case.name()
        );
        point = point.or(Kind::Model, why);
    }
    Some(point)
}

/// The hang point of a wait within a call, with the call named and the first piece of evidence.
pub(super) fn begin(case: &Case<'_>, wait: &CallWait) -> HangPoint {
    let mut point = case.point().on(wait.step.subject(), wait.invocation());
    if let Some(task) = wait.step.task.as_ref().filter(|_| wait.is_polling()) {
        if Arc::ptr_eq(&wait.step.call, wait.step.subject()) && task.origin.is_some() {
            return left_running(case, point, task);
        }
        return with_polls(point, task);
    }
    point = point.because(match &wait.step.answer {
        _ if case.has_ended() => say!("The call was answered only after a long wait."),
        Some(_) => say!("The call was open until the interrupt answered it."),
        None => say!("The call has no output."),
    });
    if wait.queued > 0 && !case.has_ended() && case.evidence.agent.writes_outputs_in_call_order() {
        point = point.because(say!(
            "{} behind it may have finished: outputs are written in call order.",
            Count(wait.queued as u64, "call")
        ));
    }
    point
}

/// The wait of an agent that has answered, and stays for work in the background.
fn left_running(case: &Case<'_>, mut point: HangPoint, task: &Task) -> HangPoint {
    point.polls = Some(task.polls);
    point.last_output.clone_from(&task.last_output);
    point.because(say!("The model has answered, but this went on in the background and never ended, and {} stays for it.", case.name()))
}

fn with_polls(mut point: HangPoint, task: &Task) -> HangPoint {
    point.polls = Some(task.polls);
    point.last_output.clone_from(&task.last_output);
    point = point.because(say!(
        "The call was answered while its work went on. {}",
        describe_polls(task)
    ));
    match task.origin.as_ref().map(|origin| origin.link) {
        Some(Link::Stated) => point,
        Some(Link::Inferred) => point.at_most(Confidence::Medium).because(say!(
            "No output shows the polled id. This is the last cell that could have left a command running."
        )),
        None => HangPoint { cell: None, ..point }
            .at_most(Confidence::Medium)
            .because(say!("The call that began this work is not in the log.")),
    }
}

fn describe_polls(task: &Task) -> Sentence {
    let times = Count(task.polls, "time");
    match (task.polls, task.idle_polls) {
        (0, _) => say!("This is the model's first poll."),
        (_, 0) => say!(
            "The model has polled it {}, and the last poll brought output.",
            times
        ),
        (polls, idle) if polls == idle => {
            say!("The model has polled it {}, with no new output.", times)
        }
        (_, idle) => say!(
            "The model has polled it {}, the last {} with no new output.",
            times,
            idle
        ),
    }
}

/// Adds how far the call could be narrowed down, and how long it says that it may take.
pub(super) fn in_the_tool(case: &Case<'_>, wait: &CallWait, mut point: HangPoint) -> HangPoint {
    let subject = wait.step.subject();
    point = point.declares(case.span.began.at, subject.declared());
    if wait.is_polling() {
        let asked = wait
            .step
            .call
            .invocations
            .iter()
            .filter_map(Invocation::answered_within)
            .max();
        point = point.declares(wait.step.sent.at, asked);
    }
    match &wait.narrowed {
        Narrowed::Finished(_) => {}
        Narrowed::One {
            ended,
            has_successors,
            ..
        } => {
            if *ended > 0 {
                point = point.because(say!("Of the cell's other calls, {} ended.", *ended));
            }
            if *has_successors && !wait.is_confirmed {
                let why = say!(
                    "A later call of the cell, if this one yielded and went on running. To tell, run the cell's commands by hand."
                );
                point = point.or(Kind::Tool, why);
            }
        }
        Narrowed::Among(_) if wait.polls_a_process() => {
            let why = say!(
                "The cell began several commands, and the log does not say which one still runs."
            );
            point = point.at_most(Confidence::Medium).because(why);
        }
        Narrowed::Among(candidates) => {
            point = among(
                point,
                &candidates
                    .iter()
                    .map(|index| &subject.invocations[*index])
                    .collect::<Vec<_>>(),
            );
        }
    }
    let server = case
        .evidence
        .config
        .as_ref()
        .zip(point.tool.as_deref())
        .and_then(|(config, tool)| config.server_of(tool));
    if let Some(server) = server
        && let Some(limit) = server.tool_timeout
    {
        point = point.because(say!(
            "The server {} may take {} for a call.",
            Private(&server.name),
            limit
        ));
    }
    point
}

/// Adds each invocation that a cell may be in as an alternative.
fn among(mut point: HangPoint, candidates: &[&Invocation]) -> HangPoint {
    point = point.at_most(Confidence::Medium).because(match candidates {
        [] => say!("No call of a tool could be found in the cell."),
        _ => say!(
            "The cell cannot be narrowed down: the log does not show which of its calls have ended."
        ),
    });
    point.clock.may_be_a_command = candidates
        .iter()
        .any(|candidate| kind_of(candidate) == Kind::Command);
    for candidate in candidates {
        let name = candidate
            .command()
            .map_or_else(|| candidate.tool.clone(), |command| excerpt(command, 60));
        point = point.or(
            kind_of(candidate),
            say!("The cell's `{}`. To tell, run it alone.", Private(&name)),
        );
    }
    point
}

/// Holds an open command against the time after which the agent answers its call in any case.
fn against_its_yield(case: &Case<'_>, wait: &CallWait, point: HangPoint) -> HangPoint {
    let Some(limit) = wait
        .invocation()
        .and_then(|invocation| invocation.yields_after)
    else {
        return point;
    };
    if between(case.span.quiet_since, case.span.until) > Some(limit + LATE) {
        point.at_most(Confidence::Low).because(say!(
            "{} answers this call after {} even if the command runs on, so it is not merely slow.",
            case.name(),
            limit
        ))
    } else if case.span.until.is_none() {
        point.at_most(Confidence::Medium).because(say!(
            "{} answers this call after {} in any case, so if it hung for longer, something else held it.",
            case.name(),
            limit
        ))
    } else {
        point.at_most(Confidence::Medium)
    }
}

/// Whether the latest poll was seen open well past the time at which the agent answers it.
fn is_late(case: &Case<'_>, wait: &CallWait) -> bool {
    let limit = wait
        .step
        .call
        .invocations
        .first()
        .and_then(Invocation::answered_within);
    let open_for = between(wait.step.sent.at, case.span.until);
    wait.step.answer.is_none() && limit.is_some_and(|limit| open_for > Some(limit + LATE))
}

/// Adds what else keeps a call open: a hook, the model's stream, an approval or the sandbox.
pub(super) fn or_held_up(case: &Case<'_>, wait: &CallWait, point: HangPoint) -> HangPoint {
    // Where the end of a tool is recorded, a hook after it would show.
    let events = match case.span.turn.detail {
        Detail::ToolEnds => &[PreToolUse, PermissionRequest][..],
        _ => &[PreToolUse, PostToolUse, PermissionRequest],
    };
    let mut point = case.or_any_hook(point, events, wait.invocation());
    let is_open = wait.step.answer.is_none();
    if is_open && !wait.stream_ended {
        let why = say!(
            "The model's stream, which must end before any output is written. To tell, check whether the tool had its effect."
        );
        point = point.or(Kind::Model, why);
    }
    if point.kind != Kind::Approval
        && !wait.polls_a_process()
        && may_need_approval(case, wait.invocation())
    {
        let why = say!(
            "An approval, which this policy allows and the log never shows. To tell, look for a request in the client."
        );
        point = point.or(Kind::Approval, why);
    }
    let is_on_windows = case.log.cwd().and_then(Platform::of_folder) == Some(Platform::Windows);
    let is_sandboxed = wait
        .invocation()
        .is_some_and(|one| one.is_command() || one.action == Action::Patch);
    if is_on_windows && is_sandboxed && case.span.settings.is_confined() && !wait.polls_a_process()
    {
        let why = say!(
            "The Windows sandbox's set-up, which can take minutes before the work starts. To tell, time a trivial command in the same sandbox."
        );
        point = point.or(Kind::Tool, why);
    }
    point
}

fn may_need_approval(case: &Case<'_>, invocation: Option<&Invocation>) -> bool {
    let settings = &case.span.settings;
    settings.may_ask()
        && invocation.is_none_or(|invocation| match invocation.action {
            Action::Command { .. } | Action::Patch => {
                settings.sandbox() != Some(Sandbox::FullAccess)
            }
            Action::Mcp | Action::Other => true,
            _ => false,
        })
}
