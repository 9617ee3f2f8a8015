//! Finding the program to launch, and understanding what it says of itself.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use semver::Version;

use super::Agent;
use super::launch::LaunchWords;
use crate::say;
use crate::util::sentence::{Private, Sentence};

/// How to start one installed agent.
#[derive(Clone, Debug)]
pub struct Program {
    /// As it was asked for. An upgrade changes the path that this leads to, and not this.
    pub name: OsString,
    pub path: PathBuf,
    /// The program and the arguments that come before the agent's own.
    words: Vec<OsString>,
}

impl Program {
    pub fn find(agent: &dyn Agent, name: &OsStr) -> Result<Self, Sentence> {
        Self::look_up(name).ok_or_else(|| {
            say!(
                "Found no program named {}. Install {}, or name it with --{}",
                Private(name.display()),
                agent.name(),
                agent.program_name()
            )
        })
    }

    /// A name that means the same program from any folder.
    pub fn lasting_name(name: &OsStr) -> OsString {
        let is_path = Path::new(name).components().count() > 1;
        match std::path::absolute(name) {
            Ok(path) if is_path => path.into(),
            _ => name.to_owned(),
        }
    }

    fn look_up(name: &OsStr) -> Option<Self> {
        let name = Self::lasting_name(name);
        let path = std::path::absolute(which::which(&name).ok()?).ok()?;
        let words = through_npm_shim(&path).unwrap_or_else(|| vec![path.clone().into()]);
        Some(Self { name, path, words })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command
    }

    /// The command for one launch.
    pub fn command_with(&self, words: &LaunchWords) -> Command {
        let mut command = self.command();
        command.args(&words.arguments);
        for (name, value) in &words.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    pub fn words(&self) -> impl Iterator<Item = String> {
        self.words
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
    }
}

/// A batch file mangles quotes and `%`, so Node is run on the script that npm's `.cmd` file names.
fn through_npm_shim(shim: &Path) -> Option<Vec<OsString>> {
    shim.extension()
        .filter(|extension| extension.eq_ignore_ascii_case("cmd"))?;
    let (text, folder) = (fs::read_to_string(shim).ok()?, shim.parent()?);
    let mut quoted = text
        .split('"')
        .filter_map(|word| word.strip_prefix("%dp0%").or(word.strip_prefix("%~dp0")));
    let script = folder.join(
        quoted
            .find(|path| path.ends_with(".js"))?
            .trim_start_matches('\\'),
    );
    let node = Some(folder.join("node.exe"))
        .filter(|node| node.is_file())
        .or_else(|| which::which("node").ok())?;
    script.is_file().then(|| vec![node.into(), script.into()])
}

/// The version in an agent's answer to `--version`, such as `codex-cli 0.136.0`.
pub fn parse_version(agent: &dyn Agent, answer: &str) -> Option<Version> {
    let in_line = |line: &str| {
        line.split_whitespace()
            .find_map(|word| Version::parse(word.trim_start_matches('v')).ok())
    };
    // A wrapper may say something of its own first, as a version manager does.
    let own_lines = answer
        .lines()
        .filter(|line| line.to_ascii_lowercase().contains(agent.program_name()));
    own_lines.chain(answer.lines()).find_map(in_line)
}
