//! Which processes `unstick` may end to free a session, and why it may end none.

use crate::contract::{HangPoint, Kind, Status, Verdict};
use crate::os::Process;
use crate::say;
use crate::util::sentence::Sentence;

/// The processes whose end frees the session of a verdict, or else why there are none.
pub fn culprits(verdict: &Verdict) -> Result<&[Process], Sentence> {
    let Some(point) = verdict
        .hang_point
        .as_ref()
        .filter(|_| verdict.status == Status::Hung)
    else {
        return Err(match (&verdict.hang_point, verdict.status) {
            (Some(point), Status::Running) => say!("{}, and that has not stalled.", point.summary),
            (_, status) => say!(
                "The session is {}, and waits for nothing now.",
                status.name()
            ),
        });
    };
    if point.kind == Kind::Hook
        && point
            .hook
            .as_ref()
            .is_some_and(|hook| hook.event.is_a_guard())
    {
        return Err(say!(
            "{}. That hook can forbid things, and if it were killed, what it is checking would go ahead.",
            point.summary
        ));
    }
    if point.culprits.is_empty() {
        return Err(say!("{}. {}", point.summary, why_none(point)));
    }
    Ok(&point.culprits)
}

fn why_none(point: &HangPoint) -> &'static str {
    match point.kind {
        Kind::Hook => {
            "It cannot be shown that a process is this hook's alone, and that the hook forbids nothing."
        }
        Kind::Command => "No process can be shown to be that command's.",
        Kind::Mcp => "Its server does other work too, and would not be started again.",
        _ => "No process is to blame for that.",
    }
}
