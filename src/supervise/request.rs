//! What a run is asked to do.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use semver::VersionReq;

use super::history::EarlierSession;
use super::{GivenLimits, Limits, Stdin};
use crate::agents::Agent;
use crate::agents::program::Program;
use crate::contract::{HangPoint, RunOptions};
use crate::model::Role;
use crate::os::Process;
use crate::session::StallLimits;
use crate::state::Claim;

/// The options of one run, as plain values.
#[derive(Clone, Debug)]
pub struct Request {
    pub agent: &'static dyn Agent,
    /// The agent's program: a name on PATH, or a path.
    pub program: OsString,
    pub home: PathBuf,
    pub role: Role,
    pub prompt: Option<String>,
    /// The user's own arguments for the agent.
    pub arguments: Vec<String>,
    pub folder: Option<PathBuf>,
    pub stdin: Stdin,
    pub runs_hooks: bool,
    /// Whether saved rules may let commands out of the role's sandbox.
    pub accepts_rules: bool,
    pub expected_version: Option<VersionReq>,
    pub given_limits: GivenLimits,
    /// How many attempts may follow the first.
    pub retries: u32,
    /// Present if the run goes on with a dead session.
    pub resumption: Option<Resumption>,
    pub stall_limits: StallLimits,
    pub leftovers: Leftovers,
    pub result_file: Option<PathBuf>,
    pub is_dry_run: bool,
    pub is_verbose: bool,
    /// Whether the diagnosis on stderr is coloured.
    pub is_styled: bool,
}

/// A dead session that a run goes on with.
#[derive(Clone, Debug)]
pub struct Resumption {
    pub session: EarlierSession,
    /// What to tell the model, or else why the session cannot go on without a prompt of the user's.
    pub note: Result<String, &'static str>,
    /// What the call that was cut off has left running.
    pub leftovers: Vec<Process>,
    pub _claim: Arc<Claim>,
    /// Where it had stopped.
    pub point: Option<HangPoint>,
    /// All arguments of the run that it was in, if it was in one.
    pub arguments: Vec<String>,
}

impl Request {
    pub fn limits(&self) -> Limits {
        Limits::new(self.given_limits)
    }

    /// The options that `hangpoint resume` takes over.
    pub fn options(&self) -> RunOptions {
        let seconds = |limit: Option<Duration>| limit.map(|limit| limit.as_secs_f64());
        let given = self.given_limits;
        let program = Program::lasting_name(&self.program);
        RunOptions {
            program: program
                .into_string()
                .ok()
                .filter(|name| name != self.agent.program_name()),
            expect_version: self.expected_version.as_ref().map(ToString::to_string),
            retries: Some(self.retries),
            timeout_seconds: seconds(given.total),
            command_timeout_seconds: seconds(given.command),
            idle_timeout_seconds: seconds(given.idle),
            startup_timeout_seconds: seconds(given.startup),
            exit_timeout_seconds: seconds(given.exit),
        }
    }
}

/// What becomes of the processes that an agent leaves running when it exits by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leftovers {
    End,
    Keep,
    /// They are ended where another attempt may follow.
    KeepAfterSuccess,
}
