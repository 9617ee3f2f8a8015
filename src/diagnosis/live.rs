//! Deciding between a hang point and its alternatives by what runs now, and what the agent has said.

use std::time::Duration;

use super::branches::{Branch, Owner};
use super::rules::Case;
use super::{Evidence, Live};
use crate::contract::{Cause, Confidence, HangPoint, Kind, ProcessInfo};
use crate::model::{Handle, Hook, HookEvent, Invocation};
use crate::os::Activity;
use crate::say;
use crate::session::{Awaited, Stage, Turn};
use crate::util::sentence::{Count, Private, Sentence};
use crate::util::time::{Time, between};

/// How much older than its record a process may be that is recognised by its command line.
const BY_NAME: Duration = Duration::from_secs(2);
/// The same for one that is recognised only by when it began.
const BY_TIME: Duration = Duration::from_millis(100);
/// A process takes a moment to appear, so its absence counts only after this time.
const SETTLED: Duration = Duration::from_millis(900);

pub fn refine(point: HangPoint, case: &Case<'_>, turn: &Turn) -> HangPoint {
    let name = case.evidence.agent.name();
    let point = match case.evidence.live() {
        Some(live) if live.agent.activity == Activity::Stopped => {
            let why = say!(
                "But {} itself, process {}, is stopped, as by Ctrl-Z, and waits to be continued.",
                name,
                live.agent.pid
            );
            return point.at_most(Confidence::Low).because(why);
        }
        Some(live) if !matches!(case.span.awaited, Awaited::Repeat(_)) => {
            let branches = live.branches(case.log.session.id(), case.evidence);
            Scene {
                case,
                turn,
                live,
                branches,
            }
            .decide(point)
        }
        _ => point,
    };
    match &case.evidence.console {
        Some(console) if matches!(point.kind, Kind::Model | Kind::Compaction) => {
            by_reconnects(point, console.reconnects, name)
        }
        _ => point,
    }
}

pub fn by_reconnects(point: HangPoint, reconnects: u64, name: &'static str) -> HangPoint {
    match reconnects {
        0 => point
            .caused_by(Cause::StalledStream)
            .because(say!("{} has reported no connection error.", name)),
        count => point.caused_by(Cause::ProviderUnreachable).because(say!(
            "{} has said {} that it is reconnecting.",
            name,
            Count(count, "time")
        )),
    }
}

struct Scene<'a> {
    case: &'a Case<'a>,
    turn: &'a Turn,
    live: &'a Live,
    branches: Vec<Branch<'a>>,
}

impl<'a> Scene<'a> {
    fn decide(&self, point: HangPoint) -> HangPoint {
        let command = self.command_branch(&point);
        // Polls run hooks too, so only one that lingers is the wait.
        let lingers = |(branch, _): &(&Branch<'_>, _)| {
            command.is_none() || point.polls.is_some() && self.age(branch) > BY_NAME
        };
        if let Some((branch, hook)) = self.hook_branch().filter(lingers) {
            return self.in_hook(point, branch, hook);
        }
        match command {
            Some((branch, invocation)) => self.in_command(point, branch, invocation),
            None if between(self.turn.stage_began.at, Some(self.case.evidence.now))
                < Some(SETTLED) =>
            {
                point
            }
            None => self.with_nothing_running(point),
        }
    }

    fn age(&self, branch: &Branch<'_>) -> Duration {
        self.case.evidence.now.since(branch.root().started)
    }

