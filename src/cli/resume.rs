//! `hangpoint resume`

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::Exit;
use super::launching::{AFTER_HELP, Launching, prompt, roles, under_guard};

use crate::model::Role;
use crate::supervise::{DeadSession, Request, Wanted};

#[derive(Args, Debug)]
#[command(after_help = AFTER_HELP)]
#[command(mut_arg("agent_arguments", |arguments| arguments.help("Arguments for the agent, besides those of a saved run")))]
#[command(mut_arg("folder", |folder| folder.help("The folder whose latest session is meant [default: the current one]")))]
pub struct Resume {
    /// A session's file, its name or any unique part of its id [default: the folder's latest dead headless session]
    #[arg(value_hint = ValueHint::FilePath, allow_hyphen_values = true, value_parser = prompt)]
    target: Option<String>,
    /// What to tell the model besides what happened. Piped input is added to it
    #[arg(allow_hyphen_values = true, value_parser = prompt)]
    prompt: Option<String>,
    /// A role with no more rights than the session had [default: the session's own]
    #[arg(long, value_parser = roles())]
    role: Option<Role>,
    #[command(flatten)]
    launching: Launching,
}

impl Resume {
    pub fn run(self) -> Exit {
        under_guard(|| self.request())
    }

    fn request(self) -> Result<Request> {
        let installed = &self.launching.installed;
        let agent = match (installed.named()?, &self.target) {
            (Some(agent), _) => agent,
            (None, Some(word)) if word != "-" => installed.homes.agent_of(Some(word.as_ref()))?,
            (None, _) => installed.agent()?,
        };
        let home = installed.homes.of(agent)?;
        let mut wanted = Wanted {
            agent,
            home: &home,
            word: self.target.as_deref().map(OsStr::new),
            folder: self.launching.folder.as_deref().unwrap_or(Path::new(".")),
            role: self.role,
        };
        let mut prompt = self.prompt;
        // A sentence that names no session is a prompt. One word may be a mistyped id.
        let is_a_prompt = |text: &String| text == "-" || text.contains(char::is_whitespace);
        if prompt.is_none() && self.target.as_ref().is_some_and(is_a_prompt) && !wanted.exists() {
            prompt.clone_from(&self.target);
            wanted.word = None;
        }
        let DeadSession {
            home,
            role,
            options,
            resumption,
        } = wanted.find()?;
        Ok(Request {
            resumption: Some(resumption),
            ..self
                .launching
                .request(agent, role, prompt, home, &options)?
        })
    }
}
