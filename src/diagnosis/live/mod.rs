//! Holding a wait that still goes on against what runs now, and against what the agent has said.

mod branches;
mod commands;
mod hooks;
mod signs;

use std::time::Duration;

use branches::{Branch, Owner};
pub use signs::{BlindSpot, Network, Signs, Writing};

use super::rules::Case;
use super::{Evidence, Live};
use crate::contract::{Cause, Confidence, HangPoint, Kind, ProcessInfo};
use crate::model::{HookEvent, Phase};
use crate::os::Activity;
use crate::say;
use crate::session::{Awaited, Stage, Turn};
use crate::util::sentence::{Count, Private};
use crate::util::time::{Time, between};

/// How much older than its record a process may be that is recognised by its command line.
const BY_NAME: Duration = Duration::from_secs(2);
/// The same for one that is recognised only by when it began.
const BY_TIME: Duration = Duration::from_millis(100);
/// A process takes a moment to appear, so its absence counts only after this time.
const SETTLED: Duration = Duration::from_millis(900);
/// How many processes a hang point lists.
const MOST_LISTED: usize = 24;

/// A turn that waits, with the processes of its agent.
struct LiveTurn<'a> {
    case: &'a Case<'a>,
    turn: &'a Turn,
    live: &'a Live,
    branches: Vec<Branch<'a>>,
}

/// The hang point of a live turn, given what the records alone say.
pub fn refine(mut point: HangPoint, case: &Case<'_>, turn: &Turn) -> HangPoint {
    let evidence = case.evidence;
    if let Some(live) = evidence.live() {
        if live.agent.activity == Activity::Stopped {
            let why = say!(
                "But {} itself, process {}, is stopped, as by Ctrl-Z, and waits to be continued.",
                evidence.agent.name(),
                live.agent.pid
            );
            return point.at_most(Confidence::Low).because(why);
        }
        let header = case.log.header().filter(|header| {
            header.source.is_subagent() && evidence.agent.marks_commands_by_root()
        });
        let thread = header
            .and_then(|header| header.parent.as_deref())
            .or(case.log.session.id());
        let branches = live.branches(thread, evidence);
        let live_turn = LiveTurn {
            case,
            turn,
            live,
            branches,
        };
        if !matches!(case.span.awaited, Awaited::Repeat(_)) {
            point = live_turn.by_processes(point);
        }
        live_turn.count_signs(&mut point);
    }
    by_console(with_configured_wait(point, evidence), evidence)
}

/// Adds the wait that the configuration gives a hook, an MCP call or a server's start.
pub fn with_configured_wait(point: HangPoint, evidence: &Evidence) -> HangPoint {
    let config = evidence.config.as_deref();
    let (from, length) = match point.kind {
        Kind::Hook => (
            point.clock.quiet_since,
            point.hook.as_ref().and_then(|hook| hook.timeout()),
        ),
        Kind::Startup => (
            point.since,
            config.and_then(|config| config.longest_startup()),
        ),
        Kind::Mcp => {
            let server = config
                .zip(point.tool.as_deref())
                .and_then(|(config, tool)| config.server_of(tool));
            (
                point.clock.quiet_since,
                server.and_then(|server| server.tool_timeout),
            )
        }
        _ => return point,
    };
    point.declares(from, length)
}

/// Adds what the agent has said last: an error, or that it is reconnecting.
pub fn by_console(mut point: HangPoint, evidence: &Evidence) -> HangPoint {
    let Some(console) = &evidence.console else {
        return point;
    };
    let name = evidence.agent.name();
    if let Some(message) = console
        .last_error
        .as_ref()
        .and_then(|error| error.message.as_ref())
    {
        point.last_output = Some(message.clone());
        return point.at_most(Confidence::Medium).because(say!(
            "{} has printed an error, and has neither gone on nor exited: {}",
            name,
            Private(message)
        ));
    }
    match (point.kind, console.reconnects) {
        (Kind::Model | Kind::Compaction, 0) => point
            .caused_by(Cause::StalledStream)
            .because(say!("{} has reported no connection error.", name)),
        (Kind::Model | Kind::Compaction, count) => {
            point.caused_by(Cause::ProviderUnreachable).because(say!(
                "{} has said {} that it is reconnecting.",
                name,
                Count(count, "time")
            ))
        }
        _ => point,
    }
}

