//! Reading an error: what kind it is, and when a usage limit resets.

use chrono::NaiveTime;

use crate::model::{Failure, FailureKind, Reset};
use crate::util::sentence::excerpt;
use crate::util::time::Time;

/// An error by its message, Claude Code's name for it and its HTTP status.
pub fn failure_of(message: &str, code: Option<String>, status: Option<u16>) -> Failure {
    let lower = message.to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
    let in_message = || lower.strip_prefix("api error: ")?.get(..3)?.parse().ok();
    let of_status = status.or_else(in_message).and_then(FailureKind::of_status);
    let kind = match code.as_deref() {
        Some("billing_error") => Some(FailureKind::EmptyBalance),
        _ if says(&["credit balance"]) => Some(FailureKind::EmptyBalance),
        _ if says(&[
            "usage limit",
            "hit your",
            "limit reached",
            "out of extra usage",
        ]) =>
        {
            Some(FailureKind::UsageLimit)
        }
        Some("authentication_failed") => Some(FailureKind::Login),
        _ if says(&["/login"]) => Some(FailureKind::Login),
        Some("rate_limit" | "server_error" | "overloaded") => Some(FailureKind::Passing),
        Some("invalid_request") => Some(FailureKind::BadRequest),
        _ if of_status.is_some() => of_status,
        _ if says(&["connect", "timed out", "overloaded"]) => Some(FailureKind::Passing),
        _ => None,
    };
    Failure {
        kind,
        message: Some(excerpt(message, 600)),
        code,
        reset: reset(&lower),
    }
}

/// Reads `limit reached|1799070879` and `resets 3pm` or `resets 3:30pm`.
fn reset(message: &str) -> Option<Reset> {
    if let Some(seconds) = message
        .rsplit_once('|')
        .and_then(|(_, end)| end.trim().parse().ok())
    {
        return Some(Reset::At(Time::from_unix_seconds(seconds)));
    }
    let clock = message.split_once("resets ")?.1.split_whitespace().next()?;
    let (digits, half) = clock.split_at_checked(clock.len().checked_sub(2)?)?;
    let minutes = if digits.contains(':') { "" } else { ":00" };
    let time = NaiveTime::parse_from_str(&format!("{digits}{minutes} {half}"), "%I:%M %p").ok()?;
    Some(Reset::Local { date: None, time })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_usage_limit_is_told_from_a_rate_limit() {
        let of = |message| failure_of(message, Some("rate_limit".to_owned()), Some(429));
        assert_eq!(
            of("API Error: Rate limit exceeded").kind,
            Some(FailureKind::Passing)
        );
        let limit = of("You've hit your limit · resets 3pm (Europe/Paris)");
        let time = NaiveTime::from_hms_opt(15, 0, 0).unwrap();
        assert_eq!(
            (limit.kind, limit.reset),
            (
                Some(FailureKind::UsageLimit),
                Some(Reset::Local { date: None, time })
            )
        );
    }
}
