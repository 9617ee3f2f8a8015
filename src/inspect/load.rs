//! Folding one file: its header, its end, and as much more as the fold says that it lacks.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::old_diagnosis::{Log, Patience};
use crate::old_session::Session;
use crate::rollout::{self, Body, Context, Form, Header, Mangled, Reader, Record, Rollout};

/// How far before the window a policy is looked for. Codex writes one with each turn and each
/// compaction, so a real file has one well within this.
const CONTEXT_REACH: u64 = 128 << 20;
/// The first policy is within this many bytes of the start.
const HEAD: u64 = 4 << 20;

/// How to read a file.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// How much of the end is read in any case. `None` reads it all.
    pub window: Option<u64>,
    /// Waits shorter than this are not kept.
    pub notable: Duration,
    /// Whether a last line without its newline is left for later.
    pub is_growing: bool,
    /// Whether the model and the policy are looked for before the window even if the kind does not depend on them.
    pub wants_settings: bool,
}

impl Reading {
    pub const WINDOW: u64 = 64 << 20;

    const BRIEF: u64 = 16 << 10;

    /// The usual reading, of a file that is not followed.
    pub fn new(patience: Patience) -> Self {
        Self {
            window: Some(Self::WINDOW),
            notable: patience.least(),
            is_growing: false,
            wants_settings: true,
        }
    }

    /// Enough for the verdict, which never depends on the window, and not for `earlier`.
    pub fn brief(self) -> Self {
        Self {
            window: Some(Self::BRIEF),
            ..self
        }
    }
}

/// Sees each record after the fold has. It starts afresh whenever the fold does.
pub trait Observer {
    fn restart(&mut self) {}

    fn observe(&mut self, _record: &Record<'_>, _session: &Session) {}

    /// Whether it needs records from before those that it has seen.
    fn lacks_history(&self) -> bool {
        false
    }
}

impl Observer for () {}

pub fn load(path: &Path, reading: Reading, observer: &mut impl Observer) -> Result<Log> {
    let file = Rollout::open(path)?;
    if !file.is_seekable()? {
        return Ok(Log {
            path: Some(path.to_owned()),
            ..load_stream(file.into_stream(), reading, observer)?
        });
    }
    let end = if reading.is_growing {
        file.line_start(file.len)?
    } else {
        file.len
    };
    let (mut window, mut head) = (reading.window.unwrap_or(u64::MAX), None);
    loop {
        // The start has to be read anyway, so a short one is not worth leaving out.
        let short = 4 * window.min(Reading::BRIEF);
        let from = file.line_start(
            Some(end.saturating_sub(window))
                .filter(|from| *from > short)
                .unwrap_or(0),
        )?;
        if from > 0 && head.is_none() {
            head = Some(read_head(&file)?);
        }
        let mut session = match head.as_ref().filter(|_| from > 0) {
            Some(head) => Session::midway(head.header.clone(), head.marks_turns, reading.notable),
            None => Session::new(reading.notable),
        };
        let mut reader = Reader::at(from);
        observer.restart();
        file.read_to(end, &mut reader, &mut |record| {
            fold(&mut session, &record, observer)
        })?;
        if from == 0 {
            reader.require_records()?;
        } else if session.lacks_history() || observer.lacks_history() {
            // Each try starts over, so a last one that is nearly the whole file is not worth making.
            window = Some((end - from).max(1).saturating_mul(4))
                .filter(|wider| *wider < end / 2)
                .unwrap_or(u64::MAX);
            if window <= 64 * Reading::BRIEF {
                file.will_read_ends(window + Reading::BRIEF);
            }
            continue;
        }
        let mut log = Log::new(Some(path.to_owned()), session, from, reader);
        if let Some(head) = head.filter(|_| from > 0 && log.session.context.is_none()) {
            (log.session.context, log.context_is_distant) =
                find_context(&file, &log, head.context, reading)?;
        }
        return Ok(log);
    }
}

/// Unless the first of these files is cached, has the system fetch what a brief reading of each will
/// need. The disk then works on them all at once, and not on one small read after another.
pub fn fetch_ahead<'a>(paths: impl Iterator<Item = &'a Path>, reading: Reading) {
    let mut files = paths.filter_map(|path| Rollout::open(path).ok()).peekable();
    // The last policy is mostly some way before the window.
    let tail = if reading.wants_settings { 5 } else { 2 } * Reading::BRIEF;
    if files.peek().is_some_and(|first| !first.is_cached()) {
        files.for_each(|file| file.will_read_ends(tail));
    }
}

pub fn load_stream(
    input: impl Read,
    reading: Reading,
    observer: &mut impl Observer,
) -> Result<Log> {
    let mut session = Session::new(reading.notable);
    let reader = rollout::stream(input, &mut |record| fold(&mut session, &record, observer))?;
    reader.require_records()?;
    Ok(Log::new(None, session, 0, reader))
}

/// Fails where a verdict on this log would be a guess. To follow it or to resume it, what is there has to do.
pub fn require_sound(log: &Log) -> Result<(), Mangled> {
    // A few lines cannot tell a mangled file from a bad moment.
    let is_fair_sample = log.from == 0 || log.reader.offset - log.from >= 1 << 20;
    match (log.session.is_merged, is_fair_sample) {
        (true, _) => Err(Mangled::MERGED),
        (false, true) => log.reader.require_sound(),
        (false, false) => Ok(()),
    }
}

pub(super) fn fold(session: &mut Session, record: &Record<'_>, observer: &mut impl Observer) {
    session.apply(record);
    observer.observe(record, session);
}

/// What the start of a file says of all of it.
#[derive(Default)]
struct Head {
    header: Option<Header>,
    marks_turns: bool,
    context: Option<Context>,
}

fn read_head(file: &Rollout) -> Result<Head> {
    let mut head = Head::default();
    file.find_at_start(HEAD, |record| {
        match record.body {
            Body::Header(header) => _ = head.header.get_or_insert(*header),
            Body::TurnStarted { .. } => head.marks_turns = true,
            Body::Context(context) => head.context = Some(context),
            _ => {}
        }
        (head.context.is_some() || record.form == Form::Bare).then_some(())
    })?;
    Ok(head)
}

/// The file's first record, if that is a header.
pub fn read_header(file: &Rollout) -> Result<Option<Header>> {
    let first = file.find_at_start(0, |record| {
        Some(if let Body::Header(header) = record.body {
            Some(*header)
        } else {
            None
        })
    })?;
    Ok(first.flatten())
}

/// The policy in force where the window begins, and whether it is only the file's first.
fn find_context(
    file: &Rollout,
    log: &Log,
    first: Option<Context>,
    reading: Reading,
) -> Result<(Option<Context>, bool)> {
    // Only the policy tells an approval from a command, so then no distance is too far.
    let decides = crate::old_diagnosis::hinges_on_policy(&log.session, first.as_ref());
    // Settings hold for a whole turn, so where many files are read, a session's only turn need not be searched.
    let last_turn = log.session.turn.as_ref().and_then(|turn| turn.id.as_ref());
    if reading.window == Some(Reading::BRIEF)
        && last_turn.is_some()
        && first
            .as_ref()
            .is_some_and(|first| first.turn_id.as_ref() == last_turn)
    {
        return Ok((first, false));
    }
    if !decides && !reading.wants_settings {
        return Ok((None, false));
    }
    let start = if decides {
        0
    } else {
        log.from.saturating_sub(CONTEXT_REACH)
    };
    Ok(match file.last_context(start..log.from)? {
        None if start > HEAD => (first, true),
        found => (found.or(first), false),
    })
}
