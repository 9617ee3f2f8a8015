//! The rules that name a hang point from the records. The first that applies decides.
//!
//! Records decide the kind. The configuration only moves the confidence and the alternatives, so
//! that a file gets the same kind on every machine.

mod agents;
mod calls;
mod cells;
mod edges;
mod model;
mod repeats;

use super::{Confidence, Evidence, HangPoint, Kind, Log, live};
use crate::codex::config::{Hook, HookEvent};
use crate::old_session::{Era, PastEnd, Turn};
use crate::rollout::Context;
use crate::say;
use crate::util::sentence::Sentence;
use crate::util::time::{Time, between};
pub use agents::awaits_agents;
pub use calls::hinges_on_policy;
pub use edges::before_first_turn;

type Rule = fn(&Case<'_>) -> Option<HangPoint>;

const RULES: [Rule; 8] = [
    repeats::looping,
    agents::awaited,
    calls::open_call,
    calls::polled_work,
    edges::told_by_its_end,
    edges::before_the_prompt,
    edges::after_the_answer,
    model::unwritten_call,
];

/// One wait of one turn, with all that is known about it.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub log: &'a Log,
    pub turn: &'a Turn,
    pub context: Option<&'a Context>,
    pub evidence: &'a Evidence,
    pub view: View,
}

/// How the wait is seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// It goes on now.
    Live,
    /// The log stops.
    Dead,
    Over(PastEnd),
}

impl Case<'_> {
    pub fn hang_point(&self) -> HangPoint {
        let point = RULES
            .iter()
            .find_map(|rule| rule(self))
            .unwrap_or_else(|| model::awaited(self));
        // A sub-agent's hang point comes complete.
        if point.session_id.is_some() || point.path.is_some() {
            return point;
        }
        let mut point = if self.view == View::Live {
            live::refine(point, self)
        } else {
            point
        };
        if !self.turn.has_true_durations() && self.view != View::Live {
            point.clock.quiet_since = None;
        }
        // Polls and tries are written as they happen, so even a log that stops shows that much.
        let leaves_traces = point.polls.is_some_and(|polls| polls > 0) || point.kind == Kind::Loop;
        let until = self
            .seen_until()
            .or(self.turn.last_at.filter(|_| leaves_traces));
        point.observe(until, self.evidence.patience);
        self.log.locate(self.allow_for_damage(point))
    }

    /// Until when the turn was seen to wait. A log that stops does not say.
    pub fn seen_until(&self) -> Option<Time> {
        match self.view {
            View::Live => Some(self.evidence.now),
            View::Over(PastEnd::Interrupted(at) | PastEnd::Ended { at, .. }) => Some(at),
            View::Dead | View::Over(PastEnd::CutOff(_)) => None,
        }
    }

    /// Whether the current stage alone was seen to last as long as a stall of this kind.
    fn stage_has_stalled(&self, kind: Kind) -> bool {
        between(self.turn.stage_began.at, self.seen_until())
            >= Some(self.evidence.patience.with(kind).span())
    }

    fn is_last_turn(&self) -> bool {
        self.log
            .session
            .turn
            .as_ref()
            .is_some_and(|last| std::ptr::eq(last, self.turn))
    }

    fn allow_for_damage(&self, point: HangPoint) -> HangPoint {
        let loss = self
            .log
            .reader
            .damage
            .last_loss
            .filter(|offset| Some(*offset) >= point.offset);
        if loss.is_some()
            && (self.is_last_turn() || matches!(self.view, View::Over(PastEnd::CutOff(_))))
        {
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
        if self.log.header().is_none()
            && self.turn.start_unseen
            && !self.turn.prompted
            && self.turn.steps < 4
            && self.turn.batch.is_empty()
        {
            let most = if self.turn.steps == 0 {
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

    pub fn may_ask(&self) -> bool {
        self.context.is_none_or(Context::may_ask)
    }

    /// The configured hooks at these events; `None` if the configuration is unknown.
    fn hooks<'a>(
        &'a self,
        events: &'a [HookEvent],
        tool_names: &'a [&str],
    ) -> Option<Vec<&'a Hook>> {
        let config = self.evidence.config.as_ref()?;
        let hooks: Vec<_> = config.hooks_at(events, tool_names).collect();
        (config.problems.is_empty() || !hooks.is_empty()).then_some(hooks)
    }

    /// Adds a configured hook at one of these events as an alternative.
    fn or_configured_hook(
        &self,
        point: HangPoint,
        events: &[HookEvent],
        tool_names: &[&str],
    ) -> HangPoint {
        let Some(hook) = self
            .hooks(events, tool_names)
            .and_then(|hooks| hooks.first().copied().cloned())
        else {
            return point;
        };
        let mut point = point.or(
            Kind::Hook,
            say!("A hook: {}. {}", describe(&hook), TO_TELL_A_HOOK),
        );
        if let Some(added) = point
            .alternatives
            .last_mut()
            .filter(|last| last.kind == Kind::Hook)
        {
            added.hook = Some(hook);
        }
        point
    }

    /// The same, or where the configuration is unknown, any hook. Hooks came after turn markers.
    fn or_any_hook(
        &self,
        point: HangPoint,
        events: &[HookEvent],
        tool_names: &[&str],
    ) -> HangPoint {
        if self.hooks(events, tool_names).is_none() && self.turn.era == Era::Marked {
            return point.or(
                Kind::Hook,
                say!(
                    "A {} hook, if one was configured. {}",
                    <&str>::from(events[0]),
                    TO_TELL_A_HOOK
                ),
            );
        }
        self.or_configured_hook(point, events, tool_names)
    }
}

const TO_TELL_A_HOOK: &str = "To tell, run with `--disable hooks`.";

fn describe(hook: &Hook) -> Sentence {
    match hook.timeout() {
        Some(timeout) => say!("{} may run for {}", *hook, timeout),
        None => say!("{} sets no timeout", *hook),
    }
}

impl Log {
    /// Says which session a hang point is in.
    pub(super) fn locate(&self, point: HangPoint) -> HangPoint {
        let path = self.path.as_ref().map(|path| path.display().to_string());
        HangPoint {
            session_id: self.session.id().map(str::to_owned),
            path,
            ..point
        }
    }
}
