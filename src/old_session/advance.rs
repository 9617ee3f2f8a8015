//! How each record moves a turn on.

use std::sync::Arc;
use std::time::Duration;

use super::repeats::Failed;
use super::running::{MOST_FINISHED, Running};
use super::{Answer, Ending, Era, Polling, Stage, Step, Turn};
use crate::rollout::{Action, Body, Call, Form, Mark, Outcome, Output, Phase, Record, UserItem};
use crate::util::time::{Time, between};

/// How many answered steps are kept to show.
const RECENT: usize = 12;
/// How many open calls of one response are kept. Only the first is the suspect.
const LARGEST_BATCH: usize = 64;
const AT_ONCE: Duration = Duration::from_secs(1);

impl Turn {
    pub(super) fn apply(&mut self, record: &Record<'_>, running: &mut Running) {
        if self.start_unseen && self.era != Era::Marked && shows_markers(record) {
            self.era = Era::Marked;
        }
        if !self.is_open() {
            return;
        }
        let mark = record.mark;
        match &record.body {
            Body::TurnStarted { id } => (self.id, self.era) = (id.clone(), Era::Marked),
            // Without markers, what follows the answer and a new context is a compaction or the next turn.
            Body::Context(_) if self.ends_unmarked() => return self.complete(None, self.last_at),
            // A compaction's own summary reads like an answer, but is followed by its record at once.
            Body::Compacted
                if self.ends_unmarked() && between(self.last_at, mark.at) > Some(AT_ONCE) =>
            {
                return self.complete(None, self.last_at);
            }
            Body::Context(_) if self.stage == Stage::Preparing => {
                self.progress(Stage::Admitting, mark)
            }
            Body::Context(_) if self.era == Era::Unmarked => self.usages = 0,
            Body::ReviewStarted => self.progress(Stage::Reviewing, mark),
            Body::ReviewEnded { has_result } => {
                self.did_chore = *has_result;
                self.progress(Stage::Requested, mark);
                if self.era != Era::Marked && *has_result {
                    self.complete(None, mark.at);
                }
            }
            Body::TurnCompleted { id, message, error } => {
                self.id = self.id.take().or(id.as_deref().map(str::to_owned));
                self.error = error.clone().or(self.error.take());
                self.complete(message.as_deref(), mark.at);
            }
            Body::TurnAborted(reason) => {
                self.ending = Some(Ending::Aborted {
                    reason: *reason,
                    at: mark.at,
                })
            }
            Body::Error(failure) => self.error = Some(failure.clone()),
            Body::Usage(usage) => {
                (self.usages, self.last_usage_at) = (self.usages + 1, mark.at);
                self.stream_ended |= self.stage == Stage::Calling { answering: false };
                usage.keep_in(&mut self.usage);
            }
            Body::StreamEnded => self.stream_ended = true,
            Body::Finished(finished) if self.finished.len() < MOST_FINISHED => {
                self.finished.push(finished.clone())
            }
            // A review's parent is sent copies of some of the child's records.
            _ if self.stage == Stage::Reviewing => {}
            Body::Prompt => self.on_prompt(mark),
            Body::UserItem(item) => self.on_user_item(*item, mark),
            Body::Thought | Body::Search if self.stage == (Stage::Calling { answering: false }) => {
            }
            Body::Search => {
                self.polling = None;
                self.on_model_item(Stage::Requested, mark);
            }
            Body::Thought => self.on_model_item(Stage::Requested, mark),
            Body::Message { phase, empty } => self.on_message(*phase, *empty, mark),
            Body::Call(call) => self.on_call(call, mark, running),
            Body::Output(output) => self.on_output(output, mark, running),
            Body::Compacted => {
                self.did_chore |= !self.prompted && self.steps == 0;
                self.repeats.note_compaction(mark, self.steps);
                self.on_model_item(Stage::Requested, mark);
            }
            _ => {}
        }
        self.last_at = mark.at.or(self.last_at);
    }

    fn complete(&mut self, message: Option<&str>, at: Option<Time>) {
        let message = message
            .filter(|message| !message.is_empty())
            .map(str::to_owned);
        self.ending = Some(Ending::Completed { message, at });
    }

