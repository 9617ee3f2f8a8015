//! The fold over a log's records: turns, paired calls, progress, and the one account of time.
//!
//! It cuts each turn into [`Span`]s that add up to it. The hang point is the open span, the earlier
//! hangs are closed ones that had stalled, and the timeline draws them all.
//!
//! The fold can start anywhere and be fed more, so a whole file, its end and a live file share it.
//! It does no I/O, and keeps no more of a giant session than of a small one.

mod account;
mod advance;
mod answers;
mod calls;
mod ledger;
mod limits;
mod narrow;
mod pairing;
mod polling;
mod presence;
pub mod progress;
mod provenance;
mod running;
mod span;
mod step;
mod tally;
mod turn;
mod turns;

use std::sync::Arc;

pub use account::Horizon;
use advance::Books;
use ledger::Ledger;
pub use ledger::MOST_NOTABLE;
pub use limits::{Allowance, StallLimits};
pub use narrow::Narrowed;
use pairing::Pairing;
pub use progress::{Repeat, Repeated, Went};
use provenance::{Beginning, Provenance};
pub use running::{Link, Task};
pub use span::{
    Awaited, CallWait, CompactionSign, ModelCue, ModelWait, Part, Span, SpanEnd, category_of,
    kind_of,
};
pub use step::{Answer, Step};
pub use tally::Tally;
pub use turn::{Ending, Sleep, Stage, Turn, TurnInfo};

use crate::model::{Action, Body, Detail, Header, Quota, Record, Settings};
use crate::util::time::Time;

/// What the records so far say of one session.
#[derive(Debug)]
pub struct Session {
    /// The latest settings.
    pub settings: Option<Arc<Settings>>,
    /// The turn that the session's status goes by.
    pub turn: Option<Turn>,
    /// The name that the log gives the session.
    pub title: Option<String>,
    /// The time of the last record.
    pub last_at: Option<Time>,
    /// Whether this agent is known to record the end of each of the model's streams.
    pub records_stream_ends: bool,
    /// Whether it has called on sub-agents or a review in the part that was folded.
    pub has_delegated: bool,
    /// Whether two turns have gone on side by side, which takes two processes.
    pub has_two_writers: bool,
    /// When the usage window resets that was last seen full, unless it was seen free since.
    pub window_resets_at: Option<Time>,
    /// Whether the model has been given a task, and has not answered it.
    has_task: bool,
    /// Turns that were open when a later one began. Either they died, or they have another writer.
    parked: Vec<turns::Parked>,
    /// The number of the turn that got the last record.
    last_written: u64,
    /// How many turns have begun.
    turns: u64,
    provenance: Provenance,
    pairing: Pairing,
    books: Books,
}

impl Session {
    /// A fold that will begin at the start of a log.
    pub fn new(limits: StallLimits) -> Self {
        Self {
            settings: None,
            turn: None,
            title: None,
            last_at: None,
            records_stream_ends: false,
            has_delegated: false,
            has_two_writers: false,
            window_resets_at: None,
            has_task: false,
            parked: Vec::new(),
            last_written: 0,
            turns: 0,
            provenance: Provenance::default(),
            pairing: Pairing::default(),
            books: Books {
                running: running::Running::default(),
                ledger: Ledger::new(limits),
            },
        }
    }

    /// A fold that will begin in the middle of a log, of which this much is known.
    pub fn midway(
        header: Option<Header>,
        settings: Option<Arc<Settings>>,
        detail: Detail,
        limits: StallLimits,
    ) -> Self {
        Self {
            provenance: Provenance::midway(header, detail),
            settings,
            ..Self::new(limits)
        }
    }

    pub fn header(&self) -> Option<&Header> {
        self.provenance.header.as_ref()
    }

    pub fn id(&self) -> Option<&str> {
        self.header()?.id.as_deref()
    }

    pub fn limits(&self) -> StallLimits {
        self.books.ledger.limits
    }

    /// Whether a header stands where no agent can have written it, as after `cat a.jsonl b.jsonl`.
    pub fn is_merged(&self) -> bool {
        self.provenance.is_merged
    }

    /// The call that began the latest work that still runs in the background.
    pub fn latest_background_call(&self) -> Option<&running::Origin> {
        self.books.running.latest()?.origin.as_ref()
    }

    /// The last turn, unless it is only a copy of the parent's.
    pub fn own_turn(&self) -> Option<&Turn> {
        self.turn.as_ref().filter(|turn| !turn.info.is_inherited)
    }

    /// Whether there is work that the model would go on with if it were told to. A review cannot be
    /// taken up again, and a prompt that never got through may have changed the task.
    pub fn has_open_task(&self) -> bool {
        self.has_task
            && self.own_turn().is_some_and(|turn| {
                !matches!(
                    turn.stage,
                    Stage::Reviewing | Stage::Preparing | Stage::Admitting
                ) && !turn.ends_unmarked()
            })
    }

    /// The spans that the latest record has closed.
    pub fn just_closed(&self) -> &[Span] {
        &self.books.ledger.just_closed
    }

    /// The last turn's spans that no record has closed. See [`Turn::open_spans`].
    pub fn open_spans(&self, horizon: Horizon) -> Vec<Span> {
        match self.own_turn() {
            Some(turn) => turn.open_spans(horizon, self.limits()),
            None => Vec::new(),
        }
    }

