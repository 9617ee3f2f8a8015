//! A wait that a verdict names.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Hook, Pause};
use crate::os::{Activity, Process};
use crate::util::sentence::{Sentence, excerpt};
use crate::util::time::Time;

/// What the agent waits for, or was waiting for.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HangPoint {
    pub kind: Kind,
    pub confidence: Confidence,
    pub summary: Sentence,
    /// The innermost tool that is known.
    pub tool: Option<String>,
    /// As the model gave it, without a `bash -lc` wrapper.
    pub command: Option<String>,
    pub call_id: Option<String>,
    /// The session that waits, which may be a sub-agent.
    pub session_id: Option<String>,
    pub path: Option<String>,
    pub line: Option<u64>,
    pub offset: Option<u64>,
    pub since: Option<Time>,
    /// A wait that was observed. For a dead log it is never the time since then.
    pub waited_seconds: Option<f64>,
    /// Whether the wait was seen to outlast what healthy sessions show.
    pub stalled: bool,
    /// A finer cause within the kind, where there is evidence for one.
    pub cause: Option<Cause>,
    /// The source of a code cell that could not be narrowed down to one call.
    pub cell: Option<String>,
    pub hook: Option<Hook>,
    /// How often the model has asked after a running command, cell or sub-agent.
    pub polls: Option<u64>,
    /// The last line that the command printed.
    pub last_output: Option<String>,
    /// The live processes that show the wait, each after its parent.
    pub processes: Vec<ProcessInfo>,
    /// For an earlier hang point: what ended it.
    pub ended: Option<WaitEnd>,
    pub evidence: Vec<Sentence>,
    /// At most three.
    pub alternatives: Vec<Alternative>,
    pub advice: Vec<Sentence>,
    #[serde(skip)]
    pub clock: Clock,
    /// The processes that are known to hold it up, and that `unstick` may end.
    #[serde(skip)]
    pub culprits: Vec<Process>,
    /// The name of the rule that found it, for `-v`.
    #[serde(skip)]
    pub rule: &'static str,
}

/// What decides when a wait has gone on too long. It is no part of the JSON.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// The last progress. A wait without one cannot stall.
    pub quiet_since: Option<Time>,
    /// Until when the wait was seen to go on.
    pub seen_until: Option<Time>,
    /// The waits that its calls or the configuration announce: when each began, and its length.
    pub declared: Vec<(Time, Duration)>,
    /// A cell that cannot be narrowed down is given the time of a command if it may be in one.
    pub may_be_a_command: bool,
    /// The stretches of time that count towards no wait, in order.
    pub pauses: Vec<Pause>,
    /// Why the work may be going on unseen. It is said once the wait is called a hang.
    pub doubt: Option<Sentence>,
    /// Whether looking at the processes again in a moment could show progress.
    pub wants_a_second_look: bool,
}

/// What kind of thing is waited for.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// A shell command, whether called directly, nested in a code cell or polled afterwards.
    Command,
    Patch,
    Mcp,
    /// Any other tool, or a cell that cannot be narrowed down.
    Tool,
    /// A person or client to answer an approval or a question.
    Approval,
    Hook,
    /// The model's reply, which includes the network.
    Model,
    Compaction,
    /// A child whose log is missing or shows no wait of its own.
    Subagent,
    /// Nothing: it does the same again and again, to no effect.
    Loop,
    Startup,
    Shutdown,
}

/// How sure the diagnosis is.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Confidence {
    /// The evidence is thin, damaged or at odds with itself.
    Low,
    /// The likeliest of several causes that leave the same evidence.
    Medium,
    /// Nothing else known explains the evidence.
    High,
}

/// A finer cause within a kind.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    /// The agent keeps reconnecting.
    ProviderUnreachable,
    /// The request was accepted, and the reply does not come or does not end.
    StalledStream,
    /// Standard input is never closed.
    OpenStdin,
    /// An MCP server does not finish starting.
    McpStartup,
    /// No prompt has been given yet.
    NoPrompt,
    /// The command reads from a terminal or its standard input.
    AwaitsInput,
    /// The command has exited, and a descendant holds its output open.
    PipeHeld,
    /// A call was answered long after its own timeout or yield.
    StoodStill,
    /// The machine slept during the turn.
    MachineSlept,
    /// A model decides on an approval in the user's place.
    ApprovalReview,
    /// The same call gets the same result again and again.
    RepeatedCall,
    /// The context is compacted again and again, with nothing new between.
    RepeatedCompaction,
    /// Turn after turn starts by itself, and does nothing new.
    RepeatedTurn,
    /// A usage limit ended a turn, and a run went on after it.
    UsageLimit,
    /// Another error ended a turn, and a run went on after it.
    ProviderError,
}

/// What ended an earlier wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaitEnd {
    /// The log stops, and a later turn goes on.
    CutOff,
    Interrupted,
    /// It ended by itself.
    Ended,
    /// An error ended the turn.
    Failed,
}

/// Another cause that fits the evidence.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Alternative {
    pub kind: Kind,
    /// Why it fits, and how to tell it apart.
    pub why: Sentence,
    /// For a hook: the configured one that fits.
    pub hook: Option<Hook>,
}

/// A process as it was seen.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProcessInfo {
    pub pid: u32,
    pub parent: Option<u32>,
    pub command: String,
    pub age_seconds: f64,
    pub cpu_seconds: f64,
    pub activity: Activity,
}

impl HangPoint {
    /// The hook's event, the command or the tool that it waits for.
    pub fn subject(&self) -> Option<&str> {
        let event = self.hook.as_ref().map(|hook| hook.event.name());
        event.or(self.command.as_deref()).or(self.tool.as_deref())
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Confidence {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl ProcessInfo {
    pub fn of(process: &Process, now: Time) -> Self {
        Self {
            pid: process.pid,
            parent: process.parent,
            command: excerpt(&process.command_line_without_secrets(), 400),
            age_seconds: now.since(process.started).as_secs_f64(),
            cpu_seconds: process.cpu.as_secs_f64(),
            activity: process.activity,
        }
    }
}
