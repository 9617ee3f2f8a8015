//! The result of a step, which is digested only if the same call comes again.
//!
//! Few calls do, and a digest weighs every word of a text.

use std::sync::OnceLock;

use super::identity;
use crate::model::Outcome;

/// How many bytes of text the results of one turn may keep together.
const MOST_KEPT: usize = 64 << 10;

/// How a step went, and what it printed.
#[derive(Clone, Debug)]
pub struct ToolResult {
    outcome: Outcome,
    /// Empty if there was no room for it, and it was digested at once.
    printed: String,
    digest: OnceLock<u64>,
}

impl ToolResult {
    /// A result that is kept beside `others`.
    pub fn new<'a>(
        outcome: &Outcome,
        printed: String,
        others: impl Iterator<Item = &'a Self>,
    ) -> Self {
        let mut result = Self {
            outcome: outcome.clone(),
            printed,
            digest: OnceLock::new(),
        };
        let kept: usize = others.map(|other| other.printed.capacity()).sum();
        if kept + result.printed.capacity() > MOST_KEPT {
            result.digest();
            result.printed = String::new();
        }
        result
    }

    /// Equal for the same result.
    pub fn digest(&self) -> u64 {
        *self
            .digest
            .get_or_init(|| identity::of_result(&self.outcome, &self.printed))
    }
}
