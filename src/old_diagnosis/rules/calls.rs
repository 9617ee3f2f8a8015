//! A call that has no output, or work that the model keeps asking after.

use std::time::Duration;

use super::cells::{Narrowed, narrow};
use super::{Case, View};
use crate::codex::config::HookEvent::{PermissionRequest, PostToolUse, PreToolUse};
use crate::old_diagnosis::{Cause, Confidence, HangPoint, Kind};
use crate::old_session::{Link, PastEnd, Session, Stage, Step, Task, Turn};
use crate::rollout::{
    Action, Call, Context, Finished, Handle, Invocation, Mark, Work, is_confining,
};
use crate::say;
use crate::util::sentence::{Count, Private, excerpt};
use crate::util::time::between;

/// A call that is open this long past its yield is held up by something else.
const LATE: Duration = Duration::from_secs(20);

/// Outputs are written in call order, so of a batch it is the first that holds the others up.
pub fn open_call(case: &Case<'_>) -> Option<HangPoint> {
    let step = case.turn.open_step()?;
    if let Some(task) = &step.task {
        return Some(polled(case, step, task));
    }
    let behind = case.turn.batch.len() as u64 - 1;
    let queued = (behind > 0).then(|| {
        say!(
            "{} behind it may have finished: outputs are written in call order.",
            Count(behind, "call")
        )
    });
    let mut point =
        waiting_in(case, &step.call, step.sent, &case.turn.finished, true).because_if(queued);
    point.evidence.insert(
        0,
        match case.view {
            View::Over(PastEnd::Ended { .. }) => {
                say!("The call was answered only after a long wait.")
            }
            _ if step.answer.is_some() => {
                say!("The call was open until the interrupt answered it.")
            }
            _ => say!("The call has no output."),
        },
    );
    point.clock.quiet_since = case.turn.quiet_since;
    Some(point)
}

/// The last poll came back empty, and the model has yet to make the next.
pub fn polled_work(case: &Case<'_>) -> Option<HangPoint> {
    let polling = case.turn.polling.as_ref()?;
    let task = polling.task().filter(|task| task.empty_polls > 0)?;
    if case.stage_has_stalled(Kind::Model) {
        return None;
    }
    let is_cut_short = !matches!(case.view, View::Live | View::Over(PastEnd::Ended { .. }));
    let why = is_cut_short.then(|| {
        say!("The model, which had the last poll's answer. To tell, see whether polls went on until Codex was stopped.")
    });
    Some(polled(case, &polling.step, task).or_if(Kind::Model, why))
}

fn polled(case: &Case<'_>, poll: &Step, task: &Task) -> HangPoint {
    let is_process = matches!(task.handle, Handle::Process(_));
    let mut point = match &task.origin {
        Some(origin) if is_process => running_command(&origin.call, origin.sent, &task.finished),
        Some(origin) => waiting_in(case, &origin.call, origin.sent, &task.finished, false),
        None => {
            let first = case
                .turn
                .polling
                .as_ref()
                .map_or(poll.sent, |polling| polling.first);
            let point = HangPoint::new(
                if is_process {
                    Kind::Command
                } else {
                    Kind::Tool
                },
                Confidence::Medium,
                first,
            );
            HangPoint {
                cell: None,
                ..point.on(&poll.call, poll.call.plan().invocations.first())
            }
            .because(say!("The call that began this work is not in the log."))
        }
    };
    let asked = match (task.polls, task.empty_polls) {
        (0, _) => say!("The model's first poll has no answer."),
        (polls, 0) => say!(
            "The model has polled it {}, and the last poll brought output.",
            Count(polls, "time")
        ),
        (polls, empty) if polls == empty => {
            say!(
                "The model has polled it {}, with no new output.",
                Count(polls, "time")
            )
        }
        (polls, empty) => {
            say!(
                "The model has polled it {}, the last {} with no new output.",
                Count(polls, "time"),
                empty
            )
        }
    };
    point.evidence.insert(
        0,
        say!("The call was answered while its work went on. {}", asked),
    );
    if task
        .origin
        .as_ref()
        .is_some_and(|origin| origin.link == Link::Inferred)
    {
        let how = say!(
            "No output shows the polled id. This is the last cell that could have left a command running."
        );
        point = point.at_most(Confidence::Medium).because(how);
    }
    // Answered polls show that the hooks and the stream work, and that the command lives.
    if task.empty_polls < 2
        || is_late(case, poll.sent, poll.call.plan().invocations.first()) && poll.answer.is_none()
    {
        point = or_held_up(
            point.at_most(Confidence::Medium),
            case,
            poll.call.plan().invocations.first(),
            poll.answer.is_none(),
        );
    }
    point.clock.quiet_since = case.turn.quiet_since.or(poll.sent.at);
    let last_output = task.last_output.as_ref().map(|(line, _)| line.clone());
    HangPoint {
        polls: Some(task.polls),
        last_output,
        ..point
    }
    .declares(poll.sent.at, declared(&poll.call))
}

