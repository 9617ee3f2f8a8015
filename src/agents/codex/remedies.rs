//! Each remedy in Codex's words: whole keys and commands, and only where Codex accepts them.

use super::{Codex, home};
use crate::agents::homes::{home_option, unusual_home};
use crate::contract::Kind;
use crate::diagnosis::{Remedy, Situation};
use crate::model::{ApprovalPolicy, Client, Hook, Sandbox};
use crate::os::Shell;
use crate::say;
use crate::util::sentence::{Private, Sentence};

pub fn word(remedy: Remedy, situation: &Situation<'_>) -> Option<Sentence> {
    let advisor = situation.advisor;
    let is_headless = advisor.client == Client::Headless;
    let set = |table: &[&str], key, value| setting(advisor.client, table, key, value);
    Some(match remedy {
        Remedy::Free => free(situation),
        Remedy::Unstick => situation.own_unstick_command(home_option(&Codex, situation))?,
        Remedy::Resume if is_headless => {
            situation.own_resume_command(home_option(&Codex, situation))?
        }
        Remedy::Resume => say!(
            "To go on: `{}`",
            Private(resume_command(situation)?.as_str())
        ),
        Remedy::AnswerApproval if situation.is_current() && advisor.is_open() && !is_headless => {
            say!("Answer the request in the client.")
        }
        Remedy::AnswerApproval if !advisor.settings.may_ask() => say!(
            "Codex does nothing until a question is answered. For work that nobody attends, tell the model not to ask."
        ),
        Remedy::AnswerApproval if is_headless => {
            say!(
                "Nobody can answer an approval in a headless run. Pass `-c approval_policy=never`, as `hangpoint run` does."
            )
        }

        Remedy::AnswerApproval => {
            say!(
                "Codex does nothing until a request is answered. For work that nobody attends, {}.",
                set(&[], "approval_policy", "never")?
            )
        }
        Remedy::SkipApprovalReview => {
            say!(
                "To do without the reviewing model, leave out `--approve-for-me` and {}.",
                set(&[], "approvals_reviewer", "user")?
            )
        }
        Remedy::AllowCommands if situation.is_on_windows() => say!(
            "On Windows, Codex refuses commands where no sandbox is set up. To set one up, {}.",
            set(&["windows"], "sandbox", "unelevated")?
        ),
        Remedy::AllowCommands => say!(
            "Look for a rule that forbids them, under `rules` in Codex's home and in the project's `.codex`."
        ),
        Remedy::SpeedUpCommands if situation.is_in_windows_sandbox() => say!(
            "The Windows sandbox can spend minutes on the permissions under %TEMP% before each command or patch. \
             Point TEMP and TMP at a small folder inside the workspace before you start Codex. If that does not cure it, {}.",
            set(&["windows"], "sandbox", "unelevated")?
        ),
        Remedy::SpeedUpCommands => say!(
            "Something holds up the start of every command. Look at the shell's profile and at PreToolUse hooks, \
             which `--disable hooks` turns off."
        ),
        Remedy::LetPytestWrite => say!(
            "On Windows, the sandbox can deny pytest its folder under %TEMP%. In a throwaway folder, use `hangpoint run --role builder`."
        ),
        Remedy::WidenSandbox if advisor.settings.sandbox() == Some(Sandbox::ReadOnly) => {
            say!(
                "The sandbox is read-only and denies what the command needs. If the work may write, {}.",
                set(&[], "sandbox_mode", "workspace-write")?
            )
        }
        Remedy::WidenSandbox => say!(
            "The sandbox denies what the command needs. Start Codex with `--add-dir` and the folder that it writes to, \
             or in a throwaway folder use `hangpoint run --role builder`."
        ),
        Remedy::LimitHook => say!(
            "Give the hook a `timeout` of a few seconds: without one, Codex waits {} for it. \
             Then trust it again with `/hooks`, or Codex skips the edited hook.",
            Hook::USUAL_TIMEOUT
        ),
        Remedy::LetStopHookPass => say!(
            "Let the Stop hook pass when its input has `stop_hook_active`, or run with `--disable hooks`."
        ),
        Remedy::LimitMcpCall => {
            // Codex does not start with a key for a server that its configuration does not define.
            let server = advisor
                .config
                .as_ref()
                .zip(situation.point?.tool.as_deref())
                .and_then(|(config, tool)| config.server_of(tool));
            match server
                .and_then(|server| set(&["mcp_servers", &server.name], "tool_timeout_sec", "60"))
            {
                Some(how) => say!(
                    "Check the MCP server. To have Codex give up on a call sooner, {}.",
                    how
                ),
                None => say!("Check the MCP server: call the same tool from another client."),
            }
        }
        Remedy::LimitMcpStartup => {
            let servers = &advisor.config.as_ref()?.servers;
            let server = servers
                .iter()
                .max_by_key(|server| (server.is_required, server.startup_timeout))?;
            let how = set(&["mcp_servers", &server.name], "enabled", "false")?;
            say!(
                "Start the MCP server by hand to see why it does not answer. To do without it, {}.",
                how
            )
        }
        Remedy::CheckNetwork => say!("Check the network, any proxy, and the provider's address."),
        Remedy::RetrySooner => {
            // Codex does not start with a key for one of its built-in providers.
            let custom = advisor.config.as_ref()?.custom_provider.as_deref()?;
            if advisor
                .provider
                .as_deref()
                .is_some_and(|used| used != custom)
            {
                return None;
            }
            say!(
                "To have Codex try again sooner, {}.",
                set(
                    &["model_providers", custom],
                    "stream_idle_timeout_ms",
                    "120000"
                )?
            )
        }
        // The limit below would be none for so small a window.
        Remedy::CompactEarlier
            if advisor
                .context_window
                .is_some_and(|tokens| tokens < 200_000) =>
        {
            say!("Start a new session, and give it a smaller part of the task.")
        }
        Remedy::CompactEarlier => {
            say!(
                "Start a new session. To have less to compact next time, {}.",
                set(&[], "model_auto_compact_token_limit", "150000")?
            )
        }
        Remedy::StartAfresh => {
            let how = if advisor.client == Client::Terminal {
                " with `/new`"
            } else {
                ""
            };
            say!(
                "Start a new session{}, and give it a smaller part of the task. This one returns to the same full context.",
                how
            )
        }
        Remedy::PauseGoal if advisor.client == Client::Terminal => {
            say!(
                "Pause the goal with `/goal pause` until there is something to do, or reword it so that it can be met."
            )
        }
        Remedy::PauseGoal => say!(
            "Pause the goal until there is something to do, or reword it so that it can be met."
        ),
        Remedy::PollLess => say!(
            "Each poll is a whole request. Tell the model, as in AGENTS.md, to wait for long commands with a `yield_time_ms` of 300000."
        ),
        Remedy::AvoidClosing => say!(
            "Closing a sub-agent that is stuck blocks again each time. Tell the model not to call `close_agent` on it, or restart Codex."
        ),
        Remedy::KeepAwake => say!("Keep the machine awake while Codex works."),
        Remedy::ReadItsOutput => say!(
            "The log does not say why, and Codex's own output does. Usage limits and an unreachable provider end this way."
        ),
        Remedy::LogIn => say!("Log in again with `codex login`, or check the provider's key."),
    })
}

