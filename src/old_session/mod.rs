//! One fold over records: turns, paired calls, running commands and cells.
//!
//! The fold can start anywhere and be fed more, so a whole file, a tail and a live file share it.
//! It does no I/O, and keeps no more of a giant session than of a small one.

mod advance;
mod pairing;
mod repeats;
mod running;
mod step;
pub mod trace;
mod turn;

use std::collections::VecDeque;
use std::time::Duration;

pub use repeats::{Repeat, Repeated};
pub use running::{Link, Origin, Task};
pub use step::{Answer, Step};
pub use turn::{Ending, Era, Polling, Stage, Turn};

use crate::rollout::{AbortReason, Body, Context, Form, Header, Mark, Record, UserItem};
use crate::util::time::{Time, between};
use crate::util::uuid;
use pairing::Pairing;
use running::Running;

/// How many earlier waits are kept, the latest ones.
pub const MOST_PAST: usize = 1000;
/// A copy of a parent's history is written at once, and so within this time of the header.
const COPY_TIME: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Session {
    pub header: Option<Header>,
    /// The latest one.
    pub context: Option<Context>,
    /// The last one.
    pub turn: Option<Turn>,
    pub past: VecDeque<Past>,
    pub last_at: Option<Time>,
    /// Whether this Codex is known to record the end of each model stream.
    pub records_stream_ends: bool,
    /// Whether it records the end of each call that is nested in a cell.
    pub records_nested_ends: bool,
    /// Whether it has called on sub-agents or a review in the part that was folded.
    pub has_delegated: bool,
    /// Whether a header stands where Codex cannot have written it, as after `cat a.jsonl b.jsonl`.
    pub is_merged: bool,
    /// Of the first record that was folded.
    first_at: Option<Time>,
    pairing: Pairing,
    running: Running,
    /// Waits shorter than this are forgotten when they end.
    notable: Duration,
    beginning: Beginning,
    /// Whether the file may hold a copy of its parent's history.
    forked: bool,
}

/// Where the fold began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Beginning {
    NothingYet,
    Header,
    Midway { marks_turns: bool },
}

/// A turn as it stood when one of its waits came to an end.
#[derive(Clone, Debug)]
pub struct Past {
    pub turn: Turn,
    pub context: Option<Context>,
    pub end: PastEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PastEnd {
    /// The log stops, and goes on with a new turn at this time.
    CutOff(Option<Time>),
    Interrupted(Time),
    /// The wait ended by itself. `wall` is how long the tool says that it ran.
    Ended {
        at: Time,
        wall: Option<Duration>,
        by: Arrival,
    },
}

/// What came at the end of a wait, and so was what it had been for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Reply,
    Compaction,
    Other,
}

impl Session {
    pub fn new(notable: Duration) -> Self {
        Self {
            header: None,
            context: None,
            turn: None,
            past: VecDeque::new(),
            last_at: None,
            records_stream_ends: false,
            records_nested_ends: false,
            has_delegated: false,
            is_merged: false,
            first_at: None,
            pairing: Pairing::default(),
            running: Running::default(),
            notable,
            beginning: Beginning::NothingYet,
            forked: false,
        }
    }

    /// A fold that will begin in the middle of the file that begins so.
    pub fn midway(header: Option<Header>, marks_turns: bool, notable: Duration) -> Self {
        let forked = header
            .as_ref()
            .is_some_and(|header| header.parent.is_some());
        Self {
            header,
            beginning: Beginning::Midway { marks_turns },
            forked,
            ..Self::new(notable)
        }
    }

    pub fn id(&self) -> Option<&str> {
        self.header.as_ref()?.id.as_deref()
    }

    /// Every call with no output, in order.
    pub fn unanswered(&self) -> Vec<&Step> {
        self.pairing.unanswered()
    }

    /// Whether there were too many of them to keep.
    pub fn has_dropped_calls(&self) -> bool {
        self.pairing.has_dropped
    }

    /// Whether the call at this offset is open, or began work that still runs.
    pub fn awaits(&self, offset: u64) -> bool {
        self.running.began_at(offset)
            || self
                .turn
                .as_ref()
                .and_then(Turn::awaited_step)
                .is_some_and(|step| step.sent.offset == offset)
    }

    /// Whether records before the first one folded could change how the last turn stands.
    pub fn lacks_history(&self) -> bool {
        matches!(self.beginning, Beginning::Midway { .. })
            && self.turn.as_ref().is_none_or(Turn::lacks_history)
    }

