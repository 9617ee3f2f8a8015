//! The part of a verdict that only `hangpoint run` knows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ProcessInfo;
use crate::model::Role;
use crate::os::Stop;
use crate::util::time::Time;

/// One launch of an agent. It holds the prompt's answer and the arguments, so it is private.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub id: String,
    pub role: Role,
    /// What the agent was launched with. The prompt goes to its standard input.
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
