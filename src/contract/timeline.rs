//! The result of `hangpoint timeline`.

use schemars::JsonSchema;
use serde::Serialize;

use super::{HangPoint, Kind, SessionInfo, Status, StepOutcome};
use crate::util::sentence::Sentence;
use crate::util::time::Time;

/// Where the time of a session's turns went.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Timeline {
    pub schema: u32,
    /// Of the session's last turn, whichever turns are shown.
    pub status: Status,
    pub session: SessionInfo,
    pub hang_point: Option<HangPoint>,
    pub turns: Vec<TurnTimeline>,
    pub warnings: Vec<Sentence>,
}

/// Where the time of one turn went.
#[derive(Debug, Serialize, JsonSchema)]
pub struct TurnTimeline {
    /// From 1. Null if only the end of the file was read.
    pub number: Option<u64>,
    pub id: Option<String>,
    pub started_at: Option<Time>,
    pub seconds: Option<f64>,
    /// How much of it the machine slept, where the log shows that. It is part of `other_seconds`.
    pub slept_seconds: Option<f64>,
    /// False where the log has no times, or writes a call only with its output.
    pub has_true_durations: bool,
    /// Null without true durations.
    pub totals: Option<Totals>,
    pub rows: Vec<Row>,
}

/// The time of each category. These add up to the turn. Parallel calls count once.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Totals {
    pub model_seconds: f64,
    /// Commands and all other tools.
    pub commands_seconds: f64,
    /// Approvals and questions.
    pub person_seconds: f64,
    /// With the model's time between the polls.
    pub polling_seconds: f64,
    pub polling_tokens: u64,
    pub compaction_seconds: f64,
    pub subagents_seconds: f64,
    /// Start-up, hooks, what held a call up beyond its own time, and a sleep of the machine.
    pub other_seconds: f64,
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        self.model_seconds += other.model_seconds;
        self.commands_seconds += other.commands_seconds;
        self.person_seconds += other.person_seconds;
        self.polling_seconds += other.polling_seconds;
        self.polling_tokens += other.polling_tokens;
        self.compaction_seconds += other.compaction_seconds;
        self.subagents_seconds += other.subagents_seconds;
        self.other_seconds += other.other_seconds;
    }
}

/// One step of a turn, or one long wait between steps.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Row {
    pub kind: Category,
    pub started_at: Option<Time>,
    /// Null if its end was not observed.
    pub seconds: Option<f64>,
    /// Null for a row that is no call, or that stands for different ones.
    pub tool: Option<String>,
    pub command: Option<String>,
    pub outcome: Option<StepOutcome>,
    pub exit_code: Option<i64>,
    /// How many calls it stands for.
    pub count: u64,
    /// 0 in the session itself, 1 in its sub-agents, and so on.
    pub depth: u32,
    pub session_id: Option<String>,
    pub line: Option<u64>,
    /// The kind of the hang point, if this row is one.
    pub hang: Option<Kind>,
}

/// What a stretch of time went to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Category {
    Model,
    /// Commands and all other tools.
    Commands,
    /// Approvals and questions.
    Person,
    Polling,
    Compaction,
    Subagents,
    /// Start-up, hooks, and what held a call up beyond its own time.
    Other,
}
