//! Each remedy in Claude Code's words.

use super::{Claude, home};
use crate::agents::homes::{home_option, unusual_home};
use crate::diagnosis::{Remedy, Situation};
use crate::model::{Client, Hook};
use crate::os::Shell;
use crate::say;
use crate::util::sentence::{Private, Sentence};

pub fn word(remedy: Remedy, situation: &Situation<'_>) -> Option<Sentence> {
    let advisor = situation.advisor;
    let is_headless = advisor.client == Client::Headless;
    Some(match remedy {
        Remedy::Free => match (advisor.client, advisor.pid) {
            (Client::Terminal, _) => say!("Press Esc in Claude Code, and then say how to go on."),
            (Client::Application, _) => {
                say!("Stop the turn in the client, and then say how to go on.")
            }
            (Client::Headless, Some(pid)) if !situation.is_on_windows() => say!(
                "Interrupt Claude Code: press Ctrl-C where it runs, or use `kill -INT {}`.",
                pid
            ),
            (Client::Headless, _) => say!("Interrupt Claude Code: press Ctrl-C where it runs."),
        },
        Remedy::Unstick => situation.own_unstick_command(home_option(&Claude, situation))?,
        Remedy::Resume if is_headless && advisor.agent.role_of(&advisor.settings).is_some() => {
            situation.own_resume_command(home_option(&Claude, situation))?
        }
        Remedy::Resume => {
            let command = resume_command(situation)?;
            say!("To go on, in the session's folder: `{}`", Private(&command))
        }
        Remedy::AnswerApproval if situation.is_current() && advisor.is_open() => {
            say!("Answer the request in the client.")
        }
        Remedy::AnswerApproval => say!(
            "Claude Code does nothing until a request is answered. For work that nobody attends, allow what it needs under `permissions.allow` in settings.json."
        ),
        Remedy::AllowCommands | Remedy::WidenSandbox => say!(
            "Under `-p` nobody can approve a call. Allow it with `--allowedTools`, or in a throwaway folder use `hangpoint run --agent claude --role builder`."
        ),
        Remedy::SpeedUpCommands => say!(
            "Something holds up the start of every command. Look at the shell's profile and at PreToolUse hooks."
        ),
        Remedy::LimitHook => say!(
            "Give the hook a `timeout` of a few seconds in settings.json: without one, Claude Code waits up to {} for it.",
            Hook::USUAL_TIMEOUT
        ),
        Remedy::LetStopHookPass => {
            say!("Let the Stop hook pass when its input has `stop_hook_active`.")
        }
        Remedy::LimitMcpCall => say!(
            "Check the MCP server. To have Claude Code give up on a call after a minute, set MCP_TOOL_TIMEOUT=60000 in its environment."
        ),
        Remedy::LimitMcpStartup => say!(
            "Start the MCP server by hand to see why it does not answer. `--strict-mcp-config` does without the configured ones."
        ),
        Remedy::CheckNetwork => say!("Check the network, any proxy, and ANTHROPIC_BASE_URL."),
        Remedy::CompactEarlier | Remedy::StartAfresh if advisor.client == Client::Terminal => {
            say!("Start a new session with `/clear`, and give it a smaller part of the task.")
        }
        Remedy::CompactEarlier | Remedy::StartAfresh => {
            say!("Start a new session, and give it a smaller part of the task.")
        }
        Remedy::PollLess => say!(
            "Each poll is a whole request. Tell the model, as in CLAUDE.md, to wait for the notice that a command in the background has ended."
        ),
        Remedy::KeepAwake => say!("Keep the machine awake while Claude Code works."),
        Remedy::ReadItsOutput => {
            say!("The log does not say why, and Claude Code's own output does.")
        }
        Remedy::LogIn => say!("Log in again with `/login`, or check ANTHROPIC_API_KEY."),
        Remedy::SkipApprovalReview
        | Remedy::LetPytestWrite
        | Remedy::RetrySooner
        | Remedy::PauseGoal
        | Remedy::AvoidClosing => return None,
    })
}

/// The command that goes on with a session in its own home, mode and model. `--resume` keeps neither.
fn resume_command(situation: &Situation<'_>) -> Option<String> {
    let session = situation.session;
    let mut words = vec!["claude", "--resume", session.id.as_deref()?];
    let is_plain = |value: &&str| !value.starts_with('-') && !value.contains(char::is_control);
    for (option, value) in [
        ("--permission-mode", &session.approval_policy),
        ("--model", &session.model),
    ] {
        if let Some(value) = value.as_deref().filter(is_plain) {
            words.extend([option, value]);
        }
    }
    let shell = Shell::of_user();
    let command = shell.command_line(&words);
    Some(match unusual_home(&Claude, situation) {
        Some(own) => shell.with_variable(home::RULE.variable, &own.to_string_lossy(), &command),
        None => command,
    })
}