    /// The span that holds the last turn up, unless that is complete.
    pub fn open_span(&self, horizon: Horizon) -> Option<Span> {
        self.own_turn().filter(|turn| !turn.is_complete())?;
        self.open_spans(horizon).pop()
    }

    /// The spans before the open one that may have stalled, in the order in which they began.
    pub fn notable_spans(&self) -> Vec<Span> {
        let mut unbooked = self.abandoned_spans();
        let mut open = self.open_spans(Horizon::LOG_STOPS);
        if self.own_turn().is_some_and(|turn| !turn.is_complete()) {
            open.pop();
        }
        unbooked.extend(open);
        unbooked.retain(|span| span.is_notable(self.limits()));
        let mut spans: Vec<_> = self
            .books
            .ledger
            .notable
            .iter()
            .cloned()
            .chain(unbooked)
            .collect();
        spans.sort_by_key(|span| (span.began.offset, span.until));
        spans
    }

    /// Whether there were too many notable spans to keep.
    pub fn has_dropped_spans(&self) -> bool {
        self.books.ledger.notable.len() == MOST_NOTABLE
    }

    /// Every call with no output, in order. A fork's copies of its parent's calls are left out.
    pub fn unanswered(&self) -> Vec<&Step> {
        let mut steps = self.pairing.unanswered();
        if let Some(turn) = self.turn.as_ref().filter(|turn| turn.info.is_inherited) {
            steps.retain(|step| step.sent.offset < turn.info.started.offset);
        }
        steps
    }

    /// Whether there were too many calls with no output to keep.
    pub fn has_dropped_calls(&self) -> bool {
        self.pairing.has_dropped
    }

    /// Whether the call at this offset is open, or began work that still runs.
    pub fn awaits(&self, offset: u64) -> bool {
        let awaited = self.turn.as_ref().and_then(Turn::awaited_step);
        self.books.running.began_at(offset)
            || awaited.is_some_and(|step| step.sent.offset == offset)
    }

    /// Whether records before the first one folded could change how the last turn stands.
    pub fn lacks_history(&self) -> bool {
        if !matches!(self.provenance.beginning, Beginning::Midway(_)) {
            return false;
        }
        let Some(turn) = &self.turn else {
            return true;
        };
        let has_only_refusals = turn.tally.refused > 0 && turn.tally.commands == 0;
        if turn.answer().is_some() && !has_only_refusals {
            return false;
        }
        let is_seen_from_its_prompt = turn.is_prompted && !turn.info.start_unseen;
        let is_undecided = has_only_refusals || turn.progress.depends_on_its_start();
        (turn.polls_unseen_work() && !turn.is_complete())
            || (!is_seen_from_its_prompt && is_undecided)
    }

    /// Takes in the next record.
    pub fn apply(&mut self, record: &Record<'_>) {
        self.books.ledger.just_closed.clear();
        if let Body::Presence(presence) = record.body {
            return self.note_presence(Some(presence));
        }
        self.note_presence(None);
        match &record.body {
            Body::Prompt | Body::Call(_) | Body::Thought => self.has_task = true,
            Body::TurnCompleted {
                message: Some(_),
                error: None,
                ..
            }
            | Body::ReviewEnded { .. } => self.has_task = false,
            _ => {}
        }
        match &record.body {
            Body::Header(header) => self.on_header(header, record),
            Body::Settings(settings) => self.settings = Some(settings.clone()),
            Body::StreamEnded => self.records_stream_ends = true,
            Body::ReviewStarted => self.has_delegated = true,
            Body::Call(call) => {
                let delegates = |action: &Action| {
                    matches!(
                        action,
                        Action::Delegate
                            | Action::RunAgent
                            | Action::AwaitAgents(_)
                            | Action::CloseAgents(_)
                    )
                };
                self.has_delegated |= call.actions().any(delegates);
                self.pairing.open(Step::new(call.clone(), record.mark));
            }
            Body::Output(output) => self.pairing.close(&output.call_id),
            Body::Finished(finished, _) => self.books.running.note_finished(finished),
            Body::Running(ids) => self.books.running.note_listed(ids),
            Body::Usage(usage) => match usage.quota {
                Some(Quota::WindowFull { resets_at }) => self.window_resets_at = resets_at,
                Some(Quota::Available) => self.window_resets_at = None,
                Some(Quota::BalanceEmpty) | None => {}
            },
            Body::WorkEnded(handle) => self.books.running.note_ended(handle),
            Body::Title(title) => self.title = Some(title.to_string()),
            Body::RolledBack => self.take_back(),
            _ => {}
        }
        if let Some(turn) = self.turn.as_mut().filter(|turn| turn.info.start_unseen) {
            turn.raise_detail(record.detail);
        }
        if !matches!(
            record.body,
            Body::Other
                | Body::Header(_)
                | Body::RolledBack
                | Body::Running(_)
                | Body::WorkEnded(_)
                | Body::Title(_)
        ) {
            self.give_to_its_turn(record);
        }
        self.provenance.note_record(record);
        self.last_at = record.mark.at.or(self.last_at);
    }

    fn on_header(&mut self, header: &Header, record: &Record<'_>) {
        self.provenance
            .note_header(header, record.mark.at, self.turn.is_some());
        self.last_at = self.last_at.or(header.started_at);
    }
}
