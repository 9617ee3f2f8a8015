//! Which remedies fit a verdict. All advice is chosen by the one table below, and none is given
//! where nothing fits. A remedy that names a flag, a key or a keystroke is worded by the agent.

mod commands;
mod costs;
mod note;

use std::sync::Arc;

use super::{AgentKnowledge, Evidence, Log, Writer};
use crate::contract::{
    Cause, Confidence, HangPoint, Kind, SessionInfo, Status, TurnError, Verdict,
};
use crate::model::{Client, Config, FailureKind, Hook, Platform, Settings};
use crate::os::Shell;
use crate::say;
use crate::util::sentence::{Private, Sentence};
use crate::util::{shell, uuid};

/// Something to try, which each agent words in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Get a live session out of its hang.
    Free,
    /// End the processes that hold a live session up.
    Unstick,
    /// Go on with a session that nothing has open.
    Resume,
    AnswerApproval,
    /// Decide on approvals without a model's review.
    SkipApprovalReview,
    /// Let commands run that a policy refuses.
    AllowCommands,
    /// Find out why commands are slow to start.
    SpeedUpCommands,
    /// Give pytest a temporary folder that the sandbox does not deny.
    LetPytestWrite,
    WidenSandbox,
    LimitHook,
    LetStopHookPass,
    LimitMcpCall,
    LimitMcpStartup,
    CheckNetwork,
    RetrySooner,
    CompactEarlier,
    /// Begin a new session, as this one's context is full.
    StartAfresh,
    PauseGoal,
    PollLess,
    AvoidClosing,
    KeepAwake,
    /// Find out why a turn ended with no answer and no error.
    ReadItsOutput,
    LogIn,
}

/// What the advice on one verdict rests on, besides that verdict.
#[derive(Clone, Debug)]
pub struct Advisor {
    pub agent: &'static dyn AgentKnowledge,
    pub client: Client,
    pub settings: Arc<Settings>,
    pub config: Option<Arc<Config>>,
    /// The name of the session's provider.
    pub provider: Option<String>,
    /// The size of the model's context, in tokens.
    pub context_window: Option<u64>,
    /// The agent's process, if it is alive and serves this session alone.
    pub pid: Option<u32>,
    /// Whether the model has a task to go on with.
    pub has_open_task: bool,
    is_open: bool,
    /// Whether somebody who reads the advice could resume the session with it.
    is_resumable: bool,
}

/// What one piece of advice is about.
pub struct Situation<'a> {
    pub advisor: &'a Advisor,
    pub session: &'a SessionInfo,
    pub status: Status,
    /// `None` for advice on an error or on a whole turn.
    pub point: Option<&'a HangPoint>,
}

