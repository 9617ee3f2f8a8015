//! From bytes to records, past whatever damage lies between them.

use anyhow::{Result, bail};
use memchr::memchr_iter;
use serde::de::IgnoredAny;

use super::line::Line;
use super::{Decoded, Decoder, Format, Mangled, NotALog, Sink, refusal};
use crate::model::Mark;
use crate::util::json::Json;

/// The longest line that is read. The longest that users have reported has 23 MB.
pub const LONGEST_LINE: usize = 256 << 20;
/// After this many lines in a row with no record, the input is taken for something else.
const MOST_STRAY_LINES: u64 = 100_000;
/// Text that is no record and is longer than this may be the remains of one.
const LONGEST_STRAY: usize = 1000;
/// With this many records cut short, and one for every so many whole ones, it was no accident.
const MANY_LOST: u64 = 4;

/// What was wrong with the lines read so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Damage {
    /// How many lines, or starts of lines, are not whole JSON.
    pub torn: u64,
    /// How many lines hold invalid UTF-8.
    pub invalid_utf8: u64,
    pub nul_bytes: u64,
    /// The offset of the last torn line that may have been an output or the end of a turn.
    pub last_loss: Option<u64>,
    /// How many records of unknown types have come since the last of a known one.
    pub unknown_at_end: u64,
}

/// Splits bytes into records. It can start at any line, and be fed as a file grows.
#[derive(Debug)]
pub struct Reader {
    /// The position in the file of the next byte.
    pub offset: u64,
    /// How many bytes of the session lie in its earlier files. Each record's offset includes them.
    pub base: u64,
    pub damage: Damage,
    format: &'static dyn Format,
    decoder: Box<dyn Decoder>,
    line_number: Option<u64>,
    /// The line at `offset`, as far as it was searched.
    searched: Line,
    records: u64,
    /// How many lines have come since the last record.
    stray_lines: u64,
    /// How many lines end in the middle of a record.
    cut_lines: u64,
    /// What the input is instead of a log, going by its first line that is no record.
    other_format: Option<&'static str>,
    is_recoded: bool,
    /// Whether each record begins with its `timestamp`, so that a count of those finds a second one.
    opens_with_the_time: bool,
}

