//! Diagnosing many sessions at once. Each is read and judged as it would be alone.
//!
//! A verdict is turned into its line of the listing as soon as it is made, so that a scan holds no
//! more than what it has to sort and print.

mod files;
mod filter;

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;
use files::File;
pub use files::Files;
pub use filter::{Filter, Folder, Listing};

use super::{Inspector, Observer, load, predecessor};
use crate::contract::{Status, Verdict};
use crate::diagnosis::{Log, needs_children};
use crate::jsonl::{self, NotALog};
use crate::os::parallel;
use crate::util::time::Time;

/// What a scan has found.
#[derive(Debug)]
pub struct Scan<T> {
    /// The newest first.
    pub listed: Vec<T>,
    /// When each of those was last active.
    times: Vec<Option<Time>>,
    /// How many sessions fit the filter's time and folder.
    pub sessions: u64,
    /// How many of them hung or stopped in their last turn.
    pub hangs: u64,
    pub failures: u64,
    /// How many of the others hung earlier and went on.
    pub recovered: u64,
    /// How many were so large that only their end was read.
    pub partial: u64,
    /// The files and folders that could not be read.
    pub problems: Vec<String>,
    /// Whether any file at all could be.
    pub read_any: bool,
}

/// What is kept of a session until all are read.
struct Scanned<T> {
    last_at: Option<Time>,
    finding: Finding,
    is_partial: bool,
    /// Boxed, since most sessions are not listed.
    line: Option<Box<T>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Finding {
    Hang,
    Failure,
    EarlierHang,
    Nothing,
}

/// What has become of one file in the first pass.
enum FirstPass<T> {
    /// `None` if it does not fit the filter.
    Judged(Option<Scanned<T>>),
    /// It waits for a child, and is read again once all headers are known, by which children are
    /// found.
    Parent,
    /// It is a sub-agent, which shows in its parent's verdict if that is among the files.
    Child,
}

/// What a scan makes of each session that it lists. It is called from any thread.
pub trait Lister: Sync {
    type Line: Send;
    /// What it notes of a session's records as they are read.
    type Notes: Observer;

    fn begin(&self) -> Self::Notes;

    fn line(&self, verdict: &Verdict, log: &Log, notes: Self::Notes) -> Self::Line;
}

/// The lister that needs only the verdict.
pub struct OfVerdict<F>(pub F);

impl<T: Send, F: Fn(&Verdict) -> T + Sync> Lister for OfVerdict<F> {
    type Line = T;
    type Notes = ();

    fn begin(&self) {}

    fn line(&self, verdict: &Verdict, _: &Log, (): ()) -> T {
        (self.0)(verdict)
    }
}

/// One scan's options.
struct Scanner<'a, L> {
    inspector: &'a Inspector,
    filter: &'a Filter,
    lister: &'a L,
}

impl Inspector {
    /// `on_file` is called from any thread.
    pub fn scan<L: Lister>(
        &self,
        files: &Files,
        filter: &Filter,
        lister: &L,
        on_file: impl Fn() + Sync,
    ) -> Scan<L::Line> {
        let scanner = Scanner {
            inspector: self,
            filter,
            lister,
        };
        let all = files.each();
        let first = parallel::map(&all, 2, |file| {
            let result = scanner.first_pass(file);
            on_file();
            result
        });

        let mut problems: Vec<_> = files.problems().collect();
        let read_any = first.iter().any(Result::is_ok);
        let (mut scanned, mut parents, mut children) = (Vec::new(), Vec::new(), Vec::new());
        for (file, result) in all.iter().zip(first) {
            match result {
                Ok(FirstPass::Judged(judged)) => scanned.extend(judged),
                Ok(FirstPass::Parent) => parents.push(file),
                Ok(FirstPass::Child) => children.push(file),
                Err(error) => problems.extend(problem(file, &error)),
            }
        }

        let mut rest = parents;
        rest.extend(orphans(&all, children));
        for file in &rest {
            self.catalog_around(&file.entry.path).trace_whole_lineage();
        }
        let second = parallel::map(&rest, 2, |file| {
            let mut notes = lister.begin();
            let log = self.load(&file.entry.path, &mut notes)?;
            scanner.judge(log, notes)
        });
        for (file, result) in rest.iter().zip(second) {
            match result {
                Ok(judged) => scanned.extend(judged),
                Err(error) => problems.extend(problem(file, &error)),
            }
        }
        Scan::of(scanned, problems, read_any)
    }
}

