//! `hangpoint watch`

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, ValueHint};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::choice::Which;
use super::options::{ExitZero, Format, Judging, prose};
use super::watch_all::Watcher;
use super::{Exit, complain, on_hang};
use crate::contract::{Status, Verdict};
use crate::inspect::watch::watch;
use crate::output::{json, status_line, text};
use crate::util::inert::inert;
use crate::util::time::Time;

/// How long the watch of one session waits for `--on-hang` before it exits.
const ON_HANG_PATIENCE: Duration = Duration::from_secs(10);
const TARGET: &str = "A log, any unique part of a session id, or a folder [default: the home's most recently active session]";

#[derive(Args, Debug)]
#[command(mut_arg("word", |target| target.help(TARGET)))]
pub struct Watch {
    #[command(flatten)]
    which: Which,
    /// Follow all present and future sessions, until you stop it
    #[arg(long, conflicts_with = "word")]
    all: bool,
    /// Run this in the system's shell once for each stall, with the verdict's JSON on its standard input
    #[arg(long, value_name = "COMMAND", value_hint = ValueHint::CommandString)]
    on_hang: Option<String>,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    exit: ExitZero,
}

impl Watch {
    pub fn run(self) -> Result<Exit> {
        if !self.all {
            return self.watch_one();
        }
        let boards = self.which.homes.boards(&self.judging)?;
        match Watcher::new(boards, &self.format, self.on_hang.as_deref()).run() {
            error if error.kind() == io::ErrorKind::BrokenPipe => Ok(Exit::Fine),
            error => Err(error.into()),
        }
    }

    fn watch_one(self) -> Result<Exit> {
        let is_live = io::stdout().is_terminal() && !self.format.json;
        let line = ProgressBar::with_draw_target(
            None,
            if is_live {
                ProgressDrawTarget::stdout()
            } else {
                ProgressDrawTarget::hidden()
            },
        );
        line.set_style(ProgressStyle::with_template("{wide_msg}")?);
        ensure!(
            self.which.word.as_deref().is_none_or(|word| word != "-"),
            "standard input cannot be watched. Name the file or the session"
        );
        let (agent, target) = self.which.target()?;
        let mut shown = None;
        let ended = watch(
            &target,
            self.judging.reading(agent),
            &mut |verdict: &Verdict| {
                let Some(point) = &verdict.hang_point else {
                    return Ok(());
                };
                let status = || inert(&status_line::render(point, Time::now())).into_owned();
                let wait = Some((
                    point.kind,
                    point.since,
                    point.session_id.clone(),
                    point.call_id.clone(),
                ));
                match (
                    line.is_hidden(),
                    std::mem::replace(&mut shown, wait.clone()) != wait,
                ) {
                    (false, _) => line.set_message(status()),
                    (true, true) if self.format.json => {
                        json::write_line(&mut io::stdout().lock(), verdict)?
                    }
                    (true, true) => writeln!(io::stdout(), "{}", status())?,
                    (true, false) => {}
                }
                Ok(())
            },
        );
        line.finish_and_clear();
        let verdict = match ended {
            // Whoever was reading has seen enough of a session that is still running.
            Err(error)
                if error
                    .downcast_ref::<io::Error>()
                    .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
            {
                return Ok(Exit::Fine);
            }
            ended => ended?,
        };
        let command = self.on_hang.filter(|_| verdict.status == Status::Hung);
        let started = command.map(|command| on_hang::start(&command, &verdict));
        self.judging.explain(&verdict);
        self.format
            .print(&[&verdict], |width| text::render(&verdict, prose(width)))?;
        if started.is_some_and(|end| end.recv_timeout(ON_HANG_PATIENCE).is_err()) {
            complain("the --on-hang command has not ended, and is left running");
        }
        Ok(Exit::from(verdict.status).forgiven(self.exit.exit_zero))
    }
}
