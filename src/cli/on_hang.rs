//! `--on-hang`: running the user's command at a stall.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::ExitStatus;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use super::complain;
use crate::contract::Verdict;
use crate::os;
use crate::output::json;

/// How much of the command's output is passed on to stderr.
const MOST_OUTPUT: u64 = 16 << 10;

/// Starts `command` with the verdict on its standard input. The receiver hears when it has ended.
pub fn start(command: &str, verdict: &Verdict) -> Receiver<()> {
    let (command, input) = (command.to_owned(), json::line(verdict));
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        match run(&command, &input) {
            Ok(status) if status.success() => {}
            Ok(status) => complain(format_args!("the --on-hang command failed: {status}")),
            Err(error) => complain(format_args!(
                "the --on-hang command could not be run: {error}"
            )),
        }
        sender.send(())
    });
    receiver
}

/// Its streams are files, so that a command which lingers holds no pipe of the caller's.
fn run(command: &str, input: &[u8]) -> io::Result<ExitStatus> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    let mut output: File = tempfile::tempfile()?;
    let status = os::in_system_shell(command)
        .stdin(stdin)
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?)
        .status()?;
    output.rewind()?;
    io::copy(&mut output.take(MOST_OUTPUT), &mut io::stderr())?;
    Ok(status)
}