    /// The commands that the awaited call may have begun.
    fn commands(&self, point: &HangPoint) -> Vec<&'a Invocation> {
        let turn = self.turn;
        let step = turn.awaited_step().filter(|_| point.call_id.is_some());
        let invocations = step
            .into_iter()
            .flat_map(|step| &step.subject().invocations);
        invocations.filter(|one| one.is_command()).collect()
    }

    /// The branch that the awaited call began. A server that an earlier call left running is older.
    fn command_branch(&self, point: &HangPoint) -> Option<(&Branch<'a>, Option<&'a Invocation>)> {
        let commands = self.commands(point);
        let has_ended = matches!(point.kind, Kind::Hook | Kind::Model);
        let mine = || {
            self.branches.iter().filter(|branch| match branch.owner {
                Owner::Command => !has_ended && !commands.is_empty(),
                Owner::Unknown => !has_ended && !self.live.is_shared,
                _ => false,
            })
        };
        let by_name = mine()
            .filter(|branch| !branch.is_orphan && branch.began_after(point.since, BY_NAME))
            .filter_map(|branch| {
                let invocation = commands
                    .iter()
                    .find(|one| one.command().is_some_and(|text| branch.runs(text)))?;
                Some((branch, Some(*invocation)))
            });
        let by_time = || {
            mine().filter(|branch| {
                matches!(branch.owner, Owner::Command) && branch.began_after(point.since, BY_TIME)
            })
        };
        let youngest = by_name.max_by_key(|(branch, _)| branch.root().started);
        youngest.or_else(|| {
            Some((
                by_time().min_by_key(|branch| (branch.is_orphan, branch.root().started))?,
                None,
            ))
        })
    }

    /// The events at which the turn could now be running a hook.
    fn events(&self) -> &'static [HookEvent] {
        use HookEvent::*;
        match self.turn.stage {
            Stage::Preparing | Stage::Admitting => &[
                SessionStart,
                UserPromptSubmit,
                SubagentStart,
                PreCompact,
                PostCompact,
            ],
            Stage::Calling | Stage::Answering if self.turn.finished.is_empty() => {
                &[PreToolUse, PostToolUse, PermissionRequest, PostModelRequest]
            }
            Stage::Calling | Stage::Answering => {
                &[PostToolUse, PreToolUse, PermissionRequest, PostModelRequest]
            }
            Stage::Said { .. } => &[Stop, SubagentStop, PostModelRequest],
            Stage::Requested | Stage::Thinking | Stage::Reviewing => {
                &[PreModelRequest, PreCompact, PostCompact]
            }
        }
    }

    /// Branches that began during the current stage, in this session's folder.
    fn recent(&self, slack: Duration) -> impl Iterator<Item = &Branch<'a>> {
        let cwd = self.turn.settings.cwd.as_deref().map(std::path::Path::new);
        let is_elsewhere = move |branch: &Branch<'_>| {
            self.live.is_shared
                && branch
                    .root()
                    .cwd
                    .as_deref()
                    .zip(cwd)
                    .is_some_and(|(a, b)| a != b)
        };
        let since = self.turn.stage_began.at;
        self.branches.iter().filter(move |branch| {
            !branch.is_orphan && branch.began_after(since, slack) && !is_elsewhere(branch)
        })
    }

    fn hook_branch(&self) -> Option<(&Branch<'a>, Hook)> {
        let announced = self
            .case
            .evidence
            .console
            .as_ref()
            .and_then(|console| console.hook)
            .filter(|event| self.events().contains(event));
        let events = || announced.iter().chain(self.events());
        let by_name = self.recent(BY_NAME).find_map(|branch| {
            let Owner::Hook(hooks) = &branch.owner else {
                return None;
            };
            Some((
                branch,
                (*events().find_map(|event| hooks.iter().find(|hook| hook.event == *event))?)
                    .clone(),
            ))
        });
        // A hook that replaced itself with another program, or one from a plugin.
        by_name.or_else(|| {
            let branch = self
                .recent(BY_TIME)
                .find(|branch| matches!(branch.owner, Owner::Unknown))?;
            let configured = |event: &HookEvent| {
                Some(
                    self.case
                        .evidence
                        .config
                        .as_ref()?
                        .hooks_at(&[*event], &[])
                        .into_iter()
                        .next()?
                        .clone(),
                )
            };
            let hook = match announced {
                Some(event) => configured(&event).unwrap_or(Hook::unknown(event)),
                None if branch.root().environment.is_some() => {
                    self.events().iter().find_map(configured)?
                }
                None => return None,
            };
            Some((branch, hook))
        })
    }

    fn in_hook(&self, point: HangPoint, branch: &Branch<'_>, hook: Hook) -> HangPoint {
        let is_announced = self
            .case
            .evidence
            .console
            .as_ref()
            .is_some_and(|console| console.hook == Some(hook.event));
        let is_sure =
            !self.live.is_shared && (is_announced || matches!(branch.owner, Owner::Hook(_)));
        let evidence = say!(
            "Process {} has been running {} for {}.",
            branch.root().pid,
            hook,
            self.age(branch)
        );
        let mut point = point.settled_as(
            Kind::Hook,
            if is_sure {
                Confidence::High
            } else {
                Confidence::Medium
            },
            evidence,
        );
        point.clock.quiet_since = Some(branch.root().started).max(self.turn.stage_began.at);
        if self.live.is_shared {
            point = point.because(say!(
                "This process serves other sessions too, and a hook does not show whose it is."
            ));
        }
        HangPoint {
            hook: Some(hook),
            processes: branch.describe(self.case.evidence.now),
            ..point
        }
    }

    fn in_command(
        &self,
        mut point: HangPoint,
        branch: &Branch<'_>,
        invocation: Option<&Invocation>,
    ) -> HangPoint {
        point.processes = branch.describe(self.case.evidence.now);
        let commands = self.commands(&point);
        let yields_after = commands.iter().filter_map(|one| one.yields_after).max();
        if !self.turn.stream_ended
            && point.polls.is_none()
            && yields_after.is_some_and(|limit| self.age(branch) > limit * 2 + BY_NAME * 5)
        {
            let why = say!(
                "The command runs, but its call would have been answered by now had the model's stream ended."
            );
            return point.settled_as(Kind::Model, Confidence::Medium, why);
        }
        if let Some(invocation) = invocation {
            (point.tool, point.command, point.cell) = (
                Some(invocation.tool.clone()),
                invocation.command().map(str::to_owned),
                None,
            );
        }
        let declared = commands.iter().filter_map(|one| one.declared()).max();
        let since = point.since;
        let (cause, state) = state_of(branch);
        let mut point = point
            .settled_as(Kind::Command, Confidence::High, state)
            .declares(since, declared);
        // The time before it started went to an approval or a hook.
        point.clock.quiet_since = point.clock.quiet_since.max(Some(branch.root().started));
        // Only a poll of the command itself shows its output. Otherwise its writing has to.
        let task = self.turn.awaited_step().and_then(|step| step.task.as_ref());
        if task.is_none_or(|task| !matches!(task.handle, Handle::Process(_))) {
            point.clock.quiet_since = point.clock.quiet_since.max(branch.last_write());
        }
        HangPoint { cause, ..point }
    }

    fn with_nothing_running(&self, point: HangPoint) -> HangPoint {
        let stranger = self
            .recent(BY_TIME)
            .find(|branch| matches!(branch.owner, Owner::Unknown));
        let is_command = !self.commands(&point).is_empty() && point.polls.is_none();
        let processes = |branch: &Branch<'_>| branch.describe(self.case.evidence.now);
        let mut point = match (point.kind, stranger) {
            (Kind::Startup, _) => return self.in_startup(point),
            (_, Some(branch)) => {
                let what = say!(
                    "Process {} began with this wait, and is not recognised.",
                    branch.root().pid
                );
                return HangPoint {
                    processes: processes(branch),
                    ..point
                }
                .at_most(Confidence::Medium)
                .because(what);
            }
            (Kind::Approval, None) => point.settled_as(
                Kind::Approval,
                Confidence::High,
                say!("Nothing was started for the call, and no hook is running."),
            ),
            (Kind::Command, None) if is_command => self.without_its_command(point),
            (Kind::Hook, None) => point
                .at_most(Confidence::Low)
                .because(say!("But no hook is running.")),
            _ => point,
        };
        point
            .alternatives
            .retain(|alternative| alternative.kind != Kind::Hook);
        let server = self
            .case
            .evidence
            .config
            .as_ref()
            .zip(point.tool.as_deref())
            .and_then(|(config, tool)| config.server_of(tool));
        let name = server.map(|server| &server.name);
        let serves = |branch: &&Branch<'_>| matches!(branch.owner, Owner::Server(own) if name == Some(&own.name));
        if let Some(branch) = self
            .branches
            .iter()
            .find(serves)
            .filter(|_| !self.live.is_shared)
        {
            point.processes = processes(branch);
        }
        point
    }

    fn without_its_command(&self, point: HangPoint) -> HangPoint {
        let absent = say!("No process of the command is running, and no hook.");
        let may_await_approval = point
            .alternatives
            .iter()
            .any(|alternative| alternative.kind == Kind::Approval);
        if !self.turn.stream_ended {
            let why = say!(
                "{} Its output waits for the end of the model's stream.",
                absent
            );
            let point = point
                .settled_as(Kind::Model, Confidence::Medium, why)
                .caused_by(Cause::StalledStream);
            let point = HangPoint {
                tool: None,
                command: None,
                ..point
            };
            if !may_await_approval {
                return point;
            }
            return point.or(Kind::Approval, say!("An approval that was never answered. To tell, look for a request in the client."));
        }
        match may_await_approval {
            true => point.settled_as(
                Kind::Approval,
                Confidence::Medium,
                say!("{} The policy allows asking for an approval.", absent),
            ),
            false => point.at_most(Confidence::Low).because(absent),
        }
    }

    fn in_startup(&self, point: HangPoint) -> HangPoint {
        starting_servers(point, &self.branches, self.case.evidence.now)
    }
}

