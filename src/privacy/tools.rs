//! The names of tools. An agent's own get in. Any other is its owner's choice, and stays out.

use super::{Numbers, Shared};
use crate::model::Action;
use crate::util::sentence::WITHHELD;

/// The own tools of each agent, with the namespaces that it may put before them.
const OWN_TOOLS: [&[&str]; 2] = [CODEX, CLAUDE];

const CLAUDE: &[&str] = &[
    "Agent",
    "AgentOutputTool",
    "AskUserQuestion",
    "Bash",
    "BashOutput",
    "CronCreate",
    "CronDelete",
    "CronList",
    "Edit",
    "EnterPlanMode",
    "EnterWorktree",
    "ExitPlanMode",
    "ExitWorktree",
    "Glob",
    "Grep",
    "KillBash",
    "KillShell",
    "LS",
    "LSP",
    "ListAgents",
    "ListMcpResourcesTool",
    "Monitor",
    "MultiEdit",
    "NotebookEdit",
    "NotebookRead",
    "PowerShell",
    "Read",
    "ReadMcpResourceTool",
    "ScheduleWakeup",
    "SendMessage",
    "Skill",
    "SlashCommand",
    "StructuredOutput",
    "Task",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskOutput",
    "TaskStop",
    "TaskUpdate",
    "TodoRead",
    "TodoWrite",
    "ToolSearch",
    "WebFetch",
    "WebSearch",
    "Workflow",
    "Write",
];

const CODEX: &[&str] = &[
    // Commands and code
    "container.exec",
    "exec",
    "exec_command",
    "js_repl",
    "js_repl_reset",
    "local_shell",
    "shell",
    "shell_command",
    "wait",
    "write_stdin",
    // Files and the web
    "apply_patch",
    "grep_files",
    "image_gen",
    "imagegen",
    "list_dir",
    "read_file",
    "view_image",
    "web",
    "web__run",
    "web_search",
    // Sub-agents
    "close_agent",
    "collaboration",
    "followup_task",
    "interrupt_agent",
    "list_agent_models",
    "list_agents",
    "multi_agent_v1",
    "resume_agent",
    "send_input",
    "send_message",
    "spawn_agent",
    "wait_agent",
    // The user
    "request_permissions",
    "request_plugin_install",
    "request_user_input",
    "request_user_input_async",
    "send_message_to_user_async",
    // Plans, time and context
    "clock",
    "create_goal",
    "curr_time",
    "get_context_remaining",
    "get_goal",
    "new_context",
    "sleep",
    "update_goal",
    "update_plan",
    "wait_for_environment",
    // Other tools
    "list_available_plugins_to_install",
    "list_mcp_resource_templates",
    "list_mcp_resources",
    "read_mcp_resource",
    "tool_search",
    "tool_suggest",
];

/// How the name of an MCP tool begins.
const MCP: &str = "mcp__";
/// What parts a tool's name from its namespace or its server.
const SEPARATOR: &str = "__";
/// Of a longer name, not even the number of its words is kept.
const LONGEST: usize = 128;

fn is_listed(name: &str) -> bool {
    OWN_TOOLS.iter().any(|tools| tools.contains(&name))
}

/// Whether an agent has this tool, which may stand in one of its namespaces.
fn is_own(name: &str) -> bool {
    let is_in_own_namespace = name
        .split_once(SEPARATOR)
        .is_some_and(|(namespace, tool)| is_listed(namespace) && is_listed(tool));
    is_listed(name) || is_in_own_namespace
}

/// What stands before an unknown tool's own name, with the server or the namespace left out.
fn prefix(name: &str) -> &'static str {
    if name.starts_with(MCP) {
        MCP
    } else if name.contains(SEPARATOR) {
        "…__"
    } else {
        ""
    }
}

/// A tool in a report: an agent's own by its name, and any other as in `mcp__… #1`.
pub fn tool(name: &str, numbers: &mut Numbers) -> Shared {
    if is_own(name) {
        return Shared::copy_of(name);
    }
    let number = numbers.of(("tool", name));
    Shared(format!("{}{WITHHELD} #{number}", prefix(name)).into())
}

