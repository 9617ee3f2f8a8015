//! A wait in one line, for `watch` and `run`.

use super::words::{clock, span};
use crate::contract::HangPoint;
use crate::util::sentence::excerpt;
use crate::util::time::Time;

/// `Codex is waiting for a command since 09:35:43 (2m 5s): $ make test`
pub fn render(point: &HangPoint, now: Time) -> String {
    let since = point.since.map(|since| {
        format!(
            " since {} ({})",
            clock(since),
            span(now.since(since).as_secs() as f64)
        )
    });
    let what = point
        .command
        .as_ref()
        .map(|command| format!(": $ {}", excerpt(command, 200)));
    let what = what.or_else(|| Some(format!(": {}", excerpt(point.tool.as_ref()?, 80))));
    format!(
        "{}{}{}",
        point.summary,
        since.unwrap_or_default(),
        what.unwrap_or_default()
    )
}
