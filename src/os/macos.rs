//! macOS: there is no subreaper, and open files are asked of the system's own `lsof`.

use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::sysinfo_table::start_of;
pub use super::sysinfo_table::{START_TIME_GRAIN, add_details, is_alive, table};
use super::{Force, Process, WrittenFile, WrittenFiles};

/// Whether [`written_files`] is cheap enough to ask of every process.
pub const CAN_ASK_EVERY_PROCESS: bool = false;
/// Whether orphans become children of the process that called [`adopt_orphans`].
pub const ADOPTS_ORPHANS: bool = false;

const LSOF_LIMIT: Duration = Duration::from_secs(5);

#[expect(clippy::unnecessary_wraps, reason = "it can fail on Linux")]
pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

/// The name of a process's controlling terminal, such as `ttys003`.
pub fn terminal_of(pid: u32) -> Option<String> {
    let size = size_of::<libc::proc_bsdinfo>() as i32;
    // SAFETY: all zeros is a valid `proc_bsdinfo`, and the buffer has the stated size.
    let info = unsafe {
        let mut info: libc::proc_bsdinfo = std::mem::zeroed();
        let filled = libc::proc_pidinfo(
            pid.cast_signed(),
            libc::PROC_PIDTBSDINFO,
            0,
            (&raw mut info).cast(),
            size,
        );
        (filled == size).then_some(info)
    }?;
    (info.e_tdev != u32::MAX).then(|| format!("ttys{:03}", info.e_tdev & 0x00ff_ffff))
}

/// Ends a process, unless it has gone or its id is now another's.
pub(super) fn end_process(process: &Process, force: Force) -> io::Result<()> {
    let pid = Pid::from_raw(process.pid.cast_signed());
    let Some(pid) = pid.filter(|_| start_of(process.pid) == Some(process.started)) else {
        return Ok(());
    };
    let signal = if force == Force::Ask {
        Signal::TERM
    } else {
        Signal::KILL
    };
    match kill_process(pid, signal) {
        Ok(()) | Err(rustix::io::Errno::SRCH) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

pub fn children() -> Vec<u32> {
    table()
        .iter()
        .filter(|process| process.parent == Some(std::process::id()))
        .map(|process| process.pid)
        .collect()
}

/// The files with this extension that these processes hold open for writing.
pub fn written_files(pids: &[u32], extension: &str) -> WrittenFiles {
    let mut written = WrittenFiles {
        files: Vec::new(),
        denied: pids.to_vec(),
    };
    let (mut pid, mut is_for_writing) = (0, false);
    for line in lsof(pids).unwrap_or_default().lines() {
        match line.split_at_checked(1) {
            Some(("p", number)) => {
                pid = number.parse().unwrap_or_default();
                written.denied.retain(|denied| *denied != pid);
            }
            Some(("a", mode)) => is_for_writing = matches!(mode, "w" | "u"),
            Some(("n", name)) if is_for_writing && name.rsplit('.').next() == Some(extension) => {
                written.files.push(WrittenFile {
                    pid,
                    path: PathBuf::from(name),
                    reachable_at: PathBuf::from(name),
                });
            }
            _ => {}
        }
    }
    written
}

fn lsof(pids: &[u32]) -> Option<String> {
    let list = pids
        .iter()
        .map(u32::to_string)
        .reduce(|list, pid| list + "," + &pid)?;
    let mut command = Command::new("/usr/sbin/lsof");
    // `-b` keeps it from the calls that block on a dead network share.
    command
        .args(["-b", "-w", "-n", "-P", "-F", "pan", "-p", &list])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    let (stdout, (sender, receiver)) = (child.stdout.take()?, mpsc::channel());
    std::thread::spawn(move || sender.send(io::read_to_string(stdout)));
    let text = receiver.recv_timeout(LSOF_LIMIT);
    let _ = child.kill().and_then(|()| child.wait());
    text.ok()?.ok()
}
