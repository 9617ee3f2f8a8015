//! Which rule made each hang point of a verdict, and why, for `-v`.

use crate::contract::{HangPoint, Verdict};
use crate::diagnosis::stalls_at;
use crate::session::StallLimits;

/// One line for each hang point, or one that says why there is none.
pub fn lines(verdict: &Verdict, limits: StallLimits) -> Vec<String> {
    let session = verdict.session.id.as_deref().unwrap_or("the session");
    let current = match &verdict.hang_point {
        Some(point) => explain(point, limits),
        None => "no rule fired, as the last turn is over".to_owned(),
    };
    let mut lines = vec![format!("{session} is {}: {current}", verdict.status.name())];
    lines.extend(
        verdict
            .earlier
            .iter()
            .map(|point| format!("{session}, earlier: {}", explain(point, limits))),
    );
    lines
}

pub fn explain(point: &HangPoint, limits: StallLimits) -> String {
    let source = if point.rule.is_empty() {
        "a saved run".to_owned()
    } else {
        format!("the rule \"{}\"", point.rule)
    };
    let place = point
        .line
        .map(|line| format!(" at line {line}"))
        .unwrap_or_default();
    let evidence: Vec<_> = point
        .evidence
        .iter()
        .map(|sentence| sentence.as_str())
        .collect();
    let clock = match (point.clock.quiet_since, stalls_at(point, limits)) {
        (Some(since), Some(deadline)) => {
            format!(" The last progress was at {since}, so it counts as stalled from {deadline}.")
        }
        _ => String::new(),
    };
    format!(
        "{source} gave `{}`{place}, with {} confidence. {}{clock}",
        point.kind.name(),
        point.confidence.name(),
        evidence.join(" ")
    )
}