/// The command that `call` left running. It has started, so it is past any approval.
fn running_command(call: &Call, sent: Mark, finished: &[Finished]) -> HangPoint {
    let point =
        HangPoint::new(Kind::Command, Confidence::High, sent).declares(sent.at, declared(call));
    let has_ended = |one: &Invocation| {
        finished.iter().any(
            |end| matches!(&end.work, Work::Command { text, .. } if one.command() == Some(text)),
        )
    };
    let commands: Vec<_> = call
        .plan()
        .invocations
        .iter()
        .filter(|one| one.is_command() && !has_ended(one))
        .collect();
    match commands[..] {
        [only] => point.on(call, Some(only)),
        _ => point
            .on(call, None)
            .at_most(Confidence::Medium)
            .because(say!(
                "The cell began several commands, and the log does not say which one still runs."
            )),
    }
}

/// What `call` waits in. It is either open or a cell that has yielded.
fn waiting_in(
    case: &Case<'_>,
    call: &Call,
    sent: Mark,
    finished: &[Finished],
    is_open: bool,
) -> HangPoint {
    let point = |kind| HangPoint::new(kind, Confidence::High, sent);
    match narrow(
        call,
        finished,
        case.log.session.records_nested_ends,
        is_open && !case.turn.stream_ended,
    ) {
        Narrowed::Finished(invocation) => after_the_tool(
            case,
            point(Kind::Hook).on(call, Some(invocation)),
            invocation,
            is_open,
        ),
        Narrowed::One {
            invocation,
            ended,
            has_successors,
        } => {
            let point = in_the_tool(
                case,
                point(kind_of(case, invocation)).on(call, Some(invocation)),
                invocation,
                sent,
                is_open,
            );
            let narrowed = (ended > 0).then(|| say!("Of the cell's other calls, {} ended.", ended));
            let later = has_successors.then(|| {
                say!(
                    "A later call of the cell, if this one yielded and went on running. \
                     To tell, run the cell's commands by hand."
                )
            });
            point.because_if(narrowed).or_if(Kind::Tool, later)
        }
        Narrowed::Among(candidates) => {
            let mut point = point(Kind::Tool)
                .on(call, None)
                .declares(sent.at, declared(call))
                .at_most(Confidence::Medium);
            point = point.because(match candidates.len() {
                0 => say!("No call of a tool could be found in the cell."),
                _ => say!("The cell cannot be narrowed down: the log does not show which of its calls have ended."),
            });
            point.clock.may_be_a_command = candidates
                .iter()
                .any(|candidate| kind_of(case, candidate) == Kind::Command);
            for candidate in candidates {
                let name = candidate
                    .command()
                    .map_or_else(|| candidate.tool.clone(), |command| excerpt(command, 60));
                point = point.or(
                    kind_of(case, candidate),
                    say!("The cell's `{}`. To tell, run it alone.", Private(&name)),
                );
            }
            or_held_up(point, case, None, is_open)
        }
    }
}

