//! `hangpoint stats`

use anyhow::{Result, ensure};
use clap::Args;

use super::Exit;
use super::options::{Format, Judging, prose};
use super::sessions::{self, Sessions};
use crate::agents;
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
        let filter = self.sessions.filter(Listing::All);
        let (mut sessions, mut has_read_any, mut has_problems) = (Vec::new(), false, false);
        for (agent, paths) in self.sessions.by_agent(|| agents::ALL.to_vec()) {
            let inspector = Inspector::new(self.judging.reading(agent).full());
            let files = inspector.files(&paths, || self.sessions.homes.of(agent))?;
            let accountant = Accountant {
                inspector: &inspector,
                since: filter.active_since,
            };
            let scan = sessions::scan(&inspector, &files, &filter, &accountant)?;
            has_read_any |= scan.read_any;
            has_problems |= !scan.problems.is_empty();
            sessions.extend(scan.listed);
        }
        ensure!(
            has_read_any || !has_problems,
            "found no log that could be read"
        );
        let stats = sum(sessions);
        self.format.print(&[&stats], |width| {
            output::stats::render(&stats, prose(width))
        })?;
        Ok(Exit::Fine)
    }
}
