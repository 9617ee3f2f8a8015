//! Reading a call: the table of Codex's tools.

use std::time::Duration;

use super::cell;
use crate::model::{Action, Call, Handle, Invocation};
use crate::util::json::Json;
use crate::util::{digest, shell, time};

/// How long a command or a poll runs before it yields, unless the call says otherwise.
const DEFAULT_YIELD: Duration = Duration::from_secs(10);
/// `exec_command` yields after this long, whatever the call says.
const LONGEST_YIELD: Duration = Duration::from_secs(30);

/// Decodes a response item of the type `kind`.
pub fn decode(kind: &[u8], payload: Json<'_>) -> Call {
    let (argument_key, fixed_name) = match kind {
        b"custom_tool_call" => ("input", None),
        b"local_shell_call" => ("action", Some("local_shell")),
        b"tool_search_call" => ("arguments", Some("tool_search")),
        _ => ("arguments", None),
    };
    let [id, name, namespace, arguments] =
        payload.pick(["call_id", "name", "namespace", argument_key]);
    let mut name = fixed_name
        .map(str::to_owned)
        .or_else(|| name.string())
        .unwrap_or_default();
    if let Some(server) = namespace
        .text()
        .filter(|namespace| namespace.starts_with("mcp__"))
    {
        name = format!(
            "{}__{}",
            server.trim_end_matches('_'),
            name.trim_start_matches('_')
        );
    }
    let raw = arguments.raw();
    let (invocations, cell) = if kind != b"custom_tool_call" {
        let text = arguments.text();
        let mut only = invocation(
            &name,
            text.as_deref()
                .map_or(arguments, |text| Json::new(text.as_bytes())),
        );
        // Old versions name an MCP tool `server__tool`. None of Codex's own is called so directly.
        if name.contains("__") {
            only.action = Action::Mcp;
        }
        (vec![only], None)
    } else if name == "exec" {
        let (invocations, cell) = cell::read(arguments.string().unwrap_or_default());
        (invocations, Some(cell))
    } else {
        (vec![invocation(&name, Json::default())], None)
    };
    Call {
        id: id
            .string()
            .or_else(|| payload.get("id").string())
            .unwrap_or_default(),
        digest: digest::of((&name, raw)),
        name,
        invocations,
        cell,
    }
}

/// The arguments of a tool, with those that most calls have picked out in one pass.
#[derive(Default)]
struct Arguments<'a> {
    all: Json<'a>,
    cmd: Json<'a>,
    command: Json<'a>,
    workdir: Json<'a>,
    timeout: Json<'a>,
    duration: Json<'a>,
    yield_time: Json<'a>,
    permissions: Json<'a>,
    escalated: Json<'a>,
}

impl<'a> Arguments<'a> {
    fn of(all: Json<'a>) -> Self {
        let mut arguments = Self {
            all,
            ..Self::default()
        };
        for (name, value) in all.members() {
            match name {
                b"cmd" => arguments.cmd = value,
                b"command" => arguments.command = value,
                b"workdir" => arguments.workdir = value,
                b"timeout_ms" => arguments.timeout = value,
                b"duration_ms" => arguments.duration = value,
                b"yield_time_ms" => arguments.yield_time = value,
                b"sandbox_permissions" => arguments.permissions = value,
                b"with_escalated_permissions" => arguments.escalated = value,
                _ => {}
            }
        }
        arguments
    }
}

/// One use of `tool`, directly or from a cell.
pub fn invocation(tool: &str, arguments: Json<'_>) -> Invocation {
    let mut invocation = Invocation::new(tool, Action::Other);
    let arguments = Arguments::of(arguments);
    let asked_yield = millis(arguments.yield_time);
    invocation.timeout = millis(arguments.timeout).max(millis(arguments.duration));
    if ["mcp__", "list_mcp_", "read_mcp_"]
        .iter()
        .any(|prefix| tool.starts_with(prefix))
    {
        invocation.action = Action::Mcp;
        return invocation;
    }
    // A cell spells a namespace into the name, as in `clock__sleep`.
    invocation.action = match tool.rsplit("__").next().unwrap_or(tool) {
        name @ ("exec_command" | "shell_command" | "shell" | "local_shell" | "container.exec") => {
            if name == "exec_command" {
                invocation.yields_after =
                    Some(asked_yield.unwrap_or(DEFAULT_YIELD).min(LONGEST_YIELD));
            }
            invocation.folder = arguments.workdir.string();
            command(&arguments)
        }
        "write_stdin" => {
            invocation.yields_after = Some(asked_yield.unwrap_or(DEFAULT_YIELD));
            let [id, input] = arguments.all.pick(["session_id", "chars"]);
            let id = id.number().or_else(|| id.text()?.parse().ok());
            Action::Poll {
                handle: id.map(Handle::Process),
                sends_input: input.has_text(),
            }
        }
        "wait" if !arguments.all.get("cell_id").is_null() => {
            invocation.yields_after = Some(asked_yield.unwrap_or(DEFAULT_YIELD));
            let id = arguments.all.get("cell_id");
            let id = id
                .string()
                .unwrap_or_else(|| String::from_utf8_lossy(id.raw()).into_owned());
            Action::Poll {
                handle: Some(Handle::Cell(id)),
                sends_input: false,
            }
        }
        "wait" | "wait_agent" => Action::AwaitAgents(agents(arguments.all)),
        "close_agent" => Action::CloseAgents(agents(arguments.all)),
        "spawn_agent" | "resume_agent" | "send_input" | "send_message" | "followup_task" => {
            Action::Delegate
        }
        "apply_patch" => Action::Patch,
        "request_user_input" | "request_permissions" => Action::Ask,
        "sleep" => Action::Sleep,
        "view_image" | "read_file" | "list_dir" | "grep_files" | "tool_search" | "list_agents" => {
            Action::Look
        }
        "update_plan" | "get_goal" => Action::Note,
        _ => Action::Other,
    };
    invocation
}

pub fn millis(count: Json<'_>) -> Option<Duration> {
    time::seconds(count.number::<f64>()? / 1000.0)
}

fn command(arguments: &Arguments<'_>) -> Action {
    let command = if arguments.cmd.is_null() {
        arguments.command
    } else {
        arguments.cmd
    };
    let words: Vec<_> = command.items().filter_map(Json::text).collect();
    let text = match words.first() {
        // Old versions ran a patch through the shell tool.
        Some(program) if program == "apply_patch" => return Action::Patch,
        Some(_) => Some(shell::unwrap(&words)),
        None => command.string(),
    };
    let asks_for_more = matches!(
        arguments.permissions.escaped(),
        Some(b"require_escalated" | b"with_additional_permissions")
    );
    Action::Command {
        text,
        is_escalated: asks_for_more || arguments.escalated.is_true(),
    }
}

/// The sub-agents that a call names.
fn agents(arguments: Json<'_>) -> Vec<String> {
    let [targets, ids, target, id] = arguments.pick(["targets", "ids", "target", "id"]);
    targets
        .items()
        .chain(ids.items())
        .chain([target, id])
        .filter_map(Json::string)
        .collect()
}
