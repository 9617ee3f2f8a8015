//! How each record moves a turn on.

use std::sync::Arc;
use std::time::Duration;

use super::account::AT_ONCE;
use super::ledger::Ledger;
use super::progress::{Progress, Repeat, Repeated, identity};
use super::running::Running;
use super::{Ending, Horizon, Part, Sleep, Stage, Step, Turn};
use crate::model::{
    AbortReason, Approver, Body, Call, Detail, Mark, Phase, Record, Review, Usage, UserItem,
};
use crate::util::time::{Time, between};

/// How many open calls of one response are kept. Only the first is the suspect.
const LARGEST_BATCH: usize = 64;
/// A turn whose own clock is this far behind its records was not merely slow to write them.
const LEAST_SLEEP: Duration = Duration::from_secs(60);

/// What the turns of a session share.
#[derive(Debug)]
pub(super) struct Books {
    pub running: Running,
    pub ledger: Ledger,
}

impl Turn {
    pub(super) fn apply(&mut self, record: &Record<'_>, books: &mut Books) {
        if !self.is_open() {
            // An agent may say that it exits before it says when it was interrupted.
            if let (Some(Ending::Aborted { at: None, .. }), Body::TurnAborted { reason, .. }) =
                (&self.ending, &record.body)
            {
                self.abort(*reason, record.mark.at);
            }
            return;
        }
        let repeat = if self.progress.is_repeating() {
            self.progress.repeat()
        } else {
            None
        };
        let was_over = self.ends_unmarked();
        self.advance(record, books);
        if let Some(repeat) = repeat.filter(|_| !self.progress.is_repeating()) {
            self.book_ended_repeat(repeat, record, &mut books.ledger);
        }
        // What follows the answer of a turn without markers belongs to the user's time, or to the next turn.
        let is_over =
            was_over && self.ends_unmarked() && !matches!(record.body, Body::Message { .. });
        let awaits_a_prompt =
            !self.info.is_marked() && matches!(record.body, Body::UserItem(_) | Body::Settings(_));
        if !is_over && !awaits_a_prompt && self.ending.is_none() {
            self.last_at = record.mark.at.or(self.last_at);
        }
    }

    /// Takes in that its writer records at least this much.
    pub(super) fn raise_detail(&mut self, detail: Detail) {
        self.info.detail = self.info.detail.max(detail);
        self.info.has_true_durations |= self.info.is_marked();
    }

    fn book_ended_repeat(&self, mut repeat: Repeat, record: &Record<'_>, ledger: &mut Ledger) {
        // Tries that came good with nothing changed were asking after something.
        if let (Repeated::Call { call, .. }, Body::Output(output)) = (&repeat.what, &record.body) {
            let identity = identity::of_call;
            let is_the_same = self
                .recent
                .back()
                .is_some_and(|step| identity(&step.call) == identity(call));
            repeat.has_pauses |= is_the_same && !output.outcome.is_failure();
        }
        ledger.book(self.ended_repeat_span(repeat));
    }

