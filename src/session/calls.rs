//! Where the time of a call went: to the tool, or to what came before or after it.

use std::time::Duration;

use super::account::AT_ONCE;
use super::ledger::Ledger;
use super::narrow::{self, Stream};
use super::{Awaited, CallWait, Horizon, Narrowed, Part, Span, Step, Turn};
use crate::model::{
    Action, ApprovalPolicy, Approver, Busy, Call, Detail, Finished, Handle, Invocation, Mark,
    Order, Outcome, Output, Review, Sandbox,
};
use crate::util::time::{Time, between};

/// A call that outlasts its tool by less than this was not held up: a sandbox takes some seconds.
const LEAST_DELAY: Duration = Duration::from_secs(60);

/// What the records say of how long a call should have taken.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Claims {
    /// How long the tool says that it ran.
    pub own: Option<Duration>,
    /// The time after which the agent answers in any case.
    pub limit: Option<Duration>,
    /// Whether a person was asked for an approval, and said no.
    pub was_declined: bool,
}

/// The part of a call's time that did not go to its tool.
#[derive(Clone, Copy, Debug)]
pub(super) struct Holdup {
    pub part: Part,
    pub length: Duration,
}

impl Claims {
    /// What `output` and the arguments of `call` say.
    pub(super) fn of_answer(call: &Call, output: &Output<'_>) -> Self {
        let limit = call.sole_invocation().and_then(Invocation::answered_within);
        let (own, limit) = match (&call.cell, &output.outcome) {
            (None, _) => (output.wall, limit),
            // A cell's own wall time includes whatever held its tools up.
            (Some(cell), Outcome::Running(Handle::Cell(_))) => (None, cell.yields_after),
            (Some(_), _) => (output.nested_time_of(call), limit),
        };
        Self {
            own,
            limit,
            was_declined: output.was_declined,
        }
    }
}

impl Turn {
    /// The spans of the time since the last one, all of which `step` was open for. `output` is its
    /// answer, if that closes them.
    pub(super) fn call_spans(
        &self,
        step: &Step,
        output: Option<&Output<'_>>,
        horizon: Horizon,
    ) -> Vec<Span> {
        let stream = if self.stream_ended {
            Stream::Ended
        } else {
            Stream::Open
        };
        let narrowed = Narrowed::of(&step.call, &self.finished, self.info.detail, stream);
        let from = self.accounted_until;
        let wait = self.call_wait(step, narrowed);
        let mut claims = output.map(|output| Claims::of_answer(&step.call, output));

        let mut spans = Vec::new();
        if matches!(wait.narrowed, Narrowed::Finished(_)) {
            // A tool that ran beside this one can have kept it waiting, so the longest counts.
            let longest = self.finished.iter().filter_map(|end| end.duration).max();
            let claims = claims.get_or_insert_default();
            claims.own = claims.own.max(longest);
            let ended_at = self
                .tool_ended_at
                .max(from)
                .min(horizon.at.or(self.last_at).max(from));
            self.split_off_holdup(&wait, *claims, Horizon::ended(ended_at), &mut spans);

            // An output proves that the stream has ended. Only some versions would have said so.
            let has_ended = self.stream_ended || (output.is_some() && !self.marks_stream_ends());
            let part = if has_ended {
                Part::AfterTool
            } else {
                Part::Stream
            };
            let after = Awaited::Call(CallWait {
                part,
                calls: 0,
                ..wait
            });
            spans.push(self.span(
                after,
                Mark {
                    at: ended_at,
                    ..step.sent
                },
                ended_at,
                horizon,
            ));
        } else if let Some(claims) = claims {
            self.split_off_holdup(&wait, claims, horizon, &mut spans);
        } else {
            let part = self.open_part(wait.invocation());
            spans.push(self.span(
                Awaited::Call(CallWait { part, ..wait }),
                step.sent,
                from,
                horizon,
            ));
        }
        spans
    }

