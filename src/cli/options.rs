//! The options that several commands share.

use std::io::{self, BufWriter, Write};

use std::time::Duration;

use anstream::AutoStream;

use clap::{Args, ColorChoice};
use serde::Serialize;

use crate::agents::Agent;

use crate::contract::Verdict;

use crate::inspect::{Inspector, Reading};
use crate::output::explanation;
use crate::output::json;
use crate::output::page::Page;
use crate::session::StallLimits;

/// Longer lines are hard to read, however wide the terminal is.
const WIDEST_PROSE: usize = 100;

/// Reads `90s`, `45m`, `1h30m`, `7d` or bare seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text
        .parse()
        .or_else(|_| humantime::parse_duration(text).map(|span| span.as_secs_f64()));
    seconds
        .ok()
        .and_then(crate::util::time::seconds)
        .ok_or_else(|| "expected a duration such as 90s, 45m, 1h30m or 7d".to_owned())
}

#[derive(Args, Debug)]
pub struct Judging {
    /// Count any wait this long as stalled [default: 7m for the model, 10m for a command, 2m otherwise, and longer
    /// where a call declares it]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    stall: Option<Duration>,
    /// Say on stderr which rule fired, and why
    #[arg(short, long)]
    pub verbose: bool,
}

impl Judging {
    pub fn limits(&self) -> StallLimits {
        self.stall.map_or(StallLimits::Usual, StallLimits::Firm)
    }

    pub fn reading(&self, agent: &'static dyn Agent) -> Reading {
        Reading::new(agent, self.limits())
    }

    /// Says why a verdict is as it is, if the user has asked for that.
    pub fn explain(&self, verdict: &Verdict) {
        if self.verbose {
            for line in explanation::lines(verdict, self.limits()) {
                super::complain(line);
            }
        }
    }
}

#[derive(Args, Debug)]
pub struct Depth {
    #[command(flatten)]
    pub judging: Judging,
    /// Read whole files and not only their ends, which finds older hangs too. The verdict is the same
    #[arg(long)]
    full: bool,
}

impl Depth {
    pub fn inspector(&self, agent: &'static dyn Agent) -> Inspector {
        let reading = self.judging.reading(agent);
        Inspector::new(if self.full { reading.full() } else { reading })
    }
}

#[derive(Args, Debug)]
pub struct ExitZero {
    /// Exit 0 whatever is found, for scripts under `set -e`
    #[arg(long)]
    pub exit_zero: bool,
}

#[derive(Args, Debug)]
pub struct Color {
    /// When to use colour. `auto` heeds NO_COLOR
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

impl Color {
    pub fn applies_to(&self, stream: &impl anstream::stream::RawStream) -> bool {
        match self.color {
            ColorChoice::Auto => AutoStream::choice(stream) != anstream::ColorChoice::Never,
            choice => choice == ColorChoice::Always,
        }
    }

    pub fn print(&self, page: &Page) -> io::Result<()> {
        let text = page.as_str();
        if self.applies_to(&io::stdout()) {
            return ignore_broken_pipe(writeln!(AutoStream::always(io::stdout().lock()), "{text}"));
        }
        print(|out| {
            anstream::adapter::strip_str(text)
                .chain(["\n"])
                .try_for_each(|piece| out.write_all(piece.as_bytes()))
        })
    }
}

#[derive(Args, Debug)]
pub struct Format {
    /// Print JSON, one object on a line. See `hangpoint schema --help`
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub color: Color,
}

impl Format {
    /// Prints `values` as JSON, or else the page, which is given the width of the terminal.
    pub fn print<T: Serialize>(
        &self,
        values: &[T],
        page: impl FnOnce(usize) -> Page,
    ) -> io::Result<()> {
        if self.json {
            return print(|out| {
                values
                    .iter()
                    .try_for_each(|value| json::write_line(out, value))
            });
        }
        self.color.print(&page(terminal_width()))
    }
}

pub fn terminal_width() -> usize {
    let given = || std::env::var("COLUMNS").ok()?.parse().ok();
    terminal_size::terminal_size_of(io::stdout())
        .map(|(width, _)| width.0.into())
        .or_else(given)
        .unwrap_or(80)
        .min(1000)
}

pub fn prose(width: usize) -> usize {
    width.min(WIDEST_PROSE)
}

pub fn print(
    write: impl FnOnce(&mut BufWriter<io::StdoutLock<'_>>) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    ignore_broken_pipe(write(&mut out).and_then(|()| out.flush()))
}

/// `hangpoint scan | head` is no error, and keeps the exit code of what was found.
fn ignore_broken_pipe(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Ok(())
        } else {
            Err(error)
        }
    })
}
