//! Codex's home, and what the names and places of the files in it say.

use std::collections::HashMap;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::agents::FileName;
use crate::agents::homes::HomeRule;
use crate::jsonl;
use crate::util::json::Json;
use crate::util::time::Time;
use crate::util::uuid::is_uuid;

pub const VARIABLE: &str = "CODEX_HOME";
/// The folders of a home that hold rollouts.
const FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];

pub const RULE: HomeRule = HomeRule {
    variable: VARIABLE,
    folder: ".codex",
};

/// The value of [`VARIABLE`] that makes a launched Codex use `home`, whatever folder it starts in.
pub fn value_for(home: &Path) -> Option<OsString> {
    // Codex creates its default home, and refuses a `CODEX_HOME` that does not exist.
    let is_to_be_created = RULE.usual().is_some_and(|default| default == home) && !home.exists();
    (!is_to_be_created).then(|| home.into())
}

pub fn log_folders(home: &Path) -> Vec<PathBuf> {
    FOLDERS
        .iter()
        .map(|name| home.join(name))
        .filter(|path| path.is_dir())
        .collect()
}

/// The folders of yesterday, today and tomorrow. They go by local time, in any zone.
pub fn recent_folders(home: &Path, now: Time) -> Vec<PathBuf> {
    let day = Duration::from_secs(24 * 3600);
    let folder_of = |time: Time| {
        let mut folder = home.join(FOLDERS[0]);
        folder.extend(["%Y", "%m", "%d"].map(|part| time.utc().format(part).to_string()));
        folder
    };
    [now - day, now, now + day]
        .map(folder_of)
        .into_iter()
        .filter(|folder| folder.is_dir())
        .collect()
}

pub fn of_rollout(file: &Path) -> Option<&Path> {
    let is_log_folder = |folder: &&Path| FOLDERS.iter().any(|name| folder.ends_with(name));
    file.ancestors()
        .skip(1)
        .take(4)
        .find(is_log_folder)?
        .parent()
}

/// Reads `rollout-<local time>-<thread>[_<rollout>].jsonl`.
pub fn read_name(file: &Path) -> Option<FileName<'_>> {
    let rest = jsonl::stem(file)?.strip_prefix("rollout-")?;
    let Some((time, rest)) = rest.split_at_checked("2027-01-02T09-35-43".len()) else {
        return Some(FileName {
            may_be_a_child: true,
            ..FileName::default()
        });
    };
    let session_id = rest.get(1..37).filter(|id| is_uuid(id));
    let is_continuation = session_id.is_some() && rest[37..].starts_with('_');
    Some(FileName {
        session_id,
        may_be_a_child: true,
        is_continuation,
        local_time: Some(time),
    })
}

/// The names of the home's threads. Each renaming adds a line to the index, and the last one holds.
pub fn titles(home: &Path) -> HashMap<String, String> {
    let index = Some(home.join("session_index.jsonl")).filter(|path| path.is_file());
    let bytes = index
        .and_then(|path| std::fs::read(path).ok())
        .unwrap_or_default();
    let entries = bytes.split(|byte| *byte == b'\n').filter_map(|line| {
        let [id, name] = Json::new(line).pick(["id", "thread_name"]);
        Some((id.string()?, name.string()?))
    });
    entries.collect()
}
