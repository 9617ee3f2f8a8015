//! A wait for a request to the model: a reply or a compaction.

use super::Case;
use crate::contract::{Cause, Confidence, HangPoint, Kind};
use crate::model::HookEvent::{PostCompact, PreCompact, PreModelRequest, Stop};
use crate::model::Purpose;
use crate::say;
use crate::session::{Awaited, CompactionSign, ModelCue, ModelWait, SpanEnd, Stage, Turn};
use crate::util::sentence::Count;

pub fn reply(case: &Case<'_>) -> Option<HangPoint> {
    let Awaited::Model(wait) = case.span.awaited else {
        return None;
    };
    if case.has_ended() {
        return Some(
            case.point()
                .because(say!("Nothing but a request to the model was under way.")),
        );
    }
    if !case.span.turn.has_true_durations {
        let why = say!(
            "A command whose call was never written. To tell, look at {}'s own output.",
            case.name()
        );
        let point = with_unwritten_calls(case)
            .because(say!("Nothing shows that the model's stream ended."));
        return Some(point.or(Kind::Command, why));
    }
    let point = case.point().because(match wait.after {
        ModelCue::Prompt => say!("The prompt was sent, and no reply came."),
        ModelCue::Outputs => say!("Every call has its output, and no reply came."),
        ModelCue::OwnWords => say!("The model had begun its reply, and the reply did not end."),
    });
    if let Some(turn) = case.turn.filter(|turn| turn.retries > 0) {
        let why = say!(
            "The request was retried {}, which is no progress.",
            Count(turn.retries, "time")
        );
        return Some(point.caused_by(Cause::ProviderUnreachable).because(why));
    }
    Some(by_debug_log(case, &point).unwrap_or_else(|| with_other_requests(case, wait, point)))
}

/// Adds what else looks like a reply that does not come.
fn with_other_requests(case: &Case<'_>, wait: ModelWait, mut point: HangPoint) -> HangPoint {
    let config = case.evidence.config.as_deref();
    if let Some(limit) = config.and_then(|config| config.stream_timeout) {
        point = point.because(say!(
            "This home lets a stream stay silent for {} before each retry.",
            limit
        ));
    }
    if let (Some(tokens), Some(limit)) = (
        wait.tokens,
        config.and_then(|config| config.compaction_limit),
    ) && tokens >= limit
    {
        let why = say!(
            "A compaction: {} tokens are over this home's limit. To tell, see what the client showed.",
            tokens
        );
        point = point.or(Kind::Compaction, why);
    } else if wait.has_second_count {
        let why = say!(
            "A compaction, which like a retry writes a second token count. To tell, see what the client showed."
        );
        point = point.or(Kind::Compaction, why);
    }
    if let Some(repeat) = case.turn.and_then(Turn::repeat) {
        let why = say!(
            "A loop: the same was tried {}, with pauses between. To tell, check whether what it waits for can happen.",
            Count(repeat.tries, "time")
        );
        point = point.or(Kind::Loop, why);
    }
    point = case.or_configured_hook(point, &[PreModelRequest], None);
    if !case.span.turn.is_marked() && case.span.end == SpanEnd::LogStops {
        let why = say!(
            "This {} does not write errors, so the turn may also have failed.",
            case.name()
        );
        return point.at_most(Confidence::Medium).because(why);
    }
    let is_unconfirmed = case
        .turn
        .is_some_and(|turn| turn.is_open() && turn.busy.is_none());
    if is_unconfirmed && case.evidence.agent.ends_turns_unwritten() {
        let why = say!(
            "But {} does not always write an interrupt or an empty reply, so the turn may be over.",
            case.name()
        );
        point = point.at_most(Confidence::Medium).because(why);
    }
    if case
        .turn
        .is_some_and(|turn| matches!(turn.stage, Stage::Said { .. }))
    {
        return case.or_any_hook(point, &[Stop], None);
    }
    point
}

pub fn compaction(case: &Case<'_>) -> Option<HangPoint> {
    let Awaited::Compaction(sign) = case.span.awaited else {
        return None;
    };
    let point = case.point();
    Some(match sign {
        CompactionSign::Written => point.because(say!("The wait ended with a compaction.")),
        CompactionSign::EarlyRequest => point.at_most(Confidence::Medium).because(say!(
            "The turn made a request before it had its context, as a compaction does."
        )),
        CompactionSign::ContextFull(tokens) => {
            let point = point.because(say!("The context was nearly full, at {} tokens.", tokens));
            by_debug_log(case, &point).unwrap_or_else(|| {
                let why = say!("An ordinary request. To tell, see whether the client showed that it was compacting.");
                case.or_configured_hook(point.or(Kind::Model, why), &[PreCompact, PostCompact], None)
            })
        }
    })
}

pub fn unwritten_call(case: &Case<'_>) -> Option<HangPoint> {
    let Awaited::UnwrittenCall = case.span.awaited else {
        return None;
    };
    let why = say!(
        "The model, if the request was being retried. To tell, look at {}'s own output.",
        case.name()
    );
    let point = with_unwritten_calls(case).because(say!(
        "The model's stream has ended and nothing was written, so a call was running."
    ));
    Some(point.or(Kind::Model, why))
}

/// A wait in a log where a stuck call leaves no record.
fn with_unwritten_calls(case: &Case<'_>) -> HangPoint {
    let why = say!(
        "This {} writes a call only together with its output.",
        case.name()
    );
    case.point().at_most(Confidence::Low).because(why)
}

/// Settles the last turn's request by the agent's debug log, where that shows it.
fn by_debug_log(case: &Case<'_>, point: &HangPoint) -> Option<HangPoint> {
    let requests = case.turn.and(case.log.requests)?;
    let (kind, what) = match requests.purpose? {
        Purpose::Compaction => (Kind::Compaction, "compacts the context"),
        Purpose::Reply => (Kind::Model, "was for a reply"),
    };
    let why = say!(
        "{}'s debug log shows that the last request {}.",
        case.name(),
        what
    );
    let point = point.clone().settled_as(kind, Confidence::High, why);
    if requests.retries == 0 {
        return Some(point);
    }
    let why = say!(
        "The request was retried {}.",
        Count(requests.retries, "time")
    );
    Some(point.caused_by(Cause::ProviderUnreachable).because(why))
}
