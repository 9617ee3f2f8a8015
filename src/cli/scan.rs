//! `hangpoint scan`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, ValueHint};
use indicatif::{ProgressBar, ProgressStyle};

use super::options::{Depth, ExitZero, Format, Home, duration};
use super::{Exit, complain};
use crate::diagnosis::Status;
use crate::inspect::scan::Filter;
use crate::time::Time;
use crate::{codex, output};

/// A scan that is over sooner shows no progress bar.
const LONG: Duration = Duration::from_millis(500);

#[derive(Args, Debug)]
#[command(after_help = "Exit codes: 1 if it lists a hang, else 3 if it lists a failure, else 0; 2 for \
         hangpoint's own trouble.")]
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
        let inspector = self.depth.inspector();
        let files = inspector.files(&self.paths, || codex::home(self.home.codex_home))?;
        let filter = Filter {
            all: self.all,
            active_since: self.since.map(|span| Time::now() - span),
            cwd: self.cwd,
            wants_settings: self.format.json,
        };
        let (started, bar) = (Instant::now(), ProgressBar::hidden());
        bar.set_length(files.count());
        bar.set_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} files, {eta} left")?);
        let show = std::sync::Once::new();
        let scan = inspector.scan(files, &filter, || {
            if started.elapsed() > LONG {
                show.call_once(|| bar.set_draw_target(indicatif::ProgressDrawTarget::stderr()));
            }
            bar.inc(1);
        });
        bar.finish_and_clear();
        scan.problems.iter().for_each(complain);
        if !scan.read_any {
            anyhow::bail!("found no rollout that could be read");
        }
        self.format.print(&scan.listed, |width| output::scan::render(&scan, !self.paths.is_empty(), width))?;
        let exit = match scan.listed.iter().any(|verdict| verdict.is_hang()) {
            true => Exit::Finding,
            false if scan.listed.iter().any(|verdict| verdict.status == Status::Failed) => Exit::FailedTurn,
            false => Exit::Fine,
        };
        // The process is about to end, and freeing 50,000 verdicts one by one takes a while.
        std::mem::forget((scan, inspector));
        Ok(exit.forgiven(self.exit.exit_zero))
    }
}
