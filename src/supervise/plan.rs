//! All that is settled about a launch before it begins.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Request;
use super::history::{self, EarlierSession};
use crate::agents::launch::{CommandLine, LaunchWords, Order, Place};
use crate::agents::options::Offered;
use crate::agents::program::Program;

/// One launch, ready to begin.
#[derive(Debug)]
pub struct Plan {
    pub program: Program,
    pub command_line: Box<dyn CommandLine>,
    pub words: LaunchWords,
    pub folder: PathBuf,
    /// The session that it goes on with, in that session's own file.
    pub resumed: Option<EarlierSession>,
    pub takes_prompt: bool,
}

impl Plan {
    /// The launch that `request` asks for, or the one that goes on with `continued` in the same way.
    pub fn new(
        request: &Request,
        program: Program,
        offered: Offered,
        continued: Option<&EarlierSession>,
    ) -> Result<Self> {
        let command_line = request.agent.command_line(Order {
            role: request.role,
            arguments: request.arguments.clone(),
            earlier_arguments: request
                .resumption
                .as_ref()
                .map(|dead| dead.arguments.clone())
                .unwrap_or_default(),
            is_role_inherited: request.resumption.is_some(),
            home: request.home.clone(),
            offered,
            runs_hooks: request.runs_hooks,
            accepts_rules: request.accepts_rules,
        })?;
        let wishes = command_line.wishes().clone();
        ensure!(
            request.prompt.is_none() || wishes.prompt.is_none(),
            "there is a prompt both before and after `--`"
        );
        let mut chosen = wishes.folder.or(request.folder.clone());
        let mut earlier = continued.cloned();
        if let Some(session) = continued {
            let asks_for_other_work =
                wishes.history.is_some() || wishes.is_review || wishes.is_ephemeral;
            ensure!(
                request.resumption.is_none() || !asks_for_other_work,
                "the arguments after `--` ask for something else than going on with the session"
            );
            ensure!(
                request.resumption.is_none()
                    || chosen
                        .is_none_or(|folder| same_file::is_same_file(folder, &session.folder)
                            .unwrap_or(false)),
                "the session works in {}, and not in the folder that -C names",
                session.folder.display()
            );
            chosen = Some(session.folder.clone());
        } else if let Some(wanted) = &wishes.history {
            let session = history::choose(request, wanted, chosen.as_deref())?;
            chosen = Some(session.folder.clone());
            earlier = Some(session);
        }
        let folder = match &chosen {
            Some(chosen) => {
                let real = dunce::canonicalize(chosen)
                    .ok()
                    .filter(|folder| folder.is_dir());
                real.with_context(|| format!("{} is not a folder", chosen.display()))?
            }
            None => std::env::current_dir()?,
        };
        let takes_prompt = request.prompt.is_some()
            || wishes.prompt.is_some()
            || wishes.needs_prompt
            || continued.is_some();
        let words = command_line.launch(&Place {
            folder: &folder,
            is_chosen: chosen.is_some(),
            session: earlier.as_ref().map(|session| session.id.as_str()),
            kept: continued.map(|session| &session.kept),
            has_prompt: takes_prompt,
        })?;
        // A fork begins a file of its own.
        let is_fork = continued.is_none() && wishes.history.is_some_and(|history| history.is_fork);
        let resumed = if is_fork { None } else { earlier };
        Ok(Self {
            program,
            command_line,
            words,
            folder,
            resumed,
            takes_prompt,
        })
    }
}
