//! The OpenAI Codex CLI: its rollouts, home, configuration, processes, arguments and remedies.

pub mod config;
mod debug_log;
pub mod exec;
pub mod home;
mod own_files;
mod processes;
mod remedies;
pub mod rollout;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Agent, Claims, FileName, SkeletonWriter};
use crate::contract::{AgentId, SessionInfo};
use crate::diagnosis::{AgentKnowledge, Remedy, Situation};
use crate::model::{
    Action, ApprovalPolicy, Client, Config, Header, Invocation, Presence, Requests, Role, Sandbox,
    Settings,
};
use crate::os::Process;
use crate::util::sentence::Sentence;
use crate::util::time::Time;

/// The OpenAI Codex CLI.
#[derive(Debug)]
pub struct Codex;

impl AgentKnowledge for Codex {
    fn id(&self) -> AgentId {
        AgentId::Codex
    }

    fn writes_outputs_in_call_order(&self) -> bool {
        true
    }

    fn ends_turns_unwritten(&self) -> bool {
        false
    }

    fn writes_prompts_late(&self) -> bool {
        false
    }

    fn marks_commands_by_root(&self) -> bool {
        false
    }

    fn is_command_shell(&self, _: &Process) -> bool {
        false
    }

    fn role_of(&self, settings: &Settings) -> Option<Role> {
        match settings.sandbox() {
            // Under that policy, whatever writes needs an approval.
            _ if settings.approval_policy() == Some(ApprovalPolicy::Always)
                || settings.spares_its_folder =>
            {
                None
            }
            Some(Sandbox::FullAccess) => Some(Role::Builder),
            Some(Sandbox::WorkspaceWrite) => Some(Role::Editor),
            Some(Sandbox::ReadOnly) | None => Some(Role::Reviewer),
            Some(Sandbox::Other) => None,
        }
    }

    fn remedy(&self, remedy: Remedy, situation: &Situation<'_>) -> Option<Sentence> {
        remedies::word(remedy, situation)
    }

    fn no_hooks_option(&self) -> &'static str {
        "--disable hooks"
    }

    fn hook_names<'a>(&self, invocation: &'a Invocation) -> Vec<&'a str> {
        match invocation.action {
            Action::Command { .. } | Action::Poll { .. } => vec![&invocation.tool, "Bash"],
            Action::Patch => vec![&invocation.tool, "Edit", "Write"],
            _ => vec![&invocation.tool],
        }
    }

    fn session_of<'a>(&self, process: &'a Process) -> Option<&'a str> {
        processes::thread_of(process)
    }

    fn is_helper(&self, process: &Process) -> bool {
        processes::is_helper(process)
    }

    fn client_of(&self, process: &Process) -> Option<Client> {
        processes::client_of(process)
    }
}

impl Agent for Codex {
    fn home(&self, given: Option<PathBuf>) -> Result<PathBuf> {
        home::RULE.find(given)
    }

    fn home_variable(&self) -> &'static str {
        home::VARIABLE
    }

    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        home::log_folders(home)
    }

    fn recent_folders(&self, home: &Path, _: &Path, now: Time) -> Vec<PathBuf> {
        home::recent_folders(home, now)
    }

    fn folders_of_children(&self, log: &Path, now: Time) -> Vec<PathBuf> {
        home::of_rollout(log)
            .map(|home| home::recent_folders(home, now))
            .unwrap_or_default()
    }

    fn claims(&self) -> Option<Claims> {
        None
    }

    fn presence(&self, _: &Path, _: &Header) -> Option<Presence> {
        None
    }

    fn home_of_log<'a>(&self, file: &'a Path) -> Option<&'a Path> {
        home::of_rollout(file)
    }

    fn read_name<'a>(&self, file: &'a Path) -> Option<FileName<'a>> {
        home::read_name(file)
    }

    fn owns_file(&self, file: &Path) -> bool {
        own_files::is_own(file)
    }

    fn home_owns_file(&self, home: &Path, file: &Path) -> bool {
        own_files::belongs_to(home, file)
    }

    fn titles(&self, home: &Path) -> HashMap<String, String> {
        home::titles(home)
    }

    fn no_sessions_hint(&self) -> &'static str {
        "Set CODEX_HOME, or name a file: only *.jsonl and *.jsonl.zst are looked for, and in a home only in \
         sessions and archived_sessions.\nSome hangs leave no file: a stdin that is never closed, a required \
         MCP server that never starts, and any run with --ephemeral. `hangpoint run` catches those."
    }

    fn config(&self, home: &Path, cwd: Option<&Path>, arguments: &[String]) -> Config {
        config::load(home, cwd, arguments)
    }

    fn requests(&self, home: &Path, session: &str, since: Time) -> Option<Requests> {
        debug_log::requests(home, session, since)
    }

    fn skeleton_writer(&self) -> Box<dyn SkeletonWriter> {
        Box::<rollout::skeleton::RolloutSkeleton>::default()
    }

    fn is_own_process(&self, process: &Process) -> bool {
        processes::is_codex(process)
    }

    fn opens_old_sessions(&self, process: &Process) -> bool {
        processes::opens_old_sessions(process)
    }

    fn keeps_no_log(&self, process: &Process) -> bool {
        processes::keeps_no_rollout(process)
    }

    fn home_of_process(&self, process: &Process) -> Option<PathBuf> {
        home::RULE.of_process(process)
    }

    fn unlogged_session(&self, started_at: Time, cwd: Option<&Path>) -> SessionInfo {
        SessionInfo {
            originator: Some("codex_exec".to_owned()),
            cwd: cwd.map(|cwd| cwd.display().to_string()),
            started_at: Some(started_at),
            ..SessionInfo::default()
        }
    }
}
