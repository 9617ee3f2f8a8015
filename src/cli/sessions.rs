//! The options that choose many sessions, and reading those with a progress bar.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, ValueHint};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::choice::Homes;
use super::complain;
use super::options::duration;
use crate::agents::{self, Agent};
use crate::inspect::scan::{Files, Filter, Folder, Lister, Listing, Scan};
use crate::inspect::{Inspector, recognise};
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
    pub homes: Homes,
}

impl Sessions {
    /// Each agent whose sessions are meant, with the paths that may hold them. With no paths, that is
    /// the agent's home, and `usual` says which agents are meant if no option does.
    pub fn by_agent(
        &self,
        usual: impl FnOnce() -> Vec<&'static dyn Agent>,
    ) -> Vec<(&'static dyn Agent, Vec<PathBuf>)> {
        let named = self.homes.named();
        if self.paths.is_empty() {
            let agents = if named.is_empty() { usual() } else { named };
            return agents
                .into_iter()
                .map(|agent| (agent, Vec::new()))
                .collect();
        }
        let mut groups = agents::ALL.map(|agent| (agent, Vec::new()));
        for path in &self.paths {
            let mut owners = if path.is_dir() {
                recognise::folder(path)
            } else {
                Vec::from_iter(recognise::file(path))
            };
            owners.retain(|owner| {
                !path.is_dir()
                    || named.is_empty()
                    || named.iter().any(|agent| agent.id() == owner.id())
            });
            if owners.is_empty() {
                owners.push(named.first().copied().unwrap_or(agents::ALL[0]));
            }
            for (agent, paths) in &mut groups {
                paths.extend(
                    owners
                        .iter()
                        .any(|owner| owner.id() == agent.id())
                        .then(|| path.clone()),
                );
            }
        }
        groups
            .into_iter()
            .filter(|(_, paths)| !paths.is_empty())
            .collect()
    }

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
