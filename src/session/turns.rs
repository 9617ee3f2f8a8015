//! Telling which turn a record belongs to, and what becomes of a turn when the next begins.

use std::time::Duration;

use super::provenance::Beginning;
use super::{Horizon, Session, Span, SpanEnd, Stage, Turn, TurnInfo};
use crate::model::{AbortReason, Body, Detail, Record, UserItem};
use crate::util::time::{Time, between};

/// How many open turns are kept beside the last one.
const MOST_PARKED: usize = 4;
/// A turn that starts by itself within this time of the one before goes on with the same work.
const SAME_STRETCH: Duration = Duration::from_secs(30);

/// A turn that was open when a later one began.
#[derive(Debug)]
pub struct Parked {
    turn: Turn,
    /// When the later one began.
    since: Option<Time>,
}

impl Session {
    pub(super) fn give_to_its_turn(&mut self, record: &Record<'_>) {
        if let Some(index) = self.parked_owner(record) {
            return self.give_to_parked(index, record);
        }
        if let Some(detail) = self.detail_of_new_turn(record) {
            self.begin_turn(record, detail);
        }
        if let Some(turn) = &mut self.turn {
            self.last_written = turn.info.number;
            turn.apply(record, &mut self.books);
            self.turn_to_the_other_writer();
        }
    }

    /// The place of the parked turn that a record belongs to, if it belongs to one.
    fn parked_owner(&self, record: &Record<'_>) -> Option<usize> {
        self.parked.iter().position(
            |Parked { turn, .. }| match (&record.turn_id, &record.body) {
                (_, Body::TurnStarted { .. }) => false,
                // A command that a dead turn left running is reported when the next writer ends it.
                (_, Body::Finished(..)) if !turn.outlived_a_later_start => false,
                (Some(id), _) => turn.id.as_deref() == Some(id),
                (None, Body::Output(output)) => {
                    let has_call =
                        |turn: &Turn| turn.batch.iter().any(|step| step.call.id == output.call_id);
                    has_call(turn) && !self.turn.as_ref().is_some_and(has_call)
                }
                // A record that names no turn follows one of the same writer's.
                (None, _) => turn.info.number == self.last_written,
            },
        )
    }

    fn give_to_parked(&mut self, index: usize, record: &Record<'_>) {
        let turn = &mut self.parked[index].turn;
        self.has_two_writers = true;
        self.last_written = turn.info.number;
        turn.outlived_a_later_start = true;
        turn.apply(record, &mut self.books);
        if !turn.is_open() {
            let Parked { turn, since } = self.parked.remove(index);
            self.retire(turn, since);
        }
        self.turn_to_the_other_writer();
    }

    /// Once the last turn has ended, the status goes by an older one that is known to go on.
    fn turn_to_the_other_writer(&mut self) {
        if let Some(index) = self
            .parked
            .iter()
            .rposition(|parked| parked.turn.outlived_a_later_start)
            && let Some(ended) = self.turn.take_if(|turn| !turn.is_open())
        {
            self.retire(ended, None);
            self.turn = Some(self.parked.remove(index).turn);
        }
    }

    /// How much the writer of a new turn records, if this record begins one.
    fn detail_of_new_turn(&self, record: &Record<'_>) -> Option<Detail> {
        let unmarked = record.detail.min(Detail::Times);
        let is_prompt = match record.body {
            Body::UserItem(UserItem::Text(_)) => record.detail == Detail::Items,
            ref body => matches!(body, Body::Prompt),
        };
        let Some(turn) = &self.turn else {
            return match (&record.body, self.provenance.beginning) {
                (Body::TurnStarted { .. }, _) | (_, Beginning::NothingYet) => Some(record.detail),
                (_, Beginning::Midway(known)) => Some(known.max(record.detail)),
                (Body::ReviewStarted | Body::Call(_), _) => Some(unmarked),
                _ => is_prompt.then_some(unmarked),
            };
        };
        match record.body {
            // The start of a review's turn is its child's, passed on.
            Body::TurnStarted { .. }
                if turn.is_open() && turn.stage == Stage::Reviewing && turn.id.is_none() =>
            {
                None
            }
            Body::TurnStarted { .. } => Some(record.detail),
            Body::ReviewStarted if turn.is_open() && turn.stage == Stage::Preparing => None,
            Body::ReviewStarted => Some(unmarked),
            // An older version has gone on with the file, or the start of the turn is lost.
            Body::Call(_) if !turn.is_open() => Some(turn.info.detail),
            _ => (is_prompt && turn.is_displaced_by_prompt()).then_some(unmarked),
        }
    }

