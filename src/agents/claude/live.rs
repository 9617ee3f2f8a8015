//! Telling Claude Code's processes, and which session each works on. It keeps no transcript open.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::home;
use crate::model::{Busy, Client, Header, Presence};
use crate::os::Process;
use crate::util::shell::program_name;
use crate::util::time::Time;
use crate::util::uuid::is_uuid;

/// The subcommands that serve no session.
const CHORES: [&str; 12] = [
    "agents",
    "auth",
    "config",
    "doctor",
    "install",
    "mcp",
    "plugin",
    "setup-token",
    "update",
    "--version",
    "-v",
    "--help",
];
/// A status file is written within this time of its process's start.
const SLOWEST_START: Duration = Duration::from_secs(120);

/// `sessions/<pid>.json`. It outlives a process that is killed. The `.key` file beside it is never read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StatusFile {
    pid: u32,
    session_id: String,
    cwd: PathBuf,
    started_at: u64,
    status: Option<String>,
    status_updated_at: Option<u64>,
    updated_at: Option<u64>,
}

pub fn is_claude(process: &Process) -> bool {
    // Its own installer names the program by its version.
    let name = process.name.trim_end_matches(".exe");
    program_name(name).eq_ignore_ascii_case("claude") || name.parse::<semver::Version>().is_ok()
}

pub fn client_of(process: &Process) -> Option<Client> {
    let has = |words: &[&str]| {
        process
            .arguments
            .iter()
            .any(|own| words.contains(&own.split('=').next().unwrap_or(own)))
    };
    match process.arguments.get(1) {
        Some(word) if CHORES.contains(&word.as_str()) => None,
        _ if has(&["--input-format"]) && !has(&["text", "--input-format=text"]) => {
            Some(Client::Application)
        }
        _ if has(&["-p", "--print"]) => Some(Client::Headless),
        _ => Some(Client::Terminal),
    }
}

/// Whether a process is the shell that Claude Code runs a command in.
pub fn is_command_shell(process: &Process) -> bool {
    process
        .arguments
        .iter()
        .any(|word| word.contains("eval ") && word.contains("pwd -P"))
}

/// The session whose command a process is. Hooks and MCP servers get that id too, and the project's folder besides.
pub fn session_of(process: &Process) -> Option<&str> {
    let is_a_command =
        process.variable("CLAUDE_PROJECT_DIR").is_none() || is_command_shell(process);
    process
        .variable("CLAUDE_CODE_SESSION_ID")
        .filter(|_| is_a_command)
}

fn status_files(home: &Path) -> impl Iterator<Item = StatusFile> {
    let entries = fs::read_dir(home.join("sessions"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let files = entries
        .filter(|path| path.extension().is_some_and(|ending| ending == "json") && path.is_file());
    files.filter_map(|path| serde_json::from_slice(&fs::read(path).ok()?).ok())
}

fn time_of(unix_millis: u64) -> Time {
    Time::from_unix_seconds(0) + Duration::from_millis(unix_millis)
}

/// What the latest status file of a session, or of a sub-agent's parent, says.
pub fn presence(home: &Path, session: &Header) -> Option<Presence> {
    let id = session.parent.as_ref().or(session.id.as_ref())?;
    let file = status_files(home)
        .filter(|file| file.session_id == *id)
        .max_by_key(|file| file.started_at)?;
    let state = match file.status.as_deref()? {
        "waiting" => Busy::Asking,
        "busy" if session.parent.is_none() => Busy::WithATurn,
        "idle" | "shell" if session.parent.is_none() => Busy::Idle,
        _ => return None,
    };
    Some(Presence {
        state,
        since: time_of(file.status_updated_at.or(file.updated_at)?),
    })
}

/// The transcript of each of these processes, which all use `home`.
pub fn claims(home: &Path, processes: &[Process]) -> Vec<(u32, PathBuf)> {
    let files: Vec<_> = status_files(home).collect();
    let mut claims = Vec::new();
    let mut unlisted = Vec::new();
    for process in processes
        .iter()
        .filter(|process| client_of(process).is_some())
    {
        // An id is used again, so the file has to be as old as the process.
        let is_its = |file: &&StatusFile| {
            let written = time_of(file.started_at);
            file.pid == process.pid
                && process.started <= written + Duration::from_secs(2)
                && written.since(process.started) < SLOWEST_START
        };
        match files.iter().find(is_its) {
            Some(file) => claims.extend(transcript_of(home, file).map(|path| (process.pid, path))),
            None => unlisted.push(process),
        }
    }
    // The versions that have no status file write their name over their arguments.
    unlisted.retain(|process| process.arguments.len() < 2 || files.is_empty());
    unlisted.sort_by_key(|process| Reverse(process.started));
    for process in unlisted {
        let mut written = written_since(home, process);
        written.retain(|(_, path)| claims.iter().all(|(_, claimed)| claimed != path));
        claims.extend(
            written
                .into_iter()
                .max()
                .map(|(_, path)| (process.pid, path)),
        );
    }
    claims
}

fn transcript_of(home: &Path, file: &StatusFile) -> Option<PathBuf> {
    let name = format!("{}.jsonl", Some(&file.session_id).filter(|id| is_uuid(id))?);
    // A session that is resumed from another folder stays in its own.
    let others = home::log_folders(home)
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let folders = home::project_folders(home, &file.cwd)
        .into_iter()
        .chain(others);
    folders
        .map(|folder| folder.join(&name))
        .find(|path| path.is_file())
}

/// The sessions of a process's folder that were written since it began. Those that were also begun
/// since then sort last, and within each kind the latest.
fn written_since(home: &Path, process: &Process) -> Vec<((bool, Time), PathBuf)> {
    let folders = process
        .cwd
        .iter()
        .flat_map(|cwd| home::project_folders(home, cwd));
    let entries = folders.flat_map(fs::read_dir).flatten().flatten();
    let sessions = entries
        .filter(|entry| home::read_name(&entry.path()).is_some_and(|name| !name.may_be_a_child));
    let written = sessions.filter_map(|entry| {
        let metadata = entry
            .metadata()
            .ok()
            .filter(|metadata| metadata.len() > 0)?;
        let modified = Time::from(metadata.modified().ok()?);
        let is_new = metadata
            .created()
            .is_ok_and(|created| Time::from(created) >= process.started);
        (modified >= process.started).then(|| ((is_new, modified), entry.path()))
    });
    written.collect()
}
