//! What in Codex's configuration can make it wait: hooks, MCP servers and limits.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::say;
use crate::util::sentence::{Fragment, Private, Sentence};
use crate::util::time;

/// How long Codex lets a hook run that sets no timeout.
pub const DEFAULT_HOOK_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default)]
pub struct Config {
    /// Whether any file was there. A copy of `sessions` alone says nothing of the hooks.
    pub exists: bool,
    /// The hooks that Codex waits for. Asynchronous and disabled ones are left out.
    pub hooks: Vec<Hook>,
    pub servers: Vec<Server>,
    pub compaction_limit: Option<u64>,
    pub stream_timeout: Option<Duration>,
    /// Files that could not be read, and so may hold more.
    pub problems: Vec<Sentence>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hook {
    pub event: HookEvent,
    /// Unknown for a hook that is trusted in config.toml and defined elsewhere, as by a plugin.
    pub command: Option<String>,
    pub timeout_seconds: Option<f64>,
    /// Codex runs a hook only once its owner has trusted it.
    #[serde(skip)]
    pub trusted: bool,
    #[serde(skip)]
    matcher: Option<String>,
}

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
    pub required: bool,
    pub startup_timeout: Option<Duration>,
    pub tool_timeout: Option<Duration>,
}

impl Config {
    /// The configuration of `home` and of the project around `cwd`.
    pub fn with_project(home: &Path, cwd: &Path) -> Self {
        Self::load(home, &project_layers(home, cwd))
    }

    pub(crate) fn load(home: &Path, project: &[PathBuf]) -> Self {
        let mut config = Self::default();
        let settings = config.read(&home.join("config.toml"));
        let mut states = HookStates::new(&settings["hooks"]["state"]);
        let mut hooks_are_on = true;
        for (index, layer) in std::iter::once(home)
            .chain(project.iter().map(PathBuf::as_path))
            .enumerate()
        {
            let settings = if index == 0 {
                settings.clone()
            } else {
                config.read(&layer.join("config.toml"))
            };
            let hooks = config.read(&layer.join("hooks.json"));
            config.add_hooks(&hooks["hooks"], "hooks.json", &mut states);
            config.add_hooks(&settings["hooks"], "config.toml", &mut states);
            config.add_settings(&settings);
            hooks_are_on = settings["features"]["hooks"]
                .as_bool()
                .unwrap_or(hooks_are_on);
        }
        config.hooks.extend(states.of_plugins());
        config.hooks.retain(|_| hooks_are_on);
        config
    }

    /// A JSON or TOML file, or null if there is none.
    fn read(&mut self, path: &Path) -> Value {
        if !path.is_file() {
            return Value::Null;
        }
        self.exists = true;
        let parse = |text: &str| match path
            .extension()
            .is_some_and(|extension| extension == "json")
        {
            true => serde_json::from_str(text.trim_start_matches('\u{feff}')).ok(),
            false => toml::from_str(text).ok(),
        };
        // A parser's message quotes the file, which may hold keys.
        fs::read_to_string(path)
            .ok()
            .and_then(|text| parse(&text))
            .unwrap_or_else(|| {
                self.problems.push(say!(
                    "{} could not be read, so its hooks and servers are unknown.",
                    Private(path.display())
                ));
                Value::Null
            })
    }

    fn add_hooks(&mut self, events: &Value, file: &str, states: &mut HookStates) {
        for (event, groups) in
            members(events).filter_map(|(name, groups)| Some((name.parse().ok()?, groups)))
        {
            for (group_index, group) in items(groups).enumerate() {
                for (index, handler) in items(&group["hooks"]).enumerate() {
                    let state = states.take(file, event, &format!("{group_index}:{index}"));
                    let Some(command) = handler["command"].as_str() else {
                        continue;
                    };
                    if handler["async"] != true && state["enabled"] != false {
                        self.hooks.push(Hook {
                            event,
                            command: Some(command.to_owned()),
                            timeout_seconds: handler["timeout"].as_f64(),
                            trusted: !state["trusted_hash"].is_null(),
                            matcher: group["matcher"].as_str().map(str::to_owned),
                        });
                    }
                }
            }
        }
    }

    fn add_settings(&mut self, settings: &Value) {
        let span = |value: &Value, per_second: f64| time::seconds(value.as_f64()? / per_second);
        for (name, server) in members(&settings["mcp_servers"]) {
            self.servers.retain(|known| known.name != *name);
            let words = std::iter::once(&server["command"])
                .chain(items(&server["args"]))
                .filter_map(Value::as_str);
            let command =
                Some(words.collect::<Vec<_>>().join(" ")).filter(|command| !command.is_empty());
            self.servers.extend((server["enabled"] != false).then(|| {
                Server {
                    name: name.clone(),
                    command,
                    required: server["required"] == true,
                    startup_timeout: span(&server["startup_timeout_sec"], 1.0)
                        .or(span(&server["startup_timeout_ms"], 1e3)),
                    tool_timeout: span(&server["tool_timeout_sec"], 1.0),
                }
            }));
        }
        let provider =
            &settings["model_providers"][settings["model_provider"].as_str().unwrap_or_default()];
        self.stream_timeout =
            span(&provider["stream_idle_timeout_ms"], 1e3).or(self.stream_timeout);
        self.compaction_limit = settings["model_auto_compact_token_limit"]
            .as_u64()
            .or(self.compaction_limit);
    }

