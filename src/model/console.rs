//! What a headless agent has said on its standard streams, and never writes to its log.

use super::{Failure, HookEvent, Presence, Settings};
use crate::util::time::Time;

/// The state of a run, as far as the agent's own output shows it.
#[derive(Clone, Debug, Default)]
pub struct Console {
    pub session_id: Option<String>,
    /// The settings that it has announced, which are all there is to go by without a log.
    pub announced: Settings,
    /// The tools that it has said the model is offered.
    pub tools: Option<Vec<String>>,
    /// How it stands, where its log may not show that.
    pub presence: Option<Presence>,
    /// The hooks that have started and not ended, each with its start.
    pub running_hooks: Vec<(HookEvent, Time)>,
    /// The first hooks that have ended, in order.
    pub ended_hooks: Vec<EndedHook>,
    /// The MCP servers that it has said did not start.
    pub failed_servers: Vec<String>,
    /// How many notices of reconnecting have come since anything else was said.
    pub reconnects: u64,
    /// Whether it has said anything that only a turn under way says.
    pub has_worked: bool,
    /// Whether it shows every call, even one that starts a sub-agent.
    pub shows_every_call: bool,
    /// The answer, as it reached stdout.
    pub last_message: Option<String>,
    /// The error that it has printed, unless it has gone on with its work since.
    pub last_error: Option<Failure>,
    /// The same of an error that came with a command's output, and so may be the command's.
    pub possible_error: Option<Failure>,
}

/// A hook that has ended.
#[derive(Clone, Copy, Debug)]
pub struct EndedHook {
    pub event: HookEvent,
    /// Whether it has failed, or run into its timeout.
    pub has_failed: bool,
}