impl LiveTurn<'_> {
    fn now(&self) -> Time {
        self.case.evidence.now
    }

    fn age(&self, branch: &Branch<'_>) -> Duration {
        self.now().since(branch.root().started)
    }

    /// Decides between a hang point and its alternatives by what runs.
    fn by_processes(&self, point: HangPoint) -> HangPoint {
        let command = self.command_branch(&point);
        if let Some(hook) = self.running_hook(&point) {
            // Polls run hooks too, so beside a command only one that lingers is the wait.
            let lingers = point.polls.is_some() && self.now().since(hook.since) > BY_NAME;
            if command.is_none() || lingers {
                return self.in_hook(point, hook);
            }
        }
        if let Some(command) = command {
            return self.in_command(point, &command);
        }
        // Each poll begins a stage, and is no reason to expect a new process.
        let expected_since = if point.polls.is_some() {
            point.since
        } else {
            self.turn.stage_began.at
        };
        if between(expected_since, Some(self.now())) < Some(SETTLED) {
            return point;
        }
        self.with_nothing_running(point)
    }

    /// The branches that began no more than `slack` before this time, in this session's folder.
    fn begun_since(
        &self,
        time: Option<Time>,
        slack: Duration,
    ) -> impl Iterator<Item = &Branch<'_>> {
        let cwd = self.turn.settings.cwd.as_deref().map(std::path::Path::new);
        self.branches.iter().filter(move |branch| {
            let is_elsewhere = branch
                .root()
                .cwd
                .as_deref()
                .zip(cwd)
                .is_some_and(|(own, session)| own != session);
            !branch.is_orphan
                && branch.began_after(time, slack)
                && !(self.live.is_shared && is_elsewhere)
        })
    }

    /// The branch of the MCP server with this name.
    fn server_branch(&self, name: &str) -> Option<&Branch<'_>> {
        let serves = |branch: &&Branch<'_>| matches!(branch.owner, Owner::Server(server) if server.name == name);
        self.branches
            .iter()
            .find(serves)
            .filter(|_| !self.live.is_shared)
    }

    fn with_nothing_running(&self, mut point: HangPoint) -> HangPoint {
        if point.kind == Kind::Startup {
            return with_starting_servers(point, &self.branches, self.now());
        }
        let mut recent = self.begun_since(self.turn.stage_began.at, BY_TIME);
        if let Some(stranger) = recent.find(|branch| matches!(branch.owner, Owner::Unknown)) {
            point.processes = stranger.describe(self.now());
            let why = say!(
                "Process {} began with this wait, and is not recognised.",
                stranger.root().pid
            );
            return point.at_most(Confidence::Medium).because(why);
        }
        if let Some(hook) = self.hook_without_a_process(&point) {
            return self.in_hook(point, hook);
        }
        point = match point.kind {
            Kind::Approval => {
                let why = say!("Nothing was started for the call, and no hook is running.");
                point.settled_as(Kind::Approval, Confidence::High, why)
            }
            Kind::Command if point.polls.is_none() && !self.commands(&point).is_empty() => {
                self.without_its_command(point)
            }
            Kind::Hook
                if matches!(
                    self.turn.stage,
                    Stage::Said {
                        phase: Some(Phase::Closing),
                        ..
                    }
                ) =>
            {
                let why = say!("But no hook is running, so the reply may not have ended.");
                point.settled_as(Kind::Model, Confidence::Medium, why)
            }
            Kind::Hook => point
                .at_most(Confidence::Low)
                .because(say!("But no hook is running.")),
            _ => point,
        };
        point
            .alternatives
            .retain(|alternative| alternative.kind != Kind::Hook);
        let config = self.case.evidence.config.as_ref();
        if let Some(server) = config
            .zip(point.tool.as_deref())
            .and_then(|(config, tool)| config.server_of(tool))
            && let Some(branch) = self.server_branch(&server.name)
        {
            point.processes = branch.describe(self.now());
        }
        point
    }
}

/// Adds the MCP servers that run while an agent that has no log has not got to its first turn.
pub fn with_servers_of(point: HangPoint, evidence: &Evidence) -> HangPoint {
    let branches = evidence
        .live()
        .map(|live| live.branches(None, evidence))
        .unwrap_or_default();
    with_starting_hook(&point, &branches, evidence)
        .unwrap_or_else(|| with_starting_servers(point, &branches, evidence.now))
}

/// The hang point of a start that a hook holds up, if one runs.
fn with_starting_hook(
    point: &HangPoint,
    branches: &[Branch<'_>],
    evidence: &Evidence,
) -> Option<HangPoint> {
    let announced = evidence
        .console
        .as_ref()
        .and_then(|console| console.running_hooks.first())
        .map(|(event, _)| *event);
    let events = announced
        .into_iter()
        .chain([HookEvent::SessionStart, HookEvent::UserPromptSubmit]);
    let (hook, branch) = events.into_iter().find_map(|event| {
        branches.iter().find_map(|branch| match &branch.owner {
            Owner::Hook(hooks) => Some((*hooks.iter().find(|hook| hook.event == event)?, branch)),
            _ => None,
        })
    })?;
    let why = say!("Process {} is running {}.", branch.root().pid, *hook);
    let mut point = point.clone().settled_as(Kind::Hook, Confidence::High, why);
    point.hook = Some(hook.clone());
    point.processes = branch.describe(evidence.now);
    Some(point)
}

fn with_starting_servers(mut point: HangPoint, branches: &[Branch<'_>], now: Time) -> HangPoint {
    let mut servers = Vec::new();
    for branch in branches {
        if let Owner::Server(server) = branch.owner {
            servers.push((server, branch));
        }
    }
    if servers.iter().any(|(server, _)| server.is_required) {
        servers.retain(|(server, _)| server.is_required);
    }
    for (server, branch) in servers {
        point.processes.extend(branch.describe(now));
        let why = say!(
            "The MCP server {} was started as process {}.",
            Private(&server.name),
            branch.root().pid
        );
        point = point.caused_by(Cause::McpStartup).because(why);
    }
    point
}

/// The wait of a headless agent that lives on after its last turn.
pub fn lingering(ended_at: Option<Time>, evidence: &Evidence) -> HangPoint {
    let why = say!(
        "The turn has ended, so the work is done, but {} has not exited.",
        evidence.agent.name()
    );
    let mut point =
        HangPoint::outside_a_log(Kind::Shutdown, Confidence::High, ended_at).because(why);
    point.rule = "slow exit";
    if let Some(live) = evidence.live() {
        let processes = std::iter::once(&live.agent)
            .chain(&live.others)
            .take(MOST_LISTED);
        point.processes = processes
            .map(|process| ProcessInfo::of(process, evidence.now))
            .collect();
    }
    point
}