    fn advance(&mut self, record: &Record<'_>, books: &mut Books) {
        let mark = record.mark;
        let ledger = &mut books.ledger;
        match &record.body {
            Body::TurnStarted { id } => {
                self.id.clone_from(id);
                self.raise_detail(record.detail);
            }
            // Without markers, new settings after the answer are a compaction's or the next turn's.
            Body::Settings(_) if self.ends_unmarked() => self.complete(None, self.last_at, ledger),
            // A compaction's own summary reads like an answer, but its record follows at once.
            Body::Compacted
                if self.ends_unmarked() && between(self.last_at, mark.at) > Some(AT_ONCE) =>
            {
                self.complete(None, self.last_at, ledger);
            }
            Body::Settings(settings) => {
                self.settings = settings.clone();
                if self.stage == Stage::Preparing {
                    self.move_on(Stage::Admitting, mark, ledger);
                } else if !self.info.is_marked() {
                    self.counts = 0;
                }
            }
            Body::ReviewStarted => self.move_on(Stage::Reviewing, mark, ledger),
            Body::ReviewEnded { has_result } => {
                self.move_on(Stage::Requested, mark, ledger);
                self.did_chore = *has_result;
                if !self.info.is_marked() && *has_result {
                    self.complete(None, mark.at, ledger);
                }
            }
            Body::TurnCompleted {
                id,
                message,
                error,
                awake,
            } => {
                if self.id.is_none() {
                    self.id = id.as_deref().map(str::to_owned);
                }
                if error.is_some() {
                    self.error.clone_from(error);
                }
                self.note_awake(*awake, mark.at, ledger);
                self.complete(message.as_deref(), mark.at, ledger);
            }
            Body::TurnAborted { reason, awake } => {
                self.note_awake(*awake, mark.at, ledger);
                self.abort(*reason, mark.at);
            }
            Body::Error(failure) => self.error = Some(failure.clone()),
            Body::Usage(usage) => self.on_usage(*usage, mark, ledger),
            Body::StreamEnded => self.on_stream_end(mark, ledger),
            Body::Finished(finished, printed) => self.on_finished(finished, *printed, mark, books),
            // A review's parent is sent copies of some of the child's records.
            _ if self.stage == Stage::Reviewing => {}
            Body::ApprovalReview(review) => self.on_approval_review(*review, mark, ledger),
            Body::Prompt => self.on_prompt(mark, ledger),
            Body::UserItem(item) => self.on_user_item(*item, mark, ledger),
            Body::Thought | Body::Search if self.stage == Stage::Calling => {
                self.on_more_of_the_response(mark, ledger)
            }
            Body::Thought => self.on_reply(Stage::Thinking, mark, ledger),
            Body::Search => {
                self.on_reply(Stage::Thinking, mark, ledger);
                self.leave_polling(ledger);
                self.progress.note_news();
            }
            Body::Message { phase, is_empty } => self.on_message(*phase, *is_empty, mark, ledger),
            Body::Call(call) => self.on_call(call, mark, books),
            Body::Output(output) => self.on_output(output, mark, books),
            Body::Compacted => {
                self.close_by_compaction(mark.at, ledger);
                self.did_chore |= !self.is_prompted && self.steps == 0;
                self.progress.begin_round(Repeated::Compaction, mark);
                self.has_reply = true;
                self.begin_response(Stage::Requested, mark);
            }
            Body::ResponseGoesOn if self.stage == Stage::Answering && !self.is_interrupted() => {
                self.stage = Stage::Calling
            }
            Body::Retry => {
                self.retries += 1;
                if matches!(self.stage, Stage::Said { .. }) {
                    self.stage = Stage::Thinking;
                }
            }
            Body::Header(_)
            | Body::RolledBack
            | Body::Running(_)
            | Body::ResponseGoesOn
            | Body::WorkEnded(_)
            | Body::Presence(_)
            | Body::Title(_)
            | Body::Other => {}
        }
    }

    fn complete(&mut self, message: Option<&str>, at: Option<Time>, ledger: &mut Ledger) {
        self.close_all(at, ledger);
        self.progress.note_turn_end(message, at);
        self.last_at = at.or(self.last_at);
        let message = message
            .filter(|message| !message.is_empty())
            .map(str::to_owned);
        self.ending = Some(Ending::Completed { message });
    }

    /// Ends the turn and leaves it as it stands, so that its open spans show what it waited for.
    pub(super) fn abort(&mut self, reason: AbortReason, at: Option<Time>) {
        self.last_at = at.or(self.last_at);
        self.ending = Some(Ending::Aborted { reason, at });
    }

    /// Holds the turn's own clock, which stops while the machine sleeps, against its records.
    fn note_awake(&mut self, awake: Option<Duration>, at: Option<Time>, ledger: &mut Ledger) {
        let (Some(awake), Some(whole)) = (awake, between(self.info.started.at, at)) else {
            return;
        };
        let asleep = whole.saturating_sub(awake);
        if asleep < LEAST_SLEEP {
            return;
        }
        let sleep = Sleep { asleep, awake };
        self.info.sleep = Some(sleep);
        for span in &mut self.unsettled {
            span.turn.sleep = Some(sleep);
        }
        ledger.note_sleep(self.info.number, sleep);
    }

    pub(super) fn enter(&mut self, stage: Stage, mark: Mark) {
        self.stage = stage;
        self.stage_began = mark;
        self.counts = 0;
        self.last_count_at = None;
    }

    /// Books all time so far, and goes on to another stage.
    pub(super) fn move_on(&mut self, stage: Stage, mark: Mark, ledger: &mut Ledger) {
        self.close_all(mark.at, ledger);
        self.enter(stage, mark);
    }

    fn on_usage(&mut self, usage: Usage, mark: Mark, ledger: &mut Ledger) {
        self.close_last_words(mark, ledger);
        self.counts += 1;
        self.last_count_at = mark.at;
        self.stream_ended |= self.stage == Stage::Calling;
        let tokens = usage.tokens.unwrap_or(0);
        self.progress.note_tokens(tokens);
        if std::mem::take(&mut self.is_poll_request) {
            self.tally.polling_tokens = self.tally.polling_tokens.saturating_add(tokens);
        }
        self.usage = Some(usage);
    }

