//! Narrowing a call down to the one invocation that it waits in.

use crate::rollout::{Action, Call, Finished, Invocation, Work};

pub enum Narrowed<'a> {
    One {
        invocation: &'a Invocation,
        /// How many of the cell's other invocations are known to have ended.
        ended: usize,
        /// Whether a later one could be the wait, as this one may have yielded and gone on running.
        has_successors: bool,
    },
    /// All that it does has ended.
    Finished(&'a Invocation),
    /// Any of these, or for none the cell's own code.
    Among(Vec<&'a Invocation>),
}

/// `ends_are_recorded` is true where each nested call leaves a record when it ends. `is_held` is
/// true if the model's stream alone would keep the call open.
pub fn narrow<'a>(
    call: &'a Call,
    finished: &[Finished],
    ends_are_recorded: bool,
    is_held: bool,
) -> Narrowed<'a> {
    let plan = call.plan();
    let is_brief = |invocation: &Invocation| invocation.action == Action::Look;
    let has_command = plan.invocations.iter().any(Invocation::is_command);
    // A cell's own polls ask after the command that it began.
    let is_own_poll = |invocation: &Invocation| {
        has_command && matches!(invocation.action, Action::Poll { handle: None, .. })
    };
    let mut open: Vec<_> = plan
        .invocations
        .iter()
        .filter(|one| !is_brief(one) && !is_own_poll(one))
        .collect();
    if open.is_empty() {
        open.extend(&plan.invocations);
    }
    let mut ended = Vec::new();
    for end in finished
        .iter()
        .filter(|end| call.is_cell() || end.id.as_deref() == Some(&call.id))
    {
        let index = if call.is_cell() {
            open.iter().position(|one| did(one, &end.work))
        } else {
            (!open.is_empty()).then_some(0)
        };
        let Some(index) = index else { continue };
        ended.push(open.remove(index));
        if !plan.concurrent {
            open.drain(..index);
        }
    }
    // A loop of unknown length calls the same invocation again and again.
    let may_go_on = call.is_cell() && ended.iter().any(|one| is_computed(one));
    let one = |invocation, has_successors| Narrowed::One {
        invocation,
        ended: ended.len(),
        has_successors,
    };
    match (&open[..], ended.last()) {
        (rest, Some(last)) if is_held && rest.iter().all(|one| one.is_conditional) => {
            Narrowed::Finished(last)
        }
        ([], Some(last)) if may_go_on => Narrowed::Among(vec![last]),
        ([], Some(last)) => Narrowed::Finished(last),
        ([first, ..], _) if first.is_conditional && (open.len() > 1 || !ended.is_empty()) => {
            Narrowed::Among(open)
        }
        ([only], _) => one(only, false),
        ([first, ..], _) if ends_are_recorded && !plan.concurrent && leaves_a_record(first) => {
            one(first, true)
        }
        ([first, rest @ ..], _)
            if rest
                .iter()
                .all(|other| other.tool == first.tool && other.action == first.action) =>
        {
            one(first, false)
        }
        _ => Narrowed::Among(open),
    }
}

fn did(invocation: &Invocation, work: &Work) -> bool {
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

fn is_computed(invocation: &Invocation) -> bool {
    matches!(&invocation.action, Action::Command { text, .. } if text.as_ref().is_none_or(|_| invocation.is_partial))
}

fn leaves_a_record(invocation: &Invocation) -> bool {
    matches!(
        invocation.action,
        Action::Command { .. } | Action::Mcp | Action::Patch
    )
}
