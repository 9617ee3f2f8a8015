//! Reading an error: what kind it is, and when a usage limit resets.

use chrono::{NaiveDate, NaiveTime};

use super::envelope::variant;
use crate::model::{Failure, FailureKind, Reset};
use crate::util::json::Json;

pub fn decode(error: Json<'_>) -> Failure {
    let [message, info] = error.pick(["message", "codex_error_info"]);
    let mut failure = match message.string().or_else(|| error.string()) {
        Some(message) => failure_of_message(&message),
        None => Failure {
            kind: None,
            message: None,
            code: None,
            reset: None,
        },
    };
    failure.code = variant(info);
    let status = info
        .members()
        .next()
        .and_then(|(_, details)| details.get("http_status_code").number());
    // An empty balance has the code of a usage limit, and only its message tells them apart.
    if failure.kind != Some(FailureKind::EmptyBalance) {
        let of_code = failure.code.as_deref().and_then(kind_of_code);
        failure.kind = status
            .and_then(FailureKind::of_status)
            .or(of_code)
            .or(failure.kind);
    }
    failure
}

/// An error of which only the message is known, as Codex prints it.
pub fn failure_of_message(message: &str) -> Failure {
    let lower = message.to_ascii_lowercase();
    Failure {
        kind: kind_of_message(&lower),
        message: Some(message.to_owned()),
        code: None,
        reset: reset(&lower),
    }
}

fn kind_of_code(code: &str) -> Option<FailureKind> {
    Some(match code {
        "usage_limit_exceeded" => FailureKind::UsageLimit,
        "unauthorized" => FailureKind::Login,
        "bad_request" | "invalid_prompt" | "model_not_found" | "context_window_exceeded" => {
            FailureKind::BadRequest
        }
        "rate_limit_exceeded"
        | "server_overloaded"
        | "flex_unavailable"
        | "internal_server_error"
        | "http_connection_failed"
        | "response_stream_connection_failed"
        | "response_stream_disconnected"
        | "response_too_many_failed_attempts" => FailureKind::Passing,
        _ if code.ends_with("spend_limit_exceeded") => FailureKind::EmptyBalance,
        _ => return None,
    })
}

/// `message` is in lower case.
fn kind_of_message(message: &str) -> Option<FailureKind> {
    const SIGNS: [(FailureKind, &[&str]); 5] = [
        (
            FailureKind::EmptyBalance,
            &[
                "quota exceeded",
                "insufficient_quota",
                "out of credits",
                "spend cap",
                "spend limit",
            ],
        ),
        (FailureKind::UsageLimit, &["usage limit"]),
        (
            FailureKind::Login,
            &["log out and sign in", "missing environment variable"],
        ),
        (
            FailureKind::BadRequest,
            &[
                "invalid_request_error",
                "ran out of room in the model's context",
            ],
        ),
        (
            FailureKind::Passing,
            &[
                "stream disconnected",
                "high demand",
                "at capacity",
                "connection failed",
                "error sending request",
                "rate limit",
            ],
        ),
    ];
    let by_words = SIGNS
        .iter()
        .find(|(_, signs)| signs.iter().any(|sign| message.contains(sign)));
    let by_status = || {
        let (_, rest) = message.split_once("status")?;
        FailureKind::of_status(rest.trim_start_matches([':', ' ']).get(..3)?.parse().ok()?)
    };
    match by_words {
        Some((kind @ (FailureKind::EmptyBalance | FailureKind::UsageLimit), _)) => Some(*kind),
        _ => by_status().or(by_words.map(|(kind, _)| *kind)),
    }
}

/// Reads `try again at 2:43 pm`, `try again at jan 3rd, 2027 3:26 pm` or `try again in 2 hours 5 minutes`.
fn reset(message: &str) -> Option<Reset> {
    let (_, rest) = message.rsplit_once("try again ")?;
    let rest = rest.trim_end().trim_end_matches('.');
    if let Some(wait) = rest.strip_prefix("in ") {
        return humantime::parse_duration(wait).ok().map(Reset::After);
    }
    let words: Vec<_> = rest.strip_prefix("at ")?.split_whitespace().collect();
    let (date, clock, half) = match words[..] {
        [clock, half] => (None, clock, half),
        [month, day, year, clock, half] => {
            let day = day.trim_end_matches(|character: char| !character.is_ascii_digit());
            (
                Some(NaiveDate::parse_from_str(&format!("{month} {day} {year}"), "%b %d %Y").ok()?),
                clock,
                half,
            )
        }
        _ => return None,
    };
    let time = NaiveTime::parse_from_str(&format!("{clock} {half}"), "%I:%M %p").ok()?;
    Some(Reset::Local { date, time })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn each_form_of_a_reset_time_is_read() {
        let reset = |end| failure_of_message(&format!("You've hit your usage limit. {end}")).reset;
        let time = NaiveTime::from_hms_opt(14, 43, 0).unwrap();
        assert_eq!(
            reset("Try again at 2:43 PM."),
            Some(Reset::Local { date: None, time })
        );
        let date = NaiveDate::from_ymd_opt(2027, 1, 3);
        assert_eq!(
            reset("Upgrade or try again at Jan 3rd, 2027 2:43 PM."),
            Some(Reset::Local { date, time })
        );
        assert_eq!(
            reset("Try again in 2 hours 5 minutes."),
            Some(Reset::After(Duration::from_secs(7500)))
        );
        assert_eq!(reset("Try again later."), None);
    }

    #[test]
    fn a_status_says_more_than_the_code_around_it() {
        let kind = |json: &str| decode(Json::new(json.as_bytes())).kind;
        let failed = |status| {
            format!(
                r#"{{"codex_error_info":{{"http_connection_failed":{{"http_status_code":{status}}}}}}}"#
            )
        };
        assert_eq!(kind(&failed(401)), Some(FailureKind::Login));
        assert_eq!(kind(&failed(503)), Some(FailureKind::Passing));
        let quota = r#"{"message":"Quota exceeded. Check your plan.","codex_error_info":"usage_limit_exceeded"}"#;
        assert_eq!(kind(quota), Some(FailureKind::EmptyBalance));
        assert_eq!(
            kind(r#"{"message":"unexpected status 400 Bad Request"}"#),
            Some(FailureKind::BadRequest)
        );
        assert_eq!(
            kind(r#"{"message":"boom","codex_error_info":"other"}"#),
            None
        );
    }
}
