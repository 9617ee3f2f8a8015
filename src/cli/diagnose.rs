//! `hangpoint [TARGET]`

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};
use clap::{Args, CommandFactory};

use super::choice::Which;
use super::options::{Depth, ExitZero, Format, prose};
use super::{Cli, Exit};
use crate::inspect::result_file;
use crate::output::text;

#[derive(Args, Debug)]
pub struct Diagnose {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    depth: Depth,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    exit: ExitZero,
}

impl Diagnose {
    pub fn run(self) -> Result<Exit> {
        let is_command = |word: &&OsString| {
            !Path::new(word).exists() && Cli::command().find_subcommand(word).is_some()
        };
        if let Some(command) = self
            .which
            .word
            .as_ref()
            .filter(is_command)
            .map(|word| word.display())
        {
            bail!("options go after the command, as in `hangpoint {command} --json`");
        }
        let (agent, target) = self.which.target()?;
        let verdict = match result_file::read(&target)? {
            Some(saved) => saved,
            None => self.depth.inspector(agent).inspect(&target)?.verdict,
        };
        self.depth.judging.explain(&verdict);
        self.format
            .print(&[&verdict], |width| text::render(&verdict, prose(width)))?;
        Ok(Exit::from(verdict.status).forgiven(self.exit.exit_zero))
    }
}
