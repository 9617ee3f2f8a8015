//! `hangpoint ps`

use anyhow::Result;
use clap::Args;

use super::choice::Homes;
use super::options::{ExitZero, Format, Judging};
use super::{Exit, complain};
use crate::contract::{Status, Verdict};
use crate::inspect::board::Board;
use crate::output;
use crate::util::sentence::Count;
use crate::util::time::Time;

#[derive(Args, Debug)]
#[command(
    after_help = "Exit codes: 1 if a session has hung, else 0; 2 for hangpoint's own trouble."
)]
pub struct Ps {
    #[command(flatten)]
    homes: Homes,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    exit: ExitZero,
}

impl Ps {
    pub fn run(self) -> Result<Exit> {
        let mut boards = self.homes.boards(&self.judging)?;
        boards.iter_mut().for_each(Board::settle);
        let (mut verdicts, notes) = (verdicts(&boards), notes(&boards));
        let is_hung = |verdict: &Verdict| verdict.status == Status::Hung;
        if self.format.json {
            for board in &boards {
                board.add_changes(verdicts.iter_mut().filter(|verdict| is_hung(verdict)));
            }
            notes.iter().for_each(complain);
        }
        verdicts
            .iter()
            .for_each(|verdict| self.judging.explain(verdict));
        self.format.print(&verdicts, |width| {
            output::ps::render(&verdicts, &notes, Time::now(), width)
        })?;
        let exit = if verdicts.iter().any(is_hung) {
            Exit::Finding
        } else {
            Exit::Fine
        };
        Ok(exit.forgiven(self.exit.exit_zero))
    }
}

/// The verdicts on all live sessions, the stuck ones first.
pub fn verdicts(boards: &[Board]) -> Vec<Verdict> {
    let mut verdicts: Vec<_> = boards.iter().flat_map(Board::verdicts).collect();
    output::ps::sort(&mut verdicts);
    verdicts
}

/// What there is to say of homes and processes that could not be seen.
pub fn notes(boards: &[Board]) -> Vec<String> {
    let mut notes = Vec::new();
    let has_any_home = boards.iter().any(|board| board.home.exists());
    for board in boards {
        let name = board.agent().name();
        if !has_any_home && notes.is_empty() {
            notes.push(format!(
                "{name}'s home, {}, does not exist yet.",
                board.home.display()
            ));
        }
        if board.hidden > 0 {
            let processes = Count(board.hidden as u64, "process");
            notes.push(format!(
                "This user may not look into {processes} of {name}'s, so a session may be missing."
            ));
        }
    }
    notes
}
