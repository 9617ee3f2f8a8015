//! Drawing spans as they close: their lengths go to the totals, and calls and long waits become rows.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::{Turns, seen_until};
use crate::contract::timeline::{Category, Row, Totals, TurnTimeline};
use crate::contract::{HangPoint, Kind, Verdict};
use crate::diagnosis::{Log, describe_step};
use crate::inspect::Observer;
use crate::model::{Mark, Record};
use crate::session::{Awaited, Horizon, Session, Span, StallLimits, Step, TurnInfo, category_of};
use crate::util::condense::condense;
use crate::util::time::{Time, between};

/// A wait between calls that is shorter than this gets no row of its own.
const SHORTEST_ROW: Duration = Duration::from_secs(10);
/// Past twice this many rows in a turn, the short ones are merged down to this many.
const MOST_ROWS: usize = 25_000;
/// How many turns are kept where only the last is wanted. With two writers, that need not be the
/// one that began last.
const MOST_CANDIDATES: usize = 5;

/// The turns of one session, as far as they are drawn.
pub struct Drawing {
    wanted: Turns,
    turns: VecDeque<DrawnTurn>,
    /// How many turns of its own the session has had.
    count: u64,
    /// The fold's number of the turn that began last.
    newest: u64,
}

pub struct DrawnTurn {
    info: TurnInfo,
    /// Its number among the session's own turns.
    own_number: u64,
    id: Option<String>,
    last_at: Option<Time>,
    polling_tokens: u64,
    /// By [`Category`].
    totals: [Duration; 7],
    rows: Vec<DrawnRow>,
}

struct DrawnRow {
    category: Category,
    began: Mark,
    ended: Option<Time>,
    /// The last of the steps that the row stands for, if they are all the same.
    step: Option<Step>,
    is_polling: bool,
    calls: u64,
    /// The length of its longest span, which gives it its category.
    longest: Duration,
    /// Its span that may be a hang point. A row has at most one.
    suspect: Option<Suspect>,
    hang: Option<Kind>,
}

#[derive(Clone, Copy)]
struct Suspect {
    since: Option<Time>,
    until: Option<Time>,
    /// Whether it is the open span, whose end depends on who looks.
    is_open: bool,
}

impl Observer for Drawing {
    fn restart(&mut self) {
        *self = Self::new(self.wanted);
    }

    fn observe(&mut self, _: &Record<'_>, session: &Session) {
        if let Some(turn) = session.own_turn() {
            if turn.info.number > self.newest {
                self.begin_turn(turn.info);
            }
            if let Some(drawn) = self.turn_mut(turn.info.number) {
                drawn.info = turn.info;
                drawn.last_at = turn.last_at;
                drawn.polling_tokens = turn.tally.polling_tokens;
                if drawn.id.is_none() {
                    drawn.id.clone_from(&turn.id);
                }
            }
        }
        for span in session.just_closed() {
            self.draw(span, session.limits());
        }
    }

    fn lacks_history(&self) -> bool {
        self.turns.back().is_none_or(|turn| turn.info.start_unseen)
    }
}

impl Drawing {
    pub fn new(wanted: Turns) -> Self {
        Self {
            wanted,
            turns: VecDeque::new(),
            count: 0,
            newest: 0,
        }
    }

    pub fn turn_count(&self) -> u64 {
        self.count
    }

    fn begin_turn(&mut self, info: TurnInfo) {
        self.newest = info.number;
        self.count += 1;
        match self.wanted {
            Turns::Number(number) if number != self.count => return,
            Turns::Last if self.turns.len() == MOST_CANDIDATES => drop(self.turns.pop_front()),
            _ => {}
        }
        self.turns.push_back(DrawnTurn {
            info,
            own_number: self.count,
            id: None,
            last_at: None,
            polling_tokens: 0,
            totals: [Duration::ZERO; 7],
            rows: Vec::new(),
        });
    }

