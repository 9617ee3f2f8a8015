//! The command line of `codex exec`: the user's arguments, placed so that a role's pins survive.

use std::env;

use anyhow::{Context, Result, bail, ensure};

use super::APPROVAL_POLICY;
use super::arguments::Arguments;
use super::console::ExecConsole;
use crate::agents::codex::config::rules::{self, Effect};
use crate::agents::codex::config::{self, Layers, Origin, Overrides};
use crate::agents::codex::home;
use crate::agents::codex::rollout::sandbox_name;
use crate::agents::launch::{CommandLine, ConsoleReader, LaunchWords, Order, Place, Wishes};
use crate::model::Role;
use crate::say;
use crate::util::sentence::Private;

/// With this set, another process runs the commands.
const EXEC_SERVER: &str = "CODEX_EXEC_SERVER_URL";

/// One order for `codex exec`.
#[derive(Clone, Debug)]
pub struct ExecCommandLine {
    order: Order,
    arguments: Arguments,
}

impl ExecCommandLine {
    pub fn new(order: Order) -> Result<Self> {
        let arguments = Arguments::parse(&order.arguments, order.role, &order.offered)?;
        ensure!(
            env::var_os(EXEC_SERVER).is_none_or(|url| url.is_empty()),
            "{EXEC_SERVER} would move the commands to where hangpoint can neither see nor end them. Unset it"
        );
        for (short, long) in [("-s", "--sandbox"), ("-c", "--config")] {
            ensure!(
                order.offered.has(short) || order.offered.has(long),
                "this Codex no longer offers `{short}`, which pins the role"
            );
        }
        let mut line = Self { order, arguments };
        if !line.order.runs_hooks {
            // `notify` is no hook to Codex, and runs outside the sandbox all the same.
            line.arguments
                .settings
                .extend(["--disable", "hooks", "-c", "notify=[]"].map(str::to_owned));
        }
        Ok(line)
    }

    /// Adds a `-c` of hangpoint's own.
    pub fn set(&mut self, setting: String) {
        self.arguments.settings.extend(["-c".to_owned(), setting]);
    }

    /// The words that keep the configuration from letting anything out of the role's sandbox.
    fn confine(&self, place: &Place<'_>, launch: &mut LaunchWords) -> Result<Vec<String>> {
        let Order {
            role,
            home,
            offered,
            ..
        } = &self.order;
        let given = [
            &self.arguments.before[..],
            &self.arguments.settings,
            &self.arguments.after,
        ]
        .concat();
        let layers = Layers::read(home, Some(place.folder), &Overrides::of(&given));
        let mut words = Vec::new();

        // A project's MCP server is a program of the project's, and runs outside the sandbox.
        let of_project = layers.servers_of_project();
        if !of_project.is_empty() {
            let tables = of_project.iter().map(|name| {
                format!(
                    "{}={{command=\"none\",enabled=false}}",
                    serde_json::json!(name)
                )
            });
            words.extend([
                "-c".to_owned(),
                format!("mcp_servers={{{}}}", tables.collect::<Vec<_>>().join(",")),
            ]);
            let servers = config::load(home, Some(place.folder), &given).servers;
            for server in servers
                .iter()
                .filter(|server| of_project.contains(&server.name.as_str()))
            {
                launch.warnings.push(say!("The project's own MCP server {} is turned off, as it would run outside the {}'s sandbox.", Private(&server.name), role.name()));
            }
        }

        let ignores_rules = offered.has("--ignore-rules");
        if ignores_rules {
            words.push("--ignore-rules".to_owned());
        }
        let mut in_force = rules::of_layers(&layers)
            .into_iter()
            .filter(|rule| rule.origin == Origin::System || !ignores_rules);
        if let Some(rule) = in_force.find(|rule| rule.effect == Effect::AllowsWriting)
            && !self.order.accepts_rules
        {
            bail!(
                "the allow rule for {} in {} would undo the {} role, as its commands run outside the sandbox, and Codex cannot be told to ignore it. \
                 Remove it, or accept it with `--accept-rules`",
                rule.pattern,
                rule.file.display(),
                role.name()
            );
        }
        Ok(words)
    }
}

impl CommandLine for ExecCommandLine {
    fn wishes(&self) -> &Wishes {
        &self.arguments.wishes
    }

    fn launch(&self, place: &Place<'_>) -> Result<LaunchWords> {
        let Order { role, offered, .. } = &self.order;
        let mut launch = LaunchWords {
            environment: vec![(home::VARIABLE, home::value_for(&self.order.home))],
            ..LaunchWords::default()
        };
        let mut words = vec!["exec".to_owned()];
        words.extend(
            self.arguments
                .before
                .iter()
                .chain(&self.arguments.settings)
                .cloned(),
        );
        if place.is_chosen && offered.has("-C") {
            words.extend(
                [
                    "-C",
                    place
                        .folder
                        .to_str()
                        .context("the folder's name is not UTF-8")?,
                ]
                .map(str::to_owned),
            );
        }
        let approval = format!("approval_policy=\"{APPROVAL_POLICY}\"");
        words.extend(["-s", sandbox_name(role.sandbox()), "-c", &approval].map(str::to_owned));
        if *role != Role::Builder {
            words.extend(self.confine(place, &mut launch)?);
        }
        if offered.has("--skip-git-repo-check") {
            words.push("--skip-git-repo-check".to_owned());
        }
        words.extend(
            self.arguments
                .subcommand
                .map(<&str>::from)
                .into_iter()
                .chain(place.session)
                .map(str::to_owned),
        );
        words.extend(self.arguments.after.iter().cloned());
        if place.has_prompt {
            words.push("-".to_owned());
        }
        launch.arguments = words;
        Ok(launch)
    }

    fn console(&self, prompt: &[u8]) -> Box<dyn ConsoleReader> {
        if self.arguments.prints_events() {
            Box::new(ExecConsole::of_events())
        } else {
            Box::new(ExecConsole::of_text(prompt))
        }
    }
}
