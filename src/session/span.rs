//! A stretch of a turn's time, and the one thing that it was spent waiting for.

use std::sync::Arc;
use std::time::Duration;

use super::progress::Repeat;
use super::{Narrowed, Step, TurnInfo};
use crate::contract::Kind;
use crate::contract::timeline::Category;
use crate::model::{Action, Approver, Handle, Invocation, Mark, Settings};
use crate::util::time::{Time, between};

/// A stretch of a turn's time. The lengths of a turn's spans add up to the turn.
#[derive(Clone, Debug)]
pub struct Span {
    pub awaited: Awaited,
    /// When the wait began, and the record that names it. For polled work, that is the call that
    /// began the work.
    pub began: Mark,
    /// The last progress. `None` for a span that cannot stall.
    pub quiet_since: Option<Time>,
    /// Until when it was seen to go on. A log that stops mostly does not say.
    pub until: Option<Time>,
    pub end: SpanEnd,
    /// The time that is charged to it. A repeat lies over the spans of its tries, and has none.
    pub length: Duration,
    pub turn: TurnInfo,
    pub settings: Arc<Settings>,
}

/// How a span ended, if it did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpanEnd {
    /// It goes on now.
    Live,
    /// The log stops within it.
    LogStops,
    /// The log stops within it, and goes on with another turn.
    CutOff {
        resumed_at: Option<Time>,
    },
    Interrupted,
    /// What it waited for came.
    Ended,
}

/// What a span is charged to.
#[derive(Clone, Debug)]
pub enum Awaited {
    /// The turn has begun and has no settings yet.
    Startup,
    /// The turn has its settings, and hooks have yet to let its prompt through.
    PromptHook,
    /// A command that the user ran.
    UserCommand,
    Model(ModelWait),
    Compaction(CompactionSign),
    /// A call that this version writes only together with its output.
    UnwrittenCall,
    /// The answer is given, and hooks have yet to let the turn end.
    StopHook {
        has_second_count: bool,
    },
    /// A child session that reviews code.
    Review,
    Call(CallWait),
    Repeat(Repeat),
}

/// A wait for the model.
#[derive(Clone, Copy, Debug)]
pub struct ModelWait {
    pub after: ModelCue,
    /// The size of the context.
    pub tokens: Option<u64>,
    /// Whether tokens were counted twice, as by a retry or a compaction.
    pub has_second_count: bool,
}

/// The last thing before a wait for the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelCue {
    Prompt,
    Outputs,
    /// A part of its own reply.
    OwnWords,
}

/// What shows that a wait is for a compaction.
#[derive(Clone, Copy, Debug)]
pub enum CompactionSign {
    /// Its record ended the wait.
    Written,
    /// The turn made a request before it had its settings.
    EarlyRequest,
    /// The context is nearly full, at this many tokens.
    ContextFull(u64),
}

/// A wait within one call, or within a run of polls.
#[derive(Clone, Debug)]
pub struct CallWait {
    /// The call. In a run of polls, the latest.
    pub step: Step,
    pub part: Part,
    /// What the call that began the work waits in.
    pub narrowed: Narrowed,
    /// In a run of polls, the first of them.
    pub first_poll: Option<Mark>,
    /// Whether the tool itself says that it ran for about this long.
    pub is_confirmed: bool,
    /// How many calls the span accounts for. Each call is counted in one span.
    pub calls: u64,
    /// How many open calls are queued behind it.
    pub queued: usize,
    /// Whether the log shows that the model's stream has ended.
    pub stream_ended: bool,
}

/// Where within a call the time went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Tool,
    /// An approval or a question. `own` is how long the tool says that it then ran.
    Approval {
        by: Approver,
        own: Option<Duration>,
    },
    /// Time beyond what the tool says that it took (`own`), or beyond the time after which the
    /// agent answers in any case (`limit`).
    Delay {
        own: Option<Duration>,
        limit: Option<Duration>,
    },
    /// The tool has ended and the stream has too, which leaves a hook.
    AfterTool,
    /// The model's stream has not ended, and no output is written before it does.
    Stream,
}

