//! The user's arguments for `codex exec`, taken apart, and without those that would undo a role.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::APPROVAL_POLICY;
use crate::agents::codex::rollout::sandbox_name;
use crate::agents::launch::{History, Wishes};
use crate::agents::options::{Arity, Offered, split_option};
use crate::model::Role;

/// These override the sandbox or the approval policy, wherever they stand.
const UNDO_ANY_ROLE: [&str; 7] = [
    "--yolo",
    "--dangerously-bypass-approvals-and-sandbox",
    "--full-auto",
    "--approve-for-me",
    "--not-so-yolo",
    "--permission-profile",
    "--permissions-profile",
];
/// With these, a project's own programs run outside the sandbox.
const TRUST_THE_PROJECT: [&str; 2] = ["--trust", "--dangerously-bypass-hook-trust"];
/// These write, or allow writing.
const UNDO_THE_REVIEWER: [&str; 2] = ["--add-dir", "--worktree"];
/// With these the work is done by a process that is no descendant, and leaves no rollout here.
const OUT_OF_REACH: [&str; 4] = ["--remote", "--remote-auth-token-env", "--cloud", "--env"];
const POLICY_KEYS: [&str; 6] = [
    "approval_policy",
    "approvals_reviewer",
    "sandbox_mode",
    "sandbox_permissions",
    "default_permissions",
    "permission_profile",
];
/// Options that take a value and that `codex exec --help` may not list.
const TAKE_A_VALUE: [&str; 16] = [
    "--base",
    "--commit",
    "--title",
    "-a",
    "--ask-for-approval",
    "-c",
    "--config",
    "-s",
    "--sandbox",
    "-C",
    "--cd",
    "--enable",
    "--disable",
    "--model",
    "-p",
    "--profile",
];
const TAKE_A_PATH: [&str; 6] = [
    "-o",
    "--output-last-message",
    "-i",
    "--image",
    "--output-schema",
    "--add-dir",
];

/// What `review` is to look at. `resume` does not take these.
const OF_A_REVIEW: [&str; 4] = ["--uncommitted", "--base", "--commit", "--title"];
/// The options that Codex takes only once, by their short and their long name.
const ONLY_ONCE: [[&str; 2]; 3] = [
    ["-m", "--model"],
    ["-o", "--output-last-message"],
    ["-p", "--profile"],
];

/// A subcommand of `codex exec`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Subcommand {
    Resume,
    Fork,
    Review,
}

/// What the user gave after `--`.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    pub subcommand: Option<Subcommand>,
    pub wishes: Wishes,
    /// `-c` and its kin. Before 0.177, these are dropped from before a subcommand if any follows it.
    pub settings: Vec<String>,
    /// The other options that stand before the subcommand, and after it.
    pub before: Vec<Given>,
    pub after: Vec<Given>,
}

/// One option with its values, as Codex is to get it.
pub type Given = Vec<String>;

impl Arguments {
    pub fn parse(words: &[String], role: Role, offered: &Offered) -> Result<Self> {
        Self::parse_with(words, offered, |name, values| {
            is_passed_on(name, values, role)
        })
    }