    pub fn apply(&mut self, record: &Record<'_>) {
        match &record.body {
            Body::Header(header) => self.read_header(header, record.mark.at),
            Body::Context(context) => self.context = Some(context.clone()),
            Body::StreamEnded => self.records_stream_ends = true,
            Body::ReviewStarted => self.has_delegated = true,
            Body::Call(call) => self.has_delegated |= call.may_delegate(),
            Body::Running(ids) => self.running.note_listed(ids),
            Body::RolledBack { turns } => self.roll_back(*turns),
            _ => {}
        }
        if let Some(era) = self.era_of_new_turn(record) {
            self.begin_turn(record, era);
        }
        if self.beginning == Beginning::NothingYet {
            self.beginning = Beginning::Midway { marks_turns: false };
        }
        (self.first_at, self.last_at) = (
            self.first_at.or(record.mark.at),
            record.mark.at.or(self.last_at),
        );
        self.records_nested_ends = matches!(record.form, Form::Paginated(_));
        if !matches!(record.body, Body::Other | Body::Header(_)) {
            self.advance_turn(record);
        }
    }

    /// Only the first header is the file's own. It repeats, and a fork copies its parent's.
    fn read_header(&mut self, header: &Header, written_at: Option<Time>) {
        let is_before = |first: Option<Time>, second| first.is_some() && first < second;
        let is_misplaced = self.turn.is_some() && is_before(written_at, self.first_at);
        match &self.header {
            Some(own) if own.id == header.id => {}
            Some(own) => {
                // An ancestor began earlier, and only a fork holds copies of its header, which may repeat.
                // If the fork has lost its first line, such a copy is the first header.
                let is_copier = header.parent == own.id && self.first_at >= header.started_at;
                let is_younger = is_before(own.started_at, header.started_at)
                    && own.parent != header.id
                    && !is_copier;
                self.is_merged |= is_younger || is_misplaced && !self.forked;
                self.forked = true;
            }
            None => {
                self.is_merged |= is_misplaced;
                self.forked = header.parent.is_some();
                self.last_at = self.last_at.or(header.started_at);
                self.header = Some(header.clone());
            }
        }
        if self.beginning == Beginning::NothingYet {
            self.beginning = Beginning::Header;
        }
    }

    /// `Some` if the record begins a turn.
    fn era_of_new_turn(&self, record: &Record<'_>) -> Option<Era> {
        let unmarked = if record.form == Form::Bare {
            Era::Bare
        } else {
            Era::Unmarked
        };
        let is_prompt = match record.body {
            Body::UserItem(UserItem::Text(_)) => record.form == Form::Bare,
            ref body => matches!(body, Body::Prompt),
        };
        match (&record.body, &self.turn) {
            // A review's `task_started` is its child's, passed on.
            (Body::TurnStarted { .. }, Some(turn)) if turn.awaits_review_id() => None,
            (Body::TurnStarted { .. }, _) => Some(Era::Marked),
            (Body::ReviewStarted, Some(turn))
                if turn.is_open() && turn.stage == Stage::Preparing =>
            {
                None
            }
            (Body::ReviewStarted, _) => Some(unmarked),
            (Body::Other | Body::Header(_), _) => None,
            (_, None) if self.beginning == (Beginning::Midway { marks_turns: true }) => {
                Some(Era::Marked)
            }
            (_, None) if self.beginning != Beginning::Header => Some(unmarked),
            (Body::Call(_), None) => Some(unmarked),
            (_, None) => is_prompt.then_some(unmarked),
            (_, Some(turn)) if is_prompt => turn.is_displaced_by_prompt().then_some(unmarked),
            // A file that an older Codex went on with, or whose `task_started` is lost.
            (Body::Call(_), Some(turn)) if !turn.is_open() => Some(turn.era),
            _ => None,
        }
    }

