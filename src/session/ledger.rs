//! Where closed spans go.

use std::collections::VecDeque;
use std::time::Duration;

use super::progress::Repeated;
use super::{Awaited, Part, Sleep, Span, SpanEnd, StallLimits};

/// How many notable spans are kept, the latest ones.
pub const MOST_NOTABLE: usize = 1000;

/// The closed spans of a session: for a moment all of them, and for good those that may have stalled.
#[derive(Debug)]
pub struct Ledger {
    pub limits: StallLimits,
    /// The spans that the latest record has closed.
    pub just_closed: Vec<Span>,
    pub notable: VecDeque<Span>,
}

impl Ledger {
    pub fn new(limits: StallLimits) -> Self {
        Self {
            limits,
            just_closed: Vec::new(),
            notable: VecDeque::new(),
        }
    }

    pub fn book(&mut self, span: Span) {
        if span.turn.is_inherited {
            return;
        }
        if span.is_notable(self.limits) {
            if self.notable.len() == MOST_NOTABLE {
                self.notable.pop_front();
            }
            self.notable.push_back(span.clone());
        }
        self.just_closed.push(span);
    }

    pub fn book_all(&mut self, spans: impl IntoIterator<Item = Span>) {
        for span in spans {
            self.book(span);
        }
    }

    /// Takes in, at its end, that the machine slept during the turn with this number.
    pub fn note_sleep(&mut self, turn: u64, sleep: Sleep) {
        for span in self
            .notable
            .iter_mut()
            .filter(|span| span.turn.number == turn)
        {
            span.turn.sleep = Some(sleep);
        }
    }

    /// Takes in how long the tool ran whose call, at this offset, was answered late.
    pub fn note_own_time(&mut self, offset: u64, time: Duration) {
        if let Some(span) = self
            .notable
            .iter_mut()
            .rfind(|span| span.began.offset == offset)
            && let Awaited::Call(wait) = &mut span.awaited
            && let Part::Delay { own, .. } | Part::Approval { own, .. } = &mut wait.part
        {
            own.get_or_insert(time);
        }
    }
}

impl Span {
    /// Whether it may be worth listing once it is over.
    pub fn is_notable(&self, limits: StallLimits) -> bool {
        self.is_notable_at_any_length()
            || (self.turn.has_true_durations && self.quiet_for() >= Some(limits.least()))
    }

    /// Whether a turn was cut off in it, or it is a loop of whole turns.
    pub fn is_notable_at_any_length(&self) -> bool {
        match &self.awaited {
            _ if matches!(self.end, SpanEnd::CutOff { .. }) => true,
            Awaited::Repeat(repeat) => matches!(repeat.what, Repeated::Turn) && !repeat.has_pauses,
            _ => false,
        }
    }
}
