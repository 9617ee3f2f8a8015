//! Claude Code's home, and what the names and places of the files in it say.

use std::fs;
use std::path::{Path, PathBuf};

use crate::agents::FileName;
use crate::agents::homes::HomeRule;
use crate::jsonl;
use crate::util::uuid::is_uuid;

pub const RULE: HomeRule = HomeRule {
    variable: "CLAUDE_CONFIG_DIR",
    folder: ".claude",
};
const PROJECTS: &str = "projects";
/// A longer name of a project's folder is cut here, and gets a hash.
const LONGEST_NAME: usize = 200;

pub fn log_folders(home: &Path) -> Vec<PathBuf> {
    Vec::from_iter(Some(home.join(PROJECTS)).filter(|folder| folder.is_dir()))
}

/// The folders that may hold the transcripts of sessions that began in `cwd`.
pub fn project_folders(home: &Path, cwd: &Path) -> Vec<PathBuf> {
    let is_kept = |unit: &u16| u8::try_from(*unit).is_ok_and(|byte| byte.is_ascii_alphanumeric());
    let units = cwd.to_string_lossy().encode_utf16().collect::<Vec<_>>();
    let name: String = units
        .iter()
        .map(|unit| {
            if is_kept(unit) {
                char::from(*unit as u8)
            } else {
                '-'
            }
        })
        .collect();
    let projects = home.join(PROJECTS);
    if name.len() <= LONGEST_NAME {
        return Vec::from_iter(Some(projects.join(name)).filter(|folder| folder.is_dir()));
    }
    let entries = fs::read_dir(projects).into_iter().flatten().flatten();
    entries
        .filter(|entry| {
            entry
                .file_name()
                .to_string_lossy()
                .starts_with(&name[..LONGEST_NAME])
        })
        .map(|entry| entry.path())
        .collect()
}

/// The home of `projects/<folder>/<id>.jsonl`, or of a sub-agent's file below that.
pub fn of_transcript(file: &Path) -> Option<&Path> {
    let depth = if file.parent()?.ends_with("subagents") {
        4
    } else {
        2
    };
    file.ancestors()
        .nth(depth)
        .filter(|folder| folder.ends_with(PROJECTS))?
        .parent()
}

/// Reads `<session id>.jsonl` and `agent-<id>.jsonl`.
pub fn read_name(file: &Path) -> Option<FileName<'_>> {
    let stem = jsonl::stem(file)?;
    let child = stem.strip_prefix("agent-");
    Some(FileName {
        session_id: Some(child.or(Some(stem).filter(|stem| is_uuid(stem)))?),
        may_be_a_child: child.is_some(),
        ..FileName::default()
    })
}

/// Whether a file is Claude Code's, going by the folders around it.
pub fn is_own(file: &Path) -> bool {
    let is_a_home = |folder: &&Path| {
        folder.ends_with(RULE.folder)
            || (folder.join(PROJECTS).is_dir()
                && folder.join(".claude.json").is_file()
                && folder.join("shell-snapshots").is_dir())
    };
    file.ends_with(".claude.json")
        || file
            .ancestors()
            .skip(1)
            .find(is_a_home)
            .is_some_and(|home| belongs_to(home, file))
}

/// Whether a file belongs to this home. A worktree in it is a checkout, and a result or a report may
/// lie at its top.
pub fn belongs_to(home: &Path, file: &Path) -> bool {
    let Ok(rest) = file.strip_prefix(home) else {
        return false;
    };
    let name = rest.to_string_lossy();
    let is_read_by_it = ["settings", "CLAUDE", "keybindings", ".", "history"]
        .iter()
        .any(|start| name.starts_with(start));
    !rest.starts_with("worktrees") && (rest.components().count() > 1 || is_read_by_it)
}
