//! Calls as a verdict shows them.

use super::Log;
use crate::contract::{StepInfo, StepOutcome, UnansweredCall};
use crate::model::{Call, Invocation, Outcome};
use crate::session::Step;

/// How many of a turn's last calls a verdict lists.
const SHOWN: usize = 10;

/// The last calls of a session's last turn.
pub fn last_steps(log: &Log) -> Vec<StepInfo> {
    let Some(turn) = log.session.own_turn() else {
        return Vec::new();
    };
    let open = turn.batch.iter().take(SHOWN / 2);
    let answered = turn
        .recent
        .iter()
        .skip((turn.recent.len() + open.len()).saturating_sub(SHOWN));
    let mut steps: Vec<_> = answered.chain(open).map(describe_step).collect();
    if !turn.info.has_true_durations {
        for step in &mut steps {
            step.seconds = None;
        }
    }
    steps
}

/// A step as the JSON has it.
pub fn describe_step(step: &Step) -> StepInfo {
    let (outcome, exit_code) = match step.answer.as_ref().map(|answer| &answer.outcome) {
        None => (StepOutcome::Open, None),
        Some(Outcome::Answered) => (StepOutcome::Answered, None),
        Some(Outcome::Exited(code)) => (StepOutcome::Exited, Some(*code)),
        Some(Outcome::Running(_) | Outcome::NoNews) => (StepOutcome::Running, None),
        Some(Outcome::Failed) => (StepOutcome::Failed, None),
        Some(Outcome::Refused) => (StepOutcome::Refused, None),
        Some(Outcome::Aborted) => (StepOutcome::Aborted, None),
    };
    let commands: Vec<_> = step
        .subject()
        .invocations
        .iter()
        .filter_map(Invocation::command)
        .collect();
    StepInfo {
        at: step.sent.at,
        seconds: step.elapsed().map(|elapsed| elapsed.as_secs_f64()),
        tool: innermost_tool(step.subject()),
        command: (!commands.is_empty()).then(|| commands.join("; ")),
        is_poll: step.task.is_some(),
        outcome,
        exit_code,
    }
}

pub(super) fn unanswered(step: &Step, log: &Log) -> UnansweredCall {
    UnansweredCall {
        call_id: (!step.call.id.is_empty()).then(|| step.call.id.clone()),
        tool: innermost_tool(&step.call),
        command: step.call.command().map(str::to_owned),
        line: step.sent.line,
        offset: log.place(step.sent.offset).1,
        since: step.sent.at,
    }
}

/// The tool that a cell calls, if it calls only one, and else the call's own.
fn innermost_tool(call: &Call) -> String {
    match &call.invocations[..] {
        [first, rest @ ..] if rest.iter().all(|other| other.tool == first.tool) => {
            first.tool.clone()
        }
        _ => call.name.clone(),
    }
}
