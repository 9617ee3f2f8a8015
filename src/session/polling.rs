//! A run of polls that bring nothing new, which is one wait however many records it has.

use std::time::Duration;

use super::calls::Claims;
use super::ledger::Ledger;
use super::narrow::Stream;
use super::{Awaited, CallWait, Horizon, Narrowed, Part, Span, Stage, StallLimits, Step, Turn};
use crate::contract::Kind;
use crate::model::{Action, Handle, Mark, Outcome, Output};
use crate::util::time::{Time, between};

/// The time since running work last showed progress, while the model only asks after it.
#[derive(Clone, Debug)]
pub struct Polling {
    /// The latest poll that was answered.
    pub latest: Option<Step>,
    /// The call that began the work, with its time, if it showed no progress either.
    silent_origin: Option<(Step, Duration)>,
    /// The first poll.
    first: Option<Mark>,
    quiet_since: Option<Time>,
    /// The time of the polls, and of the model between them.
    length: Duration,
    /// How many calls were answered in it.
    calls: u64,
    /// When the last of those was.
    answered_at: Option<Time>,
}

impl Polling {
    pub(super) fn since(quiet_since: Option<Time>) -> Self {
        Self {
            latest: None,
            silent_origin: None,
            first: None,
            quiet_since,
            length: Duration::ZERO,
            calls: 0,
            answered_at: quiet_since,
        }
    }

    /// The polling that may follow `origin`, which left work running after `span` and printed nothing.
    pub(super) fn after_silent(origin: Step, span: &Span) -> Self {
        Self {
            answered_at: span.until,
            silent_origin: Some((origin, span.length)),
            ..Self::since(span.quiet_since)
        }
    }
}

impl Turn {
    /// Sees to it that the polling goes on, ends or begins, as the first open call demands.
    pub(super) fn align_polling(&mut self, ledger: &mut Ledger) {
        let Some(step) = self.batch.front() else {
            return;
        };
        let (is_poll, sent) = (step.is_poll(), step.sent);
        if !is_poll && !self.is_aside(step) {
            self.leave_polling(ledger);
        }
        let model_time = self.unsettled_length();
        match &mut self.polling {
            Some(polling) if model_time < ledger.limits.of(Kind::Model).duration() => {
                polling.length += model_time;
                self.unsettled.clear();
            }
            _ => self.settle(ledger),
        }
        if is_poll {
            let polling = self
                .polling
                .get_or_insert_with(|| Polling::since(self.accounted_until));
            polling.first.get_or_insert(sent);
        }
    }

    /// Whether a call only passes the time between polls: a sleep, or a look that was taken before.
    pub(super) fn is_aside(&self, step: &Step) -> bool {
        let has_polled = self
            .polling
            .as_ref()
            .is_some_and(|polling| polling.latest.is_some());
        let sleeps =
            step.call.only_waits() && step.call.actions().all(|action| *action == Action::Sleep);
        has_polled && (sleeps || (step.call.only_reads() && self.progress.knows(&step.call)))
    }

    fn unsettled_length(&self) -> Duration {
        self.unsettled.iter().map(|span| span.length).sum()
    }

    /// Charges the time of a poll or an aside that was answered to the polling. What the answer
    /// came late by is a span of its own.
    pub(super) fn add_to_polling(&mut self, step: &Step, output: &Output<'_>, ledger: &mut Ledger) {
        let (from, at) = (self.accounted_until, step.answered_at());
        let gap = between(from, at).unwrap_or_default();
        let mut late = Duration::ZERO;
        let alone = Step {
            task: None,
            ..step.clone()
        };
        let wait = self.call_wait(
            &alone,
            Narrowed::of(&step.call, &[], self.info.detail, Stream::Ended),
        );
        if let Some(holdup) = self.holdup(&wait, gap, Claims::of_answer(&step.call, output)) {
            late = holdup.length;
            let wait = CallWait {
                part: holdup.part,
                calls: 0,
                ..wait
            };
            let until = Horizon::ended(from.map(|from| from + late));
            ledger.book(self.span(Awaited::Call(wait), step.sent, from, until));
        }
        if let Some(polling) = &mut self.polling {
            polling.length += gap - late;
            polling.quiet_since = polling.quiet_since.map(|since| since + late);
            polling.calls += 1;
            polling.answered_at = at;
        }
        self.account_until(at);
    }

    /// Charges the time up to `at` to the polling, with no answer.
    pub(super) fn extend_polling(&mut self, at: Option<Time>) {
        let model_time = self.unsettled_length();
        if let Some(polling) = &mut self.polling {
            polling.length += model_time + between(self.accounted_until, at).unwrap_or_default();
            polling.answered_at = at;
            self.unsettled.clear();
            self.account_until(at);
        }
    }

    /// Charges an open poll or aside that will get no answer to the polling.
    pub(super) fn abandon_poll(&mut self, at: Option<Time>) {
        self.extend_polling(at);
        let step = self.awaited_step().cloned();
        if let Some(polling) = &mut self.polling {
            polling.calls += 1;
            polling.latest = step;
        }
    }

    /// Books the polling, which `poll` has ended. `own` is how long the work says that it ran.
    pub(super) fn close_polling(
        &mut self,
        poll: &Step,
        own: Option<Duration>,
        ledger: &mut Ledger,
    ) {
        let Some(polling) = self.polling.take() else {
            return;
        };
        ledger.book_all(self.polling_spans(
            &polling,
            Some(poll),
            own,
            Horizon::ended(polling.answered_at),
        ));
        let origin = poll.task.as_ref().and_then(|task| task.origin.as_ref());
        if let (Some(origin), Some(own)) = (origin, own) {
            ledger.note_own_time(origin.sent.offset, own);
        }
    }

