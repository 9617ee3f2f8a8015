//! Rows of cells in columns that line up.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::page::{BOLD, PLAIN, Page, clip, fit};

/// The last column gets at least this much, however narrow the terminal is.
const LEAST_ROOM: usize = 8;

/// One column's heading, and the most that it may take. The last takes what is left.
pub struct Column(pub &'static str, pub usize);

/// One row. One of its cells stands out.
pub struct TableRow<const N: usize> {
    pub cells: [String; N],
    /// The place and the style of that cell.
    pub accent: (usize, Style),
}

pub fn draw<const N: usize>(page: &mut Page, columns: &[Column; N], rows: &[TableRow<N>]) {
    let mut widths = [0; N];
    for (place, Column(heading, most)) in columns.iter().enumerate() {
        let widest = rows
            .iter()
            .map(|row| row.cells[place].width())
            .max()
            .unwrap_or(0);
        widths[place] = widest.min(*most).max(heading.len());
    }
    let taken: usize = widths[..N - 1].iter().map(|width| width + 1).sum();
    widths[N - 1] = page.width.saturating_sub(taken).max(LEAST_ROOM);

    let lay_out = |place: usize, cell: &str| {
        if place + 1 < N {
            fit(cell, widths[place]) + " "
        } else {
            clip(cell, widths[place])
        }
    };
    let headings: String = columns
        .iter()
        .enumerate()
        .map(|(place, column)| lay_out(place, column.0))
        .collect();
    page.line(&[(BOLD, &headings)]);
    for row in rows {
        let (accented, style) = row.accent;
        let part = |places: std::ops::Range<usize>| -> String {
            places
                .map(|place| lay_out(place, &row.cells[place]))
                .collect()
        };
        page.line(&[
            (PLAIN, &part(0..accented)),
            (style, &part(accented..accented + 1)),
            (PLAIN, &part(accented + 1..N)),
        ]);
    }
}
