//! A call of a tool, and what it asks for.

use std::fmt;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use memchr::memmem::Finder;
use serde_json::Value;

use super::json::Json;
use super::{Outcome, cell, digest};
use crate::util::shell;
use crate::util::time;

/// A call as the model made it. Most are answered at once and never looked at again, so the
/// arguments are decoded on first use.
pub struct Call {
    pub id: String,
    /// With its MCP server in front, as older versions spell it: `mcp__tickets__lookup`.
    pub name: String,
    is_custom: bool,
    arguments: Box<[u8]>,
    plan: OnceLock<Plan>,
}

/// What a call does: one invocation, or for a code cell any number.
#[derive(Debug, Default)]
pub struct Plan {
    pub invocations: Vec<Invocation>,
    /// Whether the invocations may overlap, as under `Promise.all`.
    pub concurrent: bool,
    /// The longest timer that a cell sets.
    pub timer: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    pub tool: String,
    pub action: Action,
    /// A wait that the call announces, by a timeout or by sleeping.
    pub declared: Option<Duration>,
    /// When Codex answers the call even if the work goes on.
    pub yields_after: Option<Duration>,
    /// Whether a cell computes part of the arguments, which is then shown as `${source}`.
    pub is_partial: bool,
    /// Whether a cell may skip it, as in a branch of an `if`.
    pub is_conditional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// `text` is unknown where a cell computes it.
    Command {
        text: Option<String>,
        escalated: bool,
    },
    /// Asks after a command or cell that is still running, or types into it.
    Poll {
        handle: Option<Handle>,
        types: bool,
    },
    Patch,
    Mcp,
    /// A question for a person or a client.
    Ask,
    /// Waits for the named sub-agents, or for any.
    AwaitAgents(Vec<String>),
    Sleep,
    /// Looks at something or keeps notes, and changes no file.
    Look,
    Other,
}

/// The id by which the model asks after work that is still running.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Handle {
    Process(u64),
    Cell(String),
}

impl Call {
    pub(super) fn decode(kind: &[u8], payload: Json<'_>) -> Self {
        let (argument_key, fixed_name) = match kind {
            b"custom_tool_call" => ("input", None),
            b"local_shell_call" => ("action", Some("local_shell")),
            b"tool_search_call" => ("arguments", Some("tool_search")),
            _ => ("arguments", None),
        };
        let [id, name, namespace, arguments] =
            payload.pick(["call_id", "name", "namespace", argument_key]);
        let name = fixed_name
            .map(str::to_owned)
            .or_else(|| name.string())
            .unwrap_or_default();
        Self {
            id: id
                .string()
                .or_else(|| payload.get("id").string())
                .unwrap_or_default(),
            name: match namespace.text() {
                Some(server) if server.starts_with("mcp__") => {
                    format!(
                        "{}__{}",
                        server.trim_end_matches('_'),
                        name.trim_start_matches('_')
                    )
                }
                _ => name,
            },
            is_custom: kind == b"custom_tool_call",
            arguments: arguments.raw().into(),
            plan: OnceLock::new(),
        }
    }

    /// Whether this is a code cell: JavaScript that calls the other tools.
    pub fn is_cell(&self) -> bool {
        self.is_custom && self.name == "exec"
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.id.len() + self.name.len() + self.arguments.len()
    }

    /// The arguments as text; for a cell, its source.
    pub fn input(&self) -> String {
        let arguments = Json::new(&self.arguments);
        arguments
            .string()
            .unwrap_or_else(|| String::from_utf8_lossy(arguments.raw()).into_owned())
    }