    /// Books the polling, which the model has turned away from.
    pub(super) fn leave_polling(&mut self, ledger: &mut Ledger) {
        ledger.book_all(self.polling_spans_as_left());
        self.polling = None;
    }

    /// The spans of the polling, if it were over with its last answer.
    pub(super) fn polling_spans_as_left(&self) -> Vec<Span> {
        let Some(polling) = &self.polling else {
            return Vec::new();
        };
        let horizon = Horizon::ended(polling.answered_at);
        self.polling_spans(polling, polling.latest.as_ref(), None, horizon)
    }

    /// The spans of the polling up to the horizon, if that is what the turn waits for.
    pub(super) fn open_polling_spans(
        &self,
        horizon: Horizon,
        limits: StallLimits,
    ) -> Option<Vec<Span>> {
        let mut polling = self.polling.clone()?;
        let poll = self.awaited_step()?;
        // Polls are written as they happen, so even a log that stops shows how long they went on.
        let seen_until = horizon.at.or(self.last_at);
        let rest =
            self.unsettled_length() + between(self.accounted_until, seen_until).unwrap_or_default();
        if self.batch.is_empty() {
            let is_idle = match (&poll.task, &poll.answer) {
                (Some(task), _) => task.idle_polls > 0,
                (None, answer) => answer
                    .as_ref()
                    .is_some_and(|answer| answer.outcome == Outcome::NoNews),
            };
            let may_poll_again = !matches!(
                self.stage,
                Stage::Preparing | Stage::Admitting | Stage::Reviewing
            );
            if !is_idle || !may_poll_again || rest >= limits.of(Kind::Model).duration() {
                return None;
            }
        } else {
            polling.calls += 1;
        }
        polling.length += rest;
        let at = if polling.latest.is_some() {
            seen_until
        } else {
            horizon.at
        };
        Some(self.polling_spans(&polling, Some(poll), None, Horizon { at, ..horizon }))
    }

    /// The spans of `polling`: what held its work up, the call that began it, and the polls.
    fn polling_spans(
        &self,
        polling: &Polling,
        poll: Option<&Step>,
        own: Option<Duration>,
        horizon: Horizon,
    ) -> Vec<Span> {
        let mut spans = Vec::new();
        let mut quiet_since = polling.quiet_since;
        let mut length = polling.length;
        let mut wait = poll.map(|poll| self.polled_wait(polling, poll));
        if let Some((step, origin_length)) = &polling.silent_origin {
            let narrowed = Narrowed::of(&step.call, &[], self.info.detail, Stream::Ended);
            let origin = self.call_wait(step, narrowed);
            let mut origin_length = *origin_length;
            let is_polled =
                poll.is_some_and(|poll| std::sync::Arc::ptr_eq(poll.subject(), &step.call));
            let claims = Claims {
                own,
                ..Claims::default()
            };
            if own.is_some()
                && is_polled
                && let Some(holdup) = self.holdup(&origin, origin_length + length, claims)
            {
                let until = quiet_since.map(|since| since + holdup.length);
                let held = CallWait {
                    part: holdup.part,
                    calls: 0,
                    ..origin.clone()
                };
                spans.push(self.span(
                    Awaited::Call(held),
                    step.sent,
                    quiet_since,
                    Horizon::ended(until),
                ));
                length -= holdup.length.saturating_sub(origin_length);
                origin_length = origin_length.saturating_sub(holdup.length);
                quiet_since = until;
            }
            let answered = Horizon::ended(step.answered_at());
            let mut span = self.span(Awaited::Call(origin), step.sent, quiet_since, answered);
            span.length = origin_length;
            if poll.is_some() {
                span.give_way();
            }
            spans.push(span);
        }
        // Once the work has said how long it ran, whatever else there was is split off.
        if let Some(wait) = wait
            .as_mut()
            .filter(|_| own.is_some() && polling.silent_origin.is_some())
        {
            wait.part = Part::Tool;
        }
        if let Some(wait) = wait {
            let origin = wait
                .step
                .task
                .as_ref()
                .and_then(|task| task.origin.as_ref());
            let began = origin
                .map(|origin| origin.sent)
                .or(polling.first)
                .unwrap_or(wait.step.sent);
            spans.push(Span {
                length,
                ..self.span(Awaited::Call(wait), began, quiet_since, horizon)
            });
        }
        spans
    }

    /// What the work that `poll` asks after waits in.
    fn polled_wait(&self, polling: &Polling, poll: &Step) -> CallWait {
        let subject = poll.subject();
        let finished = poll.task.as_ref().map_or(&[][..], |task| &task.finished);
        let is_process = |step: &Step| {
            step.task.as_ref().is_some_and(|task| {
                task.origin.is_some()
                    && matches!(task.handle, Handle::Process(_))
                    && !subject.actions().any(|action| *action == Action::RunAgent)
            })
        };
        let narrowed = if is_process(poll) {
            Narrowed::to_running_command(subject, finished)
        } else {
            Narrowed::of(subject, finished, self.info.detail, Stream::Ended)
        };
        let mut wait = self.call_wait(poll, narrowed);
        wait.first_poll = polling.first.or(Some(poll.sent));
        wait.calls = polling.calls;
        wait.part = match wait.narrowed {
            // A command that has started is past any approval.
            _ if wait.polls_a_process() => Part::Tool,
            Narrowed::Finished(_) => Part::AfterTool,
            _ => self.open_part(wait.invocation()),
        };
        wait
    }
}