fn kind_of(case: &Case<'_>, invocation: &Invocation) -> Kind {
    let context = |pick: fn(&Context) -> &Option<String>| {
        case.context.and_then(|context| pick(context).as_deref())
    };
    let asks_for_all = context(|context| &context.approval_policy) == Some("untrusted");
    let is_read_only = context(|context| &context.sandbox) == Some("read-only");
    let ran_all_along = matches!(case.view, View::Over(PastEnd::Ended { wall: Some(_), .. }))
        && unexplained(case).is_none();
    match invocation.action {
        Action::Ask => Kind::Approval,
        Action::Command { .. } if ran_all_along => Kind::Command,
        Action::Command {
            escalated: true, ..
        } if case.may_ask() => Kind::Approval,
        Action::Command { .. } if asks_for_all && !invocation.only_reads() => Kind::Approval,
        Action::Patch if asks_for_all || is_read_only && case.may_ask() => Kind::Approval,
        Action::Command { .. }
        | Action::Poll {
            handle: None | Some(Handle::Process(_)),
            ..
        } => Kind::Command,
        Action::Patch => Kind::Patch,
        Action::Mcp => Kind::Mcp,
        Action::AwaitAgents(_) => Kind::Subagent,
        Action::Poll { .. } | Action::Sleep | Action::Look | Action::Other => Kind::Tool,
    }
}

/// Whether the kind of the last wait may depend on the policy, given the one that the session began with.
pub fn hinges_on_policy(session: &Session, first: Option<&Context>) -> bool {
    let asks_for_all =
        first.is_some_and(|context| context.approval_policy.as_deref() == Some("untrusted"));
    let steps = session.turn.iter().filter_map(Turn::awaited_step);
    steps
        .flat_map(|step| step.subject().actions())
        .any(|action| {
            asks_for_all
                || matches!(
                    action,
                    Action::Patch
                        | Action::Command {
                            escalated: true,
                            ..
                        }
                )
        })
}

fn in_the_tool(
    case: &Case<'_>,
    point: HangPoint,
    invocation: &Invocation,
    sent: Mark,
    is_open: bool,
) -> HangPoint {
    let point = match (point.kind, &invocation.action) {
        (Kind::Approval, Action::Ask) => {
            point.because(say!("It asks a person or the client a question."))
        }
        (Kind::Approval, action) => {
            let kind = if *action == Action::Patch {
                Kind::Patch
            } else {
                Kind::Command
            };
            let point = point.because(say!(
                "It needs an approval under this policy, and approvals are not written to the log."
            ));
            let granted = say!(
                "The {} itself, if it was approved. To tell, look for the request in the client.",
                <&str>::from(kind)
            );
            point.or_if(kind, unexplained(case).is_none().then_some(granted))
        }
        (Kind::Mcp, _) => {
            let server = case
                .evidence
                .config
                .as_ref()
                .and_then(|config| config.server_of(&invocation.tool));
            let limit = server.and_then(|server| Some((&server.name, server.tool_timeout?)));
            point.because_if(limit.map(|(name, limit)| {
                say!(
                    "The server {} may take {} for a call.",
                    Private(name),
                    limit
                )
            }))
        }
        _ => point.declares(sent.at, invocation.declared),
    };
    let point = match (unexplained(case), invocation.yields_after) {
        (Some(wall), _) if point.kind == Kind::Approval => {
            point.because(say!("The tool itself ran for only {}.", wall))
        }
        (Some(wall), _) => point.at_most(Confidence::Low).because(say!(
            "The tool itself ran for only {}: the rest went to an approval, a hook or the sandbox.",
            wall
        )),
        (None, Some(limit)) if is_open && point.kind == Kind::Command && is_late(case, sent, Some(invocation)) => {
            point.at_most(Confidence::Low).because(say!(
                "Codex answers this call after {} even if the command runs on, so it is not merely slow.",
                limit
            ))
        }
        (None, Some(limit)) if is_open && point.kind == Kind::Command && case.seen_until().is_none() => {
            point.at_most(Confidence::Medium).because(say!(
                "Codex answers this call after {} in any case, so if it hung for longer, something else held it.",
                limit
            ))
        }
        (None, Some(_)) if is_open => point.at_most(Confidence::Medium),
        _ => point,
    };
    or_held_up(point, case, Some(invocation), is_open)
}

