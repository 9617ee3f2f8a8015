//! What a log says of its session as a whole.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::util::time::Time;

/// The identity and origin of a session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub id: Option<String>,
    pub started_at: Option<Time>,
    pub cwd: Option<String>,
    /// The client's own name for itself.
    pub originator: Option<String>,
    pub client: Client,
    /// The agent's version when the session began.
    pub version: Option<String>,
    /// The name of the model's provider in the configuration.
    pub provider: Option<String>,
    pub source: Source,
    /// The session that spawned this one, or that it was forked from.
    pub parent: Option<String>,
    /// The ordinal at which the copy of the parent's history ends.
    pub own_history_from: Option<u64>,
    /// Whether this version writes a call only together with its output.
    pub writes_calls_late: bool,
    /// Whether a later header will say more, once the first prompt is written.
    pub is_partial: bool,
    /// Whether the file is a skeleton that `hangpoint report` wrote.
    pub is_skeleton: bool,
}

/// What a session is driven by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Client {
    /// A script. Nobody can answer it, and the agent exits after its turn.
    Headless,
    /// The agent's own interface in a terminal.
    Terminal,
    /// An IDE, a desktop app or another program.
    #[default]
    Application,
}

/// What started a session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Source {
    /// A user or their script.
    #[default]
    User,
    /// Another session's model, to do a part of its work.
    Spawned,
    /// Another session, to review code.
    Review,
    /// Another session, to decide on its approvals.
    ApprovalReview,
    /// The agent, for purposes of its own such as consolidating memories.
    Internal,
}

impl Source {
    pub fn is_subagent(self) -> bool {
        self != Self::User
    }
}