    fn turn_mut(&mut self, number: u64) -> Option<&mut DrawnTurn> {
        let index = self
            .turns
            .binary_search_by_key(&number, DrawnTurn::number)
            .ok()?;
        self.turns.get_mut(index)
    }

    fn draw(&mut self, span: &Span, limits: StallLimits) {
        let suspect = Suspect {
            since: span.began.at,
            until: span.until,
            is_open: false,
        };
        if let Some(turn) = self.turn_mut(span.turn.number) {
            turn.add(
                span,
                span.category(),
                span.is_notable(limits).then_some(suspect),
            );
        }
    }

    /// Draws the spans that no record has closed, and marks the hang points that are in this session.
    pub fn finish(mut self, log: &Log, verdict: &Verdict, horizon: Horizon) -> Vec<DrawnTurn> {
        let session = &log.session;
        let is_own = |point: &&HangPoint| point.session_id.as_deref() == session.id();
        let current = verdict.hang_point.as_ref().filter(is_own);
        let mut spans = session.abandoned_spans();
        spans.extend(session.open_spans(horizon));
        let open = if session.own_turn().is_some_and(|turn| !turn.is_complete()) {
            spans.pop()
        } else {
            None
        };
        for span in &spans {
            self.draw(span, session.limits());
        }
        if let Some(span) = open
            && let Some(turn) = self.turn_mut(span.turn.number)
        {
            // Live processes and the debug log can show better than the records what it is for.
            let settled = current
                .map(|point| point.kind)
                .filter(|kind| *kind != span.kind());
            let suspect = Suspect {
                since: span.began.at,
                until: span.until,
                is_open: true,
            };
            turn.add(
                &span,
                settled.map_or(span.category(), category_of),
                Some(suspect),
            );
        }

        let last = session.own_turn().map(|turn| turn.info.number);
        if self.wanted == Turns::Last {
            self.turns.retain(|turn| Some(turn.number()) == last);
        }
        for turn in &mut self.turns {
            turn.finish_last_row();
        }
        for point in verdict.earlier.iter().filter(is_own) {
            self.mark(point, None);
        }
        if let Some(point) = current {
            self.mark(point, last);
        }
        self.turns.into()
    }

    /// Marks the row of a hang point, or adds one: to the turn `last`, or else to that in which it began.
    fn mark(&mut self, point: &HangPoint, last: Option<u64>) {
        let until = seen_until(point);
        let is_over_by = |turn: &DrawnTurn| turn.last_at.is_some() && turn.last_at < point.since;
        let candidates = self
            .turns
            .iter_mut()
            .rev()
            .filter(|turn| last.is_none_or(|last| turn.number() == last));
        let mut home = None;
        for turn in candidates.take_while(|turn| last.is_some() || !is_over_by(turn)) {
            if let Some(row) = turn.rows.iter_mut().rfind(|row| row.shows(point, until)) {
                row.hang = Some(point.kind);
                row.ended = row.ended.max(until);
                return;
            }
            if home.is_none() && (last.is_some() || turn.started_at() <= point.since) {
                home = Some(turn);
            }
        }
        if let Some(turn) = home {
            let began = Mark {
                at: point.since,
                offset: point.offset.unwrap_or_default(),
                line: point.line,
            };
            let row = DrawnRow::new(category_of(point.kind), began, until);
            turn.rows.push(DrawnRow {
                hang: Some(point.kind),
                ..row
            });
        }
    }
}

impl DrawnTurn {
    /// The fold's number of it.
    pub fn number(&self) -> u64 {
        self.info.number
    }

    pub fn started_at(&self) -> Option<Time> {
        self.info.started.at
    }

    pub fn last_at(&self) -> Option<Time> {
        self.last_at
    }

