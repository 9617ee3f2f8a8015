//! Cutting a turn's time into spans, and charging each to what was waited for.
//!
//! One description serves a span that is open and a span that a record closes, so that a wait
//! reads the same while it lasts and afterwards. `calls` and `polling` describe those waits.

use std::time::Duration;

use super::ledger::Ledger;
use super::progress::{Repeat, Repeated};
use super::{
    Awaited, CompactionSign, ModelCue, ModelWait, Span, SpanEnd, Stage, StallLimits, Turn,
};
use crate::contract::Kind;
use crate::model::{Mark, Phase};
use crate::util::time::{Time, between};

/// Agents compact at 90% of the context window, and the outputs since the last count add to it.
const NEARLY_FULL_PERCENT: u64 = 85;
/// Two records within this time were written for the same event.
pub(super) const AT_ONCE: Duration = Duration::from_secs(1);
/// How many waits for the model are held back until a record tells what they were for.
const MOST_UNSETTLED: usize = 32;

/// Up to when, and how, open spans are looked at.
#[derive(Clone, Copy, Debug)]
pub struct Horizon {
    pub end: SpanEnd,
    /// `None` where the log does not say how long the wait went on.
    pub at: Option<Time>,
}

impl Horizon {
    /// The view of a log that nothing writes any more.
    pub const LOG_STOPS: Self = Self {
        end: SpanEnd::LogStops,
        at: None,
    };

    pub fn live(now: Time) -> Self {
        Self {
            end: SpanEnd::Live,
            at: Some(now),
        }
    }

    pub(super) fn ended(at: Option<Time>) -> Self {
        Self {
            end: SpanEnd::Ended,
            at,
        }
    }
}

impl Turn {
    /// The spans that are not booked yet. Unless the turn is complete, the last is what holds it
    /// up. An interrupt overrules `horizon`.
    pub fn open_spans(&self, horizon: Horizon, limits: StallLimits) -> Vec<Span> {
        if self.is_complete() {
            let mut spans = self.unsettled.clone();
            spans.extend(self.polling_spans_as_left());
            return spans;
        }
        let horizon = if self.is_interrupted() {
            Horizon {
                end: SpanEnd::Interrupted,
                at: self.interrupted_at(),
            }
        } else {
            horizon
        };
        let mut spans = self.queued_spans(horizon);
        spans.extend(self.current_spans(horizon, limits));
        let Some(repeat) = self.progress.repeat() else {
            return spans;
        };
        let Some(current) = spans.last_mut() else {
            return spans;
        };
        if self.has_moved_on_from(&repeat) || current.has_stalled(limits) {
            spans.insert(0, self.ended_repeat_span(repeat));
            return spans;
        }
        // Tries are written as they happen, so even a log that stops shows how long they went on.
        let at = horizon.at.or(self.last_at);
        let repeat = self.repeat_span(repeat, Horizon { at, ..horizon });
        if horizon.end == SpanEnd::Live || repeat.kind() == Kind::Loop || repeat.has_stalled(limits)
        {
            current.give_way();
            spans.push(repeat);
        }
        spans
    }

    fn current_spans(&self, horizon: Horizon, limits: StallLimits) -> Vec<Span> {
        if let Some(spans) = self.open_polling_spans(horizon, limits) {
            return spans;
        }
        let mut spans = self.polling_spans_as_left();
        for span in &mut spans {
            span.give_way();
        }
        spans.extend(self.unsettled.iter().cloned());
        match self.batch.front() {
            Some(step) => spans.extend(self.call_spans(step, None, horizon)),
            None => {
                let of_stage = || self.stage_span(self.awaited_by_stage(horizon), horizon);
                spans.push(self.leftover_span(horizon).unwrap_or_else(of_stage));
            }
        }
        spans
    }

    /// Whether the turn is now at something that is no part of what it has been repeating.
    fn has_moved_on_from(&self, repeat: &Repeat) -> bool {
        let is_of_steps = matches!(repeat.what, Repeated::Call { .. });
        match self.awaited_step() {
            Some(step) if step.is_poll() && repeat.has_pauses => is_of_steps,
            Some(step) if self.progress.knows(step.subject()) => false,
            Some(step) => is_of_steps || !(step.is_poll() || step.call.only_reads()),
            None => is_of_steps && self.has_answered(),
        }
    }

    pub(super) fn repeat_span(&self, repeat: Repeat, horizon: Horizon) -> Span {
        let began = repeat.first;
        let span = self.span(Awaited::Repeat(repeat), began, began.at, horizon);
        Span {
            length: Duration::ZERO,
            ..span
        }
    }

    /// The span of a repeat that has come to its end with its latest try.
    pub(super) fn ended_repeat_span(&self, repeat: Repeat) -> Span {
        let horizon = Horizon::ended(repeat.last_at);
        self.repeat_span(repeat, horizon)
    }

    /// A span that is charged the time from `from` to the horizon.
    pub(super) fn span(
        &self,
        awaited: Awaited,
        began: Mark,
        from: Option<Time>,
        horizon: Horizon,
    ) -> Span {
        Span {
            awaited,
            began,
            quiet_since: from,
            until: horizon.at,
            end: horizon.end,
            length: between(from, horizon.at.or(self.last_at)).unwrap_or_default(),
            turn: self.info,
            settings: self.settings.clone(),
        }
    }

