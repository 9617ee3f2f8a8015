//! One verdict on one screen, the answer first.

use super::page::{BOLD, DIM, DOUBTFUL, PLAIN, Page, clip, fit, style_of};
use super::words::{clock, end_of_run, label, outcome, setting, span, title};
use crate::contract::{
    Change, HangPoint, ProcessInfo, Status, StepInfo, StepOutcome, TurnError, Verdict, WaitEnd,
};
use crate::util::sentence::{Count, Sentence};

const MOST_STEPS: usize = 4;
const MOST_EARLIER: usize = 3;
const MOST_SOURCE_LINES: usize = 4;
const MOST_PROCESSES: usize = 8;

pub fn render(verdict: &Verdict, width: usize) -> Page {
    let mut page = Page::new(width);
    let confidence = verdict
        .hang_point
        .as_ref()
        .map(|point| format!(" ({} confidence)", <&str>::from(point.confidence)))
        .unwrap_or_default();
    page.wrapped(
        (
            style_of(verdict.status),
            &format!("{}: ", title(verdict.status)),
        ),
        BOLD,
        &format!("{}{confidence}", headline(verdict)),
    );
    page.gap();
    if let Some(point) = &verdict.hang_point {
        hang_point(&mut page, point);
    }
    if let Some(error) = &verdict.error {
        turn_error(&mut page, error);
    }
    page.gap();
    session(&mut page, verdict);
    steps(&mut page, verdict);
    if let Some(point) = verdict.hang_point.as_ref() {
        page.section(
            "Could also be",
            point
                .alternatives
                .iter()
                .map(|alternative| alternative.why.as_str()),
        );
    }
    earlier(&mut page, &verdict.earlier);
    page.section("Try", advice(verdict).iter().map(Sentence::as_str));
    page.gap();
    verdict
        .warnings
        .iter()
        .for_each(|warning| page.wrapped((DOUBTFUL, "Warning: "), PLAIN, warning.as_str()));
    page
}

fn headline(verdict: &Verdict) -> String {
    match (&verdict.hang_point, &verdict.error, verdict.earlier.len()) {
        (Some(point), ..) => point.summary.to_string(),
        (_, Some(error), _) => error.summary.to_string(),
        _ if verdict.status != Status::Completed => {
            format!("{} left no log of this run", verdict.session.agent.name())
        }
        (.., 0) => "The last turn ended normally".to_owned(),
        (.., 1) => "The last turn ended normally, after an earlier hang".to_owned(),
        (.., count) => format!("The last turn ended normally, after {count} earlier hangs"),
    }
}

/// With the last turn fine, what there is to try is about the hang before it.
fn advice(verdict: &Verdict) -> &[Sentence] {
    let of_point = verdict.hang_point.as_ref().map(|point| &point.advice);
    let of_error = verdict.error.as_ref().map(|error| &error.advice);
    of_point
        .or(of_error)
        .or(verdict.earlier.last().map(|point| &point.advice))
        .map_or(&[], Vec::as_slice)
}

fn hang_point(page: &mut Page, point: &HangPoint) {
    let source = point
        .command
        .as_ref()
        .map(|command| ("$ ", command))
        .or(point.cell.as_ref().map(|cell| ("| ", cell)));
    if let Some((prompt, source)) = source {
        let (lines, room) = (source.trim().lines().count(), page.width - 4);
        if lines == 1 {
            page.wrapped(
                (DIM, &format!("  {prompt}")),
                BOLD,
                &clip(source.trim(), room * (MOST_SOURCE_LINES - 1)),
            );
        }
        for (index, line) in source
            .trim()
            .lines()
            .take(MOST_SOURCE_LINES)
            .enumerate()
            .filter(|_| lines > 1)
        {
            page.line(&[
                (PLAIN, "  "),
                (
                    DIM,
                    if index == 0 || prompt == "| " {
                        prompt
                    } else {
                        "> "
                    },
                ),
                (BOLD, &clip(line, room)),
            ]);
        }
        if lines > MOST_SOURCE_LINES {
            page.line(&[(
                DIM,
                &format!(
                    "    … and {}",
                    Count((lines - MOST_SOURCE_LINES) as u64, "more line")
                ),
            )]);
        }
    }
    page.item(&whereabouts(point));
    if let Some(output) = &point.last_output {
        page.line(&[
            (DIM, "  last output: "),
            (PLAIN, &clip(output, page.width - 15)),
        ]);
    }
    processes(page, &point.processes, MOST_PROCESSES);
    page.gap();
    let evidence: Vec<_> = point.evidence.iter().map(Sentence::as_str).collect();
    page.field("Why", &evidence.join(" "));
}

/// `shell_command call_0005, since 09:35:43, for 45m (line 13)`
fn whereabouts(point: &HangPoint) -> String {
    let call: Vec<_> = point
        .tool
        .iter()
        .chain(&point.call_id)
        .map(|name| clip(name, 60))
        .collect();
    let parts = [
        Some(call.join(" ")).filter(|call| !call.is_empty()),
        point.since.map(|since| format!("since {}", clock(since))),
        point
            .waited_seconds
            .map(|seconds| format!("for {}", span(seconds))),
    ];
    let place = point
        .line
        .map(|line| format!(" (line {line})"))
        .or(point.offset.map(|offset| format!(" (byte {offset})")));
    (parts.into_iter().flatten().collect::<Vec<_>>().join(", ") + &place.unwrap_or_default())
        .trim()
        .to_owned()
}

