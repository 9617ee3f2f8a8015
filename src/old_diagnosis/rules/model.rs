//! A turn whose last word was Codex's, so that the next is the model's.

use std::time::Duration;

use super::{Case, View};
use crate::codex::config::HookEvent::{PostCompact, PreCompact, PreModelRequest, Stop};
use crate::codex::debug_log::Purpose;
use crate::old_diagnosis::{Cause, Confidence, HangPoint, Kind};
use crate::old_session::{Era, PastEnd, Stage};
use crate::rollout::Usage;
use crate::say;
use crate::util::sentence::Count;
use crate::util::time::between;

/// Codex compacts at 90% of the context window, and the outputs since the last count add to it.
const NEARLY_FULL_PERCENT: u64 = 85;

/// Up to 0.65 a call is written only with its output, so a stuck one leaves no record. A request
/// there writes a `token_count` when its stream begins and another when it ends.
pub fn unwritten_call(case: &Case<'_>) -> Option<HangPoint> {
    let turn = case.turn;
    if turn.has_true_durations() {
        return None;
    }
    let point = |kind| {
        HangPoint::new(kind, Confidence::Low, turn.stage_began).because(say!(
            "This Codex writes a call only together with its output."
        ))
    };
    Some(if turn.usages >= 2 {
        point(Kind::Command)
            .because(say!("The model's stream has ended and nothing was written, so a call was running."))
            .or(Kind::Model, say!("The model, if the request was being retried. To tell, look at Codex's own output."))
    } else {
        point(Kind::Model)
            .because(say!("Nothing shows that the model's stream ended."))
            .or(
                Kind::Command,
                say!(
                    "A command whose call was never written. To tell, look at Codex's own output."
                ),
            )
    })
}

pub fn awaited(case: &Case<'_>) -> HangPoint {
    let turn = case.turn;
    let point =
        HangPoint::new(Kind::Model, Confidence::High, turn.stage_began).because(match turn.stage {
            Stage::Said { .. } => say!("The model had begun its reply, and the reply did not end."),
            _ if turn.steps == 0 => say!("The prompt was sent, and no reply came."),
            _ => say!("Every call has its output, and no reply came."),
        });
    if let Some(point) = by_debug_log(case, &point) {
        return point;
    }
    let tokens = turn.usage.as_ref().and_then(Usage::tokens);
    let window = turn.usage.as_ref().and_then(Usage::context_window);
    let is_nearly_full = tokens
        .zip(window)
        .is_some_and(|(tokens, window)| tokens >= window / 100 * NEARLY_FULL_PERCENT);
    let limit = case
        .evidence
        .config
        .as_ref()
        .and_then(|config| config.compaction_limit);
    let is_over_limit = tokens
        .zip(limit)
        .is_some_and(|(tokens, limit)| tokens >= limit);
    let size = tokens.unwrap_or_default();
    if is_nearly_full && turn.stage == Stage::Requested && turn.batch.is_empty() {
        let point = HangPoint { kind: Kind::Compaction, ..point }
            .because(say!("The context was nearly full, at {} tokens, so the next request compacts it.", size))
            .or(
                Kind::Model,
                say!("An ordinary request. To tell, see whether the client showed that it was compacting."),
            );
        return case.or_configured_hook(point, &[PreCompact, PostCompact], &[]);
    }
    let compaction = match (is_over_limit, has_second_count(case)) {
        (true, _) => Some(say!(
            "A compaction: {} tokens are over this home's limit. To tell, raise model_auto_compact_token_limit.",
            size
        )),
        (_, true) => Some(say!(
            "A compaction, which like a retry writes a second token count. To tell, see what the client showed."
        )),
        _ => None,
    };
    let silence = case
        .evidence
        .config
        .as_ref()
        .and_then(|config| config.stream_timeout);
    let point = point.because_if(silence.map(|limit| {
        say!(
            "This home lets a stream stay silent for {} before each retry.",
            limit
        )
    }));
    let point = case.or_configured_hook(
        point.or_if(Kind::Compaction, compaction),
        &[PreModelRequest],
        &[],
    );
    match turn.stage {
        _ if turn.era != Era::Marked && case.view == View::Dead => {
            point.at_most(Confidence::Medium).because(say!(
                "This Codex does not write errors, so the turn may also have failed."
            ))
        }
        Stage::Said { .. } => case.or_any_hook(point, &[Stop], &[]),
        _ => point,
    }
}

/// An interrupt writes a `token_count` of its own, which is no sign of a request.
fn has_second_count(case: &Case<'_>) -> bool {
    let (count, last) = (case.turn.usages, case.turn.last_usage_at);
    let is_at_once = |at| between(last, Some(at)) < Some(Duration::from_secs(1));
    let by_interrupt = matches!(case.view, View::Over(PastEnd::Interrupted(at)) if is_at_once(at));
    case.turn.era == Era::Marked && count > 1 + u64::from(by_interrupt)
}

fn by_debug_log(case: &Case<'_>, point: &HangPoint) -> Option<HangPoint> {
    let requests = case.log.requests.filter(|_| case.is_last_turn())?;
    let point = match requests.purpose? {
        Purpose::Compaction => point.clone().settled_as(
            Kind::Compaction,
            Confidence::High,
            say!("Codex's debug log shows that the last request compacts the context."),
        ),
        Purpose::Reply => point.clone().because(say!(
            "Codex's debug log shows that the last request was for a reply."
        )),
    };
    Some(match requests.retries {
        0 => point,
        retries => point
            .caused_by(Cause::ProviderUnreachable)
            .because(say!("The request was retried {}.", Count(retries, "time"))),
    })
}
