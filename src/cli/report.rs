//! `hangpoint report`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::options::{Depth, Which, print};
use super::{Exit, complain};
use crate::contract::Status;
use crate::diagnosis::last_steps;
use crate::inspect::output_file;
use crate::output::json;
use crate::output::markdown::Markdown;
use crate::privacy::report::{self, Commands};

#[derive(Args, Debug)]
pub struct Report {
    #[command(flatten)]
    which: Which,
    /// Write the report to a file
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// Also write the session as a rollout with no content, with its sub-agents' beside it
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    skeleton: Option<PathBuf>,
    /// Give whole commands and the names of all tools, with only known forms of secrets masked. Read the report before you post it
    #[arg(long)]
    include_commands: bool,
    /// Give the same content as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    depth: Depth,
}

impl Report {
    pub fn run(self) -> Result<Exit> {
        anyhow::ensure!(
            self.skeleton.is_none() || self.skeleton != self.output,
            "the report and the skeleton need a file each"
        );
        for path in self.output.iter().chain(&self.skeleton) {
            output_file::check(path, self.which.given_home())?;
        }
        let (inspector, target) = (self.depth.inspector(), self.which.target()?);
        let (mut inspection, beside) = match &self.skeleton {
            Some(path) => inspector.inspect_with_skeleton(&target, path)?,
            None => (inspector.inspect(&target)?, Vec::new()),
        };
        self.depth.judging.explain(&inspection.verdict);
        // A verdict has no steps for a turn that completed, and a report shows them all the same.
        if let Some(log) = inspection
            .log
            .as_ref()
            .filter(|_| inspection.verdict.status == Status::Completed)
        {
            inspection.verdict.steps = last_steps(log);
        }
        let config = inspection
            .log
            .as_ref()
            .and_then(|log| inspector.config_of(log));
        let commands = if self.include_commands {
            Commands::Whole
        } else {
            Commands::Shapes
        };
        let earlier_runs = inspector.earlier_runs(&inspection.verdict);
        let report = report::Report::new(
            &inspection.verdict,
            &earlier_runs,
            config.as_deref(),
            commands,
        );
        let write = |out: &mut dyn Write| -> io::Result<()> {
            if self.json {
                json::write_line(out, &report)
            } else {
                write!(out, "{}", Markdown(&report))
            }
        };
        match &self.output {
            Some(path) => {
                let inputs = [
                    inspection.log.as_ref().and_then(|log| log.path.as_deref()),
                    self.skeleton.as_deref(),
                ];
                inputs
                    .into_iter()
                    .try_for_each(|input| output_file::refuse_input(path, input))?;
                output_file::write(path, |file| Ok(write(file)?))?;
            }
            None => print(|out| write(out))?,
        }
        beside.iter().for_each(|path| {
            complain(format_args!(
                "a sub-agent's skeleton is in {}",
                path.display()
            ))
        });
        if self.include_commands {
            complain("the report holds whole commands. Read it before you post it.");
        }
        Ok(Exit::Fine)
    }
}
