//! What is known of runs that are over.

use std::path::{Path, PathBuf};

use super::{Catalog, Inspection, Inspector, load};
use crate::contract::{Run, SessionInfo, Verdict};
use crate::diagnosis::{self, Log, outcome};

impl Inspector {
    /// What a run's result says, in sentences that a report can show. Its log is the end of the
    /// session's, if that is on this machine.
    pub fn inspect_result(&self, result: Verdict, home: Option<&Path>) -> Inspection {
        let log = self.log_of(&result.session, home);
        let saved = result
            .run
            .as_ref()
            .and_then(|run| self.state.saved_run(&run.id));
        let mut verdict = match saved {
            // One that was saved at a stall knows less than a result that has the end.
            Some(saved) if has_ended(&saved) || !has_ended(&result) => saved,
            _ => diagnosis::reworded(result, self.agent()),
        };
        if has_ended(&verdict) {
            verdict = outcome::of_saved(verdict);
        }
        Inspection { verdict, log }
    }

    /// The end of a session's log: where a result says that it was, or else in `home`.
    fn log_of(&self, session: &SessionInfo, home: Option<&Path>) -> Option<Log> {
        let id = session.id.as_deref()?;
        let load_if_own = |path: &Path| {
            let log = load(path, &[], self.reading.brief(), &mut ()).ok()?;
            (log.session.id() == Some(id)).then_some(log)
        };
        if let Some(path) = session.path.as_deref().and_then(local_path)
            && let Some(log) = load_if_own(&path)
        {
            return Some(log);
        }
        let catalog = Catalog::of_home(self.agent(), home?);
        load_if_own(&catalog.matching(id).first()?.path)
    }

    /// The saved runs of a verdict's session, apart from the verdict's own, the oldest first.
    pub fn earlier_runs(&self, verdict: &Verdict) -> Vec<Run> {
        let Some(id) = &verdict.session.id else {
            return Vec::new();
        };
        let mut runs: Vec<_> = self
            .state
            .saved_runs_of(id)
            .filter_map(|saved| saved.run)
            .collect();
        if let Some(own) = &verdict.run {
            runs.retain(|run| run.started_at < own.started_at);
        }
        runs.reverse();
        runs
    }
}

fn has_ended(verdict: &Verdict) -> bool {
    verdict
        .run
        .as_ref()
        .is_some_and(|run| run.ended_by.is_some())
}

/// The regular file that a result names. A stranger's result must not make Windows call a host.
fn local_path(text: &str) -> Option<PathBuf> {
    let is_remote = matches!(text.as_bytes(), [b'\\', ..] | [b'/', b'/' | b'\\', ..]);
    let path = PathBuf::from(text);
    if !is_remote && path.is_absolute() && path.is_file() {
        Some(path)
    } else {
        None
    }
}
