//! `hangpoint run`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use semver::VersionReq;

use super::options::{Color, Installed, Judging, duration};
use super::{Exit, complain};
use crate::model::Role;
use crate::os::{self, Entry};
use crate::supervise::run::{REFUSED, run};
use crate::supervise::{Given, Limits, Request, Stdin, discard_result};

#[derive(Args, Debug)]
#[command(
    after_help = "Each limit takes a duration such as 90s, 45m or 1h30m, and 0 turns it off.\n\n\
    Exit codes: Codex's own; 124 if a limit ended unfinished work; 125 for a guard or hangpoint's own failure; \
    127 if there is no Codex."
)]
pub struct Run {
    /// builder: full access, for a throwaway folder. reviewer: read-only. Neither asks for approvals
    #[arg(long, value_parser = roles())]
    role: Role,
    /// The prompt. With `-` or none, standard input is the prompt; otherwise piped input is added to it
    #[arg(allow_hyphen_values = true, value_parser = prompt)]
    prompt: Option<String>,
    /// Arguments for `codex exec`, such as `--json`, `resume --last` or `review --uncommitted`
    #[arg(last = true, value_name = "CODEX_ARGS")]
    codex_arguments: Vec<String>,
    /// The folder to work in
    #[arg(short = 'C', long = "cd", value_name = "DIR", value_hint = ValueHint::DirPath)]
    folder: Option<PathBuf>,
    #[command(flatten)]
    installed: Installed,
    /// Refuse a Codex whose version does not meet this, such as =0.136.0 or '>=0.136, <0.178'
    #[arg(long, value_name = "REQ")]
    expect_version: Option<VersionReq>,
    /// Wait for the end of standard input, however long it is silent
    #[arg(long)]
    stdin: bool,
    /// Turn the user's hooks off
    #[arg(long)]
    no_hooks: bool,
    /// After a normal exit, leave running what Codex left running
    #[arg(long)]
    keep_background: bool,
    /// Write the diagnosis as JSON: at launch, once the session is known, at a stall and at the end
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    result: Option<PathBuf>,
    /// Print the command, and launch nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    color: Color,
    /// For the whole run [default: none]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Limits")]
    timeout: Option<Duration>,
    /// For a command with no new output [default: 30m, or longer where the call declares it]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Limits")]
    command_timeout: Option<Duration>,
    /// For any other wait, or a loop [default: 15m, or longer where the call declares it]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Limits")]
    idle_timeout: Option<Duration>,
    /// Until the first turn [default: 2m]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Limits")]
    startup_timeout: Option<Duration>,
    /// From the last turn until Codex exits [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Limits")]
    exit_timeout: Option<Duration>,
    #[command(flatten)]
    judging: Judging,
}

/// A prompt may begin with a dash, as a list does. One word that does is a mistyped option.
fn prompt(text: &str) -> Result<String, &'static str> {
    let is_option = text.len() > 1 && text.starts_with('-') && !text.contains(char::is_whitespace);
    if is_option {
        Err("it is not an option of `run`. Arguments for Codex go after `--`")
    } else {
        Ok(text.to_owned())
    }
}

/// After a usage error, the caller must not find an older run's result either.
pub fn discard_stale_result() {
    let words: Vec<_> = std::env::args_os()
        .skip(1)
        .take_while(|word| word != "--")
        .collect();
    let attached = words
        .iter()
        .filter_map(|word| word.to_str()?.strip_prefix("--result="))
        .map(AsRef::as_ref);
    let separate = words
        .windows(2)
        .filter(|pair| pair[0] == "--result")
        .map(|pair| pair[1].as_ref());
    attached
        .chain(separate)
        .filter(|_| words[0] == "run")
        .for_each(discard_result);
}

impl Run {
    pub fn run(self) -> Exit {
        let guarded = || -> Result<i32> {
            Ok(match os::enter_guard()? {
                Entry::Inside(guard) => run(&self.request()?, &guard),
                Entry::Done(code) => code.into(),
            })
        };
        Exit::Code(guarded().unwrap_or_else(|error| {
            complain(format_args!("{error:#}"));
            REFUSED
        }))
    }

    fn request(self) -> Result<Request> {
        Ok(Request {
            role: self.role,
            prompt: self.prompt,
            codex_arguments: self.codex_arguments,
            home: self.installed.home()?,
            codex: self.installed.codex,
            folder: self.folder,
            stdin: if self.stdin { Stdin::Wait } else { Stdin::Auto },
            hooks: !self.no_hooks,
            expected_version: self.expect_version,
            limits: Limits::new(Given {
                total: self.timeout,
                command: self.command_timeout,
                idle: self.idle_timeout,
                startup: self.startup_timeout,
                exit: self.exit_timeout,
            }),
            stall_limits: self.judging.limits(),
            is_verbose: self.judging.verbose,
            keeps_background: self.keep_background,
            result_file: self.result,
            is_dry_run: self.dry_run,
            is_styled: self.color.applies_to(&std::io::stderr()),
        })
    }
}

fn roles() -> impl TypedValueParser<Value = Role> {
    let role = |name: String| {
        if name == "builder" {
            Role::Builder
        } else {
            Role::Reviewer
        }
    };
    PossibleValuesParser::new(["builder", "reviewer"]).map(role)
}
