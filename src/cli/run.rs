//! `hangpoint run`

use clap::Args;

use super::Exit;
use super::launching::{AFTER_HELP, Launching, prompt, roles, under_guard};
use crate::contract::RunOptions;
use crate::model::Role;

#[derive(Args, Debug)]
#[command(after_help = AFTER_HELP)]
pub struct Run {
    /// builder: full access, for a throwaway folder. editor: writes in its folder, for a real checkout.
    /// reviewer: read-only. None asks for approvals
    #[arg(long, value_parser = roles())]
    role: Role,
    /// The prompt. With `-` or none, standard input is the prompt; otherwise piped input is added to it
    #[arg(allow_hyphen_values = true, value_parser = prompt)]
    prompt: Option<String>,
    #[command(flatten)]
    launching: Launching,
}

impl Run {
    pub fn run(self) -> Exit {
        under_guard(|| {
            let agent = self.launching.installed.agent()?;
            let home = self.launching.installed.homes.of(agent)?;
            self.launching
                .request(agent, self.role, self.prompt, home, &RunOptions::default())
        })
    }
}
