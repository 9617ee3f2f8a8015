//! Getting at a rollout's bytes: through a sliding map, or as a stream where they must be decoded.

use std::borrow::Borrow;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use memchr::memmem::Finder;
use memchr::memrchr;
use memmap2::{Mmap, MmapOptions};

use super::reader::LONGEST_LINE;
use super::unpack::{self, unpacked};
use super::{Body, Reader, Record};

/// Mapped pages count as resident memory, so each thread maps only this much at a time.
const MAP: usize = 2 << 20;
/// Up to this size, reading into a buffer that stays in the CPU's cache is faster than mapping.
const SMALL: u64 = 2 << 20;
const FIRST_READ: usize = 8 << 10;
/// It fits the processor's first cache, which measures a tenth faster than four times as much.
const READ: usize = 32 << 10;
/// The header with its instructions and the first policy mostly lie within this.
const USUAL_HEAD: u64 = 40 << 10;

/// An open rollout file.
pub struct Rollout {
    file: File,
    /// When it was opened. What is appended later is left for a later reading.
    pub len: u64,
}

impl Rollout {
    /// Opens a regular file. Anything else is refused, since opening a FIFO can block for ever.
    pub fn open(path: &Path) -> Result<Self> {
        let file = crate::os::open_without_blocking(path)?;
        let metadata = file.metadata()?;
        ensure!(
            metadata.is_file(),
            "not a regular file. To read a pipe, name `-` and redirect it"
        );
        Ok(Self {
            file,
            len: metadata.len(),
        })
    }

    /// Whether it can be read from the middle, which zstd and UTF-16 cannot.
    pub fn is_seekable(&self) -> Result<bool> {
        Ok(!unpack::is_needed(&self.bytes(0, 4)?))
    }

    /// Whether it ends as Codex leaves a plain file. Asking that first spares a cold read of its start.
    pub fn ends_with_a_line(&self) -> io::Result<bool> {
        Ok(self.bytes(self.len.saturating_sub(2), 2)? == b"}\n")
    }

    pub fn is_cached(&self) -> bool {
        crate::os::is_cached(&self.file)
    }

    /// Has the system fetch the start and this much of the end, and no more, without waiting for it.
    pub fn will_read_ends(&self, length: u64) {
        let fetch = |offset, end| crate::os::will_read(&self.file, offset, end - offset);
        let tail = self.len.saturating_sub(length);
        if tail > 2 * USUAL_HEAD {
            fetch(0, USUAL_HEAD);
            fetch(tail, self.len);
        } else {
            fetch(0, self.len);
        }
    }

    fn cursor(&self, offset: u64, end: u64) -> Cursor<&File> {
        Cursor {
            file: &self.file,
            offset,
            end,
        }
    }

    /// Up to `count` bytes from `offset`.
    pub fn bytes(&self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        let read = self.cursor(offset, self.len).read(&mut bytes)?;
        bytes.truncate(read);
        Ok(bytes)
    }

    /// The start of the line that holds the byte at `offset`.
    pub fn line_start(&self, offset: u64) -> Result<u64> {
        let (mut end, mut step) = (offset, FIRST_READ as u64);
        while end > 0 {
            let start = end.saturating_sub(step);
            if let Some(newline) = memrchr(b'\n', &self.bytes(start, (end - start) as usize)?) {
                return Ok(start + newline as u64 + 1);
            }
            ensure!(
                offset - start <= LONGEST_LINE as u64,
                "a line is longer than the limit of {} MiB",
                LONGEST_LINE >> 20
            );
            (end, step) = (start, (step * 4).min(4 * READ as u64));
        }
        Ok(0)
    }

