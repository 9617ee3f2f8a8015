//! Where a session's time goes, noted beside the fold.
//!
//! Each stretch between two records is charged to what the turn waited for during it. So the totals
//! add up to the turn, and parallel calls count once.

use std::time::Duration;

use super::{Session, Stage, Step, Turn};
use crate::rollout::{Action, Body, Context, Mark, Outcome, Record};
use crate::util::time::{Time, between};

/// A wait for the model that is shorter gets no row of its own.
const NOTABLE_MODEL_WAIT: Duration = Duration::from_secs(10);
const LONGEST_POLL_GAP: Duration = Duration::from_secs(60);
/// Past twice this many rows in a turn, the short ones are merged down to this many.
const MOST_ROWS: usize = 25_000;
/// A call that took this much longer than its tool says has waited for something else.
const UNEXPLAINED: Duration = Duration::from_secs(1);

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Pursuit {
    Model,
    /// Commands and all other tools.
    Commands,
    /// Approvals and questions.
    Person,
    Polling,
    Compaction,
    Subagents,
    /// Start-up and hooks.
    Other,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub pursuit: Pursuit,
    pub began: Mark,
    pub ended: Option<Time>,
    /// The last of the steps that the row stands for, if they are all the same.
    pub step: Option<Step>,
    /// How many steps it stands for.
    pub count: u64,
    /// The offset of the last of them.
    pub last_offset: u64,
}

#[derive(Clone, Debug)]
pub struct TurnTrace {
    /// Unknown unless the file was read from its start.
    pub number: Option<u64>,
    pub id: Option<String>,
    pub began: Mark,
    pub last_at: Option<Time>,
    pub has_true_durations: bool,
    /// Indexed by [`Pursuit`].
    pub totals: [Duration; 7],
    pub polling_tokens: u64,
    pub rows: Vec<Row>,
    /// What it waits for since `last_at`, unless it has ended.
    pub pursuit: Option<Pursuit>,
    start_unseen: bool,
    /// Whether its policy lets Codex ask for approvals.
    may_ask: bool,
    last_answer: Option<Time>,
}

/// Which turns are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turns {
    Last,
    Number(u64),
    All,
}

#[derive(Debug)]
pub struct Tracer {
    wanted: Turns,
    turns: Vec<TurnTrace>,
    /// How many turns of its own the session has had.
    pub count: u64,
    /// The fold's number of the turn that is being traced.
    current: Option<u64>,
    progress: Progress,
}

/// Where the turn that is being traced stands.
#[derive(Debug, Default)]
struct Progress {
    open: Vec<Step>,
    steps: u64,
    /// Where the current wait for the model began.
    model_since: Option<Mark>,
    /// Whether the next token count is that of a request which only polled.
    is_poll_request: bool,
}

impl Tracer {
    pub fn new(wanted: Turns) -> Self {
        Self {
            wanted,
            turns: Vec::new(),
            count: 0,
            current: None,
            progress: Progress::default(),
        }
    }

    pub fn wanted(&self) -> Turns {
        self.wanted
    }

    pub fn lacks_history(&self) -> bool {
        self.turns.last().is_none_or(|turn| turn.start_unseen)
    }

    pub fn finish(mut self) -> Vec<TurnTrace> {
        self.close_turn();
        self.turns
    }

    pub fn observe(&mut self, record: &Record<'_>, session: &Session) {
        let Some(turn) = session.turn.as_ref().filter(|turn| !turn.inherited) else {
            return;
        };
        if self.current != Some(turn.number) {
            self.begin_turn(turn);
        }
        let is_wanted = !matches!(self.wanted, Turns::Number(number) if number != self.count);
        let Some(trace) = self
            .turns
            .last_mut()
            .filter(|trace| is_wanted && trace.pursuit.is_some())
        else {
            return;
        };
        if !matches!(record.body, Body::Other | Body::Header(_)) {
            trace.may_ask = session.context.as_ref().is_none_or(Context::may_ask);
            self.progress.note(trace, record, turn);
        }
    }

    fn begin_turn(&mut self, turn: &Turn) {
        self.close_turn();
        (self.current, self.count) = (Some(turn.number), self.count + 1);
        match self.wanted {
            Turns::Number(number) if number != self.count => return,
            Turns::Last => self.turns.clear(),
            _ => {}
        }
        self.turns.push(TurnTrace {
            number: turn.started.line.map(|_| self.count),
            id: turn.id.clone(),
            began: turn.started,
            last_at: turn.started.at,
            has_true_durations: turn.has_true_durations(),
            totals: [Duration::ZERO; 7],
            polling_tokens: 0,
            rows: Vec::new(),
            pursuit: Some(Pursuit::Other),
            start_unseen: turn.start_unseen,
            may_ask: true,
            last_answer: None,
        });
    }

