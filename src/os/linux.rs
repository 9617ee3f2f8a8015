//! Linux: everything is in /proc, and reading it disturbs nobody.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use rustix::fs::{AtFlags, Mode, OFlags, RawDir, open, readlinkat_raw, statat};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal};
use rustix::time::{ClockId, clock_gettime};

use super::{Activity, Force, Process, WrittenFile, WrittenFiles};
use crate::util::time::Time;

/// How much earlier than the truth a start time may be.
pub const START_TIME_GRAIN: Duration = Duration::from_millis(10);
/// Whether [`written_files`] is cheap enough to ask of every process.
pub const CAN_ASK_EVERY_PROCESS: bool = true;
/// Whether orphans become children of the process that called [`adopt_orphans`].
pub const ADOPTS_ORPHANS: bool = true;

const KERNEL_THREAD: u64 = 0x0020_0000;

pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(
        rustix::process::getpid(),
    ))?)
}

/// The live processes. Zombies and the kernel's threads are left out.
pub fn table() -> Vec<Process> {
    // Most entries are the kernel's threads, and their parent lists them all at once.
    let is_kthreadd = fs::read("/proc/2/comm").is_ok_and(|name| name == b"kthreadd\n");
    let threads = is_kthreadd
        .then(|| fs::read_to_string("/proc/2/task/2/children").ok())
        .flatten()
        .unwrap_or_default();
    let threads: HashSet<u32> = threads
        .split_whitespace()
        .filter_map(|pid| pid.parse().ok())
        .collect();
    numbered("/proc")
        .filter(|(pid, _)| !threads.contains(pid))
        .filter_map(|(pid, folder)| read_stat(pid, &folder))
        .collect()
}

pub fn is_alive(pid: u32) -> bool {
    read_stat(pid, Path::new(&format!("/proc/{pid}"))).is_some()
}

/// The name of a process's controlling terminal, such as `pts/3`.
pub fn terminal_of(pid: u32) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let device: u64 = stat.rsplit_once(") ")?.1.split(' ').nth(4)?.parse().ok()?;
    match (rustix::fs::major(device), rustix::fs::minor(device)) {
        (major @ 136..=143, minor) => Some(format!("pts/{}", (major - 136) * 256 + minor)),
        (4, minor) => Some(format!("tty{minor}")),
        _ => None,
    }
}

/// Ends a process, unless it has gone or its id is now another's.
pub(super) fn end_process(process: &Process, force: Force) -> io::Result<()> {
    let Some(pid) = Pid::from_raw(process.pid.cast_signed()) else {
        return Ok(());
    };
    // The descriptor stays with the process that has the id now, so the check below cannot go stale.
    let descriptor = match pidfd_open(pid, PidfdFlags::empty()) {
        Err(Errno::SRCH) => return Ok(()),
        opened => opened.ok(),
    };
    let now = read_stat(process.pid, Path::new(&format!("/proc/{}", process.pid)));
    if now.is_none_or(|now| now.started != process.started) {
        return Ok(());
    }
    let signal = if force == Force::Ask {
        Signal::TERM
    } else {
        Signal::KILL
    };
    let sent = match descriptor {
        Some(descriptor) => pidfd_send_signal(descriptor, signal),
        None => kill_process(pid, signal),
    };
    match sent {
        Ok(()) | Err(Errno::SRCH) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// This process's children, zombies included.
pub fn children() -> Vec<u32> {
    let lists: Option<Vec<String>> = numbered("/proc/self/task")
        .map(|(_, task)| fs::read_to_string(task.join("children")).ok())
        .collect();
    match lists {
        Some(lists) => lists
            .iter()
            .flat_map(|list| list.split_whitespace())
            .filter_map(|pid| pid.parse().ok())
            .collect(),
        // Some kernels are built without that file.
        None => table()
            .iter()
            .filter(|process| process.parent == Some(std::process::id()))
            .map(|process| process.pid)
            .collect(),
    }
}

/// The entries of a folder whose names are numbers.
pub(super) fn numbered(folder: impl AsRef<Path>) -> impl Iterator<Item = (u32, PathBuf)> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path())))
}

fn read_stat(pid: u32, folder: &Path) -> Option<Process> {
    static BOOT: LazyLock<Time> = LazyLock::new(|| {
        Time::now() - Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default()
    });
    let mut buffer = [0; 1024];
    let length = fs::File::open(folder.join("stat"))
        .ok()?
        .read(&mut buffer)
        .ok()?;
    let stat = String::from_utf8_lossy(&buffer[..length]);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = rest.split(' ').take(20).collect();
    // By its number in proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    let ticks =
        |count: u64| Duration::from_millis(count * 1000 / rustix::param::clock_ticks_per_second());
    let activity = match fields[0] {
        // A process whose first thread has exited looks like a zombie while its others run on.
        "Z" | "X" if field(20)? <= 1 => return None,
        "R" => Activity::Spinning,
        "T" | "t" => Activity::Stopped,
        _ => Activity::Asleep,
    };
    (field(9)? & KERNEL_THREAD == 0).then_some(Process {
        parent: field(4)?.try_into().ok(),
        session: field(6)?.try_into().ok(),
        cpu: ticks(field(14)? + field(15)?),
        activity,
        work_of_ended_children: field(11)?,
        ..Process::new(pid, name.to_owned(), *BOOT + ticks(field(22)?))
    })
}

