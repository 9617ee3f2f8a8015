//! Diagnosing many sessions at once.
//!
//! Each verdict is turned into its line of the listing as soon as it is made, so that a scan holds
//! no more than what it has to sort and print.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};

use super::entry::Name;
use super::target::absolute;
use super::{Catalog, Entry, Inspector, Reading, load};
use crate::diagnosis::{Log, SessionInfo, Status, Verdict};
use crate::parallel;
use crate::rollout::{NotARollout, find};
use crate::time::Time;

/// Which sessions are wanted.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Also those that neither hung nor failed.
    pub all: bool,
    pub active_since: Option<Time>,
    /// Only those that ran in or below this folder.
    pub cwd: Option<PathBuf>,
    /// Whether each session's settings and `changes` are wanted, which a table does not show.
    pub wants_settings: bool,
}

/// The files to scan.
#[derive(Debug, Default)]
pub struct Files {
    folders: Vec<Arc<Catalog>>,
    named: Vec<Entry>,
}

#[derive(Clone, Copy)]
struct File<'a> {
    entry: &'a Entry,
    /// Whether the user named it.
    is_named: bool,
    /// The entries before it, if it was listed as part of a whole home.
    earlier: Option<&'a [Entry]>,
}

#[derive(Debug)]
pub struct Scan<T> {
    /// Newest first.
    pub listed: Vec<T>,
    /// How many sessions fit the filter's time and folder.
    pub sessions: u64,
    pub hangs: u64,
    pub failures: u64,
    /// How many of the unlisted ones hung earlier and went on.
    pub recovered: u64,
    /// The files and folders that could not be read.
    pub problems: Vec<String>,
    /// Whether only the end of some file was read, so that earlier hangs may have been missed.
    pub is_partial: bool,
    /// Whether any file at all could be.
    pub read_any: bool,
}

/// What is kept of a session until all are read.
struct Scanned<T> {
    id: Name,
    /// For a sub-agent that the user did not name: its parent, which on 0.133 a review lacks.
    child_of: Option<Name>,
    last_at: Option<Time>,
    /// `None` if it does not fit the filter's time and folder.
    finding: Option<Finding>,
    is_partial: bool,
    line: Option<T>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Finding {
    Hang,
    Failure,
    EarlierHang,
    Nothing,
}

impl Files {
    /// A file that was given twice counts once.
    fn each(&self) -> Vec<File<'_>> {
        let listed = self.folders.iter().flat_map(|catalog| {
            catalog.entries.iter().enumerate().map(|(place, entry)| File {
                entry,
                is_named: false,
                earlier: catalog.home.as_ref().map(|_| &catalog.entries[..place]),
            })
        });
        let named = self.named.iter().map(|entry| File { entry, is_named: true, earlier: None });
        let mut files: Vec<_> = named.chain(listed).collect();
        if self.folders.len() + self.named.len() > 1 {
            let mut seen = HashSet::new();
            files.retain(|file| seen.insert(&file.entry.path));
        }
        files
    }

    pub fn count(&self) -> u64 {
        (self.named.len() + self.folders.iter().map(|catalog| catalog.entries.len()).sum::<usize>()) as u64
    }
}

impl Inspector {
    /// The rollouts at `paths`; with none, those of `home`.
    pub fn files(&self, paths: &[PathBuf], home: impl FnOnce() -> Result<PathBuf>) -> Result<Files> {
        let (mut named, mut folders) = (Vec::new(), Vec::new());
        let mut add = |folder: PathBuf, list: fn(&Path) -> Catalog| {
            folders.push((self.catalog_of(&folder, || list(&folder)), folder));
        };
        if paths.is_empty() {
            add(home()?, Catalog::of_home);
        }
        for path in paths {
            match absolute(path).with_context(|| path.display().to_string())? {
                folder if folder.is_dir() => add(folder, Catalog::of_folder),
                file => named.push(Entry::new(file)),
            }
        }
        let files = Files { folders: folders.iter().map(|(catalog, _)| catalog.clone()).collect(), named };
        match folders.last().filter(|_| files.count() == 0) {
            Some((catalog, folder)) => Err(self.nothing_in(folder, catalog)),
            None => Ok(files),
        }
    }

    /// `line` makes what is listed of a verdict. It and `on_file` are called from any thread.
    pub fn scan<T: Send>(
        &self,
        files: &Files,
        filter: &Filter,
        line: impl Fn(&Verdict) -> T + Sync,
        on_file: impl Fn() + Sync,
    ) -> Scan<T> {
        let all = files.each();
        let is_large = self.reading.window.is_some_and(|window| outweigh(&all, window));
        let wants_settings = filter.wants_settings || filter.cwd.is_some();
        let reading = Reading { wants_settings, ..if is_large { self.reading.brief() } else { self.reading } };
        let folder = filter.cwd.as_deref().map(spellings);
        let results = parallel::map(&all, 2, |file| {
            let log = self.load_if_recent(file, filter, reading);
            let scanned = log.map(|log| log.map(|log| self.scan_log(log, file, filter, folder.as_deref(), &line)));
            on_file();
            scanned
        });
        let mut problems: Vec<_> = files.folders.iter().flat_map(|catalog| catalog.problems.clone()).collect();
        for (File { entry, is_named, .. }, result) in all.iter().zip(&results) {
            // A folder may hold other JSON Lines, such as Codex's own history.
            let is_news = |error: &&anyhow::Error| {
                *is_named || find::is_named_by_codex(&entry.path) || !error.is::<NotARollout>()
            };
            let error = result.as_ref().err().filter(is_news);
            problems.extend(error.map(|error| format!("{}: {error:#}", entry.path.display())));
        }
        let read_any = results.iter().any(Result::is_ok);
        let mut scanned: Vec<_> = results.into_iter().filter_map(|result| result.ok().flatten()).collect();
        fold_in_children(&mut scanned, &all);
        scanned.retain(|one| one.finding.is_some());
        scanned.sort_by_key(|one| one.last_at);
        let count = |finding| scanned.iter().filter(|one| one.finding == Some(finding)).count() as u64;
        Scan {
            sessions: scanned.len() as u64,
            hangs: count(Finding::Hang),
            failures: count(Finding::Failure),
            recovered: if filter.all { 0 } else { count(Finding::EarlierHang) },
            is_partial: scanned.iter().any(|one| one.is_partial),
            listed: scanned.into_iter().rev().filter_map(|one| one.line).collect(),
            problems,
            read_any,
        }
    }