    fn begin_turn(&mut self, record: &Record<'_>, detail: Detail) {
        let (id, stage) = match &record.body {
            Body::TurnStarted { id } => (id.as_deref(), Stage::Preparing),
            Body::Settings(_) | Body::UserItem(UserItem::Preamble) => (None, Stage::Preparing),
            _ => (None, Stage::Requested),
        };
        let writes_calls_late = self.header().is_some_and(|header| header.writes_calls_late);
        self.turns += 1;
        let info = TurnInfo {
            number: self.turns,
            started: record.mark,
            detail,
            has_true_durations: detail >= Detail::Turns
                || (detail == Detail::Times && !writes_calls_late),
            is_inherited: self.provenance.is_inherited(record, id),
            start_unseen: self.turn.is_none() && self.provenance.beginning != Beginning::Header,
            sleep: None,
        };
        let mut turn = Turn::new(info, stage, self.settings.clone().unwrap_or_default());
        if let Some(mut previous) = self.turn.take() {
            let follows_at_once =
                between(previous.last_at, record.mark.at).is_some_and(|gap| gap < SAME_STRETCH);
            if previous.is_complete() && !previous.did_chore && follows_at_once {
                turn.progress = std::mem::take(&mut previous.progress);
            }
            self.put_aside(previous, record);
        }
        self.turn = Some(turn);
    }

    /// Parks or retires the turn before the one that `next` begins.
    fn put_aside(&mut self, turn: Turn, next: &Record<'_>) {
        if self.provenance.was_a_copy(&turn) {
            return self
                .pairing
                .forget(turn.info.started.offset..next.mark.offset);
        }
        if !turn.would_be_cut_off() || turn.id.is_none() {
            return self.retire(turn, next.mark.at);
        }
        if self.parked.len() == MOST_PARKED {
            let oldest = self.parked.remove(0);
            self.retire(oldest.turn, oldest.since);
        }
        self.parked.push(Parked {
            turn,
            since: next.mark.at,
        });
    }

    /// Books what is left of a turn that will get no more records.
    fn retire(&mut self, turn: Turn, next_began: Option<Time>) {
        let spans = self.last_spans(&turn, next_began);
        self.books.ledger.book_all(spans);
    }

    fn last_spans(&self, turn: &Turn, next_began: Option<Time>) -> Vec<Span> {
        let end = if turn.would_be_cut_off() {
            SpanEnd::CutOff {
                resumed_at: next_began,
            }
        } else {
            SpanEnd::LogStops
        };
        let mut spans = turn.open_spans(Horizon { end, at: None }, self.limits());
        if turn.is_complete() {
            spans.extend(
                turn.progress
                    .repeat()
                    .map(|repeat| turn.ended_repeat_span(repeat)),
            );
        }
        spans
    }

    /// The spans that no record will close: those of parked turns, and a repeat that went on until
    /// the last turn completed.
    pub fn abandoned_spans(&self) -> Vec<Span> {
        let of_parked = self
            .parked
            .iter()
            .flat_map(|parked| self.last_spans(&parked.turn, parked.since));
        let mut spans: Vec<_> = of_parked.collect();
        if let Some(turn) = self.own_turn().filter(|turn| turn.is_complete()) {
            spans.extend(
                turn.progress
                    .repeat()
                    .map(|repeat| turn.ended_repeat_span(repeat)),
            );
        }
        spans
    }

    /// Takes in that the user took turns back. Their waits took place all the same, and a turn that
    /// had died stays one that was cut off.
    pub fn take_back(&mut self) {
        let Some(turn) = &mut self.turn else {
            return;
        };
        if turn.would_be_cut_off() {
            turn.was_taken_back_dead = true;
        } else if turn.is_open() && !turn.is_complete() {
            turn.abort(
                AbortReason::Replaced,
                turn.interrupted_at().or(turn.last_at),
            );
        }
    }
}
