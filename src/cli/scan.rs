//! `hangpoint scan`

use std::io::Write;
use std::mem::ManuallyDrop;

use anyhow::{Context, Result};
use clap::Args;

use super::Exit;
use super::options::{Depth, ExitZero, Format, print, terminal_width};
use super::sessions::{self, Sessions};
use crate::contract::Verdict;
use crate::inspect::scan::{self, Filter, Listing, OfVerdict};
use crate::output::json;
use crate::output::scan::{ScanRow, Scope, render};

#[derive(Args, Debug)]
#[command(
    after_help = "Exit codes: 1 if a last turn hung, else 3 if one failed, else 0; 2 for \
         hangpoint's own trouble."
)]
pub struct Scan {
    #[command(flatten)]
    sessions: Sessions,
    /// List every session
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    depth: Depth,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    exit: ExitZero,
}

impl Scan {
    pub fn run(self) -> Result<Exit> {
        let exit = if self.format.json {
            let scan = self.scan(json::line)?;
            print(|out| scan.listed.iter().try_for_each(|line| out.write_all(line)))?;
            exit_of(&scan)
        } else {
            let width = terminal_width();
            let scan = self.scan(|verdict| ScanRow::of(verdict, width))?;
            let scope = if self.sessions.paths.is_empty() {
                Scope::Home
            } else {
                Scope::NamedPaths
            };
            self.format.color.print(&render(&scan, scope, width))?;
            exit_of(&scan)
        };
        Ok(exit.forgiven(self.exit.exit_zero))
    }

    /// Nothing is freed, as the process is about to end and there may be 50,000 of everything.
    fn scan<T: Send>(
        &self,
        line: impl Fn(&Verdict) -> T + Sync,
    ) -> Result<ManuallyDrop<scan::Scan<T>>> {
        let listing = match (self.all, self.format.json) {
            (true, _) => Listing::All,
            (false, true) => Listing::LastTurn,
            (false, false) => Listing::AnyHang,
        };
        let filter = Filter {
            wants_changes: self.format.json,
            ..self.sessions.filter(listing)
        };
        let lister = OfVerdict(|verdict: &Verdict| {
            self.depth.judging.explain(verdict);
            line(verdict)
        });
        let groups = self.sessions.by_agent(|| vec![self.sessions.homes.usual()]);
        let mut all: Option<scan::Scan<T>> = None;
        for (place, (agent, paths)) in groups.iter().enumerate() {
            let inspector = ManuallyDrop::new(self.depth.inspector(*agent));
            let files = inspector.files(paths, || self.sessions.homes.of(*agent))?;
            if files.count() == 0 && (all.is_some() || place + 1 < groups.len()) {
                continue;
            }
            inspector.require_files(&files)?;
            let scan = sessions::scan(&inspector, &files, &filter, &lister)?;
            all = Some(match all {
                Some(earlier) => earlier.merge(scan),
                None => scan,
            });
        }
        let noun = groups[0].0.log_name().noun;
        let scan = all
            .filter(|scan| scan.read_any)
            .with_context(|| format!("found no {noun} that could be read"))?;
        Ok(ManuallyDrop::new(scan))
    }
}

fn exit_of<T>(scan: &scan::Scan<T>) -> Exit {
    match (scan.hangs, scan.failures) {
        (0, 0) => Exit::Fine,
        (0, _) => Exit::FailedTurn,
        _ => Exit::Finding,
    }
}
