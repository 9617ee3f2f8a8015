//! The timeline of a session: its trace, with its sub-agents' and its hang points put in.

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Inspection, Inspector, Observer, Reading, Target, load};
use crate::old_diagnosis::{
    HangPoint, Kind, Log, SCHEMA, SessionInfo, Status, StepInfo, StepOutcome, Verdict,
};
use crate::old_session::Session;
use crate::old_session::trace::{self, Pursuit, Tracer, TurnTrace, Turns};
use crate::rollout::{Mark, Record};
use crate::say;
use crate::util::parallel;
use crate::util::sentence::{Count, Sentence};
use crate::util::time::{self, Time, between};

/// Where the time of a session's turns went.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Timeline {
    pub schema: u32,
    /// Of the session's last turn, whichever turns are shown.
    pub status: Status,
    pub session: SessionInfo,
    pub hang_point: Option<HangPoint>,
    pub turns: Vec<TurnTimeline>,
    pub warnings: Vec<Sentence>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TurnTimeline {
    /// From 1. Null if only the end of the file was read.
    pub number: Option<u64>,
    pub id: Option<String>,
    pub started_at: Option<Time>,
    pub seconds: Option<f64>,
    /// False where the log has no times, or writes a call only with its output.
    pub has_true_durations: bool,
    /// Null without true durations.
    pub totals: Option<Totals>,
    pub rows: Vec<Row>,
}

/// These add up to the turn. Parallel calls count once.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Totals {
    pub model_seconds: f64,
    /// Commands and all other tools.
    pub commands_seconds: f64,
    /// Approvals and questions.
    pub person_seconds: f64,
    /// With the model's time between the polls.
    pub polling_seconds: f64,
    pub polling_tokens: u64,
    pub compaction_seconds: f64,
    pub subagents_seconds: f64,
    /// Start-up and hooks.
    pub other_seconds: f64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Row {
    pub kind: Pursuit,
    pub started_at: Option<Time>,
    /// Null if its end was not observed.
    pub seconds: Option<f64>,
    /// Null for a row that is no call, or that stands for different ones.
    pub tool: Option<String>,
    pub command: Option<String>,
    pub outcome: Option<StepOutcome>,
    pub exit_code: Option<i64>,
    /// How many calls it stands for.
    pub count: u64,
    /// 0 in the session itself, 1 in its sub-agents, and so on.
    pub depth: u32,
    pub session_id: Option<String>,
    pub line: Option<u64>,
    /// The kind of the hang point, if this row is one.
    pub hang: Option<Kind>,
}

impl Observer for Tracer {
    fn restart(&mut self) {
        *self = Self::new(self.wanted());
    }

    fn observe(&mut self, record: &Record<'_>, session: &Session) {
        Self::observe(self, record, session);
    }

    fn lacks_history(&self) -> bool {
        Self::lacks_history(self)
    }
}