    /// `admits` says whether an option with these values goes to Codex.
    fn parse_with(
        words: &[String],
        offered: &Offered,
        admits: impl Fn(&str, &[&str]) -> Result<bool>,
    ) -> Result<Self> {
        let mut parsed = Self::default();
        let mut positional = Vec::new();
        let mut history = History::default();
        let mut takes_the_last = false;
        let mut words = words.iter().map(String::as_str).peekable();
        while let Some(word) = words.next() {
            if word == "--" {
                positional.extend(words.by_ref());
            } else if let (Ok(subcommand), None, []) =
                (word.parse(), parsed.subcommand, &positional[..])
            {
                parsed.subcommand = Some(subcommand);
            } else if word == "-" || !word.starts_with('-') {
                positional.push(word);
            } else if word == "--last" {
                takes_the_last = true;
            } else if word == "--all" {
                history.of_any_folder = true;
            } else {
                let (name, attached) = split_option(word);
                let unlisted = if TAKE_A_VALUE.contains(&name) {
                    Arity::One
                } else {
                    Arity::None
                };
                let arity = offered.arity(name).unwrap_or(unlisted);
                let mut values =
                    Vec::from_iter(attached.or_else(|| words.next_if(|_| arity != Arity::None)));
                if arity == Arity::Several && attached.is_none() && parsed.subcommand.is_none() {
                    let is_a_value =
                        |word: &&str| !word.starts_with('-') && word.parse::<Subcommand>().is_err();
                    values.extend(std::iter::from_fn(|| words.next_if(is_a_value)));
                }
                ensure!(
                    arity == Arity::None || !values.is_empty(),
                    "`{name}` needs a value"
                );
                if admits(name, &values)? {
                    parsed.add_option(name, &values);
                }
            }
        }

        let mut positional = positional.into_iter().map(str::to_owned);
        if matches!(
            parsed.subcommand,
            Some(Subcommand::Resume | Subcommand::Fork)
        ) {
            if !takes_the_last {
                history.name = Some(
                    positional
                        .next()
                        .context("name the session to go on with, or pass `--last`")?,
                );
            }
            history.is_fork = parsed.subcommand == Some(Subcommand::Fork);
            parsed.wishes.history = Some(history);
        }
        parsed.wishes.prompt = positional.next();
        ensure!(
            positional.next().is_none(),
            "Codex takes one prompt. Put it in quotes"
        );
        parsed.wishes.is_ephemeral = parsed.has("--ephemeral");
        parsed.wishes.is_review = parsed.subcommand == Some(Subcommand::Review);
        parsed.wishes.needs_prompt = match parsed.subcommand {
            Some(Subcommand::Review) => !["--uncommitted", "--base", "--commit"]
                .iter()
                .any(|target| parsed.has(target)),
            Some(Subcommand::Fork) => false,
            Some(Subcommand::Resume) | None => true,
        };
        Ok(parsed)
    }

    fn add_option(&mut self, name: &str, values: &[&str]) {
        let mut values: Vec<String> = values.iter().map(|value| (*value).to_owned()).collect();
        // Codex is started in the run's folder, and these paths are meant from the caller's.
        if TAKE_A_PATH.contains(&name) {
            for value in values
                .iter_mut()
                .filter(|value| name.starts_with("-o") || !value.contains(','))
            {
                if let Some(path) = whole_path(value.as_ref()) {
                    *value = path.display().to_string();
                }
            }
        }
        if matches!(name, "-o" | "--output-last-message") {
            self.wishes.answer_file = values.first().map(PathBuf::from);
        }
        let given = match &values[..] {
            [value] if value.starts_with('-') => vec![format!("{name}={value}")],
            _ => std::iter::once(name.to_owned())
                .chain(values.iter().cloned())
                .collect(),
        };
        match name {
            "-C" | "--cd" => self.wishes.folder = values.first().map(PathBuf::from),
            "-c" | "--config" | "--enable" | "--disable" => self.settings.extend(given),
            _ if self.subcommand.is_some() => self.after.push(given),
            _ => self.before.push(given),
        }
    }

    /// Takes over the options of an earlier launch, where no other choice is made.
    pub fn inherit(&mut self, launched: &[String], role: Role, offered: &Offered) -> Result<()> {
        let words = launched.get(1..).unwrap_or_default();
        // That launch's pins, and some of its options, may be those of a role with more rights.
        let mut earlier = Self::parse_with(words, offered, |name, values| {
            Ok(is_passed_on(name, values, role).unwrap_or(false))
        })?;
        let is_kept = |given: &Given| {
            let name = name_of(given);
            let names = ONLY_ONCE.iter().find(|names| names.contains(&name));
            let is_chosen = names.map_or(self.has(name), |names| {
                names.iter().any(|name| self.has(name))
            });
            !is_chosen && !OF_A_REVIEW.contains(&name)
        };
        earlier.before.retain(is_kept);
        earlier.after.retain(is_kept);
        self.before.splice(..0, earlier.before);
        self.after.splice(..0, earlier.after);
        self.settings.splice(..0, earlier.settings);
        self.wishes.answer_file = self
            .wishes
            .answer_file
            .take()
            .or(earlier.wishes.answer_file);
        Ok(())
    }