    /// The trusted hooks that run at any of `events`, for a tool with any of `tool_names`.
    pub fn hooks_at<'a>(
        &'a self,
        events: &'a [HookEvent],
        tool_names: &'a [&str],
    ) -> impl Iterator<Item = &'a Hook> {
        self.hooks
            .iter()
            .filter(|hook| hook.trusted && events.contains(&hook.event) && hook.matches(tool_names))
    }

    /// The server of a tool that is named `mcp__server__tool`.
    pub fn server_of(&self, tool: &str) -> Option<&Server> {
        let rest = tool.strip_prefix("mcp__")?.replace('-', "_");
        self.servers
            .iter()
            .find(|server| rest.starts_with(&format!("{}__", server.name.replace('-', "_"))))
    }
}

/// The `.codex` folders from the project's root down to `cwd`.
pub(crate) fn project_layers(home: &Path, cwd: &Path) -> Vec<PathBuf> {
    // `cwd` comes from a log. Looking at a network share that it names would contact that host.
    let is_share = cwd
        .to_string_lossy()
        .get(..2)
        .is_some_and(|start| start.chars().all(|c| c == '/' || c == '\\'));
    if !cwd.is_absolute() || is_share || !cwd.is_dir() {
        return Vec::new();
    }
    let depth = cwd
        .ancestors()
        .position(|folder| folder.join(".git").exists())
        .unwrap_or(0);
    let is_other_layer = |layer: &PathBuf| {
        layer.is_dir() && fs::canonicalize(layer).ok() != fs::canonicalize(home).ok()
    };
    let mut layers: Vec<_> = cwd
        .ancestors()
        .take(depth + 1)
        .map(|folder| folder.join(".codex"))
        .filter(is_other_layer)
        .collect();
    layers.reverse();
    layers
}

/// `[hooks.state]`, whose keys read `<file>:<event>:<group>:<index>`.
struct HookStates(BTreeMap<(String, HookEvent, String), Value>);

impl HookStates {
    fn new(table: &Value) -> Self {
        let entries = members(table).filter_map(|(key, state)| {
            let [index, group, event, file] = key.rsplitn(4, ':').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some((
                (
                    file.to_owned(),
                    event.replace('_', "").parse().ok()?,
                    format!("{group}:{index}"),
                ),
                state.clone(),
            ))
        });
        Self(entries.collect())
    }

    /// Goes by the file's name and not its folder, since a home may have been copied.
    fn take(&mut self, file: &str, event: HookEvent, place: &str) -> Value {
        let key = self.0.keys().find(|key| {
            key.0.ends_with(file) && !key.0.contains('@') && key.1 == event && key.2 == place
        });
        key.cloned()
            .and_then(|key| self.0.remove(&key))
            .unwrap_or_default()
    }

    /// A plugin's hooks are keyed by `plugin@marketplace` instead of a path.
    fn of_plugins(self) -> impl Iterator<Item = Hook> {
        let live = self
            .0
            .into_iter()
            .filter(|((source, ..), state)| source.contains('@') && state["enabled"] != false);
        live.map(|((_, event, _), _)| Hook::unknown(event))
    }
}

impl Hook {
    pub fn unknown(event: HookEvent) -> Self {
        Self {
            event,
            command: None,
            timeout_seconds: None,
            trusted: true,
            matcher: None,
        }
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout_seconds.and_then(time::seconds)
    }

    fn matches(&self, tool_names: &[&str]) -> bool {
        let pattern = || {
            self.matcher
                .as_deref()
                .and_then(|pattern| regex_lite::Regex::new(pattern).ok())
        };
        tool_names.is_empty()
            || pattern().is_none_or(|pattern| tool_names.iter().any(|name| pattern.is_match(name)))
    }
}

/// `the PreToolUse hook notify-team.sh`
impl Fragment for Hook {
    fn whole(&self) -> String {
        let words = self
            .command
            .iter()
            .flat_map(|command| command.split_whitespace());
        let name = words
            .map(crate::util::shell::program_name)
            .collect::<Vec<_>>()
            .join(" ");
        format!(
            "{} {}",
            self.shareable(),
            crate::util::sentence::excerpt(&name, 60)
        )
        .trim_end()
        .to_owned()
    }

    fn shareable(&self) -> String {
        format!("the {} hook", <&str>::from(self.event))
    }
}

fn members(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