    /// `None` for a file that is too old to be wanted.
    fn load_if_recent(&self, File { entry, .. }: &File<'_>, filter: &Filter, reading: Reading) -> Result<Option<Log>> {
        let can_tell_from_its_end = filter.active_since.is_some() && !find::is_compressed(&entry.path);
        if can_tell_from_its_end && entry.last(reading)?.at < filter.active_since {
            return Ok(None);
        }
        let log = load(&entry.path, reading, &mut ())?;
        entry.remember(log.header());
        if filter.wants_settings {
            self.remember_outcome(entry, &log);
        }
        Ok(Some(log))
    }

    fn scan_log<T>(
        &self,
        mut log: Log,
        file: &File<'_>,
        filter: &Filter,
        folder: Option<&[PathBuf]>,
        line: impl Fn(&Verdict) -> T,
    ) -> Scanned<T> {
        let mut verdict = self.judge(&mut log);
        let fits = verdict.session.last_record_at >= filter.active_since
            && folder.is_none_or(|spellings| ran_within(&verdict.session, spellings));
        let is_listed = fits && (filter.all || verdict.went_wrong());
        match file.earlier {
            _ if !is_listed || !filter.wants_settings => {}
            Some(earlier) => self.compare_among(&mut verdict, earlier),
            None => self.compare(&mut verdict, log.path.as_deref()),
        }
        let as_child = log.header().filter(|header| header.source.is_subagent() && !file.is_named);
        Scanned {
            id: Name::of(log.session.id()),
            child_of: as_child.map(|header| Name::of(header.parent.as_deref())),
            last_at: verdict.session.last_record_at,
            finding: fits.then(|| Finding::of(&verdict)),
            is_partial: log.from > 0,
            line: is_listed.then(|| line(&verdict)),
        }
    }
}

impl Finding {
    fn of(verdict: &Verdict) -> Self {
        match verdict.status {
            _ if verdict.is_hang() => Self::Hang,
            Status::Failed => Self::Failure,
            _ if verdict.earlier.is_empty() => Self::Nothing,
            _ => Self::EarlierHang,
        }
    }
}

/// Whether the files hold more than this many bytes in all.
fn outweigh(files: &[File<'_>], bytes: u64) -> bool {
    let total = AtomicU64::new(0);
    let is_over = || total.load(Ordering::Relaxed) > bytes;
    parallel::map(files, 64, |file| {
        if !is_over() {
            total.fetch_add(file.entry.path.metadata().map_or(0, |metadata| metadata.len()), Ordering::Relaxed);
        }
    });
    is_over()
}

/// Drops the sub-agents that show in a parent's verdict.
fn fold_in_children<T>(scanned: &mut Vec<Scanned<T>>, files: &[File<'_>]) {
    let roots = scanned.iter().filter(|one| one.child_of.is_none()).count();
    if roots > 0 && roots < scanned.len() {
        let in_names = files.iter().map(|file| Name::of(find::id_in_name(&file.entry.path)));
        let ids: HashSet<_> = in_names.chain(scanned.iter().map(|one| one.id)).collect();
        scanned.retain(|one| one.child_of.is_none_or(|parent| parent != Name::UNKNOWN && !ids.contains(&parent)));
    }
}

/// The ways in which a log may name this folder.
fn spellings(folder: &Path) -> Vec<PathBuf> {
    let all = [
        Some(folder.to_owned()),
        std::path::absolute(folder).ok().filter(|_| !folder.starts_with("..")),
        dunce::canonicalize(folder).ok(),
    ];
    all.into_iter().flatten().filter(|folder| !folder.starts_with(".")).collect()
}

fn ran_within(session: &SessionInfo, spellings: &[PathBuf]) -> bool {
    // A log may come from another system than this one, so its paths are compared as text.
    let parts = |path: &str| -> Vec<String> {
        let path = path.trim_start_matches(r"\\?\");
        let path = if session.is_windows() { path.to_lowercase() } else { path.to_owned() };
        path.split(['/', '\\']).filter(|part| !part.is_empty()).map(str::to_owned).collect()
    };
    let Some(cwd) = session.cwd.as_deref().map(parts) else { return false };
    spellings.iter().any(|folder| cwd.starts_with(&parts(&folder.to_string_lossy())))
}
