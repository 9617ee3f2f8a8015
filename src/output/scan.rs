//! Many verdicts as a table, with a summary.

use std::collections::HashMap;

use comfy_table::{ColumnConstraint, Table, Width, presets};
use unicode_width::UnicodeWidthStr;

use super::page::{BOLD, DIM, PLAIN, Page, clip, style_of};
use crate::inspect::scan::Scan;
use crate::old_diagnosis::{Kind, Status, Verdict};
use crate::util::parallel;
use crate::util::sentence::Count;
use crate::util::time::Time;

const HEADER: [&str; 6] = ["LAST ACTIVE", "SESSION", "STATUS", "KIND", "CODEX", "WHAT"];
/// The end of an id is random, where its start is the time and so is shared.
const ID_END: usize = 8;
/// Of all statuses and kinds, `interrupted` is the longest. A longer version is cut.
const WIDEST_NAME: usize = 11;
/// For the last column, however narrow the terminal is.
const LEAST_ROOM: usize = 8;
const UNKNOWN: &str = "-";
/// How many rows are laid out together.
const PART: usize = 128;

/// What the table and the summary show of a verdict.
pub struct Row {
    last_at: Option<Time>,
    id: Box<str>,
    status: Status,
    kind: Option<Kind>,
    version: Option<Box<str>>,
    what: Box<str>,
    went_wrong: bool,
}

impl Row {
    pub fn of(verdict: &Verdict, width: usize) -> Self {
        let id = verdict.session.id.as_deref().unwrap_or(UNKNOWN);
        Self {
            last_at: verdict.session.last_record_at,
            id: clip(
                &id[id.floor_char_boundary(id.len().saturating_sub(ID_END))..],
                ID_END,
            )
            .into(),
            status: verdict.status,
            kind: verdict.hang_point.as_ref().map(|point| point.kind),
            version: verdict
                .session
                .codex_version
                .as_deref()
                .map(|version| clip(version, 24).into()),
            what: clip(&what(verdict), width.max(LEAST_ROOM)).into(),
            went_wrong: verdict.went_wrong(),
        }
    }

    fn when(&self, this_year: Option<&str>) -> String {
        let Some(time) = self.last_at else {
            return UNKNOWN.to_owned();
        };
        let full = time.local("%Y-%m-%d %H:%M");
        if this_year.is_some_and(|year| full.starts_with(year)) {
            full[5..].to_owned()
        } else {
            time.local("%Y-%m-%d")
        }
    }

    /// The cells between the first and the last.
    fn names(&self) -> [&str; 4] {
        let version = self.version.as_deref().unwrap_or(UNKNOWN);
        [
            &self.id,
            self.status.into(),
            self.kind.map_or(UNKNOWN, Into::into),
            version,
        ]
    }
}

/// `names_paths` is whether the user said where to look, and so has to again.
pub fn render(scan: &Scan<Row>, names_paths: bool, width: usize) -> Page {
    let mut page = Page::new(width);
    if !scan.listed.is_empty() {
        table(&mut page, &scan.listed);
        page.gap();
    }
    summary(&mut page, scan, names_paths);
    page
}

