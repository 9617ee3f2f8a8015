//! The files that one command writes, and whether what it writes there is new.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use crate::os::{self, OpenFile};
use crate::session::progress::signs::SeenContent;
use crate::util::time::Time;

/// How much of a file's end is read at one look.
const LONGEST_PIECE: u64 = 16 << 10;
/// How many files are remembered.
const MOST_FILES: usize = 64;
/// How many entries below a folder are looked at, the nearest first.
const MOST_ENTRIES: usize = 1000;

/// What has been seen of the files of one branch.
#[derive(Debug, Default)]
pub struct WrittenFiles {
    known: HashMap<PathBuf, KnownFile>,
    /// The latest change that a look at the folder has found.
    folder_changed_at: Option<Time>,
}

#[derive(Debug, Default)]
struct KnownFile {
    length: u64,
    modified: Option<Time>,
    content: SeenContent,
}

/// What has happened to files since the last look.
#[derive(Clone, Copy, Debug, Default)]
pub struct Changes {
    pub has_any: bool,
    /// When something new was last written.
    pub progress_at: Option<Time>,
}

impl Changes {
    pub fn add(&mut self, other: Self) {
        self.has_any |= other.has_any;
        self.progress_at = self.progress_at.max(other.progress_at);
    }
}

impl WrittenFiles {
    /// Looks at files that are held open. What was written before `since` is somebody else's.
    pub fn note_open<'a>(
        &mut self,
        files: impl Iterator<Item = &'a OpenFile>,
        since: Time,
    ) -> Changes {
        let mut changes = Changes::default();
        for file in files {
            if let Ok(metadata) = fs::metadata(&file.reachable_at) {
                changes.add(self.note(&file.path, &file.reachable_at, &metadata, since));
            }
        }
        changes
    }

    /// Looks for files below `folder` that have changed. Hidden ones are left out, and so are the `others`.
    pub fn note_folder(&mut self, folder: &Path, others: &[&PathBuf], since: Time) -> Changes {
        let after = self.folder_changed_at.unwrap_or(since);
        let mut changes = Changes::default();
        let mut folders = VecDeque::from([folder.to_owned()]);
        let mut budget = MOST_ENTRIES;
        while let Some(folder) = folders.pop_front().filter(|_| budget > 0) {
            for entry in fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .take(budget)
            {
                budget -= 1;
                let name = entry.file_name();
                let Some(metadata) = entry.metadata().ok().filter(|_| {
                    !name.as_encoded_bytes().starts_with(b".") && name != "node_modules"
                }) else {
                    continue;
                };
                let path = entry.path();
                if metadata.is_dir() {
                    folders.push_back(path);
                } else if metadata.is_file()
                    && modified(&metadata) > Some(after)
                    && !others.contains(&&path)
                {
                    self.folder_changed_at = self.folder_changed_at.max(modified(&metadata));
                    changes.add(self.note(&path, &path, &metadata, since));
                }
            }
        }
        changes
    }

    fn note(&mut self, name: &Path, path: &Path, metadata: &Metadata, since: Time) -> Changes {
        let (length, modified) = (metadata.len(), modified(metadata));
        let before = self
            .known
            .get(name)
            .map(|known| (known.length, known.modified));
        if before == Some((length, modified)) || modified < Some(since) {
            return Changes::default();
        }
        if before.is_none() && self.known.len() == MOST_FILES {
            self.known.clear();
        }
        let known = self.known.entry(name.to_owned()).or_default();
        // A file that has not grown was written anew.
        let new_from = if length > known.length {
            known.length
        } else {
            0
        };
        let is_progress = match read_from(path, new_from.max(length.saturating_sub(LONGEST_PIECE)))
        {
            Some(piece) if before.is_some() => known.content.note(&piece),
            Some(piece) => known.content.note_end(&piece),
            None => true,
        };
        known.length = length;
        known.modified = modified;
        Changes {
            has_any: true,
            progress_at: modified.min(Some(Time::now())).filter(|_| is_progress),
        }
    }
}

fn modified(metadata: &Metadata) -> Option<Time> {
    metadata.modified().ok().map(Time::from)
}

fn read_from(path: &Path, offset: u64) -> Option<Vec<u8>> {
    let mut piece = vec![0; LONGEST_PIECE as usize];
    let length = os::read_at(&os::open_without_blocking(path).ok()?, &mut piece, offset).ok()?;
    piece.truncate(length);
    Some(piece)
}
