//! The part of a verdict that only `hangpoint run` knows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ProcessInfo;
use crate::codex::Role;
use crate::os::Stop;
use crate::util::time::Time;

/// One launch of Codex. It holds the prompt's answer and the arguments, so it is private.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub id: String,
    pub role: Role,
    /// What Codex was launched with. The prompt goes to its standard input.
    pub arguments: Vec<String>,
    pub started_at: Time,
    /// Null while the run goes on, and if hangpoint was killed before it could say.
    pub ended_by: Option<EndedBy>,
    pub ended_at: Option<Time>,
    /// Null unless Codex exited by itself. 128 and the signal's number if a signal ended it.
    pub exit_code: Option<i32>,
    pub last_message: Option<String>,
    pub ended_processes: Vec<ProcessInfo>,
    /// Processes that could not be ended.
    pub survivors: Vec<ProcessInfo>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EndedBy {
    /// Codex exited by itself.
    Exit,
    Timeout,
    CommandTimeout,
    IdleTimeout,
    StartupTimeout,
    /// The work was done, and only the exit hung.
    ExitTimeout,
    /// The policy in force was not the role's.
    Policy,
    /// The version or the flags of this Codex were not the expected ones.
    Version,
    /// Input came after Codex was started without it.
    LateInput,
    /// Ctrl-C, SIGTERM or a hang-up.
    Signal,
    /// hangpoint itself was killed outright.
    Killed,
    /// Codex was not launched: it is missing, or the request was refused.
    NotLaunched,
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
