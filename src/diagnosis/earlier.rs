//! The hangs that a session has left behind: its closed spans that had stalled.

use super::point::Tense;
use super::rules::Case;
use super::{Evidence, Log};
use crate::contract::{HangPoint, WaitEnd};
use crate::say;
use crate::session::{Span, SpanEnd};
use crate::util::sentence::Sentence;
use crate::util::time;

pub(super) fn hangs(log: &Log, evidence: &Evidence) -> Vec<HangPoint> {
    let mut hangs: Vec<HangPoint> = Vec::new();
    for span in log.session.notable_spans() {
        let point = closed_point(log, &span, evidence);
        if !point.stalled && !span.is_notable_at_any_length() {
            continue;
        }
        // Several waits of a parent may have been for the same wait of its child.
        let is_in_child = point.session_id.as_deref() != log.session.id();
        if is_in_child {
            hangs.retain(|known| {
                (&known.session_id, known.offset, known.since)
                    != (&point.session_id, point.offset, point.since)
            });
        }
        let (ended, how) = match span.end {
            SpanEnd::CutOff { .. } => (
                WaitEnd::CutOff,
                say!("The turn was cut off here, and the session was resumed later."),
            ),
            SpanEnd::Interrupted => (
                WaitEnd::Interrupted,
                say!("That went on until it was interrupted."),
            ),
            SpanEnd::Ended | SpanEnd::Live | SpanEnd::LogStops => (
                WaitEnd::Ended,
                say!("That came to an end, and the session went on."),
            ),
        };
        hangs.push(HangPoint {
            ended: Some(ended),
            ..point.because(how)
        });
    }
    hangs
}

fn closed_point(log: &Log, span: &Span, evidence: &Evidence) -> HangPoint {
    let mut point = Case::of_closed(log, span, evidence).hang_point();
    point.summarise(evidence.agent, Tense::Past);
    point
}

/// A pointer to a long wait in the turn before the last that was interrupted short of a stall.
/// Many press Esc and type "continue" that soon, and then look for the hang.
pub(super) fn short_interrupt(log: &Log, evidence: &Evidence) -> Option<Sentence> {
    let last = log.session.turn.as_ref()?.info.number;
    let is_it = |span: &Span| span.end == SpanEnd::Interrupted && span.turn.number + 1 == last;
    let span = log.session.notable_spans().into_iter().rfind(is_it)?;
    let point = closed_point(log, &span, evidence);
    let least = log.session.limits().least();
    let quiet = time::between(point.clock.quiet_since, point.clock.seen_until)?;
    if point.stalled || quiet < least || span.turn.sleep.is_some() {
        return None;
    }
    Some(say!(
        "{} for {} when the turn before was interrupted. That is short of a stall, but `--stall {}` shows it.",
        point.summary,
        time::seconds(point.waited_seconds?)?,
        least
    ))
}
