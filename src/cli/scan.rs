//! `hangpoint scan`

use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, ValueHint};
use indicatif::{ProgressBar, ProgressStyle};

use super::options::{Depth, ExitZero, Format, Home, duration, print, terminal_width};
use super::{Exit, complain};
use crate::agents::Agent;
use crate::agents::codex::Codex;
use crate::contract::Verdict;
use crate::inspect::scan::{self, Filter, Folder, Listing};
use crate::output::json;
use crate::output::scan::{ScanRow, Scope, render};
use crate::util::time::Time;

/// A scan that is over sooner shows no progress bar.
const LONG: Duration = Duration::from_millis(500);

#[derive(Args, Debug)]
#[command(
    after_help = "Exit codes: 1 if a last turn hung, else 3 if one failed, else 0; 2 for \
         hangpoint's own trouble."
)]
pub struct Scan {
    /// Rollout files, homes or other folders [default: the home]
    #[arg(value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    /// List every session
    #[arg(long)]
    all: bool,
    /// Only sessions that were active this recently, such as 7d
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    since: Option<Duration>,
    /// Only sessions that ran in or below this folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    home: Home,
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
            let scope = if self.paths.is_empty() {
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
        let inspector = ManuallyDrop::new(self.depth.inspector());
        let files = inspector.files(&self.paths, || Codex.home(self.home.codex_home.clone()))?;
        let filter = Filter {
            listing: match (self.all, self.format.json) {
                (true, _) => Listing::All,
                (false, true) => Listing::LastTurn,
                (false, false) => Listing::AnyHang,
            },
            active_since: self.since.map(|span| Time::now() - span),
            cwd: self.cwd.as_deref().map(Folder::new),
            wants_changes: self.format.json,
        };
        let (started, bar) = (Instant::now(), ProgressBar::hidden());
        bar.set_length(files.count());
        bar.set_style(ProgressStyle::with_template(
            "{wide_bar} {pos}/{len} files, {eta} left",
        )?);
        let show = std::sync::Once::new();
        let line = |verdict: &Verdict| {
            self.depth.judging.explain(verdict);
            line(verdict)
        };
        let scan = inspector.scan(&files, &filter, line, || {
            if started.elapsed() > LONG {
                show.call_once(|| bar.set_draw_target(indicatif::ProgressDrawTarget::stderr()));
            }
            bar.inc(1);
        });
        bar.finish_and_clear();
        scan.problems.iter().for_each(complain);
        anyhow::ensure!(scan.read_any, "found no rollout that could be read");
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
