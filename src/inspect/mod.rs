//! The I/O around the diagnosis: it finds a session, loads it with its children, and gathers the
//! evidence that `diagnosis` asks for. It judges nothing.

pub mod board;
mod catalog;
mod entry;
mod family;
mod follow;
mod lineage;
mod load;
mod monitor;
pub mod output_file;
mod pace;
mod predecessor;
pub mod recognise;
pub mod result_file;
mod runs;
pub mod scan;
mod skeleton;
mod sleep_watch;
pub mod stats;
mod target;
pub mod timeline;
pub mod unstick;
pub mod watch;
mod watched;
mod writers;
mod written_files;

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
pub use catalog::Catalog;
pub use entry::Entry;
use family::Children;
pub use follow::Follower;
pub use load::{Observer, Reading, fold_lines, load, load_stream};
pub use monitor::Monitor;
pub use pace::Pace;
use parking_lot::Mutex;
pub use sleep_watch::SleepWatch;
pub use target::{Found, Target};
use watched::WatchedSession;
use writers::ProcessSnapshot;

use crate::agents::Agent;
use crate::contract::{Status, Verdict};
use crate::diagnosis::{
    self, Advisor, Evidence, Log, Needs, Writer, WriterSearch, outcome, overcome,
};
use crate::model::Config;
use crate::state::State;
use crate::util::time::Time;

/// Diagnoses sessions as of one moment, sharing what it has listed and read between them.
pub struct Inspector {
    pub reading: Reading,
    now: Time,
    processes: ProcessSnapshot,
    state: State,
    catalogs: Mutex<HashMap<PathBuf, Arc<Catalog>>>,
    /// By home, and within that by session.
    titles: Mutex<HashMap<PathBuf, HashMap<String, String>>>,
    configs: Mutex<HashMap<ConfigKey, Arc<Config>>>,
}

/// What a configuration depends on: a home, a working folder and an agent's arguments.
type ConfigKey = (PathBuf, Option<String>, Vec<String>);

/// A verdict with what it was made from.
pub struct Inspection {
    pub verdict: Verdict,
    /// `None` for an agent that left no log.
    pub log: Option<Log>,
}

impl Inspector {
    pub fn new(reading: Reading) -> Self {
        Self {
            reading,
            now: Time::now(),
            processes: ProcessSnapshot::new(reading.agent),
            state: State::of_user(),
            catalogs: Mutex::default(),
            titles: Mutex::default(),
            configs: Mutex::default(),
        }
    }

