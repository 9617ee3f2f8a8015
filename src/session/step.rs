//! A call together with what came of it.

use std::sync::Arc;
use std::time::Duration;

use super::Task;
use crate::model::{Action, Call, Mark, Outcome};
use crate::util::time::{Time, between};

/// A call, and its answer once it has one.
#[derive(Clone, Debug)]
pub struct Step {
    pub call: Arc<Call>,
    pub sent: Mark,
    pub answer: Option<Answer>,
    /// For a poll, the work that it asks after.
    pub task: Option<Arc<Task>>,
}

/// When and how a call was answered.
#[derive(Clone, Debug)]
pub struct Answer {
    pub at: Option<Time>,
    pub outcome: Outcome,
}

impl Step {
    pub fn new(call: Arc<Call>, sent: Mark) -> Self {
        Self {
            call,
            sent,
            answer: None,
            task: None,
        }
    }

    pub fn answered_at(&self) -> Option<Time> {
        self.answer.as_ref()?.at
    }

    pub fn elapsed(&self) -> Option<Duration> {
        between(self.sent.at, self.answered_at())
    }

    /// The call that began the work. For a poll, that is the one which it asks after.
    pub fn subject(&self) -> &Arc<Call> {
        match self.task.as_ref().and_then(|task| task.origin.as_ref()) {
            Some(origin) => &origin.call,
            None => &self.call,
        }
    }

    /// Whether it asks after running work or waits for sub-agents.
    pub fn is_poll(&self) -> bool {
        let awaits_agents = |action: &Action| matches!(action, Action::AwaitAgents(_));
        self.task.is_some() || (self.call.only_waits() && self.call.actions().any(awaits_agents))
    }
}
