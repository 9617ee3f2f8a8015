//! The roles in which `hangpoint run` launches an agent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Sandbox;

/// What a launched agent may do. No role asks for approvals, as nobody is there to answer.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Full access and no approvals, for a throwaway folder.
    Builder,
    /// Read-only and no approvals.
    Reviewer,
}

impl Role {
    pub fn sandbox(self) -> Sandbox {
        match self {
            Self::Builder => Sandbox::FullAccess,
            Self::Reviewer => Sandbox::ReadOnly,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}
