//! `hangpoint stats`

use anyhow::{Result, ensure};
use clap::Args;

use super::Exit;
use super::options::{Format, Judging, prose};
use super::sessions::{self, Sessions};
use crate::agents::codex::Codex;
use crate::inspect::Inspector;
use crate::inspect::scan::Listing;
use crate::inspect::stats::{Accountant, sum};
use crate::output;

#[derive(Args, Debug)]
#[command(mut_arg("since", |since| since.help("Only turns that went on this recently, such as 7d")))]
#[command(mut_arg("verbose", |verbose| verbose.hide(true)))]
pub struct Stats {
    #[command(flatten)]
    sessions: Sessions,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    format: Format,
}

impl Stats {
    pub fn run(self) -> Result<Exit> {
        let inspector = Inspector::new(self.judging.reading().full());
        let files = inspector.files(&self.sessions.paths, || self.sessions.home.of(&Codex))?;
        let filter = self.sessions.filter(Listing::All);
        let accountant = Accountant {
            inspector: &inspector,
            since: filter.active_since,
        };
        let scan = sessions::scan(&inspector, &files, &filter, &accountant)?;
        ensure!(
            scan.read_any || scan.problems.is_empty(),
            "found no log that could be read"
        );
        let stats = sum(scan.listed);
        self.format.print(&[&stats], |width| {
            output::stats::render(&stats, prose(width))
        })?;
        Ok(Exit::Fine)
    }
}
