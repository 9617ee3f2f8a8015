//! The user's arguments for `claude -p`, taken apart, and without those that would undo a role.

use anyhow::{Context, Result, bail, ensure};

use super::{READING_TOOLS, mode_of};
use crate::agents::launch::{History, Wishes};
use crate::agents::options::{Arity, Offered, split_option};
use crate::model::Role;

/// With these the work is done by a process that is no descendant, or takes more than one prompt.
const OUT_OF_REACH: [&str; 11] = [
    "--bg",
    "--background",
    "--cloud",
    "--remote",
    "--environment",
    "--teleport",
    "--desktop",
    "--remote-control",
    "--tmux",
    "--from-pr",
    "--permission-prompt-tool",
];
/// These give tools, rules, hooks or programs back, or write by themselves.
const UNDO_THE_REVIEWER: [&str; 16] = [
    "--dangerously-skip-permissions",
    "--allow-dangerously-skip-permissions",
    "--allowedTools",
    "--allowed-tools",
    "--settings",
    "--mcp-config",
    "--worktree",
    "-w",
    "--agent",
    "--agents",
    "--plugin-dir",
    "--plugin-url",
    "--add-dir",
    "--chrome",
    "--ide",
    "--file",
];
/// Options that take a value and that `claude --help` may not list, or lists as optional.
const TAKE_A_VALUE: [&str; 14] = [
    "-r",
    "--resume",
    "--max-turns",
    "--system-prompt-file",
    "--append-system-prompt-file",
    "--max-thinking-tokens",
    "--permission-mode",
    "--output-format",
    "--input-format",
    "--settings",
    "--setting-sources",
    "--model",
    "--thinking",
    "--session-id",
];

/// The form of stdout that the caller has asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Json,
    Stream,
}

/// What the user gave after `--`.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    pub wishes: Wishes,
    pub format: Format,
    pub is_verbose: bool,
    pub wants_hook_events: bool,
    /// The options that go to Claude Code, each with its values.
    pub options: Vec<Vec<String>>,
}

impl Arguments {
    pub fn parse(words: &[String], role: Role, offered: &Offered) -> Result<Self> {
        Self::parse_with(words, offered, |name, values| {
            is_passed_on(name, values, role)
        })
    }

    /// `admits` says whether an option with these values goes to Claude Code.
    fn parse_with(
        words: &[String],
        offered: &Offered,
        admits: impl Fn(&str, &[&str]) -> Result<bool>,
    ) -> Result<Self> {
        let mut parsed = Self::default();
        parsed.wishes.needs_prompt = true;
        parsed.wishes.is_translated = true;
        let mut words = words.iter().map(String::as_str).peekable();
        while let Some(word) = words.next() {
            if word == "-"
                || !word.starts_with('-')
                || word.contains(char::is_whitespace) && !word.starts_with("--")
            {
                ensure!(
                    parsed.wishes.prompt.replace(word.to_owned()).is_none(),
                    "Claude Code takes one prompt. Put it in quotes"
                );
                continue;
            }
            let (name, attached) = split_option(word);
            let listed = offered.arity(name).filter(|arity| *arity != Arity::None);
            let arity = listed.unwrap_or(if TAKE_A_VALUE.contains(&name) {
                Arity::One
            } else {
                Arity::None
            });
            // Short options can be joined, and so hide one that is refused.
            ensure!(
                arity != Arity::None || attached.is_none() || name.starts_with("--"),
                "give each option of `{word}` by itself"
            );
            let mut values =
                Vec::from_iter(attached.or_else(|| words.next_if(|_| arity != Arity::None)));
            if arity == Arity::Several && attached.is_none() {
                values.extend(std::iter::from_fn(|| {
                    words.next_if(|word| !word.starts_with('-'))
                }));
            }
            ensure!(
                arity == Arity::None || !values.is_empty(),
                "`{name}` needs a value"
            );
            if admits(name, &values)? {
                parsed.add_option(name, &values)?;
            }
        }
        let is_fork = parsed.has("--fork-session");
        if let Some(history) = &mut parsed.wishes.history {
            history.is_fork = is_fork;
        }
        parsed.wishes.is_ephemeral = parsed.has("--no-session-persistence");
        Ok(parsed)
    }

    fn add_option(&mut self, name: &str, values: &[&str]) -> Result<()> {
        match (name, values) {
            ("-p" | "--print", _) | ("--input-format", ["text"]) => {}
            ("--input-format", _) => {
                bail!("`run` gives one prompt as text, so `--input-format` cannot be another")
            }
            ("--output-format", ["text"]) => self.format = Format::Text,
            ("--output-format", ["json"]) => self.format = Format::Json,
            ("--output-format", ["stream-json"]) => self.format = Format::Stream,
            ("--output-format", _) => bail!("`--output-format` is text, json or stream-json"),
            ("--verbose", _) => self.is_verbose = true,
            ("--include-hook-events", _) => self.wants_hook_events = true,
            ("-c" | "--continue", _) => self.wishes.history = Some(History::default()),
            ("-r" | "--resume", _) => {
                let name = values.first().context("name the session to go on with")?;
                self.wishes.history = Some(History {
                    name: Some((*name).to_owned()),
                    ..History::default()
                });
            }
            (_, [value]) if name.starts_with("--") => {
                self.options.push(vec![format!("{name}={value}")])
            }
            _ => self.options.push(
                [&[name], values]
                    .concat()
                    .into_iter()
                    .map(str::to_owned)
                    .collect(),
            ),
        }
        Ok(())
    }

    /// Takes over the options of an earlier launch, where no other choice is made.
    pub fn inherit(&mut self, launched: &[String], role: Role, offered: &Offered) -> Result<()> {
        let mut earlier = Self::parse_with(launched, offered, |name, values| {
            Ok(is_passed_on(name, values, role).unwrap_or(false))
        })?;
        earlier.options.retain(|given| !self.has(name_of(given)));
        self.options.splice(..0, earlier.options);
        Ok(())
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|given| name_of(given) == option)
    }
}

pub fn name_of(given: &[String]) -> &str {
    split_option(&given[0]).0
}

/// Whether an option goes to Claude Code. One that only says what the role says does not, and one
/// that says otherwise is an error.
fn is_passed_on(name: &str, values: &[&str], role: Role) -> Result<bool> {
    let is_reviewer = role == Role::Reviewer;
    let says_the_same = match name {
        _ if OUT_OF_REACH.contains(&name) => {
            bail!("`{name}` would move the run to where hangpoint can neither see nor end it")
        }
        _ if is_reviewer && UNDO_THE_REVIEWER.contains(&name) => false,
        "--permission-mode" => values == [mode_of(role)],
        "--dangerously-skip-permissions" => true,
        "--tools" if is_reviewer => values == [READING_TOOLS],
        "--setting-sources" if is_reviewer => values == [""],
        "--strict-mcp-config" if is_reviewer => true,
        _ => return Ok(true),
    };
    ensure!(
        says_the_same,
        "`{}` would undo the {} role",
        [&[name], values].concat().join(" "),
        role.name()
    );
    Ok(false)
}
