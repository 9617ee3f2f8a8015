//! From what the user named to the session that is meant.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use super::{Catalog, Inspector, Reading, load};
use crate::agents::Agent;
use crate::contract::{Status, Verdict};
use crate::diagnosis::{Evidence, Live, Startup, Writer, diagnose_unlogged, outcome};
use crate::os::Activity;
use crate::os::parallel;
use crate::say;
use crate::session::StallLimits;
use crate::util::sentence::{Count, Id, Sentence};
use crate::util::time::Time;

/// Other sessions count as recent if they were active within this time of the chosen one.
const RECENT: std::time::Duration = std::time::Duration::from_secs(24 * 3600);
const MOST_RECENT: usize = 100;

#[derive(Clone, Debug)]
pub enum Target {
    /// Standard input, or a pipe that the shell has opened and names, as in `<(command)`.
    Stream(Option<PathBuf>),
    File(PathBuf),
    /// Its most recently active session.
    Folder(PathBuf),
    /// The same, or an agent of this home that has no log.
    Home(PathBuf),
    /// A session of this home, by any part of its id.
    Id {
        part: String,
        home: PathBuf,
    },
}

pub enum Found {
    Stream(Option<PathBuf>),
    /// With the others that it was chosen among, if it was.
    File {
        path: PathBuf,
        among: Option<Others>,
    },
    Unlogged(Box<Verdict>),
}

/// Recent sessions whose last record is not an answer, and live ones without a log.
pub struct Others {
    files: Vec<PathBuf>,
    unlogged: Vec<Verdict>,
}

impl Target {
    pub fn new(agent: &dyn Agent, word: Option<&OsStr>, home: Option<PathBuf>) -> Result<Self> {
        let home = || agent.home(home);
        let Some(word) = word else {
            return home().map(Self::Home);
        };
        if word == "-" {
            return Ok(Self::Stream(None));
        }
        let id_part = word.to_str().filter(|word| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
        });
        match (Path::new(word).metadata(), id_part) {
            (Ok(metadata), _) if metadata.is_dir() => Ok(Self::Folder(absolute(word.as_ref())?)),
            (Ok(metadata), _) if !metadata.is_file() && is_open_descriptor(word.as_ref()) => {
                Ok(Self::Stream(Some(word.into())))
            }
            (Ok(_), _) => Ok(Self::File(absolute(word.as_ref())?)),
            (Err(_), Some(part)) => Ok(Self::Id {
                part: part.to_owned(),
                home: home()?,
            }),
            (Err(error), None) => {
                bail!(
                    "{}: {error}. Name a file, a folder, a session id or a command (see --help)",
                    word.display()
                )
            }
        }
    }
}

fn is_open_descriptor(path: &Path) -> bool {
    ["/dev/stdin", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|start| path.starts_with(start))
}

/// Only a whole path shows the home that a file lies in.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let goes_up = path
        .components()
        .any(|part| part == std::path::Component::ParentDir);
    Ok(if goes_up {
        dunce::canonicalize(path)?
    } else {
        std::path::absolute(path)?
    })
}

impl Inspector {
    /// Whether an agent of this home is starting, or a run of it was saved that has no log.
    pub fn knows_of_unlogged(agent: &'static dyn Agent, home: &Path) -> bool {
        let inspector = Self::new(Reading::new(agent, StallLimits::Usual));
        inspector.state.saved_without_log(home).is_some()
            || inspector
                .processes
                .without_log(home)
                .iter()
                .any(|live| agent.is_headless(&live.agent))
    }

    pub fn find(&self, target: &Target) -> Result<Found> {
        match target {
            Target::Stream(pipe) => Ok(Found::Stream(pipe.clone())),
            Target::File(path) => Ok(Found::File {
                path: path.clone(),
                among: None,
            }),
            Target::Folder(folder) => self.newest(
                folder,
                &self.catalog_of(folder, || Catalog::of_folder(self.agent(), folder)),
                Vec::new(),
            ),
            Target::Home(home) => {
                let live = self
                    .processes
                    .without_log(home)
                    .into_iter()
                    .filter(|live| self.agent().is_headless(&live.agent))
                    .filter_map(|live| self.without_log(live, home));
                let unlogged = live
                    .chain(self.state.saved_without_log(home).map(outcome::of_saved))
                    .collect();
                self.newest(
                    home,
                    &self.catalog_of(home, || Catalog::of_home(self.agent(), home)),
                    unlogged,
                )
            }
            Target::Id { part, home } => match &self
                .catalog_of(home, || Catalog::of_folder(self.agent(), home))
                .matching(part)[..]
            {
                [only] => Ok(Found::File {
                    path: only.path.clone(),
                    among: None,
                }),
                [] => self
                    .state
                    .saved_by_id(part)
                    .map(|saved| Found::Unlogged(outcome::of_saved(saved).into()))
                    .ok_or_else(|| {
                        anyhow!(
                            "no file is named {part}, and no session under {} has it in its id",
                            home.display()
                        )
                    }),
                several => {
                    let ids: Vec<_> = several
                        .iter()
                        .take(5)
                        .filter_map(|entry| entry.id())
                        .collect();
                    bail!(
                        "{} sessions have {part} in their id. Give more of it. The latest:\n  {}",
                        several.len(),
                        ids.join("\n  ")
                    )
                }
            },
        }
    }