impl Reader {
    /// A reader whose first byte is the one at `offset`, where a line begins.
    pub fn new(format: &'static dyn Format, offset: u64) -> Self {
        Self {
            offset,
            base: 0,
            damage: Damage::default(),
            format,
            decoder: format.decoder(),
            line_number: (offset == 0).then_some(1),
            searched: Line::default(),
            records: 0,
            stray_lines: 0,
            cut_lines: 0,
            other_format: None,
            is_recoded: false,
            opens_with_the_time: format.opening().needle().starts_with(br#"{"timestamp""#),
        }
    }

    /// Reads the whole lines in `bytes`, and returns how many bytes that was. The bytes of the
    /// next call must begin with the rest.
    pub fn feed(&mut self, bytes: &[u8], sink: &mut Sink<'_>) -> Result<usize> {
        let mut rest = bytes;
        while self.searched.search(rest) {
            let (line, after) = rest.split_at(self.searched.len + 1);
            self.read_line(line, sink)?;
            rest = after;
        }
        self.check_length(rest.len())?;
        Ok(bytes.len() - rest.len())
    }

    /// Reads a last line that has no newline.
    pub fn finish(&mut self, rest: &[u8], sink: &mut Sink<'_>) -> Result<()> {
        self.searched.end_with(rest);
        if rest.is_empty() {
            return Ok(());
        }
        self.read_line(rest, sink)
    }

    /// Fails, naming the cause, unless a record was read.
    pub fn require_records(&self) -> Result<()> {
        if self.records == 0 {
            self.require_sound()?;
            bail!(NotALog {
                name: self.format.log_name(),
                instead: self.other_format
            });
        }
        Ok(())
    }

    /// Fails, naming the cause, if too much is lost for the records that were read to mean anything.
    pub fn require_sound(&self) -> Result<(), Mangled> {
        let is_cut = self.records > 0 && self.cut_lines >= MANY_LOST.max(self.records / MANY_LOST);
        let cause = if self.is_recoded {
            refusal::RECODED
        } else if let Some(cause) = self.decoder.mangling() {
            cause
        } else if is_cut {
            refusal::CUT
        } else {
            return Ok(());
        };
        Err(Mangled {
            name: self.format.log_name(),
            cause,
        })
    }

    fn check_length(&self, length: usize) -> Result<()> {
        if length > LONGEST_LINE {
            let limit = LONGEST_LINE >> 20;
            bail!(
                "the line at byte {} is longer than the limit of {limit} MiB",
                self.offset
            );
        }
        Ok(())
    }

    /// The place of a record that begins `indent` bytes into the current line.
    fn place(&self, indent: usize) -> Mark {
        Mark {
            at: None,
            offset: self.base + self.offset + indent as u64,
            line: self.line_number,
        }
    }

    /// Reads one line, with its newline if it has one.
    fn read_line(&mut self, raw: &[u8], sink: &mut Sink<'_>) -> Result<()> {
        let searched = std::mem::take(&mut self.searched);
        self.check_length(searched.len)?;
        self.stray_lines += 1;
        self.damage.invalid_utf8 += u64::from(searched.has_invalid_utf8);

        let line = raw.trim_ascii_end();
        let mut decoded = None;
        if raw.ends_with(b"\n") && line.ends_with(b"}") && self.opens_once(line, searched) {
            decoded = self.decoder.decode_own(line, self.place(0), sink);
        }
        match decoded {
            Some(decoded) => self.count(decoded),
            None => self.read_carefully(line, sink),
        }

        self.offset += raw.len() as u64;
        self.line_number = self.line_number.map(|number| number + 1);
        if self.stray_lines > MOST_STRAY_LINES {
            self.require_records()?;
            let noun = self.format.log_name().noun;
            bail!(
                "{MOST_STRAY_LINES} lines in a row before byte {} are not records of a {noun}",
                self.offset
            );
        }
        Ok(())
    }

    /// Whether no second record begins within the line. Quotes inside strings are escaped, so a
    /// second opening is structure: a write that was tried again, or nested JSON.
    fn opens_once(&self, line: &[u8], searched: Line) -> bool {
        (searched.possible_timestamps <= 1 && self.opens_with_the_time)
            || self.format.opening().find(&line[1..]).is_none()
    }

    /// Reads a line that is in another spelling, or is damaged.
    #[cold]
    fn read_carefully(&mut self, raw: &[u8], sink: &mut Sink<'_>) {
        self.damage.nul_bytes += memchr_iter(0, raw).count() as u64;
        let is_content = |byte: &u8| *byte != 0 && !byte.is_ascii_whitespace();
        let unmarked = raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(raw);
        let Some(first) = unmarked.iter().position(is_content) else {
            return;
        };
        let last = unmarked.iter().rposition(is_content).unwrap_or(first);
        let line = &unmarked[first..=last];
        let indent = raw.len() - unmarked.len() + first;
        if is_object(line) {
            return self.decode(line, indent, sink);
        }

        // A write was cut short and tried again, two writers met, or something was put around
        // the record.
        let format = self.format;
        let openings = format.opening().find_iter(line);
        let starts = openings.filter(|start| *start > 0 && format.begins_a_record(&line[*start..]));
        let mut from = 0;
        for to in starts.chain([line.len()]) {
            let mut piece = &line[from..to];
            while let Some((object, rest)) = self.split_object(piece) {
                self.decode(object, indent + to - piece.len(), sink);
                piece = rest;
            }
            if !piece.is_empty() {
                self.note_torn(piece, &line[to..]);
            }
            from = to;
        }
    }

    /// The record that `text` begins with, and what follows it, such as a comma or a shell's prompt.
    fn split_object<'a>(&self, text: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        if !text.starts_with(b"{") {
            return None;
        }
        let (object, rest) = text.split_at(Json::new(text).raw().len());
        let is_within_json = rest.contains(&b'"') || rest.contains(&b'}');
        if !is_object(object) || (is_within_json && self.format.may_be_a_fragment(object)) {
            return None;
        }
        Some((object, rest.trim_ascii_start()))
    }

    fn decode(&mut self, object: &[u8], indent: usize, sink: &mut Sink<'_>) {
        let decoded = self.decoder.decode(object, self.place(indent), sink);
        self.count(decoded);
    }

    fn count(&mut self, decoded: Decoded) {
        match decoded {
            Decoded::Record => {
                self.records += 1;
                self.stray_lines = 0;
                self.damage.unknown_at_end = 0;
            }
            Decoded::UnknownRecord => {
                self.stray_lines = 0;
                self.damage.unknown_at_end += 1;
            }
            Decoded::Foreign(instead) => {
                self.other_format.get_or_insert(instead);
                self.damage.unknown_at_end += 1;
            }
        }
    }

    /// Notes a piece of a line that is no whole record. `following` is the rest of that line.
    fn note_torn(&mut self, piece: &[u8], following: &[u8]) {
        self.damage.torn += 1;
        self.other_format
            .get_or_insert(refusal::describe_text(piece));
        self.is_recoded = self.is_recoded || refusal::is_recoded(piece);
        if following.is_empty() && piece.starts_with(b"{\"") {
            self.cut_lines += 1;
        }
        let was_retried = following.starts_with(piece);
        // Stray text, such as the fence around a pasted log, was never part of a record.
        let is_stray =
            !piece.starts_with(b"{") && !piece.ends_with(b"}") && piece.len() <= LONGEST_STRAY;
        if !was_retried && !is_stray && !self.format.is_dispensable(piece) {
            self.damage.last_loss = Some(self.place(0).offset);
        }
    }
}

/// Whether all of `text` is one valid JSON object.
fn is_object(text: &[u8]) -> bool {
    text.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(text).is_ok()
}