/// How to get a live session out of its hang, in the words of its client.
fn free(situation: &Situation<'_>) -> Sentence {
    let advisor = situation.advisor;
    let may_run_on = situation.point.is_some_and(|point| {
        point.kind == Kind::Command
            && (point.polls.is_some() || point.tool.as_deref() == Some("exec_command"))
    });
    match (advisor.client, advisor.pid) {
        (Client::Terminal, _) if may_run_on => {
            say!(
                "Press Esc in Codex, and then type `/stop`: Esc alone leaves the command running. Then say how to go on."
            )
        }
        (Client::Terminal, _) => say!("Press Esc in Codex, and then say how to go on."),
        (Client::Application, _) => say!("Stop the turn in the client, and then say how to go on."),
        (Client::Headless, Some(pid)) if !situation.is_on_windows() => {
            say!(
                "Interrupt Codex: press Ctrl-C where it runs, or use `kill -INT {}`.",
                pid
            )
        }
        (Client::Headless, _) => say!("Interrupt Codex: press Ctrl-C where it runs."),
    }
}

/// Whether a name can stand in a key without quotes.
fn is_bare(name: &str) -> bool {
    name.chars()
        .all(|character| character.is_ascii_alphanumeric() || "_-".contains(character))
}

/// How to set `key` in `table`, as the end of a sentence. `None` if a name cannot be part of a key.
fn setting(
    client: Client,
    table: &[&str],
    key: &'static str,
    value: &'static str,
) -> Option<Sentence> {
    if !table.iter().all(|name| is_bare(name)) {
        return None;
    }
    let is_text = value.parse::<u64>().is_err() && value.parse::<bool>().is_err();
    let line = if is_text {
        say!("`{} = \"{}\"`", key, value)
    } else {
        say!("`{} = {}`", key, value)
    };
    let path = match table {
        [] => say!(""),
        ["windows"] => say!("windows"),
        _ => say!("{}", Private(table.join("."))),
    };
    let (dot, place) = if table.is_empty() {
        ("", say!("at the top of"))
    } else {
        (".", say!("under `[{}]` in", path))
    };
    Some(match client {
        Client::Application => say!("set {} {} config.toml", line, place),
        // Codex takes a value that is not TOML for a string, which spares quotes that shells differ on.
        Client::Headless | Client::Terminal => {
            say!(
                "pass `-c {}{}{}={}`, or set {} {} config.toml",
                path,
                dot,
                key,
                value,
                line,
                place
            )
        }
    })
}

