//! The command line of `codex exec`: the user's arguments, placed so that a role's pins survive.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::program::{Offered, Values};
use super::rollout::sandbox_name;
use crate::model::Role;

/// The approval policy of every role.
pub const APPROVAL_POLICY: &str = "never";
/// These override the sandbox or the approval policy, wherever they stand.
const UNDO_THE_ROLE: [&str; 7] = [
    "--yolo",
    "--dangerously-bypass-approvals-and-sandbox",
    "--full-auto",
    "--approve-for-me",
    "--not-so-yolo",
    "--permission-profile",
    "--permissions-profile",
];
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
const TAKE_A_VALUE: [&str; 14] = [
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
];

const TAKE_A_PATH: [&str; 6] = [
    "-o",
    "--output-last-message",
    "-i",
    "--image",
    "--output-schema",
    "--add-dir",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Subcommand {
    Resume,
    Fork,
    Review,
}

/// What the user gave after `--`, taken apart.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    pub subcommand: Option<Subcommand>,
    /// For `resume` and `fork`: the session that was named. `None` means `--last`.
    pub session: Option<String>,
    /// Whether `--last` may take a session of any folder.
    pub any_folder: bool,
    pub prompt: Option<String>,
    pub folder: Option<PathBuf>,
    /// Before 0.177, these are dropped from before a subcommand if any follows it.
    settings: Vec<String>,
    before: Vec<String>,
    after: Vec<String>,
}

