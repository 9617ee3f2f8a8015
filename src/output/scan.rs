//! Many verdicts as a table, with a summary.

use std::collections::HashMap;

use comfy_table::{ColumnConstraint, Row, Table, Width, presets};
use rayon::prelude::*;
use unicode_width::UnicodeWidthStr;

use super::page::{BOLD, DIM, PLAIN, Page, clip, style_of};
use crate::diagnosis::{Status, Verdict};
use crate::inspect::scan::Scan;
use crate::sentence::Count;

const HEADER: [&str; 6] = ["LAST ACTIVE", "SESSION", "STATUS", "KIND", "CODEX", "WHAT"];
/// The end of an id is random, where its start is the time and so is shared.
const ID_END: usize = 8;
/// How many rows are laid out together.
const PART: usize = 128;

/// `names_paths` is whether the user said where to look, and so has to again.
pub fn render(scan: &Scan, names_paths: bool, width: usize) -> Page {
    let mut page = Page::new(width);
    if !scan.listed.is_empty() {
        table(&mut page, &scan.listed);
        page.gap();
    }
    summary(&mut page, scan, names_paths);
    page
}

fn table(page: &mut Page, verdicts: &[Box<Verdict>]) {
    let this_year = verdicts.iter().find_map(|verdict| verdict.session.last_record_at).map(|time| time.local("%Y"));
    let rows: Vec<[String; 5]> =
        verdicts.par_iter().map(|verdict| fixed_cells(verdict, this_year.as_deref())).collect();
    let widths = [0, 1, 2, 3, 4]
        .map(|index| rows.iter().map(|row| row[index].width()).fold(HEADER[index].len(), usize::max) + 1);
    let room = page.width.saturating_sub(widths.iter().sum()).max(8);
    // With fixed widths, the parts of a long table line up and can be laid out side by side.
    let lay_out = |rows: &mut dyn Iterator<Item = Row>| -> Vec<String> {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).add_rows(rows);
        for (column, width) in table.column_iter_mut().zip(widths.into_iter().chain([room + 1])) {
            column.set_padding((0, 1)).set_constraint(ColumnConstraint::Absolute(Width::Fixed(width as u16)));
        }
        table.lines().collect()
    };
    let lines = rows.par_chunks(PART).zip(verdicts.par_chunks(PART)).flat_map_iter(|(rows, verdicts)| {
        lay_out(
            &mut rows.iter().zip(verdicts).map(|(row, verdict)| row.iter().chain([&clip(&what(verdict), room)]).into()),
        )
    });
    page.line(&[(BOLD, &lay_out(&mut [HEADER.into()].into_iter()).concat())]);
    for (line, verdict) in lines.collect::<Vec<_>>().iter().zip(verdicts) {
        let status: &str = verdict.status.into();
        let (before, after) = line.split_once(status).unwrap_or((line, ""));
        page.line(&[(PLAIN, before), (style_of(verdict.status), status), (PLAIN, after)]);
    }
}

fn fixed_cells(verdict: &Verdict, this_year: Option<&str>) -> [String; 5] {
    let session = &verdict.session;
    let when = session.last_record_at.map(|time| {
        let full = time.local("%Y-%m-%d %H:%M");
        if this_year.is_some_and(|year| full.starts_with(year)) { full[5..].to_owned() } else { time.local("%Y-%m-%d") }
    });
    let id =
        session.id.as_deref().map(|id| clip(&id[id.floor_char_boundary(id.len().saturating_sub(ID_END))..], ID_END));
    let version = session.codex_version.as_deref().map(|version| clip(version, 10));
    [when, id, Some(<&str>::from(verdict.status).to_owned()), kind(verdict).map(str::to_owned), version]
        .map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
}

fn kind(verdict: &Verdict) -> Option<&'static str> {
    verdict.hang_point.as_ref().map(|point| point.kind.into())
}

fn what(verdict: &Verdict) -> String {
    let of_point = verdict.hang_point.as_ref().and_then(|point| {
        let hook = point.hook.as_ref().map(|hook| <&str>::from(hook.event).to_owned());
        hook.or(point.command.clone()).or(point.tool.clone())
    });
    let of_error = verdict.error.as_ref().map(|error| error.summary.to_string());
    let of_earlier = verdict
        .earlier
        .last()
        .map(|point| format!("earlier: {}", point.command.as_deref().unwrap_or(point.kind.into())));
    of_point
        .or(of_error)
        .or(of_earlier)
        .or(verdict.session.cwd.as_ref().map(|cwd| format!("in {cwd}")))
        .unwrap_or_default()
}

fn summary(page: &mut Page, scan: &Scan, names_paths: bool) {
    let troubled: Vec<_> = scan.listed.iter().filter(|verdict| verdict.went_wrong()).collect();
    let failed = troubled.iter().filter(|verdict| verdict.status == Status::Failed).count();
    let sessions = Count(scan.sessions, "session");
    page.line(&[(
        BOLD,
        &match troubled.len() {
            0 => format!("No hang and no failure in {sessions}."),
            count => format!("Of {sessions}, {} hung or stopped mid-turn and {failed} failed.", count - failed),
        },
    )]);
    if !troubled.is_empty() {
        page.field("By kind", &tally(troubled.iter().map(|verdict| kind(verdict).unwrap_or("failed"))));
        page.field(
            "By Codex",
            &tally(troubled.iter().map(|verdict| verdict.session.codex_version.as_deref().unwrap_or("unknown"))),
        );
    }
    if scan.recovered > 0 {
        page.wrapped(
            (PLAIN, ""),
            PLAIN,
            &format!("{} hung earlier and went on: `--all` lists them.", Count(scan.recovered, "session")),
        );
    }
    if scan.is_partial {
        page.line(&[(DIM, "This goes by each last turn. `--full` also looks for hangs before it.")]);
    }
    if !scan.listed.is_empty() {
        let home = if names_paths { "--codex-home PATH " } else { "" };
        page.line(&[(DIM, &format!("For one session's diagnosis, run `hangpoint {home}SESSION`."))]);
    }
}

/// `command (3), model (1)`
fn tally<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut counts = HashMap::new();
    names.for_each(|name| *counts.entry(name).or_insert(0_u64) += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(name, count)| (std::cmp::Reverse(*count), *name));
    counts.iter().map(|(name, count)| format!("{} ({count})", clip(name, 24))).collect::<Vec<_>>().join(", ")
}
