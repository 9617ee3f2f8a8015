//! A timeline as text: a row a step, with a bar to scale.

use std::time::Duration;

use super::page::{BAD, BOLD, DIM, DOUBTFUL, PLAIN, Page, fit, style_of};
use super::words::{clock, label, outcome, span, title};
use crate::contract::timeline::{Category, Row, Timeline, Totals, TurnTimeline};
use crate::util::condense::condense;
use crate::util::sentence::Count;
use crate::util::time;

/// A longer turn keeps its longest and its last steps, and the others are merged.
const MOST_ROWS: usize = 48;
pub const BAR: usize = 12;
const OUTCOME: usize = 14;
/// The mark, the start, the duration and the gaps between the columns.
const MARGINS: usize = 23;

pub fn render(timeline: &Timeline, width: usize) -> Page {
    let mut page = Page::new(width.max(60));
    let summary = timeline
        .hang_point
        .as_ref()
        .map(|point| format!(": {}", point.summary))
        .unwrap_or_default();
    page.wrapped(
        (style_of(timeline.status), &title(timeline.status)),
        BOLD,
        &summary,
    );
    timeline.turns.iter().for_each(|one| turn(&mut page, one));
    page.gap();
    if timeline.turns.is_empty() {
        page.item("The log holds no turn.");
    }
    timeline
        .warnings
        .iter()
        .for_each(|warning| page.wrapped((DOUBTFUL, "Warning: "), PLAIN, warning.as_str()));
    page
}

fn turn(page: &mut Page, turn: &TurnTimeline) {
    let calls: u64 = turn
        .rows
        .iter()
        .filter(|row| row.depth == 0)
        .map(|row| row.count)
        .sum();
    let name = turn
        .number
        .map_or_else(|| "Last turn".to_owned(), |number| format!("Turn {number}"));
    let parts = [
        Some(name),
        turn.started_at.map(|time| time.local("%Y-%m-%d %H:%M:%S")),
        turn.seconds.map(span),
        Some(Count(calls, "call").to_string()),
    ];
    page.heading(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "));
    let weight = |row: &Row| {
        if row.hang.is_some() {
            Duration::MAX
        } else {
            row.seconds.and_then(time::seconds).unwrap_or_default()
        }
    };
    let mut rows = turn.rows.clone();
    condense(&mut rows, MOST_ROWS, weight, merge);
    let longest = rows
        .iter()
        .filter(|row| !is_merged(row))
        .filter_map(|row| row.seconds)
        .fold(0.0, f64::max);
    rows.iter().for_each(|one| row(page, one, longest));
    page.gap();
    match &turn.totals {
        Some(all) => totals(page, all, turn.seconds.unwrap_or_default(), 15),
        None if turn.started_at.is_some() => page.item(
            "This version wrote each call only with its output, so the log has no true durations.",
        ),
        None => page.item("This version wrote no times, so the log has no true durations."),
    }
}

fn merge(first: &mut Row, next: &Row) {
    let seconds = time::between(first.started_at, next.started_at)
        .map(|gap| gap.as_secs_f64() + next.seconds.unwrap_or_default());
    let seconds = first
        .seconds
        .zip(seconds)
        .map(|(own, joint)| own.max(joint));
    *first = Row {
        kind: Category::Commands,
        tool: None,
        command: None,
        outcome: None,
        seconds,
        count: first.count + next.count,
        depth: first.depth.min(next.depth),
        session_id: first.session_id.take(),
        ..*first
    };
}

fn is_merged(row: &Row) -> bool {
    row.tool.is_none() && row.kind == Category::Commands && row.hang.is_none()
}

pub fn name(row: &Row) -> String {
    match (&row.tool, row.hang) {
        (Some(tool), _) => label(tool, row.command.as_deref(), row.kind == Category::Polling),
        (None, Some(kind)) => <&str>::from(kind).to_owned(),
        _ if is_merged(row) => format!("… {}", Count(row.count, "shorter step")),
        _ => <&str>::from(row.kind).to_owned(),
    }
}

fn row(page: &mut Page, row: &Row, longest: f64) {
    let start = format!(
        "{:8} {:>7} ",
        row.started_at.map(clock).unwrap_or_default(),
        row.seconds.map_or_else(|| "…".to_owned(), span)
    );
    let share = row
        .seconds
        .filter(|_| !is_merged(row) && longest > 0.0)
        .map_or(0.0, |seconds| seconds / longest);
    let what = format!("{}{}", "  ".repeat(row.depth.min(6) as usize), name(row));
    let times = if row.count > 1 && row.tool.is_some() {
        format!(" ×{}", row.count)
    } else {
        String::new()
    };
    let result = format!(
        "{}{times}",
        row.outcome
            .map(|result| outcome(result, row.exit_code))
            .unwrap_or_default()
    );
    let (mark, style) = if row.hang.is_some() {
        ("► ", BAD)
    } else if is_merged(row) {
        ("  ", DIM)
    } else {
        ("  ", PLAIN)
    };
    let room = (page.width - MARGINS - BAR - OUTCOME).min(70);
    page.line(&[
        (BAD, mark),
        (DIM, &start),
        (
            style,
            &format!("{} {} {result}", fit(&bar(share), BAR), fit(&what, room)),
        ),
    ]);
}

/// In eighths of a column. Whatever took any time shows.
pub fn bar(share: f64) -> String {
    let eighths = (share.clamp(0.0, 1.0) * (BAR * 8) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// The share of each category, with its percentage in a column of `margin`.
pub fn totals(page: &mut Page, totals: &Totals, whole: f64, margin: usize) {
    let tokens = if totals.polling_tokens > 0 {
        format!(", {} tokens", totals.polling_tokens)
    } else {
        String::new()
    };
    let parts = [
        ("model", totals.model_seconds, ""),
        ("commands and tools", totals.commands_seconds, ""),
        ("waiting for a person", totals.person_seconds, ""),
        ("polling", totals.polling_seconds, &tokens),
        ("compaction", totals.compaction_seconds, ""),
        ("sub-agents", totals.subagents_seconds, ""),
        ("start-up, hooks and delays", totals.other_seconds, ""),
    ];
    for (name, seconds, note) in parts.into_iter().filter(|(_, seconds, _)| *seconds >= 0.05) {
        let share = seconds / whole;
        page.line(&[
            (BOLD, &format!("  {:>margin$.0}% ", share * 100.0)),
            (
                PLAIN,
                &format!("{} {name}: {}{note}", fit(&bar(share), BAR), span(seconds)),
            ),
        ]);
    }
}
