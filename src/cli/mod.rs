//! The command line. Each command is one small file that turns its options into plain values.

mod check;
mod choice;
mod describe;
mod diagnose;
mod exit;
mod launching;
mod on_hang;
mod options;
mod ps;
mod report;
mod resume;
mod run;
mod scan;
mod sessions;
mod stats;
mod timeline;
mod unstick;
mod watch;
mod watch_all;

use std::fmt::Display;
use std::io::Write;

use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};
use exit::Exit;

use crate::util::inert::inert;

/// Find out where and why a session of the OpenAI Codex CLI or of Claude Code hung.
///
/// With no command, it says where one session stands or stopped, why, and what to try.
#[derive(Debug, Parser)]
#[command(
    name = "hangpoint",
    version,
    args_conflicts_with_subcommands = true,
    max_term_width = 100
)]
#[command(
    after_help = "Exit codes: 0 completed or running; 1 hung, unfinished or interrupted; 2 hangpoint's own trouble; \
                        3 the turn failed."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    diagnose: diagnose::Diagnose,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// List the sessions that hung or failed, newest first
    Scan(scan::Scan),
    /// Show where a turn's time went
    Timeline(timeline::Timeline),
    /// Write Markdown that is safe to attach to a bug report
    Report(report::Report),
    /// Sum up where the time of many sessions went
    Stats(stats::Stats),
    /// List every live session with what it waits for, the stuck ones first
    Ps(ps::Ps),
    /// Follow a live session until it ends or hangs, or follow them all
    Watch(watch::Watch),
    /// End only the command or hook that has stalled, so that its session goes on
    Unstick(unstick::Unstick),
    /// Launch `codex exec` or `claude -p` with a pinned role, a version guard and limits that end the whole process tree
    Run(Box<run::Run>),
    /// Go on with a dead headless session in its own folder, sandbox and model, telling it what hung
    Resume(Box<resume::Resume>),
    /// Prove that the installed agent still behaves as the roles assume, without spending a token
    Check(check::Check),
    /// Print the JSON Schema of the output
    Schema(describe::Schema),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

impl Cli {
    fn run(self) -> Result<Exit> {
        match self.command {
            None => self.diagnose.run(),
            Some(Command::Scan(scan)) => scan.run(),
            Some(Command::Timeline(timeline)) => timeline.run(),
            Some(Command::Report(report)) => report.run(),
            Some(Command::Stats(stats)) => stats.run(),
            Some(Command::Ps(ps)) => ps.run(),
            Some(Command::Unstick(unstick)) => unstick.run(),
            Some(Command::Watch(watch)) => watch.run(),
            Some(Command::Run(run)) => Ok(run.run()),
            Some(Command::Resume(resume)) => Ok(resume.run()),
            Some(Command::Check(check)) => check.run(),
            Some(Command::Schema(schema)) => schema.run(),
            Some(Command::Completions { shell }) => describe::completions(shell),
            Some(Command::Man) => describe::man(),
        }
    }
}

/// Runs the command line, and returns the exit code.
pub fn main() -> i32 {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() {
            launching::discard_stale_result();
        }
        if is_second_target(&error) {
            complain("name one TARGET. `hangpoint scan` takes several");
            std::process::exit(Exit::Trouble.code());
        }
        error.exit()
    });
    let exit = cli.run().unwrap_or_else(|error| {
        complain(format_args!("{error:#}"));
        Exit::Trouble
    });
    exit.code()
}

/// clap takes the second file of a glob for a command.
fn is_second_target(error: &clap::Error) -> bool {
    let word = error
        .get(ContextKind::InvalidSubcommand)
        .map(ToString::to_string);
    error.kind() == ErrorKind::ArgumentConflict
        && word.is_some_and(|word| Cli::command().find_subcommand(word).is_none())
}

/// Says something on stderr. It may hold a file's name, which stays text.
fn complain(message: impl Display) {
    let lines: Vec<_> = message
        .to_string()
        .lines()
        .map(|line| inert(line).into_owned())
        .collect();
    let _ = writeln!(std::io::stderr(), "hangpoint: {}", lines.join("\n"));
}
