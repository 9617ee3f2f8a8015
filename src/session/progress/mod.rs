//! The one meaning of progress: something new.
//!
//! An edit is progress, and so is a call or a result that was not seen since the last such thing.
//! The same call with the same result is not, be it a success or a failure, and neither is a round
//! that only does again what earlier ones did. Going on so with pauses is waiting for something.
//! Going on so without them is a loop.

mod cycle;
pub mod identity;
mod result;
pub mod signs;
pub mod text;

use std::collections::VecDeque;
use std::mem::discriminant;
use std::sync::Arc;

use cycle::{Cycle, SeenReadings};
use result::ToolResult;

use crate::model::{Action, Call, Finished, Mark, Outcome, Printed, Work};
use crate::util::sentence::excerpt;
use crate::util::time::Time;
use crate::util::{digest, shell};

/// A step is forgotten after this many others.
const MEMORY: u64 = 64;
/// This many equal failures are a loop, and this many tries with pauses between are a wait.
const FEW_TRIES: u64 = 4;
/// This many equal successes are a loop. Healthy work repeats a success more often than a failure.
const MANY_TRIES: u64 = 6;

/// What a turn, and the turns that followed it without a prompt, have done lately.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// The latest steps, the least recently tried first.
    tried: VecDeque<Tried>,
    /// How many steps were noted.
    steps: u64,
    /// The value of `steps` at the last new thing.
    last_news: u64,
    /// The step that is being repeated.
    repeated_step: Option<Repeat>,
    cycles: Vec<Cycle>,
    readings: SeenReadings,
    /// The digest of the last message with which a hook sent the answer back.
    hook_message: Option<u64>,
    /// The offset of the latest sleep or poll.
    last_pause: Option<u64>,
    /// The offset of the call whose work was polled last, and `last_pause` before those polls.
    polled: Option<(u64, Option<u64>)>,
    /// The digest of the last answer that was a piece of work.
    answer: Option<u64>,
    /// When anything was last noted.
    last_at: Option<Time>,
    tokens: u64,
}

/// One call with one result.
#[derive(Clone, Debug)]
struct Tried {
    call: u64,
    /// Most calls are made once, so a result is read only once its call comes again.
    result: Option<ToolResult>,
    /// The value of [`Progress::steps`] at its latest try.
    step: u64,
    /// The offset of its latest try.
    offset: u64,
    /// How often it was tried since the last new thing, and where that began.
    tries: u64,
    first: Start,
    /// The id of the call at `first`.
    first_id: String,
}

/// Where a run of repeats began.
#[derive(Clone, Copy, Debug)]
struct Start {
    mark: Mark,
    /// How many tokens had been spent by then.
    tokens: u64,
}

/// Something that is done again and again, to no effect.
#[derive(Clone, Debug)]
pub struct Repeat {
    pub what: Repeated,
    pub tries: u64,
    pub first: Mark,
    /// The time of the latest try.
    pub last_at: Option<Time>,
    /// Whether the model sleeps or polls between the tries, and so is waiting for something.
    pub has_pauses: bool,
    pub tokens: u64,
}

/// What is repeated.
#[derive(Clone, Debug)]
pub enum Repeated {
    Call {
        call: Arc<Call>,
        /// The id that it had at its first try.
        first_id: String,
        /// The last line of its result.
        last_line: Option<String>,
        went: Went,
    },
    /// A hook sends the answer back with the same message.
    HookPrompt,
    Compaction,
    /// Turns start without a prompt, as under a goal.
    Turn,
}

/// How a repeated call went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Went {
    Well,
    /// No exit code says that it failed, but its text does.
    SeeminglyWrong,
    Wrong,
}

/// A call and its answer, as [`Progress`] takes them in.
pub struct Attempt<'a> {
    pub call: &'a Arc<Call>,
    pub sent: Mark,
    pub answered_at: Option<Time>,
    pub outcome: &'a Outcome,
    pub printed: Printed<'a>,
    /// Whether a tool that the call's cell used has failed.
    pub has_nested_failure: bool,
}

