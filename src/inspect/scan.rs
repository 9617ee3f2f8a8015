//! Diagnosing many sessions at once.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::catalog::Catalog;
use super::target::absolute;
use super::{Inspector, Reading, load};
use crate::diagnosis::{Status, Verdict};
use crate::rollout::{Header, NotARollout, find};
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
    pub listed: Vec<Verdict>,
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
    header: Option<Header>,
    is_named: bool,
    verdict: Verdict,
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
        let reading = if self.reading.window.is_some_and(|window| files.outweigh(window)) {
            self.reading.brief()
        } else {
            self.reading
        };
        let reading = Reading { wants_settings: filter.wants_settings || filter.cwd.is_some(), ..reading };
        let results: Vec<_> = files
            .paths
            .par_iter()
            .with_max_len(16)
            .map(|(path, is_named)| {
                let result = self.scan_file(path, *is_named, filter, reading);
                on_file();
                result.map_err(|error| (path, is_named, error))
            })
            .collect();
        let (mut scanned, mut problems, mut read_any) = (Vec::new(), files.problems.clone(), false);
        for result in results {
            match result {
                Ok(one) => {
                    read_any = true;
                    scanned.extend(one);
                }
                // A folder may hold other JSON Lines, such as Codex's own history.
                Err((path, false, error)) if error.is::<NotARollout>() && !find::is_named_by_codex(path) => {}
                Err((path, _, error)) => problems.push(format!("{}: {error:#}", path.display())),
            }
        }
        let ids: HashSet<String> = files
            .paths
            .iter()
            .filter_map(|(path, _)| find::id_in_name(path).map(str::to_owned))
            .chain(scanned.iter().filter_map(|one| one.verdict.session.id.clone()))
            .collect();
        let has_roots = scanned.iter().any(|one| !one.is_subagent());
        // A sub-agent shows in its parent's verdict. On 0.133 a review does not name its parent.
        let is_folded = |one: &Scanned<'_>| {
            let parent = one.header.as_ref().and_then(|header| header.parent.as_ref());
            one.is_subagent() && !one.is_named && has_roots && parent.is_none_or(|parent| ids.contains(parent))
        };
        scanned.retain(|one| !is_folded(one) && filter.admits(&one.verdict));
        let sessions = scanned.len() as u64;
        let is_listed = |verdict: &Verdict| filter.all || verdict.is_hang() || verdict.status == Status::Failed;
        let recovered =
            scanned.iter().filter(|one| !is_listed(&one.verdict) && !one.verdict.earlier.is_empty()).count() as u64;
        let is_partial = scanned.iter().filter_map(|one| one.verdict.read).any(|read| read.bytes < read.total_bytes);
        scanned.retain(|one| is_listed(&one.verdict));
        scanned
            .par_iter_mut()
            .filter(|_| filter.wants_settings)
            .for_each(|one| self.compare_at(&mut one.verdict, one.path));
        let mut listed: Vec<_> = scanned.into_iter().rev().map(|one| one.verdict).collect();
        listed.sort_by_cached_key(|verdict| std::cmp::Reverse(verdict.session.last_record_at));
        Scan { listed, sessions, recovered, is_partial, problems, read_any }
    }

    fn scan_file<'a>(
        &self,
        path: &'a Path,
        is_named: bool,
        filter: &Filter,
        reading: Reading,
    ) -> Result<Option<Scanned<'a>>> {
        let catalog =
            (!is_named && filter.wants_settings || filter.active_since.is_some()).then(|| self.catalog_around(path));
        let entry = catalog.as_ref().and_then(|catalog| catalog.entry(path));
        if let (Some(entry), Some(since), false) = (entry, filter.active_since, find::is_compressed(path))
            && entry.last(self.reading)?.at < Some(since)
        {
            return Ok(None);
        }
        let mut log = load(path, reading, &mut ())?;
        let verdict = self.judge(&mut log);
        if let Some(entry) = entry {
            entry.remember(log.header());
            let _ = entry.completed.set((verdict.status == Status::Completed).then(|| verdict.session.clone()));
        }
        Ok(Some(Scanned { path, header: log.session.header, is_named, verdict }))
    }
}

impl Scanned<'_> {
    fn is_subagent(&self) -> bool {
        self.header.as_ref().is_some_and(|header| header.source.is_subagent())
    }
}

impl Filter {
    fn admits(&self, verdict: &Verdict) -> bool {
        let session = &verdict.session;
        // A log may come from another system than this one, so its paths are compared as text.
        let parts = |path: &str| -> Vec<String> {
            let path = path.trim_start_matches(r"\\?\");
            let path = if session.is_windows() { path.to_lowercase() } else { path.to_owned() };
            path.split(['/', '\\']).filter(|part| !part.is_empty()).map(str::to_owned).collect()
        };
        let is_within = |folder: &PathBuf| {
            let spellings = [
                Some(folder.clone()),
                std::path::absolute(folder).ok().filter(|_| !folder.starts_with("..")),
                dunce::canonicalize(folder).ok(),
            ];
            let cwd = session.cwd.as_deref().map(parts);
            spellings
                .iter()
                .flatten()
                .filter(|folder| !folder.starts_with("."))
                .any(|folder| cwd.as_ref().is_some_and(|cwd| cwd.starts_with(&parts(&folder.to_string_lossy()))))
        };
        self.active_since.is_none_or(|since| session.last_record_at >= Some(since))
            && self.cwd.as_ref().is_none_or(is_within)
    }
}
