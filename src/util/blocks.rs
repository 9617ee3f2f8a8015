//! The searches that pass over most of a log's bytes, 64 at a time: for the end of a line, of a
//! string, and of an object or array.
//!
//! `memchr` suits none of them. A line would take three passes, and both JSON and a tool's output
//! have a quote every few dozen bytes, at each of which the search would start anew.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

const BLOCK: usize = 64;

/// What one pass tells of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    /// Without the newline.
    pub len: usize,
    pub is_ascii: bool,
    /// How often `p"` occurs, as it does at the end of the key `"timestamp"`.
    pub possible_timestamps: u32,
}

/// The line that `bytes` begin with, which is all of them if they hold no newline.
pub fn first_line(bytes: &[u8]) -> Found {
    dispatch!(Level::new(), simd => first_line_with(simd, bytes))
}

/// The index of the quote that ends a JSON string, given the bytes after the one that opens it.
pub fn string_end(content: &[u8]) -> Option<usize> {
    dispatch!(Level::new(), simd => string_end_with(simd, content))
}

/// The length of the JSON object or array that `bytes` begin with, given its kind of brackets.
pub fn container_len(bytes: &[u8], opener: u8, closer: u8) -> Option<usize> {
    dispatch!(Level::new(), simd => container_len_with(simd, bytes, opener, closer))
}

// What runs under `dispatch!` has to be inlined into it to get the processor's widest instructions.
#[inline(always)]
fn first_line_with<S: Simd>(simd: S, bytes: &[u8]) -> Found {
    let mut beyond_ascii = 0;
    let mut possible_timestamps = 0;
    let mut follows_a_p = 0;
    let end = find(
        simd,
        bytes,
        #[inline(always)]
        |block| {
            let newlines = block.places_of(b'\n');
            let before_newline = newlines.wrapping_sub(1) & !newlines;
            let ps = block.places_of(b'p');
            let keys = (ps << 1 | follows_a_p) & block.places_of(b'"');
            follows_a_p = ps >> 63;
            possible_timestamps += (keys & before_newline).count_ones();
            beyond_ascii |= block.places_beyond_ascii() & before_newline;
            newlines
        },
    );
    Found {
        len: end.unwrap_or(bytes.len()),
        is_ascii: beyond_ascii == 0,
        possible_timestamps,
    }
}

#[inline(always)]
fn string_end_with<S: Simd>(simd: S, content: &[u8]) -> Option<usize> {
    let mut escapes = Escapes::default();
    find(
        simd,
        content,
        #[inline(always)]
        |block| escapes.bare_quotes(block),
    )
}

#[inline(always)]
fn container_len_with<S: Simd>(simd: S, bytes: &[u8], opener: u8, closer: u8) -> Option<usize> {
    let mut escapes = Escapes::default();
    // All ones if the next block begins within a string, and else all zeros.
    let mut begins_in_string = 0;
    let mut depth = 0_usize;
    let end = find(
        simd,
        bytes,
        #[inline(always)]
        |block| {
            let in_strings = odd_so_far(escapes.bare_quotes(block)) ^ begins_in_string;
            begins_in_string = (in_strings >> 63).wrapping_neg();
            let openers = block.places_of(opener) & !in_strings;
            let mut brackets = openers | (block.places_of(closer) & !in_strings);
            while brackets != 0 {
                let first = brackets & brackets.wrapping_neg();
                if first & openers != 0 {
                    depth += 1;
                } else if depth > 1 {
                    depth -= 1;
                } else {
                    return first;
                }
                brackets ^= first;
            }
            0
        },
    );
    Some(end? + 1)
}

/// Up to 64 bytes. Its methods give a bit for each byte, the lowest for the first.
#[derive(Clone, Copy)]
struct Block<S: Simd> {
    bytes: u8x64<S>,
    /// How many of `bytes` belong to the block before, and are left out.
    overlap: usize,
}

impl<S: Simd> Block<S> {
    #[inline(always)]
    fn places_of(self, byte: u8) -> u64 {
        self.bytes.simd_eq(byte).to_bitmask() >> self.overlap
    }

    #[inline(always)]
    fn places_beyond_ascii(self) -> u64 {
        self.bytes.simd_gt(0x7f).to_bitmask() >> self.overlap
    }
}

/// The index of the first byte whose bit `hits` sets, given each block in turn.
#[inline(always)]
fn find<S: Simd>(simd: S, bytes: &[u8], mut hits: impl FnMut(Block<S>) -> u64) -> Option<usize> {
    let (blocks, rest) = bytes.as_chunks::<BLOCK>();
    for (index, block) in blocks.iter().enumerate() {
        let found = hits(Block {
            bytes: u8x64::from_slice(simd, block),
            overlap: 0,
        });
        if found != 0 {
            return Some(index * BLOCK + found.trailing_zeros() as usize);
        }
    }
    if rest.is_empty() {
        return None;
    }
    let overlap = BLOCK - rest.len();
    let last = match bytes.last_chunk::<BLOCK>() {
        Some(last) => u8x64::from_slice(simd, last),
        None => {
            let mut padded = [0; BLOCK];
            padded[overlap..].copy_from_slice(rest);
            u8x64::from_slice(simd, &padded)
        }
    };
    let found = hits(Block {
        bytes: last,
        overlap,
    });
    (found != 0).then(|| blocks.len() * BLOCK + found.trailing_zeros() as usize)
}

/// Keeps track of backslashes from block to block.
#[derive(Default)]
struct Escapes {
    /// Whether the first byte of the next block follows an odd number of them.
    escapes_next: bool,
}

impl Escapes {
    /// The quotes of the next block that no backslash escapes.
    #[inline(always)]
    fn bare_quotes<S: Simd>(&mut self, block: Block<S>) -> u64 {
        const EVEN: u64 = 0x5555_5555_5555_5555;
        let inherited = u64::from(self.escapes_next);
        let runs = block.places_of(b'\\') & !inherited;
        let starts = runs & !(runs << 1);
        // Adding a run's first bit carries it to the byte after the run, whose parity gives the
        // run's length.
        let after_even = runs.wrapping_add(starts & EVEN);
        let after_odd;
        (after_odd, self.escapes_next) = runs.overflowing_add(starts & !EVEN);
        let escaped = (((after_even & !EVEN) | (after_odd & EVEN)) & !runs) | inherited;
        block.places_of(b'"') & !escaped
    }
}

/// Sets each bit at which, counting from the lowest, an odd number of `bits` are set.
#[inline(always)]
fn odd_so_far(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn runs_of(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
        let run = (
            prop::sample::select(pieces),
            prop_oneof![1..4_usize, 1..140_usize],
        );
        prop::collection::vec(run, 0..12).prop_map(|runs| {
            runs.iter()
                .map(|(piece, times)| piece.repeat(*times))
                .collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000,
            rng_seed: RngSeed::Fixed(2027),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_string_ends_where_a_reading_byte_by_byte_says(text in runs_of(&["a", "\\", "\\", "\\\"", "\""])) {
            let mut is_escaped = false;
            let ends = |byte| {
                let ends = byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                ends
            };
            prop_assert_eq!(string_end(text.as_bytes()), text.bytes().position(ends));
        }

        #[test]
        fn a_line_is_judged_by_its_own_bytes(text in runs_of(&["a", "a", "p", "\"", "p\"", "\t", "é", "\n"])) {
            let own = text.split('\n').next().unwrap();
            let possible_timestamps = own.matches("p\"").count() as u32;
            let line = Found { len: own.len(), is_ascii: own.is_ascii(), possible_timestamps };
            prop_assert_eq!(first_line(text.as_bytes()), line);
        }
    }
}
