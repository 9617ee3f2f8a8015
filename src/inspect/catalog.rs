//! The rollouts of one home or folder, and how they are related.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use rayon::prelude::*;

use super::load::{self, Reading};
use crate::diagnosis::SessionInfo;
use crate::rollout::{Body, Header, Record, Rollout, Source, find};
use crate::time::Time;

/// Below this many files, starting threads costs more than it saves.
const FEW: usize = 64;

#[derive(Debug)]
pub struct Catalog {
    /// The `CODEX_HOME`, if these are a home's files.
    pub home: Option<PathBuf>,
    /// In the order in which the sessions began.
    pub entries: Vec<Entry>,
    /// Folders that could not be read.
    pub problems: Vec<String>,
}

#[derive(Debug)]
pub struct Entry {
    pub path: PathBuf,
    header: OnceLock<Option<Box<Header>>>,
    /// Its settings if it completed, and else `None`.
    pub completed: OnceLock<Option<Box<SessionInfo>>>,
}

/// How a file ends.
#[derive(Clone, Copy, Debug)]
pub struct Last {
    pub at: Option<Time>,
    /// Whether its last record ends a turn with an answer.
    pub is_answered: bool,
}

impl Catalog {
    pub fn of_home(home: &Path) -> Self {
        Self::new(Some(home), &find::folders_of(home), usize::MAX)
    }

    /// A home, or any other folder with all below it.
    pub fn of_folder(folder: &Path) -> Self {
        if find::folders_of(folder).is_empty() {
            Self::new(None, &[folder.to_owned()], usize::MAX)
        } else {
            Self::of_home(folder)
        }
    }

    /// The files directly in these folders.
    pub fn of_neighbours(home: Option<&Path>, folders: &[PathBuf]) -> Self {
        Self::new(home, folders, 1)
    }

    fn new(home: Option<&Path>, folders: &[PathBuf], depth: usize) -> Self {
        let listing = find::list(folders, depth);
        Self {
            home: home.map(Path::to_owned),
            entries: listing.files.into_iter().map(Entry::new).collect(),
            problems: listing
                .problems
                .into_iter()
                .map(|problem| format!("{:#}", anyhow::Error::new(problem)))
                .collect(),
        }
    }

    /// The index of the first entry whose name is not before this file's.
    pub fn position(&self, path: &Path) -> usize {
        self.entries.partition_point(|entry| find::name(&entry.path) < find::name(path))
    }

    pub fn entry(&self, path: &Path) -> Option<&Entry> {
        self.entries[self.position(path)..]
            .iter()
            .take_while(|entry| find::name(&entry.path) == find::name(path))
            .find(|entry| entry.path.as_os_str() == path.as_os_str())
    }

    /// The files whose session's id holds `part`. One session may have several: the latest is given.
    pub fn matching(&self, part: &str) -> Vec<&Entry> {
        let part = part.to_ascii_lowercase();
        let mut seen = std::collections::HashSet::new();
        let newest_first = self.entries.iter().rev();
        newest_first
            .filter(|entry| entry.id().is_some_and(|id| id.to_ascii_lowercase().contains(&part) && seen.insert(id)))
            .collect()
    }

    /// Every readable file with its end, the most recently written first.
    pub fn by_activity(&self, reading: Reading) -> Vec<(&Entry, Last)> {
        let (compressed, plain): (Vec<_>, Vec<_>) =
            self.entries.iter().partition(|entry| find::is_compressed(&entry.path));
        let mut ends = map_all(&plain, |entry| Some((*entry, entry.last(reading).ok()?)));
        // A compressed file has to be read whole. It is never written again, so its own time is
        // later than its last record's, and spares reading most of them.
        let best =
            ends.iter().filter(|(entry, _)| find::is_named_by_codex(&entry.path)).max_by_key(|(_, last)| last.at);
        let may_be_newest = |entry: &&Entry| {
            let modified = entry.path.metadata().and_then(|metadata| metadata.modified()).ok().map(Time::from);
            best.is_none_or(|(best, last)| {
                modified >= last.at || find::name(&entry.path) > find::name(&best.path) || best.is_subagent()
            })
        };
        let compressed: Vec<_> = compressed.into_iter().filter(may_be_newest).collect();
        ends.extend(map_all(&compressed, |entry| Some((*entry, entry.last(reading).ok()?))));
        ends.reverse();
        ends.sort_by_key(|(_, last)| std::cmp::Reverse(last.at));
        ends
    }

    /// The sub-agents and reviews of the session with this header.
    pub fn children(&self, parent: &Header, turn_id: Option<&str>) -> Vec<&Entry> {
        let Some(id) = parent.id.as_deref() else { return Vec::new() };
        let may_be_younger = |entry: &&Entry| {
            find::is_named_by_codex(&entry.path)
                && find::id_in_name(&entry.path).and_then(|own| find::is_older(own, id)) != Some(true)
        };
        let is_child = |entry: &Entry| match entry.header() {
            Some(Header { source: Source::Review, parent: None, .. }) => {
                turn_id.is_some() && entry.first_turn_id().as_deref() == turn_id
            }
            Some(header) => header.source.is_subagent() && header.parent.as_deref() == Some(id),
            None => false,
        };
        map_all(&self.entries.iter().filter(may_be_younger).collect::<Vec<_>>(), |entry| {
            is_child(entry).then_some(*entry)
        })
    }
}

impl Entry {
    pub fn new(path: PathBuf) -> Self {
        Self { path, header: OnceLock::new(), completed: OnceLock::new() }
    }

    pub fn header(&self) -> Option<&Header> {
        self.header.get_or_init(|| load::read_header(&Rollout::open(&self.path).ok()?).ok()?.map(Box::new)).as_deref()
    }

    /// Its header, if that was read already.
    pub fn known_header(&self) -> Option<&Header> {
        self.header.get()?.as_deref()
    }

    /// Saves reading the header again.
    pub fn remember(&self, header: Option<&Header>) {
        self.header.get_or_init(|| header.cloned().map(Box::new));
    }

    pub fn id(&self) -> Option<&str> {
        find::id_in_name(&self.path).or_else(|| self.header()?.id.as_deref())
    }

    pub fn is_subagent(&self) -> bool {
        self.header().is_some_and(|header| header.source.is_subagent())
    }

    /// On 0.133 only this links a review to its parent.
    fn first_turn_id(&self) -> Option<String> {
        let id = |record: Record<'_>| if let Body::TurnStarted { id } = record.body { id } else { None };
        Rollout::open(&self.path).ok()?.find_at_start(1 << 20, id).ok()?
    }

    pub fn last(&self, reading: Reading) -> Result<Last> {
        let file = Rollout::open(&self.path)?;
        let last = |record: Record<'_>| {
            let is_answered = matches!(record.body, Body::TurnCompleted { message: Some(_), error: None, .. });
            Some(Last { at: record.mark.at, is_answered })
        };
        let found = if file.is_seekable()? { file.find_at_end(last)? } else { None };
        match found {
            Some(last) if last.at.is_some() => Ok(last),
            // The bare era has a time only in its header.
            Some(last) => Ok(Last { at: self.header().and_then(|header| header.started_at), ..last }),
            None => Ok(Last { at: load::load(&self.path, reading, &mut ())?.session.last_at, is_answered: false }),
        }
    }
}

/// `filter_map`, on all cores where there is enough to do.
pub fn map_all<T: Sync, U: Send>(items: &[T], map: impl Fn(&T) -> Option<U> + Send + Sync) -> Vec<U> {
    if items.len() < FEW { items.iter().filter_map(map).collect() } else { items.par_iter().filter_map(map).collect() }
}
