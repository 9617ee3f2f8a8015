//! The command line of `claude -p`: the user's arguments, and a role's pins after them.

use std::env;
use std::ffi::OsString;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use super::arguments::{Arguments, name_of};
use super::console::PrintConsole;
use super::splice::EventSplicer;
use super::{READING_TOOLS, mode_of};
use crate::agents::claude::{home, settings};
use crate::agents::launch::{
    CommandLine, ConsoleReader, LaunchWords, Order, Place, Splicer, Wishes,
};
use crate::model::Role;
use crate::os;

/// What a Claude Code gives its own commands. One that is started with these takes itself for a part of that.
const OF_A_PARENT: [&str; 6] = [
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR",
];
/// With these, a session that goes on would begin anew or elsewhere.
const OF_A_BEGINNING: [&str; 4] = ["--session-id", "--fork-session", "--worktree", "-w"];

/// One order for `claude -p`.
#[derive(Clone, Debug)]
pub struct PrintCommandLine {
    order: Order,
    arguments: Arguments,
    /// Settings of hangpoint's own.
    pub settings: Map<String, Value>,
    pub environment: Vec<(&'static str, Option<OsString>)>,
}

impl PrintCommandLine {
    pub fn new(order: Order) -> Result<Self> {
        let role = order.role;
        ensure!(
            role != Role::Editor,
            "Claude Code cannot hold the editor role: no permission mode keeps its commands to one folder"
        );
        ensure!(
            role != Role::Builder
                || !os::is_root()
                || env::var_os("IS_SANDBOX").is_some_and(|value| value == "1"),
            "Claude Code refuses `bypassPermissions` to root, so the builder needs another user"
        );
        let mut arguments = Arguments::parse(&order.arguments, role, &order.offered)?;
        arguments.inherit(&order.earlier_arguments, role, &order.offered)?;
        let pins: &[&str] = match role {
            Role::Reviewer => &[
                "--permission-mode",
                "--tools",
                "--setting-sources",
                "--strict-mcp-config",
            ],
            _ => &["--permission-mode"],
        };
        for pin in pins {
            ensure!(
                order.offered.has(pin),
                "this Claude Code no longer offers `{pin}`, which pins the role"
            );
        }
        let mut settings = Map::new();
        if !order.runs_hooks {
            ensure!(
                !arguments.has("--settings"),
                "`--no-hooks` needs `--settings` for itself. Put `disableAllHooks` into your own instead"
            );
            settings.insert("disableAllHooks".to_owned(), true.into());
        }
        Ok(Self {
            order,
            arguments,
            settings,
            environment: Vec::new(),
        })
    }

    fn variables(&self) -> Vec<(&'static str, Option<OsString>)> {
        let mut variables: Vec<_> = OF_A_PARENT.into_iter().map(|name| (name, None)).collect();
        // With the variable set, Claude Code looks for `.claude.json` in the home and not beside it.
        let is_usual = env::var_os(home::RULE.variable).is_none()
            && home::RULE.usual().as_ref() == Some(&self.order.home);
        variables.push((
            home::RULE.variable,
            (!is_usual).then(|| self.order.home.clone().into()),
        ));
        if self.order.role == Role::Reviewer {
            // Older versions run `git status`, and with it a program that the repository names.
            let own = env::var("GIT_CONFIG_PARAMETERS").unwrap_or_default();
            variables.push((
                "GIT_CONFIG_PARAMETERS",
                Some(format!("{own} 'core.fsmonitor=false'").trim_start().into()),
            ));
        }
        variables.extend(self.environment.iter().cloned());
        variables
    }
}

impl CommandLine for PrintCommandLine {
    fn wishes(&self) -> &Wishes {
        &self.arguments.wishes
    }

    fn launch(&self, place: &Place<'_>) -> Result<LaunchWords> {
        let Order {
            role,
            offered,
            home,
            ..
        } = &self.order;
        ensure!(
            *role != Role::Builder || !settings::forbids_bypassing(home, place.folder),
            "`disableBypassPermissionsMode` in the settings would make the builder's calls be denied"
        );
        let mut words = vec!["-p".to_owned()];
        let is_passed = |given: &&Vec<String>| {
            place.kept.is_none() || !OF_A_BEGINNING.contains(&name_of(given))
        };
        words.extend(
            self.arguments
                .options
                .iter()
                .filter(is_passed)
                .flatten()
                .cloned(),
        );
        let model = place
            .kept
            .and_then(|kept| kept.model.as_ref())
            .filter(|_| self.order.is_role_inherited && !self.arguments.has("--model"));
        words.extend(model.map(|name| format!("--model={name}")));
        words.extend(place.session.map(|id| format!("--resume={id}")));
        if !self.settings.is_empty() {
            words.push(format!("--settings={}", Value::from(self.settings.clone())));
        }
        // Only its events say what is in force, and when the turn is over.
        words.extend(
            [
                "--output-format",
                "stream-json",
                "--verbose",
                "--permission-mode",
                mode_of(*role),
            ]
            .map(str::to_owned),
        );
        if offered.has("--include-hook-events") {
            words.push("--include-hook-events".to_owned());
        }
        if *role == Role::Reviewer {
            words.extend(
                [
                    "--tools",
                    READING_TOOLS,
                    "--setting-sources=",
                    "--strict-mcp-config",
                ]
                .map(str::to_owned),
            );
        }
        Ok(LaunchWords {
            arguments: words,
            environment: self.variables(),
            warnings: Vec::new(),
        })
    }

    fn console(&self, _: &[u8]) -> Box<dyn ConsoleReader> {
        Box::<PrintConsole>::default()
    }

    fn splicer(&self) -> Box<dyn Splicer> {
        Box::new(EventSplicer::new(&self.arguments))
    }
}
