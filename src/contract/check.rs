//! The result of `hangpoint check`.

use schemars::JsonSchema;
use serde::Serialize;

use super::{AgentId, HangPoint};
use crate::model::Role;
use crate::util::sentence::Sentence;

/// What `hangpoint check` found.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Check {
    pub schema: u32,
    /// Whether every proof held. Null if nothing was rehearsed.
    pub passed: Option<bool>,
    /// Whether this version is now the accepted one.
    pub accepted: bool,
    pub agent: AgentId,
    pub codex_path: Option<String>,
    pub codex_version: Option<String>,
    pub claude_path: Option<String>,
    pub claude_version: Option<String>,
    /// The one that was accepted before this check.
    pub accepted_version: Option<String>,
    /// What in the configuration can stall or undermine a headless run.
    pub risks: Vec<Risk>,
    pub rehearsals: Vec<Rehearsal>,
    /// What went wrong outside the rehearsals.
    pub problems: Vec<Sentence>,
}

/// Something in the configuration that can stall or undermine a run.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Risk {
    pub kind: RiskKind,
    pub what: Sentence,
}

/// What a risk lies in.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RiskKind {
    Hook,
    RequiredMcpServer,
    AllowRules,
    UnreadableFile,
}

/// One run of one role against a scripted model.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Rehearsal {
    pub role: Role,
    pub seconds: f64,
    pub proofs: Vec<Proof>,
    /// Where it stood when its time was up.
    pub hang_point: Option<HangPoint>,
}

/// One claim, and how it fared.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Proof {
    pub claim: Claim,
    pub standing: Standing,
    pub why: Option<String>,
}

impl Proof {
    pub fn new(claim: Claim, standing: Standing) -> Self {
        Self {
            claim,
            standing,
            why: None,
        }
    }

    pub fn because(self, why: String) -> Self {
        Self {
            why: Some(why),
            ..self
        }
    }
}

/// What a role assumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    WritesItsFolder,
    WritesTemporaryFolder,
    Reads,
    CannotWrite,
    KeepsToItsSandbox,
    NeedsNoApproval,
    HooksReturn,
    McpServersStart,

    Exits,
}

/// How a claim fared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Proved,
    Failed,
    /// The rehearsal did not get to it, which fails the check too.
    Untested,
}
