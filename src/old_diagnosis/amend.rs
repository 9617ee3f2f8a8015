//! Making a verdict, and adding to it what its own log cannot tell: a predecessor, a saved run, an end.

use super::{Change, Kind, SCHEMA, SessionInfo, Setting, Status, Verdict, advice};
use crate::util::time::Time;

impl Verdict {
    pub fn new(status: Status, session: SessionInfo) -> Self {
        Self {
            schema: SCHEMA,
            status,
            session,
            hang_point: None,
            error: None,
            unanswered_calls: Vec::new(),
            earlier: Vec::new(),
            changes: Vec::new(),
            warnings: Vec::new(),
            steps: Vec::new(),
            read: None,
            run: None,
        }
    }

    /// Notes what differs from an earlier session that completed.
    pub fn compare_with(&mut self, before: &SessionInfo) {
        let now = &self.session;
        let pairs = [
            (
                Setting::CodexVersion,
                &before.codex_version,
                &now.codex_version,
            ),
            (Setting::Model, &before.model, &now.model),
            (Setting::Sandbox, &before.sandbox, &now.sandbox),
            (
                Setting::ApprovalPolicy,
                &before.approval_policy,
                &now.approval_policy,
            ),
        ];
        let different = pairs.into_iter().filter(|(_, was, now)| was != now);
        self.changes = different
            .filter_map(|(field, was, now)| {
                Some(Change {
                    field,
                    was: was.clone()?,
                    now: now.clone()?,
                })
            })
            .collect();
        if !self.changes.is_empty() {
            advice::add(self);
        }
    }

    /// Takes over what `hangpoint run` saw of the live session, which the file alone cannot show.
    pub fn with_saved(self, saved: Self) -> Self {
        let warnings = saved
            .warnings
            .iter()
            .chain(self.warnings.iter().filter(|own| {
                saved
                    .warnings
                    .iter()
                    .all(|other| other.as_str() != own.as_str())
            }));
        let warnings = warnings.cloned().collect();
        let was_cut_short = matches!(self.status, Status::Unfinished | Status::Interrupted);
        let is_better_informed = match saved.status {
            Status::Failed => true,
            Status::Hung => {
                was_cut_short
                    || saved
                        .hang_point
                        .as_ref()
                        .is_some_and(|point| point.kind == Kind::Startup)
            }
            Status::Running | Status::Interrupted => was_cut_short,
            Status::Completed | Status::Unfinished => false,
        };
        if !is_better_informed {
            return Self {
                run: saved.run,
                warnings,
                ..self
            };
        }
        // A run that was ended while it was at work is running no longer.
        let status = if saved.status == Status::Running {
            Status::Interrupted
        } else {
            saved.status
        };
        Self {
            status,
            hang_point: saved.hang_point,
            error: saved.error,
            steps: saved.steps,
            run: saved.run,
            warnings,
            ..self
        }
    }

    /// The verdict on a Codex that has ended since this one was made.
    pub fn concluded_as(mut self, status: Status) -> Self {
        self.status = status;
        for point in self.hang_point.iter_mut() {
            point.summarise(false);
            point.stalled |= status == Status::Hung;
        }
        advice::add(&mut self);
        self
    }

    /// The latest moment that this verdict knows of.
    pub fn as_of(&self) -> Option<Time> {
        let of_run = self
            .run
            .as_ref()
            .map(|run| run.ended_at.unwrap_or(run.started_at));
        self.session
            .last_record_at
            .max(of_run)
            .or(self.session.started_at)
    }
}
