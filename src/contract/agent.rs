//! The agents, by their names in the JSON.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Setting;

/// Whose session it is.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AgentId {
    #[default]
    Codex,
    Claude,
}

impl AgentId {
    /// As options and the JSON spell it.
    pub fn word(self) -> &'static str {
        self.into()
    }

    /// Its name in a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Self::Codex => "Codex",
            Self::Claude => "Claude Code",
        }
    }

    pub fn version_setting(self) -> Setting {
        match self {
            Self::Codex => Setting::CodexVersion,
            Self::Claude => Setting::ClaudeVersion,
        }
    }

    /// A value as the pair of JSON fields that has one for each agent: Codex's and Claude Code's.
    pub fn in_its_field<T>(self, value: Option<T>) -> (Option<T>, Option<T>) {
        match self {
            Self::Codex => (value, None),
            Self::Claude => (None, value),
        }
    }
}
