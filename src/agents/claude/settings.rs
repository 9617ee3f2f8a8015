//! Claude Code's settings, as far as they can make it wait: hooks and MCP servers.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::home;
use crate::agents::options::split_option;
use crate::model::{Config, Hook, Server};
use crate::util::sentence::Private;
use crate::{os, say, util};

/// Claude Code compacts the smaller context at about this size.
const COMPACTS_AT: u64 = 150_000;

/// One file of settings, or the value of `--settings`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Layer {
    hooks: BTreeMap<String, Vec<Group>>,
    disable_all_hooks: Option<bool>,
    disabled_mcpjson_servers: Vec<String>,
    pub env: BTreeMap<String, serde_json::Value>,
    pub permissions: Permissions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Permissions {
    pub disable_bypass_permissions_mode: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Handler>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Handler {
    command: Option<String>,
    timeout: Option<f64>,
    r#async: bool,
}

/// `.mcp.json`, `.claude.json`, or a project's part of that.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Servers {
    mcp_servers: BTreeMap<String, ServerKeys>,
    projects: BTreeMap<String, Servers>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServerKeys {
    command: Option<String>,
    args: Vec<String>,
    timeout: Option<u64>,
}

/// The file that an administrator's settings are in.
pub fn managed_file() -> PathBuf {
    let folder = os::managed_folder("claude-code", "ClaudeCode");
    folder.join("managed-settings.json")
}

/// A file, or the default if there is none. `None` if it cannot be read.
pub fn read<T: DeserializeOwned + Default>(path: &Path) -> Option<T> {
    if !path.is_file() {
        return Some(T::default());
    }
    serde_json::from_str(
        fs::read_to_string(path)
            .ok()?
            .trim_start_matches('\u{feff}'),
    )
    .ok()
}

/// The values of an option on a command line.
fn values_of<'a>(option: &str, arguments: &'a [String]) -> Vec<&'a str> {
    let mut values = Vec::new();
    for (place, word) in arguments.iter().enumerate() {
        match split_option(word) {
            (name, Some(value)) if name == option => values.push(value),
            (name, None) if name == option => {
                values.push(arguments.get(place + 1).map_or("", String::as_str))
            }
            _ => {}
        }
    }
    values
}

/// Reads files into a configuration, and notes those that cannot be read.
struct Loader<'a> {
    config: Config,
    cwd: Option<&'a Path>,
    /// When the newest of the files so far was written.
    newest: Option<util::time::Time>,
}

impl Loader<'_> {
    fn file<T: DeserializeOwned + Default>(&mut self, path: &Path) -> T {
        self.config.exists |= path.is_file();
        self.newest = self.newest.max(util::time::modified(path));
        read(path).unwrap_or_else(|| {
            // A parser's own message is left out, as it quotes the file, which may hold keys.
            self.config.problems.push(say!(
                "{} could not be read, so its hooks and servers are unknown.",
                Private(path.display())
            ));
            T::default()
        })
    }

    /// The value of an option that is JSON itself, or names a file.
    fn value<T: DeserializeOwned + Default>(&mut self, value: &str) -> T {
        serde_json::from_str(value)
            .unwrap_or_else(|_| self.file(&self.cwd.unwrap_or(Path::new("")).join(value)))
    }
}

/// The layers in force, the weakest first, each with whether it is a project's.
fn layers(loader: &mut Loader<'_>, home: &Path, arguments: &[String]) -> Vec<(Layer, bool)> {
    let sources = values_of("--setting-sources", arguments)
        .pop()
        .unwrap_or("user,project,local");
    let project = loader
        .cwd
        .map(|cwd| cwd.join(".claude"))
        .filter(|folder| folder != home);
    let files = [
        ("user", Some(home.join("settings.json"))),
        (
            "project",
            project.as_ref().map(|folder| folder.join("settings.json")),
        ),
        (
            "local",
            project
                .as_ref()
                .map(|folder| folder.join("settings.local.json")),
        ),
    ];
    let mut layers = Vec::new();
    for (source, path) in files {
        if let Some(path) = path.filter(|_| sources.contains(source)) {
            layers.push((loader.file(&path), source != "user"));
        }
    }
    layers.extend(
        values_of("--settings", arguments)
            .pop()
            .map(|value| (loader.value(value), false)),
    );
    layers.push((loader.file(&managed_file()), false));
    layers
}

