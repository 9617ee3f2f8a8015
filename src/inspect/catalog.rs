//! The logs of one home or folder.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::entry::{Entry, FileEnd};
use super::lineage::Lineage;
use super::load::Reading;
use crate::agents::Agent;
use crate::jsonl;
use crate::os::parallel;
use crate::util::time;

/// The `.jsonl` and `.jsonl.zst` files under some folders.
#[derive(Debug)]
pub struct Catalog {
    /// The agent's home, if these are a home's files.
    pub home: Option<PathBuf>,
    /// In the order of their names, which is that in which the sessions began.
    pub entries: Vec<Entry>,
    /// The folders and links that could not be read.
    pub problems: Vec<String>,
    /// For each session that has several files, their places.
    continued: HashMap<String, Vec<usize>>,
    whole_lineage: OnceLock<Arc<Lineage>>,
    /// When each file was last written, with its place, the oldest first.
    by_age: OnceLock<Vec<(Option<SystemTime>, usize)>>,
}

impl Catalog {
    pub fn of_home(agent: &'static dyn Agent, home: &Path) -> Self {
        Self {
            home: Some(home.to_owned()),
            ..Self::list(agent, &agent.log_folders(home), usize::MAX)
        }
    }

    /// The catalog of a home, or of any other folder with all below it.
    pub fn of_folder(agent: &'static dyn Agent, folder: &Path) -> Self {
        if agent.log_folders(folder).is_empty() {
            Self::list(agent, &[folder.to_owned()], usize::MAX)
        } else {
            Self::of_home(agent, folder)
        }
    }

    /// The files directly in these folders.
    pub fn of_neighbours(agent: &'static dyn Agent, folders: &[PathBuf]) -> Self {
        Self::list(agent, folders, 1)
    }

    fn list(agent: &'static dyn Agent, folders: &[PathBuf], depth: usize) -> Self {
        let (mut paths, mut problems) = (Vec::new(), Vec::new());
        for found in folders
            .iter()
            .flat_map(|folder| WalkDir::new(folder).max_depth(depth).follow_links(true))
        {
            match found {
                Ok(file) if !file.file_type().is_dir() && jsonl::stem(file.path()).is_some() => {
                    paths.push(file.into_path())
                }
                Ok(_) => {}
                Err(problem) if problem.loop_ancestor().is_some() => {}
                Err(problem) => problems.push(format!("{:#}", anyhow::Error::new(problem))),
            }
        }
        paths.sort_by_cached_key(|path| path.file_name().map(ToOwned::to_owned));
        // An idle file is compressed beside itself. While both exist, the plain one counts.
        paths.dedup_by(|second, first| {
            jsonl::is_compressed(second) && second.with_extension("") == *first
        });
        let mut entries: Vec<_> = paths
            .into_iter()
            .map(|path| Entry::new(agent, path))
            .collect();
        let continued = mark_continued(&mut entries);
        Self {
            home: None,
            entries,
            problems,
            continued,
            whole_lineage: OnceLock::new(),
            by_age: OnceLock::new(),
        }
    }

    /// Takes over the headers that an older catalog of the same folders has read.
    pub(super) fn learn_from(&mut self, older: Self) {
        for known in older
            .entries
            .into_iter()
            .filter(|entry| entry.known_identity().is_some())
        {
            let place = self.position(&known.path);
            if let Some(entry) = self
                .entries
                .get_mut(place)
                .filter(|entry| entry.path == known.path)
            {
                *entry = Entry {
                    is_superseded: entry.is_superseded,
                    ..known
                };
            }
        }
    }

    /// The place of the first entry whose name is not before this file's.
    pub fn position(&self, path: &Path) -> usize {
        self.entries
            .partition_point(|entry| entry.path.file_name() < path.file_name())
    }

