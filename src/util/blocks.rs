//! The two searches that pass over most of a rollout's bytes, 64 at a time: for the end of a line
//! and for the end of a string.
//!
//! `memchr` suits neither. A line would take three passes, and a tool's output has an escaped quote
//! every few dozen bytes, at each of which the search would start anew.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i8x64, u8x64};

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

// What runs under `dispatch!` has to be inlined into it to get the processor's widest instructions.
#[inline(always)]
fn first_line_with<S: Simd>(simd: S, bytes: &[u8]) -> Found {
    let (mut beyond_ascii, mut possible_timestamps) = (0, 0);
    let end = find(
        simd,
        bytes,
        #[inline(always)]
        |block, next| {
            let keys = block.simd_eq(b'p') & next.simd_eq(b'"');
            // As signed numbers, the bytes beyond ASCII are below the newline too.
            let signed: i8x64<S> = block.bitcast();
            if !(signed.simd_le(b'\n'.cast_signed()) | keys).any_true() {
                return 0;
            }
            let newlines = block.simd_eq(b'\n').to_bitmask();
            let before_newline = newlines.wrapping_sub(1) & !newlines;
            beyond_ascii |= signed.simd_lt(0).to_bitmask() & before_newline;
            possible_timestamps += (keys.to_bitmask() & before_newline).count_ones();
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
    let mut first_is_escaped = false;
    find(
        simd,
        content,
        #[inline(always)]
        |block, _| {
            block.simd_eq(b'"').to_bitmask()
                & !escaped(block.simd_eq(b'\\').to_bitmask(), &mut first_is_escaped)
        },
    )
}

/// The index of the first byte whose bit `hits` sets. It is given each block, and the same moved on by a byte.
#[inline(always)]
fn find<S: Simd>(
    simd: S,
    bytes: &[u8],
    mut hits: impl FnMut(u8x64<S>, u8x64<S>) -> u64,
) -> Option<usize> {
    let (mut rest, mut last) = (bytes, [b' '; BLOCK + 1]);
    let mut found;
    loop {
        let Some(window) = rest.first_chunk::<{ BLOCK + 1 }>() else {
            last[..rest.len()].copy_from_slice(rest);
            found = hits(
                u8x64::from_slice(simd, &last[..BLOCK]),
                u8x64::from_slice(simd, &last[1..]),
            );
            break;
        };
        found = hits(
            u8x64::from_slice(simd, &window[..BLOCK]),
            u8x64::from_slice(simd, &window[1..]),
        );
        if found != 0 {
            break;
        }
        rest = &rest[BLOCK..];
    }
    (found != 0).then(|| bytes.len() - rest.len() + found.trailing_zeros() as usize)
}

/// The bytes that follow an odd number of backslashes. `first` is whether that holds for the first
/// of this block, and becomes whether it does for the first of the next.
#[inline(always)]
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
