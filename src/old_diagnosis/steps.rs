//! Calls as a verdict shows them.

use super::{StepInfo, StepOutcome, UnansweredCall};
use crate::old_session::{Step, Turn};
use crate::rollout::{Call, Outcome};

/// How many of a turn's last calls a verdict lists.
const SHOWN: usize = 10;

pub fn last_steps(turn: &Turn) -> Vec<StepInfo> {
    let open = turn.batch.iter().take(SHOWN / 2);
    let answered = turn
        .recent
        .iter()
        .skip((turn.recent.len() + open.len()).saturating_sub(SHOWN));
    answered
        .chain(open)
        .map(|step| StepInfo::of(step, turn.has_true_durations()))
        .collect()
}

/// The innermost tool that is known.
fn tool_of(call: &Call) -> String {
    match &call.plan().invocations[..] {
        [first, rest @ ..] if rest.iter().all(|other| other.tool == first.tool) => {
            first.tool.clone()
        }
        _ => call.name.clone(),
    }
}

/// A call's command; for a cell with several, all of them.
fn commands_of(call: &Call) -> Option<String> {
    let commands: Vec<_> = call
        .plan()
        .invocations
        .iter()
        .filter_map(|invocation| invocation.command())
        .collect();
    (!commands.is_empty()).then(|| commands.join("; "))
}

impl StepInfo {
    pub fn of(step: &Step, is_timed: bool) -> Self {
        let (outcome, exit_code) = match step.answer.as_ref().map(|answer| &answer.outcome) {
            None => (StepOutcome::Open, None),
            Some(Outcome::Answered) => (StepOutcome::Answered, None),
            Some(Outcome::Exited(code)) => (StepOutcome::Exited, Some(*code)),
            Some(Outcome::Running(_) | Outcome::NoNews) => (StepOutcome::Running, None),
            Some(Outcome::Failed) => (StepOutcome::Failed, None),
            Some(Outcome::Refused) => (StepOutcome::Refused, None),
            Some(Outcome::Aborted) => (StepOutcome::Aborted, None),
        };
        Self {
            at: step.sent.at,
            seconds: step
                .elapsed()
                .filter(|_| is_timed)
                .map(|span| span.as_secs_f64()),
            tool: tool_of(step.subject()),
            command: commands_of(step.subject()),
            is_poll: step.task.is_some(),
            outcome,
            exit_code,
        }
    }
}

impl UnansweredCall {
    pub fn of(step: &Step) -> Self {
        Self {
            call_id: Some(step.call.id.clone()).filter(|id| !id.is_empty()),
            tool: tool_of(&step.call),
            command: step.call.command().map(str::to_owned),
            line: step.sent.line,
            offset: step.sent.offset,
            since: step.sent.at,
        }
    }
}
