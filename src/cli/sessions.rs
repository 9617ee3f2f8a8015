//! The options that choose many sessions, and reading those with a progress bar.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, ValueHint};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::complain;
use super::options::{Home, duration};
use crate::inspect::Inspector;
use crate::inspect::scan::{Files, Filter, Folder, Lister, Listing, Scan};
use crate::util::time::Time;

/// A scan that is over sooner shows no progress bar.
const LONG: Duration = Duration::from_millis(500);

#[derive(Args, Debug)]
pub struct Sessions {
    /// Logs, homes or other folders [default: the home]
    #[arg(value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
    /// Only sessions that were active this recently, such as 7d
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    since: Option<Duration>,
    /// Only sessions that ran in or below this folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    pub home: Home,
}

impl Sessions {
    pub fn filter(&self, listing: Listing) -> Filter {
        Filter {
            listing,
            active_since: self.since.map(|span| Time::now() - span),
            cwd: self.cwd.as_deref().map(Folder::new),
            wants_changes: false,
        }
    }
}

/// Reads the files, and names on stderr those that could not be read.
pub fn scan<L: Lister>(
    inspector: &Inspector,
    files: &Files,
    filter: &Filter,
    lister: &L,
) -> Result<Scan<L::Line>> {
    let (started, bar) = (Instant::now(), ProgressBar::hidden());
    bar.set_length(files.count());
    bar.set_style(ProgressStyle::with_template(
        "{wide_bar} {pos}/{len} files, {eta} left",
    )?);
    let show = std::sync::Once::new();
    let scan = inspector.scan(files, filter, lister, || {
        if started.elapsed() > LONG {
            show.call_once(|| bar.set_draw_target(ProgressDrawTarget::stderr()));
        }
        bar.inc(1);
    });
    bar.finish_and_clear();
    scan.problems.iter().for_each(complain);
    Ok(scan)
}