    /// The entries before that of this file, the latest first. Names that hold no time do not tell,
    /// and the files' own times then do.
    pub fn before(&self, path: &Path) -> Box<dyn Iterator<Item = &Entry> + '_> {
        let place = self.position(path);
        let name = self.entries.get(place).and_then(Entry::name);
        if name.is_none_or(|name| name.local_time.is_some()) {
            return Box::new(self.entries[..place].iter().rev());
        }
        let written = |path: &Path| {
            path.metadata()
                .and_then(|metadata| metadata.modified())
                .ok()
        };
        let by_age = self.by_age.get_or_init(|| {
            let mut ages: Vec<_> = self
                .entries
                .iter()
                .map(|entry| written(&entry.path))
                .zip(0..)
                .collect();
            ages.sort();
            ages
        });
        let own = written(path);
        let older = &by_age[..by_age.partition_point(|(time, _)| *time <= own)];
        Box::new(older.iter().rev().map(|(_, place)| &self.entries[*place]))
    }

    /// The files that a session was in before it went on in this one, the oldest first.
    pub fn earlier_files(&self, path: &Path) -> Vec<PathBuf> {
        let own = self.entries.get(self.position(path));
        let places = own
            .and_then(|entry| self.continued.get(entry.id()?))
            .map_or(&[][..], Vec::as_slice);
        let files = places.iter().map(|place| &self.entries[*place].path);
        files
            .take_while(|file| file.file_name() != path.file_name())
            .cloned()
            .collect()
    }

    /// The sessions whose id holds `part`, the latest first.
    pub fn matching(&self, part: &str) -> Vec<&Entry> {
        let part = part.to_ascii_lowercase();
        let mut seen = HashSet::new();
        let mut found = Vec::new();
        for entry in self
            .entries
            .iter()
            .rev()
            .filter(|entry| !entry.is_superseded)
        {
            if entry
                .id()
                .is_some_and(|id| id.to_ascii_lowercase().contains(&part) && seen.insert(id))
            {
                found.push(entry);
            }
        }
        found
    }

    /// Every readable session with the end of its file, the most recently active first.
    pub fn by_activity(&self, reading: Reading) -> Vec<(&Entry, FileEnd)> {
        let current = self.entries.iter().filter(|entry| !entry.is_superseded);
        let (mut compressed, plain): (Vec<_>, Vec<_>) =
            current.partition(|entry| jsonl::is_compressed(&entry.path));
        let mut ends =
            parallel::filter_map(&plain, |entry| Some((*entry, entry.end(reading).ok()?)));

        // A compressed file has to be read whole. It is never written again, so its own time is
        // later than its last record's, and spares reading most of them.
        let newest = ends
            .iter()
            .filter(|(entry, _)| entry.name().is_some())
            .max_by_key(|(_, end)| end.at);
        if let Some((newest, end)) =
            newest.filter(|(entry, _)| !compressed.is_empty() && !entry.is_subagent())
        {
            compressed.retain(|entry| {
                time::modified(&entry.path) >= end.at
                    || entry.path.file_name() > newest.path.file_name()
            });
        }
        ends.extend(parallel::filter_map(&compressed, |entry| {
            Some((*entry, entry.end(reading).ok()?))
        }));
        ends.reverse();
        ends.sort_by_key(|(_, end)| Reverse(end.at));
        ends
    }

    /// Who is whose child, among the sessions that are no older than the one with this id.
    pub(super) fn lineage_from(&self, id: &str) -> Arc<Lineage> {
        match self.whole_lineage.get() {
            Some(whole) => whole.clone(),
            None => Arc::new(Lineage::of(&self.entries, Some(id))),
        }
    }

    /// Works out who is whose child among all sessions, for when many will ask.
    pub(super) fn trace_whole_lineage(&self) {
        self.whole_lineage
            .get_or_init(|| Arc::new(Lineage::of(&self.entries, None)));
    }
}

/// Marks the files that a session has left for another, and returns all places of each such session.
fn mark_continued(entries: &mut [Entry]) -> HashMap<String, Vec<usize>> {
    let continuations = entries
        .iter()
        .filter_map(Entry::name)
        .filter(|name| name.is_continuation);
    let mut continued: HashMap<String, Vec<usize>> = continuations
        .filter_map(|name| Some((name.session_id?.to_owned(), Vec::new())))
        .collect();
    if continued.is_empty() {
        return continued;
    }
    for (place, entry) in entries.iter().enumerate() {
        if let Some(places) = entry
            .name()
            .and_then(|name| continued.get_mut(name.session_id?))
        {
            places.push(place);
        }
    }
    for places in continued.values_mut() {
        // The names have local time, which can go back, so the first file is told by its name's form.
        places.sort_by_key(|place| entries[*place].name().map(|name| name.is_continuation));
        for place in &places[..places.len() - 1] {
            entries[*place].is_superseded = true;
        }
    }
    continued
}
