//! The hooks of each layer, and which of them Codex trusts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Layers, Origin, Overrides};
use crate::model::{Hook, HookEvent, Trust};
use crate::os;

/// `[hooks]`, as far as it merges between layers.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct StateKeys {
    /// By `<file>:<event>:<group>:<index>`.
    state: BTreeMap<String, State>,
}

/// What the user has decided about one hook.
#[derive(Clone, Debug, Default, Deserialize)]
struct State {
    trusted_hash: Option<String>,
    enabled: Option<bool>,
}

#[derive(Debug, Deserialize)]
struct Group {
    matcher: Option<String>,
    #[serde(default)]
    hooks: Vec<Handler>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Handler {
    command: Option<String>,
    #[serde(alias = "command_windows")]
    command_windows: Option<String>,
    /// For a hook that is an MCP tool.
    server: Option<String>,
    tool: Option<String>,
    timeout: Option<f64>,
    #[serde(default, rename = "async")]
    is_async: bool,
    #[serde(flatten)]
    other_keys: BTreeMap<String, Value>,
}

/// One key of `[hooks.state]`, taken apart.
struct StateKey<'a> {
    /// A file, or for a plugin `name@marketplace:file`.
    source: &'a str,
    /// `pre_tool_use`
    event_name: &'a str,
    event: HookEvent,
    place: (usize, usize),
}

/// The hooks that Codex waits for, trusted or not.
pub(super) fn of_layers(layers: &mut Layers, keys: StateKeys, overrides: &Overrides) -> Vec<Hook> {
    let mut sources: Vec<(Origin, PathBuf, Value)> = Vec::new();
    for (origin, folder) in layers.folders() {
        let path = folder.join("hooks.json");
        sources.push((
            origin,
            path.clone(),
            layers.read_file(&path)["hooks"].take(),
        ));
    }
    sources.extend(layers.all.iter().map(|layer| {
        (
            layer.origin,
            layer.path.clone(),
            layer.table["hooks"].clone(),
        )
    }));
    let states: Vec<_> = keys
        .state
        .iter()
        .filter_map(|(key, state)| Some((StateKey::parse(key)?, state)))
        .collect();

    let mut hooks = Vec::new();
    for (origin, path, events) in sources {
        let Ok(groups) = groups_in(&events) else {
            layers.note_unreadable(&path);
            continue;
        };
        for (event, group_index, group) in groups {
            for (index, handler) in group.hooks.iter().enumerate() {
                let of_place = states
                    .iter()
                    .filter(|(key, _)| key.event == event && key.place == (group_index, index));
                let own = of_place
                    .clone()
                    .find(|(key, _)| Path::new(key.source) == path);
                let state = own.or_else(|| {
                    of_place
                        .clone()
                        .find(|(key, _)| key.may_be_of(origin, &path))
                });
                if handler.is_async || state.is_some_and(|(_, state)| state.enabled == Some(false))
                {
                    continue;
                }
                let trust = match state {
                    _ if origin == Origin::System || overrides.trusts_every_hook => Trust::Given,
                    Some((key, state)) => state.trust_in(handler, &group, key.event_name),
                    None => Trust::NeverGiven,
                };
                let is_of_project = origin == Origin::Project;
                hooks.extend(handler.as_hook(event, &group).map(|hook| Hook {
                    trust,
                    is_of_project,
                    ..hook
                }));
            }
        }
    }
    let of_plugins = states
        .iter()
        .filter(|(key, state)| key.is_of_a_plugin() && state.enabled != Some(false));
    hooks.extend(of_plugins.map(|(key, _)| Hook::unknown(key.event)));
    hooks
}

/// Each group of a table of events, with its event and its place within that.
fn groups_in(events: &Value) -> serde_json::Result<Vec<(HookEvent, usize, Group)>> {
    let mut all = Vec::new();
    for (name, groups) in events.as_object().into_iter().flatten() {
        if let Ok(event) = name.parse() {
            let groups = Vec::<Group>::deserialize(groups)?;
            all.extend(
                groups
                    .into_iter()
                    .enumerate()
                    .map(|(index, group)| (event, index, group)),
            );
        }
    }
    Ok(all)
}

impl<'a> StateKey<'a> {
    fn parse(key: &'a str) -> Option<Self> {
        let [index, group, event_name, source] = key.rsplitn(4, ':').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            source,
            event_name,
            event: event_name.replace('_', "").parse().ok()?,
            place: (group.parse().ok()?, index.parse().ok()?),
        })
    }

    fn is_of_a_plugin(&self) -> bool {
        self.source
            .split(['/', '\\', ':'])
            .next()
            .is_some_and(|first| first.contains('@'))
    }

    /// Whether it may be meant for a file that it names otherwise, as after the home was copied.
    fn may_be_of(&self, origin: Origin, path: &Path) -> bool {
        let has_its_name = path
            .file_name()
            .is_some_and(|name| self.source.ends_with(&*name.to_string_lossy()));
        match origin {
            _ if !has_its_name || self.is_of_a_plugin() => false,
            Origin::CommandLine => self.source.contains("<session-flags>"),
            Origin::User => true,
            Origin::Project | Origin::System => false,
        }
    }
}

impl State {
    /// A hook that was trusted stays so unless it is known to have been edited since.
    fn trust_in(&self, handler: &Handler, group: &Group, event_name: &str) -> Trust {
        let Some(trusted) = &self.trusted_hash else {
            return Trust::NeverGiven;
        };
        let differs = |matcher| {
            handler
                .hash(event_name, matcher)
                .is_some_and(|own| own.len() == trusted.len() && own != *trusted)
        };
        // Some events take no matcher, and Codex then leaves it out.
        if differs(group.matcher.as_deref()) && differs(None) {
            Trust::Lost
        } else {
            Trust::Given
        }
    }
}

impl Handler {
    fn as_hook(&self, event: HookEvent, group: &Group) -> Option<Hook> {
        let of_windows = self.command_windows.as_ref().filter(|_| os::IS_WINDOWS);
        let of_server = || {
            Some(format!(
                "mcp__{}__{}",
                self.server.as_ref()?,
                self.tool.as_ref()?
            ))
        };
        Some(Hook {
            command: Some(
                of_windows
                    .or(self.command.as_ref())
                    .cloned()
                    .or_else(of_server)?,
            ),
            timeout_seconds: self.timeout,
            matcher: group.matcher.clone(),
            server: self.server.clone(),
            ..Hook::unknown(event)
        })
    }

    /// The hash by which Codex knows a trusted hook. `None` where it is not known how that is made.
    fn hash(&self, event_name: &str, matcher: Option<&str>) -> Option<String> {
        let has_own_default = matches!(event_name, "session_end" | "interrupt");
        if has_own_default
            || self.command_windows.is_some()
            || self.other_keys.keys().any(|key| key != "type")
        {
            return None;
        }
        let timeout = self
            .timeout
            .map_or(Hook::USUAL_TIMEOUT.as_secs(), |seconds| {
                (seconds as u64).max(1)
            });
        // The keys are in alphabetical order.
        let handler = json!({"async": false, "command": self.command.as_ref()?, "timeout": timeout, "type": "command"});
        let mut identity = json!({"event_name": event_name, "hooks": [handler]});
        if let Some(matcher) = matcher {
            identity["matcher"] = matcher.into();
        }
        let digest = Sha256::digest(identity.to_string());
        Some(digest.iter().fold("sha256:".to_owned(), |text, byte| {
            format!("{text}{byte:02x}")
        }))
    }
}
