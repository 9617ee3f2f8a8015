//! Where a turn stands: what it has done, and what it waits for now.

use std::collections::VecDeque;

use super::repeats::{MEMORY, Repeats};
use super::{Answer, Link, Repeat, Repeated, Step, Task};
use crate::rollout::{AbortReason, Failure, Finished, Mark, Outcome, Phase, Usage};
use crate::util::time::Time;

#[derive(Clone, Debug)]
pub struct Turn {
    /// From 1, among the turns that were folded.
    pub number: u64,
    pub id: Option<String>,
    pub era: Era,
    pub started: Mark,
    /// Whether it is a copy of a turn of the session that this one was forked from.
    pub inherited: bool,
    /// Whether the fold began inside this turn or right at its start.
    pub start_unseen: bool,
    pub rolled_back: bool,
    /// False in the era that writes a call only together with its output.
    pub calls_are_timed: bool,
    pub stage: Stage,
    /// The record that began the stage.
    pub stage_began: Mark,
    /// The last time that the turn made progress.
    pub quiet_since: Option<Time>,
    pub last_at: Option<Time>,
    /// The `token_count` records since the stage began.
    pub usages: u64,
    pub last_usage_at: Option<Time>,
    pub usage: Option<Usage<'static>>,
    /// The open calls of the latest response. An interrupt's answer leaves a call here.
    pub batch: VecDeque<Step>,
    /// The tools that are known to have ended since that response began.
    pub finished: Vec<Finished>,
    /// Whether the log shows that the model's stream has ended.
    pub stream_ended: bool,
    pub polling: Option<Polling>,
    pub recent: VecDeque<Step>,
    pub steps: u64,
    pub refused: u64,
    pub ran_a_command: bool,
    /// Whether it did something that needs no answer: a review, a compaction or the user's own command.
    pub did_chore: bool,
    pub prompted: bool,
    pub error: Option<Failure>,
    pub ending: Option<Ending>,
    pub(super) repeats: Repeats,
    /// The digests of the latest reads that came right after an empty poll.
    pub(super) looks: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// No times, and no events.
    Bare,
    /// No record says that a turn is over: it is when an assistant message is its last item.
    Unmarked,
    Marked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Started, with no context yet.
    Preparing,
    /// It has its context, and the prompt has not got through.
    Admitting,
    /// A child session does the work.
    Reviewing,
    /// The model has the prompt or the outputs, or is thinking aloud.
    Requested,
    /// The model has made calls. `answering` once the first output is there.
    Calling { answering: bool },
    /// An assistant message is the last item.
    Said { phase: Option<Phase>, empty: bool },
}

/// A run of steps that only ask after other work.
#[derive(Clone, Debug)]
pub struct Polling {
    /// The latest poll that was answered.
    pub step: Step,
    pub first: Mark,
    pub(super) from_step: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Completed {
        message: Option<String>,
        at: Option<Time>,
    },
    Aborted {
        reason: AbortReason,
        at: Option<Time>,
    },
}

impl Turn {
    pub(super) fn new(number: u64, id: Option<String>, era: Era, started: Mark) -> Self {
        Self {
            number,
            id,
            era,
            started,
            inherited: false,
            start_unseen: false,
            rolled_back: false,
            calls_are_timed: true,
            stage: Stage::Requested,
            stage_began: started,
            quiet_since: started.at,
            last_at: started.at,
            usages: 0,
            last_usage_at: None,
            usage: None,
            batch: VecDeque::new(),
            finished: Vec::new(),
            stream_ended: false,
            polling: None,
            recent: VecDeque::new(),
            steps: 0,
            refused: 0,
            ran_a_command: false,
            did_chore: false,
            prompted: false,
            error: None,
            ending: None,
            repeats: Repeats::default(),
            looks: Vec::new(),
        }
    }

    pub fn is_open(&self) -> bool {
        self.ending.is_none()
    }

    pub fn is_complete(&self) -> bool {
        matches!(self.ending, Some(Ending::Completed { .. }))
            || self.is_open() && self.ends_unmarked()
    }

    pub fn open_step(&self) -> Option<&Step> {
        self.batch
            .iter()
            .find(|step| !step.is_aside || self.polling.is_none())
    }

