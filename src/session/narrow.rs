//! Narrowing a call down to the one invocation that it waits in.

use crate::model::{Action, Call, Detail, Finished, Invocation, Order, Reach, Work};

/// Which of a call's invocations it waits in. The numbers are places among them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Narrowed {
    One {
        index: usize,
        /// How many of the cell's other invocations are known to have ended.
        ended: usize,
        /// Whether a later one could be the wait, as this one may have yielded and gone on running.
        has_successors: bool,
    },
    /// All that it does has ended, and this was the last.
    Finished(usize),
    /// Any of these. With none, the cell's own code.
    Among(Vec<usize>),
}

/// Whether the model's stream alone would keep a call open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Open,
    Ended,
}

impl Narrowed {
    /// Narrows `call` down, given the tools that are known to have ended since it was made.
    pub fn of(call: &Call, finished: &[Finished], detail: Detail, stream: Stream) -> Self {
        let only = |index| Self::One {
            index,
            ended: 0,
            has_successors: false,
        };
        let Some(cell) = &call.cell else {
            let has_ended = finished
                .iter()
                .any(|end| end.id.as_deref() == Some(&call.id));
            return if has_ended {
                Self::Finished(0)
            } else {
                only(0)
            };
        };
        let all = &call.invocations;
        let mut open = may_take_time(call);
        let mut ended = Vec::new();
        for end in finished {
            if let Some(place) = open.iter().position(|index| did(&all[*index], &end.work)) {
                ended.push(open.remove(place));
                if cell.order == Order::Sequential {
                    open.drain(..place);
                }
            }
        }

        let is_optional = |index: &usize| all[*index].reach == Reach::Maybe;
        let one = |index, has_successors| Self::One {
            index,
            ended: ended.len(),
            has_successors,
        };
        // A loop of unknown length gets to the same invocation again and again.
        let may_go_on =
            |index: &usize| is_computed(&all[*index]) || all[*index].reach == Reach::Repeatedly;
        match (&open[..], ended.last().copied()) {
            (rest, Some(last)) if stream == Stream::Open && rest.iter().all(is_optional) => {
                Self::Finished(last)
            }
            ([], Some(last)) if ended.iter().any(may_go_on) => Self::Among(vec![last]),
            ([], Some(last)) => Self::Finished(last),
            ([first, ..], _) if is_optional(first) && (open.len() > 1 || !ended.is_empty()) => {
                Self::Among(open)
            }
            ([only], _) => one(*only, false),
            ([first, ..], _)
                if detail == Detail::ToolEnds
                    && cell.order == Order::Sequential
                    && leaves_a_record(&all[*first]) =>
            {
                one(*first, true)
            }
            ([first, rest @ ..], _)
                if rest.iter().all(|other| is_same(&all[*other], &all[*first])) =>
            {
                one(*first, false)
            }
            _ => Self::Among(open),
        }
    }

    /// The command that `call` has left running.
    pub fn to_running_command(call: &Call, finished: &[Finished]) -> Self {
        let has_ended = |invocation: &Invocation| {
            finished
                .iter()
                .any(|end| !is_computed(invocation) && did(invocation, &end.work))
        };
        let is_running = |index: &usize| {
            let invocation = &call.invocations[*index];
            invocation.is_command() && !has_ended(invocation)
        };
        let running: Vec<_> = (0..call.invocations.len()).filter(is_running).collect();
        match running[..] {
            [index] => Self::One {
                index,
                ended: 0,
                has_successors: false,
            },
            _ => Self::Among(running),
        }
    }

    pub fn invocation<'a>(&self, call: &'a Call) -> Option<&'a Invocation> {
        match self {
            Self::One { index, .. } | Self::Finished(index) => call.invocations.get(*index),
            Self::Among(_) => None,
        }
    }
}

/// The invocations of a cell that could hold it up.
fn may_take_time(call: &Call) -> Vec<usize> {
    let has_command = call.runs_a_command();
    let takes_time = |index: &usize| match call.invocations[*index].action {
        Action::Look | Action::Note => false,
        // A cell's own polls ask after the command that it began.
        Action::Poll { handle: None, .. } => !has_command,
        _ => true,
    };
    let all = 0..call.invocations.len();
    let slow: Vec<_> = all.clone().filter(takes_time).collect();
    if slow.is_empty() { all.collect() } else { slow }
}

/// Whether `work` is what this invocation asked for.
pub(super) fn did(invocation: &Invocation, work: &Work) -> bool {
    match (&invocation.action, work) {
        (Action::Command { text, .. }, Work::Command { text: ran, .. }) => {
            text.as_ref() == Some(ran) || is_computed(invocation)
        }
        (Action::Mcp, Work::Mcp { tool }) => {
            invocation.tool.ends_with(&tool.replace(['-', '.'], "_"))
        }
        (Action::Patch, Work::Patch) => true,
        _ => false,
    }
}

fn is_same(first: &Invocation, second: &Invocation) -> bool {
    first.tool == second.tool && first.action == second.action
}

/// Whether it is a command whose text the cell computes.
fn is_computed(invocation: &Invocation) -> bool {
    invocation.is_command() && (invocation.command().is_none() || invocation.is_partial)
}

fn leaves_a_record(invocation: &Invocation) -> bool {
    matches!(
        invocation.action,
        Action::Command { .. } | Action::Mcp | Action::Patch
    )
}
