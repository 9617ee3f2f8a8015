//! The types of the stable JSON. Their doc comments are the descriptions in its schema.
//!
//! The one exception is the report, which is built from the allow-list and so lives in `privacy`.

mod agent;
pub mod check;
mod hang_point;
mod run;
pub mod stats;
mod step;
pub mod timeline;
mod verdict;

pub use agent::AgentId;
pub use hang_point::{
    Alternative, Cause, Clock, Confidence, HangPoint, Kind, ProcessInfo, WaitEnd,
};
pub use run::{AttemptInfo, EndedBy, Run, RunOptions};
pub use step::{StepInfo, StepOutcome, UnansweredCall};
pub use verdict::{Change, Coverage, LiveInfo, SessionInfo, Setting, Status, TurnError, Verdict};

/// The version of the JSON. It changes only if a field is removed or changes its meaning.
pub const SCHEMA: u32 = 1;
