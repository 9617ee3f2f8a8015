//! Telling what each branch of a live agent's process tree is.

use std::time::Duration;

use crate::contract::ProcessInfo;
use crate::diagnosis::{AgentKnowledge, Evidence, Live};
use crate::model::{Config, Hook, Server};
use crate::os::{self, Process};
use crate::util::shell;
use crate::util::time::Time;

/// A child of the agent, or an orphan, with all below it.
pub struct Branch<'a> {
    /// The root first, and each process after its parent.
    pub members: Vec<&'a Process>,
    pub owner: Owner<'a>,
    /// Whether its root has lost its parent.
    pub is_orphan: bool,
}

/// Whose a branch is.
pub enum Owner<'a> {
    /// A command of this session: the agent gives those its thread's id in their environment.
    Command,
    /// The configured hooks whose command line fits.
    Hook(Vec<&'a Hook>),
    Server(&'a Server),
    /// Another session's command, or a helper of the agent's own.
    Unrelated,
    Unknown,
}

impl Live {
    pub fn branches<'a>(&'a self, thread: Option<&str>, evidence: &'a Evidence) -> Vec<Branch<'a>> {
        let branch = |root: &'a Process| {
            let members = os::with_descendants(root, &self.others);
            Branch {
                owner: self.owner(&members, thread, evidence.agent, evidence.config.as_deref()),
                members,
                is_orphan: root.parent != Some(self.agent.pid),
            }
        };
        self.roots().map(branch).collect()
    }

    fn owner<'a>(
        &self,
        members: &[&Process],
        thread: Option<&str>,
        agent: &dyn AgentKnowledge,
        config: Option<&'a Config>,
    ) -> Owner<'a> {
        let root = members[0];
        // Some systems hide the environment of their own programs, and so that of a command's shell.
        match members
            .iter()
            .find(|member| member.environment.is_some())
            .and_then(|member| agent.session_of(member))
        {
            Some(id) if Some(id) == thread => return Owner::Command,
            Some(id) if Some(id) != agent.session_of(&self.agent) => {
                return Owner::Unrelated;
            }
            _ => {}
        }
        if agent.is_command_shell(root) {
            return Owner::Command;
        }
        let fits = |command: &Option<String>| {
            command
                .as_deref()
                .is_some_and(|command| runs(root, command))
        };
        let hooks: Vec<_> = config
            .iter()
            .flat_map(|config| &config.hooks)
            .filter(|hook| hook.server.is_none() && fits(&hook.command))
            .collect();
        match config
            .iter()
            .flat_map(|config| &config.servers)
            .find(|server| fits(&server.command))
        {
            Some(server) => Owner::Server(server),
            None if !hooks.is_empty() => Owner::Hook(hooks),
            None if agent.is_helper(root) => Owner::Unrelated,
            None => Owner::Unknown,
        }
    }
}

impl Branch<'_> {
    pub fn root(&self) -> &Process {
        self.members[0]
    }

    /// Whether it began no more than `slack` before `time`. A record is stamped a moment after its event.
    pub fn began_after(&self, time: Option<Time>, slack: Duration) -> bool {
        time.is_some_and(|time| self.root().started + os::START_TIME_GRAIN + slack >= time)
    }

    pub fn hides_its_environment(&self) -> bool {
        self.members
            .iter()
            .all(|process| process.environment.is_none())
    }

    pub fn runs(&self, script: &str) -> bool {
        self.members.iter().any(|process| runs(process, script))
    }

    pub fn processes(&self) -> Vec<Process> {
        self.members.iter().copied().cloned().collect()
    }

    pub fn describe(&self, now: Time) -> Vec<ProcessInfo> {
        self.members
            .iter()
            .take(super::MOST_LISTED)
            .map(|process| ProcessInfo::of(process, now))
            .collect()
    }
}

/// Whether a process is the shell that was given `script`, or what that shell has become: it
/// expands the words of its last command and replaces itself with that.
fn runs(process: &Process, script: &str) -> bool {
    let script = script.trim();
    if !script.is_empty()
        && process
            .arguments
            .iter()
            .skip(1)
            .any(|argument| argument.ends_with(script))
    {
        return true;
    }
    let present: Vec<&str> = process
        .arguments
        .iter()
        .flat_map(|argument| argument.split_whitespace())
        .map(shell::program_name)
        .collect();
    let Some(words) = shell::commands(script).last() else {
        return false;
    };
    let plain = words
        .into_iter()
        .take_while(|word| !word.contains(['<', '>']))
        .map(shell::program_name);
    let (expanded, wanted): (Vec<_>, Vec<_>) = plain
        .filter(|word| *word != "exec")
        .partition(|word| word.contains(['$', '%', '*', '`']));
    // Of `python3 "$SCRIPT"` only the interpreter is known, and that could be anything's.
    wanted.len() > usize::from(!expanded.is_empty())
        && wanted.iter().all(|word| present.contains(word))
}