impl Attempt<'_> {
    fn has_failed(&self) -> bool {
        self.outcome.is_failure() || self.has_nested_failure
    }

    /// Work that goes on is one thing when it starts and another when it ends.
    fn key(&self) -> u64 {
        let call = identity::of_call(self.call);
        if matches!(self.outcome, Outcome::Running(_)) {
            digest::of(call)
        } else {
            call
        }
    }
}

/// How a step stands to those before it.
enum Novelty {
    New,
    /// It is known, and this is how often it was tried since the last new thing. The offset is
    /// that of the try before.
    Known {
        tries: u64,
        first: Start,
        previous_offset: u64,
    },
}

impl Progress {
    /// What is being repeated now, if anything is. A whole round says more than one of its steps.
    pub fn repeat(&self) -> Option<Repeat> {
        let Some(cycle) = self.cycles.iter().find(|cycle| cycle.is_stuck()) else {
            let repeat = self.repeated_step.clone()?;
            return Some(Repeat {
                last_at: self.last_at,
                ..repeat
            });
        };
        Some(Repeat {
            what: cycle.what.clone(),
            tries: cycle.tries(),
            first: cycle.idle_since.mark,
            last_at: self.last_at,
            has_pauses: self.last_pause >= Some(cycle.previous_round),
            tokens: self.tokens - cycle.idle_since.tokens,
        })
    }

    pub fn is_repeating(&self) -> bool {
        self.repeated_step.is_some() || self.cycles.iter().any(Cycle::is_stuck)
    }

    /// Whether this call was made lately.
    pub fn knows(&self, call: &Call) -> bool {
        let key = identity::of_call(call);
        self.tried
            .iter()
            .any(|tried| tried.call == key || tried.call == digest::of(key))
    }

    /// Whether steps from before the first one noted could change what it says.
    pub fn depends_on_its_start(&self) -> bool {
        self.last_news <= MEMORY || self.cycles.iter().any(|cycle| cycle.tries() > 1)
    }

    /// Takes in a step of the model's own work.
    pub fn note_step(&mut self, attempt: &Attempt<'_>) {
        self.last_at = attempt.answered_at;
        let call = attempt.call;
        // The polls of a try are part of it, and no pause between tries.
        if let Some((_, pause)) = self
            .polled
            .take_if(|(origin, _)| *origin == attempt.sent.offset)
        {
            self.last_pause = pause;
        }
        let follows_itself = self
            .tried
            .back()
            .is_some_and(|last| last.call == attempt.key());
        let was_made_before = !self.cycles.is_empty() && self.knows(call);
        let novelty = self.weigh_attempt(attempt);
        let edits = !attempt.has_failed() && call.actions().any(|action| *action == Action::Patch);
        if edits && !follows_itself {
            return self.note_edit();
        }
        // A new result of the very same call is new. Another range of the same file is not.
        let only_reads_again =
            !self.cycles.is_empty() && self.readings.note(call) && !was_made_before;
        match novelty {
            Novelty::New if only_reads_again || call.only_keeps_notes() => {}
            Novelty::New => self.note_news_in_round(),
            Novelty::Known {
                tries,
                first,
                previous_offset,
            } => {
                if pauses(call) {
                    self.note_pause(attempt.sent);
                }
                let has_pauses = self.last_pause >= Some(previous_offset);
                self.note_repeat(attempt, tries, first, has_pauses);
            }
        }
    }

