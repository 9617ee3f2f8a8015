//! Claude Code: its transcripts, home, settings, processes, arguments and remedies.

mod home;
mod live;
pub mod print;
mod remedies;
mod settings;
mod transcript;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Agent, Claims, FileName, SkeletonWriter};
use crate::contract::{AgentId, SessionInfo};
use crate::diagnosis::{AgentKnowledge, Remedy, Situation};
use crate::model::{Client, Config, Header, Invocation, Presence, Requests, Role, Settings};
use crate::os::Process;
use crate::util::sentence::Sentence;
use crate::util::shell::program_name;
use crate::util::time::Time;

/// Claude Code.
#[derive(Debug)]
pub struct Claude;

impl AgentKnowledge for Claude {
    fn id(&self) -> AgentId {
        AgentId::Claude
    }

    fn writes_outputs_in_call_order(&self) -> bool {
        false
    }

    fn ends_turns_unwritten(&self) -> bool {
        true
    }

    fn writes_prompts_late(&self) -> bool {
        true
    }

    fn marks_commands_by_root(&self) -> bool {
        true
    }

    fn is_command_shell(&self, process: &Process) -> bool {
        live::is_command_shell(process)
    }

    fn role_of(&self, settings: &Settings) -> Option<Role> {
        let mode = &settings.approval_policy.as_ref()?.name;
        [Role::Builder, Role::Reviewer]
            .into_iter()
            .find(|role| print::mode_of(*role) == mode)
    }

    fn remedy(&self, remedy: Remedy, situation: &Situation<'_>) -> Option<Sentence> {
        remedies::word(remedy, situation)
    }

    fn no_hooks_option(&self) -> &'static str {
        r#"--settings '{"disableAllHooks":true}'"#
    }

    fn hook_names<'a>(&self, invocation: &'a Invocation) -> Vec<&'a str> {
        vec![&invocation.tool]
    }

    fn session_of<'a>(&self, process: &'a Process) -> Option<&'a str> {
        live::session_of(process)
    }

    fn is_helper(&self, process: &Process) -> bool {
        matches!(
            program_name(&process.name),
            "git" | "rg" | "caffeinate" | "conhost"
        )
    }

    fn client_of(&self, process: &Process) -> Option<Client> {
        live::client_of(process)
    }
}

impl Agent for Claude {
    fn home(&self, given: Option<PathBuf>) -> Result<PathBuf> {
        home::RULE.find(given)
    }

    fn home_variable(&self) -> &'static str {
        home::RULE.variable
    }

    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        home::log_folders(home)
    }

    fn recent_folders(&self, home: &Path, cwd: &Path, _: Time) -> Vec<PathBuf> {
        home::project_folders(home, cwd)
    }

    fn folders_of_children(&self, log: &Path, _: Time) -> Vec<PathBuf> {
        Vec::from_iter(
            Some(log.with_extension("").join("subagents")).filter(|folder| folder.is_dir()),
        )
    }

    fn claims(&self) -> Option<Claims> {
        Some(live::claims)
    }

    fn presence(&self, home: &Path, session: &Header) -> Option<Presence> {
        live::presence(home, session)
    }

    fn home_of_log<'a>(&self, file: &'a Path) -> Option<&'a Path> {
        home::of_transcript(file)
    }

    fn read_name<'a>(&self, file: &'a Path) -> Option<FileName<'a>> {
        home::read_name(file)
    }

    fn owns_file(&self, file: &Path) -> bool {
        home::is_own(file)
    }

    fn home_owns_file(&self, home: &Path, file: &Path) -> bool {
        home::belongs_to(home, file)
    }

    fn titles(&self, _: &Path) -> HashMap<String, String> {
        HashMap::new()
    }

    fn no_sessions_hint(&self) -> &'static str {
        "Set CLAUDE_CONFIG_DIR, or name a file: in a home, only *.jsonl under projects is looked for.\nSome hangs leave no \
         file: a stdin that is never closed, a hook or an MCP server at the start, and any run with \
         --no-session-persistence. `hangpoint run` catches those."
    }

    fn config(&self, home: &Path, cwd: Option<&Path>, arguments: &[String]) -> Config {
        settings::load(home, cwd, arguments)
    }

    fn requests(&self, _: &Path, _: &str, _: Time) -> Option<Requests> {
        None
    }

    fn skeleton_writer(&self) -> Box<dyn SkeletonWriter> {
        Box::<transcript::skeleton::TranscriptSkeleton>::default()
    }

    fn is_own_process(&self, process: &Process) -> bool {
        live::is_claude(process)
    }

    fn opens_old_sessions(&self, _: &Process) -> bool {
        true
    }

    fn keeps_no_log(&self, process: &Process) -> bool {
        process
            .arguments
            .iter()
            .any(|word| word == "--no-session-persistence")
    }

    fn home_of_process(&self, process: &Process) -> Option<PathBuf> {
        home::RULE.of_process(process)
    }

    fn unlogged_session(&self, started_at: Time, cwd: Option<&Path>) -> SessionInfo {
        SessionInfo {
            agent: AgentId::Claude,
            originator: Some("sdk-cli".to_owned()),
            cwd: cwd.map(|cwd| cwd.display().to_string()),
            started_at: Some(started_at),
            ..SessionInfo::default()
        }
    }
}