/// Adds the MCP servers that run while the agent has not got to its first turn.
pub fn starting_servers(mut point: HangPoint, branches: &[Branch<'_>], now: Time) -> HangPoint {
    let mut servers: Vec<_> = branches
        .iter()
        .filter_map(|branch| {
            if let Owner::Server(server) = branch.owner {
                Some((server, branch))
            } else {
                None
            }
        })
        .collect();
    if servers.iter().any(|(server, _)| server.is_required) {
        servers.retain(|(server, _)| server.is_required);
    }
    for (server, branch) in &servers {
        point.processes.extend(branch.describe(now));
        point = point.caused_by(Cause::McpStartup).because(say!(
            "The MCP server {} was started as process {}.",
            Private(&server.name),
            branch.root().pid
        ));
    }
    point
}

fn state_of(branch: &Branch<'_>) -> (Option<Cause>, Sentence) {
    let doing = |activity| {
        branch
            .members
            .iter()
            .find(|process| process.activity == activity)
            .map(|process| process.pid)
    };
    let root = branch.root().pid;
    // The later commands of a pipeline read their stdin too, but from the one before.
    let reader = branch
        .members
        .iter()
        .find(|process| match process.activity {
            Activity::ReadingStdin => process.stdin == branch.root().stdin,
            activity => activity == Activity::ReadingTerminal,
        });
    if branch.is_orphan {
        (
            Some(Cause::PipeHeld),
            say!(
                "The command has exited, but process {}, which it left behind, may hold its output open.",
                root
            ),
        )
    } else if let Some(pid) = doing(Activity::Spinning) {
        (
            None,
            say!(
                "The command is running, and process {} is using the CPU.",
                pid
            ),
        )
    } else if let Some(pid) = reader.map(|process| process.pid) {
        (
            Some(Cause::AwaitsInput),
            say!(
                "The command is running, and process {} waits for input from a terminal or stdin.",
                pid
            ),
        )
    } else if let Some(pid) = doing(Activity::Stopped) {
        (
            None,
            say!(
                "The command is there, and process {} has been stopped by a signal.",
                pid
            ),
        )
    } else {
        (
            None,
            say!("The command is running as process {}, and is asleep.", root),
        )
    }
}

/// The wait of a headless agent that lives on after its last turn.
pub fn lingering(ended_at: Option<Time>, evidence: &Evidence) -> HangPoint {
    let mut point =
        HangPoint::outside_a_log(Kind::Shutdown, Confidence::High, ended_at).because(say!(
            "The turn has ended, so the work is done, but {} has not exited.",
            evidence.agent.name()
        ));
    point.rule = "slow exit";
    if let Some(live) = evidence.live() {
        let processes = std::iter::once(&live.agent).chain(&live.others).take(24);
        point.processes = processes
            .map(|process| ProcessInfo::of(process, evidence.now))
            .collect();
    }
    point
}
