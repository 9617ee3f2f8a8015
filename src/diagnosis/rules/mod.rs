//! The rules that make a hang point of a span. The first that applies decides.
//!
//! The span has its kind from the records. A rule says what that rests on, how sure it is and what
//! else fits. The configuration only moves the confidence and the alternatives, so that a file gets
//! the same kind on every machine.

mod calls;
mod children;
mod edges;
mod holdups;
mod model;
mod repeats;

pub use edges::before_first_turn;

use super::{Evidence, Log, live, timed_as};
use crate::contract::{Cause, Confidence, HangPoint, Kind};
use crate::model::{Hook, HookEvent, Invocation};
use crate::say;
use crate::session::{Span, SpanEnd, Turn};
use crate::util::sentence::Sentence;

type Rule = fn(&Case<'_>) -> Option<HangPoint>;

/// The name of the rule for a sub-agent that does not shut down.
pub const CLOSING: &str = "closing a sub-agent";

/// Each rule, with the name that `-v` gives it.
const RULES: [(&str, Rule); 15] = [
    ("repeat", repeats::repeat),
    (CLOSING, children::closing),
    ("child session", children::awaited),
    ("approval", holdups::approval),
    ("late answer", holdups::delay),
    ("after the tool", holdups::after_the_tool),
    ("stream after a call", holdups::stream),
    ("polled work", calls::polled_work),
    ("call", calls::call),
    ("start-up", edges::startup),
    ("before the prompt", edges::prompt_hook),
    ("after the answer", edges::stop_hook),
    ("compaction", model::compaction),
    ("unwritten call", model::unwritten_call),
    ("model", model::reply),
];

/// One span, with all that is known about it.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub log: &'a Log,
    pub span: &'a Span,
    /// The turn as it stands, if the span is the open one of the log's last turn.
    pub turn: Option<&'a Turn>,
    pub evidence: &'a Evidence,
}

impl<'a> Case<'a> {
    pub fn of_open(log: &'a Log, span: &'a Span, evidence: &'a Evidence) -> Self {
        Self {
            log,
            span,
            turn: log.session.own_turn(),
            evidence,
        }
    }

    pub fn of_closed(log: &'a Log, span: &'a Span, evidence: &'a Evidence) -> Self {
        Self {
            log,
            span,
            turn: None,
            evidence,
        }
    }

    pub fn hang_point(&self) -> HangPoint {
        let found = RULES
            .iter()
            .find_map(|(name, rule)| Some((*name, rule(self)?)));
        // Only the user's own command has no rule, as it is never a hang.
        let (rule, mut point) = found.unwrap_or_else(|| ("user's command", self.point()));
        // A child's hang point comes complete.
        if !point.rule.is_empty() {
            return point;
        }
        point.rule = rule;
        if let Some(turn) = self.turn.filter(|_| self.span.end == SpanEnd::Live) {
            point = live::refine(point, self, turn);
            point.clock.pauses.clone_from(&self.evidence.pauses);
        } else if !self.span.turn.has_true_durations {
            point.clock.quiet_since = None;
        }
        point.observe(self.span.until, self.log.session.limits());
        self.log
            .locate(self.allow_for_sleep(self.allow_for_damage(point)))
    }

    /// The span's wait, before any rule has said anything of it.
    fn point(&self) -> HangPoint {
        HangPoint::of_span(self.span)
    }

