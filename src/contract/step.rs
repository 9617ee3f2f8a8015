//! Calls as a verdict lists them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::util::time::Time;

/// A call that has no output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UnansweredCall {
    pub call_id: Option<String>,
    pub tool: String,
    pub command: Option<String>,
    pub line: Option<u64>,
    pub offset: u64,
    pub since: Option<Time>,
}

/// A call with what came of it.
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

/// What came of a call.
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
