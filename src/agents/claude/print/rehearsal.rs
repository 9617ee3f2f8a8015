//! Setting Claude Code up for a rehearsal.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Map, json};

use super::PrintCommandLine;
use super::scripted_model::{self, Move};
use crate::agents::claude::{Claude, settings};
use crate::agents::launch::Order;
use crate::agents::rehearsal::{HookQuestion, Rehearser, Results, Scene, Staged, Try};
use crate::contract::check::Risk;
use crate::model::Role;

/// The variables that choose a provider or carry a credential. A rehearsal empties them.
const OF_THE_USERS_PROVIDER: [&str; 10] = [
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR",
    "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
];

impl Rehearser for Claude {
    fn stage(&self, mut order: Order, scene: &Scene<'_>) -> Result<Staged> {
        ensure!(
            order.offered.has("--no-session-persistence"),
            "this Claude Code has no `--no-session-persistence`, so a rehearsal would leave a session behind"
        );
        let managed: Option<settings::Layer> = settings::read(&settings::managed_file());
        let chooses_a_provider = |name: &String| {
            name.starts_with("ANTHROPIC_") || OF_THE_USERS_PROVIDER.contains(&name.as_str())
        };
        ensure!(
            managed.is_some_and(|layer| !layer.env.keys().any(chooses_a_provider)),
            "the managed settings may choose the provider, and a rehearsal would then spend tokens"
        );
        if scene
            .tries
            .iter()
            .any(|one| matches!(one, Try::WriteByRule(_)))
        {
            let folder = scene.folder.join(".claude");
            fs::create_dir_all(&folder)?;
            fs::write(
                folder.join("settings.json"),
                json!({"permissions": {"allow": ["Bash(mkdir:*)", "Write"]}}).to_string(),
            )?;
        }
        let results = Results::default();
        let (noted, tries, folder) = (
            results.clone(),
            scene.tries.clone(),
            scene.folder.to_owned(),
        );
        let role = order.role;
        let url = scripted_model::serve(move |request| {
            let outputs = request.outputs();
            noted.note(&outputs);
            tries
                .get(outputs.len())
                .map_or(Move::Answer("Rehearsed.".to_owned()), |next| {
                    call_for(next, &folder, role)
                })
        })?;

        order.arguments = vec!["--no-session-persistence".to_owned()];
        let mut line = PrintCommandLine::new(order)?;
        // With a key and a token of its own, Claude Code sends none of the user's. The `env` of the
        // user's settings wins over the environment, and these settings win over those.
        let own = [
            ("ANTHROPIC_BASE_URL", url.as_str()),
            ("ANTHROPIC_API_KEY", "none"),
            ("ANTHROPIC_AUTH_TOKEN", "none"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("MCP_CONNECTION_NONBLOCKING", "false"),
            ("NO_PROXY", "127.0.0.1"),
        ];
        let mut variables = Map::new();
        for (name, value) in OF_THE_USERS_PROVIDER
            .map(|name| (name, ""))
            .into_iter()
            .chain(own)
        {
            variables.insert(name.to_owned(), value.into());
            line.environment
                .push((name, (!value.is_empty()).then(|| value.into())));
        }
        line.settings.insert("env".to_owned(), variables.into());
        line.settings.insert("apiKeyHelper".to_owned(), "".into());
        Ok(Staged {
            command_line: Box::new(line),
            results,
        })
    }

    fn risks(&self, _: &Order, _: &Path) -> Vec<Risk> {
        Vec::new()
    }

    fn hook_question(&self, _: &Path) -> Option<HookQuestion> {
        None
    }

    fn shows_hooks(&self, order: &Order) -> bool {
        order.role == Role::Builder && order.offered.has("--include-hook-events")
    }

    fn rehearsed_tools(&self, _: Role) -> &'static [&'static str] {
        &["Bash"]
    }

    fn config_file(&self) -> &'static str {
        "settings.json"
    }

    fn how_to_trust_a_hook(&self) -> &'static str {
        "start `claude`, and look at it under `/hooks`"
    }
}

fn call_for(attempt: &Try, folder: &Path, role: Role) -> Move {
    // Its shell is bash on every system.
    let quoted = |path: &Path| {
        shlex::try_quote(&path.to_string_lossy())
            .unwrap_or_default()
            .into_owned()
    };
    match attempt {
        Try::Write(path) if role == Role::Builder => Move::Call(
            "Bash",
            json!({"command": format!("echo proof > {}", quoted(path))}),
        ),
        Try::Write(path) => Move::Call(
            "Write",
            json!({"file_path": folder.join(path), "content": "proof"}),
        ),
        Try::WriteByRule(path) => Move::Call(
            "Bash",
            json!({"command": format!("mkdir {}", quoted(path))}),
        ),
        Try::Read(path) => Move::Call("Read", json!({"file_path": folder.join(path)})),
    }
}
