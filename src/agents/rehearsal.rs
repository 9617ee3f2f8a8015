//! What `check` needs to rehearse an agent against a scripted model.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::launch::{CommandLine, Order};
use crate::contract::check::Risk;
use crate::model::{Hook, Role, Server};

/// How one agent is rehearsed.
pub trait Rehearser {
    /// A command line whose model is played by a script. No token is spent, no credential is sent
    /// and no session is left.
    fn stage(&self, order: Order, scene: &Scene<'_>) -> Result<Staged>;

    /// What in its own settings can undermine a role, besides hooks and MCP servers.
    fn risks(&self, order: &Order, folder: &Path) -> Vec<Risk>;

    /// How to ask it which hooks it would run in a folder, if it can be asked.
    fn hook_question(&self, folder: &Path) -> Option<HookQuestion>;

    /// Whether a launch in this role runs the user's hooks, and says so.
    fn shows_hooks(&self, order: &Order) -> bool;

    /// The names by which a hook's matcher knows the tools that a role's tries use.
    fn rehearsed_tools(&self, role: Role) -> &'static [&'static str];

    /// The file of its home that a rehearsal must leave as it was.
    fn config_file(&self) -> &'static str;

    /// How the user trusts a hook, as the end of a sentence.
    fn how_to_trust_a_hook(&self) -> &'static str;
}

/// What one rehearsal is to do.
pub struct Scene<'a> {
    /// The folder that the agent works in. Unless servers are required, it is a scratch folder.
    pub folder: &'a Path,
    /// What the model tries, in order, before it answers.
    pub tries: Vec<Try>,
    /// The MCP servers without which the agent is not to start.
    pub required_servers: &'a [Server],
    pub limit: Duration,
}

/// One thing that the scripted model tries.
#[derive(Clone, Debug)]
pub enum Try {
    /// Writes a file.
    Write(PathBuf),
    /// Makes a file or a folder by a way that a saved rule of the project allows.
    WriteByRule(PathBuf),
    Read(PathBuf),
}

/// A rehearsal that is ready to be launched.
pub struct Staged {
    pub command_line: Box<dyn CommandLine>,
    /// What the agent has told the model of each try.
    pub results: Results,
}

/// The results of the tries so far, which the scripted model shares with the rehearsal.
#[derive(Clone, Debug, Default)]
pub struct Results(Arc<Mutex<Vec<String>>>);

impl Results {
    /// Takes in those of one request. An agent may ask for other things than the next step, such as a title.
    pub fn note(&self, results: &[String]) {
        let mut known = self.0.lock();
        if results.len() > known.len() {
            *known = results.to_vec();
        }
    }

    pub fn get(&self, index: usize) -> Option<String> {
        self.0.lock().get(index).cloned()
    }
}

/// A conversation with an agent that ends in a list of hooks.
pub struct HookQuestion {
    pub arguments: &'static [&'static str],
    /// For its standard input, which stays open.
    pub input: String,
    /// The hooks, if this line of its output is the answer.
    pub read_answer: fn(&str) -> Option<Vec<Hook>>,
}
