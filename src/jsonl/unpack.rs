//! From the bytes of a file or a stream to UTF-8: through zstd, and from UTF-16.

use std::io::{self, BufRead, BufReader, Read, Take};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Past this many bytes, zstd data may unpack to no more than [`MOST_GROWTH`] times its size.
const ALWAYS_UNPACKED: u64 = 512 << 20;
/// How many times its size zstd data may unpack to. A compaction loop, which
/// writes the same history again and again, can reach 2,000.
const MOST_GROWTH: u64 = 5000;

/// Whether data that begins so can be read only from its start.
pub fn is_needed(start: &[u8]) -> bool {
    is_zstd(start) || matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

/// Whether the data begins with a zstd frame. That of `pzstd` begins with a frame that is to be skipped.
fn is_zstd(start: &[u8]) -> bool {
    matches!(
        start,
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]
    )
}

/// The input as UTF-8.
pub fn unpacked<'a>(input: impl Read + 'a) -> io::Result<impl Read + 'a> {
    let mut input = BufReader::new(input);
    let plain: Box<dyn Read> = if is_zstd(input.fill_buf()?) {
        let decoder = zstd::Decoder::with_buffer(input.take(u64::MAX))?;
        Box::new(Zstd {
            decoder,
            unpacked: 0,
        })
    } else {
        Box::new(input)
    };
    Ok(DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .build(plain))
}

/// A zstd decoder that refuses a bomb.
struct Zstd<R> {
    /// The `Take` counts the packed bytes.
    decoder: zstd::Decoder<'static, Take<R>>,
    unpacked: u64,
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let explain = |error: io::Error| {
            io::Error::new(
                error.kind(),
                format!("its zstd data is cut short or damaged: {error}"),
            )
        };
        let read = self.decoder.read(buffer).map_err(explain)?;
        self.unpacked += read as u64;
        let packed = u64::MAX - self.decoder.get_ref().limit();
        if self.unpacked > ALWAYS_UNPACKED && self.unpacked / MOST_GROWTH > packed {
            return Err(io::Error::other(format!(
                "it unpacks to more than the limit of {MOST_GROWTH} times its size"
            )));
        }
        Ok(read)
    }
}