/// A tool in a report with whole commands: any plain name, but never that of its server.
pub fn whole_tool(name: &str, numbers: &mut Numbers) -> Shared {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    let bare = name.strip_prefix(MCP).unwrap_or(name);
    let own_name = match bare.rsplit_once(SEPARATOR) {
        Some((_, own_name)) => own_name,
        None if bare == name => name,
        None => "",
    };
    if is_own(name) || !(1..=LONGEST).contains(&own_name.len()) || !own_name.bytes().all(is_plain) {
        return tool(name, numbers);
    }
    let server = if name.starts_with(MCP) { "…__" } else { "" };
    let masked = super::mask::secrets(own_name);
    Shared(format!("{}{server}{masked}", prefix(name)).into())
}

/// A tool in a skeleton: a name that a decoder takes for the same action.
///
/// Each word of an unknown name becomes a number, as in `mcp__name1__name2_name3`. The record of an
/// MCP tool's end gives only the end of its name, which so still finds its call.
pub fn stand_in(name: &str, action: &Action, numbers: &mut Numbers) -> String {
    if is_own(name)
        && (*action != Action::Mcp || name.contains("_mcp_") || name.contains("McpResource"))
    {
        return name.to_owned();
    }
    for prefix in [MCP, "list_mcp_", "read_mcp_"] {
        if let Some(rest) = name.strip_prefix(prefix) {
            return format!("{prefix}{}", numbered(rest, numbers));
        }
    }
    if let Some((namespace, tool)) = name.rsplit_once(SEPARATOR)
        && is_listed(tool)
        && *action != Action::Mcp
    {
        return format!("{}{SEPARATOR}{tool}", numbered(namespace, numbers));
    }
    numbered(name, numbers)
}

/// A name with a number in place of each word.
fn numbered(name: &str, numbers: &mut Numbers) -> String {
    const JOINERS: [char; 3] = ['_', '-', '.'];
    if name.len() > LONGEST {
        return format!("name{}", numbers.of(("word", name)));
    }
    let mut numbered = String::new();
    for piece in name.split_inclusive(JOINERS) {
        let word = piece.trim_end_matches(JOINERS);
        if !word.is_empty() {
            numbered += &format!("name{}", numbers.of(("word", word)));
        }
        numbered += &piece[word.len()..];
    }
    numbered
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 6] = [
        "exec_command",
        "clock__sleep",
        "mcp__acme__billing_get",
        "acme__sleep",
        "acme_deploy",
        "mcp__acme__billing_get",
    ];

    #[test]
    fn a_report_names_only_an_agents_own_tools() {
        let mut numbers = Numbers::default();
        assert_eq!(
            NAMES.map(|name| tool(name, &mut numbers).to_string()),
            [
                "exec_command",
                "clock__sleep",
                "mcp__… #1",
                "…__… #2",
                "… #3",
                "mcp__… #1"
            ]
        );
    }

    #[test]
    fn whole_commands_bring_a_tools_name_and_not_its_servers() {
        let mut numbers = Numbers::default();
        let names = [
            "mcp__acme__billing_get",
            "acme__get",
            "deploy",
            "mcp__acme",
            "`@x",
        ];
        assert_eq!(
            names.map(|name| whole_tool(name, &mut numbers).to_string()),
            [
                "mcp__…__billing_get",
                "…__get",
                "deploy",
                "mcp__… #1",
                "… #2"
            ]
        );
    }

    #[test]
    fn a_stand_in_keeps_what_a_decoder_goes_by() {
        let mut numbers = Numbers::default();
        let mut of = |name, action| stand_in(name, &action, &mut numbers);
        assert_eq!(
            of("mcp__acme__read_file", Action::Mcp),
            "mcp__name1__name2_name3"
        );
        assert_eq!(of("read_file", Action::Mcp), "name2_name3");
        assert_eq!(of("read_file", Action::Look), "read_file");
        assert_eq!(of("list_mcp_resources", Action::Mcp), "list_mcp_resources");
        assert_eq!(of("acme__sleep", Action::Sleep), "name1__sleep");
        assert_eq!(of("acme__sleep", Action::Mcp), "name1__name4");
    }
}
