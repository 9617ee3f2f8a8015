//! The hangs that leave no log: an open stdin, an MCP server's start, a run that keeps none.

use super::branches::{Branch, Owner};
use super::point::Tense;
use super::{Advisor, Evidence, live};
use crate::contract::{
    Cause, Confidence, HangPoint, Kind, ProcessInfo, SessionInfo, Status, Verdict,
};
use crate::model::{Console, Hook};
use crate::os::Activity;
use crate::say;
use crate::session::StallLimits;
use crate::util::time::Time;

/// How far a launch without a log has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Startup {
    /// `hangpoint run` is still reading the input that it will pass on.
    ReadingInput,
    /// No turn has begun.
    Starting,
    /// It is at work, and keeps no log.
    Ephemeral,
}

/// The verdict on a live agent that has written no turn since it was launched at `since`.
pub fn diagnose_unlogged(
    session: SessionInfo,
    startup: Startup,
    since: Time,
    limits: StallLimits,
    evidence: &Evidence,
) -> Verdict {
    let live = evidence.live();
    let branches = live
        .map(|live| live.branches(session.id.as_deref(), evidence))
        .unwrap_or_default();
    let mut point = match (startup, &evidence.console) {
        (Startup::ReadingInput, _) => {
            HangPoint::outside_a_log(Kind::Startup, Confidence::High, Some(since))
                .caused_by(Cause::OpenStdin)
                .because(say!(
                    "Standard input was never closed, so the prompt is not complete."
                ))
        }
        (Startup::Ephemeral, Some(console)) if console.turn_ended => {
            live::lingering(console.last_activity, evidence)
        }
        (Startup::Ephemeral, Some(console)) => by_console(console, &branches, evidence),
        _ => starting(since, &branches, evidence),
    };
    if point.kind == Kind::Command {
        let of_commands = branches
            .iter()
            .filter(|branch| matches!(branch.owner, Owner::Command));
        point.clock.quiet_since = point
            .clock
            .quiet_since
            .max(of_commands.filter_map(Branch::last_write).max());
    }
    if point.kind == Kind::Startup
        && let Some(live) = live
    {
        point
            .processes
            .insert(0, ProcessInfo::of(&live.agent, evidence.now));
    }
    point.rule = "no log";
    point.session_id.clone_from(&session.id);
    point.observe(Some(evidence.now), limits);
    point.summarise(evidence.agent, Tense::Present);
    let mut verdict = Verdict::new(
        if point.stalled {
            Status::Hung
        } else {
            Status::Running
        },
        session,
    );
    verdict.hang_point = Some(point);
    Advisor::new(None, evidence).advise(&mut verdict);
    verdict
}

/// The wait of an agent that has not begun a turn.
fn starting(since: Time, branches: &[Branch<'_>], evidence: &Evidence) -> HangPoint {
    let name = evidence.agent.name();
    let point = HangPoint::outside_a_log(Kind::Startup, Confidence::High, Some(since));
    if evidence
        .live()
        .is_some_and(|live| live.agent.activity == Activity::ReadingStdin)
    {
        let why = say!(
            "{} is reading its standard input, and starts only when that is closed.",
            name
        );
        return point.caused_by(Cause::OpenStdin).because(why);
    }
    let point = point
        .at_most(Confidence::Medium)
        .because(say!("{} has not begun a turn.", name));
    let point = live::starting_servers(point, branches, evidence.now);
    if point.cause.is_some() || evidence.console.is_some() {
        return point;
    }
    let why = say!(
        "A standard input that is never closed. To tell, start {} with its input from the null device.",
        name
    );
    point.or(Kind::Startup, why)
}

fn by_console(console: &Console, branches: &[Branch<'_>], evidence: &Evidence) -> HangPoint {
    let point = |kind| {
        HangPoint::outside_a_log(kind, Confidence::Medium, console.last_activity).because(say!(
            "This run keeps no log, so only its output and processes are known."
        ))
    };
    let hook = branches.iter().find_map(|branch| {
        if let Owner::Hook(hooks) = &branch.owner {
            Some((branch, hooks[0].clone()))
        } else {
            None
        }
    });
    let command = branches
        .iter()
        .filter(|branch| matches!(branch.owner, Owner::Command))
        .max_by_key(|branch| branch.root().started);
    match (hook, console.hook) {
        (Some((branch, hook)), _) => {
            HangPoint { processes: branch.describe(evidence.now), hook: Some(hook), ..point(Kind::Hook) }
        }
        (None, Some(event)) => HangPoint { hook: Some(Hook::unknown(event)), ..point(Kind::Hook) },
        _ if console.commands > 0 && console.reconnects == 0 => HangPoint {
            processes: command.map(|branch| branch.describe(evidence.now)).unwrap_or_default(),
            ..point(Kind::Command)
        }
        .or(
            Kind::Model,
            say!("The model, if the command was left running on purpose. To tell, let the run keep its log."),
        ),
        _ => live::by_reconnects(point(Kind::Model), console.reconnects, evidence.agent.name()).or(Kind::Mcp, say!("An MCP tool or another tool. To tell, let the run keep its log.")),
    }
}
