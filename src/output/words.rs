//! How the pages name the parts of a verdict.

use std::time::Duration;

use super::page::clip;
use crate::contract::{EndedBy, SessionInfo, Setting, Status, StepOutcome};
use crate::util::time::{self, Time};

pub fn title(status: Status) -> String {
    let name: &str = status.into();
    name[..1].to_uppercase() + &name[1..]
}

/// What ended a run, unless it was Codex itself or the verdict says so.
pub fn end_of_run(by: EndedBy) -> Option<&'static str> {
    match by {
        EndedBy::Timeout => Some("the run reached its --timeout"),
        EndedBy::CommandTimeout => Some("the run reached its --command-timeout"),
        EndedBy::IdleTimeout => Some("the run reached its --idle-timeout"),
        EndedBy::StartupTimeout => Some("the run reached its --startup-timeout"),
        EndedBy::Signal => Some("the run was ended by a signal"),
        EndedBy::Killed => Some("the run was ended because hangpoint was killed"),
        EndedBy::Exit
        | EndedBy::ExitTimeout
        | EndedBy::Policy
        | EndedBy::Version
        | EndedBy::LateInput
        | EndedBy::NotLaunched => None,
    }
}

pub fn setting(field: Setting) -> &'static str {
    match field {
        Setting::CodexVersion => "Codex",
        Setting::ClaudeVersion => "Claude Code",
        Setting::Model => "the model",
        Setting::Sandbox => "the sandbox",
        Setting::ApprovalPolicy => "approval",
    }
}

pub fn label(tool: &str, command: Option<&str>, is_poll: bool) -> String {
    let poll = if is_poll { "poll " } else { "" };
    command.map_or_else(
        || format!("{poll}{tool}"),
        |command| format!("{poll}$ {}", &command[..command.floor_char_boundary(1000)]),
    )
}

pub fn outcome(outcome: StepOutcome, exit_code: Option<i64>) -> String {
    match (outcome, exit_code) {
        (_, Some(code)) => format!("exit {code}"),
        (StepOutcome::Answered, _) => "done".to_owned(),
        (StepOutcome::Open, _) => "no output".to_owned(),
        _ => <&str>::from(outcome).to_owned(),
    }
}

pub fn clock(time: Time) -> String {
    time.local("%H:%M:%S")
}

pub fn span(seconds: f64) -> String {
    time::brief(time::seconds(seconds).unwrap_or(Duration::ZERO))
}

/// What stands in a table for a value that is unknown.
pub const UNKNOWN: &str = "-";

/// The end of a session's id. That is random, where the start is the time and so is shared.
pub fn short_id(session: &SessionInfo) -> String {
    end_of_id(session.id.as_deref())
}

pub fn end_of_id(id: Option<&str>) -> String {
    let id = id.unwrap_or(UNKNOWN);
    clip(&id[id.floor_char_boundary(id.len().saturating_sub(8))..], 8)
}
