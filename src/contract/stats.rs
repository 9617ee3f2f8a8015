//! The result of `hangpoint stats`.

use schemars::JsonSchema;
use serde::Serialize;

use super::timeline::Totals;
use super::{AgentId, Kind};
use crate::model::FailureKind;
use crate::util::sentence::Sentence;
use crate::util::time::Time;

/// Where the time of many sessions went. The time between turns is left out.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Stats {
    pub schema: u32,
    /// Sub-agents count within their parents.
    pub sessions: u64,
    pub turns: u64,
    /// How many of the turns have no true durations, and so are in no total of time.
    pub untimed_turns: u64,
    pub seconds: f64,
    /// The sum of the totals of the sessions' timelines.
    pub totals: Totals,
    /// The tokens of the requests that only repeated a step.
    pub loop_tokens: u64,
    /// The longest waits that stalled, the longest first.
    pub hangs: Vec<CostlyHang>,
    /// The commands that took the most time over all their runs, the costliest first.
    pub commands: Vec<CostlyCommand>,
    /// The turns that failed, the commonest cause first.
    pub failures: Vec<Failures>,
    /// The newest version first.
    pub versions: Vec<VersionRate>,
}

/// One wait that stalled.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CostlyHang {
    pub seconds: f64,
    pub kind: Kind,
    /// The command, the hook's event or the tool.
    pub subject: Option<String>,
    pub since: Option<Time>,
    pub session_id: Option<String>,
    pub remedy: Sentence,
}

/// One command, with all its runs of a second or more.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CostlyCommand {
    pub command: String,
    /// With the time that it was polled for.
    pub seconds: f64,
    pub runs: u64,
    pub polls: u64,
    /// The session in which it took the most time.
    pub session_id: Option<String>,
    pub remedy: Sentence,
}

/// The turns that failed for one cause.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Failures {
    /// Null where the log does not say.
    pub cause: Option<FailureKind>,
    pub turns: u64,
}

/// How often the sessions that one version began have hung.
#[derive(Debug, Serialize, JsonSchema)]
pub struct VersionRate {
    pub agent: AgentId,
    pub version: Option<String>,
    pub turns: u64,
    /// What `scan` counts as hangs: waits that stalled, and turns that were cut off.
    pub stalls: u64,
    pub stalls_per_100_turns: f64,
    /// Whether the rate rests on fewer than 100 turns.
    pub has_few_turns: bool,
}
