//! What in an agent's configuration can make it wait: hooks, MCP servers and limits.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::util::sentence::{Fragment, Sentence, excerpt};
use crate::util::time::Time;
use crate::util::{shell, time};

/// An agent's configuration, with all its layers merged.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// Whether any file was there. A copy of the logs alone says nothing of the hooks.
    pub exists: bool,
    /// When a file that can define hooks was last written.
    pub changed_at: Option<Time>,
    /// The hooks that the agent waits for. Asynchronous and disabled ones are left out.
    pub hooks: Vec<Hook>,
    pub servers: Vec<Server>,
    /// The number of tokens at which the context is compacted.
    pub compaction_limit: Option<u64>,
    /// The name of the model's provider, if the user has defined that provider.
    pub custom_provider: Option<String>,
    /// How long the model's stream may be silent before the agent tries again.
    pub stream_timeout: Option<Duration>,
    /// The program that the agent runs after each turn, outside its sandbox.
    pub notifier: Option<String>,
    /// The files that could not be read, and so may hold more.
    pub problems: Vec<Sentence>,
}

/// A hook that the agent runs and waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hook {
    pub event: HookEvent,
    /// For one that is an MCP tool, the name of that. Null for a hook that is defined where hangpoint does not look, as by a plugin.
    pub command: Option<String>,
    pub timeout_seconds: Option<f64>,
    #[serde(skip)]
    pub trust: Trust,
    /// Whether it is a project's, and not the user's or the system's.
    #[serde(skip)]
    pub is_of_project: bool,
    /// The pattern of the tools that it runs for.
    #[serde(skip)]
    pub matcher: Option<String>,
    /// For a hook that is an MCP tool, and so has no process of its own: its server.
    #[serde(skip)]
    pub server: Option<String>,
}

/// Whether the user has trusted a hook. The agent skips it otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    /// It is trusted, or needs no trust.
    #[default]
    Given,
    /// It was edited after it was trusted.
    Lost,
    NeverGiven,
}

/// The moment at which a hook runs.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[strum(ascii_case_insensitive)]
pub enum HookEvent {
    SessionStart,
    SubagentStart,
    UserPromptSubmit,
    PreModelRequest,
    PostModelRequest,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PreCompact,
    PostCompact,
    SubagentStop,
    Stop,
    Interrupt,
    SessionEnd,
}

/// An MCP server.
#[derive(Clone, Debug)]
pub struct Server {
    pub name: String,
    /// Its command line, or `None` for one that is reached over HTTP.
    pub command: Option<String>,
    /// Whether no session begins until it has started.
    pub is_required: bool,
    pub startup_timeout: Option<Duration>,
    pub tool_timeout: Option<Duration>,
}

impl Config {
    /// The trusted hooks that run at any of `events`, for a tool with any of `tool_names`.
    pub fn hooks_at(&self, events: &[HookEvent], tool_names: &[&str]) -> Vec<&Hook> {
        let runs = |hook: &&Hook| {
            hook.is_trusted() && events.contains(&hook.event) && hook.matches(tool_names)
        };
        self.hooks.iter().filter(runs).collect()
    }

    /// The longest time that any server is given to start.
    pub fn longest_startup(&self) -> Option<Duration> {
        self.servers
            .iter()
            .filter_map(|server| server.startup_timeout)
            .max()
    }

    /// The server of a tool that is named `mcp__server__tool`.
    pub fn server_of(&self, tool: &str) -> Option<&Server> {
        let rest = tool.strip_prefix("mcp__")?.replace('-', "_");
        let prefix = |server: &Server| format!("{}__", server.name.replace('-', "_"));
        self.servers
            .iter()
            .find(|server| rest.starts_with(&prefix(server)))
    }
}

impl Hook {
    /// How long an agent lets a hook run that sets no timeout.
    pub const USUAL_TIMEOUT: Duration = Duration::from_secs(600);

    /// A hook of which only the event is known.
    pub fn unknown(event: HookEvent) -> Self {
        Self {
            event,
            command: None,
            timeout_seconds: None,
            trust: Trust::Given,
            is_of_project: false,
            matcher: None,
            server: None,
        }
    }

    pub fn is_trusted(&self) -> bool {
        self.trust == Trust::Given
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout_seconds.and_then(time::seconds)
    }

    /// Whether it runs for a tool with any of these names. With none, the tool is unknown.
    pub fn matches(&self, tool_names: &[&str]) -> bool {
        let Some(matcher) = &self.matcher else {
            return true;
        };
        // Plain words are whole names, and no pattern.
        let is_plain = matcher
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "_|".contains(character));
        if is_plain && !matcher.is_empty() && !tool_names.is_empty() {
            return matcher.split('|').any(|name| tool_names.contains(&name));
        }
        let Ok(pattern) = regex_lite::Regex::new(matcher) else {
            return true;
        };
        tool_names.is_empty() || tool_names.iter().any(|name| pattern.is_match(name))
    }
}

impl HookEvent {
    /// Whether a hook of this event can forbid something, which goes ahead if the hook is killed.
    pub fn is_a_guard(self) -> bool {
        matches!(
            self,
            Self::PreToolUse | Self::PermissionRequest | Self::UserPromptSubmit
        )
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A hook reads as `the PreToolUse hook notify-team.sh`.
impl Fragment for Hook {
    fn whole(&self) -> String {
        let Some(command) = &self.command else {
            return self.shareable();
        };
        let words: Vec<_> = command
            .split_whitespace()
            .map(shell::program_name)
            .collect();
        format!("{} {}", self.shareable(), excerpt(&words.join(" "), 60))
    }

    fn shareable(&self) -> String {
        format!("the {} hook", self.event.name())
    }
}
