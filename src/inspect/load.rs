//! Folding one session: its header, its end, and as much more as the fold says that it lacks.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use chrono::FixedOffset;

use crate::agents::Agent;
use crate::diagnosis::{EarlierFile, Log};
use crate::jsonl::{self, LogFile, Mangled, Reader};
use crate::model::{Body, Detail, Header, Record, Settings};
use crate::session::{Session, StallLimits};

/// How far before the window settings are looked for. An agent writes them with each turn and each
/// compaction, so a real file has some well within this.
const SETTINGS_REACH: u64 = 128 << 20;
/// The first settings are within this many bytes of the start.
const HEAD: u64 = 4 << 20;
/// A start of this length is not worth leaving out, since the header has to be read anyway.
const SHORT_START: u64 = 64 << 10;

/// How to read a session.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub agent: &'static dyn Agent,
    pub limits: StallLimits,
    /// How much of the end is read in any case. `None` reads it all.
    pub window: Option<u64>,
    /// Whether a last line without its newline is left for later.
    pub is_growing: bool,
}

impl Reading {
    const WINDOW: u64 = 64 << 20;
    const BRIEF_WINDOW: u64 = 16 << 10;

    /// The usual reading, of a file that is not followed.
    pub fn new(agent: &'static dyn Agent, limits: StallLimits) -> Self {
        Self {
            agent,
            limits,
            window: Some(Self::WINDOW),
            is_growing: false,
        }
    }

    /// A reading of whole files.
    pub fn full(self) -> Self {
        Self {
            window: None,
            ..self
        }
    }

    /// A reading that is enough for a session's settings and status, and not for its earlier hangs.
    pub fn brief(self) -> Self {
        Self {
            window: Some(Self::BRIEF_WINDOW),
            ..self
        }
    }

    pub fn open(self, path: &Path) -> Result<LogFile> {
        LogFile::open(path, self.agent)
    }
}

/// Sees each record after the fold has.
pub trait Observer {
    /// Called whenever the fold starts afresh.
    fn restart(&mut self) {}