impl Arguments {
    /// Fails on an argument that would undo `role` or move the run out of reach.
    pub fn parse(words: &[String], role: Role, offered: &Offered) -> Result<Self> {
        let (mut parsed, mut positional, mut last) = (Self::default(), Vec::new(), false);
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
            } else {
                let (name, attached) = split_option(word);
                let takes = offered
                    .values(name)
                    .unwrap_or(if TAKE_A_VALUE.contains(&name) {
                        Values::One
                    } else {
                        Values::None
                    });
                let mut values: Vec<_> = attached
                    .or_else(|| words.next_if(|_| takes != Values::None))
                    .into_iter()
                    .collect();
                while takes == Values::Several && attached.is_none() && parsed.subcommand.is_none()
                {
                    let Some(value) = words.next_if(|word| {
                        !word.starts_with('-') && word.parse::<Subcommand>().is_err()
                    }) else {
                        break;
                    };
                    values.push(value);
                }
                ensure!(
                    takes == Values::None || !values.is_empty(),
                    "`{name}` needs a value"
                );
                match name {
                    "--last" => last = true,
                    "--all" => parsed.any_folder = true,
                    _ => parsed.add_option(name, &values, role)?,
                }
            }
        }
        let mut positional = positional.into_iter().map(str::to_owned);
        if matches!(
            parsed.subcommand,
            Some(Subcommand::Resume | Subcommand::Fork)
        ) && !last
        {
            parsed.session = Some(
                positional
                    .next()
                    .context("name the session to go on with, or pass `--last`")?,
            );
        }
        parsed.prompt = positional.next();
        ensure!(
            positional.next().is_none(),
            "Codex takes one prompt. Put it in quotes"
        );
        Ok(parsed)
    }

    fn add_option(&mut self, name: &str, values: &[&str], role: Role) -> Result<()> {
        let value = values.first().copied().unwrap_or_default();
        let undoes = || {
            anyhow::anyhow!(
                "`{}` would undo the {} role",
                [&[name], values].concat().join(" "),
                role.name()
            )
        };
        let list = match name {
            _ if OUT_OF_REACH.contains(&name) => {
                bail!("`{name}` would move the run to where hangpoint can neither see nor end it")
            }
            _ if UNDO_THE_ROLE.contains(&name) => return Err(undoes()),
            "--add-dir" if role == Role::Reviewer => return Err(undoes()),
            "-s" | "--sandbox" => {
                return if value == sandbox_name(role.sandbox()) {
                    Ok(())
                } else {
                    Err(undoes())
                };
            }
            "-a" | "--ask-for-approval" => {
                return if value == APPROVAL_POLICY {
                    Ok(())
                } else {
                    Err(undoes())
                };
            }
            "-c" | "--config" if sets_policy(value) => {
                let pinned = [
                    format!("approval_policy={}", APPROVAL_POLICY),
                    format!("sandbox_mode={}", sandbox_name(role.sandbox())),
                ];
                return if pinned.contains(&value.replace([' ', '"', '\''], "")) {
                    Ok(())
                } else {
                    Err(undoes())
                };
            }
            "-C" | "--cd" => {
                self.folder = Some(value.into());
                return Ok(());
            }
            "-c" | "--config" | "--enable" | "--disable" => &mut self.settings,
            "--skip-git-repo-check" => return Ok(()),
            "--ignore-rules" if role == Role::Reviewer => return Ok(()),
            _ if self.subcommand.is_some() => &mut self.after,
            _ => &mut self.before,
        };
        // Codex is started in the run's folder, and these paths are meant from the caller's.
        let from_here = |value: &&str| {
            std::path::absolute(value)
                .map_or((*value).to_owned(), |path| path.display().to_string())
        };
        let values: Vec<String> = values
            .iter()
            .map(|value| {
                if TAKE_A_PATH.contains(&name) && !value.contains(',') {
                    from_here(value)
                } else {
                    (*value).to_owned()
                }
            })
            .collect();
        match &values[..] {
            [value] if value.starts_with('-') => list.push(format!("{name}={value}")),
            _ => list.extend(std::iter::once(name.to_owned()).chain(values)),
        }
        Ok(())
    }

    pub fn has(&self, option: &str) -> bool {
        self.before
            .iter()
            .chain(&self.after)
            .any(|word| split_option(word).0 == option)
    }

    pub fn prints_events(&self) -> bool {
        self.has("--json") || self.has("--experimental-json")
    }

    /// The file that Codex was asked to write its last message to.
    pub fn last_message_file(&self) -> Option<PathBuf> {
        let mut words = self
            .before
            .iter()
            .chain(&self.after)
            .skip_while(|word| !matches!(word.as_str(), "-o" | "--output-last-message"));
        words.nth(1).map(PathBuf::from)
    }

    /// Whether Codex refuses to start without a prompt.
    pub fn needs_prompt(&self) -> bool {
        match self.subcommand {
            Some(Subcommand::Review) => !["--uncommitted", "--base", "--commit"]
                .iter()
                .any(|target| self.has(target)),
            Some(Subcommand::Fork) => false,
            Some(Subcommand::Resume) | None => true,
        }
    }

    pub fn add_setting(&mut self, option: &str, value: String) {
        self.settings.extend([option.to_owned(), value]);
    }

    /// The words after `codex`. The prompt goes to standard input, where it arrives intact on every system.
    pub fn pinned(&self, role: Role, offered: &Offered, has_prompt: bool) -> Result<Vec<String>> {
        for (short, long) in [("-s", "--sandbox"), ("-c", "--config")] {
            ensure!(
                offered.has(short) || offered.has(long),
                "this Codex no longer offers `{short}`, which pins the role"
            );
        }
        let approval = format!("approval_policy=\"{}\"", APPROVAL_POLICY);
        let mut pins = vec!["-s", sandbox_name(role.sandbox()), "-c", &approval];
        // A saved allow rule would let a reviewer write.
        pins.extend(
            (role == Role::Reviewer)
                .then_some("--ignore-rules")
                .filter(|flag| offered.has(flag)),
        );
        pins.extend(Some("--skip-git-repo-check").filter(|flag| offered.has(flag)));
        let mut words = vec!["exec"];
        words.extend(
            self.before
                .iter()
                .chain(&self.settings)
                .map(String::as_str)
                .chain(pins),
        );
        words.extend(self.subcommand.map(<&str>::from));
        words.extend(
            self.session
                .iter()
                .chain(&self.after)
                .map(String::as_str)
                .chain(has_prompt.then_some("-")),
        );
        Ok(words.into_iter().map(str::to_owned).collect())
    }
}

/// `--name=value`, `-nvalue` and `-n=value` as a name and a value.
fn split_option(word: &str) -> (&str, Option<&str>) {
    if word.starts_with("--") {
        return word
            .split_once('=')
            .map_or((word, None), |(name, value)| (name, Some(value)));
    }
    let (name, rest) = word.split_at_checked(2).unwrap_or((word, ""));
    (
        name,
        (!rest.is_empty()).then(|| rest.strip_prefix('=').unwrap_or(rest)),
    )
}

/// Whether `key=value` sets a policy, be it at the top, in a profile or inside a table.
fn sets_policy(setting: &str) -> bool {
    let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
    let parts: Vec<_> = key
        .split('.')
        .map(|part| part.trim_matches([' ', '"', '\'']))
        .collect();
    match parts[..] {
        ["profiles", _, key, ..] => POLICY_KEYS.contains(&key),
        ["profiles", ..] => POLICY_KEYS.iter().any(|key| value.contains(key)),
        _ => POLICY_KEYS.contains(&parts[0]),
    }
}
