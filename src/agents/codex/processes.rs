//! Telling Codex's processes, and what they were started for.

use crate::model::Client;
use crate::os::Process;
use crate::util::shell::program_name;

/// Whether a process is Codex itself, and not its npm launcher or one of its helpers.
/// What the names of the sandboxes' helpers hold. Linux cuts a process's name at 15 bytes.
const SANDBOXES: [&str; 3] = ["-linux-san", "-command-r", "-windows-s"];

pub fn is_codex(process: &Process) -> bool {
    program_name(&process.name)
        .get(..5)
        .is_some_and(|start| start.eq_ignore_ascii_case("codex"))
        && !is_helper(process)
        && !SANDBOXES
            .iter()
            .any(|sandbox| process.name.contains(sandbox))
}

/// Whether Codex runs a process for purposes of its own.
pub fn is_helper(process: &Process) -> bool {
    process.name.starts_with("codex-code-mode")
        || matches!(program_name(&process.name), "git" | "conhost")
}

fn has_argument(process: &Process, words: &[&str]) -> bool {
    process
        .arguments
        .iter()
        .skip(1)
        .any(|argument| words.contains(&argument.as_str()))
}

/// The subcommands that serve no session.
const CHORES: [&str; 14] = [
    "login",
    "logout",
    "mcp",
    "plugin",
    "completion",
    "update",
    "doctor",
    "sandbox",
    "debug",
    "apply",
    "cloud",
    "features",
    "help",
    "exec-server",
];

pub fn client_of(process: &Process) -> Option<Client> {
    // A sandbox's helper may be Codex's own program, which only its first argument tells.
    let called = process
        .arguments
        .first()
        .map_or("", |path| program_name(path));
    match process.arguments.get(1).map(String::as_str) {
        _ if SANDBOXES.iter().any(|sandbox| called.contains(sandbox)) => None,
        Some("--version" | "-V") => None,
        Some(word) if CHORES.contains(&word) || word.starts_with("--codex-run-as") => None,
        _ if has_argument(process, &["exec", "e", "review"]) => Some(Client::Headless),
        _ if has_argument(process, &["app-server", "mcp-server"]) => Some(Client::Application),
        _ => Some(Client::Terminal),
    }
}

pub fn opens_old_sessions(process: &Process) -> bool {
    match client_of(process) {
        Some(Client::Headless) => has_argument(process, &["resume"]),
        client => client.is_some(),
    }
}

pub fn keeps_no_rollout(process: &Process) -> bool {
    has_argument(
        process,
        &["--ephemeral", "--help", "-h", "--cloud", "--remote"],
    )
}

/// The session whose command a process is. Hooks and MCP servers are not given this variable.
pub fn thread_of(process: &Process) -> Option<&str> {
    process.variable("CODEX_THREAD_ID")
}