    fn on_stream_end(&mut self, mark: Mark, ledger: &mut Ledger) {
        self.close_last_words(mark, ledger);
        let was_slow = between(self.accounted_until, mark.at) > Some(AT_ONCE);
        if self.stage == Stage::Calling && !self.stream_ended && was_slow {
            self.close_part(Part::Stream, mark.at, ledger);
        }
        self.stream_ended = true;
    }

    /// Charges the time from a message to the first sign of the stream's end to the model.
    fn close_last_words(&mut self, mark: Mark, ledger: &mut Ledger) {
        let is_first_sign = self.counts == 0 && !self.stream_ended;
        if matches!(self.stage, Stage::Said { .. }) && is_first_sign && self.info.is_marked() {
            self.close_by_reply(mark.at, ledger);
        }
    }

    fn on_approval_review(&mut self, review: Review, mark: Mark, ledger: &mut Ledger) {
        if review == Review::Decided {
            self.close_part(
                Part::Approval {
                    by: Approver::Model,
                    own: None,
                },
                mark.at,
                ledger,
            );
        }
        self.approval_review = Some(review);
    }

    fn on_prompt(&mut self, mark: Mark, ledger: &mut Ledger) {
        self.is_prompted = true;
        self.progress = Progress::default();
        self.move_on(Stage::Requested, mark, ledger);
    }

    fn on_user_item(&mut self, item: UserItem<'_>, mark: Mark, ledger: &mut Ledger) {
        let is_marked = self.info.is_marked();
        match (item, self.stage) {
            (UserItem::Shell, _) => self.did_chore |= !self.is_prompted,
            (UserItem::Text(_), _) if self.info.detail == Detail::Items => {
                self.on_prompt(mark, ledger)
            }
            (UserItem::Text(_), Stage::Admitting) => self.move_on(Stage::Requested, mark, ledger),
            // Unless a prompt's own record follows, only a Stop hook speaks after the answer.
            (UserItem::Text(message), Stage::Said { .. }) if is_marked => {
                self.move_on(Stage::Requested, mark, ledger);
                self.progress.note_hook_prompt(message.digest(), mark);
            }
            _ => {}
        }
    }

    fn on_message(
        &mut self,
        phase: Option<Phase>,
        is_empty: bool,
        mark: Mark,
        ledger: &mut Ledger,
    ) {
        if self.stage == Stage::Calling && !self.stream_ended && self.info.detail > Detail::Items {
            return self.on_more_of_the_response(mark, ledger);
        }
        self.on_reply(Stage::Said { phase, is_empty }, mark, ledger);
        if matches!(phase, Some(Phase::FinalAnswer | Phase::Closing)) {
            self.leave_polling(ledger);
        }
    }

    /// Takes in a piece of a response that begins it, or comes before its first call.
    fn on_reply(&mut self, stage: Stage, mark: Mark, ledger: &mut Ledger) {
        let is_self_started = !self.is_prompted && !self.info.start_unseen && self.info.is_marked();
        if is_self_started && !self.has_reply && self.stage != Stage::Preparing {
            self.progress.begin_round(Repeated::Turn, self.info.started);
        }
        self.has_reply = true;
        self.leave_batch(mark.at, ledger);
        self.close_by_reply(mark.at, ledger);
        self.begin_response(stage, mark);
    }

    fn begin_response(&mut self, stage: Stage, mark: Mark) {
        self.retries = 0;
        self.finished.clear();
        self.tool_ended_at = None;
        self.approval_review = None;
        self.stream_ended = false;
        self.error = None;
        self.enter(stage, mark);
    }

    /// Takes in a piece of a response that comes after its first call. The model was still writing.
    fn on_more_of_the_response(&mut self, mark: Mark, ledger: &mut Ledger) {
        if self.polling.is_none() && !self.stream_ended {
            let horizon = Horizon::ended(mark.at);
            ledger.book(self.stage_span(self.awaited_model(horizon), horizon));
            self.account_until(mark.at);
        }
    }

    fn on_call(&mut self, call: &Arc<Call>, mark: Mark, books: &mut Books) {
        if self.stage == Stage::Calling {
            self.on_more_of_the_response(mark, &mut books.ledger);
        } else {
            self.on_reply(Stage::Calling, mark, &mut books.ledger);
        }
        let mut step = Step::new(call.clone(), mark);
        if call.only_waits() {
            step.task = books.running.polled_by(call);
        }
        if self.batch.len() == LARGEST_BATCH {
            return;
        }
        self.batch.push_back(step);
        if self.batch.len() == 1 {
            self.is_poll_request = self.batch[0].task.is_some();
            self.align_polling(&mut books.ledger);
        }
    }
}