    fn note_repeat(&mut self, attempt: &Attempt<'_>, tries: u64, first: Start, has_pauses: bool) {
        if tries < FEW_TRIES {
            return;
        }
        let printed = attempt.printed.text();
        let went = if attempt.has_failed() {
            Went::Wrong
        } else if text::reads_like_failure(&printed) {
            Went::SeeminglyWrong
        } else {
            Went::Well
        };
        // Of several steps that take turns, a failure says most and a mere sleep least.
        let says_less = match self.repeated_step.as_ref().map(|repeat| &repeat.what) {
            Some(Repeated::Call { went: known, .. }) => {
                went == Went::Well && (*known != Went::Well || printed.is_empty())
            }
            _ => false,
        };
        if let Some(repeat) = self.repeated_step.as_mut().filter(|_| says_less) {
            repeat.tries = repeat.tries.max(tries);
            return;
        }
        if went == Went::Well && !has_pauses && tries < MANY_TRIES {
            return;
        }
        let last_line = text::last_line(&printed).map(|line| excerpt(line, 200));
        self.repeated_step = Some(Repeat {
            what: Repeated::Call {
                call: attempt.call.clone(),
                first_id: self
                    .tried
                    .back()
                    .map(|tried| tried.first_id.clone())
                    .unwrap_or_default(),
                last_line,
                went,
            },
            tries,
            first: self
                .repeated_step
                .as_ref()
                .map_or(first.mark, |repeat| repeat.first),
            last_at: attempt.answered_at,
            has_pauses,
            tokens: self.tokens - first.tokens,
        });
    }

    /// Takes in a look that the model takes between polls, and returns whether it shows anything new.
    pub fn note_aside(&mut self, attempt: &Attempt<'_>) -> bool {
        !attempt.call.only_waits() && self.note_input(attempt)
    }

    /// Takes in a step that is part of a wait for running work, such as typing into a command.
    /// Returns whether it is new. Such steps never make a loop, as the wait has its own limit.
    pub fn note_input(&mut self, attempt: &Attempt<'_>) -> bool {
        let novelty = self.weigh_attempt(attempt);
        let is_new = matches!(novelty, Novelty::New);
        if is_new {
            self.note_news_in_round();
        }
        is_new
    }

    /// Takes in the end of a tool that a cell called, and returns whether it is progress.
    pub fn note_nested(&mut self, finished: &Finished, printed: Printed<'_>, mark: Mark) -> bool {
        let key = match &finished.work {
            Work::Patch if finished.has_failed => return false,
            Work::Patch => {
                self.note_edit();
                return true;
            }
            Work::Command { text, .. } => digest::of(("nested", identity::of_script(text))),
            Work::Mcp { tool } => digest::of(("nested", tool)),
        };
        let outcome = Outcome::Exited(finished.has_failed.into());
        // The cell's own step says whether the round has news: only that knows what it reads.
        matches!(self.weigh(key, "", mark, &outcome, printed), Novelty::New)
    }

    fn weigh_attempt(&mut self, attempt: &Attempt<'_>) -> Novelty {
        self.weigh(
            attempt.key(),
            &attempt.call.id,
            attempt.sent,
            attempt.outcome,
            attempt.printed,
        )
    }

    /// Holds a step against those that are remembered, and remembers it.
    fn weigh(
        &mut self,
        call: u64,
        id: &str,
        sent: Mark,
        outcome: &Outcome,
        printed: Printed<'_>,
    ) -> Novelty {
        self.steps += 1;
        while self
            .tried
            .front()
            .is_some_and(|tried| tried.step + MEMORY < self.steps)
        {
            self.tried.pop_front();
        }
        let could_be_a_repeat = |tried: &Tried| {
            tried.call == call && (tried.step >= self.last_news || !self.cycles.is_empty())
        };
        let mut result = None;
        if outcome.is_failure() || self.tried.iter().any(could_be_a_repeat) {
            let kept = self.tried.iter().filter_map(|tried| tried.result.as_ref());
            result = Some(ToolResult::new(outcome, printed.text(), kept));
        }
        let is_same = |tried: &Tried| {
            if tried.call != call {
                return false;
            }
            match (&tried.result, &result) {
                (Some(known), Some(result)) => known.digest() == result.digest(),
                // A failure is always read, so an unread result was none.
                _ => !outcome.is_failure(),
            }
        };
        let known = self
            .tried
            .iter()
            .rposition(is_same)
            .and_then(|index| self.tried.remove(index));

        let here = Start {
            mark: sent,
            tokens: self.tokens,
        };
        let previous_offset = known.as_ref().map(|known| known.offset);
        let (tries, first, first_id) = match known {
            Some(known) if known.step >= self.last_news => {
                (known.tries + 1, known.first, known.first_id)
            }
            _ => (1, here, id.to_owned()),
        };
        let offset = sent.offset;
        self.tried.push_back(Tried {
            call,
            result,
            step: self.steps,
            offset,
            tries,
            first,
            first_id,
        });
        match previous_offset {
            Some(previous_offset) => Novelty::Known {
                tries,
                first,
                previous_offset,
            },
            None => {
                self.last_news = self.steps;
                self.repeated_step = None;
                Novelty::New
            }
        }
    }