    fn begin_turn(&mut self, record: &Record<'_>, era: Era) {
        let id = if let Body::TurnStarted { id } = &record.body {
            id.clone()
        } else {
            None
        };
        let previous = self.turn.take();
        let number = previous.as_ref().map_or(0, |turn| turn.number) + 1;
        let mut turn = Turn::new(number, id, era, record.mark);
        turn.inherited = self.is_inherited(record, turn.id.as_deref());
        turn.start_unseen = previous.is_none() && self.beginning != Beginning::Header;
        if matches!(
            record.body,
            Body::TurnStarted { .. } | Body::Context(_) | Body::UserItem(UserItem::Preamble)
        ) {
            turn.stage = Stage::Preparing;
        }
        turn.calls_are_timed = self
            .header
            .as_ref()
            .and_then(|header| header.version.as_deref())
            .is_none_or(times_calls);
        self.turn = Some(turn);
        previous
            .into_iter()
            .for_each(|previous| self.retire(previous, record.mark));
    }

    fn is_inherited(&self, record: &Record<'_>, turn_id: Option<&str>) -> bool {
        let Some(header) = self.header.as_ref().filter(|_| self.forked) else {
            return false;
        };
        match (record.form, header.own_history_from) {
            (Form::Paginated(ordinal), Some(own)) => ordinal < own,
            _ => {
                let [turn, thread] =
                    [turn_id, header.id.as_deref()].map(|id| uuid::time_in_id(id?));
                turn.is_some() && turn < thread
            }
        }
    }

    /// Keeps a turn that is over if it was cut off, or interrupted after a notable wait.
    fn retire(&mut self, turn: Turn, next: Mark) {
        let began = self.header.as_ref().and_then(|header| header.started_at);
        let in_copy =
            self.forked && between(began, turn.last_at).is_some_and(|span| span < COPY_TIME);
        if turn.inherited || in_copy && turn.id.as_deref().is_none_or(|id| !uuid::is_uuid(id)) {
            return self.pairing.forget_from(turn.started.offset);
        }
        let end = match turn.interrupted_at() {
            Some(at) if between(turn.waiting_since(), Some(at)) >= Some(self.notable) => {
                PastEnd::Interrupted(at)
            }
            None if turn.was_cut_off() => PastEnd::CutOff(next.at),
            _ => return,
        };
        self.keep(turn, end);
    }

    fn keep(&mut self, turn: Turn, end: PastEnd) {
        if self.past.len() == MOST_PAST {
            self.past.pop_front();
        }
        self.past.push_back(Past {
            turn,
            context: self.context.clone(),
            end,
        });
    }

    /// The user took turns back, and with them whatever they were waiting for.
    fn roll_back(&mut self, turns: u64) {
        let Some(last) = &mut self.turn else { return };
        let first_gone = (last.number + 1).saturating_sub(turns);
        self.past.retain(|past| past.turn.number < first_gone);
        last.rolled_back = true;
        if last.is_complete() {
            return;
        }
        last.ending.get_or_insert(Ending::Aborted {
            reason: AbortReason::Replaced,
            at: last.last_at,
        });
    }

    fn advance_turn(&mut self, record: &Record<'_>) {
        let Some(turn) = &mut self.turn else { return };
        match &record.body {
            Body::Call(call) => self.pairing.open(Step::new(call.clone(), record.mark)),
            Body::Output(output) => self.pairing.close(&output.call_id),
            Body::Finished(finished) => self.running.note_finished(finished),
            _ => {}
        }
        let is_notable = between(turn.waiting_since(), record.mark.at) >= Some(self.notable);
        let before = (is_notable && turn.is_waiting() && !turn.inherited).then(|| turn.clone());
        turn.apply(record, &mut self.running);
        if let (Some(before), Some(at)) = (before, record.mark.at)
            && turn.interrupted_at().is_none()
            && (!turn.is_open() || turn.waiting_since() > before.waiting_since())
        {
            let wall = if let Body::Output(output) = &record.body {
                output.wall
            } else {
                None
            };
            let by = match record.body {
                Body::Thought | Body::Search | Body::Message { .. } | Body::Call(_) => {
                    Arrival::Reply
                }
                Body::Compacted => Arrival::Compaction,
                _ => Arrival::Other,
            };
            // Tries that came good with nothing changed were asking after something, which is polling.
            if !matches!(record.body, Body::Output(_))
                || !before.retries_its_loop()
                || !turn.last_step_went_well()
            {
                self.keep(before, PastEnd::Ended { at, wall, by });
            }
        }
    }
}

/// Up to 0.65 a call is written only with its output. A turn's own records overrule this guess.
fn times_calls(version: &str) -> bool {
    semver::Version::parse(version).map_or(true, |version| (version.major, version.minor) > (0, 65))
}