    fn name(&self) -> &'static str {
        self.evidence.agent.name()
    }

    /// Whether what the span waited for came.
    fn has_ended(&self) -> bool {
        self.span.end == SpanEnd::Ended
    }

    fn allow_for_sleep(&self, mut point: HangPoint) -> HangPoint {
        let Some(sleep) = self.span.turn.sleep else {
            return point;
        };
        let limit = self.log.session.limits().of(timed_as(&point)).duration();
        // No wait can have lasted longer than the machine was awake.
        point.stalled &= sleep.awake >= limit;
        if self.span.quiet_for() >= Some(limit + sleep.asleep) {
            let why = say!(
                "The machine slept for {} of the turn, which is not all of this wait.",
                sleep.asleep
            );
            return point.at_most(Confidence::Medium).because(why);
        }
        let why = say!(
            "But the machine slept for {} of the turn, which may be all of this wait.",
            sleep.asleep
        );
        point
            .at_most(Confidence::Low)
            .caused_by(Cause::MachineSlept)
            .because(why)
    }

    fn allow_for_damage(&self, point: HangPoint) -> HangPoint {
        if self.log.session.has_two_writers && point.confidence == Confidence::High {
            let why = say!("Two processes have written this log, and a record need not say which.");
            return point.at_most(Confidence::Medium).because(why);
        }

        let is_cut_off = matches!(self.span.end, SpanEnd::CutOff { .. });
        let has_later_loss = self.log.reader.damage.last_loss >= Some(self.span.began.offset);
        if has_later_loss && (self.turn.is_some() || is_cut_off) {
            let lower = if point.confidence == Confidence::High {
                Confidence::Medium
            } else {
                Confidence::Low
            };
            return point.at_most(lower).because(say!(
                "A damaged line after this point could hide an output."
            ));
        }
        // A few last lines may be the end of a loop or of a review.
        if let Some(turn) = self.turn
            && self.log.header().is_none()
            && turn.info.start_unseen
            && !turn.is_prompted
            && turn.steps < 4
            && turn.batch.is_empty()
        {
            let most = if turn.steps == 0 {
                Confidence::Low
            } else {
                Confidence::Medium
            };
            return point
                .at_most(most)
                .because(say!("These lines show little of the turn."));
        }
        point
    }

    /// The configured hooks at these events, for the tool of `invocation` if there is one. `None`
    /// if the configuration is unknown.
    pub(super) fn hooks(
        &self,
        events: &[HookEvent],
        invocation: Option<&Invocation>,
    ) -> Option<Vec<&'a Hook>> {
        let config = self.evidence.config.as_ref()?;
        let names = invocation
            .map(|one| self.evidence.agent.hook_names(one))
            .unwrap_or_default();
        let hooks = config.hooks_at(events, &names);
        (config.problems.is_empty() || !hooks.is_empty()).then_some(hooks)
    }

    /// Adds a configured hook at one of these events as an alternative.
    fn or_configured_hook(
        &self,
        point: HangPoint,
        events: &[HookEvent],
        invocation: Option<&Invocation>,
    ) -> HangPoint {
        let Some(hook) = self
            .hooks(events, invocation)
            .and_then(|hooks| hooks.first().copied())
        else {
            return point;
        };
        let mut point = point.or(
            Kind::Hook,
            say!("A hook: {}. {}", describe(hook), self.how_to_tell_a_hook()),
        );
        if let Some(added) = point
            .alternatives
            .last_mut()
            .filter(|last| last.kind == Kind::Hook)
        {
            added.hook = Some(hook.clone());
        }
        point
    }

    /// Adds a configured hook as an alternative or, where the configuration is unknown, any hook.
    fn or_any_hook(
        &self,
        point: HangPoint,
        events: &[HookEvent],
        invocation: Option<&Invocation>,
    ) -> HangPoint {
        // Versions that mark no turns have no hooks either.
        if self.hooks(events, invocation).is_some() || !self.span.turn.is_marked() {
            return self.or_configured_hook(point, events, invocation);
        }
        let why = say!(
            "A {} hook, if one was configured. {}",
            events[0].name(),
            self.how_to_tell_a_hook()
        );
        point.or(Kind::Hook, why)
    }

    fn how_to_tell_a_hook(&self) -> Sentence {
        say!(
            "To tell, run with `{}`.",
            self.evidence.agent.no_hooks_option()
        )
    }
}

/// Holds a hook, which the records point to, against the hooks that are configured.
fn blame(mut point: HangPoint, configured: Option<&[&Hook]>, event: HookEvent) -> HangPoint {
    match configured {
        None => return point.at_most(Confidence::Medium),
        Some([]) => {
            let why = say!("But this home has no trusted {} hook now.", event.name());
            return point.at_most(Confidence::Low).because(why);
        }
        Some([only]) => point.hook = Some((*only).clone()),
        Some(_) => {}
    }
    for hook in configured.unwrap_or_default().iter().take(3) {
        point = point.because(say!("In the configuration, {}.", describe(hook)));
    }
    point
}

fn describe(hook: &Hook) -> Sentence {
    match hook.timeout() {
        Some(timeout) => say!("{} may run for {}", *hook, timeout),
        None => say!("{} sets no timeout", *hook),
    }
}

impl Log {
    /// Says which session and file a hang point is in.
    pub(super) fn locate(&self, mut point: HangPoint) -> HangPoint {
        let (path, offset) = self.place(point.offset.unwrap_or(self.end()));
        point.session_id = self.session.id().map(str::to_owned);
        point.path = path.map(|path| path.display().to_string());
        point.offset = point.offset.and(Some(offset));
        point
    }
}
