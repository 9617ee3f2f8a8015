//! `hangpoint check`

use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::choice::Installed;
use super::launching::roles;
use super::options::{ExitZero, Format, duration, prose};
use super::{Exit, complain};
use crate::model::Role;
use crate::os::{self, Side};
use crate::output;
use crate::supervise::check::{CheckRequest, Checked, check};

#[derive(Args, Debug)]
#[command(
    after_help = "Exit codes: 0 if this version is now accepted for `run`; 1 if a proof failed; 2 \
         for hangpoint's own trouble."
)]
pub struct Check {
    /// The roles to rehearse
    #[arg(long, value_parser = roles(), value_delimiter = ',', default_value = "builder,reviewer")]
    role: Vec<Role>,
    /// Accept this version without rehearsing
    #[arg(long)]
    accept: bool,
    /// Rehearse even though a saved allow rule lets a command out of a sandbox
    #[arg(long)]
    accept_rules: bool,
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
            Side::Inside(guard) => guard,
            Side::Done(code) => return Ok(Exit::PassedOn(code.into())),
        };
        let agent = self.installed.agent()?;
        let request = CheckRequest {
            agent,
            home: self.installed.homes.of(agent)?,
            program: self.installed.program(agent, None),
            roles: if self.accept { Vec::new() } else { self.role },
            limit: self.timeout,
            accepts_rules: self.accept_rules,
        };
        let announce = || {
            complain("rehearsing against a scripted model. Your hooks and MCP servers will run.")
        };
        let check = match check(&guard, &request, announce)? {
            Checked::Done(check) => check,
            Checked::Interrupted(stop) => return Ok(Exit::PassedOn(stop.exit_code())),
        };
        self.format.print(&[&check], |width| {
            output::check::render(&check, prose(width))
        })?;
        Ok(if check.accepted {
            Exit::Fine
        } else {
            Exit::Finding.forgiven(self.exit.exit_zero)
        })
    }
}