    fn enter(&mut self, stage: Stage, mark: Mark) {
        (
            self.stage,
            self.stage_began,
            self.usages,
            self.last_usage_at,
        ) = (stage, mark, 0, None);
    }

    fn progress(&mut self, stage: Stage, mark: Mark) {
        self.enter(stage, mark);
        self.quiet_since = mark.at;
        self.polling = None;
    }

    fn on_prompt(&mut self, mark: Mark) {
        self.prompted = true;
        self.repeats.forget();
        self.batch.clear();
        self.progress(Stage::Requested, mark);
    }

    fn on_user_item(&mut self, item: UserItem, mark: Mark) {
        match (item, self.stage) {
            (UserItem::Shell, _) => self.did_chore |= !self.prompted,
            (UserItem::Text(_), _) if self.era == Era::Bare => self.on_prompt(mark),
            (UserItem::Text(_), Stage::Admitting) => self.progress(Stage::Requested, mark),
            // Unless a prompt's event follows, only a Stop hook speaks after the answer.
            (UserItem::Text(digest), Stage::Said { .. }) if self.era == Era::Marked => {
                self.repeats.note_hook_prompt(digest, mark, self.steps);
                self.progress(Stage::Requested, mark);
            }
            _ => {}
        }
    }

    fn on_message(&mut self, phase: Option<Phase>, empty: bool, mark: Mark) {
        let is_same_response = self.stage == Stage::Calling { answering: false }
            && !self.stream_ended
            && self.era != Era::Bare;
        match phase {
            _ if is_same_response => return,
            Some(Phase::FinalAnswer) => {
                self.repeats.forget_failures();
                self.polling = None;
            }
            _ => {}
        }
        self.on_model_item(Stage::Said { phase, empty }, mark);
    }

    /// A new response: whatever was open is left behind. Talk between polls is no progress.
    fn on_model_item(&mut self, stage: Stage, mark: Mark) {
        self.batch.clear();
        self.finished.clear();
        (self.stream_ended, self.error) = (false, None);
        self.enter(stage, mark);
        if self.polling.is_none() {
            self.quiet_since = mark.at;
        }
    }

    fn on_call(&mut self, call: &Arc<Call>, mark: Mark, running: &mut Running) {
        let mut step = Step::new(call.clone(), mark);
        if call.only_waits() {
            step.task = running.polled_by(call);
            self.repeats.forget();
        } else if self.repeats_a_look(call) {
            step.is_aside = true;
        } else {
            self.polling = None;
            self.repeats.note_call(call);
        }
        let sends_input = step.task.is_some()
            && call
                .actions()
                .any(|action| matches!(action, Action::Poll { types: true, .. }));
        if self.stage != (Stage::Calling { answering: false }) {
            self.on_model_item(Stage::Calling { answering: false }, mark);
        }
        if self.polling.is_none()
            || sends_input && step.task.as_ref().is_some_and(|task| task.empty_polls == 0)
        {
            self.quiet_since = mark.at;
        }
        if self.batch.len() < LARGEST_BATCH {
            self.batch.push_back(step);
        }
    }

    /// Notes a read that follows an empty poll, and returns whether the same one has before.
    fn repeats_a_look(&mut self, call: &Call) -> bool {
        let is_quiet = self
            .polling
            .as_ref()
            .and_then(Polling::task)
            .is_some_and(|task| task.empty_polls > 0);
        if !is_quiet || !call.only_reads() {
            return false;
        }
        let is_known = self.looks.contains(&call.digest());
        if !is_known {
            self.looks.truncate(7);
            self.looks.insert(0, call.digest());
        }
        is_known
    }

