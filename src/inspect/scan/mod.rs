//! Diagnosing many sessions at once.
//!
//! Each verdict is turned into its line of the listing as soon as it is made, so that a scan holds
//! no more than what it has to sort and print.

mod files;
mod filter;

use std::collections::HashSet;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use anyhow::Result;
use files::File;
pub use files::Files;
pub use filter::{Filter, Folder};

use super::entry::{Identity, Name};
use super::{Inspector, Reading, load};
use crate::old_diagnosis::{Log, Status, Verdict};
use crate::rollout::{NotARollout, find};
use crate::util::parallel;
use crate::util::time::Time;

/// With a cold cache, the disk is asked for this many files at once.
const FETCHED_TOGETHER: usize = 32;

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

/// One pass over the files.
struct Pass<'a> {
    inspector: &'a Inspector,
    filter: &'a Filter,
    reading: Reading,
    is_brief: bool,
    /// Whether a sub-agent of this parent shows in the parent's verdict, and so needs none of its own.
    folds: &'a (dyn Fn(Name) -> bool + Sync),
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
        let is_brief = self
            .reading
            .window
            .is_some_and(|window| files::outweigh(&all, window));
        let wants_settings = filter.wants_settings || filter.cwd.is_some();
        let reading = Reading {
            wants_settings,
            ..if is_brief {
                self.reading.brief()
            } else {
                self.reading
            }
        };
        let in_names: LazyLock<HashSet<_>, _> = LazyLock::new(|| {
            all.iter()
                .map(|file| Name::of(find::id_in_name(&file.entry.path)))
                .collect()
        });
        let folds = |parent| parent == Name::UNKNOWN || in_names.contains(&parent);
        let pass = Pass {
            inspector: self,
            filter,
            reading,
            is_brief,
            folds: &folds,
        };
        let mut results = pass.over(&all, &line, on_file);
        let has_root = results
            .iter()
            .flatten()
            .flatten()
            .any(|one| one.parent.is_none());
        // With no parent to show in, as where sub-agents name each other, they stand for themselves.
        if !has_root
            && all
                .iter()
                .any(|file| parent_of(file, file.entry.known_identity()).is_some())
        {
            results = Pass {
                folds: &|_| false,
                ..pass
            }
            .over(&all, &line, || {});
        }
        let errors = all
            .iter()
            .zip(&results)
            .filter_map(|(file, result)| problem(file, result.as_ref().err()?));
        let (problems, read_any) = (
            files.problems().chain(errors).collect(),
            results.iter().any(Result::is_ok),
        );
        let mut scanned: Vec<_> = results
            .into_iter()
            .filter_map(|result| result.ok().flatten())
            .collect();
        if has_root && scanned.iter().any(|one| one.parent.is_some()) {
            // The parent's file may have been given another name.
            let ids: HashSet<_> = all
                .iter()
                .filter_map(|file| Some(file.entry.known_identity()?.id))
                .collect();
            scanned.retain(|one| one.parent.is_none_or(|parent| !ids.contains(&parent)));
        }
        Scan::of(scanned, filter, problems, read_any)
    }
}

impl Pass<'_> {
    /// A result for each file, which is `None` for one that is too old or is folded into its parent.
    fn over<T: Send>(
        &self,
        files: &[File<'_>],
        line: &(impl Fn(&Verdict) -> T + Sync),
        on_file: impl Fn() + Sync,
    ) -> Vec<Result<Option<Scanned<T>>>> {
        parallel::map(
            &files.iter().enumerate().collect::<Vec<_>>(),
            2,
            |(place, file)| {
                if self.is_brief && place % FETCHED_TOGETHER == 0 {
                    let next = files[*place..].iter().take(FETCHED_TOGETHER);
                    load::fetch_ahead(next.map(|file| file.entry.path.as_path()), self.reading);
                }
                let scanned = self
                    .load(file)
                    .and_then(|log| log.map_or(Ok(None), |log| self.judge(log, file, line)));
                on_file();
                scanned
            },
        )
    }

    fn load(&self, file: &File<'_>) -> Result<Option<Log>> {
        let (entry, since) = (file.entry, self.filter.active_since);
        // It would be read only to find an error, and its parent has found none.
        let is_known = self.is_brief && entry.is_adopted.load(Ordering::Relaxed);
        if is_known && parent_of(file, entry.known_identity()).is_some_and(self.folds)
            || since.is_some()
                && !find::is_compressed(&entry.path)
                && entry.last(self.reading)?.at < since
        {
            return Ok(None);
        }
        load(&entry.path, self.reading, &mut ()).map(Some)
    }

    fn judge<T>(
        &self,
        mut log: Log,
        file: &File<'_>,
        line: impl Fn(&Verdict) -> T,
    ) -> Result<Option<Scanned<T>>> {
        let (
            Self {
                inspector, filter, ..
            },
            identity,
        ) = (self, log.header().map(Identity::of));
        file.entry.remember(identity);
        let parent = parent_of(file, identity);
        if parent.is_some_and(self.folds) {
            return Ok(None);
        }
        load::require_sound(&log)?;
        if filter.wants_settings {
            inspector.remember_outcome(file.entry, &log);
        }
        let mut verdict = inspector.judge(&mut log);
        let fits = filter.admits(&verdict.session);
        let is_listed = fits && (filter.all || verdict.went_wrong());
        match file.earlier {
            _ if !is_listed || !filter.wants_settings => {}
            Some(earlier) => inspector.compare_among(&mut verdict, earlier, self.reading),
            None => inspector.compare(&mut verdict, log.path.as_deref()),
        }
        Ok(Some(Scanned {
            parent,
            last_at: verdict.session.last_record_at,
            finding: fits.then(|| Finding::of(&verdict)),
            is_partial: log.from > 0,
            line: is_listed.then(|| line(&verdict)),
        }))
    }
}

/// For a sub-agent that the user did not name: its parent, which on 0.133 a review lacks.
fn parent_of(file: &File<'_>, identity: Option<Identity>) -> Option<Name> {
    identity
        .filter(|identity| identity.source.is_subagent() && !file.is_named)
        .map(|identity| identity.parent)
}

/// A folder may hold other JSON Lines, such as Codex's own history, and that is no problem.
fn problem(file: &File<'_>, error: &anyhow::Error) -> Option<String> {
    let path = &file.entry.path;
    (file.is_named || find::is_named_by_codex(path) || !error.is::<NotARollout>())
        .then(|| format!("{}: {error:#}", path.display()))
}

impl<T> Scan<T> {
    fn of(
        mut scanned: Vec<Scanned<T>>,
        filter: &Filter,
        problems: Vec<String>,
        read_any: bool,
    ) -> Self {
        scanned.retain(|one| one.finding.is_some());
        scanned.sort_by_key(|one| one.last_at);
        let count = |finding| {
            scanned
                .iter()
                .filter(|one| one.finding == Some(finding))
                .count() as u64
        };
        Self {
            sessions: scanned.len() as u64,
            hangs: count(Finding::Hang),
            failures: count(Finding::Failure),
            recovered: if filter.all {
                0
            } else {
                count(Finding::EarlierHang)
            },
            is_partial: scanned.iter().any(|one| one.is_partial),
            listed: scanned
                .into_iter()
                .rev()
                .filter_map(|one| one.line)
                .collect(),
            problems,
            read_any,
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
