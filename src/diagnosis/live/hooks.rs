//! Finding the hook that a live turn waits for.

use super::branches::{Branch, Owner};
use super::{BY_NAME, BY_TIME, LiveTurn};
use crate::contract::{Confidence, HangPoint, Kind};
use crate::model::HookEvent::{self, *};
use crate::model::{Busy, Handle, Hook};
use crate::say;
use crate::session::Stage;
use crate::util::time::Time;

/// A hook that has begun and not returned.
pub(super) struct RunningHook<'a> {
    hook: Hook,
    /// Its own processes, or those of its MCP server.
    branch: Option<&'a Branch<'a>>,
    pub since: Time,
    is_certain: bool,
}

impl LiveTurn<'_> {
    /// Whether the wait is for a cell that has yielded. Its hooks outlast the polls that ask after it.
    fn polls_a_cell(&self, point: &HangPoint) -> bool {
        let task = self.turn.awaited_step().and_then(|step| step.task.as_ref());
        point.polls.is_some() && task.is_some_and(|task| matches!(task.handle, Handle::Cell(_)))
    }

    /// The events at which the turn could now be running a hook, the likeliest first.
    fn events(&self, point: &HangPoint) -> &'static [HookEvent] {
        let is_in_a_call = self.polls_a_cell(point)
            || matches!(self.turn.stage, Stage::Calling | Stage::Answering);
        if self.turn.busy == Some(Busy::Asking) {
            return &[PermissionRequest];
        }
        let has_finished = !self.turn.finished.is_empty() || point.kind == Kind::Hook;
        match self.turn.stage {
            _ if is_in_a_call && has_finished => {
                &[PostToolUse, PreToolUse, PermissionRequest, PostModelRequest]
            }
            _ if is_in_a_call => &[PreToolUse, PostToolUse, PermissionRequest, PostModelRequest],
            // The console shows a call only once its hooks have let it through.
            _ if self.case.log.path.is_none() => &[
                PreToolUse,
                PostToolUse,
                Stop,
                SessionStart,
                UserPromptSubmit,
                PermissionRequest,
                PreCompact,
                PostCompact,
            ],
            Stage::Preparing | Stage::Admitting => &[
                SessionStart,
                UserPromptSubmit,
                SubagentStart,
                PreCompact,
                PostCompact,
            ],
            Stage::Said { .. } => &[Stop, SubagentStop, PostModelRequest],
            _ => &[PreModelRequest, PreCompact, PostCompact],
        }
    }

    /// The earliest that a hook of this wait can have begun.
    fn earliest(&self, point: &HangPoint) -> Option<Time> {
        if self.polls_a_cell(point) {
            point.since
        } else {
            self.turn.stage_began.at
        }
    }

    /// The oldest hook of this wait that the agent has said is running.
    fn announced(&self, point: &HangPoint) -> Option<(HookEvent, Time)> {
        let fits = |(event, since): &(HookEvent, Time)| {
            self.events(point).contains(event) && Some(*since + BY_NAME) >= self.earliest(point)
        };
        self.case
            .evidence
            .console
            .as_ref()?
            .running_hooks
            .iter()
            .copied()
            .find(fits)
    }

    /// The trusted hooks of an event, for the tool of the wait.
    fn configured(&self, event: HookEvent) -> Vec<&Hook> {
        let invocation = self.case.span.call().and_then(|wait| wait.invocation());
        self.case.hooks(&[event], invocation).unwrap_or_default()
    }

    /// The hook of this wait that has a process.
    pub(super) fn running_hook(&self, point: &HangPoint) -> Option<RunningHook<'_>> {
        let announced = self.announced(point).map(|(event, _)| event);
        let events = || announced.iter().chain(self.events(point));
        let running = |branch, hook: Hook, is_certain| RunningHook {
            hook,
            since: Branch::root(branch).started,
            branch: Some(branch),
            is_certain,
        };
        let by_name = self
            .begun_since(self.earliest(point), BY_NAME)
            .filter_map(|branch| {
                let Owner::Hook(hooks) = &branch.owner else {
                    return None;
                };
                let hook =
                    events().find_map(|event| hooks.iter().find(|hook| hook.event == *event))?;
                Some(running(branch, (*hook).clone(), true))
            });
        if let Some(oldest) = by_name.min_by_key(|hook| hook.since) {
            return Some(oldest);
        }

        // A hook that has replaced itself with another program, or one from a plugin.
        let mut recent = self.begun_since(self.earliest(point), BY_TIME);
        let branch = recent.find(|branch| matches!(branch.owner, Owner::Unknown))?;
        let first_of = |event: &HookEvent| {
            self.configured(*event)
                .into_iter()
                .find(|hook| hook.server.is_none())
                .cloned()
        };
        match announced {
            Some(event) => Some(running(
                branch,
                first_of(&event).unwrap_or(Hook::unknown(event)),
                true,
            )),
            // Where the environment is hidden, it may as well be the command.
            None if branch.root().environment.is_none() => None,
            None => Some(running(branch, events().find_map(first_of)?, false)),
        }
    }

    /// The hook that is an MCP tool, if such a one explains a wait in which nothing runs.
    pub(super) fn hook_without_a_process(&self, point: &HangPoint) -> Option<RunningHook<'_>> {
        let of_server = |event: HookEvent| {
            self.configured(event)
                .into_iter()
                .find(|hook| hook.server.is_some())
        };
        let (hook, since, is_certain) = match self.announced(point) {
            Some((event, since)) => (of_server(event)?, since, true),
            None if matches!(point.kind, Kind::Hook | Kind::Command | Kind::Patch) => {
                let has_started = self
                    .case
                    .span
                    .call()
                    .is_some_and(|wait| wait.polls_a_process());
                let hook = self
                    .events(point)
                    .iter()
                    .find_map(|event| of_server(*event))
                    .filter(|_| !has_started)?;
                (hook, self.earliest(point)?, false)
            }
            None => return None,
        };
        let branch = self.server_branch(hook.server.as_deref()?);
        Some(RunningHook {
            hook: hook.clone(),
            branch,
            since,
            is_certain,
        })
    }

    /// Whether ending these processes could let through what they are there to forbid.
    fn may_be_a_guard(&self, branch: &Branch<'_>, point: &HangPoint) -> bool {
        let Owner::Hook(hooks) = &branch.owner else {
            return true;
        };
        // The agent goes by the hooks that it read, which the files may no longer list.
        let config = self.case.evidence.config.as_ref();
        let is_edited = config
            .is_some_and(|config| config.changed_at > Some(self.live.agent.started + BY_NAME));
        let could_run = |hook: &Hook| {
            self.case.log.may_have_children() || self.events(point).contains(&hook.event)
        };
        is_edited
            || hooks
                .iter()
                .any(|hook| hook.event.is_a_guard() && could_run(hook))
    }

    pub(super) fn in_hook(&self, point: HangPoint, running: RunningHook<'_>) -> HangPoint {
        let RunningHook {
            hook,
            branch,
            since,
            is_certain,
        } = running;
        let age = self.now().since(since);
        let why = match branch.filter(|_| hook.server.is_none()) {
            Some(branch) => say!(
                "Process {} has been running {} for {}.",
                branch.root().pid,
                hook,
                age
            ),
            None => say!(
                "Nothing else runs, and {} is an MCP tool, which has no process of its own.",
                hook
            ),
        };
        // A sub-agent runs in its parent's process, and so do its hooks.
        let has_children = self.case.log.session.has_delegated && self.announced(&point).is_none();
        let is_its_own = is_certain && !self.live.is_shared && !has_children;
        let culprits = branch
            .filter(|branch| is_its_own && !self.may_be_a_guard(branch, &point))
            .map(Branch::processes);
        let confidence = if is_its_own {
            Confidence::High
        } else {
            Confidence::Medium
        };
        let mut point = point.settled_as(Kind::Hook, confidence, why);
        if self.live.is_shared {
            point = point.because(say!(
                "This process serves other sessions too, and a hook does not show whose it is."
            ));
        } else if has_children {
            point = point.because(say!(
                "The session has had sub-agents, and a hook does not show whose it is."
            ));
        }
        point.clock.quiet_since = point.clock.quiet_since.max(Some(since));
        point.processes = branch
            .map(|branch| branch.describe(self.now()))
            .unwrap_or_default();
        point.culprits = culprits.unwrap_or_default();
        point.hook = Some(hook);
        point
    }
}