    fn marks_stream_ends(&self) -> bool {
        self.info.detail == Detail::ToolEnds
    }

    /// A wait in the tool of `step`, which accounts for that one call.
    pub(super) fn call_wait(&self, step: &Step, narrowed: Narrowed) -> CallWait {
        CallWait {
            step: step.clone(),
            part: Part::Tool,
            narrowed,
            first_poll: None,
            is_confirmed: false,
            calls: 1,
            queued: self
                .batch
                .iter()
                .filter(|other| other.sent.offset > step.sent.offset)
                .count(),
            stream_ended: self.stream_ended,
        }
    }

    /// Adds the spans from the last one up to the end of a tool: what held it up, and the tool.
    fn split_off_holdup(
        &self,
        wait: &CallWait,
        claims: Claims,
        horizon: Horizon,
        spans: &mut Vec<Span>,
    ) {
        let mut from = self.accounted_until;
        let mut began = wait.step.sent;
        let gap = between(from, horizon.at).unwrap_or_default();
        if let Some(holdup) = self.holdup(wait, gap, claims) {
            let until = from.map(|from| from + holdup.length);
            let held = Awaited::Call(CallWait {
                part: holdup.part,
                calls: 0,
                ..wait.clone()
            });
            spans.push(self.span(held, began, from, Horizon::ended(until)));
            from = until;
            began.at = until;
        }
        let is_confirmed = claims.own.map(|own| own * 2) >= between(from, horizon.at);
        spans.push(self.span(
            Awaited::Call(CallWait {
                is_confirmed,
                ..wait.clone()
            }),
            began,
            from,
            horizon,
        ));
    }

    /// The part of `gap` that did not go to the tool of `wait`, if there is one.
    pub(super) fn holdup(&self, wait: &CallWait, gap: Duration, claims: Claims) -> Option<Holdup> {
        if gap <= AT_ONCE || !self.info.has_true_durations {
            return None;
        }
        if claims.was_declined {
            let part = Part::Approval {
                by: self.settings.approver,
                own: Some(Duration::ZERO),
            };
            return Some(Holdup { part, length: gap });
        }
        let invocation = wait.invocation();
        // A patch reports no time even when it is slow, and a question's time is all the wait.
        let own = match invocation.map(|invocation| &invocation.action) {
            Some(Action::Patch | Action::Ask) => None,
            _ => claims.own,
        };
        if let Some(by) = invocation.and_then(|invocation| self.approver_of(invocation)) {
            let length = gap.saturating_sub(own.unwrap_or_default());
            return (length > AT_ONCE).then_some(Holdup {
                part: Part::Approval { by, own },
                length,
            });
        }
        let expected = own.into_iter().chain(claims.limit).min()?;
        let length = gap.saturating_sub(expected);
        if length < LEAST_DELAY {
            return None;
        }
        // Calls of one response may wait for each other, and so for each other's approvals.
        let steps = self.batch.iter().chain([&wait.step]);
        let mut others = steps.flat_map(|step| &step.call.invocations);
        let of_policy = self.settings.asks_unannounced().then_some(Approver::Person);
        let part = match others
            .find_map(|other| self.approver_of(other))
            .or(of_policy)
        {
            Some(by) => Part::Approval { by, own },
            None => {
                let limit = claims
                    .limit
                    .filter(|limit| gap >= limit.saturating_add(LEAST_DELAY));
                Part::Delay {
                    own: own.filter(|own| *own == expected),
                    limit,
                }
            }
        };
        Some(Holdup { part, length })
    }

    /// Where an invocation stands that has not ended.
    pub(super) fn open_part(&self, invocation: Option<&Invocation>) -> Part {
        let is_asked = self.busy == Some(Busy::Asking);
        let by = is_asked
            .then_some(Approver::Person)
            .or_else(|| self.approver_of(invocation?));
        match by {
            Some(by) => Part::Approval { by, own: None },
            None => Part::Tool,
        }
    }

