//! `hangpoint report`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};

use super::choice::Which;
use super::options::{Depth, print};
use super::{Exit, complain};
use crate::agents::{self, Agent};
use crate::contract::{Status, Verdict};
use crate::diagnosis::last_steps;
use crate::inspect::{Inspection, Inspector, Target, output_file, result_file};
use crate::output::json;
use crate::output::markdown::Markdown;
use crate::privacy::report::{self, Commands};

#[derive(Args, Debug)]
#[command(after_help = "TARGET may also be a file that `hangpoint run --result` wrote.")]
pub struct Report {
    #[command(flatten)]
    which: Which,
    /// Write the report to a file
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// Also write the session as a log with no content, with its sub-agents' beside it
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

/// An inspection, with the files of the sub-agents' skeletons that were written on the way.
type Inspected = (Inspection, Vec<PathBuf>);

impl Report {
    pub fn run(self) -> Result<Exit> {
        let (agent, target) = self.which.target()?;
        self.check_outputs(agent, &target)?;
        let result = result_file::read(&target)?;
        let inspector = self.depth.inspector(
            result
                .as_ref()
                .map_or(agent, |result| agents::by_id(result.session.agent)),
        );
        let (inspection, beside) = match result {
            Some(result) => self.inspect_result(&inspector, result)?,
            None => self.inspect_session(&inspector, &target)?,
        };
        let Inspection { verdict, log } = &inspection;
        self.depth.judging.explain(verdict);

        let config = log.as_ref().and_then(|log| inspector.config_of(log));
        let earlier_runs = inspector.earlier_runs(verdict);
        let commands = if self.include_commands {
            Commands::Whole
        } else {
            Commands::Shapes
        };
        let report = report::Report::new(verdict, &earlier_runs, config.as_deref(), commands);
        self.write(&report, log.as_ref().and_then(|log| log.path.as_deref()))?;

        for path in beside {
            complain(format_args!(
                "a sub-agent's skeleton is in {}",
                path.display()
            ));
        }
        if self.include_commands {
            complain("the report holds whole commands. Read it before you post it.");
        }
        Ok(Exit::Fine)
    }

    /// Fails before anything is written if one of the outputs may not be.
    fn check_outputs(&self, agent: &dyn Agent, target: &Target) -> Result<()> {
        ensure!(
            self.skeleton.is_none() || self.skeleton != self.output,
            "the report and the skeleton need a file each"
        );
        for path in self.output.iter().chain(&self.skeleton) {
            output_file::check(path, self.which.homes.given(agent))?;
            if let Target::File(input) = target {
                output_file::refuse_input(path, Some(input))?;
            }
        }
        Ok(())
    }

    fn inspect_session(&self, inspector: &Inspector, target: &Target) -> Result<Inspected> {
        let (mut inspection, beside) = match &self.skeleton {
            Some(path) => inspector.inspect_with_skeleton(target, path)?,
            None => (inspector.inspect(target)?, Vec::new()),
        };
        // A verdict has no steps for a turn that completed, and a report shows them all the same.
        if inspection.verdict.status == Status::Completed
            && let Some(log) = &inspection.log
        {
            inspection.verdict.steps = last_steps(log);
        }
        Ok((inspection, beside))
    }

    fn inspect_result(&self, inspector: &Inspector, result: Verdict) -> Result<Inspected> {
        let home = self.which.homes.of(inspector.reading.agent).ok();
        let inspection = inspector.inspect_result(result, home.as_deref());
        let Some(skeleton) = &self.skeleton else {
            return Ok((inspection, Vec::new()));
        };
        let log_path = inspection.log.as_ref().and_then(|log| log.path.clone());
        let log_path = log_path.context(
            "a skeleton is made from the session's rollout, and this result's is not here. Name \
             the home that holds it with --codex-home, or leave out --skeleton",
        )?;
        let (_, beside) = inspector.inspect_with_skeleton(&Target::File(log_path), skeleton)?;
        Ok((inspection, beside))
    }

    fn write(&self, report: &report::Report, log_path: Option<&Path>) -> Result<()> {
        let write = |out: &mut dyn Write| -> io::Result<()> {
            if self.json {
                json::write_line(out, report)
            } else {
                write!(out, "{}", Markdown(report))
            }
        };
        let Some(path) = &self.output else {
            return Ok(print(|out| write(out))?);
        };
        output_file::refuse_input(path, log_path)?;
        output_file::refuse_input(path, self.skeleton.as_deref())?;
        output_file::write(path, |file| Ok(write(file)?))
    }
}
