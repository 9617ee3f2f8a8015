//! The installed program: its home, launcher, version, roles, configuration and processes.

pub mod arguments;
pub mod config;
pub mod console;
pub mod debug_log;
pub mod program;
mod role;
pub mod rules;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
pub use role::Role;

use crate::os::Process;
use crate::util::shell::program_name;

/// `CODEX_HOME`, where an empty one counts as unset, or else `~/.codex`.
pub fn home(given: Option<PathBuf>) -> Result<PathBuf> {
    let set = given.or_else(|| {
        env::var_os("CODEX_HOME")
            .filter(|home| !home.is_empty())
            .map(PathBuf::from)
    });
    let home = set
        .or_else(|| Some(env::home_dir()?.join(".codex")))
        .context("cannot find the home folder. Set CODEX_HOME")?;
    Ok(dunce::simplified(&std::path::absolute(home)?).to_owned())
}

/// Makes a launched Codex use `home`, whatever folder it starts in.
pub fn set_home(command: &mut Command, home: &Path) {
    // Codex creates its default home, and refuses a `CODEX_HOME` that does not exist.
    match env::home_dir().is_some_and(|user| user.join(".codex") == home) && !home.exists() {
        true => command.env_remove("CODEX_HOME"),
        false => command.env("CODEX_HOME", home),
    };
}

/// The home that a running Codex uses, where its environment can be read.
pub fn home_of(process: &Process) -> Option<PathBuf> {
    let variable = |name| {
        process
            .variable(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let default = || {
        Some(
            variable("USERPROFILE")
                .or_else(|| variable("HOME"))?
                .join(".codex"),
        )
    };
    Some(
        process
            .cwd
            .clone()
            .unwrap_or_default()
            .join(variable("CODEX_HOME").or_else(default)?),
    )
}

/// Whether a process is Codex itself, and not its npm launcher or one of its helpers.
pub fn is_codex(process: &Process) -> bool {
    program_name(&process.name)
        .get(..5)
        .is_some_and(|start| start.eq_ignore_ascii_case("codex"))
        && !is_helper(process)
        && !["-linux-san", "-command-r", "-windows-s"]
            .iter()
            .any(|sandbox| process.name.contains(sandbox))
}

/// Whether it is one that Codex runs for its own purposes.
pub fn is_helper(process: &Process) -> bool {
    // Linux cuts a process's name at 15 bytes.
    process.name.starts_with("codex-code-mode")
        || matches!(program_name(&process.name), "git" | "conhost")
}

pub fn is_exec(process: &Process) -> bool {
    process
        .arguments
        .iter()
        .skip(1)
        .any(|word| matches!(word.as_str(), "exec" | "e"))
}

/// Whether a Codex may hold sessions open that an earlier process wrote.
pub fn opens_old_sessions(process: &Process) -> bool {
    let arguments = process.arguments.get(1..).unwrap_or_default();
    arguments
        .iter()
        .any(|word| matches!(word.as_str(), "resume" | "app-server" | "mcp-server"))
        || arguments.first().is_none_or(|word| word.starts_with('-')) && !is_exec(process)
}

/// The session whose command a process is. Hooks and MCP servers are not given this variable.
pub fn thread_of(process: &Process) -> Option<&str> {
    process.variable("CODEX_THREAD_ID")
}
