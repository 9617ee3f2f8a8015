//! The front and the keeper: two processes, so that the tree ends whichever of them is killed.
//!
//! The front is what the caller started. It runs this program again as the keeper, which does the
//! work in a session of its own. A pipe joins them: each signal that the front gets goes through it
//! as one byte, and end-of-file means that the front was killed. If the keeper dies instead, the
//! front inherits the tree and ends it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{env, thread};

use rustix::io::{FdFlags, fcntl_setfd};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{Entry, Guard, Stop, system, tree};

/// Names the keeper's end of the pipe. It is not passed on to the tree.
pub const KEEPER_PIPE: &str = "HANGPOINT_KEEPER_PIPE";

/// Call it before anything is read or written: in the keeper, the program starts over.
pub fn enter_guard() -> io::Result<Entry> {
    system::adopt_orphans()?;
    match env::var(KEEPER_PIPE)
        .ok()
        .and_then(|descriptor| descriptor.parse().ok())
    {
        Some(descriptor) => keeper(descriptor).map(Entry::Inside),
        None => front().map(Entry::Done),
    }
}

fn front() -> io::Result<u8> {
    // Children from before an `exec`, such as a shell's process substitution, are not of the tree.
    let inherited = if system::ADOPTS_ORPHANS {
        system::children()
    } else {
        Vec::new()
    };
    let mut signals = Signals::new(stopping_signals())?;
    let (reader, mut writer) = io::pipe()?;
    fcntl_setfd(&reader, FdFlags::empty())?;
    let mut arguments = env::args_os();
    let mut command = Command::new(env::current_exe()?);
    command
        .arg0(arguments.next().unwrap_or_default())
        .args(arguments)
        .env(KEEPER_PIPE, reader.as_raw_fd().to_string());
    let mut keeper = command.spawn()?;
    drop(reader);
    let received = Arc::new(AtomicI32::new(0));
    let seen = received.clone();
    thread::spawn(move || {
        for signal in &mut signals {
            seen.store(signal, Ordering::SeqCst);
            let _ = writer.write_all(&[signal as u8]);
        }
    });
    let status = keeper.wait()?;
    let signal = received.load(Ordering::SeqCst);
    if status.code() == Some(128 + signal) && signal != 0 || status.signal() == Some(signal) {
        // A shell stops its script only if its child died of the signal.
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    match status.code() {
        Some(code) => Ok(code as u8),
        None => {
            tree::kill_children(&inherited);
            Err(io::Error::other(format!(
                "the process that guards the agent died ({status}), so its tree was ended"
            )))
        }
    }
}

fn keeper(descriptor: RawFd) -> io::Result<Guard> {
    // SAFETY: the front has left this descriptor open for this process alone.
    let pipe = unsafe { File::from_raw_fd(descriptor) };
    fcntl_setfd(&pipe, FdFlags::CLOEXEC)?;
    let guard = Guard::new();
    let (mut signals, waker) = (
        Signals::new(stopping_signals().chain([SIGCHLD]))?,
        guard.waker(),
    );
    // Out of the caller's process group, a signal to that whole group does not reach the keeper.
    rustix::process::setsid()?;
    thread::spawn(move || {
        signals.forever().for_each(|signal| {
            waker.send((signal != SIGCHLD).then_some(Stop::Signal(signal as u8)))
        })
    });
    let waker = guard.waker();
    thread::spawn(move || {
        io::BufReader::new(pipe)
            .bytes()
            .map_while(Result::ok)
            .for_each(|signal| waker.send(Some(Stop::Signal(signal))));
        waker.send(Some(Stop::Killed));
    });
    Ok(guard)
}

fn stopping_signals() -> impl Iterator<Item = i32> {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
    let under_nohup = unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    };
    [SIGINT, SIGTERM, SIGQUIT]
        .into_iter()
        .chain((!under_nohup).then_some(SIGHUP))
}
