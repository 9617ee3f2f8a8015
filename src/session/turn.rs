//! Where a turn stands: what it has done, and what it waits for now.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::polling::Polling;
use super::progress::{Progress, Repeat};
use super::{Link, Span, Step, Tally};
use crate::model::{
    AbortReason, Busy, Detail, Failure, Finished, Mark, Phase, Review, Settings, Usage,
};
use crate::util::time::Time;

/// One turn, from its start to its end or to the last record so far.
#[derive(Clone, Debug)]
pub struct Turn {
    pub info: TurnInfo,
    pub id: Option<String>,
    pub settings: Arc<Settings>,
    pub stage: Stage,
    /// The record that began the stage.
    pub stage_began: Mark,
    /// The time of its last record.
    pub last_at: Option<Time>,
    /// The open calls of the latest response. An interrupt's answer leaves a call here.
    pub batch: VecDeque<Step>,
    /// The tools that are known to have ended since that response began.
    pub finished: Vec<Finished>,
    /// Whether the log shows that the model's stream has ended.
    pub stream_ended: bool,
    /// The latest steps that were answered.
    pub recent: VecDeque<Step>,
    /// How many steps were answered.
    pub steps: u64,
    pub tally: Tally,
    /// The latest count of tokens.
    pub usage: Option<Usage>,
    /// Whether it did something that needs no answer: a review, a compaction or the user's command.
    pub did_chore: bool,
    pub is_prompted: bool,
    pub error: Option<Failure>,
    pub ending: Option<Ending>,
    /// Whether it was rolled back with no end of its own, which shows that its writer had died.
    pub was_taken_back_dead: bool,
    /// How often the current request has been made again.
    pub retries: u64,
    /// What the agent says that it is busy with, beyond the last record.
    pub busy: Option<Busy>,
    /// The work in the background that it stays for after its answer.
    pub(super) leftover: Option<Step>,
    pub(super) progress: Progress,
    pub(super) polling: Option<Polling>,
    /// All its time before this is in spans: booked, unsettled or part of the polling.
    pub(super) accounted_until: Option<Time>,
    /// Waits for the model that a later record may show to be part of polling or of a compaction.
    pub(super) unsettled: Vec<Span>,
    /// When the last of `finished` ended.
    pub(super) tool_ended_at: Option<Time>,
    /// How far a model's review of the latest response's approvals has got.
    pub(super) approval_review: Option<Review>,
    /// How often tokens were counted since the stage began, and when last.
    pub(super) counts: u64,
    pub(super) last_count_at: Option<Time>,
    /// Whether the next count of tokens is that of a request which only polled.
    pub(super) is_poll_request: bool,
    /// Whether the model has been heard in this turn.
    pub has_reply: bool,
    /// Whether it has gone on after a later turn began, which takes a second writer.
    pub(super) outlived_a_later_start: bool,
}

/// What each span needs to know of its turn.
#[derive(Clone, Copy, Debug)]
pub struct TurnInfo {
    /// From 1, among the turns that were folded.
    pub number: u64,
    pub started: Mark,
    /// How much its writer records.
    pub detail: Detail,
    /// False where the log has no times, or a call is written only together with its output.
    pub has_true_durations: bool,
    /// Whether it is a copy of a turn of the session that this one was forked from.
    pub is_inherited: bool,
    /// Whether the fold began inside this turn or right at its start.
    pub start_unseen: bool,
    pub sleep: Option<Sleep>,
}

/// How a turn during which the machine slept divides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sleep {
    pub asleep: Duration,
    pub awake: Duration,
}

/// How far a turn has got with its current request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It has started, and has no settings yet.
    Preparing,
    /// It has its settings, and the prompt has not got through.
    Admitting,
    /// A child session does the work.
    Reviewing,
    /// The model has the prompt or the outputs.
    Requested,
    /// The model is thinking aloud or searching.
    Thinking,
    /// The model has made calls, and none has its output.
    Calling,
    /// Some of the model's calls have their outputs.
    Answering,
    /// A message of the model's is the last item.
    Said {
        phase: Option<Phase>,
        is_empty: bool,
    },
}

/// The record that ended a turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Completed {
        message: Option<String>,
    },
    Aborted {
        reason: AbortReason,
        at: Option<Time>,
    },
}

impl TurnInfo {
    /// Whether its start and its end have records of their own.
    pub fn is_marked(&self) -> bool {
        self.detail >= Detail::Turns
    }
}

