//! Hashes that tell whether two names, steps or results are the same.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::{FixedState, FoldHasher};

pub fn of(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// A digest that is made piece by piece.
pub struct Digest(FoldHasher<'static>);

impl Digest {
    #[expect(
        clippy::new_without_default,
        reason = "an empty digest is no default value"
    )]
    pub fn new() -> Self {
        Self(FixedState::default().build_hasher())
    }

    pub fn add(&mut self, piece: impl Hash) {
        piece.hash(&mut self.0);
    }

    pub fn finish(&self) -> u64 {
        self.0.finish()
    }
}

/// Ignores the words that differ between two runs with the same result: durations, clock times
/// and addresses. Whole numbers count, as `3 failed` and `2 failed` are different results.
pub fn of_result(text: &str) -> u64 {
    of_words(text.split_ascii_whitespace())
}

pub fn of_words<'a>(words: impl Iterator<Item = &'a str>) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    words
        .filter(|word| !is_incidental(word))
        .for_each(|word| word.hash(&mut hasher));
    hasher.finish()
}

fn is_incidental(word: &str) -> bool {
    word.as_bytes()
        .windows(2)
        .any(|pair| pair[0].is_ascii_digit() && matches!(pair[1], b'.' | b':' | b's' | b'm' | b'x'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timings_do_not_make_a_result_different_and_counts_do() {
        assert_eq!(
            of_result("12:00:01 3 failed in 0.41s"),
            of_result("12:00:09 3 failed in 0.38s")
        );
        assert_ne!(
            of_result("3 failed in 0.41s"),
            of_result("2 failed in 0.41s")
        );
    }
}
