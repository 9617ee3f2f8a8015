//! The options that `run` and `resume` share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use semver::VersionReq;

use super::choice::Installed;
use super::options::{Color, Judging, duration};
use super::{Exit, complain};
use crate::agents::Agent;
use crate::contract::RunOptions;
use crate::inspect::output_file;
use crate::model::Role;
use crate::os::{self, Side};
use crate::supervise::{GivenLimits, Leftovers, Request, Stdin, discard_result, run};

pub const AFTER_HELP: &str = "Each limit takes a duration such as 90s, 45m or 1h30m, and 0 turns it off.\n\n\
    Exit codes: the agent's own; 124 if a limit ended unfinished work; 125 for a guard or hangpoint's own failure; \
    127 if the agent is not installed.";

/// How an agent is launched, whatever it is to do.
#[derive(Args, Debug)]
pub struct Launching {
    /// Arguments for `codex exec` or `claude -p`, such as `--json`, `resume --last` or `review --uncommitted`
    #[arg(last = true, value_name = "AGENT_ARGS")]
    agent_arguments: Vec<String>,
    /// After a stall, a loop, a crash or a failure that passes, go on with the same session, up to N times [default: 0]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// The folder to work in
    #[arg(short = 'C', long = "cd", value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub folder: Option<PathBuf>,
    #[command(flatten)]
    pub installed: Installed,
    /// Refuse an agent whose version does not meet this, such as =0.136.0 or '>=0.136, <0.178'
    #[arg(long, value_name = "REQ")]
    expect_version: Option<VersionReq>,
    /// Do not read standard input. By default it is read to its end, unless it is a terminal
    #[arg(long)]
    no_stdin: bool,
    /// Read standard input to its end, even from a terminal
    #[arg(long, overrides_with = "no_stdin")]
    stdin: bool,
    /// Turn the user's hooks off, and `notify` too
    #[arg(long)]
    no_hooks: bool,
    /// Run even though a saved allow rule lets a command out of the role's sandbox
    #[arg(long)]
    accept_rules: bool,
    /// After a normal exit, leave running what the agent left running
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
    /// For a command that makes no progress, or a model that keeps looking for something [default: 30m, or longer where the call declares it]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Limits")]
    command_timeout: Option<Duration>,
    /// For any other wait, or a loop [default: 15m, or longer where the call or the configuration declares it]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Limits")]
    idle_timeout: Option<Duration>,
    /// For standard input, and then until the first turn [default: 2m, or longer where an MCP server is given more]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Limits")]
    startup_timeout: Option<Duration>,
    /// From the last turn until the agent exits [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Limits")]
    exit_timeout: Option<Duration>,
    #[command(flatten)]
    judging: Judging,
}

/// A prompt may begin with a dash, as a list does. One word that does is a mistyped option.
pub fn prompt(text: &str) -> Result<String, &'static str> {
    let is_option = text.len() > 1 && text.starts_with('-') && !text.contains(char::is_whitespace);
    if is_option {
        Err("there is no such option. Arguments for the agent go after `--`")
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
        .filter(|_| words[0] == "run" || words[0] == "resume")
        .for_each(discard_result);
}

pub fn roles() -> impl TypedValueParser<Value = Role> {
    PossibleValuesParser::new(Role::ALL.map(Role::name)).try_map(|name| name.parse::<Role>())
}

/// Carries out the request that `make` returns, in the process that may start an agent.
pub fn under_guard(make: impl FnOnce() -> Result<Request>) -> Exit {
    let guarded = || -> Result<Exit> {
        Ok(match os::enter_guard()? {
            Side::Inside(guard) => run(&make()?, &guard).into(),
            Side::Done(code) => Exit::PassedOn(code.into()),
        })
    };
    guarded().unwrap_or_else(|error| {
        discard_stale_result();
        complain(format_args!("{error:#}"));
        Exit::Refused
    })
}

impl Launching {
    /// The request, with the options of an `earlier` run where no others are given.
    pub fn request(
        self,
        agent: &'static dyn Agent,
        role: Role,
        prompt: Option<String>,
        home: PathBuf,
        earlier: &RunOptions,
    ) -> Result<Request> {
        if let Some(path) = &self.result {
            output_file::check(path, Some(&home))?;
        }
        let given_limits = GivenLimits {
            total: self.timeout,
            command: self.command_timeout,
            idle: self.idle_timeout,
            startup: self.startup_timeout,
            exit: self.exit_timeout,
        };
        let earlier_requirement = earlier
            .expect_version
            .as_deref()
            .map(str::parse)
            .transpose()?;
        Ok(Request {
            agent,
            role,
            prompt,
            arguments: self.agent_arguments,
            home,
            program: self.installed.program(agent, earlier.program.as_deref()),
            folder: self.folder,
            stdin: match (self.stdin, self.no_stdin) {
                (true, _) => Stdin::Always,
                (_, true) => Stdin::Never,
                _ => Stdin::Auto,
            },
            runs_hooks: !self.no_hooks,
            accepts_rules: self.accept_rules,
            expected_version: self.expect_version.or(earlier_requirement),
            given_limits: given_limits.or(earlier),
            retries: self.retries.or(earlier.retries).unwrap_or(0),
            resumption: None,
            stall_limits: self.judging.limits(),
            is_verbose: self.judging.verbose,
            leftovers: if self.keep_background {
                Leftovers::Keep
            } else {
                Leftovers::End
            },
            result_file: self.result,
            is_dry_run: self.dry_run,
            is_styled: self.color.applies_to(&std::io::stderr()),
        })
    }
}
