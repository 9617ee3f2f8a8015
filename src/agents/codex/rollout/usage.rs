//! Reading a `token_count`.

use std::time::Duration;

use crate::model::{Quota, Usage};
use crate::util::json::Json;
use crate::util::time::Time;

/// Decodes the `info` and the `rate_limits` of a record that was written at `at`.
pub fn decode(info: Json<'_>, limits: Json<'_>, at: Option<Time>) -> Usage {
    let [last, window] = info.pick(["last_token_usage", "model_context_window"]);
    Usage {
        tokens: last.get("total_tokens").number(),
        context_window: window.number(),
        quota: quota(limits, at),
    }
}

fn quota(limits: Json<'_>, at: Option<Time>) -> Option<Quota> {
    let windows = limits.pick(["primary", "secondary"]);
    if windows.iter().all(|window| window.is_null()) {
        // Most plans have no credits and need none. Only once requests are charged to them does
        // the record lose its windows.
        let [limit, credits] = limits.pick(["limit_id", "credits"]);
        let balance = credits
            .get("balance")
            .text()
            .and_then(|balance| balance.parse::<f64>().ok());
        let is_empty =
            limit.escaped() == Some(b"premium") && balance.is_some_and(|balance| balance <= 0.0);
        return (is_empty && !credits.get("unlimited").is_true()).then_some(Quota::BalanceEmpty);
    }
    // With credits, requests go on although a window is full.
    if limits.get("credits").get("has_credits").is_true() {
        return Some(Quota::Available);
    }
    let full = windows
        .into_iter()
        .filter(|window| window.get("used_percent").number() >= Some(100.0));
    let reset_of = |window: Json<'_>| {
        let [absolute, relative] = window
            .pick(["resets_at", "resets_in_seconds"])
            .map(Json::number::<u64>);
        absolute
            .map(Time::from_unix_seconds)
            .or_else(|| Some(at? + Duration::from_secs(relative?)))
    };
    let latest_reset = full.map(reset_of).max();
    Some(match latest_reset {
        Some(resets_at) => Quota::WindowFull { resets_at },
        None => Quota::Available,
    })
}