    pub fn plan(&self) -> &Plan {
        self.plan.get_or_init(|| {
            if self.is_cell() {
                return cell::read(&self.input());
            }
            let arguments = if self.is_custom {
                None
            } else {
                serde_json::from_str(&self.input()).ok()
            };
            let mut invocation = Invocation::new(&self.name, &arguments.unwrap_or_default());
            // Old versions name an MCP tool `server__tool`. No tool of Codex's own is called directly by such a name.
            if self.name.contains("__") {
                invocation.action = Action::Mcp;
            }
            Plan {
                invocations: vec![invocation],
                ..Plan::default()
            }
        })
    }

    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.plan()
            .invocations
            .iter()
            .map(|invocation| &invocation.action)
    }

    /// Whether the call only waits or asks after other work, and so is no work itself.
    pub fn only_waits(&self) -> bool {
        static IN_A_CELL: LazyLock<[Finder<'static>; 3]> =
            LazyLock::new(|| ["write_stdin", "wait_agent", "sleep"].map(Finder::new));
        // Asked of every call, so names rule out most of them before anything is parsed.
        let possible = match self.name.as_str() {
            "exec" => IN_A_CELL
                .iter()
                .any(|name| name.find(&self.arguments).is_some()),
            name => matches!(
                name,
                "write_stdin" | "wait" | "wait_agent" | "list_agents" | "sleep"
            ),
        };
        let waits = |action: &Action| {
            matches!(
                action,
                Action::Poll { .. } | Action::AwaitAgents(_) | Action::Sleep
            )
        };
        possible
            && (self.name == "list_agents"
                || self.actions().next().is_some() && self.actions().all(waits))
    }

    /// Whether its name, or for a cell its text, suggests that it deals with sub-agents.
    pub fn may_delegate(&self) -> bool {
        static AGENT: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("_agent"));
        self.name.ends_with("_agent")
            || self.name == "followup_task"
            || self.is_cell() && AGENT.find(&self.arguments).is_some()
    }

    /// Whether all that it does is known to leave the workspace as it was.
    pub fn only_reads(&self) -> bool {
        let invocations = &self.plan().invocations;
        !invocations.is_empty() && invocations.iter().all(Invocation::only_reads)
    }

    /// Whether it ran a command, given how it was answered. An exit code mostly spares parsing it.
    pub fn ran_a_command(&self, outcome: &Outcome) -> bool {
        let exits_only_for_commands =
            self.is_cell() || matches!(self.name.as_str(), "exec_command" | "shell_command");
        exits_only_for_commands && matches!(outcome, Outcome::Exited(_))
            || self.plan().invocations.iter().any(Invocation::is_command)
    }

    /// The command, if the call runs exactly one and it is spelled out.
    pub fn command(&self) -> Option<&str> {
        let mut commands = self
            .plan()
            .invocations
            .iter()
            .filter(|one| one.is_command());
        commands
            .next()
            .filter(|_| commands.next().is_none())?
            .command()
    }

    /// Equal for calls with the same name and arguments.
    pub fn digest(&self) -> u64 {
        digest::of((&self.name, &self.arguments))
    }

    /// Equal for calls that do the same, even if they set another timeout.
    pub fn digest_of_work(&self) -> u64 {
        let commands: Option<Vec<&str>> = self
            .plan()
            .invocations
            .iter()
            .map(Invocation::command)
            .collect();
        commands
            .filter(|commands| !commands.is_empty())
            .map_or_else(|| self.digest(), digest::of)
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("id", &self.id)
            .field("name", &self.name)
            .field("plan", self.plan())
            .finish()
    }
}

impl Invocation {
    pub(super) fn new(tool: &str, arguments: &Value) -> Self {
        let millis = |key: &str| time::seconds(arguments[key].as_f64()? / 1000.0);
        let action = action(tool, arguments);
        let in_text = match &action {
            Action::Command {
                text: Some(text), ..
            } => shell::sleeps(text).max(shell::timeout(text)),
            _ => None,
        };
        let asked_yield = millis("yield_time_ms");
        let (yields_after, declared_yield) = match tool {
            "exec_command" => (
                Some(asked_yield.unwrap_or(DEFAULT_YIELD).min(LONGEST_YIELD)),
                None,
            ),
            "write_stdin" => (
                Some(asked_yield.unwrap_or(DEFAULT_YIELD).min(LONGEST_POLL)),
                None,
            ),
            _ => (None, asked_yield),
        };
        let declared = ["timeout_ms", "duration_ms"]
            .into_iter()
            .map(millis)
            .chain([in_text, declared_yield])
            .max();
        Self {
            tool: tool.to_owned(),
            action,
            declared: declared.flatten(),
            yields_after,
            is_partial: false,
            is_conditional: false,
        }
    }

