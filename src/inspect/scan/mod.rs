//! Diagnosing many sessions at once.
//!
//! Each verdict is turned into its line of the listing as soon as it is made, so that a scan holds
//! no more than what it has to sort and print.

mod files;
mod filter;

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::Result;
use files::File;
pub use files::Files;
pub use filter::{Filter, Folder};

use super::entry::{Identity, Name};
use super::{Inspector, Reading, load};
use crate::diagnosis::{Log, Status, Verdict};
use crate::parallel;
use crate::rollout::{NotARollout, find};
use crate::time::Time;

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
    /// See [`parent_of`].
    parent: Option<Name>,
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

impl Inspector {
    /// `line` makes what is listed of a verdict. It and `on_file` are called from any thread.
    pub fn scan<T: Send>(
        &self,
        files: &Files,
        filter: &Filter,
        line: impl Fn(&Verdict) -> T + Sync,
        on_file: impl Fn() + Sync,
    ) -> Scan<T> {
        let all = files.each();
        let is_large = self.reading.window.is_some_and(|window| files::outweigh(&all, window));
        let wants_settings = filter.wants_settings || filter.cwd.is_some();
        let reading = Reading { wants_settings, ..if is_large { self.reading.brief() } else { self.reading } };
        let in_names: LazyLock<HashSet<_>, _> =
            LazyLock::new(|| all.iter().map(|file| Name::of(find::id_in_name(&file.entry.path))).collect());
        // A sub-agent shows in its parent's verdict, and needs none of its own.
        let is_folded = |parent: Name| parent == Name::UNKNOWN || in_names.contains(&parent);
        let read_all = |is_folded: &(dyn Fn(Name) -> bool + Sync)| {
            parallel::map(&all, 2, |file| {
                let log = self.load_if_wanted(file, filter, reading, is_folded);
                let scanned = log.map(|log| log.map(|log| self.scan_log(log, file, filter, &line)));
                on_file();
                scanned
            })
        };
        let mut results = read_all(&is_folded);
        let has_root = results.iter().flatten().flatten().any(|one| one.parent.is_none());
        // With no parent to show in, as where sub-agents name each other, they stand for themselves.
        if !has_root && all.iter().any(|file| parent_of(file).is_some()) {
            results = read_all(&|_| false);
        }
        let errors = all.iter().zip(&results).filter_map(|(file, result)| problem(file, result.as_ref().err()?));
        let (problems, read_any) = (files.problems().chain(errors).collect(), results.iter().any(Result::is_ok));
        let mut scanned: Vec<_> = results.into_iter().filter_map(|result| result.ok().flatten()).collect();
        if has_root && scanned.iter().any(|one| one.parent.is_some()) {
            // The parent's file may have been given another name.
            let ids: HashSet<_> = scanned.iter().map(|one| one.id).collect();
            scanned.retain(|one| one.parent.is_none_or(|parent| !ids.contains(&parent)));
        }
        Scan { problems, read_any, ..Scan::of(scanned, filter) }
    }

    /// `None` for a file that is too old, or a sub-agent's whose parent `is_folded` holds for.
    fn load_if_wanted(
        &self,
        file: &File<'_>,
        filter: &Filter,
        reading: Reading,
        is_folded: impl Fn(Name) -> bool,
    ) -> Result<Option<Log>> {
        let (entry, is_unwanted) = (file.entry, || parent_of(file).is_some_and(&is_folded));
        let can_tell_from_its_end = filter.active_since.is_some() && !find::is_compressed(&entry.path);
        if is_unwanted() || can_tell_from_its_end && entry.last(reading)?.at < filter.active_since {
            return Ok(None);
        }
        let log = load(&entry.path, reading, &mut ())?;
        entry.remember(log.header());
        if is_unwanted() {
            return Ok(None);
        }
        if filter.wants_settings {
            self.remember_outcome(entry, &log);
        }
        Ok(Some(log))
    }

    fn scan_log<T>(&self, mut log: Log, file: &File<'_>, filter: &Filter, line: impl Fn(&Verdict) -> T) -> Scanned<T> {
        let mut verdict = self.judge(&mut log);
        let fits = filter.admits(&verdict.session);
        let is_listed = fits && (filter.all || verdict.went_wrong());
        match file.earlier {
            _ if !is_listed || !filter.wants_settings => {}
            Some(earlier) => self.compare_among(&mut verdict, earlier),
            None => self.compare(&mut verdict, log.path.as_deref()),
        }
        Scanned {
            id: Name::of(log.session.id()),
            parent: parent_of(file),
            last_at: verdict.session.last_record_at,
            finding: fits.then(|| Finding::of(&verdict)),
            is_partial: log.from > 0,
            line: is_listed.then(|| line(&verdict)),
        }
    }
}

/// For a file that is known to be a sub-agent's and that the user did not name: its parent, which
/// on 0.133 a review lacks.
fn parent_of(file: &File<'_>) -> Option<Name> {
    let Identity { source, parent, .. } = file.entry.known_identity()?;
    (source.is_subagent() && !file.is_named).then_some(parent)
}

/// A folder may hold other JSON Lines, such as Codex's own history, and that is no problem.
fn problem(file: &File<'_>, error: &anyhow::Error) -> Option<String> {
    let path = &file.entry.path;
    (file.is_named || find::is_named_by_codex(path) || !error.is::<NotARollout>())
        .then(|| format!("{}: {error:#}", path.display()))
}

impl<T> Scan<T> {
    fn of(mut scanned: Vec<Scanned<T>>, filter: &Filter) -> Self {
        scanned.retain(|one| one.finding.is_some());
        scanned.sort_by_key(|one| one.last_at);
        let count = |finding| scanned.iter().filter(|one| one.finding == Some(finding)).count() as u64;
        Self {
            sessions: scanned.len() as u64,
            hangs: count(Finding::Hang),
            failures: count(Finding::Failure),
            recovered: if filter.all { 0 } else { count(Finding::EarlierHang) },
            is_partial: scanned.iter().any(|one| one.is_partial),
            listed: scanned.into_iter().rev().filter_map(|one| one.line).collect(),
            problems: Vec::new(),
            read_any: true,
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