    /// Reads from where `reader` stands to `end`, which is the end of a line or of the file.
    pub fn read_to(
        &self,
        end: u64,
        reader: &mut Reader,
        sink: &mut impl FnMut(Record<'_>),
    ) -> Result<()> {
        let length = end.saturating_sub(reader.offset);
        if length <= SMALL {
            return pump(
                self.cursor(reader.offset, end),
                READ,
                reader,
                sink,
                &Cell::new(false),
            );
        }
        let mut size = MAP;
        while reader.offset < end {
            let rest = usize::try_from(end - reader.offset).unwrap_or(usize::MAX);
            let map = self.map(reader.offset, size.min(rest))?;
            let used = reader.feed(&map, sink)?;
            if size >= rest {
                return reader.finish(&map[used..], sink);
            }
            // The start of an unfinished line is mapped again, and stays untouched unless it is decoded.
            size = size - used + MAP;
        }
        Ok(())
    }

    /// The whole file, for [`stream`].
    pub fn into_stream(self) -> impl Read {
        Cursor {
            file: self.file,
            offset: 0,
            end: self.len,
        }
    }

    /// The first thing that `find` makes of a record, within about the first `limit` bytes.
    pub fn find_at_start<T>(
        &self,
        limit: u64,
        find: impl FnMut(Record<'_>) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut reader = Reader::at(0);
        let found = find_first(
            unpacked(self.cursor(0, self.len))?,
            &mut reader,
            limit,
            find,
        )?;
        reader.require_records()?;
        Ok(found)
    }

    /// What `find` makes of the last record that it makes anything of, searching back in growing steps.
    pub fn find_at_end<T>(&self, find: impl Fn(Record<'_>) -> Option<T>) -> Result<Option<T>> {
        let (mut end, mut step) = (self.len, 2);
        while end > 0 {
            let start = self.line_start(end.saturating_sub(step))?;
            let mut found = None;
            self.read_to(end, &mut Reader::at(start), &mut |record| {
                found = find(record).or(found.take())
            })?;
            if found.is_some() {
                return Ok(found);
            }
            (end, step) = (start, (step * 64).min(MAP as u64));
        }
        Ok(None)
    }

    /// The last `turn_context` in `range`, found by its name and without reading the lines between.
    pub fn last_context(&self, range: Range<u64>) -> Result<Option<super::Context>> {
        const NAME: &[u8] = br#""turn_context""#;
        static FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(NAME));
        let (mut end, mut buffer) = (range.end, [0; 32 << 10]);
        while end > range.start {
            // It is mostly near, so the steps are small at first.
            let step = if range.end - end < SMALL {
                buffer.len() - NAME.len()
            } else {
                MAP
            };
            let start = end.saturating_sub(step as u64).max(range.start);
            let with_overlap = range.end.min(end + NAME.len() as u64 - 1);
            let hits: Vec<_> = if step == MAP {
                FINDER
                    .find_iter(&self.map(start, (with_overlap - start) as usize)?)
                    .collect()
            } else {
                let read = self.cursor(start, with_overlap).read(&mut buffer)?;
                FINDER.find_iter(&buffer[..read]).collect()
            };
            for hit in hits.into_iter().rev() {
                let line = self.line_start(start + hit as u64)?;
                let context = |record: Record<'_>| {
                    Some(if let Body::Context(context) = record.body {
                        Some(context)
                    } else {
                        None
                    })
                };
                if let Some(Some(context)) = find_first(
                    self.cursor(line, range.end),
                    &mut Reader::at(line),
                    line,
                    context,
                )? {
                    return Ok(Some(context));
                }
            }
            end = start;
        }
        Ok(None)
    }

    fn map(&self, offset: u64, length: usize) -> Result<Mmap> {
        crate::os::survive_truncated_maps();
        // SAFETY: Codex only appends. Should another program change these bytes, they are still only
        // read as untrusted input; should it cut the file, they read as zeros.
        unsafe {
            MmapOptions::new()
                .offset(offset)
                .len(length)
                .map(&self.file)
        }
        .context("cannot map the file")
    }
}

/// A range of a file, read without a seek.
struct Cursor<F> {
    file: F,
    offset: u64,
    end: u64,
}

impl<F: Borrow<File>> Read for Cursor<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min(
            self.end
                .saturating_sub(self.offset)
                .try_into()
                .unwrap_or(usize::MAX),
        );
        let read = if wanted == 0 {
            0
        } else {
            crate::os::read_at(self.file.borrow(), &mut buffer[..wanted], self.offset)?
        };
        self.offset += read as u64;
        Ok(read)
    }
}

/// Reads a whole stream, which may be zstd or UTF-16.
pub fn stream(input: impl Read, sink: &mut impl FnMut(Record<'_>)) -> Result<Reader> {
    let mut reader = Reader::at(0);
    pump(unpacked(input)?, READ, &mut reader, sink, &Cell::new(false))?;
    Ok(reader)
}

/// Reads only until `find` makes something of a record, or a record begins past `limit`.
fn find_first<T>(
    input: impl Read,
    reader: &mut Reader,
    limit: u64,
    mut find: impl FnMut(Record<'_>) -> Option<T>,
) -> Result<Option<T>> {
    let (mut found, done) = (None, Cell::new(false));
    let mut sink = |record: Record<'_>| {
        if !done.get() {
            let is_last = record.mark.offset > limit;
            found = find(record);
            done.set(is_last || found.is_some());
        }
    };
    pump(input, FIRST_READ, reader, &mut sink, &done)?;
    Ok(found)
}

thread_local! {
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Feeds `input` to `reader` in reads of `step` bytes, until it ends or the sink is `done`.
fn pump(
    mut input: impl Read,
    step: usize,
    reader: &mut Reader,
    sink: &mut impl FnMut(Record<'_>),
    done: &Cell<bool>,
) -> Result<()> {
    let (mut buffer, mut kept) = (BUFFER.take(), 0);
    while !done.get() {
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
