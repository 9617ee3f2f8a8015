//! What in Codex's configuration can make it wait: hooks, MCP servers and limits.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use crate::model::{Config, Hook, HookEvent, Server};
use crate::say;
use crate::util::sentence::Private;
use crate::util::time;

/// How long Codex lets a hook run that sets no timeout.
pub const DEFAULT_HOOK_TIMEOUT: Duration = Duration::from_secs(600);

/// The configuration of `home` and of the project around `cwd`.
pub fn load(home: &Path, cwd: Option<&Path>) -> Config {
    Config::load(
        home,
        &cwd.map(|cwd| project_layers(home, cwd)).unwrap_or_default(),
    )
}

impl Config {
    fn load(home: &Path, project: &[PathBuf]) -> Self {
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
                            is_trusted: !state["trusted_hash"].is_null(),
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
                    is_required: server["required"] == true,
                    startup_timeout: span(&server["startup_timeout_sec"], 1.0)
                        .or(span(&server["startup_timeout_ms"], 1e3)),
                    tool_timeout: span(&server["tool_timeout_sec"], 1.0),
                }
            }));
        }
        let provider =
            &settings["model_providers"][settings["model_provider"].as_str().unwrap_or_default()];
        if provider.is_object() {
            self.custom_provider = settings["model_provider"].as_str().map(str::to_owned);
        }
        self.stream_timeout =
            span(&provider["stream_idle_timeout_ms"], 1e3).or(self.stream_timeout);
        self.compaction_limit = settings["model_auto_compact_token_limit"]
            .as_u64()
            .or(self.compaction_limit);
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

fn members(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
