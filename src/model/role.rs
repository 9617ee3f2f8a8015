//! The roles in which `hangpoint run` launches an agent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Sandbox;

/// What a launched agent may do. No role asks for approvals, as nobody is there to answer.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Full access and no approvals, for a throwaway folder.
    Builder,
    /// It writes only in its folder and the temporary one. For work in a real checkout.
    Editor,
    /// Read-only and no approvals.
    Reviewer,
}

impl Role {
    /// Every role, from the most rights to the fewest.
    pub const ALL: [Self; 3] = [Self::Builder, Self::Editor, Self::Reviewer];

    /// Whether it may do anything that `other` may not.
    pub fn exceeds(self, other: Self) -> bool {
        let rank = |role| Self::ALL.iter().position(|own| *own == role);
        rank(self) < rank(other)
    }

    pub fn sandbox(self) -> Sandbox {
        match self {
            Self::Builder => Sandbox::FullAccess,
            Self::Editor => Sandbox::WorkspaceWrite,
            Self::Reviewer => Sandbox::ReadOnly,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}
