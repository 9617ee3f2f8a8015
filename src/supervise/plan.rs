//! What a run is asked to do, and all that is settled before its launch.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use semver::VersionReq;

use super::resume::{self, Resumed};
use super::{Limits, Stdin};
use crate::agents::codex::arguments::{Arguments, Subcommand};
use crate::agents::codex::program::{Offered, Program};
use crate::model::Role;
use crate::session::StallLimits;

#[derive(Debug)]
pub struct Request {
    pub role: Role,
    pub prompt: Option<String>,
    pub codex_arguments: Vec<String>,
    pub codex: OsString,
    pub home: PathBuf,
    pub folder: Option<PathBuf>,
    pub stdin: Stdin,
    pub hooks: bool,
    pub expected_version: Option<VersionReq>,
    pub limits: Limits,
    pub stall_limits: StallLimits,
    pub keeps_background: bool,
    pub result_file: Option<PathBuf>,
    pub is_dry_run: bool,
    pub is_verbose: bool,
    /// Whether the diagnosis on stderr is coloured.
    pub is_styled: bool,
}

pub struct Plan {
    pub program: Program,
    pub arguments: Arguments,
    /// What follows the program on its command line.
    pub words: Vec<String>,
    pub folder: PathBuf,
    pub resumed: Option<Resumed>,
    pub takes_prompt: bool,
}

impl Plan {
    pub fn new(request: &Request, program: Program, offered: &Offered) -> Result<Self> {
        let mut arguments = Arguments::parse(&request.codex_arguments, request.role, offered)?;
        ensure!(
            request.prompt.is_none() || arguments.prompt.is_none(),
            "there is a prompt both before and after `--`"
        );
        let mut chosen = arguments.folder.take().or(request.folder.clone());
        let mut resumed = None;
        if matches!(
            arguments.subcommand,
            Some(Subcommand::Resume | Subcommand::Fork)
        ) {
            let session =
                resume::choose(&arguments, request.role, &request.home, chosen.as_deref())?;
            (arguments.session, chosen) = (Some(session.id.clone()), Some(session.folder.clone()));
            // A fork begins a file of its own.
            resumed = (arguments.subcommand == Some(Subcommand::Resume)).then_some(session);
        }
        let folder = match &chosen {
            Some(chosen) => dunce::canonicalize(chosen)
                .ok()
                .filter(|folder| folder.is_dir())
                .with_context(|| format!("{} is not a folder", chosen.display()))?,
            None => std::env::current_dir()?,
        };
        if chosen.is_some() && offered.has("-C") {
            arguments.add_setting(
                "-C",
                folder
                    .to_str()
                    .context("the folder's name is not UTF-8")?
                    .to_owned(),
            );
        }
        if !request.hooks {
            arguments.add_setting("--disable", "hooks".to_owned());
        }
        let takes_prompt =
            request.prompt.is_some() || arguments.prompt.is_some() || arguments.needs_prompt();
        let words = arguments.pinned(request.role, offered, takes_prompt)?;
        Ok(Self {
            program,
            arguments,
            words,
            folder,
            resumed,
            takes_prompt,
        })
    }
}
