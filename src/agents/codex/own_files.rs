//! Telling which files are Codex's own, so that no output of hangpoint's takes their place.
//!
//! All paths here are absolute, and the files need not exist.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use super::home;

/// The system's layer of the configuration.
const SYSTEM_FOLDER: &str = "/etc/codex";
/// The folder of a home in which Codex keeps git worktrees. What they hold is the user's.
const WORKTREES: &str = "worktrees";
/// Files that Codex makes in its home, and whose names no other program is likely to use.
const MARKS: [&str; 3] = ["session_index.jsonl", "state_5.sqlite", "skills/.system"];
/// Pairs of files that are such a mark together.
const PAIRED_MARKS: [[&str; 2]; 2] = [
    ["auth.json", "history.jsonl"],
    ["installation_id", "skills"],
];
/// Parts of a `config.toml` that show it to be Codex's.
const CONFIG_MARKS: [&str; 7] = [
    "approval_policy",
    "sandbox_mode",
    "model_reasoning_effort",
    "model_provider",
    "[mcp_servers.",
    "[hooks.state",
    "trust_level",
];
/// What Codex reads or writes at the top of a home, by the end of its name.
const OWN_NAMES: [&str; 18] = [
    "agents.md",
    "agents.override.md",
    "auth.json",
    "config.json",
    "config.toml",
    "credentials.json",
    "history.jsonl",
    "hooks.json",
    "instructions.md",
    "models_cache.json",
    "-state.json",
    "version.json",
    ".sqlite",
    "agents",
    "prompts",
    "rules",
    "sessions",
    "skills",
];
/// The extensions of a result and a report, which users may keep at the top of a home.
const OUTPUT_EXTENSIONS: [&str; 2] = ["json", "md"];

/// Whether a file is Codex's in a folder that shows itself to be a home, or in a project's `.codex`.
pub fn is_own(file: &Path) -> bool {
    for folder in file.ancestors().skip(1) {
        let Some(top) = top_entry(folder, file) else {
            continue;
        };
        if (is_reserved(folder, file) && is_surely_a_home(folder))
            || (is_own_name(top) && may_be_a_home(folder))
        {
            return true;
        }
    }
    false
}

/// Whether a file is Codex's in this home, or is what one of the home's links leads to.
pub fn belongs_to(home: &Path, file: &Path) -> bool {
    let Ok(home) = dunce::canonicalize(home) else {
        return false;
    };
    if is_reserved(&home, file) {
        return true;
    }
    let entries = WalkDir::new(&home).min_depth(1).max_depth(2).into_iter();
    for entry in entries
        .filter_entry(|entry| entry.file_name() != WORKTREES)
        .flatten()
    {
        if entry.path_is_symlink()
            && let Ok(target) = dunce::canonicalize(entry.path())
        {
            // A deeper link to a folder is mostly a skill, whose author also works in that folder.
            let is_own_folder = entry.depth() == 1 && is_own_name(entry.file_name());
            if file == target || (is_own_folder && file.starts_with(target)) {
                return true;
            }
        }
    }
    false
}

/// Whether `home` keeps this path for Codex: all but a result or a report at its top.
fn is_reserved(home: &Path, file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    let may_be_an_output =
        file.parent() == Some(home) && OUTPUT_EXTENSIONS.iter().any(|ours| extension == *ours);
    top_entry(home, file).is_some_and(|top| is_own_name(top) || !may_be_an_output)
}

/// The entry of `home` that is `file` or holds it, unless the file lies in a worktree.
fn top_entry<'a>(home: &Path, file: &'a Path) -> Option<&'a OsStr> {
    let mut parts = file.strip_prefix(home).ok()?.iter();
    let top = parts.next()?;
    if top == WORKTREES && parts.count() > 1 {
        None
    } else {
        Some(top)
    }
}

fn is_own_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_lowercase();
    OWN_NAMES.iter().any(|own| name.ends_with(own))
}

fn is_surely_a_home(folder: &Path) -> bool {
    let holds = |name: &&str| folder.join(name).exists();
    let name = folder.file_name().unwrap_or_default();
    name.eq_ignore_ascii_case(".codex")
        || folder == SYSTEM_FOLDER
        || MARKS.iter().any(holds)
        || PAIRED_MARKS.iter().any(|pair| pair.iter().all(holds))
        || (holds(&"config.toml") && holds_a_rollout(folder))
}

/// Whether a folder is a home or holds a copy of a part of one, as a user's downloads may.
fn may_be_a_home(folder: &Path) -> bool {
    let holds_a_login = folder.join("auth.json").exists() && folder.join("config.toml").exists();
    holds_a_login
        || folder.join("rules/default.rules").exists()
        || holds_a_rollout(folder)
        || holds_codexs_config(folder)
}

fn holds_a_rollout(folder: &Path) -> bool {
    /// A rollout is among the first few files of a home's sessions.
    const MOST_ENTRIES: usize = 200;
    home::log_folders(folder).iter().any(|logs| {
        let entries = WalkDir::new(logs).max_depth(4).into_iter().flatten();
        entries
            .take(MOST_ENTRIES)
            .any(|entry| home::read_name(entry.path()).is_some())
    })
}

fn holds_codexs_config(folder: &Path) -> bool {
    let path = folder.join("config.toml");
    // Reading a pipe could block.
    if !path.is_file() {
        return false;
    }
    let text = fs::read_to_string(path).unwrap_or_default();
    CONFIG_MARKS.iter().any(|mark| text.contains(mark))
}
