//! `hangpoint check`

use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::options::{ExitZero, Format, Installed, duration, prose};
use super::{Exit, complain};
use crate::os::{self, Entry};
use crate::output;
use crate::supervise::check::{Checked, check};

#[derive(Args, Debug)]
#[command(
    after_help = "Exit codes: 0 if this version is now accepted for `run`; 1 if a proof failed; 2 \
         for hangpoint's own trouble."
)]
pub struct Check {
    /// Accept this version without rehearsing
    #[arg(long)]
    accept: bool,
    /// The limit for each rehearsal
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "30s")]
    timeout: Duration,
    #[command(flatten)]
    installed: Installed,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    exit: ExitZero,
}

impl Check {
    pub fn run(self) -> Result<Exit> {
        let guard = match os::enter_guard()? {
            Entry::Inside(guard) => guard,
            Entry::Done(code) => return Ok(Exit::Code(code.into())),
        };
        let announce = || {
            complain(
                "rehearsing both roles against a scripted model. Your hooks and MCP servers will run.",
            )
        };
        let limit = (!self.accept).then_some(self.timeout);
        Ok(
            match check(
                &guard,
                &self.installed.codex,
                &self.installed.home()?,
                limit,
                announce,
            )? {
                Checked::Interrupted(stop) => Exit::Code(stop.exit_code()),
                Checked::Done(check) => {
                    self.format.print(&[&check], |width| {
                        output::check::render(&check, prose(width))
                    })?;
                    if check.accepted {
                        Exit::Fine
                    } else {
                        Exit::Finding.forgiven(self.exit.exit_zero)
                    }
                }
            },
        )
    }
}
