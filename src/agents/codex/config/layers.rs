//! The files that Codex's configuration is made of, from the weakest to the strongest.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Overrides;
use crate::say;
use crate::util::sentence::{Private, Sentence};
use crate::util::time::{self, Time};
use crate::{os, util};

/// Every layer of one configuration.
#[derive(Debug, Default)]
pub struct Layers {
    pub(super) all: Vec<Layer>,
    /// The layers of a project that the user has not trusted, which Codex skips.
    untrusted: Vec<Layer>,
    /// When the newest file was written, if any was there.
    pub(super) changed_at: Option<Time>,
    pub(super) problems: Vec<Sentence>,
}

/// One file's keys, or the command line's.
#[derive(Debug)]
pub(super) struct Layer {
    pub origin: Origin,
    /// The file, which need not exist.
    pub path: PathBuf,
    pub table: Value,
}

/// Whose a layer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An administrator's. Its hooks need no trust, and no option turns its rules off.
    System,
    User,
    Project,
    CommandLine,
}

impl Layers {
    pub fn read(home: &Path, cwd: Option<&Path>, overrides: &Overrides) -> Self {
        let mut layers = Self::default();
        let system = os::system_config_folder("codex", r"OpenAI\Codex");
        layers.add(Origin::System, system.join("config.toml"));
        layers.add(Origin::User, home.join("config.toml"));
        if overrides.ignores_user_config {
            layers.all[1].table = Value::Null;
        }
        let user = layers.all[1].table.clone();
        if let Some(profile) = overrides.profile.as_deref().or(user["profile"].as_str()) {
            // Older versions keep a profile in config.toml itself.
            merge(&mut layers.all[1].table, &user["profiles"][profile]);
            layers.add(Origin::User, home.join(format!("{profile}.config.toml")));
        }
        if let Some(cwd) = cwd {
            layers.add_project(home, cwd, overrides);
        }
        layers.all.push(Layer {
            origin: Origin::CommandLine,
            path: "config.toml".into(),
            table: overrides.table.clone(),
        });
        let managed = if os::IS_WINDOWS { home } else { &system };
        layers.add(Origin::System, managed.join("managed_config.toml"));
        layers.add(Origin::System, system.join("requirements.toml"));
        layers
    }

    fn add(&mut self, origin: Origin, path: PathBuf) {
        let mut table = self.read_file(&path);
        // Of the requirements, only the hooks have the form that they have in config.toml.
        if path.ends_with("requirements.toml") {
            table = serde_json::json!({"hooks": table["hooks"].take()});
        }
        self.all.push(Layer {
            origin,
            path,
            table,
        });
    }

    /// Adds the `.codex` folders from the project's root down to `cwd`.
    fn add_project(&mut self, home: &Path, cwd: &Path, overrides: &Overrides) {
        if !util::path::is_local_folder(cwd) {
            return;
        }
        let depth = cwd
            .ancestors()
            .position(|folder| folder.join(".git").exists())
            .unwrap_or(0);
        let mut folders: Vec<_> = cwd.ancestors().take(depth + 1).collect();
        folders.reverse();
        let mut known = self.merged_table();
        merge(&mut known, &overrides.table);
        let level = |folder: &Path| trust_level(&known["projects"], folder);
        let of_root = level(folders[0]).or_else(|| level(&main_checkout(folders[0])?));
        for folder in folders {
            let layer = folder.join(".codex");
            if layer.is_dir() && !same_file::is_same_file(&layer, home).unwrap_or(false) {
                self.add(Origin::Project, layer.join("config.toml"));
                if level(folder).or(of_root) != Some("trusted") {
                    self.untrusted.extend(self.all.pop());
                }
            }
        }
    }