impl<L: Lister> Scanner<'_, L> {
    fn first_pass(&self, file: &File<'_>) -> Result<FirstPass<L::Line>> {
        let entry = file.entry;
        if let Some(since) = self.filter.active_since
            && !jsonl::is_compressed(&entry.path)
            && entry.end(self.inspector.reading)?.at < Some(since)
        {
            return Ok(FirstPass::Judged(None));
        }
        let mut notes = self.lister.begin();
        let log = self.inspector.load(&entry.path, &mut notes)?;
        entry.remember(log.header());
        if entry.is_subagent() && !file.is_named {
            return Ok(FirstPass::Child);
        }
        if self.filter.wants_changes {
            predecessor::remember_outcome(entry, &log);
        }
        if needs_children(&log) {
            return Ok(FirstPass::Parent);
        }
        self.judge(log, notes).map(FirstPass::Judged)
    }

    fn judge(&self, mut log: Log, notes: L::Notes) -> Result<Option<Scanned<L::Line>>> {
        load::require_sound(&log, self.inspector.reading)?;
        let mut verdict = self.inspector.judge(&mut log);
        if !self.filter.admits(&verdict.session) {
            return Ok(None);
        }
        let finding = Finding::of(&verdict);
        let is_listed = match self.filter.listing {
            Listing::All => true,
            Listing::AnyHang => finding != Finding::Nothing,
            Listing::LastTurn => verdict.went_wrong(),
        };
        if is_listed && self.filter.wants_changes {
            self.inspector.compare(&mut verdict, log.path.as_deref());
        }
        Ok(Some(Scanned {
            last_at: verdict.session.last_record_at,
            finding,
            is_partial: log.from > 0,
            line: is_listed.then(|| Box::new(self.lister.line(&verdict, &log, notes))),
        }))
    }
}

/// The sub-agents that have no parent among the files to show in, and so stand for themselves.
fn orphans<'a>(all: &[File<'_>], children: Vec<&'a File<'a>>) -> Vec<&'a File<'a>> {
    // Where there are only sub-agents, they may even name each other.
    if children.is_empty() || children.len() == all.len() {
        return children;
    }
    let ids: HashSet<_> = all.iter().filter_map(|file| file.entry.id()).collect();
    let is_orphan = |file: &&File<'_>| {
        // A review that does not name its parent is found by that parent all the same.
        let parent = file
            .entry
            .identity()
            .and_then(|identity| identity.parent.as_deref());
        parent.is_some_and(|parent| !ids.contains(parent))
    };
    children.into_iter().filter(is_orphan).collect()
}

/// What to say of a file that could not be read. A folder may hold other JSON Lines, such as the
/// agent's own history, and that is no problem.
fn problem(file: &File<'_>, error: &anyhow::Error) -> Option<String> {
    let should_be_a_log = file.is_named || file.entry.name().is_some();
    (should_be_a_log || !error.is::<NotALog>())
        .then(|| format!("{}: {error:#}", file.entry.path.display()))
}

impl<T> Scan<T> {
    /// This and another agent's as one.
    pub fn merge(self, other: Self) -> Self {
        let mut all: Vec<_> = self
            .times
            .into_iter()
            .zip(self.listed)
            .chain(other.times.into_iter().zip(other.listed))
            .collect();
        all.sort_by_key(|(time, _)| Reverse(*time));
        let (times, listed) = all.into_iter().unzip();
        Self {
            listed,
            times,
            sessions: self.sessions + other.sessions,
            hangs: self.hangs + other.hangs,
            failures: self.failures + other.failures,
            recovered: self.recovered + other.recovered,
            partial: self.partial + other.partial,
            problems: [self.problems, other.problems].concat(),
            read_any: self.read_any || other.read_any,
        }
    }

    fn of(mut scanned: Vec<Scanned<T>>, problems: Vec<String>, read_any: bool) -> Self {
        scanned.sort_by_key(|one| one.last_at);
        let count = |finding| scanned.iter().filter(|one| one.finding == finding).count() as u64;
        Self {
            sessions: scanned.len() as u64,
            hangs: count(Finding::Hang),
            failures: count(Finding::Failure),
            recovered: count(Finding::EarlierHang),
            partial: scanned.iter().filter(|one| one.is_partial).count() as u64,
            times: scanned
                .iter()
                .rev()
                .filter(|one| one.line.is_some())
                .map(|one| one.last_at)
                .collect(),
            listed: scanned
                .into_iter()
                .rev()
                .filter_map(|one| Some(*one.line?))
                .collect(),
            problems,
            read_any,
        }
    }
}

impl Finding {
    fn of(verdict: &Verdict) -> Self {
        if verdict.is_hang() {
            Self::Hang
        } else if verdict.status == Status::Failed {
            Self::Failure
        } else if verdict.earlier.is_empty() {
            Self::Nothing
        } else {
            Self::EarlierHang
        }
    }
}