    pub fn is_command(&self) -> bool {
        matches!(self.action, Action::Command { .. })
    }

    pub fn command(&self) -> Option<&str> {
        match &self.action {
            Action::Command { text, .. } => text.as_deref(),
            _ => None,
        }
    }

    /// Whether it is known to leave the workspace as it was.
    pub fn only_reads(&self) -> bool {
        self.action == Action::Look || self.command().is_some_and(shell::only_reads)
    }

    /// Whether its failure means "not yet".
    pub fn is_polling(&self) -> bool {
        self.action == Action::Sleep || self.command().is_some_and(shell::is_polling)
    }
}

// Codex's own bounds on how long `exec_command` and an empty `write_stdin` keep the model waiting.
const DEFAULT_YIELD: Duration = Duration::from_secs(10);
const LONGEST_YIELD: Duration = Duration::from_secs(30);
const LONGEST_POLL: Duration = Duration::from_secs(300);

fn action(tool: &str, arguments: &Value) -> Action {
    let strings = |list: &Value| -> Vec<String> {
        list.as_array()
            .into_iter()
            .flatten()
            .filter_map(|item| Some(item.as_str()?.to_owned()))
            .collect()
    };
    if ["mcp__", "list_mcp_", "read_mcp_"]
        .iter()
        .any(|prefix| tool.starts_with(prefix))
    {
        return Action::Mcp;
    }
    // A cell spells a namespace into the name, as in `clock__sleep`.
    match tool.rsplit("__").next().unwrap_or(tool) {
        "exec_command" | "shell_command" | "shell" | "local_shell" | "container.exec" => {
            let command = if arguments["cmd"].is_null() {
                &arguments["command"]
            } else {
                &arguments["cmd"]
            };
            let text = match command {
                Value::String(text) => Some(text.clone()),
                Value::Array(_) if command[0] == "apply_patch" => return Action::Patch,
                Value::Array(_) => Some(shell::unwrap(&strings(command))),
                _ => None,
            };
            let escalated = matches!(
                arguments["sandbox_permissions"].as_str(),
                Some("require_escalated" | "with_additional_permissions")
            );
            Action::Command {
                text,
                escalated: escalated || arguments["with_escalated_permissions"] == true,
            }
        }
        "write_stdin" => {
            let id = &arguments["session_id"];
            let handle = id
                .as_u64()
                .or_else(|| id.as_str()?.parse().ok())
                .map(Handle::Process);
            Action::Poll {
                handle,
                types: arguments["chars"]
                    .as_str()
                    .is_some_and(|chars| !chars.is_empty()),
            }
        }
        "wait" if !arguments["cell_id"].is_null() => {
            let id = &arguments["cell_id"];
            let handle = Handle::Cell(id.as_str().map_or_else(|| id.to_string(), str::to_owned));
            Action::Poll {
                handle: Some(handle),
                types: false,
            }
        }
        "wait" | "wait_agent" => Action::AwaitAgents(
            [strings(&arguments["targets"]), strings(&arguments["ids"])].concat(),
        ),
        "apply_patch" => Action::Patch,
        "request_user_input" | "request_permissions" => Action::Ask,
        "sleep" => Action::Sleep,
        "update_plan" | "view_image" | "read_file" | "list_dir" | "grep_files" | "tool_search"
        | "list_agents" => Action::Look,
        _ => Action::Other,
    }
}