    fn agent(&self) -> &'static dyn Agent {
        self.reading.agent
    }

    /// The whole verdict on a target.
    pub fn inspect(&self, target: &Target) -> Result<Inspection> {
        self.inspect_found(self.find(target)?, &mut ())
    }

    /// The whole verdict on a session, whose records `observer` sees on the way.
    pub fn inspect_found(&self, found: Found, observer: &mut impl Observer) -> Result<Inspection> {
        let (name, loaded, others) = match found {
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
            Found::Stream(None) => {
                let loaded = load_stream(std::io::stdin().lock(), self.reading, observer);
                ("standard input".into(), loaded, None)
            }
            Found::File { path, among } => {
                let loaded = self.load(&path, observer);
                (path, loaded, among)
            }
        };
        let name = || name.display().to_string();
        let mut log = loaded.with_context(name)?;
        load::require_sound(&log, self.reading).with_context(name)?;
        let mut verdict = self.judge(&mut log);
        self.compare(&mut verdict, log.path.as_deref());
        if let Some(others) = others {
            verdict
                .warnings
                .extend(self.trouble_among(&others, &verdict));
        }
        Ok(Inspection {
            verdict,
            log: Some(log),
        })
    }

    /// Whether a process has, or may have, the session of this log open.
    pub fn is_open(&self, log: &Log) -> bool {
        !matches!(
            self.processes.writer(log, WriterSearch::Everywhere),
            Writer::Gone
        )
    }

    /// The session that goes on in this file, with any files that it was in before.
    pub fn load(&self, path: &Path, observer: &mut impl Observer) -> Result<Log> {
        load(path, &self.earlier_files(path), self.reading, observer)
    }

    /// The files that a session was in before it went on in this one, the oldest first.
    pub fn earlier_files(&self, path: &Path) -> Vec<PathBuf> {
        if self
            .agent()
            .read_name(path)
            .is_some_and(|name| name.is_continuation)
        {
            self.catalog_around(path).earlier_files(path)
        } else {
            Vec::new()
        }
    }

    /// The verdict without `changes`. It is the one that `hangpoint run` saved, if that is still
    /// the last word.
    fn judge(&self, log: &mut Log) -> Verdict {
        let mut evidence = self.gather(log);
        let mut verdict = diagnosis::diagnose(log, &evidence);
        // Signs of life only ever put a stall off, so they are looked for only where there is one.
        if verdict.status == Status::Hung && evidence.live().is_some() {
            verdict = self.judge_with_signs(log, &mut evidence);
        }

        let is_dead = matches!(evidence.writer, Writer::Gone | Writer::Replaced);
        let saved_runs: Vec<_> = log
            .session
            .id()
            .map(|id| self.state.saved_runs_of(id).collect())
            .unwrap_or_default();
        if let Some(latest) = saved_runs.first().filter(|_| is_dead) {
            let advisor = Advisor::new(Some(log), &evidence);
            verdict = outcome::with_saved(verdict, log, latest.clone(), &advisor);
        }
        verdict.session.title = verdict.session.title.or_else(|| self.title_of(log));
        for saved in saved_runs.iter().rev() {
            overcome::add_saved(&mut verdict, saved, self.agent());
        }
        verdict
    }

    fn title_of(&self, log: &Log) -> Option<String> {
        let home = self.agent().home_of_log(log.path.as_deref()?)?;
        let mut titles = self.titles.lock();
        let of_home = titles
            .entry(home.to_owned())
            .or_insert_with(|| self.agent().titles(home));
        of_home.get(log.session.id()?).cloned()
    }

    /// The verdict on a live session, after one look at what its processes do, or two.
    fn judge_with_signs(&self, log: &Log, evidence: &mut Evidence) -> Verdict {
        let mut monitor = Monitor::default();
        monitor.look(evidence);
        let verdict = diagnosis::diagnose(log, evidence);
        if !Needs::a_second_look(&verdict) {
            return verdict;
        }
        std::thread::sleep(Monitor::SECOND_LOOK);
        // If the agent has exited meanwhile, the log that was read no longer says how it stands.
        let writer @ Writer::Alive(Some(_)) =
            ProcessSnapshot::new(self.agent()).writer(log, WriterSearch::Everywhere)
        else {
            return verdict;
        };
        evidence.writer = writer;
        evidence.now = Time::now();
        monitor.look(evidence);
        diagnosis::diagnose(log, evidence)
    }

    /// Adds the log's children where they matter, and returns the evidence on it.
    fn gather(&self, log: &mut Log) -> Evidence {
        let needs = Needs::of(log);
        let mut writer = self.processes.writer(log, needs.writer);
        // While a turn waits, the progress of any child counts.
        if matches!(writer, Writer::Alive(_))
            && needs.writer == WriterSearch::Everywhere
            && log.may_have_children()
        {
            self.add_children(log, Children::All);
            // Their commands are the family's too.
            if !log.children.is_empty() {
                writer = self.processes.writer(log, needs.writer);
            }
        } else {
            self.add_children(log, Children::Needed);
        }
        self.add_requests(log);
        let mut evidence = Evidence::new(self.agent(), self.now, writer);
        if needs.config {
            evidence.config = self.config_for(log, &evidence);
        }
        evidence
    }

    fn add_children(&self, log: &mut Log, which: Children) {
        if let Some(path) = &log.path
            && which.are_wanted_of(log)
        {
            let catalog = self.catalog_around(path);
            family::adopt(log, &catalog, self.reading, which);
        }
    }

    /// Adds what the agent's debug log says of the waits of a log and its children.
    fn add_requests(&self, log: &mut Log) {
        family::for_each_child(log, |child| self.add_requests(child));
        if let Some(since) = Needs::requests_since(log)
            && let Some(home) = log
                .path
                .as_deref()
                .and_then(|path| self.agent().home_of_log(path))
            && let Some(id) = log.session.id()
        {
            log.requests = self.agent().requests(home, id, since);
        }
    }

    /// The catalog of the home that a file lies in, or else of its own folder.
    pub fn catalog_around(&self, file: &Path) -> Arc<Catalog> {
        let agent = self.agent();
        let folder = file.parent().unwrap_or(file);
        match agent.home_of_log(file) {
            Some(home) => self.catalog_of(home, || Catalog::of_home(agent, home)),
            // Its key differs from that of the folder with all below it.
            None => self.catalog_of(&folder.join("*"), || {
                Catalog::of_neighbours(agent, &[folder.to_owned()])
            }),
        }
    }

    fn catalog_of(&self, key: &Path, list: impl FnOnce() -> Catalog) -> Arc<Catalog> {
        self.catalogs
            .lock()
            .entry(key.to_owned())
            .or_insert_with(|| Arc::new(list()))
            .clone()
    }

    /// The configuration of the home that the log lies in, and of its project.
    pub fn config_of(&self, log: &Log) -> Option<Arc<Config>> {
        self.config_with(log, &[])
    }

    /// The same, with what the command line of its live agent changes.
    fn config_for(&self, log: &Log, evidence: &Evidence) -> Option<Arc<Config>> {
        self.config_with(
            log,
            evidence.live().map_or(&[], |live| &live.agent.arguments),
        )
    }

    /// The arguments of the process that has this log open.
    fn arguments_of_writer(&self, path: &Path) -> Vec<String> {
        self.processes
            .agent_holding(path)
            .map(|process| process.arguments)
            .unwrap_or_default()
    }

    fn config_with(&self, log: &Log, arguments: &[String]) -> Option<Arc<Config>> {
        let home = self.agent().home_of_log(log.path.as_deref()?)?;
        let key = (
            home.to_owned(),
            log.cwd().map(str::to_owned),
            arguments.to_vec(),
        );
        let read = || {
            Arc::new(
                self.agent()
                    .config(home, log.cwd().map(Path::new), arguments),
            )
        };
        let config = self.configs.lock().entry(key).or_insert_with(read).clone();
        (config.exists || !config.hooks.is_empty() || !config.servers.is_empty()).then_some(config)
    }
}
