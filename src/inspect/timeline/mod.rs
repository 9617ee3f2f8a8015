//! The timeline of a session: its spans and its sub-agents', with the verdict's hang points marked.

mod drawing;

use anyhow::{Result, bail, ensure};
pub(super) use drawing::Drawing;
use drawing::DrawnTurn;

use super::family::Children;
use super::{Inspection, Inspector, Target, load};
use crate::contract::timeline::{Row, Timeline, TurnTimeline};
use crate::contract::{HangPoint, SCHEMA, Status, Verdict};
use crate::diagnosis::Log;
use crate::os::parallel;
use crate::say;
use crate::session::Horizon;
use crate::util::sentence::Count;
use crate::util::time::Time;

/// Which turns a timeline shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turns {
    Last,
    /// The one with this number, counted from 1.
    Number(u64),
    All,
}

impl Inspector {
    /// The timeline of a target, with the verdict whose hang points it marks.
    pub fn timeline(mut self, target: &Target, wanted: Turns) -> Result<(Timeline, Verdict)> {
        if wanted != Turns::Last {
            self.reading = self.reading.full();
        }
        let mut drawing = Drawing::new(wanted);
        let Inspection { verdict, log } = self.inspect_found(self.find(target)?, &mut drawing)?;
        let Some(mut log) = log else {
            bail!(
                "the latest run left no log, so it has no timeline. `hangpoint` shows what is known"
            )
        };
        let count = drawing.turn_count();
        let drawn = drawing.finish(&log, &verdict, horizon_of(&verdict));
        ensure!(
            !drawn.is_empty() || !matches!(wanted, Turns::Number(_)),
            "the session has {}",
            Count(count, "turn")
        );

        if log.session.has_delegated {
            self.add_children(&mut log, Children::All);
        }
        let from = drawn.first().and_then(DrawnTurn::started_at);
        let of_children = self.rows_of_children(&log, &verdict, from);
        let next_starts: Vec<_> = drawn
            .iter()
            .skip(1)
            .map(DrawnTurn::started_at)
            .chain([None])
            .collect();
        let last_number = log.session.turn.as_ref().map(|turn| turn.info.number);
        let mut turns = Vec::new();
        for (turn, next_start) in drawn.into_iter().zip(next_starts) {
            let until = if Some(turn.number()) == last_number {
                None
            } else {
                next_start.or(turn.last_at())
            };
            turns.push(with_children(turn.describe(&log, 0), &of_children, until));
        }

        let mut warnings = Vec::new();
        let unseen = verdict
            .earlier
            .iter()
            .filter(|point| point.since < from)
            .count() as u64;
        if wanted == Turns::Last && unseen > 0 {
            warnings.push(say!(
                "{} in turns before this one: see `--all`.",
                Count(unseen, "hang point")
            ));
        }
        warnings.extend(verdict.warnings.iter().cloned());
        let timeline = Timeline {
            schema: SCHEMA,
            status: verdict.status,
            session: verdict.session.clone(),
            hang_point: verdict.hang_point.clone(),
            turns,
            warnings,
        };
        Ok((timeline, verdict))
    }

    /// The rows of all descendants that were active at `from` or later, in the order of their starts.
    fn rows_of_children(&self, log: &Log, verdict: &Verdict, from: Option<Time>) -> Vec<Row> {
        let mut descendants = Vec::new();
        let mut parents = vec![(log, 0)];
        while let Some((parent, depth)) = parents.pop() {
            for child in &parent.children {
                descendants.push((child, depth + 1));
                parents.push((child, depth + 1));
            }
        }
        descendants.retain(|(child, _)| child.session.last_at >= from);
        let rows = parallel::filter_map(&descendants, |(child, depth)| {
            let mut drawing = Drawing::new(Turns::All);
            let child = load(
                child.path.as_deref()?,
                &[],
                self.reading.full(),
                &mut drawing,
            )
            .ok()?;
            let turns = drawing.finish(&child, verdict, Horizon::LOG_STOPS);
            Some(
                turns
                    .into_iter()
                    .flat_map(|turn| turn.describe(&child, *depth).rows)
                    .collect::<Vec<_>>(),
            )
        });
        let mut rows = rows.concat();
        rows.sort_by_key(|row| row.started_at);
        rows
    }
}

/// Up to when the last turn was seen to wait.
pub(super) fn horizon_of(verdict: &Verdict) -> Horizon {
    let is_alive = matches!(verdict.status, Status::Running | Status::Hung);
    match verdict.hang_point.as_ref().and_then(seen_until) {
        Some(until) if is_alive => Horizon::live(until),
        _ => Horizon::LOG_STOPS,
    }
}

/// Until when a wait was seen. That of a saved run has only what its JSON holds.
fn seen_until(point: &HangPoint) -> Option<Time> {
    let waited = || Some(point.since? + crate::util::time::seconds(point.waited_seconds?)?);
    point.clock.seen_until.or_else(waited)
}

/// Adds to a turn the rows of its children that began in it and before `until`.
fn with_children(mut turn: TurnTimeline, of_children: &[Row], until: Option<Time>) -> TurnTimeline {
    let first = of_children.partition_point(|row| row.started_at < turn.started_at);
    let end = of_children.partition_point(|row| until.is_none() || row.started_at < until);
    if first < end {
        turn.rows.extend_from_slice(&of_children[first..end]);
        turn.rows.sort_by_key(|row| row.started_at);
    }
    turn
}
