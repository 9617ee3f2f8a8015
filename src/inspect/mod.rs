//! The I/O around the diagnosis: loads a session with its children and its predecessor, and gathers
//! the evidence. It never judges.

mod catalog;
mod entry;
mod family;
mod follow;
mod lineage;
mod load;
mod lookout;
mod predecessor;
pub mod scan;
mod skeleton;
mod target;
pub mod timeline;
pub mod watch;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
pub use catalog::Catalog;
pub use entry::Entry;
pub use follow::{Follower, Pace};
pub use load::{Observer, Reading, load, load_stream};
use lookout::Lookout;
use parking_lot::Mutex;
pub use target::{Found, Target};

use crate::codex::config::Config;
use crate::codex::debug_log;
use crate::old_diagnosis::{self, Evidence, Log, Patience, SessionInfo, Status, Verdict, Writer};
use crate::rollout::{Source, find};
use crate::state::State;
use crate::util::time::Time;

/// Diagnoses sessions as of one moment, sharing what it has listed and read between them.
pub struct Inspector {
    pub patience: Patience,
    pub reading: Reading,
    now: Time,
    lookout: Lookout,
    state: State,
    catalogs: Mutex<HashMap<PathBuf, Arc<Catalog>>>,
    configs: Mutex<HashMap<Layers, Arc<Config>>>,
    settings: Mutex<HashSet<Arc<SessionInfo>>>,
}

/// A home, and the `.codex` folders of a project.
type Layers = (PathBuf, Vec<PathBuf>);

/// A verdict with what it was made from.
pub struct Inspection {
    pub verdict: Verdict,
    /// `None` for a Codex that left no rollout.
    pub log: Option<Log>,
}

impl Inspection {
    /// A verdict has no steps for a turn that completed, and a report shows them all the same.
    pub fn add_last_steps(&mut self) {
        let turn = self
            .log
            .as_ref()
            .and_then(|log| log.session.turn.as_ref())
            .filter(|turn| !turn.inherited);
        self.verdict.steps.extend(
            turn.filter(|_| self.verdict.status == Status::Completed)
                .map(old_diagnosis::last_steps)
                .unwrap_or_default(),
        );
    }
}

impl Inspector {
    pub fn new(patience: Patience, full: bool) -> Self {
        Self {
            patience,
            reading: Reading {
                window: (!full).then_some(Reading::WINDOW),
                ..Reading::new(patience)
            },
            now: Time::now(),
            lookout: Lookout::default(),
            state: State::of_user(),
            catalogs: Mutex::default(),
            configs: Mutex::default(),
            settings: Mutex::default(),
        }
    }

    /// The whole verdict on a target.
    pub fn inspect(&self, target: &Target) -> Result<Inspection> {
        self.inspect_found(self.find(target)?, &mut ())
    }

    pub fn inspect_found(&self, found: Found, observer: &mut impl Observer) -> Result<Inspection> {
        let (name, loaded, notes) = match found {
            Found::Unlogged(verdict) => {
                return Ok(Inspection {
                    verdict: *verdict,
                    log: None,
                });
            }
            Found::Stream(Some(pipe)) => {
                let loaded = load_stream(File::open(&pipe)?, self.reading, observer);
                (pipe, loaded, None)
            }
            Found::Stream(None) => (
                "standard input".into(),
                load_stream(std::io::stdin().lock(), self.reading, observer),
                None,
            ),
            Found::File { path, among } => {
                let loaded = load(&path, self.reading, observer);
                (path, loaded, among)
            }
        };
        let mut log = loaded.with_context(|| name.display().to_string())?;
        load::require_sound(&log).with_context(|| name.display().to_string())?;
        let mut verdict = self.judge(&mut log);
        self.compare(&mut verdict, log.path.as_deref());
        if let Some(others) = notes {
            verdict
                .warnings
                .extend(self.trouble_among(&others, &verdict));
        }
        Ok(Inspection {
            verdict,
            log: Some(log),
        })
    }

