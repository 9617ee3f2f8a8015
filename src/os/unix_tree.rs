//! A process tree on Unix: every descendant of the keeper.
//!
//! Codex starts each command in a session of its own, so a process group is no tree.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

use super::tracker::{MARKER, Tracker};
use super::unix_keeper::KEEPER_PIPE;
pub use super::unix_keeper::enter_guard;
use super::{Activity, Guard, Process, SWEEP_LIMIT, Spawned, system};

/// How often descendants are noted where orphans slip away.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The tree is every descendant of this process, so there is one tracker for all trees.
static TRACKER: LazyLock<Mutex<Tracker>> =
    LazyLock::new(|| Mutex::new(Tracker::new(std::process::id())));

fn look() -> Vec<Process> {
    TRACKER.lock().look(system::table())
}

/// Stops every member, calls `wait`, and lets them go on. One that was stopped before stays so.
pub fn while_frozen<T>(wait: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let mut seen = HashSet::new();
    let mut frozen = Vec::new();
    // A member may start another before it has stopped.
    while started.elapsed() < SWEEP_LIMIT {
        let mut members = look();
        members.retain(|member| seen.insert(member.pid) && member.activity != Activity::Stopped);
        if members.is_empty() {
            break;
        }
        // A shell must not see its child stop, so parents stop first and go on last.
        members.sort_by_key(|member| (member.started, member.pid));
        for member in members {
            send(member.pid, Signal::STOP);
            frozen.push(member.pid);
        }
    }
    let result = wait();
    let left: HashSet<_> = look().iter().map(|member| member.pid).collect();
    for pid in frozen.into_iter().rev().filter(|pid| left.contains(pid)) {
        send(pid, Signal::CONT);
    }
    result
}

/// Only one tree may have members at a time. Dropping it ends them.
pub struct Tree {
    /// The children that were spawned, each with its exit code once it has one.
    roots: HashMap<u32, Option<i32>>,

    last_look: Instant,
    released: bool,
}

impl Tree {
    pub fn new(_: &Guard) -> io::Result<Self> {
        Ok(Self {
            roots: HashMap::new(),

            last_look: Instant::now(),
            released: false,
        })
    }

    pub fn spawn(&mut self, command: &mut Command) -> io::Result<Spawned> {
        command
            .process_group(0)
            .env_remove(KEEPER_PIPE)
            .env(MARKER, TRACKER.lock().marker());
        // `exit_code` reaps it, together with the orphans.
        let spawned = Spawned::take(&mut Spawned::pipe(command).spawn()?);
        self.roots.insert(spawned.pid, None);
        Ok(spawned)
    }

    /// The code of a child that has exited: 128 and the signal's number if one ended it.
    pub fn exit_code(&mut self, pid: u32) -> Option<i32> {
        if !system::ADOPTS_ORPHANS && self.last_look.elapsed() >= LOOK_EVERY {
            self.look();
        }
        self.reap();
        *self.roots.get(&pid)?
    }

    /// Returns whether any child is left.
    fn reap(&mut self) -> bool {
        reap(|pid, code| {
            self.roots
                .entry(pid)
                .and_modify(|slot| *slot = slot.or(Some(code)));
        })
    }

    fn look(&mut self) -> Vec<Process> {
        self.last_look = Instant::now();
        look()
    }

    pub fn members(&mut self) -> Vec<Process> {
        if !self.reap() && system::ADOPTS_ORPHANS {
            return Vec::new();
        }
        let mut members = self.look();
        system::add_details(&mut members);
        members
    }

    /// Sends what Ctrl-C would. A child's id, and so its group's, is its own until it is reaped.
    pub fn interrupt(&mut self) {
        let running = self.roots.iter().filter(|(_, code)| code.is_none());
        for group in running.filter_map(|(pid, _)| Pid::from_raw(pid.cast_signed())) {
            let _ = kill_process_group(group, Signal::INT);
        }
    }

    /// Kills every member, and returns those that are still there.
    pub fn end(&mut self) -> Vec<Process> {
        let started = Instant::now();
        while !system::ADOPTS_ORPHANS && started.elapsed() < SWEEP_LIMIT {
            let members = self.look();
            if members.is_empty() {
                break;
            }
            for member in members {
                send(member.pid, Signal::KILL);
            }
            sleep(Duration::from_millis(5));
        }
        if self.reap() {
            kill_children(&[]);
        }
        self.roots.clear();
        self.members()
    }

    /// Lets the members outlive this process.
    pub fn release(mut self) {
        self.released = true;
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if !self.released {
            self.end();
        }
    }
}

/// Kills this process's children until it has none but the `spared`.
///
/// Orphans become its children in turn, and a child's id is not used again before it is reaped. So
/// this hits no stranger, and outruns a process that keeps forking and exiting.
pub(super) fn kill_children(spared: &[u32]) {
    let started = Instant::now();
    while started.elapsed() < SWEEP_LIMIT {
        let children: Vec<_> = system::children()
            .into_iter()
            .filter(|pid| !spared.contains(pid))
            .collect();
        for child in &children {
            send(*child, Signal::KILL);
        }
        if !reap(|_, _| {}) || (children.is_empty() && !spared.is_empty()) {
            return;
        }
        sleep(Duration::from_micros(200));
    }
}

/// Reaps the children that have exited, and returns whether any other is left.
fn reap(mut note: impl FnMut(u32, i32)) -> bool {
    // Bounded, as a process that keeps forking and exiting never leaves the queue empty.
    for _ in 0..4096 {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => {
                note(
                    pid.as_raw_pid().cast_unsigned(),
                    status
                        .exit_status()
                        .unwrap_or(128 + status.terminating_signal().unwrap_or(0)),
                );
            }
            Ok(None) => break,
            Err(error) => return error == rustix::io::Errno::INTR,
        }
    }
    true
}

fn send(pid: u32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid.cast_signed()) {
        // A process that may not be signalled, such as a setuid one, is reported as a survivor.
        let _ = kill_process(pid, signal);
    }
}
