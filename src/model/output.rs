//! What came of a call.

use std::borrow::Cow;
use std::time::Duration;

use super::{Call, Handle, Reach};
use crate::util::json::Json;

/// The answer to a call.
#[derive(Debug)]
pub struct Output<'a> {
    /// Empty where the agent could not parse the call.
    pub call_id: Cow<'a, str>,
    pub outcome: Outcome,
    /// How long the agent says that it waited for this answer.
    pub wall: Option<Duration>,
    /// How long each tool that a cell called says that it ran.
    pub nested_walls: Vec<Duration>,
    /// Whether a person was asked to approve the call, and said no.
    pub was_declined: bool,
    /// Whether the work was ended from outside, by a timeout or by the model.
    pub was_terminated: bool,
    pub printed: Printed<'a>,
}

impl Output<'_> {
    /// How long the tools of `cell` ran, if each has said so and nothing else in it takes time.
    pub fn nested_time_of(&self, cell: &Call) -> Option<Duration> {
        let has_timer = cell.cell.as_ref()?.timer.is_some();
        let is_each_called_once = cell.invocations.iter().all(|one| one.reach == Reach::Once);
        let walls = &self.nested_walls;
        let are_all_known =
            is_each_called_once && !has_timer && walls.len() == cell.invocations.len();
        walls
            .iter()
            .copied()
            .reduce(Duration::saturating_add)
            .filter(|_| are_all_known)
    }
}

/// How a call went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It was answered, and nothing says how it went.
    Answered,
    Exited(i64),
    /// It was answered for now, while the work goes on.
    Running(Handle),
    /// A wait for sub-agents gave up for now.
    NoNews,
    Failed,
    /// A policy forbade it.
    Refused,
    /// An interrupt answered it.
    Aborted,
}

impl Outcome {
    pub fn is_failure(&self) -> bool {
        match self {
            Self::Exited(code) => *code != 0,
            Self::Failed | Self::Refused => true,
            Self::Answered | Self::Running(_) | Self::NoNews | Self::Aborted => false,
        }
    }
}

/// What a tool printed. Most of a log's bytes are such text and little of it is ever looked at, so
/// it is decoded on demand.
#[derive(Clone, Copy, Debug)]
pub struct Printed<'a> {
    json: Json<'a>,
    decode: fn(Json<'_>) -> String,
}

impl<'a> Printed<'a> {
    /// The text that `decode` makes of `json`.
    pub fn new(json: Json<'a>, decode: fn(Json<'_>) -> String) -> Self {
        Self { json, decode }
    }

    /// The tool's own text, without the agent's status lines. Of a giant one, only the end.
    pub fn text(&self) -> String {
        (self.decode)(self.json)
    }
}

/// The end of a tool. For a call that is nested in a cell, this is the only trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    /// The call's id, where the tool was called directly.
    pub id: Option<String>,
    pub work: Work,
    pub has_failed: bool,
    /// How long the tool says that it ran.
    pub duration: Option<Duration>,
}

/// What a tool that has ended was doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    Command { text: String, process: Option<u64> },
    Patch,
    Mcp { tool: String },
}