    /// The verdict, without `changes`. It is the one that `hangpoint run` saved, if that is still the last word.
    fn judge(&self, log: &mut Log) -> Verdict {
        let evidence = self.gather(log);
        let verdict = old_diagnosis::diagnose(log, &evidence);
        match (evidence.writer, self.state.saved_for(log)) {
            (Writer::Gone, Some(saved)) => verdict.with_saved(saved),
            _ => verdict,
        }
    }

    /// Adds the log's children where they matter, and returns the evidence on it.
    fn gather(&self, log: &mut Log) -> Evidence {
        let turn = log.session.turn.as_ref();
        let is_open = turn.is_none_or(|turn| turn.is_waiting() || turn.inherited);
        let may_linger = log
            .header()
            .is_some_and(|header| header.source == Source::Exec);
        let is_eventful =
            turn.is_none_or(|turn| !turn.is_complete()) || !log.session.past.is_empty();
        let look = |log: &Log| {
            if is_open || may_linger {
                self.lookout.writer(log, !is_open)
            } else {
                Writer::Gone
            }
        };
        let mut writer = look(log);
        let is_alive = matches!(writer, Writer::Alive(_));
        if self.add_children(log, is_alive && is_open) && is_alive {
            writer = look(log);
        }
        if is_eventful {
            add_debug_log(log);
        }
        let config = is_eventful.then(|| self.config_of(log)).flatten();
        Evidence {
            config,
            ..Evidence::new(self.now, self.patience, writer)
        }
    }

    /// Adds the children that the verdict needs, or with `always` all. Returns whether there are any.
    pub fn add_children(&self, log: &mut Log, always: bool) -> bool {
        if let Some(path) = log
            .path
            .as_deref()
            .filter(|_| always || family::needs_children(log))
        {
            let mut seen = log
                .family()
                .filter_map(|member| member.path.clone())
                .collect();
            let catalog = self.catalog_around(path);
            family::adopt(log, &catalog, self.reading.brief(), always, &mut seen);
        }
        !log.children.is_empty()
    }

    /// The catalog of the home that a file lies in, or else of its own folder.
    pub fn catalog_around(&self, file: &Path) -> Arc<Catalog> {
        let folder = file.parent().unwrap_or(file);
        match find::home_of(file) {
            Some(home) => self.catalog_of(home, || Catalog::of_home(home)),
            // Keyed apart from a catalog of the folder with all below it.
            None => self.catalog_of(&folder.join("*"), || {
                Catalog::of_neighbours(None, &[folder.to_owned()])
            }),
        }
    }

    fn catalog_of(&self, key: &Path, list: impl FnOnce() -> Catalog) -> Arc<Catalog> {
        let mut catalogs = self.catalogs.lock();
        catalogs.get(key).cloned().unwrap_or_else(|| {
            catalogs
                .entry(key.to_owned())
                .or_insert(Arc::new(list()))
                .clone()
        })
    }

    /// The configuration of the home that the log lies in, and of its project.
    pub fn config_of(&self, log: &Log) -> Option<Arc<Config>> {
        let home = find::home_of(log.path.as_deref()?)?;
        let cwd = log
            .session
            .context
            .as_ref()
            .and_then(|context| context.cwd.as_ref())
            .or(log.header().and_then(|header| header.cwd.as_ref()));
        let project = cwd
            .map(|cwd| crate::codex::config::project_layers(home, Path::new(cwd)))
            .unwrap_or_default();
        let mut configs = self.configs.lock();
        let config = configs
            .entry((home.to_owned(), project))
            .or_insert_with_key(|(home, project)| Arc::new(Config::load(home, project)));
        Some(config.clone()).filter(|config| config.exists)
    }
}

/// `codex exec` writes no debug log. For other clients it may show what the last wait was.
fn add_debug_log(log: &mut Log) {
    family::for_each_child(log, add_debug_log);
    log.requests = requests_of(log);
}

fn requests_of(log: &Log) -> Option<debug_log::Requests> {
    let header = log
        .header()
        .filter(|header| header.source != Source::Exec)?;
    let turn = log
        .session
        .turn
        .as_ref()
        .filter(|turn| !turn.is_complete() && turn.batch.is_empty())?;
    debug_log::requests(
        find::home_of(log.path.as_deref()?)?,
        header.id.as_deref()?,
        turn.stage_began.at?,
    )
}
