//! Diagnosing many sessions at once.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::iter::Either;
use rayon::prelude::*;

use super::catalog::{Catalog, Entry};
use super::target::absolute;
use super::{Inspector, Reading, load};
use crate::diagnosis::{SessionInfo, Status, Verdict};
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
    /// Each with whether the user named it.
    paths: Vec<(PathBuf, bool)>,
    problems: Vec<String>,
}

#[derive(Debug)]
pub struct Scan {
    /// Newest first.
    pub listed: Vec<Box<Verdict>>,
    /// How many sessions fit the filter's time and folder.
    pub sessions: u64,
    /// How many of the unlisted ones hung earlier and went on.
    pub recovered: u64,
    /// The files and folders that could not be read.
    pub problems: Vec<String>,
    /// Whether only the end of some file was read, so that earlier hangs may have been missed.
    pub is_partial: bool,
    /// Whether any file at all could be.
    pub read_any: bool,
}

struct Scanned<'a> {
    path: &'a Path,
    /// For a sub-agent that the user did not name: its parent's id, which on 0.133 a review lacks.
    child_of: Option<Option<String>>,
    /// Boxed, as it is moved several times.
    verdict: Box<Verdict>,
}

impl Files {
    /// Whether they hold more than this many bytes in all.
    fn outweigh(&self, bytes: u64) -> bool {
        let mut sizes = self.paths.iter().map(|(path, _)| path.metadata().map_or(0, |metadata| metadata.len()));
        sizes.try_fold(bytes, u64::checked_sub).is_none()
    }

    pub fn count(&self) -> u64 {
        self.paths.len() as u64
    }
}

impl Inspector {
    /// The rollouts at `paths`; with none, those of `home`.
    pub fn files(&self, paths: &[PathBuf], home: impl FnOnce() -> Result<PathBuf>) -> Result<Files> {
        let mut files = Files::default();
        let mut empty = None;
        let mut add = |folder: PathBuf, list: fn(&Path) -> Catalog, files: &mut Files| {
            let catalog = self.catalog_of(&folder, || list(&folder));
            files.paths.extend(catalog.entries.iter().map(|entry| (entry.path.clone(), false)));
            files.problems.extend(catalog.problems.iter().cloned());
            empty = catalog.entries.is_empty().then(|| self.nothing_in(&folder, &catalog));
        };
        if paths.is_empty() {
            add(home()?, Catalog::of_home, &mut files);
        }
        for path in paths {
            match absolute(path).with_context(|| path.display().to_string())? {
                folder if folder.is_dir() => add(folder, Catalog::of_folder, &mut files),
                file => files.paths.push((file, true)),
            }
        }
        if paths.len() > 1 {
            let mut seen = HashSet::new();
            files.paths.retain(|(path, _)| seen.insert(path.clone()));
        }
        empty.filter(|_| files.paths.is_empty()).map_or(Ok(files), Err)
    }

    /// Calls `on_file` as each file is done, from any thread.
    pub fn scan(&self, files: Files, filter: &Filter, on_file: impl Fn() + Sync) -> Scan {
        let is_large = self.reading.window.is_some_and(|window| files.outweigh(window));
        let wants_settings = filter.wants_settings || filter.cwd.is_some();
        let reading = Reading { wants_settings, ..if is_large { self.reading.brief() } else { self.reading } };
        let (scanned, failed): (Vec<_>, Vec<_>) =
            files.paths.par_iter().with_max_len(64).partition_map(|(path, is_named)| {
                let result = self.scan_file(path, *is_named, filter, reading);
                on_file();
                result.map_or_else(|error| Either::Right((path, *is_named, error)), Either::Left)
            });
        // A folder may hold other JSON Lines, such as Codex's own history.
        let reported = failed
            .iter()
            .filter(|(path, is_named, error)| *is_named || find::is_named_by_codex(path) || !error.is::<NotARollout>());
        let problems = files
            .problems
            .iter()
            .cloned()
            .chain(reported.map(|(path, _, error)| format!("{}: {error:#}", path.display())))
            .collect();
        let read_any = !scanned.is_empty();
        let mut scanned = fold_in_children(scanned.into_iter().flatten().collect(), &files);
        let folder = filter.cwd.as_deref().map(spellings);
        scanned.retain(|one| {
            let session = &one.verdict.session;
            filter.active_since.is_none_or(|since| session.last_record_at >= Some(since))
                && folder.as_deref().is_none_or(|spellings| ran_within(session, spellings))
        });
        let sessions = scanned.len() as u64;
        let is_partial = scanned.iter().filter_map(|one| one.verdict.read).any(|read| read.bytes < read.total_bytes);
        let unlisted = scanned.extract_if(.., |one| !filter.all && !one.verdict.went_wrong());
        let recovered = unlisted.filter(|one| !one.verdict.earlier.is_empty()).count() as u64;
        if filter.wants_settings {
            scanned.par_iter_mut().for_each(|one| self.compare_at(&mut one.verdict, one.path));
        }
        let mut listed: Vec<_> = scanned.into_iter().rev().map(|one| one.verdict).collect();
        listed.sort_by_cached_key(|verdict| std::cmp::Reverse(verdict.session.last_record_at));
        Scan { listed, sessions, recovered, is_partial, problems, read_any }
    }

    /// `None` for a file that is too old to be wanted.
    fn scan_file<'a>(
        &self,
        path: &'a Path,
        is_named: bool,
        filter: &Filter,
        reading: Reading,
    ) -> Result<Option<Scanned<'a>>> {
        if filter.active_since.is_some()
            && !find::is_compressed(path)
            && Entry::new(path.to_owned()).last(reading)?.at < filter.active_since
        {
            return Ok(None);
        }
        let mut log = load(path, reading, &mut ())?;
        let verdict = Box::new(self.judge(&mut log));
        // What `changes` needs of a predecessor is at hand now.
        let catalog = (filter.wants_settings && !is_named).then(|| self.catalog_around(path));
        if let Some(entry) = catalog.as_ref().and_then(|catalog| catalog.entry(path)) {
            entry.remember(log.header());
            let _ = entry.completed.set((verdict.status == Status::Completed).then(|| verdict.session.clone().into()));
        }
        let child_of =
            log.session.header.filter(|header| header.source.is_subagent() && !is_named).map(|header| header.parent);
        Ok(Some(Scanned { path, child_of, verdict }))
    }
}

/// Drops the sub-agents that show in a parent's verdict.
fn fold_in_children<'a>(mut scanned: Vec<Scanned<'a>>, files: &Files) -> Vec<Scanned<'a>> {
    let roots = scanned.iter().filter(|one| one.child_of.is_none()).count();
    if roots > 0 && roots < scanned.len() {
        let in_names = files.paths.iter().filter_map(|(path, _)| find::id_in_name(path));
        let ids: HashSet<String> = in_names
            .chain(scanned.iter().filter_map(|one| one.verdict.session.id.as_deref()))
            .map(str::to_owned)
            .collect();
        scanned.retain(|one| {
            one.child_of.as_ref().is_none_or(|parent| parent.as_ref().is_some_and(|parent| !ids.contains(parent)))
        });
    }
    scanned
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
