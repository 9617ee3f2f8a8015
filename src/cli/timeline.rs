//! `hangpoint timeline`

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::Exit;
use super::choice::Which;
use super::options::{Depth, Format};
use crate::inspect::output_file;
use crate::inspect::timeline::Turns;
use crate::output;

#[derive(Args, Debug)]
pub struct Timeline {
    #[command(flatten)]
    which: Which,
    /// Show this turn, counted from 1 [default: the last]
    #[arg(long, value_name = "N", value_parser = turn, conflicts_with = "all")]
    turn: Option<u64>,
    /// Show every turn
    #[arg(long)]
    all: bool,
    /// Also write Chrome trace events, for Perfetto
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    trace: Option<PathBuf>,
    #[command(flatten)]
    depth: Depth,
    #[command(flatten)]
    format: Format,
}

fn turn(text: &str) -> Result<u64, &'static str> {
    text.parse()
        .ok()
        .filter(|number| *number > 0)
        .ok_or("expected the number of a turn, counted from 1")
}

impl Timeline {
    pub fn run(self) -> Result<Exit> {
        let (agent, target) = self.which.target()?;
        if let Some(path) = &self.trace {
            output_file::check(path, self.which.homes.given(agent))?;
        }
        let wanted = if self.all {
            Turns::All
        } else {
            self.turn.map_or(Turns::Last, Turns::Number)
        };
        let (timeline, verdict) = self.depth.inspector(agent).timeline(&target, wanted)?;
        self.depth.judging.explain(&verdict);
        if let Some(path) = &self.trace {
            output_file::refuse_input(path, timeline.session.path.as_ref().map(AsRef::as_ref))?;
            output_file::write(path, |file| Ok(output::trace::write(file, &timeline)?))?;
        }
        self.format.print(&[&timeline], |width| {
            output::timeline::render(&timeline, width)
        })?;
        Ok(Exit::Fine)
    }
}