/// A tree of processes with their ids, ages and CPU time.
pub fn processes(page: &mut Page, all: &[ProcessInfo], most: usize) {
    if !all.is_empty() {
        page.gap();
        page.line(&[(
            DIM,
            &format!("  {:>7} {:>7} {:>7}  {}", "pid", "age", "cpu", "command"),
        )]);
    }
    let mut ancestors: Vec<u32> = Vec::new();
    for process in all.iter().take(most) {
        ancestors.truncate(
            ancestors
                .iter()
                .position(|pid| Some(*pid) == process.parent)
                .map_or(0, |index| index + 1),
        );
        let figures = format!(
            "  {:>7} {:>7} {:>7}  ",
            process.pid,
            span(process.age_seconds),
            span(process.cpu_seconds)
        );
        let command = format!("{}{}", "  ".repeat(ancestors.len()), process.command);
        page.line(&[(PLAIN, &figures), (PLAIN, &clip(&command, page.width - 27))]);
        ancestors.push(process.pid);
    }
    if all.len() > most {
        page.line(&[(DIM, &format!("  … and {} more", all.len() - most))]);
    }
}

fn turn_error(page: &mut Page, error: &TurnError) {
    if let Some(message) = &error.message {
        page.item(&clip(message, 400));
    }
    if let Some(time) = error.resets_at {
        page.item(&format!(
            "The limit resets at {}.",
            time.local("%Y-%m-%d %H:%M %:z")
        ));
    }
}

fn session(page: &mut Page, verdict: &Verdict) {
    let session = &verdict.session;
    let mut field = |label, parts: &[Option<String>], separator| {
        let known: Vec<_> = parts.iter().flatten().map(|part| clip(part, 140)).collect();
        if !known.is_empty() {
            page.field(label, &known.join(separator));
        }
    };
    let client = session
        .originator
        .as_deref()
        .map(|name| format!(" ({})", name.trim_start_matches("codex_")))
        .unwrap_or_default();
    field(
        "Session",
        &[
            session.id.clone(),
            session
                .version()
                .map(|version| format!("{} {version}{client}", session.agent.name())),
        ],
        "  ",
    );
    let last = session
        .last_record_at
        .map(|time| format!("last active {}", time.local("%Y-%m-%d %H:%M")));
    field("Title", std::slice::from_ref(&session.title), "");
    field("Folder", &[session.cwd.clone(), last], ", ");
    let named =
        |name, value: &Option<String>| value.as_ref().map(|value| format!("{name} {value}"));
    field(
        "Policy",
        &[
            named("sandbox", &session.sandbox),
            named("approval", &session.approval_policy),
            named("model", &session.model),
        ],
        ", ",
    );
    if let Some(run) = &verdict.run {
        field(
            "Run",
            &[
                Some(format!("as {}, under `hangpoint run`", run.role.name())),
                (run.attempts.len() > 1)
                    .then(|| Count(run.attempts.len() as u64, "attempt").to_string()),
                run.ended_by.and_then(end_of_run).map(str::to_owned),
            ],
            "; ",
        );
    }
    let changes: Vec<_> = verdict
        .changes
        .iter()
        .map(|Change { field, was, .. }| format!("{} was {was}", setting(*field)))
        .collect();
    field(
        "Changed",
        &[(!changes.is_empty())
            .then(|| format!("{} in the last session that completed", changes.join(", ")))],
        "",
    );
}

fn steps(page: &mut Page, verdict: &Verdict) {
    if verdict
        .steps
        .iter()
        .all(|step| matches!(step.outcome, StepOutcome::Open | StepOutcome::Aborted))
        && verdict.steps.len() < 2
    {
        return;
    }
    page.heading("Before it");
    let is_same = |a: &StepInfo, b: &StepInfo| {
        (&a.tool, &a.command, a.is_poll, a.outcome, a.exit_code)
            == (&b.tool, &b.command, b.is_poll, b.outcome, b.exit_code)
    };
    let runs: Vec<_> = verdict.steps.chunk_by(is_same).collect();
    for run in &runs[runs.len().saturating_sub(MOST_STEPS)..] {
        let step = &run[0];
        let took = run
            .iter()
            .map(|step| step.seconds)
            .sum::<Option<f64>>()
            .map_or_else(|| "…".to_owned(), span);
        let times = if run.len() > 1 {
            format!(" ×{}", run.len())
        } else {
            String::new()
        };
        let when = format!("  {:8} {took:>7}  ", step.at.map(clock).unwrap_or_default());
        let outcome = format!("{}{times}", outcome(step.outcome, step.exit_code));
        let what = fit(
            &label(&step.tool, step.command.as_deref(), step.is_poll),
            (page.width - 35).min(45),
        );
        page.line(&[(DIM, &when), (PLAIN, &format!("{what} {outcome}"))]);
    }
}

fn earlier(page: &mut Page, points: &[HangPoint]) {
    let hidden = points.len().saturating_sub(MOST_EARLIER);
    if !points.is_empty() {
        page.heading("Earlier");
    }
    if hidden > 0 {
        page.line(&[(DIM, &format!("  … {hidden} more, which --json lists"))]);
    }
    for point in &points[hidden..] {
        let end = match point.ended {
            Some(WaitEnd::CutOff) => "when the turn was cut off",
            Some(WaitEnd::Interrupted) => "until it was interrupted",
            Some(WaitEnd::Failed) => "before the session was resumed",
            Some(WaitEnd::Ended) | None => "and then went on",
        };
        page.item(&format!(
            "{} {end} ({} confidence)",
            point.summary,
            <&str>::from(point.confidence)
        ));
        if let Some(command) = &point.command {
            page.line(&[(DIM, "    $ "), (BOLD, &clip(command, page.width - 6))]);
        }
        page.wrapped((PLAIN, "    "), PLAIN, &whereabouts(point));
    }
}