pub fn add_details(processes: &mut [Process]) {
    for process in processes {
        let folder = PathBuf::from(format!("/proc/{}", process.pid));
        let strings = |file| -> Option<Vec<OsString>> {
            let bytes = fs::read(folder.join(file)).ok()?;
            Some(
                bytes
                    .split(|byte| *byte == 0)
                    .filter(|word| !word.is_empty())
                    .map(|word| OsStr::from_bytes(word).to_owned())
                    .collect(),
            )
        };
        process.arguments = strings("cmdline")
            .iter()
            .flatten()
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        process.environment = strings("environ");
        process.cwd = fs::read_link(folder.join("cwd")).ok();
        process.stdin = fs::read_link(folder.join("fd/0")).ok();
        if process.activity == Activity::Asleep {
            let of_threads = numbered(folder.join("task"))
                .take(256)
                .filter_map(|(id, task)| thread_activity(id, &task));
            process.activity = of_threads
                .min_by_key(|activity| *activity == Activity::Spinning)
                .unwrap_or(Activity::Asleep);
        }
    }
}

/// What a thread does, unless it merely sleeps.
fn thread_activity(id: u32, task: &Path) -> Option<Activity> {
    if read_stat(id, task)?.activity == Activity::Spinning {
        return Some(Activity::Spinning);
    }
    let descriptor = match fs::read_to_string(task.join("syscall")) {
        Ok(call) => {
            let (number, arguments) = call.split_once(" 0x")?;
            let is_read = [libc::SYS_read, libc::SYS_readv].contains(&number.parse().ok()?);
            u32::from_str_radix(arguments.split(' ').next()?, 16)
                .ok()
                .filter(|_| is_read)?
        }
        // `syscall` needs the right to trace. The kernel function that it sleeps in does not name
        // the descriptor, but a thread with no child to listen to reads its stdin.
        Err(_) => {
            let function = fs::read_to_string(task.join("wchan")).ok()?;
            let is_read = ["pipe_read", "n_tty_read", "unix_stream_"]
                .iter()
                .any(|name| function.contains(name));
            (is_read && fs::read(task.join("children")).is_ok_and(|children| children.is_empty()))
                .then_some(0)?
        }
    };
    let source = fs::read_link(task.join(format!("fd/{descriptor}"))).ok()?;
    match source.starts_with("/dev/pts") || source.as_os_str().as_bytes().starts_with(b"/dev/tty") {
        true => Some(Activity::ReadingTerminal),
        false => (descriptor == 0).then_some(Activity::ReadingStdin),
    }
}

/// The files with this extension that these processes hold open for writing.
pub fn written_files(pids: &[u32], extension: &str) -> WrittenFiles {
    let mut written = WrittenFiles::default();
    for &pid in pids {
        if add_written_files(pid, format!(".{extension}").as_bytes(), &mut written.files)
            == Err(Errno::ACCESS)
        {
            written.denied.push(pid);
        }
    }
    written
}

fn add_written_files(pid: u32, ending: &[u8], files: &mut Vec<WrittenFile>) -> Result<(), Errno> {
    let folder = PathBuf::from(format!("/proc/{pid}/fd"));
    let descriptors = open(
        &folder,
        OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    let (mut listing, mut buffer) = ([MaybeUninit::uninit(); 8192], [0; 4096]);
    let mut entries = RawDir::new(&descriptors, &mut listing);
    while let Some(entry) = entries.next().transpose()? {
        let name = entry.file_name();
        let target = match readlinkat_raw(&descriptors, name, &mut buffer) {
            Err(Errno::ACCESS) => return Err(Errno::ACCESS),
            length => &buffer[..length.unwrap_or(0)],
        };
        // The link's own permissions are the mode in which the file was opened.
        let is_for_writing = || {
            statat(&descriptors, name, AtFlags::SYMLINK_NOFOLLOW)
                .is_ok_and(|link| link.st_mode & 0o200 != 0)
        };
        if target.ends_with(ending) && is_for_writing() {
            files.push(WrittenFile {
                pid,
                path: OsStr::from_bytes(target).into(),
                reachable_at: folder.join(OsStr::from_bytes(name.to_bytes())),
            });
        }
    }
    Ok(())
}
