//! Codex's configuration, read as Codex reads it: every layer, merged key by key.

mod hooks;
mod layers;
mod overrides;
pub mod rules;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use layers::{Layers, Origin};
pub use overrides::Overrides;
use serde::Deserialize;

use crate::model::{Config, Server};
use crate::util::time;

/// The keys of `config.toml` that bear on a wait or a role.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Keys {
    mcp_servers: BTreeMap<String, ServerKeys>,
    model_provider: Option<String>,
    model_providers: BTreeMap<String, ProviderKeys>,
    model_auto_compact_token_limit: Option<u64>,
    features: FeatureKeys,
    hooks: hooks::StateKeys,
    notify: Vec<String>,
    sqlite_home: Option<PathBuf>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ServerKeys {
    command: Option<String>,
    args: Vec<String>,
    enabled: Option<bool>,
    required: bool,
    startup_timeout_sec: Option<f64>,
    startup_timeout_ms: Option<u64>,
    tool_timeout_sec: Option<f64>,
}

#[derive(Debug, Deserialize)]
struct ProviderKeys {
    stream_idle_timeout_ms: Option<u64>,
}

#[derive(Debug, Deserialize, Default)]
struct FeatureKeys {
    hooks: Option<bool>,
    /// The older name of `hooks`.
    codex_hooks: Option<bool>,
}

/// The configuration of a Codex that has this home, works in `cwd` and was given these arguments.
pub fn load(home: &Path, cwd: Option<&Path>, arguments: &[String]) -> Config {
    let overrides = Overrides::of(arguments);
    let mut layers = Layers::read(home, cwd, &overrides);
    let keys: Keys = layers.merged();

    let mut config = Config {
        exists: layers.changed_at.is_some(),
        ..Config::default()
    };
    if keys.features.hooks.or(keys.features.codex_hooks) != Some(false) {
        config.hooks = hooks::of_layers(&mut layers, keys.hooks, &overrides);
    }
    for (name, server) in keys.mcp_servers {
        if server.enabled != Some(false) {
            config.servers.push(server.into_server(name));
        }
    }
    let provider = keys
        .model_provider
        .as_ref()
        .and_then(|name| keys.model_providers.get(name));
    if let Some(provider) = provider {
        config.stream_timeout = provider.stream_idle_timeout_ms.map(Duration::from_millis);
        config.custom_provider = keys.model_provider;
    }
    config.compaction_limit = keys.model_auto_compact_token_limit;
    config.notifier = keys.notify.into_iter().next();
    config.changed_at = layers.changed_at;
    config.problems = layers.problems;
    config
}

/// The folder that holds the debug log of a home.
pub fn database_folder(home: &Path) -> PathBuf {
    let keys: Keys = Layers::read(home, None, &Overrides::default()).merged();
    home.join(keys.sqlite_home.unwrap_or_default())
}

impl ServerKeys {
    fn into_server(self, name: String) -> Server {
        let in_millis = self.startup_timeout_ms.map(Duration::from_millis);
        Server {
            name,
            command: self
                .command
                .map(|program| [vec![program], self.args].concat().join(" ")),
            is_required: self.required,
            startup_timeout: self
                .startup_timeout_sec
                .and_then(time::seconds)
                .or(in_millis),
            tool_timeout: self.tool_timeout_sec.and_then(time::seconds),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// A home with an `@` in its path, and a project beside it.
    struct Folders {
        root: tempfile::TempDir,
    }

    impl Folders {
        fn new() -> Self {
            let folders = Self {
                root: tempfile::tempdir().unwrap(),
            };
            folders.write("app/.git/HEAD", "");
            folders
        }

        fn path(&self, name: &str) -> PathBuf {
            let root = dunce::canonicalize(self.root.path()).unwrap();
            name.replace("HOME", "ann@acme")
                .split('/')
                .fold(root, |path, part| path.join(part))
        }

        fn write(&self, name: &str, text: &str) {
            fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
            fs::write(self.path(name), text).unwrap();
        }

        fn load(&self, arguments: &str) -> Config {
            let arguments: Vec<_> = arguments.split_whitespace().map(str::to_owned).collect();
            load(&self.path("HOME"), Some(&self.path("app")), &arguments)
        }
    }

    #[test]
    fn layers_merge_key_by_key_and_an_untrusted_project_is_skipped() {
        let folders = Folders::new();
        let server = "[mcp_servers.db]\ncommand = 'db'\ntool_timeout_sec = 1\n";
        folders.write("HOME/config.toml", server);
        folders.write(
            "HOME/slow.config.toml",
            "mcp_servers.db.tool_timeout_sec = 2",
        );
        folders.write(
            "app/.codex/config.toml",
            "mcp_servers.db.tool_timeout_sec = 3",
        );
        let timeout = |arguments| {
            let server = folders.load(arguments).servers.remove(0);
            assert_eq!(server.command.unwrap(), "db");
            server.tool_timeout.unwrap().as_secs()
        };
        assert_eq!([timeout(""), timeout("exec -p slow")], [1, 2]);

        let trust = format!(
            "[projects.'{}']\ntrust_level = 'trusted'",
            folders.path("app").display()
        );
        folders.write("HOME/config.toml", &format!("{server}{trust}"));
        assert_eq!(
            [
                timeout("--profile=slow"),
                timeout("-c mcp_servers.db.tool_timeout_sec=4")
            ],
            [3, 4]
        );
    }

    #[test]
    fn a_hook_runs_only_as_it_was_trusted() {
        let folders = Folders::new();
        // As Codex 0.177.4 gives it for the command `true sys`.
        let hash = "sha256:9bbdaf042ed82325de6bfd80c2c66b1052bafd4e9863ec6f47ec9cdba2c814cf";
        let key = format!(
            "{}:pre_tool_use:0:0",
            folders.path("HOME/hooks.json").display()
        );
        folders.write(
            "HOME/config.toml",
            &format!("[hooks.state.'{key}']\ntrusted_hash = '{hash}'"),
        );
        let runs = |command: &str, arguments| {
            let handler = serde_json::json!({"type": "command", "command": command});
            let file = serde_json::json!({"hooks": {"PreToolUse": [{"hooks": [handler]}]}});
            folders.write("HOME/hooks.json", &file.to_string());
            folders
                .load(arguments)
                .hooks
                .iter()
                .map(|hook| hook.is_trusted())
                .collect::<Vec<_>>()
        };
        assert_eq!(runs("true sys", ""), [true]);
        assert_eq!(runs("edited", ""), [false]);
        assert_eq!(runs("edited", "--dangerously-bypass-hook-trust"), [true]);
        assert_eq!(runs("true sys", "--disable hooks"), [false; 0]);
        assert_eq!(
            runs("true sys", "-c features.codex_hooks=false"),
            [false; 0]
        );
    }
}
