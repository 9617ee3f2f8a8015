//! Which agent a command means, and where that one's home is.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, ValueHint};

use super::options::Judging;
use crate::agents::claude::Claude;
use crate::agents::codex::Codex;
use crate::agents::{self, Agent};
use crate::contract::AgentId;
use crate::inspect::board::Board;
use crate::inspect::{Catalog, Inspector, Target, recognise};

/// A value of `--agent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Named {
    Codex,
    Claude,
    /// Both, for the commands that take many sessions
    All,
}

#[derive(Args, Debug)]
pub struct Homes {
    /// Which agent. A file is told by its content
    #[arg(long)]
    agent: Option<Named>,
    /// Codex's home [default: $CODEX_HOME, or else ~/.codex]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    codex_home: Option<PathBuf>,
    /// Claude Code's home [default: $CLAUDE_CONFIG_DIR, or else ~/.claude]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    claude_home: Option<PathBuf>,
}

impl Homes {
    /// The home that an option names for this agent.
    pub fn given(&self, agent: &dyn Agent) -> Option<&Path> {
        match agent.id() {
            AgentId::Codex => self.codex_home.as_deref(),
            AgentId::Claude => self.claude_home.as_deref(),
        }
    }

    pub fn of(&self, agent: &dyn Agent) -> Result<PathBuf> {
        agent.home(self.given(agent).map(Path::to_owned))
    }

    /// The agents that the options name, by `--agent` or else by a home.
    pub fn named(&self) -> Vec<&'static dyn Agent> {
        match self.agent {
            Some(Named::Codex) => vec![&Codex],
            Some(Named::Claude) => vec![&Claude],
            Some(Named::All) => agents::ALL.to_vec(),
            None => agents::ALL
                .into_iter()
                .filter(|agent| self.given(*agent).is_some())
                .collect(),
        }
    }

    /// The one agent that the options name, if they name any.
    pub fn only_named(&self) -> Result<Option<&'static dyn Agent>> {
        ensure!(
            self.agent != Some(Named::All),
            "`--agent all` is for scan, stats, ps and watch --all"
        );
        Ok(self.named().first().copied())
    }

    /// The agents that the options name, or else both.
    pub fn named_or_all(&self) -> Vec<&'static dyn Agent> {
        Some(self.named())
            .filter(|named| !named.is_empty())
            .unwrap_or(agents::ALL.to_vec())
    }

    /// The agent that a command which only reads means where none is named. Claude Code often asks
    /// about Codex, and is then itself the latest session. So it is meant only if there is no Codex.
    pub fn usual(&self) -> &'static dyn Agent {
        let has_logs = |agent: &dyn Agent| {
            self.of(agent)
                .is_ok_and(|home| recognise::has_logs(agent, &home))
        };
        let is_named = std::env::var_os(Codex.home_variable()).is_some_and(|home| !home.is_empty());
        let is_starting = || {
            self.of(&Codex)
                .is_ok_and(|home| Inspector::knows_of_unlogged(&Codex, &home))
        };
        if is_named || has_logs(&Codex) || !has_logs(&Claude) || is_starting() {
            &Codex
        } else {
            &Claude
        }
    }

    /// The agent of the session that `word` names.
    pub fn agent_of(&self, word: Option<&OsStr>) -> Result<&'static dyn Agent> {
        let named = self.only_named()?;
        let Some(word) = word else {
            return Ok(named.unwrap_or_else(|| self.usual()));
        };
        let path = Path::new(word);
        let has_the_id = |agent: &&'static dyn Agent| {
            let part = word.to_string_lossy();
            self.of(*agent)
                .is_ok_and(|home| !Catalog::of_home(*agent, &home).matching(&part).is_empty())
        };
        let found = if word == "-" {
            recognise::stdin()
        } else if path.is_dir() {
            named.or_else(|| recognise::folder(path).first().copied())
        } else if path.exists() {
            recognise::file(path)
        } else if named.is_none() && self.of(&Claude).is_ok_and(|home| home.is_dir()) {
            agents::ALL.into_iter().find(has_the_id)
        } else {
            None
        };
        Ok(found.or(named).unwrap_or(&Codex))
    }

    /// A board for the live sessions of each home.
    pub fn boards(&self, judging: &Judging) -> Result<Vec<Board>> {
        let board = |agent| Ok(Board::new(judging.reading(agent), self.of(agent)?));
        self.named_or_all().into_iter().map(board).collect()
    }
}

#[derive(Args, Debug)]
pub struct Which {
    /// A log, `-` for standard input, any unique part of a session id, or a folder [default: the home's most
    /// recently active session]
    #[arg(value_name = "TARGET", value_hint = ValueHint::AnyPath)]
    pub word: Option<OsString>,
    #[command(flatten)]
    pub homes: Homes,
}

impl Which {
    /// The session that is meant, and whose it is.
    pub fn target(&self) -> Result<(&'static dyn Agent, Target)> {
        let agent = self.homes.agent_of(self.word.as_deref())?;
        let home = self.homes.given(agent).map(Path::to_owned);
        Ok((agent, Target::new(agent, self.word.as_deref(), home)?))
    }
}

#[derive(Args, Debug)]
pub struct Installed {
    /// The Codex to launch: a name on PATH, or a path [default: codex]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::ExecutablePath)]
    codex: Option<OsString>,
    /// The Claude Code to launch [default: claude]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::ExecutablePath)]
    claude: Option<OsString>,
    #[command(flatten)]
    pub homes: Homes,
}

impl Installed {
    /// The agent that an option names, if one does.
    pub fn named(&self) -> Result<Option<&'static dyn Agent>> {
        let of_program: Option<&'static dyn Agent> = match (&self.codex, &self.claude) {
            (Some(_), _) => Some(&Codex),
            (None, Some(_)) => Some(&Claude),
            (None, None) => None,
        };
        let named = self.homes.only_named()?;
        Ok(if self.homes.agent.is_some() {
            named
        } else {
            of_program.or(named)
        })
    }

    /// The agent to launch, which is Codex unless an option says otherwise.
    pub fn agent(&self) -> Result<&'static dyn Agent> {
        Ok(self.named()?.unwrap_or(&Codex))
    }

    /// The program that is named, or else that of an earlier run, or else the usual one.
    pub fn program(&self, agent: &dyn Agent, earlier: Option<&str>) -> OsString {
        let named = if agent.id() == AgentId::Codex {
            &self.codex
        } else {
            &self.claude
        };
        named
            .clone()
            .unwrap_or(earlier.unwrap_or(agent.program_name()).into())
    }
}
