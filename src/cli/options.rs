//! The options that several commands share.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anstream::AutoStream;
use anyhow::Result;
use clap::{Args, ColorChoice, ValueHint};
use serde::Serialize;

use crate::agents::Agent;
use crate::agents::codex::Codex;
use crate::contract::Verdict;
use crate::inspect::board::Board;
use crate::inspect::{Inspector, Reading, Target};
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
pub struct Home {
    /// Codex's home [default: $CODEX_HOME, or else ~/.codex]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub codex_home: Option<PathBuf>,
}

impl Home {
    pub fn of(&self, agent: &dyn Agent) -> Result<PathBuf> {
        agent.home(self.codex_home.clone())
    }

    /// A board for the live sessions of each home.
    pub fn boards(&self, judging: &Judging) -> Result<Vec<Board>> {
        Ok(vec![Board::new(judging.reading(), self.of(&Codex)?)])
    }
}

#[derive(Args, Debug)]
pub struct Installed {
    /// The Codex to launch: a name on PATH, or a path [default: codex]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::ExecutablePath)]
    codex: Option<OsString>,
    #[command(flatten)]
    home: Home,
}

impl Installed {
    /// The program that is named, or else that of an earlier run, or else the usual one.
    pub fn program(&self, earlier: Option<&str>) -> OsString {
        self.codex
            .clone()
            .unwrap_or(earlier.unwrap_or("codex").into())
    }

    pub fn home(&self) -> Result<PathBuf> {
        Codex.home(self.home.codex_home.clone())
    }
}

#[derive(Args, Debug)]
pub struct Which {
    /// A rollout file, `-` for standard input, any unique part of a session id, or a folder [default: the home's most
    /// recently active session]
    #[arg(value_name = "TARGET", value_hint = ValueHint::AnyPath)]
    pub word: Option<OsString>,
    #[command(flatten)]
    pub home: Home,
}

impl Which {
    /// The home that the user has named, if any.
    pub fn given_home(&self) -> Option<&Path> {
        self.home.codex_home.as_deref()
    }

    pub fn target(&self) -> Result<Target> {
        Target::new(&Codex, self.word.as_deref(), self.home.codex_home.clone())
    }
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

    pub fn reading(&self) -> Reading {
        Reading::new(&Codex, self.limits())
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
    pub fn inspector(&self) -> Inspector {
        let reading = self.judging.reading();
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
