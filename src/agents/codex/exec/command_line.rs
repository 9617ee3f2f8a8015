//! The command line of `codex exec`: the user's arguments, placed so that a role's pins survive.

use std::env;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::APPROVAL_POLICY;
use super::arguments::{Arguments, Given, Subcommand};
use super::console::ExecConsole;
use super::splice::EventSplicer;
use crate::agents::codex::config::rules::{self, Effect, Rule};
use crate::agents::codex::config::{self, Layers, Origin, Overrides};
use crate::agents::codex::home;
use crate::agents::codex::rollout::sandbox_name;
use crate::agents::launch::{
    CommandLine, ConsoleReader, Kept, LastLaunchOnly, LaunchWords, Order, Place, Splicer, Wishes,
};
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
        let mut arguments = Arguments::parse(&order.arguments, order.role, &order.offered)?;
        arguments.inherit(&order.earlier_arguments, order.role, &order.offered)?;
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
        let Order { role, home, .. } = &self.order;
        let Arguments {
            before,
            settings,
            after,
            ..
        } = &self.arguments;
        let given = [before.concat(), settings.clone(), after.concat()].concat();
        let layers = Layers::read(home, Some(place.folder), &Overrides::of(&given));
        let mut words = Vec::new();

        // A project's MCP server is a program of the project's, and runs outside the sandbox.
        // An editor works in the user's own checkout, and so has them where that is trusted.
        let mut of_project = layers.servers_of_project();
        if *role == Role::Editor && layers.has_trusted_project() {
            of_project.clear();
        } else if *role == Role::Editor && layers.has_untrusted_project() {
            // Or 0.133 and 0.136 would mark it as trusted, and the next launch would obey its configuration.
            words.extend([
                "-c".to_owned(),
                format!(
                    r#"projects={{{}={{trust_level="untrusted"}}}}"#,
                    json!(place.folder)
                ),
            ]);
        }
        if !of_project.is_empty() {
            let tables = of_project
                .iter()
                .map(|name| format!("{}={{command=\"none\",enabled=false}}", json!(name)));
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

        if self.ignores_rules(&rules::of_layers(&layers))? {
            words.push("--ignore-rules".to_owned());
        }
        Ok(words)
    }

    /// Whether Codex is to ignore saved rules. It fails if one that lets a command write stays in force.
    fn ignores_rules(&self, rules: &[Rule]) -> Result<bool> {
        let Order {
            role,
            offered,
            accepts_rules,
            ..
        } = &self.order;
        let has_own = |effect| {
            rules
                .iter()
                .any(|rule| rule.origin != Origin::System && rule.effect == effect)
        };
        // Ignoring drops the forbid rules too, which only a read-only sandbox makes up for.
        let wants_to = (*role == Role::Reviewer && !self.order.is_role_inherited)
            || (has_own(Effect::AllowsWriting) && !has_own(Effect::Restrains) && !accepts_rules);
        let ignores =
            self.arguments.has("--ignore-rules") || (wants_to && offered.has("--ignore-rules"));
        let mut in_force = rules
            .iter()
            .filter(|rule| rule.origin == Origin::System || !ignores);
        if let Some(rule) = in_force.find(|rule| rule.effect == Effect::AllowsWriting)
            && !accepts_rules
        {
            let obstacle = if rule.origin == Origin::System || wants_to {
                "Codex cannot be told to ignore it"
            } else {
                "`-- --ignore-rules` would drop your forbid rules too"
            };
            bail!(
                "the allow rule for {} in {} would undo the {} role, as its commands run outside the sandbox, and {obstacle}. \
                 Remove it, or accept it with `--accept-rules`",
                rule.pattern,
                rule.file.display(),
                role.name()
            );
        }
        Ok(ignores && !self.arguments.has("--ignore-rules"))
    }
}

/// The `-c` settings with which a session goes on as it was. The user's own come later, and win.
fn settings_of(kept: &Kept) -> Vec<String> {
    let mut settings = Vec::new();
    settings.extend(
        kept.model
            .as_ref()
            .map(|name| format!("model={}", json!(name))),
    );
    settings.extend(
        kept.effort
            .as_ref()
            .map(|name| format!("model_reasoning_effort={}", json!(name))),
    );
    settings.extend(
        kept.provider
            .as_ref()
            .map(|name| format!("model_provider={}", json!(name))),
    );
    if let Some(bounds) = &kept.bounds {
        let spares_temporary = json!(!bounds.writes_temporary_folders);
        let keys = [
            ("network_access", json!(bounds.has_network)),
            ("writable_roots", json!(bounds.more_folders)),
            ("exclude_tmpdir_env_var", spares_temporary.clone()),
            ("exclude_slash_tmp", spares_temporary),
        ];
        settings.extend(keys.map(|(key, value)| format!("sandbox_workspace_write.{key}={value}")));
    }
    settings
        .into_iter()
        .flat_map(|setting| ["-c".to_owned(), setting])
        .collect()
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
        // A session that has a worktree goes on in it.
        let is_passed = |given: &&Given| place.kept.is_none() || given[0] != "--worktree";
        words.extend(
            self.arguments
                .before
                .iter()
                .filter(is_passed)
                .flatten()
                .cloned(),
        );
        words.extend(place.kept.map(settings_of).unwrap_or_default());
        words.extend(self.arguments.settings.iter().cloned());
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
        let subcommand = place
            .kept
            .map(|_| Subcommand::Resume)
            .or(self.arguments.subcommand);
        words.extend(
            subcommand
                .map(<&str>::from)
                .into_iter()
                .chain(place.session)
                .map(str::to_owned),
        );
        words.extend(self.arguments.after.concat());
        if place.has_prompt {
            words.push("-".to_owned());
        }
        launch.arguments = words;
        Ok(launch)
    }

    fn splicer(&self) -> Box<dyn Splicer> {
        if self.arguments.prints_events() {
            Box::<EventSplicer>::default()
        } else {
            Box::new(LastLaunchOnly)
        }
    }

    fn console(&self, prompt: &[u8]) -> Box<dyn ConsoleReader> {
        if self.arguments.prints_events() {
            Box::new(ExecConsole::of_events())
        } else {
            Box::new(ExecConsole::of_text(prompt))
        }
    }
}
