//! A turn that ended with an error, or with nothing.

use super::{SessionInfo, Status, TurnError, Verdict};
use crate::old_session::{Ending, Stage, Turn};
use crate::rollout::Phase;
use crate::say;
use crate::util::sentence::Sentence;

/// The verdict on a run that went wrong in a way that no turn shows.
pub fn failed(session: SessionInfo, summary: Sentence, message: Option<String>) -> Verdict {
    let error = TurnError {
        summary,
        message,
        code: None,
        resets_at: None,
        advice: Vec::new(),
    };
    Verdict {
        error: Some(error),
        ..Verdict::new(Status::Failed, session)
    }
}

pub fn of(turn: &Turn) -> Option<TurnError> {
    // A review, a compaction and the user's own command end with no message, and so do old turns.
    let has_result = turn.did_chore
        || turn.ends_unmarked()
        || matches!(turn.stage, Stage::Said { empty: false, phase } if phase != Some(Phase::Commentary));
    let is_empty =
        matches!(turn.ending, Some(Ending::Completed { message: None, .. })) && !has_result;
    if turn.error.is_none() && !is_empty || matches!(turn.ending, Some(Ending::Aborted { .. })) {
        return None;
    }
    let (message, code) = turn
        .error
        .clone()
        .map(|error| (error.message, error.code))
        .unwrap_or_default();
    let exhausted = turn
        .usage
        .as_ref()
        .and_then(|usage| usage.exhausted_limit(turn.last_at));
    let is_limit = match (&code, &message) {
        (Some(code), _) if code != "other" => code.ends_with("limit_exceeded"),
        (_, Some(message)) => message.contains("usage limit"),
        _ => exhausted.is_some(),
    };
    let resets_at = exhausted
        .filter(|_| is_limit)
        .and_then(|limit| limit.resets_at);
    let (summary, advice) = match (is_limit, resets_at, &turn.error) {
        (true, Some(time), _) => (
            say!("A usage limit was reached"),
            Some(say!("Resume after the limit resets, at {}.", time)),
        ),
        (true, None, _) => (
            say!("A usage limit was reached"),
            Some(say!("Resume after the limit resets.")),
        ),
        (false, _, Some(_)) => (say!("The turn ended with an error"), None),
        (false, _, None) => (
            say!("The turn ended with no answer"),
            Some(say!(
                "The log does not say why, and Codex's stderr does. \
                 Usage limits and an unreachable provider end this way."
            )),
        ),
    };
    Some(TurnError {
        summary,
        message,
        code,
        resets_at,
        advice: advice.into_iter().collect(),
    })
}
