//! What is known of runs that are over.

use super::Inspector;
use crate::contract::{Run, Verdict};

impl Inspector {
    /// The saved runs of a verdict's session, apart from the verdict's own, the oldest first.
    pub fn earlier_runs(&self, verdict: &Verdict) -> Vec<Run> {
        let Some(id) = &verdict.session.id else {
            return Vec::new();
        };
        let mut runs: Vec<_> = self.state.runs_of(id).collect();
        if let Some(own) = &verdict.run {
            runs.retain(|run| run.started_at < own.started_at);
        }
        runs.reverse();
        runs
    }
}
