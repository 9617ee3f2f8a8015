//! Exit codes, which are a contract.

use crate::contract::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Fine,
    /// A hang, or a proof of `check` that failed.
    Finding,
    /// hangpoint's own trouble: bad usage, nothing found, not a rollout.
    Trouble,
    FailedTurn,
    /// `run` has codes of its own, and passes on Codex's.
    Code(i32),
}

impl Exit {
    pub fn code(self) -> i32 {
        match self {
            Self::Fine => 0,
            Self::Finding => 1,
            Self::Trouble => 2,
            Self::FailedTurn => 3,
            Self::Code(code) => code,
        }
    }

    /// `--exit-zero` forgives a finding, and never hangpoint's own trouble.
    pub fn forgiven(self, exit_zero: bool) -> Self {
        if exit_zero && matches!(self, Self::Finding | Self::FailedTurn) {
            Self::Fine
        } else {
            self
        }
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed | Status::Running => Self::Fine,
            Status::Hung | Status::Unfinished | Status::Interrupted => Self::Finding,
            Status::Failed => Self::FailedTurn,
        }
    }
}
