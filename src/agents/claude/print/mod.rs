//! `claude -p`: its command line, and the events that it prints.

mod arguments;
mod command_line;
mod console;
mod rehearsal;
pub mod scripted_model;
mod splice;

use anyhow::Result;
use command_line::PrintCommandLine;

use super::Claude;
use crate::agents::launch::{CommandLine, Launcher, Order, Pins};
use crate::agents::options::Offered;
use crate::model::Role;

/// No permission mode is read-only, so the reviewer gets no other tools than these.
const READING_TOOLS: &str = "Read,Grep,Glob";
/// Those, and the ones that Claude Code adds by itself and that change nothing.
const HARMLESS_TOOLS: [&str; 6] = [
    "Read",
    "Grep",
    "Glob",
    "StructuredOutput",
    "ToolSearch",
    "DeferredToolPlaceholder",
];

/// The permission mode of a role.
pub fn mode_of(role: Role) -> &'static str {
    if role == Role::Builder {
        "bypassPermissions"
    } else {
        "dontAsk"
    }
}

impl Launcher for Claude {
    fn program_name(&self) -> &'static str {
        "claude"
    }

    fn help_arguments(&self) -> &'static [&'static str] {
        &["--help"]
    }

    fn usual_options(&self) -> Offered {
        Offered::parse(
            "--permission-mode <mode>\n--tools <tools...>\n--setting-sources <sources>\n--strict-mcp-config\n--model <model>\n--output-format <format>",
        )
    }

    fn exit_code_tells(&self) -> bool {
        false
    }

    fn pins(&self, role: Role) -> Pins {
        Pins {
            sandbox: None,
            approval_policy: mode_of(role),
            tools: (role == Role::Reviewer).then_some(&HARMLESS_TOOLS),
            is_announced_truly: true,
        }
    }

    fn command_line(&self, order: Order) -> Result<Box<dyn CommandLine>> {
        Ok(Box::new(PrintCommandLine::new(order)?))
    }
}