    fn add(&mut self, span: &Span, category: Category, suspect: Option<Suspect>) {
        self.totals[category as usize] += span.length;
        let mut row = DrawnRow {
            longest: span.length,
            suspect,
            ..DrawnRow::new(category, span.began, span.until)
        };
        match &span.awaited {
            Awaited::Repeat(_) => return,
            Awaited::Call(wait) => {
                row.is_polling = wait.first_poll.is_some();
                row.began = wait.first_poll.unwrap_or(wait.step.sent);
                if !row.is_polling {
                    row.ended = row.ended.max(wait.step.answered_at());
                }
                row.step = Some(wait.step.clone());
                row.calls = wait.calls;
            }
            _ if span.length.is_zero() && suspect.is_none() && category != Category::Compaction => {
                return;
            }
            _ => {}
        }
        match self.rows.last_mut() {
            Some(last) if last.is_continued_by(&row) => last.take_in(row),
            _ => {
                self.finish_last_row();
                self.rows.push(row);
            }
        }
    }

    /// Drops the last row if it is too short to show, or folds it into the one before if it repeats that.
    fn finish_last_row(&mut self) {
        let has_true_durations = self.info.has_true_durations;
        self.rows
            .pop_if(|row| !row.is_worth_showing(has_true_durations));
        if let [.., before, last] = &self.rows[..]
            && before.is_repeated_by(last)
            && let Some(last) = self.rows.pop()
            && let Some(before) = self.rows.last_mut()
        {
            before.take_in(last);
        }
        if self.rows.len() >= 2 * MOST_ROWS {
            condense(
                &mut self.rows,
                MOST_ROWS,
                DrawnRow::weight,
                DrawnRow::lump_with,
            );
        }
    }

    /// Moves the time that the machine slept to the other totals. The log does not say during which
    /// wait that was, so it is taken from the largest.
    fn charge_sleep(&mut self) {
        let mut left = self
            .info
            .sleep
            .map(|sleep| sleep.asleep)
            .unwrap_or_default();
        let mut moved = Duration::ZERO;
        let mut totals: Vec<_> = self.totals.iter_mut().collect();
        totals.sort();
        for total in totals.into_iter().rev() {
            let part = left.min(*total);
            *total -= part;
            left -= part;
            moved += part;
        }
        self.totals[Category::Other as usize] += moved;
    }

    /// The turn as the JSON has it. `depth` is that of its session below the one that is shown.
    pub fn describe(mut self, log: &Log, depth: u32) -> TurnTimeline {
        let has_true_durations = self.info.has_true_durations;
        self.charge_sleep();
        // The open span has a row only to be marked.
        self.rows.retain(|row| {
            row.step.is_some() || row.hang.is_some() || row.is_long_enough(has_true_durations)
        });
        self.rows
            .sort_by_key(|row| (row.began.at, row.began.offset));
        let rows = self.rows.iter().map(|row| {
            let step = row.step.as_ref().map(describe_step);
            let seconds = between(row.began.at, row.ended).filter(|_| has_true_durations);
            Row {
                kind: row.category,
                started_at: row.began.at,
                seconds: seconds.map(|length| length.as_secs_f64()),
                outcome: step.as_ref().map(|step| step.outcome),
                exit_code: step.as_ref().and_then(|step| step.exit_code),
                command: step.as_ref().and_then(|step| step.command.clone()),
                tool: step.map(|step| step.tool),
                count: row.calls,
                depth,
                session_id: log.session.id().map(str::to_owned),
                line: row.began.line,
                hang: row.hang,
            }
        });
        let seconds = |category: Category| self.totals[category as usize].as_secs_f64();
        let totals = Totals {
            model_seconds: seconds(Category::Model),
            commands_seconds: seconds(Category::Commands),
            person_seconds: seconds(Category::Person),
            polling_seconds: seconds(Category::Polling),
            polling_tokens: self.polling_tokens,
            compaction_seconds: seconds(Category::Compaction),
            subagents_seconds: seconds(Category::Subagents),
            other_seconds: seconds(Category::Other),
        };
        TurnTimeline {
            number: self.info.started.line.and(Some(self.own_number)),
            started_at: self.info.started.at,
            seconds: self
                .info
                .started
                .at
                .map(|_| self.totals.iter().sum::<Duration>().as_secs_f64()),
            slept_seconds: self.info.sleep.map(|sleep| sleep.asleep.as_secs_f64()),
            has_true_durations,
            totals: has_true_durations.then_some(totals),
            rows: rows.collect(),
            id: self.id,
        }
    }
}

