//! Reading a `tool_use`.

use std::time::Duration;

use crate::model::{Action, Call, Handle, Invocation};
use crate::util::json::Json;
use crate::util::{digest, shell};

/// Claude Code answers a command after this time, unless the call sets another.
const USUAL_TIMEOUT: Duration = Duration::from_secs(120);
/// A tool that only touches a file has done so by then.
const FILE_TOOL: Duration = Duration::from_secs(30);

/// The handle of the work in the background that has this id.
pub fn handle(id: &str) -> Handle {
    Handle::Process(digest::of(id))
}

/// The id of the work whose output a call reads, if it reads any.
pub fn polled_id(name: &str, input: Json<'_>) -> Option<String> {
    match name {
        "TaskOutput" | "BashOutput" | "AgentOutputTool" => input
            .pick(["task_id", "bash_id", "agentId"])
            .into_iter()
            .find_map(Json::string),
        "Read" => {
            let path = input.get("file_path").text()?;
            let (folder, id) = path.strip_suffix(".output")?.rsplit_once(['/', '\\'])?;
            folder.ends_with("tasks").then(|| id.to_owned())
        }
        _ => None,
    }
}

/// The id of the work that a call ends.
pub fn stopped_id(name: &str, input: Json<'_>) -> Option<String> {
    let stops = matches!(name, "TaskStop" | "KillShell" | "KillBash");
    stops.then(|| {
        input
            .pick(["task_id", "shell_id"])
            .into_iter()
            .find_map(Json::string)
    })?
}

/// A call. `running` is the work that goes on in the background.
pub fn decode(id: String, name: String, input: Json<'_>, running: &[Handle]) -> Call {
    let millis = |key| input.get(key).number().map(Duration::from_millis);
    let polled = polled_id(&name, input)
        .map(|id| handle(&id))
        .filter(|handle| running.contains(handle));
    let (action, timeout) = match name.as_str() {
        _ if polled.is_some() => (
            Action::Poll {
                handle: polled,
                sends_input: false,
            },
            millis("timeout").or(Some(USUAL_TIMEOUT)),
        ),
        "Bash" | "PowerShell" => {
            let text = input.get("command").string();
            let only_sleeps =
                |text: &String| shell::sleeps(text).is_some() && shell::commands(text).count() == 1;
            let action = match text {
                Some(text) if !running.is_empty() && only_sleeps(&text) => Action::Sleep,
                text => Action::Command {
                    text,
                    is_escalated: false,
                },
            };
            (action, millis("timeout").or(Some(USUAL_TIMEOUT)))
        }
        "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => (Action::Patch, Some(FILE_TOOL)),
        "Read" | "Glob" | "Grep" | "LS" | "NotebookRead" | "ToolSearch" => {
            (Action::Look, Some(FILE_TOOL))
        }
        "WebFetch" | "WebSearch" => (Action::Other, Some(USUAL_TIMEOUT)),
        "TaskOutput" | "BashOutput" => (Action::Look, millis("timeout")),
        "Agent" | "Task" => (Action::RunAgent, None),
        "AskUserQuestion" | "ExitPlanMode" | "EnterPlanMode" => (Action::Ask, None),
        "TodoWrite" | "TodoRead" | "TaskCreate" | "TaskUpdate" | "TaskList" | "TaskGet" => {
            (Action::Note, None)
        }
        _ if name.starts_with("mcp__") || name.contains("McpResource") => (Action::Mcp, None),
        _ => (Action::Other, None),
    };
    Call {
        id,
        digest: digest::of((&name, input.raw())),
        invocations: vec![Invocation {
            timeout,
            ..Invocation::new(&name, action)
        }],
        name,
        cell: None,
    }
}
