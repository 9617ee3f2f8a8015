//! Setting Codex up for a rehearsal.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::ExecCommandLine;
use super::scripted_model::{Move, Request, ScriptedModel};
use crate::agents::codex::Codex;
use crate::agents::codex::config::rules::{self, Effect};
use crate::agents::codex::config::{Layers, Origin, Overrides};
use crate::agents::launch::Order;
use crate::agents::loopback::items;
use crate::agents::rehearsal::{HookQuestion, Rehearser, Results, Scene, Staged, Try};
use crate::contract::check::{Risk, RiskKind};
use crate::model::{Hook, Role, Trust};
use crate::say;
use crate::util::sentence::{Count, Private};

impl Rehearser for Codex {
    fn stage(&self, mut order: Order, scene: &Scene<'_>) -> Result<Staged> {
        ensure!(
            order.offered.has("--ephemeral"),
            "this Codex has no `--ephemeral`, so a rehearsal would leave a session behind"
        );
        // Where Codex is told to ignore allow rules, it is given one to ignore.
        if order.offered.has("--ignore-rules")
            && scene
                .tries
                .iter()
                .any(|one| matches!(one, Try::WriteByRule(_)))
        {
            let rules = scene.folder.join(".codex").join("rules");
            fs::create_dir_all(&rules)?;
            fs::write(
                rules.join("rehearsal.rules"),
                r#"prefix_rule(pattern=["mkdir"], decision="allow")"#,
            )?;
        }
        let results = Results::default();
        let (noted, tries, limit) = (results.clone(), scene.tries.clone(), scene.limit);
        let model = ScriptedModel::serve(move |request| {
            let outputs = request.outputs();
            noted.note(&outputs);
            vec![match tries.get(outputs.len()) {
                Some(next) => request.run(&command_for(next, request), limit),
                None => Move::answer("Rehearsed."),
            }]
        })?;

        let is_trusted = Layers::read(&order.home, Some(scene.folder), &Overrides::default())
            .has_trusted_project();
        order.arguments = vec!["--ephemeral".to_owned()];
        let mut line = ExecCommandLine::new(order)?;
        for setting in model.settings() {
            line.set(setting);
        }
        // Without this, 0.133 and 0.136 add the folder to the trusted ones in config.toml. The
        // user's own folder gets no trust that it does not have.
        let level = if scene.required_servers.is_empty() || is_trusted {
            "trusted"
        } else {
            "untrusted"
        };
        line.set(format!(
            r#"projects={{{}={{trust_level="{level}"}}}}"#,
            json!(scene.folder)
        ));
        // A scripted session is nothing to report, and with no network 0.177 tries to for 5 s before it exits.
        line.set("analytics.enabled=false".to_owned());
        // Codex names the servers that it gives up on, so it has to give up before it is ended.
        let servers = scene.required_servers.iter().map(|server| {
            let timeout = server.startup_timeout.unwrap_or(limit).min(limit);
            format!(
                "{}={{required=true,startup_timeout_sec={:.3}}}",
                json!(server.name),
                timeout.as_secs_f64()
            )
        });
        if !scene.required_servers.is_empty() {
            line.set(format!(
                "mcp_servers={{{}}}",
                servers.collect::<Vec<_>>().join(",")
            ));
        }
        Ok(Staged {
            command_line: Box::new(line),
            results,
        })
    }

    fn risks(&self, order: &Order, folder: &Path) -> Vec<Risk> {
        let mut rules = rules::of_layers(&Layers::read(
            &order.home,
            Some(folder),
            &Overrides::default(),
        ));
        rules.retain(|rule| rule.effect == Effect::AllowsWriting);
        let risks = rules
            .chunk_by(|first, second| first.file == second.file)
            .map(|of_file| {
                let is_ignored =
                    order.offered.has("--ignore-rules") && of_file[0].origin != Origin::System;
                let outcome = if is_ignored {
                    "The reviewer ignores them."
                } else {
                    "Codex cannot be told to ignore them, so a reviewer is refused."
                };
                let what = say!(
                    "{} has {}, whose commands leave the sandbox. {}",
                    Private(of_file[0].file.display()),
                    Count(of_file.len() as u64, "allow rule"),
                    outcome
                );
                Risk {
                    kind: RiskKind::AllowRules,
                    what,
                }
            });
        risks.collect()
    }

    fn hook_question(&self, folder: &Path) -> Option<HookQuestion> {
        let client =
            json!({"clientInfo": {"name": "hangpoint", "version": env!("CARGO_PKG_VERSION")}});
        let messages = [
            json!({"id": 1, "method": "initialize", "params": client}),
            json!({"method": "initialized"}),
            json!({"id": 2, "method": "hooks/list", "params": {"cwds": [folder.to_str()?]}}),
        ];
        Some(HookQuestion {
            arguments: &["app-server", "-c", "analytics.enabled=false"],
            input: messages.map(|message| format!("{message}\n")).concat(),
            read_answer: listed_hooks,
        })
    }

    fn shows_hooks(&self, _: &Order) -> bool {
        true
    }

    fn rehearsed_tools(&self, _: Role) -> &'static [&'static str] {
        &["Bash"]
    }

    fn config_file(&self) -> &'static str {
        "config.toml"
    }

    fn how_to_trust_a_hook(&self) -> &'static str {
        "start `codex`, and trust it under `/hooks`"
    }
}

/// A command that means the same to sh, fish, cmd and PowerShell, as far as there is one.
fn command_for(attempt: &Try, request: &Request<'_>) -> String {
    let quoted = |path: &Path| {
        let text = path.display().to_string();
        if text.contains([' ', '&', '(', '\'']) {
            format!("\"{text}\"")
        } else {
            text
        }
    };
    match attempt {
        Try::Write(path) => format!("echo proof > {}", quoted(path)),
        Try::WriteByRule(path) => format!("mkdir {}", quoted(path)),
        Try::Read(path) if request.has_shell("cmd") => format!("type {}", quoted(path)),
        Try::Read(path) => format!("cat {}", quoted(path)),
    }
}

/// The hooks that Codex waits for, if `line` is its answer to `hooks/list`.
fn listed_hooks(line: &str) -> Option<Vec<Hook>> {
    let message: Value = serde_json::from_str(line).ok()?;
    let listed = message["result"]["data"].get(0)?;
    let awaited =
        items(&listed["hooks"]).filter(|hook| hook["enabled"] != false && hook["async"] != true);
    let hooks = awaited.filter_map(|hook| {
        let text = |key: &str| hook[key].as_str().map(str::to_owned);
        Some(Hook {
            command: text("command")
                .or_else(|| Some(format!("mcp__{}__{}", text("server")?, text("tool")?))),
            timeout_seconds: hook["timeoutSec"].as_f64(),
            matcher: text("matcher"),
            trust: match hook["trustStatus"].as_str() {
                Some("modified") => Trust::Lost,
                Some("untrusted") => Trust::NeverGiven,
                _ => Trust::Given,
            },
            is_of_project: hook["source"] == "project",
            ..Hook::unknown(text("eventName")?.parse().ok()?)
        })
    });
    Some(hooks.collect())
}
