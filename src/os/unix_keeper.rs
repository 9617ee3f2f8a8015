//! The front and the keeper: two processes, so that the tree ends whichever of them is killed.
//!
//! The front is what the caller started. It runs this program again as the keeper, which does the
//! work in a session of its own. A pipe joins them: each signal that the front gets goes through it
//! as one byte, Ctrl-Z too, and end-of-file means that the front was killed. If the keeper dies instead, the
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
use signal_hook::consts::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::guard::Event;
use super::{Guard, Side, Stop, system, tree};

/// Names the keeper's end of the pipe, as `descriptor:inode`. It is not passed on to the tree.
pub const KEEPER_PIPE: &str = "HANGPOINT_KEEPER_PIPE";

/// Call it before anything is read or written: in the keeper, the program starts over.
pub fn enter_guard() -> io::Result<Side> {
    system::adopt_orphans()?;
    match inherited_pipe() {
        Some(pipe) => keeper(pipe).map(Side::Inside),
        None => front().map(Side::Done),
    }
}

/// What [`KEEPER_PIPE`] says of a descriptor, if that is an open pipe.
fn name_of_pipe(descriptor: RawFd) -> Option<String> {
    // SAFETY: all zeros is a valid `stat`, and the call checks the descriptor.
    let status = unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(descriptor, &raw mut status) == 0).then_some(status)
    }?;
    (status.st_mode & libc::S_IFMT == libc::S_IFIFO)
        .then(|| format!("{descriptor}:{}", status.st_ino))
}

/// The pipe that a front has left for this process. A variable that names anything else is ignored.
fn inherited_pipe() -> Option<File> {
    let name = env::var(KEEPER_PIPE).ok()?;
    let descriptor = name
        .split_once(':')?
        .0
        .parse()
        .ok()
        .filter(|descriptor| *descriptor > 2)?;
    // SAFETY: it is open, and it is the pipe that the front has left for this process alone.
    (name_of_pipe(descriptor)? == name).then(|| unsafe { File::from_raw_fd(descriptor) })
}

fn front() -> io::Result<u8> {
    // Children from before an `exec`, such as a shell's process substitution, are not of the tree.
    let inherited = if system::ADOPTS_ORPHANS {
        system::children()
    } else {
        Vec::new()
    };
    let of_job_control = [SIGTSTP, SIGCONT]
        .into_iter()
        .filter(|signal| !is_ignored(*signal));
    let mut signals = Signals::new(stopping_signals().chain(of_job_control))?;
    let (reader, mut writer) = io::pipe()?;
    fcntl_setfd(&reader, FdFlags::empty())?;
    let mut arguments = env::args_os();
    let mut command = Command::new(env::current_exe()?);
    command
        .arg0(arguments.next().unwrap_or_default())
        .args(arguments)
        .env(
            KEEPER_PIPE,
            name_of_pipe(reader.as_raw_fd()).ok_or_else(io::Error::last_os_error)?,
        );
    let mut keeper = command.spawn()?;
    drop(reader);
    let received = Arc::new(AtomicI32::new(0));
    let seen = received.clone();
    thread::spawn(move || {
        for signal in &mut signals {
            if !matches!(signal, SIGTSTP | SIGCONT) {
                seen.store(signal, Ordering::SeqCst);
            }
            // If the keeper is gone, this process is about to notice.
            let _ = writer.write_all(&[signal as u8]);
            if signal == SIGTSTP {
                let _ = emulate_default_handler(signal);
            }
        }
    });
    let status = keeper.wait()?;
    let signal = received.load(Ordering::SeqCst);
    if signal != 0 && (status.code() == Some(128 + signal) || status.signal() == Some(signal)) {
        // A shell stops its script only if its child died of the signal.
        emulate_default_handler(signal)?;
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

fn keeper(pipe: File) -> io::Result<Guard> {
    fcntl_setfd(&pipe, FdFlags::CLOEXEC)?;
    let guard = Guard::new();
    let mut signals = Signals::new(stopping_signals().chain([SIGCHLD]))?;
    // Out of the caller's process group, a signal to that whole group does not reach the keeper.
    rustix::process::setsid()?;
    let waker = guard.waker();
    thread::spawn(move || {
        for signal in &mut signals {
            waker.send(event_of(signal));
        }
    });
    let waker = guard.waker();
    thread::spawn(move || {
        for signal in io::BufReader::new(pipe).bytes().map_while(Result::ok) {
            waker.send(event_of(signal.into()));
        }
        waker.send(Event::Stop(Stop::Killed));
    });
    Ok(guard)
}

fn event_of(signal: i32) -> Event {
    match signal {
        SIGCHLD => Event::Wake,
        SIGTSTP => Event::Suspend,
        SIGCONT => Event::Continue,
        _ => Event::Stop(Stop::Signal(signal as u8)),
    }
}

/// The signals that end a run. Under `nohup`, a hang-up is none.
fn stopping_signals() -> impl Iterator<Item = i32> {
    [SIGINT, SIGTERM, SIGQUIT]
        .into_iter()
        .chain((!is_ignored(SIGHUP)).then_some(SIGHUP))
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
