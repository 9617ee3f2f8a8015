//! From bytes to records, past whatever damage lies between them.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use memchr::memmem::Finder;
use memchr::{memchr, memchr_iter};

use super::envelope::{Envelope, OPENING};
use super::line::Line;
use super::{Body, Form, Mangled, Mark, NotARollout, Record, decode, refusal};

/// The longest line that is read. The longest reported is 23 MB.
pub const LONGEST_LINE: usize = 256 << 20;
/// After this many lines in a row with no record, the input is taken for something else.
const MOST_STRAY_LINES: u64 = 100_000;

/// Longer text that is no record may be the remains of one.
const LONGEST_STRAY: usize = 1000;
/// With this many records cut short, and one for every so many whole ones, it was no accident.
const MANY_LOST: u64 = 4;

static RECORD_START: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(OPENING));

/// What was wrong with the lines read so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Damage {
    /// Lines, or starts of lines, that are not whole JSON.
    pub torn: u64,
    pub invalid_utf8: u64,
    pub nul_bytes: u64,
    /// The offset of the last torn line that may have been an output or the end of a turn.
    pub last_loss: Option<u64>,
    /// Records of unknown types since the last of a known one.
    pub unknown_at_end: u64,
}

/// Splits bytes into records. It can start at any line, and be fed as a file grows.
#[derive(Clone, Debug)]
pub struct Reader {
    /// Of the next byte.
    pub offset: u64,
    line: Option<u64>,
    /// The line at `offset`.
    searched: Line,
    pub damage: Damage,
    records: u64,
    stray_lines: u64,
    /// What the input is instead, going by its first line that is no record.
    other_format: Option<NotARollout>,
    is_recoded: bool,
    has_envelopes: bool,
    has_bare_events: bool,
    /// Lines that end in the middle of a record.
    lost: u64,
}

impl Reader {
    pub fn at(offset: u64) -> Self {
        let line = (offset == 0).then_some(1);
        let (searched, damage) = Default::default();
        Self {
            offset,
            line,
            searched,
            damage,
            records: 0,
            stray_lines: 0,
            other_format: None,
            is_recoded: false,
            has_envelopes: false,
            has_bare_events: false,
            lost: 0,
        }
    }

