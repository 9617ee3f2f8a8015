//! Getting at a log's bytes: through a sliding map, or as a stream where they must be unpacked.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use memchr::memrchr;

use super::reader::LONGEST_LINE;
use super::unpack::{self, unpacked};
use super::{Format, Reader, Sink};
use crate::model::{Body, Record, Settings};
use crate::os;

/// How much a thread maps at a time. Mapped pages count as resident memory.
const MAP: usize = 2 << 20;
/// Up to this many bytes, reading into a buffer that stays in the processor's cache is faster than
/// mapping them.
const LONGEST_UNMAPPED: u64 = 2 << 20;
/// The size of a read where only a few records are wanted.
const SHORT_READ: usize = 8 << 10;
/// The size of any other read. It fits the processor's first cache.
const READ: usize = 32 << 10;

/// An open log file.
pub struct LogFile {
    file: File,
    format: &'static dyn Format,
    /// Its length when it was opened. What is appended later is left for a later reading.
    pub len: u64,
}

impl LogFile {
    /// Opens a regular file. Anything else is refused, since reading a FIFO can block for ever.
    pub fn open(path: &Path, format: &'static dyn Format) -> Result<Self> {
        let file = os::open_without_blocking(path)?;
        let metadata = file.metadata()?;
        ensure!(
            metadata.is_file(),
            "not a regular file. To read a pipe, name `-` and redirect it"
        );
        Ok(Self {
            file,
            format,
            len: metadata.len(),
        })
    }

    /// Whether it can be read from the middle, which zstd and UTF-16 cannot.
    pub fn is_seekable(&self) -> Result<bool> {
        Ok(!unpack::is_needed(&self.bytes(0, 4)?))
    }

    /// Whether it ends as an agent leaves a plain file. This needs no read of the file's start.
    pub fn ends_with_a_line(&self) -> io::Result<bool> {
        Ok(self.bytes(self.len.saturating_sub(2), 2)? == b"}\n")
    }

    /// A reader that begins at `offset`.
    pub fn reader(&self, offset: u64) -> Reader {
        Reader::new(self.format, offset)
    }

    fn part(&self, range: Range<u64>) -> FilePart<'_> {
        FilePart {
            file: &self.file,
            range,
        }
    }

    /// Up to `count` bytes from `offset`.
    pub fn bytes(&self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        let read = self.part(offset..self.len).read(&mut bytes)?;
        bytes.truncate(read);
        Ok(bytes)
    }

    /// The start of the line that holds the byte at `offset`.
    pub fn line_start(&self, offset: u64) -> Result<u64> {
        let mut end = offset;
        let mut step = SHORT_READ as u64;
        while end > 0 {
            let start = end.saturating_sub(step);
            if let Some(newline) = memrchr(b'\n', &self.bytes(start, (end - start) as usize)?) {
                return Ok(start + newline as u64 + 1);
            }
            let is_in_limit = offset - start <= LONGEST_LINE as u64;
            ensure!(
                is_in_limit,
                "a line is longer than the limit of {} MiB",
                LONGEST_LINE >> 20
            );
            end = start;
            step = (step * 4).min(4 * READ as u64);
        }
        Ok(0)
    }

    /// Reads from where `reader` stands to `end`, which is the end of a line or of the file.
    pub fn read_to(&self, end: u64, reader: &mut Reader, sink: &mut Sink<'_>) -> Result<()> {
        if end.saturating_sub(reader.offset) <= LONGEST_UNMAPPED {
            return pump(self.part(reader.offset..end), READ, reader, sink, || false);
        }
        let mut size = MAP;
        while reader.offset < end {
            let rest = usize::try_from(end - reader.offset).unwrap_or(usize::MAX);
            let map = self.map(reader.offset, size.min(rest))?;
            let used = reader.feed(&map, sink)?;
            if size >= rest {
                return reader.finish(&map[used..], sink);
            }
            // The start of an unfinished line is mapped again. It stays untouched, and so takes
            // no memory, unless it is decoded.
            size = size - used + MAP;
        }
        Ok(())
    }

    /// Reads the whole file, which may be zstd or UTF-16.
    pub fn read_unpacked(&self, reader: &mut Reader, sink: &mut Sink<'_>) -> Result<()> {
        read_stream(self.part(0..self.len), reader, sink)
    }

    /// The first thing that `find` makes of a record, within about the first `limit` bytes.
    pub fn find_at_start<T>(
        &self,
        limit: u64,
        find: impl FnMut(Record<'_>) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut reader = self.reader(0);
        let found = find_first(unpacked(self.part(0..self.len))?, &mut reader, limit, find)?;
        reader.require_records()?;
        Ok(found)
    }

    /// What `find` makes of the last record that it makes anything of. It reads back in growing steps until there is one.
    pub fn last_record<T>(&self, find: impl Fn(Record<'_>) -> Option<T>) -> Result<Option<T>> {
        let mut end = self.len;
        let mut step = 2;
        while end > 0 {
            let start = self.line_start(end.saturating_sub(step))?;
            let mut found = None;
            self.read_to(end, &mut self.reader(start), &mut |record| {
                found = find(record).or(found.take())
            })?;
            if found.is_some() {
                return Ok(found);
            }
            end = start;
            step = (step * 64).min(MAP as u64);
        }
        Ok(None)
    }

    /// The last settings in `range`. They are found by their marker, without decoding the lines
    /// between.
    pub fn last_settings(&self, range: Range<u64>) -> Result<Option<Arc<Settings>>> {
        let marker = self.format.settings_marker();
        let mut end = range.end;
        // They are mostly near, so the steps are small at first.
        let mut step = READ as u64;
        while end > range.start {
            let start = end.saturating_sub(step).max(range.start);
            let with_overlap = range.end.min(end + marker.needle().len() as u64 - 1);
            let map = self.map(start, (with_overlap - start) as usize)?;
            let hits: Vec<_> = marker.find_iter(&map).collect();
            for hit in hits.into_iter().rev() {
                if let Some(settings) = self.settings_around(start + hit as u64)? {
                    return Ok(Some(settings));
                }
            }
            end = start;
            step = (step * 4).min(MAP as u64);
        }
        Ok(None)
    }

    /// The settings in the line that holds the byte at `offset`, if it is such a record.
    fn settings_around(&self, offset: u64) -> Result<Option<Arc<Settings>>> {
        let start = self.line_start(offset)?;
        let settings = |record: Record<'_>| match record.body {
            Body::Settings(settings) => Some(settings),
            _ => None,
        };
        find_first(
            self.part(start..self.len),
            &mut self.reader(start),
            start,
            settings,
        )
    }

    fn map(&self, offset: u64, length: usize) -> Result<os::Map> {
        os::Map::new(&self.file, offset, length).context("cannot map the file")
    }
}