impl Span {
    /// The kind of hang that it is, if it is one.
    pub fn kind(&self) -> Kind {
        match &self.awaited {
            Awaited::Startup => Kind::Startup,
            Awaited::PromptHook | Awaited::StopHook { .. } => Kind::Hook,
            Awaited::UserCommand | Awaited::UnwrittenCall => Kind::Command,
            Awaited::Model(_) => Kind::Model,
            Awaited::Compaction(_) => Kind::Compaction,
            Awaited::Review => Kind::Subagent,
            Awaited::Call(wait) => wait.kind(),
            Awaited::Repeat(repeat) if repeat.has_pauses => Kind::Command,
            Awaited::Repeat(_) => Kind::Loop,
        }
    }

    /// The total that its length counts towards.
    pub fn category(&self) -> Category {
        let category = category_of(self.kind());
        match &self.awaited {
            Awaited::Call(CallWait {
                part: Part::Delay { .. },
                ..
            }) => Category::Other,
            Awaited::Call(wait) if wait.is_polling() && category == Category::Commands => {
                Category::Polling
            }
            _ => category,
        }
    }

    /// How long it was seen to make no progress.
    pub fn quiet_for(&self) -> Option<Duration> {
        between(self.quiet_since, self.until)
    }

    pub fn call(&self) -> Option<&CallWait> {
        match &self.awaited {
            Awaited::Call(wait) => Some(wait),
            _ => None,
        }
    }

    /// Whether it waits for another session: a sub-agent, a review or an approval's reviewer.
    pub fn awaits_a_child(&self) -> bool {
        let is_reviewed = |wait: &CallWait| {
            matches!(
                wait.part,
                Part::Approval {
                    by: Approver::Model,
                    ..
                }
            )
        };
        self.kind() == Kind::Subagent || self.call().is_some_and(is_reviewed)
    }
}

impl CallWait {
    /// The invocation that the wait is in or follows, if that is known.
    pub fn invocation(&self) -> Option<&Invocation> {
        self.narrowed.invocation(self.step.subject())
    }

    pub fn is_polling(&self) -> bool {
        self.first_poll.is_some() && self.step.task.is_some()
    }

    /// Whether it polls a command, which therefore has started.
    pub fn polls_a_process(&self) -> bool {
        self.step
            .task
            .as_ref()
            .is_some_and(|task| matches!(task.handle, Handle::Process(_)))
    }

    fn kind(&self) -> Kind {
        let of_tool = self.invocation().map_or(Kind::Tool, kind_of);
        match self.part {
            Part::Tool if self.polls_a_process() && of_tool != Kind::Subagent => Kind::Command,
            Part::Tool => of_tool,
            Part::Approval {
                by: Approver::Person,
                ..
            } => Kind::Approval,
            Part::Approval {
                by: Approver::Model,
                ..
            }
            | Part::Stream => Kind::Model,
            // The time that it takes to reach a server is no part of the call's own.
            Part::Delay { .. } if of_tool == Kind::Mcp => Kind::Mcp,
            Part::Delay { .. } => Kind::Tool,
            Part::AfterTool => Kind::Hook,
        }
    }
}

/// The kind of a wait in the tool itself.
pub fn kind_of(invocation: &Invocation) -> Kind {
    match invocation.action {
        Action::Command { .. }
        | Action::Poll {
            handle: None | Some(Handle::Process(_)),
            ..
        } => Kind::Command,
        Action::Patch => Kind::Patch,
        Action::Mcp => Kind::Mcp,
        Action::Ask => Kind::Approval,
        Action::RunAgent | Action::AwaitAgents(_) | Action::CloseAgents(_) => Kind::Subagent,
        Action::Poll { .. }
        | Action::Delegate
        | Action::Sleep
        | Action::Look
        | Action::Note
        | Action::Other => Kind::Tool,
    }
}

/// The total that a wait of this kind counts towards.
pub fn category_of(kind: Kind) -> Category {
    match kind {
        Kind::Model => Category::Model,
        Kind::Approval => Category::Person,
        Kind::Compaction => Category::Compaction,
        Kind::Subagent => Category::Subagents,
        Kind::Hook | Kind::Startup | Kind::Shutdown => Category::Other,
        Kind::Command | Kind::Patch | Kind::Mcp | Kind::Tool | Kind::Loop => Category::Commands,
    }
}
