//! How an output, or the end of a tool, moves a turn on.

use std::time::Duration;

use super::advance::Books;
use super::ledger::Ledger;
use super::polling::Polling;
use super::progress::Attempt;
use super::running::MOST_FINISHED;
use super::tally::Took;
use super::{Answer, Horizon, Part, Span, Stage, Step, Turn};
use crate::model::{Detail, Finished, Handle, Mark, Outcome, Output, Printed};
use crate::util::time::between;

/// How many answered steps are kept to show.
const RECENT: usize = 12;

impl Turn {
    pub(super) fn on_output(&mut self, output: &Output<'_>, mark: Mark, books: &mut Books) {
        if self.stage == Stage::Calling && self.info.detail == Detail::Times {
            // Where calls are written at once, a count of tokens stands between a call and its output.
            self.info.has_true_durations = self.stream_ended;
        }
        let is_it = |step: &Step| {
            step.answer.is_none() && (step.call.id == output.call_id || output.call_id.is_empty())
        };
        let Some(index) = self.batch.iter().position(is_it) else {
            // Its call was lost, or lies before the first record that was read.
            if self.batch.is_empty() && (self.steps > 0 || self.info.start_unseen) {
                self.move_on(Stage::Requested, mark, &mut books.ledger);
            }
            return;
        };
        let was_interrupted = self.is_interrupted();
        self.batch[index].answer = Some(Answer {
            at: mark.at,
            outcome: output.outcome.clone(),
        });
        if output.outcome == Outcome::Aborted || was_interrupted {
            self.stage = Stage::Answering;
            self.stream_ended = true;
            return;
        }

        // An answer out of call order shows that this call, too, was being waited for.
        if index > 0 {
            self.batch.make_contiguous()[..=index].rotate_right(1);
            self.align_polling(&mut books.ledger);
        }
        let Some(mut step) = self.batch.pop_front() else {
            return;
        };
        if step.is_poll() {
            self.on_poll_answered(&mut step, output, books);
        } else if self.polling.is_some() {
            self.on_aside_answered(&step, output, &mut books.ledger);
        } else {
            self.on_work_answered(&step, output, books);
        }

        self.steps += 1;
        self.stream_ended = true;
        if self.recent.len() == RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back(step);
        self.enter(
            if self.batch.is_empty() {
                Stage::Requested
            } else {
                Stage::Answering
            },
            mark,
        );
        self.align_polling(&mut books.ledger);
    }

