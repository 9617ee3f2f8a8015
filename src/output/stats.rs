//! The result of `hangpoint stats` on one screen.

use super::page::{BOLD, DIM, PLAIN, Page, clip, fit};
use super::timeline::{self, BAR, bar};
use super::words::{UNKNOWN, end_of_id, span};
use crate::contract::stats::{Stats, VersionRate};
use crate::util::sentence::{Count, Sentence};

/// How many hangs, and how many commands, the screen has room for. `--json` has more.
const MOST_COSTS: usize = 3;
const MOST_VERSIONS: usize = 5;

pub fn render(stats: &Stats, width: usize) -> Page {
    let mut page = Page::new(width);
    if stats.sessions == 0 {
        page.wrapped((PLAIN, ""), BOLD, "There is no session to sum up.");
        return page;
    }
    let (turns, sessions) = (Count(stats.turns, "turn"), Count(stats.sessions, "session"));
    page.wrapped(
        (PLAIN, ""),
        BOLD,
        &format!(
            "{} in {turns} of {sessions}, without the time between turns",
            span(stats.seconds)
        ),
    );
    timeline::totals(&mut page, &stats.totals, stats.seconds, 3);
    if stats.untimed_turns > 0 {
        let note = format!(
            "Of {}, the log has no true durations.",
            Count(stats.untimed_turns, "turn")
        );
        page.wrapped((PLAIN, "  "), DIM, &note);
    }

    let hangs = stats.hangs.iter().map(|hang| {
        let what = match &hang.subject {
            Some(subject) => format!("{}: {subject}", hang.kind.name()),
            None => hang.kind.name().to_owned(),
        };
        (hang.seconds, hang.session_id.as_deref(), what, &hang.remedy)
    });
    costs(&mut page, "The longest hangs", hangs);
    let commands = stats.commands.iter().map(|one| {
        let what = format!("×{} $ {}", one.runs.max(1), one.command);
        (one.seconds, one.session_id.as_deref(), what, &one.remedy)
    });
    costs(&mut page, "The costliest commands", commands);

    page.gap();
    page.field(
        "Tokens",
        &format!(
            "{} on polls, {} on loops",
            stats.totals.polling_tokens, stats.loop_tokens
        ),
    );
    let failures: Vec<_> = stats
        .failures
        .iter()
        .map(|one| {
            format!(
                "{} ({})",
                one.cause.map_or("unknown", <&str>::from),
                one.turns
            )
        })
        .collect();
    page.field(
        "Failures",
        &if failures.is_empty() {
            "none".to_owned()
        } else {
            failures.join(", ")
        },
    );
    versions(&mut page, &stats.versions);
    page
}

fn costs<'a>(
    page: &mut Page,
    heading: &str,
    all: impl Iterator<Item = (f64, Option<&'a str>, String, &'a Sentence)>,
) {
    let costs: Vec<_> = all.take(MOST_COSTS).collect();
    if !costs.is_empty() {
        page.heading(heading);
    }
    for (place, (seconds, session, what, remedy)) in costs.iter().enumerate() {
        let start = format!("  {:>7} {:8} ", span(*seconds), end_of_id(*session));
        page.line(&[
            (DIM, &start),
            (PLAIN, &clip(what, page.width.saturating_sub(start.len()))),
        ]);
        // Neighbours that have the same remedy share it.
        if costs.get(place + 1).is_none_or(|next| next.3 != *remedy) {
            page.wrapped((PLAIN, "          "), DIM, remedy.as_str());
        }
    }
}

fn versions(page: &mut Page, all: &[VersionRate]) {
    if all.is_empty() {
        return;
    }
    page.heading("Stalls for each 100 turns, by version");
    let of_agents = all.chunk_by(|first, second| first.agent == second.agent);
    let shown: Vec<_> = of_agents
        .flat_map(|versions| {
            // The newest two show a bad upgrade. Of the older ones, those with enough turns show what is usual.
            let has_room = versions.len() <= MOST_VERSIONS;
            let telling = versions
                .iter()
                .enumerate()
                .filter(move |(place, one)| has_room || *place < 2 || !one.has_few_turns);
            telling.map(|(_, one)| one).take(MOST_VERSIONS)
        })
        .collect();
    let highest = shown
        .iter()
        .map(|one| one.stalls_per_100_turns)
        .fold(f64::MIN_POSITIVE, f64::max);
    for one in &shown {
        let name = format!(
            "{} {}",
            one.agent.name(),
            one.version.as_deref().unwrap_or(UNKNOWN)
        );
        let doubt = if one.has_few_turns {
            ", too few to tell"
        } else {
            ""
        };
        let line = format!(
            "  {} {:>5.1} {} {} in {}{doubt}",
            fit(&name, 22),
            one.stalls_per_100_turns,
            fit(&bar(one.stalls_per_100_turns / highest), BAR),
            one.stalls,
            Count(one.turns, "turn")
        );
        page.line(&[(
            if one.has_few_turns { DIM } else { PLAIN },
            &clip(&line, page.width),
        )]);
    }
    if all.len() > shown.len() {
        page.line(&[(
            DIM,
            &format!("  … {} more, which --json lists", all.len() - shown.len()),
        )]);
    }
}
