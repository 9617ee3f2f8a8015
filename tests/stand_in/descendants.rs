//! The processes that a Codex leaves behind, each hard to end in its own way.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

const LIFETIME: Duration = Duration::from_secs(120);

/// Nothing outlives its test, whose folder is removed at its end.
fn may_live(since: Instant) -> bool {
    since.elapsed() < LIFETIME && super::notes().join("started").exists()
}

pub fn hang() {
    let started = Instant::now();
    while may_live(started) {
        sleep(Duration::from_millis(200));
    }
}

/// Every process holds a shared lock while it lives, so a test can tell that none does without naming any.
pub fn note_alive() -> File {
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(super::notes().join("alive"))
        .unwrap();
    file.lock_shared().unwrap();
    File::options()
        .create(true)
        .append(true)
        .open(super::notes().join("started"))
        .unwrap()
        .write_all(b".")
        .unwrap();
    file
}

fn command(part: &str, thread: Option<&str>) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--as", part])
        .stdin(Stdio::piped())
        .envs(thread.map(|thread| ("CODEX_THREAD_ID", thread)));
    command
}

pub fn spawn(part: &str, thread: Option<&str>) -> Child {
    command(part, thread).spawn().unwrap()
}

pub fn spawn_tree(thread: &str) {
    let parts = ["sleeper", "own-session", "daemon", "ignorer", "respawner"];
    parts
        .into_iter()
        .for_each(|part| std::mem::forget(spawn(part, Some(thread))));
    // This one, the five, the daemon's child and the respawner's.
    while fs::metadata(super::notes().join("started")).unwrap().len() < 8 {
        sleep(Duration::from_millis(10));
    }
}

pub fn play(part: &str) {
    detach(part);
    let (_alive, started) = (note_alive(), Instant::now());
    match part {
        "daemon" => std::mem::forget(spawn("own-session", None)),
        "respawner" => {
            while may_live(started) {
                spawn("own-session", None).wait().unwrap();
            }
        }
        "spinner" => {
            while may_live(started) {
                (0..1_000_000).for_each(|round| _ = std::hint::black_box(round));
            }
        }
        "printer" => {
            while may_live(started) {
                eprint!(".");
                sleep(Duration::from_millis(200));
            }
        }
        "reader" => _ = std::io::stdin().read_line(&mut String::new()),
        _ => hang(),
    }
}

#[cfg(unix)]
pub fn detach(part: &str) {
    match part {
        "own-session" | "daemon" => _ = rustix::process::setsid(),
        "ignorer" => {
            for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
                // SAFETY: ignoring a signal installs no handler.
                unsafe { libc::signal(signal, libc::SIG_IGN) };
            }
        }
        _ => {}
    }
}

#[cfg(windows)]
pub fn detach(part: &str) {
    if matches!(part, "own-session" | "daemon" | "ignorer") {
        // SAFETY: it takes no pointer. Without a console, no Ctrl-Break arrives.
        unsafe { windows_sys::Win32::System::Console::FreeConsole() };
    }
}
