//! Finding an agent's home, and naming it in a command.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Agent;
use crate::diagnosis::Situation;
use crate::os::{self, Process};

/// Where an agent keeps its files.
pub struct HomeRule {
    /// The variable that names the home. An empty one counts as unset.
    pub variable: &'static str,
    /// The name of the usual home, in the user's own.
    pub folder: &'static str,
}

impl HomeRule {
    /// The given home, or the one that the variable names, or else the usual one.
    pub fn find(&self, given: Option<PathBuf>) -> Result<PathBuf> {
        let of_variable = || {
            env::var_os(self.variable)
                .filter(|home| !home.is_empty())
                .map(PathBuf::from)
        };
        let home = given.or_else(of_variable).or_else(|| self.usual());
        let home =
            home.with_context(|| format!("cannot find the home folder. Set {}", self.variable))?;
        Ok(dunce::simplified(&std::path::absolute(home)?).to_owned())
    }

    pub fn usual(&self) -> Option<PathBuf> {
        Some(env::home_dir()?.join(self.folder))
    }

    /// The home that a process uses, where its environment can be read.
    pub fn of_process(&self, process: &Process) -> Option<PathBuf> {
        let variable = |name| {
            process
                .variable(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let usual = || {
            Some(
                variable("USERPROFILE")
                    .or_else(|| variable("HOME"))?
                    .join(self.folder),
            )
        };
        let home = variable(self.variable).or_else(usual)?;
        Some(process.cwd.clone().unwrap_or_default().join(home))
    }
}

/// The home of a session, unless that is the usual one or its path means nothing here.
pub fn unusual_home<'a>(agent: &dyn Agent, situation: &Situation<'a>) -> Option<&'a Path> {
    let session = situation.session;
    // That is so for a session of another system, as seen from WSL.
    if session.platform().is_some() && situation.is_on_windows() != os::IS_WINDOWS {
        return None;
    }
    let own = agent.home_of_log(Path::new(session.path.as_deref()?))?;
    let is_usual = agent
        .home(None)
        .is_ok_and(|usual| same_file::is_same_file(usual, own).unwrap_or(false));
    (!is_usual).then_some(own)
}

/// The option with which one of hangpoint's commands finds that home.
pub fn home_option(agent: &dyn Agent, situation: &Situation<'_>) -> Vec<String> {
    let option = |home: &Path| {
        vec![
            format!("--{}-home", agent.id().word()),
            home.display().to_string(),
        ]
    };
    unusual_home(agent, situation)
        .map(option)
        .unwrap_or_default()
}