    /// Reads the whole lines in `bytes`, and returns how many bytes that was. The rest begins the next call's.
    pub fn feed(&mut self, bytes: &[u8], sink: &mut impl FnMut(Record<'_>)) -> Result<usize> {
        let mut rest = bytes;
        while self.searched.search(rest) {
            let (line, after) = rest.split_at(self.searched.len);
            self.read_line(line, true, sink)?;
            rest = &after[1..];
        }
        self.check_length(rest.len())?;
        Ok(bytes.len() - rest.len())
    }

    /// Reads a last line that has no newline.
    pub fn finish(&mut self, rest: &[u8], sink: &mut impl FnMut(Record<'_>)) -> Result<()> {
        self.searched.end_with(rest);
        if rest.is_empty() {
            Ok(())
        } else {
            self.read_line(rest, false, sink)
        }
    }

    fn has_records(&self) -> bool {
        self.records > 0
    }

    /// Fails, naming the cause, unless a record of a rollout was read.
    pub fn require_records(&self) -> Result<()> {
        if !self.has_records() {
            self.require_sound()?;
            bail!(self.other_format.unwrap_or(NotARollout::EMPTY));
        }
        Ok(())
    }

    /// Fails, naming the cause, if too much is lost for the records that were read to mean anything.
    pub fn require_sound(&self) -> Result<(), Mangled> {
        let is_cut = self.has_records() && self.lost >= MANY_LOST.max(self.records / MANY_LOST);
        let signs = [
            (self.is_recoded, Mangled::RECODED),
            (
                self.has_bare_events && !self.has_envelopes,
                Mangled::UNWRAPPED,
            ),
            (is_cut, Mangled::CUT),
        ];
        signs
            .into_iter()
            .find(|(holds, _)| *holds)
            .map_or(Ok(()), |(_, cause)| Err(cause))
    }

    fn check_length(&self, length: usize) -> Result<()> {
        if length > LONGEST_LINE {
            bail!(
                "the line at byte {} is longer than the limit of {} MiB",
                self.offset,
                LONGEST_LINE >> 20
            );
        }
        Ok(())
    }

    fn read_line(
        &mut self,
        raw: &[u8],
        terminated: bool,
        sink: &mut impl FnMut(Record<'_>),
    ) -> Result<()> {
        let found = std::mem::take(&mut self.searched);
        self.check_length(raw.len())?;
        self.stray_lines += 1;
        self.damage.invalid_utf8 += u64::from(found.has_invalid_utf8);
        // Quotes inside strings are escaped, so a second opening is structure: a retry, or nested JSON.
        let line = raw.trim_ascii_end();
        let opens_once =
            || found.possible_timestamps == 1 || RECORD_START.find(&line[1..]).is_none();
        let looks_whole = terminated && line.ends_with(b"}") && opens_once();
        match Envelope::glance(line).filter(|_| looks_whole) {
            Some(envelope) => self.emit(&envelope, 0, sink),
            None => self.read_carefully(line, sink),
        }
        self.offset += raw.len() as u64 + u64::from(terminated);
        self.line = self.line.map(|line| line + 1);
        if self.stray_lines > MOST_STRAY_LINES {
            self.require_records()?;
            bail!(
                "{MOST_STRAY_LINES} lines in a row before byte {} are not records of a rollout",
                self.offset
            );
        }
        Ok(())
    }

    #[cold]
    fn read_carefully(&mut self, raw: &[u8], sink: &mut impl FnMut(Record<'_>)) {
        let is_padding = |byte: &&u8| **byte == 0 || byte.is_ascii_whitespace();
        let unmarked = raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(raw);
        let padded = &unmarked[unmarked.iter().take_while(is_padding).count()..];
        let line = &padded[..padded.len() - padded.iter().rev().take_while(is_padding).count()];
        if memchr(0, raw).is_some() {
            self.damage.nul_bytes += memchr_iter(0, raw).count() as u64;
        }
        let indent = raw.len() - padded.len();
        if line.is_empty() {
            return;
        }
        if let Some(envelope) = Envelope::parse(line) {
            return self.emit(&envelope, indent, sink);
        }
        // A write was cut short and tried again, two writers met, or something was put around the record.
        let starts = RECORD_START
            .find_iter(line)
            .filter(|start| *start > 0 && Envelope::glance(&line[*start..]).is_some());
        let mut from = 0;
        for to in starts.chain([line.len()]) {
            let mut piece = &line[from..to];
            while let Some((envelope, rest)) = Envelope::parse_start(piece) {
                self.emit(&envelope, indent + to - piece.len(), sink);
                piece = rest;
            }
            if !piece.is_empty() {
                self.note_torn(piece, &line[to..]);
            }
            from = to;
        }
    }

    fn note_torn(&mut self, piece: &[u8], following: &[u8]) {
        self.damage.torn += 1;
        self.other_format
            .get_or_insert(NotARollout::with_text(piece));
        self.is_recoded = self.is_recoded || refusal::is_recoded(piece);
        let was_retried = following.starts_with(piece);
        let body = Envelope::glance(piece).as_ref().and_then(decode::body);
        let harmless = matches!(
            body,
            Some(Body::Usage(_) | Body::StreamEnded | Body::Thought | Body::MessageEvent { .. })
        );
        // Stray text, such as the fence around a pasted log, was never part of a record.
        let is_stray =
            !piece.starts_with(b"{") && !piece.ends_with(b"}") && piece.len() <= LONGEST_STRAY;
        self.lost += u64::from(following.is_empty() && piece.starts_with(b"{\""));
        if !was_retried && !harmless && !is_stray {
            self.damage.last_loss = Some(self.offset);
        }
    }

    fn emit(&mut self, envelope: &Envelope<'_>, indent: usize, sink: &mut impl FnMut(Record<'_>)) {
        let body = match decode::body(envelope) {
            Some(body) => {
                self.records += 1;
                self.has_envelopes |= envelope.form != Form::Bare;
                self.stray_lines = 0;
                self.damage.unknown_at_end = 0;
                body
            }
            None => {
                self.other_format
                    .get_or_insert_with(|| NotARollout::with_object(envelope));
                self.has_bare_events |=
                    envelope.form == Form::Bare && decode::is_event(envelope.kind);
                self.damage.unknown_at_end += 1;
                if envelope.form == Form::Bare || !self.has_records() {
                    return;
                }
                self.stray_lines = 0;
                Body::Other
            }
        };
        let mark = Mark {
            at: envelope.at,
            offset: self.offset + indent as u64,
            line: self.line,
        };
        sink(Record {
            mark,
            form: envelope.form,
            body,
            source: (envelope.kind, envelope.payload),
        });
    }
}