    /// The span of the time that is not accounted for, where no call is open.
    pub(super) fn stage_span(&self, awaited: Awaited, horizon: Horizon) -> Span {
        let can_stall = !matches!(awaited, Awaited::UserCommand);
        let began = Mark {
            at: self.accounted_until,
            ..self.stage_began
        };
        let mut span = self.span(awaited, began, self.accounted_until, horizon);
        if !can_stall {
            span.quiet_since = None;
        }
        span
    }

    /// Whether the last item is the model's final answer.
    fn has_answered(&self) -> bool {
        matches!(
            self.stage,
            Stage::Said {
                phase: None | Some(Phase::FinalAnswer | Phase::Closing),
                ..
            }
        )
    }

    /// What the turn waits for with no call open, as far as the records before the wait show.
    pub(super) fn awaited_by_stage(&self, horizon: Horizon) -> Awaited {
        let is_marked = self.info.is_marked();
        match self.stage {
            Stage::Reviewing => Awaited::Review,
            Stage::Preparing if self.did_chore && !self.has_reply => Awaited::UserCommand,
            Stage::Preparing if is_marked && self.counts > 0 => {
                Awaited::Compaction(CompactionSign::EarlyRequest)
            }
            Stage::Preparing if is_marked => Awaited::Startup,
            Stage::Admitting if is_marked => Awaited::PromptHook,
            Stage::Said { .. }
                if is_marked && self.has_answered() && (self.stream_ended || self.counts > 0) =>
            {
                Awaited::StopHook {
                    has_second_count: self.has_second_count(horizon),
                }
            }
            // There a request counts its tokens when its stream begins, and again when it ends.
            _ if !self.info.has_true_durations && self.counts >= 2 => Awaited::UnwrittenCall,
            Stage::Requested if self.info.has_true_durations => match self.nearly_full_context() {
                Some(tokens) => Awaited::Compaction(CompactionSign::ContextFull(tokens)),
                None => self.awaited_model(horizon),
            },
            _ => self.awaited_model(horizon),
        }
    }

    pub(super) fn awaited_model(&self, horizon: Horizon) -> Awaited {
        let after = match self.stage {
            Stage::Said { .. } | Stage::Thinking | Stage::Calling => ModelCue::OwnWords,
            _ if self.steps == 0 => ModelCue::Prompt,
            _ => ModelCue::Outputs,
        };
        Awaited::Model(ModelWait {
            after,
            tokens: self.usage.and_then(|usage| usage.tokens),
            has_second_count: self.has_second_count(horizon),
        })
    }

    /// The size of the context, if the next request will compact it.
    fn nearly_full_context(&self) -> Option<u64> {
        let usage = self.usage?;
        let threshold = usage.context_window? / 100 * NEARLY_FULL_PERCENT;
        usage.tokens.filter(|tokens| *tokens >= threshold)
    }

    /// Whether tokens were counted twice in this stage. An interrupt counts them too.
    fn has_second_count(&self, horizon: Horizon) -> bool {
        let is_the_interrupts = horizon.end == SpanEnd::Interrupted
            && between(self.last_count_at, horizon.at) < Some(AT_ONCE);
        self.info.is_marked() && self.counts > 1 + u64::from(is_the_interrupts)
    }

    /// Books all time up to `at`, where what the turn waited for has come or no longer matters.
    pub(super) fn close_all(&mut self, at: Option<Time>, ledger: &mut Ledger) {
        self.leave_batch(at, ledger);
        self.leave_polling(ledger);
        self.settle(ledger);
        let horizon = Horizon::ended(at);
        ledger.book(self.stage_span(self.awaited_by_stage(horizon), horizon));
        self.account_until(at);
    }

    /// Closes the wait that a piece of the model's reply has ended.
    pub(super) fn close_by_reply(&mut self, at: Option<Time>, ledger: &mut Ledger) {
        if self.unsettled.len() == MOST_UNSETTLED {
            self.leave_polling(ledger);
            self.settle(ledger);
        }
        let horizon = Horizon::ended(at);
        self.unsettled
            .push(self.stage_span(self.awaited_model(horizon), horizon));
        self.account_until(at);
    }

    /// Closes the wait that a compaction has ended. Its summary reads like a reply just before it.
    pub(super) fn close_by_compaction(&mut self, at: Option<Time>, ledger: &mut Ledger) {
        self.leave_batch(at, ledger);
        let compaction = Awaited::Compaction(CompactionSign::Written);
        if between(self.accounted_until, at) <= Some(AT_ONCE) {
            for span in &mut self.unsettled {
                span.awaited = compaction.clone();
            }
        }
        self.settle(ledger);
        ledger.book(self.stage_span(compaction, Horizon::ended(at)));
        self.account_until(at);
    }

    /// Books the waits for the model that were held back.
    pub(super) fn settle(&mut self, ledger: &mut Ledger) {
        ledger.book_all(self.unsettled.drain(..));
    }

    pub(super) fn account_until(&mut self, at: Option<Time>) {
        self.accounted_until = at.or(self.accounted_until);
    }
}

impl Span {
    fn has_stalled(&self, limits: StallLimits) -> bool {
        self.quiet_for() >= Some(limits.of(self.kind()).duration())
    }

    /// Makes this a span that only holds time, as another one names the wait.
    pub(super) fn give_way(&mut self) {
        self.quiet_since = None;
        if matches!(self.end, SpanEnd::CutOff { .. }) {
            self.end = SpanEnd::LogStops;
        }
    }
}
