//! `hangpoint [TARGET]`

use anyhow::Result;
use clap::Args;

use super::Exit;
use super::options::{Depth, ExitZero, Format, Which, prose};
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
        let verdict = self.depth.inspector().inspect(&self.which.target()?)?.verdict;
        self.format.print(&[&verdict], |width| text::render(&verdict, prose(width)))?;
        Ok(Exit::from(verdict.status).forgiven(self.exit.exit_zero))
    }
}