    /// The answer to `step` as a try of the call that began its work.
    fn attempt<'a>(&self, step: &'a Step, output: &'a Output<'_>) -> Attempt<'a> {
        let origin = step.task.as_ref().and_then(|task| task.origin.as_ref());
        let finished = step
            .task
            .as_ref()
            .map_or(&self.finished, |task| &task.finished);
        Attempt {
            call: step.subject(),
            sent: origin.map_or(step.sent, |origin| origin.sent),
            answered_at: step.answered_at(),
            outcome: &output.outcome,
            printed: output.printed,
            has_nested_failure: step.subject().is_cell()
                && finished.iter().any(|end| end.has_failed),
        }
    }

    fn on_work_answered(&mut self, step: &Step, output: &Output<'_>, books: &mut Books) {
        let mut spans = self.call_spans(step, Some(output), Horizon::ended(step.answered_at()));
        self.account_until(step.answered_at());
        self.progress.note_step(&self.attempt(step, output));
        self.tally.note_answer(&step.call, &output.outcome);

        match books.running.note_answer(step, output, &self.finished) {
            Some(task) => {
                let is_in_the_tool =
                    |span: &mut Span| span.call().is_some_and(|wait| wait.calls > 0);
                if task.last_output.is_none()
                    && let Some(span) = spans.pop_if(is_in_the_tool)
                {
                    self.polling = Some(Polling::after_silent(step.clone(), &span));
                }
            }
            None => {
                let is_approval = |span: &&Span| {
                    span.call()
                        .is_some_and(|wait| matches!(wait.part, Part::Approval { .. }))
                };
                let charged = spans
                    .iter()
                    .filter(|span| !is_approval(span))
                    .map(|span| span.length)
                    .sum();
                let own = output
                    .wall
                    .filter(|_| !step.call.is_cell())
                    .unwrap_or_default()
                    .max(charged);
                self.tally.note_end(
                    &step.call,
                    output,
                    Took {
                        elapsed: step.elapsed().unwrap_or_default(),
                        own,
                    },
                );
            }
        }
        books.ledger.book_all(spans);
    }

    fn on_aside_answered(&mut self, step: &Step, output: &Output<'_>, ledger: &mut Ledger) {
        self.add_to_polling(step, output, ledger);
        if self.progress.note_aside(&self.attempt(step, output)) {
            self.leave_polling(ledger);
        }
    }

    fn on_poll_answered(&mut self, step: &mut Step, output: &Output<'_>, books: &mut Books) {
        let ledger = &mut books.ledger;
        self.add_to_polling(step, output, ledger);
        let task = step
            .task
            .as_ref()
            .and_then(|task| books.running.note_poll(&task.handle, output));
        if task.is_none() && output.outcome != Outcome::NoNews {
            return self.on_polled_work_ended(step, output, ledger);
        }

        let origin = step.task.as_ref().and_then(|task| task.origin.as_ref());
        self.progress
            .note_poll(step.sent, origin.map(|origin| origin.sent));
        if !step.call.sends_input() {
            self.tally
                .note_poll(step.elapsed().unwrap_or(Duration::MAX));
        }
        let has_output = task.as_ref().is_some_and(|task| task.idle_polls == 0);
        if has_output || self.sends_new_input(step, output) {
            self.progress.note_news_in_round();
            self.close_polling(step, None, ledger);
        }
        step.task = task;
        let polling = self
            .polling
            .get_or_insert_with(|| Polling::since(step.answered_at()));
        polling.latest = Some(step.clone());
    }

    /// Whether a poll typed something into its command that it had not typed before.
    fn sends_new_input(&mut self, step: &Step, output: &Output<'_>) -> bool {
        step.call.sends_input()
            && self.progress.note_input(&Attempt {
                call: &step.call,
                sent: step.sent,
                ..self.attempt(step, output)
            })
    }

    fn on_polled_work_ended(&mut self, step: &Step, output: &Output<'_>, ledger: &mut Ledger) {
        let attempt = self.attempt(step, output);
        let is_a_cell = step
            .task
            .as_ref()
            .is_some_and(|task| matches!(task.handle, Handle::Cell(_)));
        let own = output.nested_time_of(attempt.call).filter(|_| is_a_cell);
        self.close_polling(step, own, ledger);
        self.progress.note_step(&attempt);
        let elapsed = between(attempt.sent.at, attempt.answered_at).unwrap_or_default();
        self.tally.note_end(
            attempt.call,
            output,
            Took {
                elapsed,
                own: own.unwrap_or(elapsed),
            },
        );
    }

    pub(super) fn on_finished(
        &mut self,
        finished: &Finished,
        printed: Printed<'_>,
        mark: Mark,
        books: &mut Books,
    ) {
        if !self.is_interrupted()
            && let Some(step) = self.awaited_step().cloned()
            && step.subject().is_cell()
            && step
                .task
                .as_ref()
                .is_none_or(|task| matches!(task.handle, Handle::Cell(_)))
        {
            self.on_nested_end(&step, finished, printed, mark, &mut books.ledger);
        }
        if self.finished.len() < MOST_FINISHED {
            self.finished.push(finished.clone());
        }
        self.tool_ended_at = mark.at;

        // The polls hold their tasks as they were, and those may just have changed.
        let latest = self
            .polling
            .as_mut()
            .and_then(|polling| polling.latest.as_mut());
        for task in self
            .batch
            .iter_mut()
            .chain(latest)
            .filter_map(|step| step.task.as_mut())
        {
            if let Some(current) = books.running.get(&task.handle) {
                *task = current.clone();
            }
        }
    }

    /// Takes in the end of a tool while a cell is awaited, be it open or polled by `step`.
    fn on_nested_end(
        &mut self,
        step: &Step,
        finished: &Finished,
        printed: Printed<'_>,
        mark: Mark,
        ledger: &mut Ledger,
    ) {
        let is_new = self.progress.note_nested(finished, printed, mark);
        let is_sole = step.subject().sole_invocation().is_some();
        if self.polling.is_none() {
            if is_new && !is_sole {
                self.close_nested(finished, mark.at, ledger);
            }
        } else if is_new || is_sole {
            self.extend_polling(mark.at);
            self.close_polling(step, finished.duration.filter(|_| is_sole), ledger);
            let mut polling = Polling::since(mark.at);
            polling.latest = Some(step.clone());
            self.polling = Some(polling);
        }
    }
}
