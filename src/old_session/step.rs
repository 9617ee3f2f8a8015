//! A call together with what came of it.

use std::sync::Arc;
use std::time::Duration;

use super::Task;
use crate::rollout::{Call, Mark, Outcome};
use crate::util::time::{Time, between};

#[derive(Clone, Debug)]
pub struct Step {
    pub call: Arc<Call>,
    pub sent: Mark,
    pub answer: Option<Answer>,
    /// For a poll, the work that it asks after.
    pub task: Option<Arc<Task>>,
    /// Whether it only takes the same look again between polls, as with `ps`.
    pub is_aside: bool,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub at: Option<Time>,
    pub outcome: Outcome,
    /// How long the tool says that it ran.
    pub wall: Option<Duration>,
}

impl Step {
    pub fn new(call: Arc<Call>, sent: Mark) -> Self {
        Self {
            call,
            sent,
            answer: None,
            task: None,
            is_aside: false,
        }
    }

    pub fn elapsed(&self) -> Option<Duration> {
        between(self.sent.at, self.answer.as_ref()?.at)
    }

    /// The call that began the work: for a poll, what it polls.
    pub fn subject(&self) -> &Arc<Call> {
        self.task
            .as_ref()
            .and_then(|task| task.origin.as_ref())
            .map_or(&self.call, |origin| &origin.call)
    }
}
