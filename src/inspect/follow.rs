//! Following a live session and its sub-agents, reading only what is new.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::family::{self, Children};
use super::{Catalog, Inspector, Observer, Reading, load};
use crate::diagnosis::Log;
use crate::jsonl::LogFile;
use crate::util::time::Time;

/// How many bytes before the reader's place are compared to tell that a file is still the same.
const FINGERPRINT: u64 = 128;

/// A log that is kept up to date.
pub struct Follower {
    pub log: Log,
    files: Files,
    /// The catalog of the folders in which new children appear, while it is up to date.
    neighbours: Option<Catalog>,
}

/// What is known of each file of the family.
struct Files {
    reading: Reading,
    last_seen: HashMap<PathBuf, LastSeen>,
}

/// A file as it was when it was last read.
struct LastSeen {
    length: u64,
    /// The bytes before the reader's place.
    fingerprint: Vec<u8>,
}

impl Follower {
    pub fn open(path: &Path, reading: Reading, observer: &mut impl Observer) -> Result<Self> {
        let reading = Reading {
            is_growing: true,
            ..reading
        };
        let mut follower = Self {
            log: Inspector::new(reading).load(path, observer)?,
            files: Files {
                reading,
                last_seen: HashMap::new(),
            },
            neighbours: None,
        };
        follower.refresh(observer);
        Ok(follower)
    }

    /// Reads what is new in the session, and in those of its family that are at work. Returns
    /// whether there was anything.
    pub fn refresh(&mut self, observer: &mut impl Observer) -> bool {
        let has_news = match self.files.read_on(&mut self.log, observer) {
            Ok(has_news) => has_news,
            Err(_) => self.relocate(),
        };
        load::add_presence(&mut self.log, self.files.reading);
        let is_at_work = |child: &Log| child.session.own_turn().is_none_or(|turn| turn.is_open());
        self.files.read_children(&mut self.log, &is_at_work) || has_news
    }

    /// Also reads the children that were done, and looks for new ones among the files of these days.
    pub fn refresh_family(&mut self) {
        self.files.read_children(&mut self.log, &|_| true);
        let Some(path) = &self.log.path else {
            return;
        };
        let agent = self.files.reading.agent;
        let mut folders = agent.folders_of_children(path, Time::now());
        folders.extend(
            path.parent()
                .map(Path::to_owned)
                .filter(|own| !folders.contains(own)),
        );
        let mut catalog = Catalog::of_neighbours(agent, &folders);
        if let Some(before) = self.neighbours.take() {
            catalog.learn_from(before);
        }
        self.adopt_from(&catalog);
        self.neighbours = Some(catalog);
    }

    /// Adds the children in `catalog` that are not followed yet.
    pub fn adopt_from(&mut self, catalog: &Catalog) {
        family::adopt(&mut self.log, catalog, self.files.reading, Children::All);
    }

    /// Looks for the session's file elsewhere in its home, where archiving moves it. Returns
    /// whether it was found.
    fn relocate(&mut self) -> bool {
        let (Some(path), Some(id)) = (&self.log.path, self.log.session.id()) else {
            return false;
        };
        let agent = self.files.reading.agent;
        let catalog = Catalog::of_folder(
            agent,
            agent.home_of_log(path).or(path.parent()).unwrap_or(path),
        );
        let Some(moved) = catalog
            .matching(id)
            .into_iter()
            .find(|entry| entry.path != *path)
        else {
            return false;
        };
        self.log.path = Some(moved.path.clone());
        true
    }
}

impl Files {
    fn read_children(&mut self, log: &mut Log, is_wanted: &dyn Fn(&Log) -> bool) -> bool {
        let mut has_news = false;
        family::for_each_child(log, |child| {
            if is_wanted(child) {
                has_news |= self.read_on(child, &mut ()).unwrap_or(false);
            }
            has_news |= self.read_children(child, is_wanted);
        });
        has_news
    }

    /// Reads a file's new whole lines, or all of it again if it was replaced. Returns whether
    /// there was anything new.
    fn read_on(&mut self, log: &mut Log, observer: &mut impl Observer) -> Result<bool> {
        let Some(path) = log.path.clone() else {
            return Ok(false);
        };
        // The length comes from an open file: on Windows, a folder's entry can lag behind.
        let file = self.reading.open(&path)?;
        let before = log.reader.offset;
        let is_same = match self.last_seen.get(&path) {
            Some(seen) if seen.fingerprint != fingerprint(&file, before)? => false,
            Some(seen) if seen.length == file.len => return Ok(false),
            _ => file.len >= before,
        };
        if is_same && file.is_seekable()? {
            let Log {
                session, reader, ..
            } = log;
            file.read_to(file.line_start(file.len)?, reader, &mut |record| {
                load::fold(session, &record, observer)
            })?;
        } else {
            let earlier: Vec<_> = log
                .earlier_files
                .iter()
                .map(|file| file.path.clone())
                .collect();
            let fresh = load(&path, &earlier, self.reading, observer)?;
            *log = Log {
                children: std::mem::take(&mut log.children),
                ..fresh
            };
        }
        let seen = LastSeen {
            length: file.len,
            fingerprint: fingerprint(&file, log.reader.offset)?,
        };
        self.last_seen.insert(path, seen);
        Ok(!is_same || log.reader.offset > before)
    }
}

fn fingerprint(file: &LogFile, offset: u64) -> std::io::Result<Vec<u8>> {
    file.bytes(
        offset.saturating_sub(FINGERPRINT),
        offset.min(FINGERPRINT) as usize,
    )
}
