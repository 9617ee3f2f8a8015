//! Taking in what an agent says of itself outside its log. A busy state holds until the next record,
//! and an idle one can end the turn.

use std::time::Duration;

use super::narrow::Stream;
use super::{Answer, Awaited, CallWait, Horizon, Narrowed, Session, Span, Stage, Step, Turn};
use crate::model::{AbortReason, Busy, Outcome, Phase, Presence};
use crate::util::time::Time;

/// A state and the record that goes with it are written within this time of each other.
const SLACK: Duration = Duration::from_secs(2);

impl Session {
    /// Takes in the agent's state, or that it has none. One that is of another turn changes nothing.
    pub fn note_presence(&mut self, presence: Option<Presence>) {
        let Some(turn) = &mut self.turn else {
            return;
        };
        turn.busy = None;
        turn.leftover = None;
        let Some(Presence { state, since }) = presence.filter(|_| turn.is_open()) else {
            return;
        };
        let fits = match state {
            Busy::Asking => turn
                .batch
                .front()
                .is_some_and(|step| step.sent.at <= Some(since + SLACK)),
            Busy::WithATurn => turn.last_at.is_some_and(|last| since <= last + SLACK),
            Busy::WithLeftovers => true,
            Busy::Idle => return turn.on_idleness(since),
        };
        if !fits {
            return;
        }
        turn.busy = Some(state);
        if matches!(
            turn.stage,
            Stage::Said {
                phase: Some(Phase::Closing),
                ..
            }
        ) {
            turn.leftover = self.books.running.latest().and_then(|task| {
                let origin = task.origin.as_ref()?;
                Some(Step {
                    answer: Some(Answer {
                        at: origin.sent.at,
                        outcome: Outcome::Running(task.handle.clone()),
                    }),
                    task: Some(task.clone()),
                    ..Step::new(origin.call.clone(), origin.sent)
                })
            });
        }
    }
}

impl Turn {
    /// An agent that has become idle with no answer was interrupted, which it does not always write.
    fn on_idleness(&mut self, since: Time) {
        let is_later = self.last_at.is_some_and(|last| last < since);
        if is_later && self.batch.is_empty() && !matches!(self.stage, Stage::Said { .. }) {
            self.abort(AbortReason::Interrupted, Some(since));
        }
    }
    /// The span since the answer, if the agent stays for work in the background.
    pub(super) fn leftover_span(&self, horizon: Horizon) -> Option<Span> {
        let step = self.leftover.as_ref()?;
        let narrowed = Narrowed::of(&step.call, &[], self.info.detail, Stream::Ended);
        let wait = CallWait {
            first_poll: Some(self.stage_began),
            calls: 0,
            ..self.call_wait(step, narrowed)
        };
        Some(self.span(
            Awaited::Call(wait),
            step.sent,
            self.accounted_until,
            horizon,
        ))
    }
}