    fn on_output(&mut self, output: &Output<'_>, mark: Mark, running: &mut Running) {
        let index = self.batch.iter().position(|step| {
            step.answer.is_none() && (step.call.id == output.call_id || output.call_id.is_empty())
        });
        if self.stage == (Stage::Calling { answering: false }) {
            // From 0.66 to 0.98 the `token_count` at a stream's end stands between a call and its output.
            self.calls_are_timed = self.stream_ended;
        }
        self.stream_ended = true;
        let Some(index) = index else {
            if self.batch.is_empty() && (self.steps > 0 || self.start_unseen) {
                self.progress(Stage::Requested, mark);
            }
            return;
        };
        self.batch[index].answer = Some(Answer {
            at: mark.at,
            outcome: output.outcome.clone(),
            wall: output.wall,
        });
        if output.outcome == Outcome::Aborted
            || self
                .batch
                .front()
                .is_some_and(|first| index > 0 && first.answer.is_some())
        {
            self.stage = Stage::Calling { answering: true };
            return;
        }
        let Some(mut step) = self.batch.remove(index) else {
            return;
        };
        self.steps += 1;
        self.enter(
            if self.batch.is_empty() {
                Stage::Requested
            } else {
                Stage::Calling { answering: true }
            },
            mark,
        );
        match step.task.take() {
            Some(polled) => {
                let task = running.note_poll(&polled, output, mark.at);
                let news = task.as_ref().map(|task| task.empty_polls == 0);
                step.task = task.or(Some(polled));
                self.on_poll_answered(&step, news, mark);
            }
            None if output.outcome == Outcome::NoNews => {
                self.on_poll_answered(&step, Some(false), mark)
            }
            None if self.polling.is_some() && (step.is_aside || passes_time(&step.call)) => {}
            None => self.on_work_answered(&step, output, mark, running),
        }
        if self.recent.len() == RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back(step);
    }

    /// `news` is whether the work printed anything, or `None` if it has ended.
    fn on_poll_answered(&mut self, step: &Step, news: Option<bool>, mark: Mark) {
        if news != Some(false) {
            self.quiet_since = mark.at;
        }
        let (first, from_step) = self
            .polling
            .take()
            .map_or((step.sent, self.steps), |polling| {
                (polling.first, polling.from_step)
            });
        self.polling = news.map(|_| Polling {
            step: step.clone(),
            first,
            from_step,
        });
    }

    fn on_work_answered(
        &mut self,
        step: &Step,
        output: &Output<'_>,
        mark: Mark,
        running: &mut Running,
    ) {
        (self.quiet_since, self.polling) = (mark.at, None);
        running.note_answer(step, output, &self.finished);
        if output.outcome == Outcome::Refused {
            self.refused += 1;
        } else if !self.ran_a_command {
            self.ran_a_command = step.call.ran_a_command(&output.outcome);
        }
        // `Some(true)` for a failure that the log states, `Some(false)` for one that the text suggests.
        let failure = match output.outcome {
            Outcome::Failed | Outcome::Refused | Outcome::Exited(..=-1 | 1..) => Some(true),
            Outcome::Answered if !step.call.is_cell() => None,
            Outcome::Answered if self.finished.is_empty() => {
                output.printed().reads_like_failure().then_some(false)
            }
            Outcome::Answered => self
                .finished
                .iter()
                .any(|finished| finished.failed)
                .then_some(true),
            _ => None,
        };
        match failure {
            Some(proven) => {
                let printed = output.printed().into_owned();
                let failed = Failed {
                    sent: step.sent,
                    printed,
                    proven,
                    step: self.steps,
                };
                self.repeats.note_failure(&step.call, failed);
            }
            None => self.repeats.note_success(&step.call),
        }
    }
}

/// A sleep, or a look at the list of agents, between polls.
fn passes_time(call: &Call) -> bool {
    call.only_waits()
        && !call
            .actions()
            .any(|action| matches!(action, Action::AwaitAgents(_)))
}

/// Signs that the writer marks its turns, for a fold that has missed the marker itself.
fn shows_markers(record: &Record<'_>) -> bool {
    match &record.body {
        Body::MessageEvent { has_phase } => *has_phase,
        Body::Context(context) => context.turn_id.is_some(),
        Body::Usage(usage) if usage.names_its_limit() => true,
        _ => matches!(record.form, Form::Paginated(_)),
    }
}
