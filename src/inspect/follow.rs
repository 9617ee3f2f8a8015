//! Following a live session and its sub-agents, reading only what is new.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Catalog, Observer, Reading, family, load};
use crate::old_diagnosis::Log;
use crate::rollout::{Rollout, Source, find};
use crate::util::time::Time;

/// How many bytes before the reader's place are compared to tell that a file is still the same.
const FINGERPRINT: u64 = 128;

pub struct Follower {
    pub log: Log,
    reading: Reading,
    /// For each file, its length and the bytes before the reader's place when it was last read.
    known: HashMap<PathBuf, (u64, Vec<u8>)>,
    /// Files that are in the family, or are known not to be.
    seen: HashSet<PathBuf>,
}

impl Follower {
    pub fn open(path: &Path, reading: Reading, observer: &mut impl Observer) -> Result<Self> {
        let reading = Reading {
            is_growing: true,
            ..reading
        };
        let mut follower = Self {
            log: load(path, reading, observer)?,
            reading,
            known: HashMap::new(),
            seen: HashSet::from([path.to_owned()]),
        };
        follower.refresh(observer);
        Ok(follower)
    }

    /// Reads what is new in the session, and in those of its family that are at work. Returns whether there was any.
    pub fn refresh(&mut self, observer: &mut impl Observer) -> bool {
        let has_news = read_on(&mut self.log, self.reading, &mut self.known, observer)
            .unwrap_or_else(|_| self.relocate());
        has_news | refresh_children(&mut self.log, self.reading, &mut self.known, false)
    }

    /// Also reads the children that were done, and looks for new ones among the files of these days.
    pub fn refresh_family(&mut self) -> bool {
        let has_news = refresh_children(&mut self.log, self.reading, &mut self.known, true);
        let Some(path) = &self.log.path else {
            return has_news;
        };
        let mut folders = find::home_of(path)
            .map(|home| find::folders_around(home, Time::now()))
            .unwrap_or_default();
        folders.extend(
            path.parent()
                .map(Path::to_owned)
                .filter(|own| !folders.contains(own)),
        );
        has_news | self.adopt_from(Catalog::of_neighbours(None, &folders))
    }

    pub fn adopt_from(&mut self, catalog: Catalog) -> bool {
        let catalog = catalog.without(|path| self.seen.contains(path));
        let before = self.seen.len();
        family::adopt(
            &mut self.log,
            &catalog,
            self.reading.brief(),
            true,
            &mut self.seen,
        );
        let has_news = self.seen.len() > before;
        // A review may still turn out to be ours: on 0.133 only the parent's next record tells.
        let strangers = catalog.entries.iter().filter(|entry| {
            entry.known_identity().is_some_and(|identity| {
                !matches!(identity.source, Source::Review | Source::Spawned)
            })
        });
        self.seen.extend(strangers.map(|entry| entry.path.clone()));
        has_news
    }

    /// Archiving moves a file within its home.
    fn relocate(&mut self) -> bool {
        let Some((path, id)) = self.log.path.as_deref().zip(self.log.session.id()) else {
            return false;
        };
        let catalog = find::home_of(path).map_or_else(
            || Catalog::of_folder(path.parent().unwrap_or(path)),
            Catalog::of_home,
        );
        let moved = catalog
            .matching(id)
            .first()
            .map(|entry| entry.path.clone())
            .filter(|moved| moved != path);
        moved.map(|moved| self.log.path = Some(moved)).is_some()
    }
}

fn refresh_children(
    log: &mut Log,
    reading: Reading,
    known: &mut HashMap<PathBuf, (u64, Vec<u8>)>,
    all: bool,
) -> bool {
    let mut has_news = false;
    family::for_each_child(log, |child| {
        if all
            || child
                .session
                .turn
                .as_ref()
                .is_none_or(|turn| turn.is_open() || turn.inherited)
        {
            has_news |= read_on(child, reading.brief(), known, &mut ()).unwrap_or(false);
        }
        has_news |= refresh_children(child, reading, known, all);
    });
    has_news
}

/// Reads a file's new whole lines, or all of it again if it was replaced.
fn read_on(
    log: &mut Log,
    reading: Reading,
    known: &mut HashMap<PathBuf, (u64, Vec<u8>)>,
    observer: &mut impl Observer,
) -> Result<bool> {
    let Some(path) = log.path.clone() else {
        return Ok(false);
    };
    // The length comes from an open file: on Windows, a folder's entry can lag behind.
    let file = Rollout::open(&path)?;
    let fingerprint = |offset: u64| {
        file.bytes(
            offset.saturating_sub(FINGERPRINT),
            offset.min(FINGERPRINT) as usize,
        )
    };
    let (before, last) = (log.reader.offset, known.get(&path));
    let is_same = last.map_or(Ok(file.len >= before), |(_, bytes)| {
        fingerprint(before).map(|now| now == *bytes)
    })?;
    if is_same && last.is_some_and(|(length, _)| *length == file.len) {
        return Ok(false);
    }
    if is_same && file.is_seekable()? {
        let Log {
            session, reader, ..
        } = log;
        file.read_to(file.line_start(file.len)?, reader, &mut |record| {
            load::fold(session, &record, observer)
        })?;
    } else {
        *log = Log {
            children: std::mem::take(&mut log.children),
            ..load(&path, reading, observer)?
        };
    }
    known.insert(path, (file.len, fingerprint(log.reader.offset)?));
    Ok(!is_same || log.reader.offset > before)
}

/// Spaces out a costly look so that it takes a small share of one core.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    next: Instant,
    /// The longest pause, which keeps a deadline from passing unseen.
    longest: Duration,
}

impl Pace {
    const SHORTEST: Duration = Duration::from_secs(1);
    const PAUSE_PER_COST: u32 = 400;

    pub fn new(longest: Duration) -> Self {
        Self {
            next: Instant::now(),
            longest: longest.clamp(Duration::from_millis(250), Duration::from_secs(30)),
        }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next
    }

    /// Notes a look that began at `began`. The next comes by `deadline` at the latest.
    pub fn looked(&mut self, began: Instant, deadline: Option<Time>) {
        let pause = (began.elapsed() * Self::PAUSE_PER_COST)
            .max(Self::SHORTEST)
            .min(self.longest);
        let until_deadline = deadline
            .map(|deadline| deadline.since(Time::now()))
            .filter(|span| !span.is_zero());
        self.next = Instant::now() + until_deadline.map_or(pause, |span| span.min(pause));
    }

    pub fn hurry(&mut self) {
        self.next = Instant::now();
    }
}