    fn newest(
        &self,
        folder: &Path,
        catalog: &Catalog,
        mut unlogged: Vec<Verdict>,
    ) -> Result<Found> {
        let ends = catalog.by_activity(self.reading);
        let chosen = ends
            .iter()
            .position(|(entry, _)| !entry.is_subagent())
            .or((!ends.is_empty()).then_some(0));
        let last_at = chosen.and_then(|index| ends[index].1.at);
        unlogged.sort_by_key(Verdict::as_of);
        if let Some(verdict) =
            unlogged.pop_if(|verdict| chosen.is_none() || verdict.as_of() > last_at)
        {
            return Ok(Found::Unlogged(verdict.into()));
        }
        let Some(chosen) = chosen else {
            return Err(self.nothing_in(folder, catalog));
        };
        let is_recent = |at: Option<Time>| at.map(|at| at + RECENT) >= last_at;
        let others = ends[chosen + 1..]
            .iter()
            .take_while(|(_, last)| is_recent(last.at))
            .filter(|(_, last)| !last.is_answered);
        let files = others
            .take(MOST_RECENT)
            .map(|(entry, _)| entry.path.clone())
            .collect();
        unlogged.retain(|verdict| verdict.run.is_none() || is_recent(verdict.as_of()));
        Ok(Found::File {
            path: ends[chosen].0.path.clone(),
            among: Some(Others { files, unlogged }),
        })
    }

    /// The error for a folder in which no session could be read.
    pub(super) fn nothing_in(&self, folder: &Path, catalog: &Catalog) -> anyhow::Error {
        let unreadable = catalog.entries.iter().rev().find_map(|entry| {
            let error = load(&entry.path, &[], self.reading.brief(), &mut ()).err()?;
            Some(format!("{}: {error:#}", entry.path.display()))
        });
        let problem = unreadable.or(catalog.problems.first().cloned());
        anyhow!(
            "no sessions under {}. {}{}",
            folder.display(),
            self.agent().no_sessions_hint(),
            problem
                .map(|problem| format!("\n{problem}"))
                .unwrap_or_default()
        )
    }

    /// The verdict on a live headless agent that has no log, unless that is as it should be.
    pub(super) fn without_log(&self, live: Live, home: &Path) -> Option<Verdict> {
        let process = &live.agent;
        // Such a run may be well under way, and nothing outside it can tell.
        if process.activity != Activity::ReadingStdin && self.agent().keeps_no_log(process) {
            return None;
        }
        let since = process.started;
        let session = self.agent().unlogged_session(since, process.cwd.as_deref());
        let config = Some(
            self.agent()
                .config(home, process.cwd.as_deref(), &process.arguments)
                .into(),
        );
        let writer = Writer::Alive(Some(Box::new(live)));
        let evidence = Evidence {
            config,
            ..Evidence::new(self.agent(), self.now, writer)
        };
        Some(diagnose_unlogged(
            session,
            Startup::Starting,
            since,
            self.reading.limits,
            &evidence,
        ))
    }

    /// A warning if the chosen session is fine and another recent one is not.
    pub(super) fn trouble_among(&self, others: &Others, chosen: &Verdict) -> Option<Sentence> {
        if !matches!(chosen.status, Status::Completed | Status::Running) {
            return None;
        }
        let logged = parallel::filter_map(&others.files, |path| {
            let mut log = self.load(path, &mut ()).ok()?;
            log.header()
                .is_none_or(|header| !header.source.is_subagent())
                .then(|| self.judge(&mut log))
        });
        let troubled: Vec<_> = logged
            .iter()
            .chain(&others.unlogged)
            .filter(|other| other.went_wrong())
            .collect();
        let (first, status) = (troubled.first()?, <&str>::from(troubled.first()?.status));
        let which = match (&first.session.id, first.hang_point.as_ref()) {
            (Some(id), _) => say!(
                "Another recent session is {}: see `hangpoint {}`.",
                status,
                Id(id)
            ),
            (None, Some(point)) => say!(
                "Another {}, which has no log, is {}: {}.",
                self.agent().name(),
                status,
                point.summary
            ),
            (None, None) => say!("Another recent session is {}.", status),
        };
        Some(match troubled.len() {
            1 => which,
            count => say!(
                "{} In all, {} went wrong; `hangpoint scan` lists them.",
                which,
                Count(count as u64, "recent session")
            ),
        })
    }
}
