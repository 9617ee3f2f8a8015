//! Finding the command that a live turn waits for, and saying what it does.

use super::branches::{Branch, Owner};
use super::{BY_NAME, BY_TIME, LiveTurn};
use crate::contract::{Cause, Confidence, HangPoint, Kind};
use crate::model::{Busy, Invocation, Reach};
use crate::os::Activity;
use crate::say;
use crate::util::sentence::Sentence;

/// The processes of a command that the awaited call began.
#[derive(Clone, Copy)]
pub(super) struct RunningCommand<'a> {
    branch: &'a Branch<'a>,
    /// Which of the call's commands it is, where its command line tells.
    invocation: Option<&'a Invocation>,
    /// Whether the wait could as well be for another branch.
    has_a_rival: bool,
}

impl<'a> LiveTurn<'a> {
    /// The commands that the awaited call may have begun.
    pub(super) fn commands(&self, point: &HangPoint) -> Vec<&'a Invocation> {
        match self.turn.awaited_step() {
            Some(step) if point.call_id.is_some() => step
                .subject()
                .invocations
                .iter()
                .filter(|one| one.is_command())
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The branch that the awaited call began. A server that an earlier call left running is older.
    pub(super) fn command_branch(&self, point: &HangPoint) -> Option<RunningCommand<'_>> {
        if matches!(point.kind, Kind::Hook | Kind::Model) || self.turn.busy == Some(Busy::Asking) {
            return None;
        }
        let commands = self.commands(point);
        let candidates = self.branches.iter().filter(|branch| match branch.owner {
            Owner::Command => !commands.is_empty(),
            Owner::Unknown => !self.live.is_shared,
            _ => false,
        });
        let recent = candidates
            .clone()
            .filter(|branch| !branch.is_orphan && branch.began_after(point.since, BY_NAME));
        let recent = recent.map(|branch| RunningCommand {
            branch,
            invocation: commands
                .iter()
                .copied()
                .find(|one| one.command().is_some_and(|text| branch.runs(text))),
            has_a_rival: false,
        });
        if let Some(mut named) = choose_by_name(&recent.collect::<Vec<_>>(), commands.len(), point)
        {
            named.has_a_rival |= self.may_be_from_the_background(named.branch, point);
            return Some(named);
        }
        // Where a process hides its environment, only the absence of hooks says that it is the command.
        let is_a_command = |branch: &Branch<'_>| {
            matches!(branch.owner, Owner::Command)
                || (!commands.is_empty()
                    && branch.hides_its_environment()
                    && (!self.has_hooks() || point.polls.is_some()))
        };
        let by_time = candidates
            .filter(|branch| is_a_command(branch) && branch.began_after(point.since, BY_TIME));
        let branch = by_time
            .clone()
            .min_by_key(|branch| (branch.is_orphan, branch.root().started))?;
        Some(RunningCommand {
            branch,
            invocation: None,
            has_a_rival: commands.len() > 1 && by_time.count() > 1,
        })
    }

    /// Whether the agent's configuration has any hook.
    fn has_hooks(&self) -> bool {
        let config = self.case.evidence.config.as_ref();
        config.is_some_and(|config| !config.hooks.is_empty())
    }

    /// Whether a call just before the awaited one left the same command running in the background.
    fn may_be_from_the_background(&self, branch: &Branch<'_>, point: &HangPoint) -> bool {
        let origin = self.case.log.session.latest_background_call();
        origin.is_some_and(|origin| {
            let mut commands = origin
                .call
                .invocations
                .iter()
                .filter_map(Invocation::command);
            origin.sent.at < point.since
                && origin.sent.at.map(|at| at + BY_NAME * 2) > point.since
                && commands.any(|text| branch.runs(text))
        })
    }

    pub(super) fn in_command(
        &self,
        mut point: HangPoint,
        running: &RunningCommand<'_>,
    ) -> HangPoint {
        let branch = running.branch;
        point.processes = branch.describe(self.now());
        let commands = self.commands(&point);
        let yields_after = commands.iter().filter_map(|one| one.yields_after).max();
        let is_overdue =
            yields_after.is_some_and(|limit| self.age(branch) > limit * 2 + BY_NAME * 5);
        if is_overdue && !self.turn.stream_ended && point.polls.is_none() {
            let why = say!(
                "The command runs, but its call would have been answered by now had the model's stream ended."
            );
            return point.settled_as(Kind::Model, Confidence::Medium, why);
        }
        if let Some(invocation) = running.invocation {
            point.tool = Some(invocation.tool.clone());
            point.command = invocation.command().map(str::to_owned);
            point.cell = None;
        }
        let is_recognised = running.invocation.is_some() || matches!(branch.owner, Owner::Command);
        let confidence = if is_recognised && !running.has_a_rival {
            Confidence::High
        } else {
            Confidence::Medium
        };
        let (cause, state) = state_of(branch);
        let mut point = point.settled_as(Kind::Command, confidence, state);
        point.cause = cause;
        // With its environment hidden, a process that has the command's words may be a hook that checks them.
        let may_be_a_hook = self.has_hooks();
        if running.has_a_rival {
            point = point.because(say!("Another running command could be the awaited one."));
        } else if matches!(branch.owner, Owner::Command)
            || (is_recognised && (!may_be_a_hook || point.polls.is_some()))
        {
            point.culprits = branch.processes();
        }
        // The time before it started went to an approval or a hook, unless a cell starts it again and again.
        if commands.iter().all(|one| one.reach != Reach::Repeatedly) {
            point.clock.quiet_since = point.clock.quiet_since.max(Some(branch.root().started));
        }
        let since = point.since;
        point.declares(
            since,
            commands.iter().filter_map(|one| one.declared()).max(),
        )
    }

    /// The hang point of a command's call while neither that command nor a hook runs.
    pub(super) fn without_its_command(&self, mut point: HangPoint) -> HangPoint {
        let absent = say!("No process of the command is running, and no hook.");
        let may_await_approval = point
            .alternatives
            .iter()
            .any(|alternative| alternative.kind == Kind::Approval);
        if self.turn.stream_ended {
            if !may_await_approval {
                return point.at_most(Confidence::Low).because(absent);
            }
            return point.settled_as(
                Kind::Approval,
                Confidence::Medium,
                say!("{} The policy allows asking for an approval.", absent),
            );
        }
        let why = say!(
            "{} Its output waits for the end of the model's stream.",
            absent
        );
        point = point
            .settled_as(Kind::Model, Confidence::Medium, why)
            .caused_by(Cause::StalledStream);
        point.tool = None;
        point.command = None;
        if may_await_approval {
            point = point.or(Kind::Approval, say!("An approval that was never answered. To tell, look for a request in the client."));
        }
        point
    }
}

