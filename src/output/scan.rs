//! Many verdicts as a table, with a summary.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::page::{BOLD, DIM, PLAIN, Page, clip, style_of};
use super::table::{self, Column, TableRow};
use super::words::{UNKNOWN, short_id, span};
use crate::contract::{AgentId, HangPoint, Kind, Status, Verdict};
use crate::inspect::scan::Scan;
use crate::util::sentence::Count;
use crate::util::time::Time;

const COLUMNS: [Column; 7] = [
    Column("LAST ACTIVE", 11),
    Column("SESSION", 8),
    Column("STATUS", 11),
    Column("KIND", 11),
    Column("WAITED", 8),
    Column("CODEX", 11),
    Column("WHAT", 0),
];
const STATUS_COLUMN: usize = 2;
const VERSION_COLUMN: usize = 5;

/// What the table and the summary show of a verdict.
pub struct ScanRow {
    last_at: Option<Time>,
    id: String,
    status: Status,
    kind: Option<Kind>,
    waited_seconds: Option<f64>,
    agent: AgentId,
    version: Option<String>,
    what: String,
    went_wrong: bool,
}

/// Where a scan has looked, which a later command has to be told again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Home,
    NamedPaths,
}

impl ScanRow {
    /// The row of a verdict, for a terminal that is `width` columns wide.
    pub fn of(verdict: &Verdict, width: usize) -> Self {
        let waited = |point: &&HangPoint| {
            point
                .waited_seconds
                .map(|seconds| (seconds * 1000.0) as u64)
        };
        let longest_earlier = verdict
            .earlier
            .iter()
            .max_by_key(waited)
            .filter(|_| !verdict.went_wrong() && verdict.status != Status::Running);
        let point = longest_earlier.or(verdict.hang_point.as_ref());
        let what = match (
            point.and_then(HangPoint::subject),
            &verdict.error,
            &verdict.session.cwd,
        ) {
            (subject, ..) if longest_earlier.is_some() => subject
                .map_or("earlier".to_owned(), |subject| {
                    format!("earlier: {subject}")
                }),
            (Some(subject), ..) => subject.to_owned(),
            (None, Some(error), _) => error.summary.to_string(),
            (None, None, Some(cwd)) if verdict.session.title.is_none() => format!("in {cwd}"),
            (None, None, _) => String::new(),
        };
        let what = match &verdict.session.title {
            Some(title) => format!("[{}] {what}", clip(title, (width / 5).max(16))),
            None => what,
        };
        Self {
            last_at: verdict.session.last_record_at,
            agent: verdict.session.agent,
            id: short_id(&verdict.session),
            status: verdict.status,
            kind: point.map(|point| point.kind),
            waited_seconds: point.and_then(|point| point.waited_seconds),
            version: verdict.session.version().map(|version| clip(version, 24)),
            what: clip(&what, width),
            went_wrong: verdict.went_wrong(),
        }
    }

    /// When it was last active. Of `this_year` the time says more than the year.
    fn when(&self, this_year: &str) -> String {
        let Some(time) = self.last_at else {
            return UNKNOWN.to_owned();
        };
        let full = time.local("%Y-%m-%d %H:%M");
        let shown = if full.starts_with(this_year) {
            full.get(5..)
        } else {
            full.get(..10)
        };
        shown.unwrap_or(&full).to_owned()
    }

    fn cells(&self, this_year: &str) -> TableRow<7> {
        let cells = [
            self.when(this_year),
            self.id.clone(),
            self.status.name().to_owned(),
            self.kind.map_or(UNKNOWN, Kind::name).to_owned(),
            self.waited_seconds.map_or(UNKNOWN.to_owned(), span),
            self.version.as_deref().unwrap_or(UNKNOWN).to_owned(),
            self.what.clone(),
        ];
        TableRow {
            cells,
            accent: (STATUS_COLUMN, style_of(self.status)),
        }
    }
}

pub fn render(scan: &Scan<ScanRow>, scope: Scope, width: usize) -> Page {
    let mut page = Page::new(width);
    if !scan.listed.is_empty() {
        let newest = scan.listed.iter().find_map(|row| row.last_at);
        let this_year = newest.map(|time| time.local("%Y")).unwrap_or_default();
        let rows: Vec<_> = scan
            .listed
            .iter()
            .map(|row| row.cells(&this_year))
            .collect();
        let mut columns = COLUMNS;
        columns[VERSION_COLUMN].0 = headings(scan).0;
        table::draw(&mut page, &columns, &rows);
        page.gap();
    }
    summary(&mut page, scan);
    if !scan.listed.is_empty() {
        let home = if scope == Scope::NamedPaths {
            format!("--{}-home PATH ", scan.listed[0].agent.word())
        } else {
            String::new()
        };
        page.line(&[(
            DIM,
            &format!("For one session's diagnosis, run `hangpoint {home}SESSION`."),
        )]);
    }
    page
}

/// The heading of the versions' column, and that of their tally.
fn headings(scan: &Scan<ScanRow>) -> (&'static str, &'static str) {
    let are_all = |agent| scan.listed.iter().all(|row| row.agent == agent);
    if are_all(AgentId::Codex) {
        ("CODEX", "By Codex")
    } else if are_all(AgentId::Claude) {
        ("CLAUDE", "By Claude")
    } else {
        ("VERSION", "Versions")
    }
}

fn summary(page: &mut Page, scan: &Scan<ScanRow>) {
    let Scan {
        hangs,
        failures,
        recovered,
        ..
    } = *scan;
    let sessions = Count(scan.sessions, "session");
    let headline = match (hangs + failures, recovered) {
        _ if scan.sessions == 0 => "No session fits `--since` and `--cwd`.".to_owned(),
        (0, 0) => format!("No hang and no failure in {sessions}."),
        (_, 0) => format!("Of {sessions}, {hangs} hung or stopped mid-turn and {failures} failed."),
        _ => format!(
            "Of {sessions}, {hangs} hung or stopped mid-turn, {failures} failed, and {recovered} hung earlier and went on."
        ),
    };
    page.wrapped((PLAIN, ""), BOLD, &headline);
    if hangs + failures > 0 {
        let troubled = || scan.listed.iter().filter(|row| row.went_wrong);
        page.field(
            "By kind",
            &tally(troubled().map(|row| row.kind.map_or("failed", Kind::name))),
        );
        page.field(
            headings(scan).1,
            &tally(troubled().map(|row| row.version.as_deref().unwrap_or("unknown"))),
        );
    }
    if scan.partial > 0 {
        let note = format!(
            "Of {} only the end was read. `--full` also looks for hangs before it.",
            Count(scan.partial, "giant file")
        );
        page.wrapped((PLAIN, ""), DIM, &note);
    }
}

/// How often each name occurs, as in `command (3), model (1)`.
fn tally<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut counts = HashMap::new();
    for name in names {
        *counts.entry(name).or_insert(0_u64) += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(name, count)| (Reverse(*count), *name));
    counts
        .iter()
        .map(|(name, count)| format!("{name} ({count})"))
        .collect::<Vec<_>>()
        .join(", ")
}