impl Turn {
    pub(super) fn new(info: TurnInfo, stage: Stage, settings: Arc<Settings>) -> Self {
        Self {
            info,
            id: None,
            settings,
            stage,
            stage_began: info.started,
            last_at: info.started.at,
            batch: VecDeque::new(),
            finished: Vec::new(),
            stream_ended: false,
            recent: VecDeque::new(),
            steps: 0,
            tally: Tally::default(),
            usage: None,
            did_chore: false,
            is_prompted: false,
            error: None,
            ending: None,
            was_taken_back_dead: false,
            retries: 0,
            busy: None,
            leftover: None,
            progress: Progress::default(),
            polling: None,
            accounted_until: info.started.at,
            unsettled: Vec::new(),
            tool_ended_at: None,
            approval_review: None,
            counts: 0,
            last_count_at: None,
            is_poll_request: false,
            has_reply: false,
            outlived_a_later_start: false,
        }
    }

    /// Whether no record has ended it.
    pub fn is_open(&self) -> bool {
        self.ending.is_none()
    }

    /// Whether it ran to its end, be it with an answer or without.
    pub fn is_complete(&self) -> bool {
        match self.ending {
            Some(Ending::Completed { .. }) => true,
            Some(Ending::Aborted { .. }) => false,
            None => self.ends_unmarked(),
        }
    }

    /// Whether the last item is the answer that ends a turn without markers.
    pub fn ends_unmarked(&self) -> bool {
        match self.stage {
            Stage::Said {
                phase: Some(Phase::Closing),
                ..
            } => self.busy != Some(Busy::WithATurn) && self.leftover.is_none(),
            _ if self.info.is_marked() => false,
            Stage::Said {
                phase: Some(Phase::Commentary),
                ..
            } => self.counts > 0,
            Stage::Said { .. } => true,
            _ => false,
        }
    }

    /// Whether it still waits for something at the end of the log.
    pub fn is_waiting(&self) -> bool {
        self.is_open() && !self.ends_unmarked() && self.error.is_none() && !self.is_interrupted()
    }

    /// Whether it was aborted. An interrupt answers the open calls before it writes its own record.
    pub fn is_interrupted(&self) -> bool {
        match self.ending {
            Some(Ending::Aborted { .. }) => true,
            Some(Ending::Completed { .. }) => false,
            None => self.batch.front().is_some_and(|step| step.answer.is_some()),
        }
    }

    pub fn interrupted_at(&self) -> Option<Time> {
        match self.ending {
            Some(Ending::Aborted { at, .. }) => at,
            Some(Ending::Completed { .. }) => None,
            None => self.batch.front()?.answered_at(),
        }
    }

    /// The answer that its last record gives.
    pub fn answer(&self) -> Option<&str> {
        match &self.ending {
            Some(Ending::Completed { message }) => message.as_deref(),
            _ => None,
        }
    }

    /// The open call that holds the turn up, or else the poll that it is between.
    pub fn awaited_step(&self) -> Option<&Step> {
        if self.leftover.is_some() {
            return self.leftover.as_ref();
        }
        match (self.batch.front(), &self.polling) {
            (Some(step), None) => Some(step),
            (Some(step), Some(_)) if step.is_poll() => Some(step),
            (_, polling) => polling.as_ref()?.latest.as_ref(),
        }
    }

    /// What it has been doing again and again, if anything.
    pub fn repeat(&self) -> Option<Repeat> {
        self.progress.repeat()
    }

    /// Whether a following turn shows that this one died. Without markers, errors are not written
    /// and a prompt may just be a follow-up, so only an open call shows it.
    pub(super) fn would_be_cut_off(&self) -> bool {
        let has_open_call = self.info.detail == Detail::Times && !self.batch.is_empty();
        self.is_waiting() && (self.info.is_marked() || has_open_call)
    }

    /// Whether a prompt begins a new turn. With markers, one in an open turn steers it.
    pub(super) fn is_displaced_by_prompt(&self) -> bool {
        if !self.is_open() {
            return true;
        }
        let is_the_reviews = self.stage == Stage::Reviewing && self.usage.is_none();
        let is_its_own = self.info.start_unseen
            && !self.is_prompted
            && !self.has_reply
            && self.usage.is_none()
            && self.steps == 0;
        !self.info.is_marked() && !is_the_reviews && !is_its_own
    }

    /// Whether it polls work whose call was not seen, or is only inferred.
    pub(super) fn polls_unseen_work(&self) -> bool {
        let task = self.awaited_step().and_then(|step| step.task.as_ref());
        task.is_some_and(|task| {
            task.origin
                .as_ref()
                .is_none_or(|origin| origin.link == Link::Inferred)
        })
    }
}