/// Picks the awaited command among the `recent` ones, if any of those shows its command line.
/// `commands` is how many commands the awaited call holds.
fn choose_by_name<'a>(
    recent: &[RunningCommand<'a>],
    commands: usize,
    point: &HangPoint,
) -> Option<RunningCommand<'a>> {
    let started = |one: &&RunningCommand<'_>| one.branch.root().started;
    let named = recent.iter().filter(|one| one.invocation.is_some());
    let youngest = named.clone().max_by_key(started)?;
    // A command that has replaced itself with another program no longer shows its name.
    let is_nameless_and_later = |one: &&RunningCommand<'_>| {
        commands > 1
            && matches!(one.branch.owner, Owner::Command)
            && started(one) > started(&youngest)
    };
    if let Some(later) = recent
        .iter()
        .filter(is_nameless_and_later)
        .max_by_key(started)
    {
        return Some(RunningCommand {
            has_a_rival: true,
            ..*later
        });
    }
    // A later call may have begun the same command again. The first since this call is its own.
    let twins = named.filter(|one| {
        one.invocation.map(std::ptr::from_ref) == youngest.invocation.map(std::ptr::from_ref)
            && one.branch.began_after(point.since, BY_TIME)
    });
    let own = twins.clone().min_by_key(started).unwrap_or(youngest);
    Some(RunningCommand {
        has_a_rival: twins.count() > 1,
        ..*own
    })
}

/// What a command's processes are doing.
fn state_of(branch: &Branch<'_>) -> (Option<Cause>, Sentence) {
    let root = branch.root();
    if branch.is_orphan {
        let state = say!(
            "The command has exited, but process {}, which it left behind, may hold its output open.",
            root.pid
        );
        return (Some(Cause::PipeHeld), state);
    }
    let doing = |activity| {
        branch
            .members
            .iter()
            .find(|process| process.activity == activity)
    };
    if let Some(process) = doing(Activity::Spinning) {
        return (
            None,
            say!(
                "The command is running, and process {} is using the CPU.",
                process.pid
            ),
        );
    }
    // The later commands of a pipeline read their stdin too, but from the one before.
    let reader = branch
        .members
        .iter()
        .find(|process| match process.activity {
            Activity::ReadingStdin => process.stdin == root.stdin,
            activity => activity == Activity::ReadingTerminal,
        });
    if let Some(process) = reader {
        let state = say!(
            "The command is running, and process {} waits for input from a terminal or stdin.",
            process.pid
        );
        return (Some(Cause::AwaitsInput), state);
    }
    let state = match doing(Activity::Stopped) {
        Some(process) => say!(
            "The command is there, and process {} has been stopped by a signal.",
            process.pid
        ),
        None => say!(
            "The command is running as process {}, and is asleep.",
            root.pid
        ),
    };
    (None, state)
}