    fn observe(&mut self, _record: &Record<'_>, _session: &Session) {}

    /// Whether it needs records from before those that it has seen.
    fn lacks_history(&self) -> bool {
        false
    }
}

impl Observer for () {}

/// Folds the session that began in the files `earlier`, if there are any, and goes on at `path`.
pub fn load(
    path: &Path,
    earlier: &[PathBuf],
    reading: Reading,
    observer: &mut impl Observer,
) -> Result<Log> {
    let file = reading.open(path)?;
    let is_seekable = file.is_seekable()?;
    let end = if reading.is_growing && is_seekable {
        file.line_start(file.len)?
    } else {
        file.len
    };
    let mut window = reading.window.filter(|_| is_seekable).unwrap_or(u64::MAX);
    let mut log = loop {
        if end.saturating_sub(window) <= SHORT_START {
            break load_whole(&file, end, earlier, reading, observer)?;
        }
        let from = file.line_start(end - window)?;
        if from == 0 {
            window = u64::MAX;
            continue;
        }
        let log = load_end(&file, from, end, reading, observer)?;
        if !log.session.lacks_history() && !observer.lacks_history() {
            break log;
        }
        // Each try starts over, so a last one that is nearly the whole file is not worth making.
        let wider = (end - from).saturating_mul(4);
        window = if wider < end / 2 { wider } else { u64::MAX };
    };
    log.path = Some(path.to_owned());
    add_presence(&mut log, reading);
    if log
        .session
        .own_turn()
        .is_some_and(|turn| turn.error.is_some())
        || reading.is_growing
    {
        log.zone = zone_of(
            earlier.first().map_or(path, PathBuf::as_path),
            log.header(),
            reading,
        );
    }
    Ok(log)
}

/// Tells the fold what the agent says of the session outside its log.
pub(super) fn add_presence(log: &mut Log, reading: Reading) {
    let is_in_doubt = log.session.own_turn().is_some_and(|turn| turn.is_open());
    let home = log
        .path
        .as_deref()
        .and_then(|path| reading.agent.home_of_log(path));
    if let Some((home, header)) = home.zip(log.header()).filter(|_| is_in_doubt) {
        let presence = reading.agent.presence(home, header);
        log.session.note_presence(presence);
    }
}

fn load_whole(
    file: &LogFile,
    end: u64,
    earlier: &[PathBuf],
    reading: Reading,
    observer: &mut impl Observer,
) -> Result<Log> {
    observer.restart();
    let mut log = Log::new(Session::new(reading.limits), file.reader(0));
    for path in earlier {
        // A file that is lost takes only its own turns with it.
        let Ok(part) = reading.open(path) else {
            continue;
        };
        let mut reader = part.reader(0);
        reader.base = log.reader.base;
        let _ = read_all(&part, part.len, &mut reader, &mut log.session, observer);
        log.session.take_back();
        log.earlier_files.push(EarlierFile {
            path: path.clone(),
            base: reader.base,
        });
        log.reader.base += reader.offset;
    }
    read_all(file, end, &mut log.reader, &mut log.session, observer)?;
    log.reader.require_records()?;
    Ok(log)
}

fn read_all(
    file: &LogFile,
    end: u64,
    reader: &mut Reader,
    session: &mut Session,
    observer: &mut impl Observer,
) -> Result<()> {
    let sink = &mut |record: Record<'_>| fold(session, &record, observer);
    if file.is_seekable()? {
        file.read_to(end, reader, sink)
    } else {
        file.read_unpacked(reader, sink)
    }
}

fn load_end(
    file: &LogFile,
    from: u64,
    end: u64,
    reading: Reading,
    observer: &mut impl Observer,
) -> Result<Log> {
    let head = Head::read(file)?;
    let reach = from.saturating_sub(SETTINGS_REACH);
    let nearest = file.last_settings(reach..from)?;
    let are_distant = nearest.is_none() && reach > HEAD;
    let first_settings = nearest.or(head.settings);
    let session = Session::midway(
        head.header,
        first_settings.clone(),
        head.detail,
        reading.limits,
    );

    observer.restart();
    let mut log = Log {
        from,
        ..Log::new(session, file.reader(from))
    };
    file.read_to(end, &mut log.reader, &mut |record| {
        fold(&mut log.session, &record, observer)
    })?;
    let are_unchanged =
        first_settings.as_ref().map(Arc::as_ptr) == log.session.settings.as_ref().map(Arc::as_ptr);
    log.settings_are_distant = are_distant && are_unchanged;
    Ok(log)
}

/// Folds a session that comes as a stream.
pub fn load_stream(
    input: impl Read,
    reading: Reading,
    observer: &mut impl Observer,
) -> Result<Log> {
    let mut log = Log::new(Session::new(reading.limits), Reader::new(reading.agent, 0));
    jsonl::read_stream(input, &mut log.reader, &mut |record| {
        fold(&mut log.session, &record, observer)
    })?;
    log.reader.require_records()?;
    Ok(log)
}

/// Folds more whole lines into a log that has no file.
pub fn fold_lines(log: &mut Log, lines: &[u8]) -> Result<()> {
    log.reader
        .feed(lines, &mut |record| log.session.apply(&record))?;
    Ok(())
}

/// Fails where a verdict on this log would be a guess. To follow a log or to resume its session,
/// what is there has to do.
pub fn require_sound(log: &Log, reading: Reading) -> Result<(), Mangled> {
    if log.session.is_merged() {
        return Err(Mangled::merged(reading.agent.log_name()));
    }
    log.reader.require_sound()
}

pub(super) fn fold(session: &mut Session, record: &Record<'_>, observer: &mut impl Observer) {
    session.apply(record);
    observer.observe(record, session);
}

/// The time zone of the agent's machine. A file's name has local time, and its header UTC.
fn zone_of(first_file: &Path, header: Option<&Header>, reading: Reading) -> Option<FixedOffset> {
    const QUARTER: f64 = 15.0 * 60.0;
    let local = reading.agent.read_name(first_file)?.begun_locally()?;
    let ahead = (local - header?.started_at?.utc().naive_utc()).as_seconds_f64();
    FixedOffset::east_opt(((ahead / QUARTER).round() * QUARTER) as i32)
}

/// What the start of a file says of all of it.
struct Head {
    header: Option<Header>,
    settings: Option<Arc<Settings>>,
    detail: Detail,
}

impl Head {
    fn read(file: &LogFile) -> Result<Self> {
        let mut head = Self {
            header: None,
            settings: None,
            detail: Detail::Items,
        };
        file.find_at_start(HEAD, |record| {
            head.detail = head.detail.max(record.detail);
            match record.body {
                Body::Header(header)
                    if head.header.as_ref().is_none_or(|known| known.is_partial) =>
                {
                    head.header = Some(*header)
                }
                Body::Settings(settings) => head.settings = Some(settings),
                _ => {}
            }
            // A log of bare items has no settings to wait for.
            let is_whole = head.header.as_ref().is_none_or(|header| !header.is_partial);
            ((head.settings.is_some() && is_whole) || record.detail == Detail::Items).then_some(())
        })?;
        Ok(head)
    }
}

/// The file's header, if that comes before any record of a turn.
pub fn read_header(file: &LogFile) -> Result<Option<Header>> {
    let mut header = None;
    file.find_at_start(HEAD, |record| {
        match record.body {
            Body::Header(found) => header = Some(*found),
            Body::Other | Body::Title(_) => return None,
            _ => {}
        }
        header
            .as_ref()
            .is_none_or(|header| !header.is_partial)
            .then_some(())
    })?;
    Ok(header)
}
