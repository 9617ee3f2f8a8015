//! What a run is asked to do.

use std::ffi::OsString;
use std::path::PathBuf;

use semver::VersionReq;

use super::{Limits, Stdin};
use crate::agents::Agent;
use crate::model::Role;
use crate::session::StallLimits;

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
    pub limits: Limits,
    pub stall_limits: StallLimits,
    pub leftovers: Leftovers,
    pub result_file: Option<PathBuf>,
    pub is_dry_run: bool,
    pub is_verbose: bool,
    /// Whether the diagnosis on stderr is coloured.
    pub is_styled: bool,
}

/// What becomes of the processes that an agent leaves running when it exits by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leftovers {
    End,
    Keep,
}