/// The command that goes on with an interactive session in its own home, folder, sandbox and model.
/// Left to themselves, 0.133 and 0.136 take the configured sandbox and the current folder.
fn resume_command(situation: &Situation<'_>) -> Option<String> {
    let (session, advisor) = (situation.session, situation.advisor);
    let mut words = vec!["codex", "resume", session.id.as_deref()?];
    let settings = &advisor.settings;
    // Without its own sandbox the session could get more rights than it had.
    let sandbox = settings
        .sandbox()
        .filter(|sandbox| *sandbox != Sandbox::Other)
        .map(|sandbox| {
            if settings.spares_its_folder {
                Sandbox::ReadOnly
            } else {
                sandbox
            }
        });
    if let Some(sandbox) = sandbox {
        words.extend(["-s", super::rollout::sandbox_name(sandbox)]);
    }
    // A value that begins with a dash would be read as an option.
    let is_plain = |value: &&str| !value.starts_with('-') && !value.contains(char::is_control);
    for (option, value) in [("-C", &session.cwd), ("-m", &session.model)] {
        if let Some(value) = value.as_deref().filter(is_plain) {
            words.extend([option, value]);
        }
    }
    let policy = match settings.approval_policy() {
        Some(ApprovalPolicy::Never) => Some("approval_policy=never"),

        Some(ApprovalPolicy::Always) => Some("approval_policy=untrusted"),
        Some(ApprovalPolicy::WhenNeeded) => Some("approval_policy=on-request"),
        _ => None,
    };
    // 0.136 forgets a provider that was given with `-c`, and sends the history to the configured one.
    let configured = advisor
        .config
        .as_ref()
        .and_then(|config| config.custom_provider.as_deref());
    let provider = advisor
        .provider
        .as_deref()
        .filter(|name| is_bare(name) && *name != configured.unwrap_or("openai"));
    let provider = provider.map(|name| format!("model_provider={name}"));
    for setting in [policy, provider.as_deref()].into_iter().flatten() {
        words.extend(["-c", setting]);
    }

    let shell = Shell::of_user();
    let command = shell.command_line(&words);
    Some(match unusual_home(&Codex, situation) {
        Some(own) => shell.with_variable(home::VARIABLE, &own.to_string_lossy(), &command),
        None => command,
    })
}
