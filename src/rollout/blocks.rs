//! The two searches that pass over most of a rollout's bytes, 64 at a time: for the end of a line
//! and for the end of a string.
//!
//! `memchr` suits neither. A line would take three passes, and a tool's output has an escaped quote
//! every few dozen bytes, at each of which the search would start anew.

use wide::{i8x64, u8x64};

const BLOCK: usize = 64;

/// What one pass tells of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    /// Without the newline.
    pub len: usize,
    pub is_ascii: bool,
    /// How often `p"` occurs, as it does at the end of the key `"timestamp"`.
    pub possible_timestamps: u32,
}

/// The line that `bytes` begin with, which is all of them if they hold no newline.
pub fn first_line(bytes: &[u8]) -> Line {
    let mut line = Line { len: bytes.len(), is_ascii: true, possible_timestamps: 0 };
    for from in (0..bytes.len()).step_by(BLOCK) {
        let block = load(bytes, from);
        let keys = equal(block, b'p') & equal(load(bytes, from + 1), b'"');
        // As signed numbers, the bytes beyond ASCII are below the newline too.
        if !(block.simd_lt(b'\n'.cast_signed() + 1) | keys).any() {
            continue;
        }
        let newlines = equal(block, b'\n').to_bitmask();
        let before_newline = newlines.wrapping_sub(1) & !newlines;
        line.is_ascii &= block.simd_lt(0).to_bitmask() & before_newline == 0;
        line.possible_timestamps += (keys.to_bitmask() & before_newline).count_ones();
        if newlines != 0 {
            line.len = from + newlines.trailing_zeros() as usize;
            break;
        }
    }
    line
}

/// The index of the quote that ends a JSON string, given the bytes after the one that opens it.
pub fn string_end(content: &[u8]) -> Option<usize> {
    let mut first_is_escaped = false;
    for from in (0..content.len()).step_by(BLOCK) {
        let block = load(content, from);
        let (mut quotes, backslashes) = (equal(block, b'"').to_bitmask(), equal(block, b'\\').to_bitmask());
        quotes &= !escaped(backslashes, &mut first_is_escaped);
        if quotes != 0 {
            return Some(from + quotes.trailing_zeros() as usize);
        }
    }
    None
}

/// The bytes that follow an odd number of backslashes. `first` is whether that holds for the first
/// of this block, and becomes whether it does for the first of the next.
fn escaped(backslashes: u64, first: &mut bool) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let inherited = u64::from(*first);
    let runs = backslashes & !inherited;
    let starts = runs & !(runs << 1);
    // Adding a run's first bit carries it to the byte after the run, whose parity gives the run's length.
    let after_even = runs.wrapping_add(starts & EVEN);
    let after_odd;
    (after_odd, *first) = runs.overflowing_add(starts & !EVEN);
    (after_even & !EVEN | after_odd & EVEN) & !runs | inherited
}

/// The block at `from`, filled up with spaces.
#[inline(always)]
fn load(bytes: &[u8], from: usize) -> i8x64 {
    let rest = &bytes[from..];
    let padded = || {
        let mut block = [b' '; BLOCK];
        block[..rest.len()].copy_from_slice(rest);
        block
    };
    u8x64::from_array(rest.first_chunk().copied().unwrap_or_else(padded)).cast_signed()
}

#[inline(always)]
fn equal(block: i8x64, byte: u8) -> i8x64 {
    block.simd_eq(byte.cast_signed())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn runs_of(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
        let run = (prop::sample::select(pieces), prop_oneof![1..4_usize, 1..140_usize]);
        prop::collection::vec(run, 0..12)
            .prop_map(|runs| runs.iter().map(|(piece, times)| piece.repeat(*times)).collect())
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
            let line = Line { len: own.len(), is_ascii: own.is_ascii(), possible_timestamps };
            prop_assert_eq!(first_line(text.as_bytes()), line);
        }
    }
}