/// Whether a setting turns `bypassPermissions` into `default`.
pub fn forbids_bypassing(home: &Path, cwd: &Path) -> bool {
    let mut loader = Loader {
        newest: None,
        config: Config::default(),
        cwd: Some(cwd),
    };
    layers(&mut loader, home, &[])
        .iter()
        .any(|(layer, _)| layer.permissions.disable_bypass_permissions_mode.is_some())
}

/// The configuration of a Claude Code that has this home, works in `cwd` and was given these arguments.
pub fn load(home: &Path, cwd: Option<&Path>, arguments: &[String]) -> Config {
    let mut loader = Loader {
        config: Config {
            compaction_limit: Some(COMPACTS_AT),
            ..Config::default()
        },
        cwd: cwd.filter(|cwd| util::path::is_local_folder(cwd)),
        newest: None,
    };
    let layers = layers(&mut loader, home, arguments);
    // The files that follow hold no hooks, and Claude Code rewrites one of them all the time.
    loader.config.changed_at = loader.newest;
    let has = |option: &str| arguments.iter().any(|word| word == option);
    let is_disabled = layers
        .iter()
        .rev()
        .find_map(|(layer, _)| layer.disable_all_hooks)
        == Some(true);
    if !is_disabled && !has("--bare") {
        loader.config.hooks = layers
            .iter()
            .flat_map(|(layer, is_of_project)| hooks_of(layer, *is_of_project))
            .collect();
    }

    let mut servers = BTreeMap::new();
    if !has("--strict-mcp-config") {
        // In the usual home, that file lies beside it.
        let beside = home
            .parent()
            .filter(|_| home.ends_with(home::RULE.folder) && !home.join(".claude.json").is_file());
        let mut own: Servers = loader.file(&beside.unwrap_or(home).join(".claude.json"));
        servers.append(&mut own.mcp_servers);
        if let Some(cwd) = loader.cwd {
            let mut shared = loader.file::<Servers>(&cwd.join(".mcp.json")).mcp_servers;
            shared.retain(|name, _| {
                layers
                    .iter()
                    .all(|(layer, _)| !layer.disabled_mcpjson_servers.contains(name))
            });
            servers.append(&mut shared);
            servers.append(
                &mut own
                    .projects
                    .remove(&*cwd.to_string_lossy())
                    .unwrap_or_default()
                    .mcp_servers,
            );
        }
    }
    for value in values_of("--mcp-config", arguments) {
        servers.append(&mut loader.value::<Servers>(value).mcp_servers);
    }
    let millis = |name: &str| {
        let of_layers = layers
            .iter()
            .rev()
            .find_map(|(layer, _)| layer.env.get(name)?.as_str()?.parse().ok());
        of_layers.map(Duration::from_millis)
    };
    for (name, keys) in servers {
        loader.config.servers.push(Server {
            name,
            command: keys
                .command
                .map(|program| [vec![program], keys.args].concat().join(" ")),
            is_required: false,
            startup_timeout: millis("MCP_TIMEOUT"),
            tool_timeout: keys
                .timeout
                .map(Duration::from_millis)
                .or(millis("MCP_TOOL_TIMEOUT")),
        });
    }
    loader.config
}

fn hooks_of(layer: &Layer, is_of_project: bool) -> Vec<Hook> {
    let mut hooks = Vec::new();
    for (event, groups) in &layer.hooks {
        let Ok(event) = event.parse() else {
            continue;
        };
        for group in groups {
            for handler in group.hooks.iter().filter(|handler| !handler.r#async) {
                hooks.push(Hook {
                    command: handler.command.clone(),
                    timeout_seconds: handler.timeout,
                    matcher: group.matcher.clone().filter(|matcher| matcher != "*"),
                    is_of_project,
                    ..Hook::unknown(event)
                });
            }
        }
    }
    hooks
}
