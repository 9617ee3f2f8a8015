//! Hashes that tell whether two names, steps or results are the same.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::{FixedState, FoldHasher};

/// The digest of one value. It is the same throughout a run, and not across releases.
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