    fn note_edit(&mut self) {
        self.note_news();
        self.cycles.clear();
        self.readings = SeenReadings::default();
    }

    /// Takes in something new that is no step, such as a web search.
    pub fn note_news(&mut self) {
        self.steps += 1;
        self.last_news = self.steps;
        self.repeated_step = None;
        self.note_news_in_round();
    }

    /// Takes in something that is new to the current round, such as output of running work.
    pub fn note_news_in_round(&mut self) {
        for cycle in &mut self.cycles {
            cycle.note_news();
        }
    }

    /// Takes in a sleep or a poll.
    pub fn note_pause(&mut self, mark: Mark) {
        self.last_pause = Some(mark.offset);
    }

    /// Takes in a poll of the work that the call at `origin` began.
    pub fn note_poll(&mut self, mark: Mark, origin: Option<Mark>) {
        let origin = origin.map(|origin| origin.offset);
        if origin != self.polled.map(|(known, _)| known) {
            self.polled = origin.map(|origin| (origin, self.last_pause));
        }
        self.note_pause(mark);
    }

    pub fn note_tokens(&mut self, tokens: u64) {
        self.tokens = self.tokens.saturating_add(tokens);
    }

    /// Takes in that a hook has sent the answer back with the message that has this digest.
    pub fn note_hook_prompt(&mut self, message: u64, mark: Mark) {
        if self
            .hook_message
            .replace(message)
            .is_some_and(|last| last != message)
        {
            self.note_news();
        }
        self.begin_round(Repeated::HookPrompt, mark);
    }

    /// Takes in a compaction, or the start of a turn that had no prompt.
    pub fn begin_round(&mut self, what: Repeated, mark: Mark) {
        self.last_at = mark.at;
        let start = Start {
            mark,
            tokens: self.tokens,
        };
        let is_it = |cycle: &&mut Cycle| discriminant(&cycle.what) == discriminant(&what);
        match self.cycles.iter_mut().find(is_it) {
            Some(cycle) => cycle.begin_round(start),
            None => self.cycles.push(Cycle::new(what, start)),
        }
    }

    /// Takes in the end of a turn, with its answer.
    pub fn note_turn_end(&mut self, answer: Option<&str>, at: Option<Time>) {
        if !self
            .cycles
            .iter()
            .any(|cycle| matches!(cycle.what, Repeated::Turn))
        {
            return;
        }
        self.last_at = at;
        let answer = answer.and_then(identity::of_answer);
        if answer.is_some() && answer != std::mem::replace(&mut self.answer, answer) {
            self.note_news_in_round();
        }
    }
}

/// Whether a call sleeps, or asks whether something has happened yet.
pub fn pauses(call: &Call) -> bool {
    call.cell.as_ref().is_some_and(|cell| cell.timer.is_some())
        || call.invocations.iter().any(|invocation| {
            invocation.action == Action::Sleep
                || invocation.command().is_some_and(shell::is_polling)
        })
}