    /// A JSON or TOML file, or null if there is none.
    pub(super) fn read_file(&mut self, path: &Path) -> Value {
        if !path.is_file() {
            return Value::Null;
        }
        self.changed_at = self.changed_at.max(time::modified(path));
        let is_json = path
            .extension()
            .is_some_and(|extension| extension == "json");
        let parsed = fs::read_to_string(path).ok().and_then(|text| {
            if is_json {
                serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()
            } else {
                toml::from_str(&text).ok()
            }
        });
        parsed.unwrap_or_else(|| {
            self.note_unreadable(path);
            Value::Null
        })
    }

    /// A parser's own message is left out, as it quotes the file, which may hold keys.
    pub(super) fn note_unreadable(&mut self, path: &Path) {
        self.problems.push(say!(
            "{} could not be read, so its hooks and servers are unknown.",
            Private(path.display())
        ));
    }

    fn merged_table(&self) -> Value {
        let mut merged = Value::Object(serde_json::Map::new());
        for layer in &self.all {
            merge(&mut merged, &layer.table);
        }
        merged
    }

    /// The keys of all layers together.
    pub(super) fn merged<T: DeserializeOwned + Default>(&mut self) -> T {
        serde_json::from_value(self.merged_table()).unwrap_or_else(|_| {
            self.problems.push(say!("A key of config.toml has a value of the wrong type, so its hooks and servers are unknown."));
            T::default()
        })
    }

    /// The folders that the layers lie in, each once.
    pub(super) fn folders(&self) -> Vec<(Origin, PathBuf)> {
        let of_files = self.all.iter().filter(|layer| {
            layer.origin != Origin::CommandLine && layer.path.ends_with("config.toml")
        });
        of_files
            .filter_map(|layer| Some((layer.origin, layer.path.parent()?.to_owned())))
            .collect()
    }

    /// Whether a project's own files are among the layers.
    pub fn has_trusted_project(&self) -> bool {
        self.all.iter().any(|layer| layer.origin == Origin::Project)
    }

    pub fn has_untrusted_project(&self) -> bool {
        !self.untrusted.is_empty()
    }

    /// The names of the MCP servers in whose start the project has a say, be it trusted or not.
    pub fn servers_of_project(&self) -> Vec<&str> {
        const STARTING: [&str; 4] = ["command", "args", "env", "cwd"];
        let of_project = self
            .all
            .iter()
            .chain(&self.untrusted)
            .filter(|layer| layer.origin == Origin::Project);
        let servers = of_project
            .filter_map(|layer| layer.table["mcp_servers"].as_object())
            .flatten();
        let started = servers.filter(|(_, keys)| STARTING.iter().any(|key| !keys[key].is_null()));
        started.map(|(name, _)| name.as_str()).collect()
    }
}

/// Lays `over` over `base`. Tables merge, and any other value replaces what was there.
pub(super) fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over.iter().filter(|(_, value)| !value.is_null()) {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over.clone(),
    }
}

/// What `[projects]` says of a folder.
fn trust_level<'a>(projects: &'a Value, folder: &Path) -> Option<&'a str> {
    let real = dunce::canonicalize(folder).ok()?;
    let names_it = |key: &str| {
        let key = dunce::simplified(Path::new(key));
        [folder, &real].iter().any(|path| {
            key == *path || (os::IS_WINDOWS && key.as_os_str().eq_ignore_ascii_case(path))
        })
    };
    let (_, project) = projects
        .as_object()?
        .iter()
        .find(|(key, _)| names_it(key))?;
    project["trust_level"].as_str()
}

/// The checkout that a linked git worktree belongs to, whose trust it shares.
fn main_checkout(root: &Path) -> Option<PathBuf> {
    let link = Some(root.join(".git")).filter(|link| link.is_file())?;
    let target = root.join(
        fs::read_to_string(link)
            .ok()?
            .strip_prefix("gitdir:")?
            .trim(),
    );
    let checkout = target
        .ancestors()
        .find(|folder| folder.ends_with(".git"))?
        .parent()?;
    util::path::is_local_folder(checkout).then(|| checkout.to_owned())
}
