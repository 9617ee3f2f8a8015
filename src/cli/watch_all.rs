//! `hangpoint watch --all`

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::thread::sleep;
use std::time::Duration;

use anstream::AutoStream;

use super::options::{Format, terminal_width};
use super::{complain, on_hang, ps};
use crate::contract::{Kind, Status, Verdict};
use crate::inspect::board::Board;
use crate::output::{self, json};
use crate::util::inert::inert;
use crate::util::time::Time;

const TICK: Duration = Duration::from_millis(500);

/// Follows every session, and tells of each change.
pub struct Watcher<'a> {
    boards: Vec<Board>,
    format: &'a Format,
    on_hang: Option<&'a str>,
    /// The table that is on the terminal, if the output goes to one.
    screen: Option<String>,
    /// How each session stood when it was last told of, by its id or else its process.
    told: HashMap<String, Standing>,
    notes: Vec<String>,
}

/// What counts as a change.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Standing {
    status: Status,
    wait: Option<(Kind, Option<Time>)>,
    /// The start of the wait that was last told of as a stall, while that goes on.
    stalled_since: Option<Option<Time>>,
}

impl<'a> Watcher<'a> {
    pub fn new(boards: Vec<Board>, format: &'a Format, on_hang: Option<&'a str>) -> Self {
        Self {
            boards,
            format,
            on_hang,
            screen: (io::stdout().is_terminal() && !format.json).then(String::new),
            told: HashMap::new(),
            notes: Vec::new(),
        }
    }

    /// It returns only if the output cannot be written.
    pub fn run(mut self) -> io::Error {
        self.boards.iter_mut().for_each(Board::settle);
        if self.screen.is_none() && ps::verdicts(&self.boards).is_empty() {
            complain("No session is live. Waiting for one.");
        }
        loop {
            if let Err(error) = self.tick() {
                return error;
            }
            sleep(TICK);
        }
    }

    fn tick(&mut self) -> io::Result<()> {
        let closed: Vec<_> = self.boards.iter_mut().flat_map(Board::refresh).collect();
        let live = ps::verdicts(&self.boards);
        let before = std::mem::take(&mut self.told);
        for verdict in closed.iter().chain(&live) {
            let pid = || verdict.live.as_ref().map(|live| live.pid.to_string());
            let key = verdict.session.id.clone().or_else(pid).unwrap_or_default();
            let (was, now) = (before.get(&key), Standing::of(verdict));
            if was != Some(&now) {
                self.tell(verdict)?;
            }
            if now.stalled_since.is_some()
                && was.and_then(|was| was.stalled_since) != now.stalled_since
            {
                self.alert(verdict)?;
            }
            self.told.insert(key, now);
        }
        let notes = ps::notes(&self.boards);
        if self.screen.is_some() {
            self.draw(&live, &notes)?;
        } else {
            notes
                .iter()
                .filter(|note| !self.notes.contains(note))
                .for_each(complain);
        }
        self.notes = notes;
        Ok(())
    }

    fn tell(&self, verdict: &Verdict) -> io::Result<()> {
        match self.screen {
            Some(_) => Ok(()),
            None if self.format.json => json::write_line(&mut io::stdout().lock(), verdict),
            None => writeln!(
                io::stdout(),
                "{}",
                inert(&output::ps::line(verdict, Time::now()))
            ),
        }
    }

    fn alert(&self, verdict: &Verdict) -> io::Result<()> {
        if let Some(command) = self.on_hang {
            let mut verdict = verdict.clone();
            for board in &self.boards {
                board.add_changes(std::iter::once(&mut verdict));
            }
            on_hang::start(command, &verdict);
        }
        if self.screen.is_some() {
            // A terminal notification, which ends in BEL, and then the bell itself.
            let line = output::ps::line(verdict, Time::now());
            write!(
                AutoStream::always(io::stdout()),
                "\x1b]9;hangpoint: {}\x07\x07",
                inert(&line)
            )?;
        }
        Ok(())
    }

    /// Draws the table over the one before, for the size that the terminal has now.
    fn draw(&mut self, live: &[Verdict], notes: &[String]) -> io::Result<()> {
        const HOME: &str = "\x1b[H";
        const CLEAR_LINE: &str = "\x1b[2K";
        const CLEAR_BELOW: &str = "\x1b[J";
        const WRAP_OFF: &str = "\x1b[?7l";
        const WRAP_ON: &str = "\x1b[?7h";
        let page = output::ps::render(live, notes, Time::now(), terminal_width());
        let text = if self.format.color.applies_to(&io::stdout()) {
            page.as_str().to_owned()
        } else {
            anstream::adapter::strip_str(page.as_str()).to_string()
        };
        let size = terminal_size::terminal_size_of(io::stdout());
        let room = size
            .map_or(24, |(_, height)| usize::from(height.0))
            .saturating_sub(1)
            .max(3);
        let mut lines: Vec<_> = text.lines().collect();
        if lines.len() > room {
            // The stuck sessions are at the top, and the summary is at the end.
            let summary = lines
                .iter()
                .rposition(|line| line.is_empty())
                .map_or(0, |gap| lines.len() - gap - 1)
                .min(room / 2);
            lines.splice(room - summary - 1..lines.len() - summary, ["…"]);
        }
        let body: String = lines
            .iter()
            .map(|line| format!("{CLEAR_LINE}{line}\n"))
            .collect();
        let drawing = format!("{HOME}{WRAP_OFF}{body}{WRAP_ON}{CLEAR_BELOW}");
        // A resize moves what is on the screen, even if the table stays the same.
        let state = Some(format!("{size:?}{drawing}"));
        if std::mem::replace(&mut self.screen, state) != self.screen {
            let mut out = AutoStream::always(io::stdout().lock());
            out.write_all(drawing.as_bytes())?;
            out.flush()?;
        }
        Ok(())
    }
}

impl Standing {
    fn of(verdict: &Verdict) -> Self {
        let wait = verdict
            .hang_point
            .as_ref()
            .map(|point| (point.kind, point.since));
        Self {
            status: verdict.status,
            wait,
            stalled_since: wait
                .filter(|_| verdict.status == Status::Hung && !verdict.is_idle())
                .map(|(_, since)| since),
        }
    }
}
