//! Finding the program to launch, and understanding what it says of itself.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use semver::Version;

use crate::say;
use crate::util::sentence::{Private, Sentence};

/// How to start one Codex.
#[derive(Clone, Debug)]
pub struct Program {
    /// As it was asked for. An upgrade changes the path that this leads to, and not this.
    pub name: OsString,
    pub path: PathBuf,
    /// The program and the arguments that come before Codex's own.
    words: Vec<OsString>,
}

impl Program {
    pub fn find(name: &OsStr) -> Result<Self, Sentence> {
        Self::look_up(name).ok_or_else(|| {
            say!(
                "Found no program named {}. Install Codex, or name it with --codex",
                Private(name.display())
            )
        })
    }

    fn look_up(name: &OsStr) -> Option<Self> {
        let is_path = Path::new(name).components().count() > 1;
        let name = if is_path {
            std::path::absolute(name).ok()?.into()
        } else {
            name.to_owned()
        };
        let path = std::path::absolute(which::which(&name).ok()?).ok()?;
        let words = through_npm_shim(&path).unwrap_or_else(|| vec![path.clone().into()]);
        Some(Self { name, path, words })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command
    }

    pub fn words(&self) -> impl Iterator<Item = String> {
        self.words
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
    }
}

/// A batch file mangles quotes and `%`, so Node is run on the script that npm's `codex.cmd` names.
fn through_npm_shim(shim: &Path) -> Option<Vec<OsString>> {
    shim.extension()
        .filter(|extension| extension.eq_ignore_ascii_case("cmd"))?;
    let (text, folder) = (fs::read_to_string(shim).ok()?, shim.parent()?);
    let mut quoted = text
        .split('"')
        .filter_map(|word| word.strip_prefix("%dp0%").or(word.strip_prefix("%~dp0")));
    let script = folder.join(
        quoted
            .find(|path| path.ends_with("codex.js"))?
            .trim_start_matches('\\'),
    );
    let node = Some(folder.join("node.exe"))
        .filter(|node| node.is_file())
        .or_else(|| which::which("node").ok())?;
    script.is_file().then(|| vec![node.into(), script.into()])
}

/// The version in the answer to `--version`, such as `codex-cli 0.136.0`.
pub fn parse_version(answer: &str) -> Option<Version> {
    let in_line = |line: &str| {
        line.split_whitespace()
            .find_map(|word| Version::parse(word.trim_start_matches('v')).ok())
    };
    // A wrapper may say something of its own first, as a version manager does.
    answer
        .lines()
        .filter(|line| line.contains("codex"))
        .chain(answer.lines())
        .find_map(in_line)
}

/// The options that `codex exec --help` lists.
#[derive(Clone, Debug, Default)]
pub struct Offered(BTreeMap<String, Values>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    None,
    One,
    Several,
}

impl Offered {
    pub fn parse(help: &str) -> Self {
        let mut options = BTreeMap::new();
        for line in help
            .lines()
            .map(str::trim_start)
            .filter(|line| line.starts_with('-'))
        {
            // A description may follow on the same line, after a gap.
            let usage = line.split("  ").next().unwrap_or_default();
            let values = match usage.split_once('<') {
                Some((_, rest)) if rest.contains(">...") => Values::Several,
                Some(_) => Values::One,
                None => Values::None,
            };
            let names = usage
                .split([' ', ',', '='])
                .filter(|word| !word.is_empty())
                .take_while(|word| word.starts_with('-'));
            options.extend(
                names
                    .filter(|name| name.len() > 1)
                    .map(|name| (name.to_owned(), values)),
            );
        }
        Self(options)
    }

    /// For a Codex that lists none. If it lacks one of these, it refuses to start, which is safe.
    pub fn or_usual(self) -> Self {
        let usual = "-s <MODE>\n-c <SETTING>\n-m <MODEL>\n-o, --output-last-message <FILE>\n\
                     --ignore-rules\n--skip-git-repo-check";
        if self.0.is_empty() {
            Self::parse(usual)
        } else {
            self
        }
    }

    pub fn values(&self, option: &str) -> Option<Values> {
        self.0.get(option).copied()
    }

    pub fn has(&self, option: &str) -> bool {
        self.0.contains_key(option)
    }
}
