//! The part of a verdict that only `hangpoint run` knows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kind, ProcessInfo, Status, Verdict};
use crate::model::{FailureKind, Role};
use crate::os::Stop;
use crate::util::time::Time;

/// One run of an agent, with all its attempts. It holds the prompt's answer and the arguments, so it is private.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub id: String,
    pub role: Role,
    /// What the agent was first launched with. The prompt goes to its standard input.
    pub arguments: Vec<String>,
    pub started_at: Time,
    /// Null while the run goes on, and if hangpoint was killed before it could say.
    pub ended_by: Option<EndedBy>,
    pub ended_at: Option<Time>,
    /// Null unless the agent exited by itself. 128 and the signal's number if a signal ended it.
    pub exit_code: Option<i32>,
    pub last_message: Option<String>,
    pub ended_processes: Vec<ProcessInfo>,
    /// Processes that could not be ended.
    pub survivors: Vec<ProcessInfo>,
    /// Each launch, in order. It is empty in a run that 0.1.0 saved.
    #[serde(default)]
    pub attempts: Vec<AttemptInfo>,
    /// While the run waits between two attempts: when the next begins.
    #[serde(default)]
    pub next_attempt_at: Option<Time>,
    #[serde(default)]
    pub options: RunOptions,
}

/// One launch of an agent. All but its start and its arguments is null while it goes on.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AttemptInfo {
    pub started_at: Time,
    pub arguments: Vec<String>,
    pub session_id: Option<String>,
    pub ended_at: Option<Time>,
    pub ended_by: Option<EndedBy>,
    pub exit_code: Option<i32>,
    pub status: Option<Status>,
    /// The kind of its hang point.
    pub kind: Option<Kind>,
    /// The cause of its error.
    pub error: Option<FailureKind>,
}

/// The options of a run that `hangpoint resume` takes over. Null is the default, and a limit of 0 is none.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RunOptions {
    /// The agent's program, as it was named.
    pub program: Option<String>,
    pub expect_version: Option<String>,
    pub retries: Option<u32>,
    pub timeout_seconds: Option<f64>,
    pub command_timeout_seconds: Option<f64>,
    pub idle_timeout_seconds: Option<f64>,
    pub startup_timeout_seconds: Option<f64>,
    pub exit_timeout_seconds: Option<f64>,
}

impl AttemptInfo {
    /// A launch that has only begun.
    pub fn new(arguments: Vec<String>, started_at: Time) -> Self {
        Self {
            started_at,
            arguments,
            session_id: None,
            ended_at: None,
            ended_by: None,
            exit_code: None,
            status: None,
            kind: None,
            error: None,
        }
    }
}

/// What ended a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EndedBy {
    /// The agent exited by itself.
    Exit,
    Timeout,
    CommandTimeout,
    IdleTimeout,
    StartupTimeout,
    /// The work was done, and only the exit hung.
    ExitTimeout,
    /// The policy in force was not the role's.
    Policy,
    /// The version or the flags of this agent were not the expected ones.
    Version,
    /// Input came after the agent was started without it. Only a run that 0.1.0 saved has this.
    LateInput,
    /// Ctrl-C, SIGTERM or a hang-up.
    Signal,
    /// hangpoint itself was killed outright.
    Killed,
    /// The agent was not launched: it is missing, or the request was refused.
    NotLaunched,
}

impl AttemptInfo {
    /// The launch with what the verdict on it says, once it is over.
    pub fn judged(self, verdict: &Verdict) -> Self {
        Self {
            session_id: verdict.session.id.clone(),
            status: Some(verdict.status),
            kind: verdict.hang_point.as_ref().map(|point| point.kind),
            error: verdict.error.as_ref().and_then(|error| error.cause),
            ..self
        }
    }
}
impl EndedBy {
    /// Whether it is a limit that has ended unfinished work.
    pub fn is_a_limit(self) -> bool {
        matches!(
            self,
            Self::Timeout | Self::CommandTimeout | Self::IdleTimeout | Self::StartupTimeout
        )
    }
}

impl From<Stop> for EndedBy {
    fn from(stop: Stop) -> Self {
        if stop == Stop::Killed {
            Self::Killed
        } else {
            Self::Signal
        }
    }
}
