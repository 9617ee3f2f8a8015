//! The hangs that leave no rollout: an open stdin, an MCP server's start, a run that is `--ephemeral`.

use super::branches::{Branch, Owner};
use super::{
    Cause, Confidence, Evidence, HangPoint, Kind, SessionInfo, Status, Verdict, Writer, advice,
    live,
};
use crate::codex::config::Hook;
use crate::codex::console::Console;
use crate::os::Activity;
use crate::say;
use crate::util::time::Time;

/// How far a launch without a rollout has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launch {
    /// `hangpoint run` is still reading the input that it will pass on.
    ReadingInput,
    /// No turn has begun.
    Starting,
    /// It is at work, and keeps no log.
    Ephemeral,
}

/// The verdict on a live Codex that has written no turn since it was launched at `since`.
pub fn diagnose_unlogged(
    session: SessionInfo,
    launch: Launch,
    since: Time,
    evidence: &Evidence,
) -> Verdict {
    let live = if let Writer::Alive(live) = &evidence.writer {
        live.as_deref()
    } else {
        None
    };
    let branches = live
        .map(|live| live.branches(session.id.as_deref(), evidence.config.as_deref()))
        .unwrap_or_default();
    let starting = |confidence, evidence| {
        HangPoint::outside_a_log(Kind::Startup, confidence, Some(since)).because(evidence)
    };
    let mut point = match (launch, &evidence.console) {
        (Launch::ReadingInput, _) => starting(
            Confidence::High,
            say!("Standard input was never closed, so the prompt is not complete."),
        )
        .caused_by(Cause::OpenStdin),
        (Launch::Ephemeral, Some(console)) if console.turn_ended => {
            live::lingering(live, console.last_activity, evidence.now)
        }
        (Launch::Ephemeral, Some(console)) => by_console(console, &branches, evidence),
        _ if live.is_some_and(|live| live.codex.activity == Activity::ReadingStdin) => starting(
            Confidence::High,
            say!(
                "`codex exec` is reading its standard input, and starts only when that is closed."
            ),
        )
        .caused_by(Cause::OpenStdin),
        _ => {
            let point = live::starting_servers(
                starting(Confidence::Medium, say!("Codex has not begun a turn.")),
                &branches,
                evidence.now,
            );
            let may_read = point.cause.is_none() && evidence.console.is_none();
            point.or_if(
                Kind::Startup,
                may_read.then(|| {
                    say!(
                        "A standard input that is never closed. \
                         To tell, start Codex with its input from the null device."
                    )
                }),
            )
        }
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
    if point.kind == Kind::Startup {
        point.processes.splice(
            0..0,
            live.map(|live| super::ProcessInfo::of(&live.codex, evidence.now)),
        );
    }
    point.session_id.clone_from(&session.id);
    point.observe(Some(evidence.now), evidence.patience);
    point.summarise(true);
    let mut verdict = Verdict::new(
        if point.stalled {
            Status::Hung
        } else {
            Status::Running
        },
        session,
    );
    verdict.hang_point = Some(point);
    advice::add(&mut verdict);
    verdict
}

fn by_console(console: &Console, branches: &[Branch<'_>], evidence: &Evidence) -> HangPoint {
    let point = |kind| {
        HangPoint::outside_a_log(kind, Confidence::Medium, console.last_activity).because(say!(
            "This run keeps no rollout, so only Codex's output and processes are known."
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
            say!("The model, if the command was left running on purpose. To tell, run without `--ephemeral`."),
        ),
        _ => live::by_reconnects(point(Kind::Model), console.reconnects)
            .or(Kind::Mcp, say!("An MCP tool or another tool. To tell, run without `--ephemeral`.")),
    }
}