    /// The open call that holds the turn up, or else the poll that it is between.
    pub fn awaited_step(&self) -> Option<&Step> {
        self.open_step()
            .or(self.polling.as_ref().map(|polling| &polling.step))
    }

    /// Whether the last item is the answer that ends a turn without markers.
    pub fn ends_unmarked(&self) -> bool {
        match self.stage {
            Stage::Said {
                phase: Some(Phase::Commentary),
                ..
            } => self.era != Era::Marked && self.usages > 0,
            Stage::Said { .. } => self.era != Era::Marked,
            _ => false,
        }
    }

    pub fn is_waiting(&self) -> bool {
        self.is_open()
            && !self.ends_unmarked()
            && self.error.is_none()
            && self.abort_answer().is_none()
    }

    /// Whether the times of its records tell how long things took.
    pub fn has_true_durations(&self) -> bool {
        self.era == Era::Marked || self.era == Era::Unmarked && self.calls_are_timed
    }

    pub fn looping(&self) -> Option<&Repeat> {
        self.repeats.looping()
    }

    /// Whether the open call is one more try of the failure that it loops on.
    pub fn retries_its_loop(&self) -> bool {
        match (
            self.looping().map(|repeat| &repeat.what),
            self.batch.front(),
        ) {
            (Some(Repeated::Failure { call, .. }), Some(open)) => {
                call.digest_of_work() == open.call.digest_of_work()
            }
            _ => false,
        }
    }

    pub(super) fn last_step_went_well(&self) -> bool {
        let answer = self.recent.back().and_then(|step| step.answer.as_ref());
        answer
            .is_some_and(|answer| matches!(answer.outcome, Outcome::Exited(0) | Outcome::Answered))
    }

    /// Since when it has made no progress, a loop being none.
    pub fn waiting_since(&self) -> Option<Time> {
        self.looping()
            .map_or(self.quiet_since, |repeat| repeat.first.at)
    }

    /// The answer that an interrupt gave to an open call, which comes before the record of the abort.
    pub fn abort_answer(&self) -> Option<&Answer> {
        self.batch.front()?.answer.as_ref()
    }

    pub fn interrupted_at(&self) -> Option<Time> {
        match self.ending {
            _ if self.rolled_back => None,
            Some(Ending::Aborted { at, .. }) => at,
            Some(Ending::Completed { .. }) => None,
            None => self.abort_answer()?.at,
        }
    }

    /// Whether a following turn shows that this one died. Without markers, errors are not written
    /// and a prompt may just be a follow-up, so only an open call shows it.
    pub(super) fn was_cut_off(&self) -> bool {
        self.is_waiting()
            && (self.era == Era::Marked || self.era == Era::Unmarked && !self.batch.is_empty())
    }

    pub(super) fn awaits_review_id(&self) -> bool {
        self.is_open() && self.stage == Stage::Reviewing && self.id.is_none()
    }

    /// With markers, a prompt in an open turn steers it, as does a review's own.
    pub(super) fn is_displaced_by_prompt(&self) -> bool {
        let is_review_prompt =
            self.stage == Stage::Reviewing && (self.era == Era::Marked || self.usage.is_none());
        let is_its_own = self.start_unseen
            && !self.prompted
            && self.usage.is_none()
            && self.batch.is_empty()
            && self.steps == 0
            && !self.ends_unmarked();
        !self.is_open() || self.era != Era::Marked && !is_review_prompt && !is_its_own
    }

    pub(super) fn lacks_history(&self) -> bool {
        let task = self.awaited_step().and_then(|step| step.task.as_ref());
        let origin_unseen = task.is_some_and(|task| {
            task.origin
                .as_ref()
                .is_none_or(|origin| origin.link == Link::Inferred)
        });
        let counts = [
            Some(self.steps),
            self.repeats.counting_from(),
            self.polling.as_ref().map(|polling| polling.from_step),
        ];
        let is_undecided = counts.into_iter().flatten().any(|from| from < MEMORY)
            || !self.ran_a_command && self.refused > 0;
        let is_answered = matches!(
            self.ending,
            Some(Ending::Completed {
                message: Some(_),
                ..
            })
        ) && self.ran_a_command;
        origin_unseen && !self.is_complete() || self.start_unseen && is_undecided && !is_answered
    }
}

impl Polling {
    pub fn task(&self) -> Option<&Task> {
        self.step.task.as_deref()
    }
}
