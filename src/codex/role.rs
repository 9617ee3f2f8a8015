//! The roles, and the flags that pin them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    /// Nobody is there to answer, in either role.
    pub const APPROVAL_POLICY: &'static str = "never";

    pub fn sandbox(self) -> &'static str {
        match self {
            Self::Builder => "danger-full-access",
            Self::Reviewer => "read-only",
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}
