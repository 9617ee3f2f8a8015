//! `hangpoint unstick`

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use clap::Args;

use super::choice::Which;
use super::options::{Color, Judging, prose, terminal_width};
use super::{Exit, ps};
use crate::agents;
use crate::contract::{ProcessInfo, Status, Verdict};
use crate::inspect::Inspector;
use crate::inspect::board::Board;
use crate::inspect::unstick::{Unstuck, culprits, unstick};
use crate::os::Process;
use crate::output::page::{BAD, BOLD, DOUBTFUL, GOOD, PLAIN, Page};
use crate::output::{self, status_line, text};
use crate::util::sentence::{Count, Sentence};
use crate::util::time::Time;

const TARGET: &str =
    "A session's file, or any unique part of its id [default: the only session that has stalled]";

#[derive(Args, Debug)]
#[command(mut_arg("word", |target| target.help(TARGET)))]
#[command(
    after_help = "Exit codes: 0 if the session went on, or none has stalled; 1 if nothing was ended, or the session did not move; \
    2 if a TARGET or --yes is missing, and for hangpoint's own trouble."
)]
pub struct Unstick {
    #[command(flatten)]
    which: Which,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    color: Color,
}

impl Unstick {
    pub fn run(self) -> Result<Exit> {
        let Some(verdict) = self.choose()? else {
            return Ok(Exit::Fine);
        };
        self.judging.explain(&verdict);
        let processes = match culprits(&verdict) {
            Ok(processes) => processes,
            Err(why) => {
                self.color.print(&refusal(&verdict, &why))?;
                return Ok(Exit::Finding);
            }
        };
        self.color.print(&proposal(&verdict, processes))?;
        if !self.yes && !is_confirmed(processes.len())? {
            return Ok(Exit::Finding);
        }
        let unstuck = unstick(
            &verdict,
            self.judging.reading(agents::by_id(verdict.session.agent)),
        )?;
        self.color.print(&outcome(&unstuck))?;
        Ok(if unstuck.has_moved && unstuck.survivors.is_empty() {
            Exit::Fine
        } else {
            Exit::Finding
        })
    }

    /// The session that is meant. `None` if none is named and none has stalled, which has then been said.
    fn choose(&self) -> Result<Option<Verdict>> {
        if self.which.word.is_some() {
            let (agent, target) = self.which.target()?;
            return Ok(Some(
                Inspector::new(self.judging.reading(agent))
                    .inspect(&target)?
                    .verdict,
            ));
        }
        let mut boards = self.which.homes.boards(&self.judging)?;
        boards.iter_mut().for_each(Board::settle);
        let all = ps::verdicts(&boards);
        let mut stalled = all.clone();
        stalled.retain(|verdict| verdict.status == Status::Hung);
        if stalled.len() != 1 {
            let listed = if stalled.is_empty() { &all } else { &stalled };
            self.color.print(&output::ps::render(
                listed,
                &ps::notes(&boards),
                Time::now(),
                terminal_width(),
            ))?;
        }
        ensure!(stalled.len() < 2, "several sessions have stalled. Name one");
        Ok(stalled.pop())
    }
}

fn is_confirmed(count: usize) -> Result<bool> {
    ensure!(
        io::stdin().is_terminal(),
        "there is no terminal to ask on, so nothing was ended. Pass --yes"
    );
    write!(
        io::stderr(),
        "\nEnd {}? [y/N] ",
        Count(count as u64, "process")
    )?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn new_page() -> Page {
    Page::new(prose(terminal_width()))
}

fn list(page: &mut Page, processes: &[Process]) {
    let described: Vec<_> = processes
        .iter()
        .map(|process| ProcessInfo::of(process, Time::now()))
        .collect();
    text::processes(page, &described, usize::MAX);
}

fn refusal(verdict: &Verdict, why: &Sentence) -> Page {
    let mut page = new_page();
    page.wrapped((DOUBTFUL, "Nothing was ended: "), PLAIN, why.as_str());
    let advice = verdict
        .hang_point
        .iter()
        .flat_map(|point| &point.advice)
        .map(Sentence::as_str);
    page.section(
        "Try",
        advice.filter(|advice| !advice.contains("hangpoint unstick")),
    );
    page
}

fn proposal(verdict: &Verdict, processes: &[Process]) -> Page {
    let mut page = new_page();
    if let Some(point) = &verdict.hang_point {
        page.wrapped(
            (BAD, "Hung: "),
            BOLD,
            &status_line::render(point, Time::now()),
        );
    }
    let session = &verdict.session;
    let known: Vec<_> = [&session.id, &session.title, &session.cwd]
        .into_iter()
        .flatten()
        .cloned()
        .collect();
    page.item(&known.join(", "));
    list(&mut page, processes);
    page
}

fn outcome(unstuck: &Unstuck) -> Page {
    let mut page = new_page();
    let ended = format!("Ended {}. ", Count(unstuck.ended as u64, "process"));
    let now = match &unstuck.verdict.hang_point {
        Some(point) => status_line::render(point, Time::now()),
        None => format!("Its turn has {}", unstuck.verdict.status.name()),
    };
    if unstuck.has_moved {
        page.wrapped((PLAIN, ""), GOOD, &format!("{ended}The session has moved."));
    } else {
        page.wrapped(
            (PLAIN, ""),
            DOUBTFUL,
            &format!("{ended}The session has not moved."),
        );
    }
    page.item(&now);
    if !unstuck.survivors.is_empty() {
        page.heading("These could not be ended");
        list(&mut page, &unstuck.survivors);
    }
    page
}