    pub fn has(&self, option: &str) -> bool {
        self.before
            .iter()
            .chain(&self.after)
            .any(|given| name_of(given) == option)
    }

    /// Whether stdout holds events.
    pub fn prints_events(&self) -> bool {
        self.has("--json") || self.has("--experimental-json")
    }
}

/// A path with no `..` in it, which 0.177 refuses in that of an output.
fn whole_path(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    if path.components().all(|part| part != Component::ParentDir) {
        return Some(path);
    }
    let in_real_folder = || {
        Some(
            dunce::canonicalize(path.parent()?)
                .ok()?
                .join(path.file_name()?),
        )
    };
    in_real_folder()
        .or_else(|| dunce::canonicalize(&path).ok())
        .or(Some(path))
}

fn name_of(given: &Given) -> &str {
    split_option(&given[0]).0
}

/// Whether an option goes to Codex. One that only says what the role says does not, and one that
/// says otherwise is an error.
fn is_passed_on(name: &str, values: &[&str], role: Role) -> Result<bool> {
    let value = values.first().copied().unwrap_or_default();
    let sandbox = sandbox_name(role.sandbox());
    let is_a_setting = matches!(name, "-c" | "--config");
    let key = key_of(value).filter(|_| is_a_setting);
    let option = [&[name], values].concat().join(" ");
    let says_the_same = match name {
        _ if OUT_OF_REACH.contains(&name) => {
            bail!("`{name}` would move the run to where hangpoint can neither see nor end it")
        }
        _ if role != Role::Builder
            && (TRUST_THE_PROJECT.contains(&name) || key == Some("projects")) =>
        {
            bail!(
                "`{option}` would undo the {} role: it lets the project's own programs run outside the sandbox",
                role.name()
            )
        }
        _ if UNDO_ANY_ROLE.contains(&name)
            || (role == Role::Reviewer && UNDO_THE_REVIEWER.contains(&name)) =>
        {
            false
        }
        "-s" | "--sandbox" => value == sandbox,
        "-a" | "--ask-for-approval" => value == APPROVAL_POLICY,
        _ if is_a_setting && sets_policy(value) => {
            let pinned = [
                format!("approval_policy={APPROVAL_POLICY}"),
                format!("sandbox_mode={sandbox}"),
            ];
            pinned.contains(&value.replace([' ', '"', '\''], ""))
        }
        "--skip-git-repo-check" => true,

        _ => return Ok(true),
    };
    ensure!(
        says_the_same,
        "`{option}` would undo the {} role",
        role.name()
    );
    Ok(false)
}

/// The parts of the key in `dotted.key=value`.
fn parts_of(setting: &str) -> impl Iterator<Item = &str> {
    let key = setting.split_once('=').map_or(setting, |(key, _)| key);
    key.split('.')
        .map(|part| part.trim_matches([' ', '"', '\'']))
}

fn key_of(setting: &str) -> Option<&str> {
    parts_of(setting).next()
}

/// Whether `key=value` sets a policy, be it at the top, in a profile or inside a table.
fn sets_policy(setting: &str) -> bool {
    match parts_of(setting).collect::<Vec<_>>()[..] {
        ["profiles", _, key, ..] => POLICY_KEYS.contains(&key),
        ["profiles", ..] => POLICY_KEYS.iter().any(|key| setting.contains(key)),
        [key, ..] => POLICY_KEYS.contains(&key),
        [] => false,
    }
}