    /// Who has to decide before an invocation can go on, if anybody has.
    fn approver_of(&self, invocation: &Invocation) -> Option<Approver> {
        let settings = &self.settings;
        let asks_always = settings.approval_policy() == Some(ApprovalPolicy::Always);
        let is_read_only = settings.sandbox() == Some(Sandbox::ReadOnly);
        let needs_approval = match (&invocation.action, self.approval_review) {
            (Action::Ask, _) => return Some(Approver::Person),
            (_, Some(Review::Begun)) => return Some(Approver::Model),
            (_, Some(Review::Decided)) => false,
            (
                Action::Command {
                    is_escalated: true, ..
                },
                None,
            ) => settings.may_ask(),
            (Action::Command { .. }, None) => asks_always && !invocation.only_reads(),
            (Action::Patch, None) => {
                asks_always
                    || settings.approval_policy() == Some(ApprovalPolicy::ForChanges)
                    || (is_read_only && settings.may_ask())
            }
            _ => false,
        };
        needs_approval.then_some(settings.approver)
    }

    /// Spans of no length for the calls behind the first, which only account for those calls.
    pub(super) fn queued_spans(&self, horizon: Horizon) -> Vec<Span> {
        let queued = self.batch.iter().skip(1).map(|step| {
            let narrowed = Narrowed::of(step.subject(), &[], self.info.detail, Stream::Ended);
            let wait = Awaited::Call(self.call_wait(step, narrowed));
            let mut span = self.span(wait, step.sent, None, horizon);
            span.give_way();
            span
        });
        queued.collect()
    }

    /// Books the time of the open calls, which the turn goes on without.
    pub(super) fn leave_batch(&mut self, at: Option<Time>, ledger: &mut Ledger) {
        let Some(step) = self.batch.front() else {
            return;
        };
        let at = step.answered_at().or(at);
        let horizon = Horizon::ended(at);
        ledger.book_all(self.queued_spans(horizon));
        if self.polling.is_some() {
            self.abandon_poll(at);
        } else {
            ledger.book_all(self.call_spans(step, None, horizon));
            self.account_until(at);
        }
        self.batch.clear();
    }

    /// Books the time of the first open call up to `at` as this part of it. The call stays open.
    pub(super) fn close_part(&mut self, part: Part, at: Option<Time>, ledger: &mut Ledger) {
        let Some(step) = self.batch.front().filter(|_| self.polling.is_none()) else {
            return;
        };
        let narrowed = Narrowed::of(&step.call, &[], self.info.detail, Stream::Ended);
        let wait = Awaited::Call(CallWait {
            part,
            calls: 0,
            ..self.call_wait(step, narrowed)
        });
        ledger.book(self.span(wait, step.sent, self.accounted_until, Horizon::ended(at)));
        self.account_until(at);
    }

    /// Books the time of an open cell up to the end of one of its several tools.
    pub(super) fn close_nested(
        &mut self,
        finished: &Finished,
        at: Option<Time>,
        ledger: &mut Ledger,
    ) {
        let Some(step) = self.batch.front() else {
            return;
        };
        let call = &step.call;
        let is_sequential = call
            .cell
            .as_ref()
            .is_some_and(|cell| cell.order == Order::Sequential);
        let narrowed = Narrowed::of(call, &self.finished, self.info.detail, Stream::Ended);
        let is_its_end = narrowed
            .invocation(call)
            .is_some_and(|one| narrow::did(one, &finished.work));
        let has_timer = call.cell.as_ref().is_some_and(|cell| cell.timer.is_some());
        let mut claims = Claims::default();
        if is_sequential && is_its_end && !has_timer {
            claims.own = finished.duration;
        }
        let wait = CallWait {
            calls: 0,
            ..self.call_wait(step, narrowed)
        };
        let mut spans = Vec::new();
        self.split_off_holdup(&wait, claims, Horizon::ended(at), &mut spans);
        ledger.book_all(spans);
        self.account_until(at);
    }
}