    fn close_turn(&mut self) {
        let open = std::mem::take(&mut self.progress).open;
        if let Some(trace) = self.turns.last_mut() {
            open.into_iter().for_each(|step| trace.add_step(step));
        }
    }
}

impl Progress {
    fn note(&mut self, trace: &mut TurnTrace, record: &Record<'_>, turn: &Turn) {
        // A turn without markers ends with its answer, however much later the next record comes.
        let at = if turn.is_open()
            || turn.era == super::Era::Marked
            || turn.interrupted_at().is_some()
        {
            record.mark.at
        } else {
            trace.last_at
        };
        if let (Some(pursuit), Some(span)) = (trace.pursuit, between(trace.last_at, at)) {
            trace.totals[pursuit as usize] += span;
        }
        (trace.last_at, trace.has_true_durations) =
            (at.or(trace.last_at), turn.has_true_durations());
        // A token count follows every step, and changes none.
        if !matches!(record.body, Body::Usage(_)) {
            self.note_steps(trace, turn);
        }
        trace.pursuit = turn.is_open().then(|| pursuit_of(turn));
        match &record.body {
            Body::Call(_) => {
                self.is_poll_request = trace.pursuit == Some(Pursuit::Polling);
                // The model's time between two polls is part of the polling, unless it is a wait of its own.
                let gap = self
                    .model_since
                    .and_then(|since| between(since.at, at))
                    .filter(|gap| *gap < LONGEST_POLL_GAP);
                if let Some(gap) = gap.filter(|_| self.is_poll_request && turn.polling.is_some()) {
                    trace.recharge(Pursuit::Model, Pursuit::Polling, gap);
                    self.model_since = None;
                }
            }
            Body::Usage(usage) if self.is_poll_request => {
                trace.polling_tokens += usage.tokens().unwrap_or(0);
                self.is_poll_request = false;
            }
            Body::Compacted => trace.add_compaction(self.model_since.take(), record.mark),
            _ => {}
        }
        match (self.model_since, trace.pursuit == Some(Pursuit::Model)) {
            (None, true) => self.model_since = Some(record.mark),
            (Some(began), false) => {
                self.model_since = None;
                if trace.has_true_durations && between(began.at, at) >= Some(NOTABLE_MODEL_WAIT) {
                    trace
                        .rows
                        .push(Row::without_step(Pursuit::Model, began, at));
                }
            }
            _ => {}
        }
    }

    /// Gives a row to the step that was just answered, and to those that the turn has left behind.
    fn note_steps(&mut self, trace: &mut TurnTrace, turn: &Turn) {
        let answered = turn.recent.back().filter(|_| turn.steps > self.steps);
        self.steps = turn.steps;
        let is_among = |step: &Step, others: &mut dyn Iterator<Item = &Step>| {
            others
                .map(|other| other.sent.offset)
                .any(|offset| offset == step.sent.offset)
        };
        let left_behind = self
            .open
            .drain(..)
            .filter(|step| !is_among(step, &mut turn.batch.iter().chain(answered)));
        left_behind
            .chain(answered.cloned())
            .for_each(|step| trace.add_step(step));
        self.open.extend(turn.batch.iter().cloned());
    }
}

fn pursuit_of(turn: &Turn) -> Pursuit {
    match turn.stage {
        Stage::Preparing | Stage::Admitting if turn.usages == 0 => Pursuit::Other,
        Stage::Reviewing => Pursuit::Subagents,
        _ => turn.batch.front().map_or(Pursuit::Model, pursuit_of_step),
    }
}

fn pursuit_of_step(step: &Step) -> Pursuit {
    if step.task.is_some() {
        Pursuit::Polling
    } else if step.call.only_waits()
        && step
            .call
            .actions()
            .any(|action| matches!(action, Action::AwaitAgents(_)))
    {
        Pursuit::Subagents
    } else {
        Pursuit::Commands
    }
}

impl TurnTrace {
    /// Moves time that was charged to one pursuit to another, once it is known better.
    fn recharge(&mut self, from: Pursuit, to: Pursuit, span: Duration) {
        let span = span.min(self.totals[from as usize]);
        self.totals[from as usize] -= span;
        self.totals[to as usize] += span;
    }