/// A range of a file, which is read without a seek.
struct FilePart<'a> {
    file: &'a File,
    range: Range<u64>,
}

impl Read for FilePart<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let rest = self.range.end.saturating_sub(self.range.start);
        let wanted = buffer.len().min(rest.try_into().unwrap_or(usize::MAX));
        if wanted == 0 {
            return Ok(0);
        }
        let read = os::read_at(self.file, &mut buffer[..wanted], self.range.start)?;
        self.range.start += read as u64;
        Ok(read)
    }
}

/// Reads a whole stream, which may be zstd or UTF-16.
pub fn read_stream(input: impl Read, reader: &mut Reader, sink: &mut Sink<'_>) -> Result<()> {
    pump(unpacked(input)?, READ, reader, sink, || false)
}

/// Reads only until `find` makes something of a record, or a record begins past `limit`.
fn find_first<T>(
    input: impl Read,
    reader: &mut Reader,
    limit: u64,
    mut find: impl FnMut(Record<'_>) -> Option<T>,
) -> Result<Option<T>> {
    let mut found = None;
    let is_done = Cell::new(false);
    let mut sink = |record: Record<'_>| {
        if !is_done.get() {
            let is_last = record.mark.offset > limit;
            found = find(record);
            is_done.set(is_last || found.is_some());
        }
    };
    pump(input, SHORT_READ, reader, &mut sink, || is_done.get())?;
    Ok(found)
}

thread_local! {
    /// The buffer of [`pump`], which is kept from file to file.
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Feeds `input` to `reader` in reads of `step` bytes, until it ends or `is_done` says so.
fn pump(
    mut input: impl Read,
    step: usize,
    reader: &mut Reader,
    sink: &mut Sink<'_>,
    is_done: impl Fn() -> bool,
) -> Result<()> {
    let mut buffer = BUFFER.take();
    // The length of the unfinished line at the buffer's start.
    let mut kept = 0;
    while !is_done() {
        if buffer.len() < kept + step {
            buffer.resize(kept + step, 0);
        }
        let read = match input.read(&mut buffer[kept..kept + step]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read?,
        };
        if read == 0 {
            reader.finish(&buffer[..kept], sink)?;
            break;
        }
        let filled = kept + read;
        let used = reader.feed(&buffer[..filled], sink)?;
        if used > 0 {
            buffer.copy_within(used..filled, 0);
        }
        kept = filled - used;
    }
    if buffer.len() <= 16 * READ {
        BUFFER.set(buffer);
    }
    Ok(())
}