impl Inspector {
    pub fn timeline(mut self, target: &Target, wanted: Turns) -> Result<Timeline> {
        self.reading.window = self.reading.window.filter(|_| wanted == Turns::Last);
        let mut tracer = Tracer::new(wanted);
        let Inspection { verdict, log } = self.inspect_found(self.find(target)?, &mut tracer)?;
        let Some(mut log) = log else {
            bail!(
                "the latest run left no rollout, so it has no timeline. `hangpoint` shows what is known"
            )
        };
        let count = tracer.count;
        let traces = tracer.finish();
        ensure!(
            !traces.is_empty() || !matches!(wanted, Turns::Number(_)),
            "the session has {}",
            Count(count, "turn")
        );
        if log.session.has_delegated {
            self.add_children(&mut log, true);
        }
        let reading = Reading {
            window: None,
            ..self.reading
        };
        let from = traces.first().and_then(|trace| trace.began.at);
        let mut below = parallel::filter_map(&descendants(&log), |(child, depth)| {
            let mut tracer = Tracer::new(Turns::All);
            load(
                child
                    .path
                    .as_deref()
                    .filter(|_| child.session.last_at >= from)?,
                reading,
                &mut tracer,
            )
            .ok()?;
            Some(
                tracer
                    .finish()
                    .into_iter()
                    .flat_map(|mut trace| rows(&mut trace, child, *depth, &verdict))
                    .collect::<Vec<_>>(),
            )
        })
        .concat();
        below.sort_by_key(|row| row.started_at);
        let ends: Vec<_> = traces
            .iter()
            .skip(1)
            .map(|next| next.began.at)
            .chain([None])
            .collect();
        let turns = traces.into_iter().zip(ends).map(|(mut trace, next)| {
            let mut all = rows(&mut trace, &log, 0, &verdict);
            let until = if is_last_turn(&trace, &log) {
                None
            } else {
                next.or(trace.last_at)
            };
            let within = below.partition_point(|row| row.started_at < trace.began.at)
                ..below.partition_point(|row| until.is_none() || row.started_at < until);
            if let Some(of_children) = below.get(within).filter(|rows| !rows.is_empty()) {
                all.extend_from_slice(of_children);
                all.sort_by_key(|row| row.started_at);
            }
            if let Some(point) = verdict
                .hang_point
                .as_ref()
                .filter(|_| is_last_turn(&trace, &log))
            {
                charge_open_wait(
                    &mut trace,
                    point,
                    point.session_id.as_deref() == log.session.id(),
                );
            }
            turn(trace, all)
        });
        let turns = turns.collect();
        let unseen = verdict
            .earlier
            .iter()
            .filter(|point| wanted == Turns::Last && point.since < from)
            .count() as u64;
        let hint = (unseen > 0).then(|| {
            say!(
                "{} in turns before this one: see `--all`.",
                Count(unseen, "hang point")
            )
        });
        Ok(Timeline {
            schema: SCHEMA,
            status: verdict.status,
            session: verdict.session,
            hang_point: verdict.hang_point,
            turns,
            warnings: hint.into_iter().chain(verdict.warnings).collect(),
        })
    }
}

fn descendants(log: &Log) -> Vec<(&Log, u32)> {
    let (mut found, mut stack) = (Vec::new(), vec![(log, 0)]);
    while let Some((parent, depth)) = stack.pop() {
        found.extend((depth > 0).then_some((parent, depth)));
        stack.extend(parent.children.iter().map(|child| (child, depth + 1)));
    }
    found
}

fn is_last_turn(trace: &TurnTrace, log: &Log) -> bool {
    log.session
        .turn
        .as_ref()
        .is_some_and(|last| last.started.offset == trace.began.offset)
}

fn observed_end(point: &HangPoint) -> Option<Time> {
    Some(point.since? + time::seconds(point.waited_seconds?)?)
}

fn pursuit_of(point: &HangPoint) -> Pursuit {
    match point.kind {
        Kind::Model => Pursuit::Model,
        Kind::Approval => Pursuit::Person,
        Kind::Compaction => Pursuit::Compaction,
        Kind::Subagent => Pursuit::Subagents,
        Kind::Hook | Kind::Startup | Kind::Shutdown => Pursuit::Other,
        _ if point.polls.is_some() => Pursuit::Polling,
        Kind::Command | Kind::Patch | Kind::Mcp | Kind::Tool | Kind::Loop => Pursuit::Commands,
    }
}

/// Adds the wait that goes on past the last record.
fn charge_open_wait(trace: &mut TurnTrace, point: &HangPoint, is_own: bool) {
    let pursuit = if is_own {
        pursuit_of(point)
    } else {
        Pursuit::Subagents
    };
    if let Some(end) = observed_end(point).filter(|end| Some(*end) > trace.last_at) {
        trace.totals[pursuit as usize] += between(trace.last_at, Some(end)).unwrap_or_default();
        trace.last_at = Some(end);
    }
}