    fn add_compaction(&mut self, model_since: Option<Mark>, end: Mark) {
        let began = model_since.unwrap_or(end);
        self.recharge(
            Pursuit::Model,
            Pursuit::Compaction,
            between(began.at, end.at).unwrap_or_default(),
        );
        self.rows
            .push(Row::without_step(Pursuit::Compaction, began, end.at));
    }

    fn add_step(&mut self, step: Step) {
        let pursuit = self.settle(&step);
        let ended = step.answer.as_ref().and_then(|answer| answer.at);
        let outcome = |step: &Step| step.answer.as_ref().map(|answer| answer.outcome.clone());
        let is_repeat = |last: &Step| match (&last.task, &step.task) {
            (Some(_), Some(_)) => {
                std::sync::Arc::ptr_eq(last.subject(), step.subject())
                    || last.call.digest() == step.call.digest()
            }
            _ => {
                step.answer.is_some()
                    && last.call.digest() == step.call.digest()
                    && outcome(last) == outcome(&step)
            }
        };
        match self
            .rows
            .last_mut()
            .filter(|row| row.step.as_ref().is_some_and(is_repeat))
        {
            Some(row) => {
                (row.count, row.ended, row.last_offset, row.step) =
                    (row.count + 1, ended, step.sent.offset, Some(step))
            }
            None => self.rows.push(Row {
                pursuit,
                began: step.sent,
                ended,
                count: 1,
                last_offset: step.sent.offset,
                step: Some(step),
            }),
        }
        if self.rows.len() >= 2 * MOST_ROWS {
            condense(&mut self.rows, MOST_ROWS, Row::span, Row::take_in);
        }
    }

    /// What a step was. The time by which it outlasted its tool went to a person, if it needed one.
    fn settle(&mut self, step: &Step) -> Pursuit {
        let Some(answer) = &step.answer else {
            return pursuit_of_step(step);
        };
        // Outputs are written in call order, so until the one before was written, it waited for that.
        let from = step
            .sent
            .at
            .max(std::mem::replace(&mut self.last_answer, answer.at));
        let wall = answer
            .wall
            .filter(|_| answer.outcome != Outcome::Aborted)
            .unwrap_or_default();
        let unexplained = between(from, answer.at)
            .unwrap_or_default()
            .saturating_sub(wall);
        let needs_person = |action: &Action| {
            *action == Action::Ask
                || self.may_ask
                    && matches!(
                        action,
                        Action::Command {
                            escalated: true,
                            ..
                        }
                    )
        };
        if unexplained > UNEXPLAINED && step.call.actions().any(needs_person) {
            self.recharge(Pursuit::Commands, Pursuit::Person, unexplained);
            return Pursuit::Person;
        }
        pursuit_of_step(step)
    }
}

impl Row {
    pub fn without_step(pursuit: Pursuit, began: Mark, ended: Option<Time>) -> Self {
        Self {
            pursuit,
            began,
            ended,
            step: None,
            count: 0,
            last_offset: began.offset,
        }
    }

    /// A row that has not ended counts as the longest.
    fn span(&self) -> Duration {
        between(self.began.at, self.ended).unwrap_or(if self.began.at.is_some() {
            Duration::MAX
        } else {
            Duration::ZERO
        }) / if self.step.is_none() && self.count > 0 {
            1000
        } else {
            1
        }
    }

    fn take_in(&mut self, next: &Self) {
        *self = Self {
            pursuit: Pursuit::Commands,
            step: None,
            count: self.count + next.count,
            began: self.began,
            ..*next
        };
    }
}

/// Leaves at most `most` rows: the last few and those that weigh most stay, and each run of others becomes one.
pub fn condense<T>(
    rows: &mut Vec<T>,
    most: usize,
    weight: impl Fn(&T) -> Duration,
    merge: impl Fn(&mut T, &T),
) {
    if rows.len() <= most {
        return;
    }
    let (last, heaviest) = (most / 4, (most - most / 4 - 1) / 2);
    let weights = rows[..rows.len() - last]
        .iter()
        .map(|row| std::cmp::Reverse(weight(row)));
    let mut order: Vec<_> = weights.zip(0_usize..).collect();
    order.select_nth_unstable(heaviest);
    let mut stays = vec![true; rows.len()];
    order[heaviest..]
        .iter()
        .for_each(|(_, index)| stays[*index] = false);
    let mut joins = (1..).map(|index| !stays[index] && !stays[index - 1]);
    rows.dedup_by(|row, run| {
        let joins = joins.next() == Some(true);
        if joins {
            merge(run, row);
        }
        joins
    });
}
