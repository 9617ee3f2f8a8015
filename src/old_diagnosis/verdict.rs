//! The verdict. These types are the JSON contract, and their comments are its schema's descriptions.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Clock;
use crate::codex::config::Hook;
use crate::os::Activity;
use crate::rollout::Platform;
use crate::util::sentence::Sentence;
use crate::util::time::Time;

/// The version of the JSON. It changes only if a field is removed or changes its meaning.
pub const SCHEMA: u32 = 1;

/// Where one session stands or stopped, why, and what to try.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub schema: u32,
    pub status: Status,
    pub session: SessionInfo,
    pub hang_point: Option<HangPoint>,
    pub error: Option<TurnError>,
    /// Every call with no output, in order.
    pub unanswered_calls: Vec<UnansweredCall>,
    /// Hang points from before: turns that were cut off, and waits that stalled and then ended.
    pub earlier: Vec<HangPoint>,
    /// What differs from the last comparable session that completed.
    pub changes: Vec<Change>,
    pub warnings: Vec<Sentence>,
    /// The last calls before the hang point or the failure, in the session that has it.
    pub steps: Vec<StepInfo>,
    pub read: Option<Coverage>,
    /// Present only for a session that `hangpoint run` launched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<super::Run>,
}

/// How the session's last turn stands.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// The turn ended normally.
    Completed,
    /// Codex is alive and has not stalled.
    Running,
    /// Codex is alive, or was when `run` ended it, and has stalled.
    Hung,
    /// The log stops mid-turn and nothing here is writing it.
    Unfinished,
    /// The turn was aborted.
    Interrupted,
    /// The turn ended with an error or with nothing.
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct SessionInfo {
    pub id: Option<String>,
    pub path: Option<String>,
    pub codex_version: Option<String>,
    pub originator: Option<String>,
    pub cwd: Option<String>,
    pub model: Option<String>,
    pub sandbox: Option<String>,
    pub approval_policy: Option<String>,
    pub started_at: Option<Time>,
    pub last_record_at: Option<Time>,
}

/// What Codex waits for, or was waiting for.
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
}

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
    /// Nothing: it repeats the same step with the same bad result.
    Loop,
    Startup,
    Shutdown,
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Codex keeps reconnecting.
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaitEnd {
    /// The log stops, and a later turn goes on.
    CutOff,
    Interrupted,
    /// It ended by itself.
    Ended,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Alternative {
    pub kind: Kind,
    /// Why it fits, and how to tell it apart.
    pub why: Sentence,
    /// For a hook: the configured one that fits.
    pub hook: Option<Hook>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProcessInfo {
    pub pid: u32,
    pub parent: Option<u32>,
    pub command: String,
    pub age_seconds: f64,
    pub cpu_seconds: f64,
    pub activity: Activity,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TurnError {
    pub summary: Sentence,
    /// Codex's own words.
    pub message: Option<String>,
    /// Codex's name for the error, such as `usage_limit_exceeded`.
    pub code: Option<String>,
    /// When a usage limit resets.
    pub resets_at: Option<Time>,
    pub advice: Vec<Sentence>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UnansweredCall {
    pub call_id: Option<String>,
    pub tool: String,
    pub command: Option<String>,
    pub line: Option<u64>,
    pub offset: u64,
    pub since: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub field: Setting,
    pub was: String,
    pub now: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    CodexVersion,
    Model,
    Sandbox,
    ApprovalPolicy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepInfo {
    pub at: Option<Time>,
    pub seconds: Option<f64>,
    pub tool: String,
    /// For a poll, the command that it asks after.
    pub command: Option<String>,
    pub is_poll: bool,
    pub outcome: StepOutcome,
    pub exit_code: Option<i64>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StepOutcome {
    /// No output was written.
    Open,
    Answered,
    Exited,
    /// Answered while the work went on.
    Running,
    Failed,
    Refused,
    Aborted,
}

/// How much of the file was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub bytes: u64,
    pub total_bytes: u64,
}

impl Verdict {
    /// Whether this is a hang worth listing. Most interrupts are a change of mind, and a client
    /// that was opened and given no prompt was waiting for its user.
    pub fn is_hang(&self) -> bool {
        self.hang_point
            .as_ref()
            .is_some_and(|point| match self.status {
                Status::Hung => true,
                Status::Unfinished => point.cause != Some(Cause::NoPrompt),
                Status::Interrupted => point.stalled,
                Status::Completed | Status::Running | Status::Failed => false,
            })
    }

    pub fn went_wrong(&self) -> bool {
        self.is_hang() || self.status == Status::Failed
    }

    pub fn sentences_mut(&mut self) -> impl Iterator<Item = &mut Sentence> {
        let of_points = self
            .hang_point
            .iter_mut()
            .chain(&mut self.earlier)
            .flat_map(|point| {
                let whys = point
                    .alternatives
                    .iter_mut()
                    .map(|alternative| &mut alternative.why);
                std::iter::once(&mut point.summary)
                    .chain(&mut point.evidence)
                    .chain(whys)
                    .chain(&mut point.advice)
            });
        let of_error = self
            .error
            .iter_mut()
            .flat_map(|error| std::iter::once(&mut error.summary).chain(&mut error.advice));
        of_points.chain(of_error).chain(&mut self.warnings)
    }
}

const EXEC_ORIGINATOR: &str = "codex_exec";

impl SessionInfo {
    /// What is known of a `codex exec` that has no rollout.
    pub fn unlogged(started_at: Time, cwd: Option<&Path>) -> Self {
        let cwd = cwd.map(|cwd| cwd.display().to_string());
        Self {
            originator: Some(EXEC_ORIGINATOR.to_owned()),
            cwd,
            started_at: Some(started_at),
            ..Self::default()
        }
    }

    /// Whether the session ran on Windows, going by its folder.
    pub fn is_windows(&self) -> bool {
        self.cwd.as_deref().and_then(Platform::of_folder) == Some(Platform::Windows)
    }

    pub fn is_headless(&self) -> bool {
        self.originator.as_deref() == Some(EXEC_ORIGINATOR)
    }
}