impl DrawnRow {
    fn new(category: Category, began: Mark, ended: Option<Time>) -> Self {
        Self {
            category,
            began,
            ended,
            step: None,
            is_polling: false,
            calls: 0,
            longest: Duration::ZERO,
            suspect: None,
            hang: None,
        }
    }

    fn is_worth_showing(&self, has_true_durations: bool) -> bool {
        self.step.is_some() || self.suspect.is_some() || self.is_long_enough(has_true_durations)
    }

    fn is_long_enough(&self, has_true_durations: bool) -> bool {
        self.calls > 0
            || (self.category == Category::Compaction && self.ended.is_some())
            || (has_true_durations && between(self.began.at, self.ended) >= Some(SHORTEST_ROW))
    }

    /// Whether `next` is another part of the same call, or more of the same wait between calls.
    fn is_continued_by(&self, next: &Self) -> bool {
        match (&self.step, &next.step) {
            (Some(_), Some(_)) if self.is_polling || next.is_polling => false,
            (Some(own), Some(other)) => {
                own.sent.offset == other.sent.offset
                    && (self.suspect.is_none() || next.suspect.is_none())
            }
            (None, None) => {
                self.calls == 0
                    && self.category == next.category
                    && self.suspect.is_none()
                    && next.suspect.is_none()
            }
            _ => false,
        }
    }

    /// Whether `next` polls the same work, or makes the same call with the same outcome.
    fn is_repeated_by(&self, next: &Self) -> bool {
        let (Some(own), Some(other)) = (&self.step, &next.step) else {
            return false;
        };
        let is_closed_suspect = |row: &Self| row.suspect.is_some_and(|suspect| !suspect.is_open);
        if is_closed_suspect(self) || is_closed_suspect(next) || self.is_polling != next.is_polling
        {
            return false;
        }
        let is_same_call = own.call.digest == other.call.digest;
        if self.is_polling {
            return is_same_call || Arc::ptr_eq(own.subject(), other.subject());
        }
        let outcome = |step: &Step| step.answer.as_ref().map(|answer| answer.outcome.clone());
        is_same_call && other.answer.is_some() && outcome(own) == outcome(other)
    }

    fn take_in(&mut self, next: Self) {
        if next.longest > self.longest {
            self.longest = next.longest;
            self.category = next.category;
        }
        self.ended = next.ended.and(self.ended.max(next.ended));
        self.step = next.step;
        self.calls += next.calls;
        self.suspect = self.suspect.or(next.suspect);
    }

    /// How much it deserves to stay a row of its own.
    fn weight(&self) -> Duration {
        let length = between(self.began.at, self.ended).unwrap_or_default();
        match (&self.step, self.suspect) {
            (_, Some(_)) => Duration::MAX,
            // A lump is long only because it is many.
            (None, None) if self.calls > 0 => Duration::ZERO,
            _ => length,
        }
    }

    /// Makes this a row for different short steps, with `next` among them.
    fn lump_with(&mut self, next: &Self) {
        *self = Self {
            calls: self.calls + next.calls,
            ..Self::new(Category::Commands, self.began, next.ended)
        };
    }

    /// Whether this is the row of a hang point that was seen until then.
    fn shows(&self, point: &HangPoint, until: Option<Time>) -> bool {
        if self.hang.is_some() {
            return false;
        }
        match self.suspect {
            Some(suspect)
                if suspect.since == point.since && (suspect.is_open || suspect.until == until) =>
            {
                true
            }
            // The tries of a repeat are one row if nothing else came between them.
            _ => point.kind == Kind::Loop && self.calls > 1 && self.began.at == point.since,
        }
    }
}