/// The tool has ended and its call is still open.
fn after_the_tool(
    case: &Case<'_>,
    point: HangPoint,
    invocation: &Invocation,
    is_open: bool,
) -> HangPoint {
    let names = hook_names(Some(invocation));
    if is_open && !case.turn.stream_ended {
        // Older versions do not record a stream's end, so its absence proves nothing.
        let is_proof = case.log.session.records_stream_ends;
        let point = HangPoint {
            kind: Kind::Model,
            command: None,
            tool: None,
            ..point
        }
        .caused_by(Cause::StalledStream)
        .because(say!(
            "Its tool has finished, but outputs are written only once the model's stream has ended."
        ))
        .at_most(if is_proof || case.log.session.records_nested_ends {
            Confidence::High
        } else {
            Confidence::Medium
        });
        return if is_proof {
            point
        } else {
            case.or_any_hook(point, &[PostToolUse], &names)
        };
    }
    let hooks = case.hooks(&[PostToolUse], &names);
    let own_code = say!(
        "The cell's own code, after its last call. To tell, look for a timer or a loop in the cell."
    );
    let point = point.because(say!(
        "Its tool has finished and the model's stream has ended, which leaves a PostToolUse hook."
    ));
    super::edges::blame(point, hooks.as_deref(), PostToolUse).or_if(
        Kind::Tool,
        hooks
            .is_none_or(|hooks| hooks.is_empty())
            .then_some(own_code),
    )
}

/// Adds what else keeps a call open: a hook, the model's stream, an approval or the sandbox.
fn or_held_up(
    point: HangPoint,
    case: &Case<'_>,
    invocation: Option<&Invocation>,
    is_open: bool,
) -> HangPoint {
    let events = if case.log.session.records_nested_ends {
        &[PreToolUse, PermissionRequest][..]
    } else {
        &[PreToolUse, PostToolUse, PermissionRequest]
    };
    let point = case.or_any_hook(point, events, &hook_names(invocation));
    let stream_may_stall = is_open
        && !case.turn.stream_ended
        && matches!(case.turn.stage, Stage::Calling { answering: false });
    let the_stream = stream_may_stall.then(|| {
        say!(
            "The model's stream, which must end before any output is written. \
             To tell, check whether the tool had its effect."
        )
    });
    let sandbox = case.context.and_then(|context| context.sandbox.as_deref());
    let may_need_approval = case.may_ask()
        && point.kind != Kind::Approval
        && point.polls.is_none()
        && invocation.is_none_or(|invocation| match invocation.action {
            Action::Command { .. } | Action::Patch => sandbox != Some("danger-full-access"),
            Action::Mcp | Action::Other => true,
            _ => false,
        });
    let an_approval = may_need_approval.then(|| {
        say!(
            "An approval, which this policy allows and the log never shows. To tell, look for a request in the client."
        )
    });
    let in_windows_sandbox =
        is_confining(sandbox) && crate::old_diagnosis::session_info(case.log).is_windows();
    let set_up = (in_windows_sandbox && is_open && point.kind == Kind::Command).then(|| {
        say!(
            "The Windows sandbox's set-up, which can take minutes before the command starts. \
             To tell, time a trivial command in the same sandbox."
        )
    });
    point
        .or_if(Kind::Model, the_stream)
        .or_if(Kind::Approval, an_approval)
        .or_if(Kind::Tool, set_up)
}

/// The names by which a hook's matcher may know a tool.
fn hook_names(invocation: Option<&Invocation>) -> Vec<&str> {
    invocation.map_or_else(Vec::new, |invocation| match invocation.action {
        Action::Command { .. } | Action::Poll { .. } => vec![&invocation.tool, "Bash"],
        Action::Patch => vec![&invocation.tool, "Edit", "Write"],
        _ => vec![&invocation.tool],
    })
}

fn declared(call: &Call) -> Option<Duration> {
    call.plan()
        .invocations
        .iter()
        .filter_map(|invocation| invocation.declared)
        .chain(call.plan().timer)
        .reduce(Duration::saturating_add)
}

/// Whether a call was seen open well past the time at which Codex answers it in any case.
fn is_late(case: &Case<'_>, sent: Mark, invocation: Option<&Invocation>) -> bool {
    let limit = invocation.and_then(|invocation| invocation.yields_after);
    limit.is_some_and(|limit| between(sent.at, case.seen_until()) > Some(limit + LATE))
}

/// For a wait that ended: the tool's own wall time, if it explains less than half of it.
fn unexplained(case: &Case<'_>) -> Option<Duration> {
    let View::Over(PastEnd::Ended { at, wall, .. }) = case.view else {
        return None;
    };
    wall.filter(|wall| {
        between(
            case.turn.batch.front().and_then(|step| step.sent.at),
            Some(at),
        ) > Some(*wall * 2)
    })
}
