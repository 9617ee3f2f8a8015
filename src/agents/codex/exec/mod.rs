//! `codex exec`: its command line, and what it says on its console.

mod arguments;
mod command_line;
mod console;
mod echo;
mod rehearsal;
pub mod scripted_model;
mod splice;

use anyhow::Result;
pub use command_line::ExecCommandLine;

use super::Codex;
use super::rollout::sandbox_name;
use crate::agents::launch::{CommandLine, Launcher, Order, Pins};
use crate::agents::options::Offered;
use crate::model::Role;

/// The approval policy of every role.
const APPROVAL_POLICY: &str = "never";

impl Launcher for Codex {
    fn program_name(&self) -> &'static str {
        "codex"
    }

    fn help_arguments(&self) -> &'static [&'static str] {
        &["exec", "--help"]
    }

    fn usual_options(&self) -> Offered {
        Offered::parse(
            "-s <MODE>\n-c <SETTING>\n-m <MODEL>\n-o, --output-last-message <FILE>\n--ignore-rules\n--skip-git-repo-check",
        )
    }

    fn exit_code_tells(&self) -> bool {
        true
    }

    fn pins(&self, role: Role) -> Pins {
        Pins {
            sandbox: Some(sandbox_name(role.sandbox())),
            tools: None,
            is_announced_truly: false,
            approval_policy: APPROVAL_POLICY,
        }
    }

    fn command_line(&self, order: Order) -> Result<Box<dyn CommandLine>> {
        Ok(Box::new(ExecCommandLine::new(order)?))
    }
}
