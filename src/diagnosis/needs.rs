//! Which evidence the verdict on a log depends on. `inspect` gathers that, and no more.

use super::Log;
use crate::contract::{Status, Verdict};
use crate::model::Client;
use crate::session::{Awaited, Horizon, Span, Turn};
use crate::util::time::Time;

/// The evidence that is worth its cost for one log.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    pub writer: WriterSearch,
    pub config: bool,
}

/// Where to look for a process that writes the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriterSearch {
    /// The verdict is the same whether there is one or not.
    Nowhere,
    /// Among the agent's own processes. The turn is over, but the session may still be open.
    AgentOnly,
    /// Among all. The turn waits, and whether it still does is the question.
    Everywhere,
}

impl Needs {
    pub fn of(log: &Log) -> Self {
        let turn = log.session.own_turn();
        let is_headless = log
            .header()
            .is_some_and(|header| header.client == Client::Headless);
        let has_answer = turn.is_some_and(|turn| turn.answer().is_some() || turn.ends_unmarked());
        let writer = if turn.is_none_or(Turn::is_waiting) {
            WriterSearch::Everywhere
        } else if is_headless || !has_answer {
            WriterSearch::AgentOnly
        } else {
            WriterSearch::Nowhere
        };
        Self {
            writer,
            config: !has_answer || !log.session.notable_spans().is_empty(),
        }
    }

    /// Whether a hang might turn out to be work if its processes were looked at again in a moment.
    pub fn a_second_look(verdict: &Verdict) -> bool {
        verdict.status == Status::Hung
            && verdict
                .hang_point
                .as_ref()
                .is_some_and(|point| point.clock.wants_a_second_look)
    }

    /// From when on the agent's debug log is wanted for this log, if it is at all.
    pub fn requests_since(log: &Log) -> Option<Time> {
        // A headless agent writes no debug log.
        log.header()
            .filter(|header| header.client != Client::Headless)?;
        let turn = log
            .session
            .own_turn()
            .filter(|turn| !turn.is_complete() && turn.batch.is_empty())?;
        turn.stage_began.at
    }
}

/// Whether the verdict on a log depends on its children's logs, even if nothing writes it.
pub fn needs_children(log: &Log) -> bool {
    let session = &log.session;
    // A review's settings are in its child.
    let is_review =
        session.settings.is_none() && session.own_turn().is_some_and(|turn| turn.did_chore);
    let depends_on_one = |span: &Span| {
        span.awaits_a_child()
            || (session.has_delegated && matches!(span.awaited, Awaited::Repeat(_)))
    };
    is_review
        || session
            .open_span(Horizon::LOG_STOPS)
            .iter()
            .any(depends_on_one)
        || session.notable_spans().iter().any(depends_on_one)
}