/// The rows of one turn of one session, with the verdict's hang points marked.
fn rows(trace: &mut TurnTrace, log: &Log, depth: u32, verdict: &Verdict) -> Vec<Row> {
    let mut traced: Vec<(trace::Row, Option<Kind>)> = std::mem::take(&mut trace.rows)
        .into_iter()
        .map(|row| (row, None))
        .collect();
    traced.sort_by_key(|(row, _)| row.began.offset);
    let is_last = is_last_turn(trace, log);
    let points = verdict
        .earlier
        .iter()
        .chain(&verdict.hang_point)
        .filter(|point| point.session_id.as_deref() == log.session.id());
    for point in points.filter(|point| {
        point.offset >= Some(trace.began.offset) && (point.since <= trace.last_at || is_last)
    }) {
        let offset = point.offset.unwrap_or_default();
        let is_polled = |row: &trace::Row| {
            row.step
                .as_ref()
                .and_then(|step| step.task.as_ref()?.origin.as_ref())
                .is_some_and(|origin| origin.sent.offset == offset)
        };
        let holds = |row: &trace::Row| {
            (row.began.offset..=row.last_offset).contains(&offset)
                && (row.step.is_some() == point.call_id.is_some() || point.kind == Kind::Loop)
        };
        let ends_before = |row: &trace::Row| {
            row.ended.is_some() && row.ended < observed_end(point) && point.ended.is_none()
        };
        match traced.iter_mut().rfind(|(row, _)| {
            is_polled(row) && point.polls.is_some()
                || holds(row)
                || row.step.is_none() && row.began.at <= point.since && point.since < row.ended
        }) {
            Some((row, hang)) => {
                *hang = Some(point.kind);
                row.ended = if row.ended.is_none() || ends_before(row) {
                    observed_end(point)
                } else {
                    row.ended
                };
            }
            None => {
                let began = Mark {
                    at: point.since,
                    offset,
                    line: point.line,
                };
                traced.push((
                    trace::Row::without_step(pursuit_of(point), began, observed_end(point)),
                    Some(point.kind),
                ));
            }
        }
    }
    traced.sort_by_key(|(row, _)| row.began.offset);
    let row = |(row, hang): (trace::Row, Option<Kind>)| {
        let step = row.step.as_ref().map(|step| StepInfo::of(step, true));
        Row {
            kind: row.pursuit,
            started_at: row.began.at,
            seconds: between(row.began.at, row.ended)
                .filter(|_| trace.has_true_durations)
                .map(|span| span.as_secs_f64()),
            outcome: step.as_ref().map(|step| step.outcome),
            exit_code: step.as_ref().and_then(|step| step.exit_code),
            command: step.as_ref().and_then(|step| step.command.clone()),
            tool: step.map(|step| step.tool),
            count: row.count,
            depth,
            session_id: log.session.id().map(str::to_owned),
            line: row.began.line,
            hang,
        }
    };
    traced.into_iter().map(row).collect()
}

fn turn(trace: TurnTrace, rows: Vec<Row>) -> TurnTimeline {
    let seconds = |pursuit: Pursuit| trace.totals[pursuit as usize].as_secs_f64();
    TurnTimeline {
        number: trace.number,
        started_at: trace.began.at,
        seconds: trace.began.at.map(|_| {
            trace
                .totals
                .iter()
                .sum::<std::time::Duration>()
                .as_secs_f64()
        }),
        has_true_durations: trace.has_true_durations,
        totals: trace.has_true_durations.then(|| Totals {
            model_seconds: seconds(Pursuit::Model),
            commands_seconds: seconds(Pursuit::Commands),
            person_seconds: seconds(Pursuit::Person),
            polling_seconds: seconds(Pursuit::Polling),
            polling_tokens: trace.polling_tokens,
            compaction_seconds: seconds(Pursuit::Compaction),
            subagents_seconds: seconds(Pursuit::Subagents),
            other_seconds: seconds(Pursuit::Other),
        }),
        id: trace.id,
        rows,
    }
}
