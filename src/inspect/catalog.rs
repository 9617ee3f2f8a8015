//! The rollouts of one home or folder.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::entry::{Entry, Last};
use super::lineage::Lineage;
use super::load::Reading;
use crate::rollout::find;
use crate::util::parallel::filter_map;
use crate::util::time::Time;

#[derive(Debug)]
pub struct Catalog {
    /// The `CODEX_HOME`, if these are a home's files.
    pub home: Option<PathBuf>,
    /// In the order in which the sessions began.
    pub entries: Vec<Entry>,
    /// Folders that could not be read.
    pub problems: Vec<String>,
    lineage: OnceLock<Lineage>,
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
            lineage: OnceLock::new(),
            entries: listing.files.into_iter().map(Entry::new).collect(),
            problems: listing
                .problems
                .into_iter()
                .map(|problem| format!("{:#}", anyhow::Error::new(problem)))
                .collect(),
        }
    }

    pub fn without(mut self, is_unwanted: impl Fn(&Path) -> bool) -> Self {
        self.entries.retain(|entry| !is_unwanted(&entry.path));
        Self {
            lineage: OnceLock::new(),
            ..self
        }
    }

    /// The index of the first entry whose name is not before this file's.
    pub fn position(&self, path: &Path) -> usize {
        self.entries
            .partition_point(|entry| find::name(&entry.path) < find::name(path))
    }

    /// The files whose session's id holds `part`. One session may have several: the latest is given.
    pub fn matching(&self, part: &str) -> Vec<&Entry> {
        let part = part.to_ascii_lowercase();
        let mut seen = std::collections::HashSet::new();
        let newest_first = self.entries.iter().rev();
        newest_first
            .filter(|entry| {
                entry
                    .id()
                    .is_some_and(|id| id.to_ascii_lowercase().contains(&part) && seen.insert(id))
            })
            .collect()
    }

    /// Every readable file with its end, the most recently written first.
    pub fn by_activity(&self, reading: Reading) -> Vec<(&Entry, Last)> {
        let (compressed, plain): (Vec<_>, Vec<_>) = self
            .entries
            .iter()
            .partition(|entry| find::is_compressed(&entry.path));
        let mut ends = filter_map(&plain, |entry| Some((*entry, entry.last(reading).ok()?)));
        // A compressed file has to be read whole. It is never written again, so its own time is
        // later than its last record's, and spares reading most of them.
        let best = ends
            .iter()
            .filter(|(entry, _)| find::is_named_by_codex(&entry.path))
            .max_by_key(|(_, last)| last.at);
        let may_be_newest = |entry: &&Entry| {
            let modified = entry
                .path
                .metadata()
                .and_then(|metadata| metadata.modified())
                .ok()
                .map(Time::from);
            best.is_none_or(|(best, last)| {
                modified >= last.at
                    || find::name(&entry.path) > find::name(&best.path)
                    || best.is_subagent()
            })
        };
        let compressed: Vec<_> = compressed.into_iter().filter(may_be_newest).collect();
        ends.extend(filter_map(&compressed, |entry| {
            Some((*entry, entry.last(reading).ok()?))
        }));
        ends.reverse();
        ends.sort_by_key(|(_, last)| std::cmp::Reverse(last.at));
        ends
    }

    /// The sub-agents and reviews of the session with this id and this last turn.
    pub fn children(&self, id: &str, turn_id: Option<&str>) -> Vec<&Entry> {
        self.lineage
            .get_or_init(|| Lineage::new(&self.entries))
            .children(&self.entries, id, turn_id)
    }
}
