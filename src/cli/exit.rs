//! Exit codes, which are a contract.

use crate::contract::Status;
use crate::supervise::RunEnd;

/// How a command has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Fine,
    /// A hang, or a proof of `check` that failed.
    Finding,
    /// hangpoint's own trouble: bad usage, nothing found, not a log.
    Trouble,
    FailedTurn,
    /// A limit of `run` ended unfinished work.
    Limit,
    /// A guard ended or refused a run, or hangpoint itself failed in one.
    Refused,
    NoSuchAgent,
    /// The code of another process, or that of a signal.
    PassedOn(i32),
}

impl Exit {
    pub fn code(self) -> i32 {
        match self {
            Self::Fine => 0,
            Self::Finding => 1,
            Self::Trouble => 2,
            Self::FailedTurn => 3,
            Self::Limit => 124,
            Self::Refused => 125,
            Self::NoSuchAgent => 127,
            Self::PassedOn(code) => code,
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

impl From<RunEnd> for Exit {
    fn from(end: RunEnd) -> Self {
        match end {
            RunEnd::Exited(code) => Self::PassedOn(code),
            RunEnd::Limit => Self::Limit,
            RunEnd::Refused => Self::Refused,
            RunEnd::NotFound => Self::NoSuchAgent,
            RunEnd::Stopped(stop) => Self::PassedOn(stop.exit_code()),
        }
    }
}
