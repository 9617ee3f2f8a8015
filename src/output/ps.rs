//! The live sessions as a table, and one of them as a line.

use std::cmp::Reverse;

use super::page::{BOLD, DIM, PLAIN, Page, clip, style_of};
use super::status_line;
use super::table::{self, Column, TableRow};
use super::words::{UNKNOWN, clock, short_id, span};
use crate::contract::{AgentId, Kind, Status, Verdict};
use crate::model::Client;
use crate::util::sentence::{Count, excerpt};
use crate::util::time::Time;

const STATUS_COLUMN: usize = 1;

/// The stuck ones first, then those at work and last the idle ones, each by how long they have waited.
pub fn sort(verdicts: &mut [Verdict]) {
    verdicts.sort_by_key(|verdict| {
        (
            Reverse(verdict.status == Status::Hung),
            verdict.is_idle(),
            since(verdict),
        )
    });
}

fn since(verdict: &Verdict) -> Option<Time> {
    let of_wait = verdict
        .hang_point
        .as_ref()
        .filter(|_| !verdict.is_idle())
        .and_then(|point| point.since);
    of_wait.or(verdict.as_of())
}

/// `idle`, or else the name of its status.
pub fn state(verdict: &Verdict) -> &'static str {
    if verdict.is_idle() {
        "idle"
    } else {
        verdict.status.name()
    }
}

/// `notes` are sentences about what could not be seen.
pub fn render(verdicts: &[Verdict], notes: &[String], now: Time, width: usize) -> Page {
    let mut page = Page::new(width);
    if !verdicts.is_empty() {
        // The title and the folder each get a share of what the fixed columns leave.
        let share = page.width.saturating_sub(42) * 3 / 10;
        let columns = [
            Column("SESSION", 8),
            Column("STATUS", 11),
            Column("FOR", 7),
            Column("CLIENT", 11),
            Column("TTY", 7),
            Column("TITLE", share),
            Column("FOLDER", share),
            Column("WAITS FOR", 0),
        ];
        let rows: Vec<_> = verdicts
            .iter()
            .map(|verdict| row(verdict, now, share))
            .collect();
        table::draw(&mut page, &columns, &rows);
        page.gap();
    }
    let hung = verdicts
        .iter()
        .filter(|verdict| verdict.status == Status::Hung)
        .count();
    let sessions = Count(verdicts.len() as u64, "live session");
    match (verdicts.len(), hung) {
        (0, _) => page.wrapped((PLAIN, ""), BOLD, "No session is live."),
        (_, 0) => page.wrapped(
            (PLAIN, ""),
            BOLD,
            &format!("{sessions}, and none has hung."),
        ),
        _ => {
            page.wrapped((PLAIN, ""), BOLD, &format!("Of {sessions}, {hung} hung."));
            page.wrapped((PLAIN, ""), DIM, "`hangpoint SESSION` says why, and `hangpoint unstick SESSION` ends a stuck command.");
        }
    }
    for note in notes {
        page.wrapped((PLAIN, ""), PLAIN, note);
    }
    page
}

fn row(verdict: &Verdict, now: Time, room: usize) -> TableRow<8> {
    let session = &verdict.session;
    let or_unknown = |text: Option<&str>| text.unwrap_or(UNKNOWN).to_owned();
    let cells = [
        short_id(session),
        state(verdict).to_owned(),
        since(verdict).map_or(UNKNOWN.to_owned(), |since| {
            span(now.since(since).as_secs() as f64)
        }),
        client(verdict),
        or_unknown(
            verdict
                .live
                .as_ref()
                .and_then(|live| live.terminal.as_deref()),
        ),
        or_unknown(session.title.as_deref()),
        session
            .cwd
            .as_deref()
            .map_or(UNKNOWN.to_owned(), |cwd| end_of_path(cwd, room)),
        awaited(verdict),
    ];
    let style = if verdict.is_idle() {
        DIM
    } else {
        style_of(verdict.status)
    };
    TableRow {
        cells,
        accent: (STATUS_COLUMN, style),
    }
}

fn client(verdict: &Verdict) -> String {
    let is_claude = verdict.session.agent == AgentId::Claude;
    match verdict.live.as_ref().map(|live| live.client) {
        Some(Client::Headless) if is_claude => "claude -p".to_owned(),
        Some(Client::Terminal) if is_claude => "claude".to_owned(),
        Some(Client::Headless) => "exec".to_owned(),
        Some(Client::Terminal) => "tui".to_owned(),
        _ => verdict
            .session
            .originator
            .as_deref()
            .map_or("app", |name| name.trim_start_matches("codex_"))
            .to_owned(),
    }
}

/// The end of a path, which says most.
fn end_of_path(path: &str, room: usize) -> String {
    let count = path.chars().count();
    if count <= room {
        return path.to_owned();
    }
    let end: String = path.chars().skip(count + 1 - room.max(2)).collect();
    format!(
        "…{}",
        end.find(['/', '\\'])
            .map_or(&end[..], |place| &end[place..])
    )
}

fn awaited(verdict: &Verdict) -> String {
    match (&verdict.hang_point, &verdict.error) {
        (_, Some(error)) => format!("a prompt. {}", error.summary),
        _ if verdict.is_idle() => "a prompt".to_owned(),
        (Some(point), _) => match (&point.command, point.subject()) {
            (Some(command), _) if point.kind == Kind::Command => {
                format!("$ {}", clip(command, 200))
            }
            (_, Some(subject)) => format!("{}: {}", point.kind.name(), clip(subject, 200)),
            (_, None) => point.kind.name().to_owned(),
        },
        (None, None) if verdict.status == Status::Running => "unknown: no log".to_owned(),
        (None, None) => "its exit".to_owned(),
    }
}

/// `09:35:43 945537a2 hung [Fix the build] Codex is waiting for a command since …`
pub fn line(verdict: &Verdict, now: Time) -> String {
    let title = verdict
        .session
        .title
        .as_deref()
        .map(|title| format!("[{}] ", excerpt(title, 40)));
    let what = match (&verdict.hang_point, &verdict.error) {
        (_, Some(error)) => error.summary.to_string(),
        (Some(point), _) if !verdict.is_idle() => status_line::render(point, now),
        _ => format!("in {}", verdict.session.cwd.as_deref().unwrap_or(UNKNOWN)),
    };
    format!(
        "{} {} {} {}{what}",
        clock(now),
        short_id(&verdict.session),
        state(verdict),
        title.unwrap_or_default()
    )
}