fn table(page: &mut Page, rows: &[Row]) {
    let this_year = rows
        .iter()
        .find_map(|row| row.last_at)
        .map(|time| time.local("%Y"));
    let mut widths = HEADER.map(str::len);
    for row in rows {
        widths[1..]
            .iter_mut()
            .zip(row.names())
            .for_each(|(width, name)| *width = name.width().min(WIDEST_NAME).max(*width));
    }
    widths[5] = page
        .width
        .saturating_sub(widths[..5].iter().map(|width| width + 1).sum())
        .max(LEAST_ROOM);
    // With fixed widths, the parts of a long table line up and can be laid out side by side.
    let lay_out = |rows: &mut dyn Iterator<Item = comfy_table::Row>| -> Vec<String> {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).add_rows(rows);
        for (column, width) in table.column_iter_mut().zip(widths) {
            column
                .set_padding((0, 1))
                .set_constraint(ColumnConstraint::Absolute(Width::Fixed(width as u16 + 1)));
        }
        table.lines().collect()
    };
    let cells = |row: &Row| {
        let names = row.names().map(|name| clip(name, WIDEST_NAME));
        [row.when(this_year.as_deref())]
            .into_iter()
            .chain(names)
            .chain([clip(&row.what, widths[5])])
            .into()
    };
    let parts = parallel::map(&rows.chunks(PART).collect::<Vec<_>>(), 2, |rows| {
        let mut part = Page::new(page.width);
        for (line, row) in lay_out(&mut rows.iter().map(cells)).iter().zip(*rows) {
            let status: &str = row.status.into();
            let (before, after) = line.split_once(status).unwrap_or((line, ""));
            part.line(&[
                (PLAIN, before),
                (style_of(row.status), status),
                (PLAIN, after),
            ]);
        }
        part
    });
    page.line(&[(BOLD, &lay_out(&mut [HEADER.into()].into_iter()).concat())]);
    parts.into_iter().for_each(|part| page.append(&part));
}

fn what(verdict: &Verdict) -> String {
    let of_point = verdict.hang_point.as_ref().and_then(|point| {
        let hook = point
            .hook
            .as_ref()
            .map(|hook| <&str>::from(hook.event).to_owned());
        hook.or(point.command.clone()).or(point.tool.clone())
    });
    let of_error = verdict
        .error
        .as_ref()
        .map(|error| error.summary.to_string());
    let of_earlier = verdict.earlier.last().map(|point| {
        format!(
            "earlier: {}",
            point.command.as_deref().unwrap_or(point.kind.into())
        )
    });
    of_point
        .or(of_error)
        .or(of_earlier)
        .or(verdict.session.cwd.as_ref().map(|cwd| format!("in {cwd}")))
        .unwrap_or_default()
}

fn summary(page: &mut Page, scan: &Scan<Row>, names_paths: bool) {
    let sessions = Count(scan.sessions, "session");
    if scan.sessions == 0 {
        page.line(&[(BOLD, "No session fits `--since` and `--cwd`.")]);
    } else if scan.hangs + scan.failures == 0 {
        page.line(&[(BOLD, &format!("No hang and no failure in {sessions}."))]);
    } else {
        let (hangs, failures) = (scan.hangs, scan.failures);
        page.line(&[(
            BOLD,
            &format!("Of {sessions}, {hangs} hung or stopped mid-turn and {failures} failed."),
        )]);
        let troubled = || scan.listed.iter().filter(|row| row.went_wrong);
        page.field(
            "By kind",
            &tally(troubled().map(|row| row.kind.map_or("failed", Into::into))),
        );
        page.field(
            "By Codex",
            &tally(troubled().map(|row| row.version.as_deref().unwrap_or("unknown"))),
        );
    }
    if scan.recovered > 0 {
        page.wrapped(
            (PLAIN, ""),
            PLAIN,
            &format!(
                "{} hung earlier and went on: `--all` lists them.",
                Count(scan.recovered, "session")
            ),
        );
    }
    if scan.is_partial {
        page.line(&[(
            DIM,
            "This goes by each last turn. `--full` also looks for hangs before it.",
        )]);
    }
    if !scan.listed.is_empty() {
        let home = if names_paths {
            "--codex-home PATH "
        } else {
            ""
        };
        page.line(&[(
            DIM,
            &format!("For one session's diagnosis, run `hangpoint {home}SESSION`."),
        )]);
    }
}

/// `command (3), model (1)`
fn tally<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut counts = HashMap::new();
    names.for_each(|name| *counts.entry(name).or_insert(0_u64) += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(name, count)| (std::cmp::Reverse(*count), *name));
    counts
        .iter()
        .map(|(name, count)| format!("{name} ({count})"))
        .collect::<Vec<_>>()
        .join(", ")
}