/// One row of the table.
enum Advice {
    /// The same words serve for every agent.
    Plain(&'static str),
    /// The same, and a model can follow them as well as its user.
    ForTheModelToo(&'static str),
    OfAgent(Remedy),
}

use Advice::{ForTheModelToo, OfAgent, Plain};

type Condition = fn(&Situation<'_>) -> bool;

const ADVICE: &[(Condition, Advice)] = &[
    (
        |it| it.is_current() && it.status == Status::Hung && !it.is(Kind::Approval),
        OfAgent(Remedy::Free),
    ),
    (|it| it.can_be_unstuck(), OfAgent(Remedy::Unstick)),
    (|it| it.is(Kind::Approval), OfAgent(Remedy::AnswerApproval)),
    (
        |it| it.has(Cause::ApprovalReview),
        OfAgent(Remedy::SkipApprovalReview),
    ),
    (
        |it| it.is_in_windows_sandbox() && it.command().contains("pytest"),
        OfAgent(Remedy::LetPytestWrite),
    ),
    (
        |it| it.is_in_windows_sandbox() && it.awaits_sandboxed_work(),
        OfAgent(Remedy::SpeedUpCommands),
    ),
    (
        |it| it.suspects_a_hook_without_timeout(),
        OfAgent(Remedy::LimitHook),
    ),
    (
        |it| it.is(Kind::Hook) && it.hook().is_some_and(|hook| hook.timeout().is_some()),
        Plain("Run the hook by hand to see what it waits for."),
    ),
    (
        |it| it.is(Kind::Loop) && it.hook().is_some(),
        OfAgent(Remedy::LetStopHookPass),
    ),
    (
        |it| it.has(Cause::AwaitsInput) || it.runs(commands::prompts),
        ForTheModelToo(
            "The command may be waiting for input that nobody can give. Pass it its answers, or a flag such as `--yes` or `-m`.",
        ),
    ),
    (
        |it| it.runs(commands::pages),
        ForTheModelToo(
            "The command may be in a pager or an editor. Set PAGER=cat, or pass `--no-pager`.",
        ),
    ),
    (
        |it| it.runs(commands::watches),
        ForTheModelToo(
            "The command watches or follows, and never ends by itself. Ask for a single run, as with `--run` or CI=1.",
        ),
    ),
    (
        |it| it.runs(commands::serves) && !it.leaves_a_child(),
        ForTheModelToo(
            "The command is a server, and never ends by itself. Start it in another terminal, or detached with its output in a file.",
        ),
    ),
    (
        |it| it.has(Cause::PipeHeld) || it.leaves_a_child(),
        ForTheModelToo(
            "A background child can hold the command's output open after the command has ended. Redirect it: `… >log 2>&1 &`.",
        ),
    ),
    (
        |it| it.is(Kind::Loop) && it.was_denied(),
        OfAgent(Remedy::WidenSandbox),
    ),
    (
        |it| it.is(Kind::Loop) && it.has(Cause::RepeatedCall) && !it.was_denied(),
        Plain(
            "The step gives the same result each time. Tell the model so, and what to do instead.",
        ),
    ),
    (
        |it| it.is(Kind::Command) && it.has(Cause::RepeatedCall),
        Plain("Check by hand that what the model waits for can still happen."),
    ),
    (
        |it| it.has(Cause::RepeatedCompaction),
        OfAgent(Remedy::StartAfresh),
    ),
    (|it| it.has(Cause::RepeatedTurn), OfAgent(Remedy::PauseGoal)),
    (|it| it.polls_often(), OfAgent(Remedy::PollLess)),
    (
        |it| {
            it.is(Kind::Subagent)
                && it
                    .point
                    .is_some_and(|point| point.rule == super::rules::CLOSING)
        },
        OfAgent(Remedy::AvoidClosing),
    ),
    (|it| it.is(Kind::Mcp), OfAgent(Remedy::LimitMcpCall)),
    (
        |it| it.has(Cause::McpStartup),
        OfAgent(Remedy::LimitMcpStartup),
    ),
    (
        |it| it.has(Cause::OpenStdin),
        Plain(
            "Close standard input, or give it the null device: `</dev/null`, `<NUL`, or `stdin=subprocess.DEVNULL`. `hangpoint run` also takes `--no-stdin`.",
        ),
    ),
    (
        |it| it.has(Cause::ProviderUnreachable),
        OfAgent(Remedy::CheckNetwork),
    ),
    (
        |it| it.has(Cause::StalledStream),
        OfAgent(Remedy::RetrySooner),
    ),
    (
        |it| it.is(Kind::Compaction),
        OfAgent(Remedy::CompactEarlier),
    ),
    (
        |it| it.has(Cause::MachineSlept) || it.has(Cause::StoodStill),
        OfAgent(Remedy::KeepAwake),
    ),
    (|it| it.can_be_resumed(), OfAgent(Remedy::Resume)),
];

impl Advisor {
    pub fn new(log: Option<&Log>, evidence: &Evidence) -> Self {
        let header = log.and_then(Log::header);
        let live = evidence.live();
        // A session may be resumed by another client than the one that began it.
        let is_headless = evidence.console.is_some()
            || live.is_some_and(|live| evidence.agent.is_headless(&live.agent));
        let is_own =
            header.is_some_and(|header| !header.is_skeleton && !header.source.is_subagent());
        Self {
            agent: evidence.agent,
            client: header
                .filter(|_| !is_headless)
                .map_or(Client::Headless, |header| header.client),
            settings: log.and_then(Log::settings).cloned().unwrap_or_default(),
            config: evidence.config.clone(),
            provider: header.and_then(|header| header.provider.clone()),
            context_window: log.and_then(|log| log.session.turn.as_ref()?.usage?.context_window),
            pid: live
                .filter(|live| !live.is_shared)
                .map(|live| live.agent.pid),
            has_open_task: log.is_some_and(|log| log.session.has_open_task()),
            is_open: !matches!(evidence.writer, Writer::Gone),
            // `hangpoint run` names that command in its closing lines.
            is_resumable: is_own && evidence.console.is_none(),
        }
    }

    /// Whether a process has, or may have, the session open.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// The same advisor, once the agent has been ended.
    pub(super) fn after_the_end(&self) -> Self {
        Self {
            pid: None,
            is_open: false,
            ..self.clone()
        }
    }

    /// Gives the hang points and the error of a verdict the advice that fits them.
    pub(super) fn advise(&self, verdict: &mut Verdict) {
        let Verdict {
            session,
            status,
            hang_point,
            earlier,
            error,
            ..
        } = verdict;
        let situation = Situation {
            advisor: self,
            session,
            status: *status,
            point: None,
        };
        for point in hang_point.iter_mut().chain(earlier) {
            point.advice = Situation {
                point: Some(point),
                ..situation
            }
            .advice();
        }
        if let Some(error) = error {
            error.advice = situation.advice_on(error);
        }
    }

    /// Adds the command that goes on with a session to the advice that `hangpoint run` saved.
    pub(super) fn add_how_to_resume(&self, verdict: &mut Verdict) {
        let situation = Situation {
            advisor: self,
            session: &verdict.session,
            status: verdict.status,
            point: verdict.hang_point.as_ref(),
        };
        let line = situation
            .word(Remedy::Resume)
            .filter(|_| situation.can_be_resumed());
        match (&mut verdict.hang_point, &mut verdict.error) {
            (_, Some(error))
                if error
                    .cause
                    .is_some_and(|cause| cause != FailureKind::BadRequest) =>
            {
                error.advice.extend(line)
            }
            (Some(point), None) => point.advice.extend(line),
            _ => {}
        }
    }

    /// A remedy for a whole turn, in the agent's words.
    pub fn word(&self, remedy: Remedy, verdict: &Verdict) -> Option<Sentence> {
        Situation {
            advisor: self,
            session: &verdict.session,
            status: verdict.status,
            point: None,
        }
        .word(remedy)
    }
}

impl Situation<'_> {
    fn word(&self, remedy: Remedy) -> Option<Sentence> {
        self.advisor.agent.remedy(remedy, self)
    }

    fn advice(&self) -> Vec<Sentence> {
        let is_healthy =
            self.is_current() && self.status == Status::Running && !self.has(Cause::OpenStdin);
        if is_healthy {
            return Vec::new();
        }
        let fitting = ADVICE.iter().filter(|(fits, _)| fits(self));
        let worded = fitting.filter_map(|(_, advice)| match advice {
            Plain(text) | ForTheModelToo(text) => Some(say!("{}", *text)),
            OfAgent(remedy) => self.word(*remedy),
        });
        worded.collect()
    }

    fn advice_on(&self, error: &TurnError) -> Vec<Sentence> {
        let first = match error.cause {
            Some(FailureKind::UsageLimit) => Some(say!("Wait until the limit resets.")),
            Some(FailureKind::EmptyBalance) => Some(say!(
                "Add credits to the account, or raise its spending limit."
            )),
            Some(FailureKind::Passing) => {
                Some(say!("Such an error passes. Try again in a few minutes."))
            }
            Some(FailureKind::Login) => self.word(Remedy::LogIn),
            None if error.message.is_none() => self.word(Remedy::ReadItsOutput),
            Some(FailureKind::BadRequest) | None => None,
        };
        let mut advice: Vec<_> = first.into_iter().collect();
        if error
            .cause
            .is_some_and(|cause| cause != FailureKind::BadRequest)
            && self.can_be_resumed()
        {
            advice.extend(self.word(Remedy::Resume));
        }
        advice
    }

    /// One of hangpoint's own commands, for this session. `options` say where that lies.
    fn own_command(&self, name: &str, options: Vec<String>) -> Option<String> {
        let mut words = vec!["hangpoint".to_owned(), name.to_owned()];
        words.extend(options);
        words.push(self.session.id.clone()?);
        Some(Shell::of_user().command_line(&words))
    }

    /// The advice to use `hangpoint unstick`.
    pub fn own_unstick_command(&self, options: Vec<String>) -> Option<Sentence> {
        let command = self.own_command("unstick", options)?;
        Some(say!(
            "Or end only what holds it up, so that the session goes on: `{}`",
            Private(&command)
        ))
    }

    /// The advice to use `hangpoint resume`, which goes on with a headless session.
    pub fn own_resume_command(&self, options: Vec<String>) -> Option<Sentence> {
        let command = self.own_command("resume", options)?;
        Some(if self.advisor.has_open_task {
            say!("To go on: `{}`", Private(&command))
        } else {
            say!(
                "To go on, give it its task again: `{} PROMPT`",
                Private(&command)
            )
        })
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.point.is_some_and(|point| point.kind == kind)
    }

    pub fn has(&self, cause: Cause) -> bool {
        self.point.is_some_and(|point| point.cause == Some(cause))
    }

    /// Whether it is about how the session stands now, and not about an earlier hang.
    pub fn is_current(&self) -> bool {
        self.point.is_none_or(|point| point.ended.is_none())
    }

    pub fn is_on_windows(&self) -> bool {
        self.session.platform() == Some(Platform::Windows)
    }

    pub fn is_in_windows_sandbox(&self) -> bool {
        self.is_on_windows() && self.advisor.settings.is_confined()
    }

    fn hook(&self) -> Option<&Hook> {
        self.point?.hook.as_ref()
    }

    /// The command that is waited for or repeated, or else nothing.
    fn command(&self) -> &str {
        let point = self
            .point
            .filter(|point| matches!(point.kind, Kind::Command | Kind::Loop));
        point
            .and_then(|point| point.command.as_deref())
            .unwrap_or_default()
    }

    fn runs(&self, test: fn(&str, &[&str]) -> bool) -> bool {
        self.is(Kind::Command)
            && shell::commands(self.command())
                .any(|words| test(shell::program_name(words[0]), &words[1..]))
    }

    fn leaves_a_child(&self) -> bool {
        self.is(Kind::Command) && commands::leaves_a_child(self.command(), self.session.platform())
    }

    fn awaits_sandboxed_work(&self) -> bool {
        let has_command = self.point.is_some_and(|point| point.command.is_some());
        self.is(Kind::Patch)
            || (has_command
                && (self.is(Kind::Tool)
                    || (self.is(Kind::Command) && !self.command().contains("pytest"))))
    }

    fn was_denied(&self) -> bool {
        let last_output = self.point.and_then(|point| point.last_output.as_deref());
        self.advisor.settings.is_confined() && last_output.is_some_and(shell::is_denial)
    }

    fn suspects_a_hook_without_timeout(&self) -> bool {
        let Some(point) = self.point else {
            return false;
        };
        let is_unbounded = |hook: &Hook| hook.timeout().is_none();
        if point.kind == Kind::Hook && point.confidence > Confidence::Low {
            return point.hook.as_ref().is_none_or(is_unbounded);
        }
        point
            .alternatives
            .iter()
            .filter_map(|other| other.hook.as_ref())
            .any(is_unbounded)
    }

    /// Whether the model polled many times, and each time after less than a quarter of a minute.
    fn polls_often(&self) -> bool {
        let figures = self
            .point
            .and_then(|point| point.polls.zip(point.waited_seconds));
        figures.is_some_and(|(polls, seconds)| polls >= 20 && seconds < 15.0 * polls as f64)
            && !self.has(Cause::RepeatedCall)
    }

    fn can_be_unstuck(&self) -> bool {
        self.status == Status::Hung
            && self.advisor.is_open
            && self.is_current()
            && self.point.is_some_and(|point| !point.culprits.is_empty())
    }

    fn can_be_resumed(&self) -> bool {
        let is_over = !matches!(self.status, Status::Running | Status::Completed);
        // Resuming returns to the same full context.
        let would_loop_again = self.has(Cause::RepeatedCompaction);
        is_over
            && self.is_current()
            && !would_loop_again
            && !self.advisor.is_open
            && self.advisor.is_resumable
            && self.session.id.as_deref().is_some_and(uuid::is_uuid)
    }
}
