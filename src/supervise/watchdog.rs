//! One launch of Codex from start to end: look, decide, and leave nothing running.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::Limits;
use super::readback::Readback;
use super::resume::Resumed;
use super::streams::{Outlet, Pump};
use super::view::View;
use crate::agents::codex::console::ConsoleReader;
use crate::contract::{EndedBy, Kind, ProcessInfo, Verdict};
use crate::diagnosis::outcome::{self, Cutoff};
use crate::diagnosis::stalls_at;
use crate::inspect::Pace;
use crate::model::Console;
use crate::model::Role;
use crate::os::{Guard, Process, Stop, Tree};
use crate::session::StallLimits;
use crate::util::sentence::Sentence;
use crate::util::time::Time;

/// How often the rollout is read. Until its policy is known, a wrong one must be caught at once.
const TICK: Duration = Duration::from_millis(250);
const EAGER_TICK: Duration = Duration::from_millis(10);
const EAGER_FOR: Duration = Duration::from_secs(5);
/// How long an interrupted Codex has to write the end of its turn and exit.
const GRACE: Duration = Duration::from_millis(1500);

/// A tick that takes this long means that the machine slept or its clock was set. Codex then gets
/// time to notice that its connection is dead, which takes it five minutes.
const SUSPENDED: Duration = Duration::from_secs(30);
const AFTER_WAKING: Duration = Duration::from_secs(6 * 60);

pub struct Launch<'a> {
    pub command: Command,
    pub prompt: Option<Vec<u8>>,
    pub role: Role,
    pub home: &'a Path,
    pub folder: PathBuf,
    pub prints_events: bool,
    pub is_ephemeral: bool,
    /// Whether a banner that names another policy ends the run. A rehearsal wants to see the effect.
    pub heeds_banner: bool,
    pub resumed: Option<&'a Resumed>,
    /// The limits count from here.
    pub started: Time,
    pub limits: Limits,
    pub stall_limits: StallLimits,
    pub keeps_background: bool,
    /// For Codex's stdout and stderr.
    pub outlets: [Option<Outlet>; 2],
}

/// The one who launched, and may have reasons of its own to end the run.
pub trait Owner {
    fn on_session(&mut self, _verdict: &Verdict) {}

    /// Called once for each wait that stalls.
    fn on_stall(&mut self, _verdict: &Verdict, _if_ended: &Verdict) {}

    /// Given the version that a new rollout names.
    fn objection(&mut self, _version: Option<&str>) -> Option<(EndedBy, Sentence)> {
        None
    }
}

impl Owner for () {}

pub struct Ending {
    pub by: EndedBy,
    pub verdict: Verdict,
    pub stop: Option<Stop>,
    /// Codex's, if it exited by itself.
    pub exit_code: Option<i32>,
    pub policy_confirmed: bool,
    /// The answer by the rollout, and what Codex itself has said.
    pub answer: Option<String>,
    pub console: Console,
    pub ended: Vec<ProcessInfo>,
    pub survivors: Vec<ProcessInfo>,
}

/// Why the watching stops.
enum Reason {
    Exited(i32),
    Limit(EndedBy, Box<Verdict>),
    Stopped(Stop),
    Guard(EndedBy, Sentence),
}

struct Watchdog<'a, O> {
    guard: &'a Guard,
    owner: &'a mut O,
    tree: Tree,
    pid: u32,
    view: View,
    limits: Limits,
    started: Time,
    /// No wait is over its limit before this.
    reprieve: Time,
}

pub fn supervise(guard: &Guard, mut launch: Launch<'_>, owner: &mut impl Owner) -> Result<Ending> {
    let mut tree = Tree::new(guard)?;
    let child = tree
        .spawn(launch.command.current_dir(&launch.folder))
        .context("cannot start Codex")?;
    let console = Arc::new(Mutex::new(ConsoleReader::new(
        launch.prompt.as_deref().unwrap_or_default(),
        launch.prints_events,
    )));
    let listener = |read: fn(&mut ConsoleReader, &str, Time)| {
        let console = console.clone();
        move |line: &str| read(&mut console.lock(), line, Time::now())
    };
    let [stdout, stderr] = std::mem::take(&mut launch.outlets);
    let pumps = [
        Pump::start(child.stdout, stdout, listener(ConsoleReader::read_stdout)),
        Pump::start(child.stderr, stderr, listener(ConsoleReader::read_stderr)),
    ];
    let (mut stdin, prompt) = (child.stdin, launch.prompt.take().unwrap_or_default());
    // If Codex exits without reading it, its exit code tells more than the broken pipe would.
    std::thread::spawn(move || stdin.write_all(&prompt));

    let readback = Readback::new(
        launch.role,
        launch.resumed.map_or(0, |resumed| resumed.written),
    );
    let view = View::new(&launch, console, readback);
    let mut watchdog = Watchdog {
        guard,
        owner,
        tree,
        pid: child.pid,
        view,
        limits: launch.limits,
        started: launch.started,
        reprieve: launch.started,
    };
    let reason = watchdog.watch();
    Ok(watchdog.end(reason, &pumps, launch.keeps_background))
}

impl<O: Owner> Watchdog<'_, O> {
    fn watch(&mut self) -> Reason {
        let launched = Instant::now();
        let mut pace = Pace::new(self.limits.shortest().min(self.view.stall_limits.least()));
        let total = self.limits.total.map(|span| self.started + span);
        let (mut announced, mut stalled_since) = (false, None);
        loop {
            if let Some(code) = self.tree.exit_code(self.pid) {
                return Reason::Exited(code);
            }
            self.view.refresh(false);
            if let Some((by, why)) = self.objection() {
                return Reason::Guard(by, why);
            }
            if !announced && self.view.knows_session() {
                announced = true;
                self.owner
                    .on_session(&outcome::launched(self.view.session()));
            }
            let is_out_of_time = total.is_some_and(|total| Time::now() >= total);
            if pace.is_due() && launched.elapsed() > TICK || is_out_of_time {
                let (began, verdict) = (Instant::now(), self.look());
                let limit = self
                    .limit(&verdict)
                    .map(|(by, deadline)| (by, deadline.max(self.reprieve)));
                match limit.filter(|(_, deadline)| Time::now() >= *deadline) {
                    Some((by, _)) => return Reason::Limit(by, verdict.into()),
                    None if is_out_of_time => {
                        return Reason::Limit(EndedBy::Timeout, verdict.into());
                    }
                    None => {}
                }
                let point = verdict.hang_point.as_ref();
                let stall = point
                    .filter(|point| point.stalled)
                    .map(|point| (point.kind, point.clock.quiet_since));
                if stall.is_some() && std::mem::replace(&mut stalled_since, stall) != stall {
                    self.owner.on_stall(
                        &verdict,
                        &self.view.after_cutoff(verdict.clone(), Cutoff::WaitLimit),
                    );
                }
                let stalls_at = point
                    .filter(|point| !point.stalled)
                    .and_then(|point| stalls_at(point, self.view.stall_limits));
                pace.looked(
                    began,
                    limit
                        .map(|(_, deadline)| deadline)
                        .into_iter()
                        .chain(stalls_at)
                        .min(),
                );
            }
            let is_eager = !self.view.readback.confirmed && launched.elapsed() < EAGER_FOR;
            let tick = if is_eager { EAGER_TICK } else { TICK };
            let before = Time::now();
            if let Some(stop) = self
                .guard
                .wait(total.map_or(tick, |total| total.since(Time::now()).min(tick)))
            {
                return Reason::Stopped(stop);
            }
            if Time::now().since(before) > SUSPENDED {
                self.reprieve = Time::now() + AFTER_WAKING;
            }
        }
    }

    fn objection(&mut self) -> Option<(EndedBy, Sentence)> {
        let mismatch = self
            .view
            .readback
            .mismatch
            .clone()
            .map(|why| (EndedBy::Policy, why));
        mismatch.or_else(|| self.owner.objection(self.view.new_version()))
    }

    /// The verdict with the live processes as evidence.
    fn look(&mut self) -> Verdict {
        self.view.refresh(true);
        let mut members = self.tree.members();
        self.view.note_writes(&mut members);
        self.view.verdict(Some((self.pid, members)))
    }

    fn limit(&self, verdict: &Verdict) -> Option<(EndedBy, Time)> {
        let point = verdict.hang_point.as_ref()?;
        match point.kind == Kind::Startup && self.view.is_before_first_turn(point) {
            true => Some((EndedBy::StartupTimeout, self.started + self.limits.startup?)),
            false => self.limits.for_wait(point),
        }
    }

    fn end(mut self, reason: Reason, pumps: &[Pump], keeps_background: bool) -> Ending {
        // Look first: an interrupt answers the open call, and the kill takes the evidence with it.
        let seen = matches!(reason, Reason::Stopped(_)).then(|| self.look());
        let mut ended = self.tree.members();
        if matches!(reason, Reason::Limit(..) | Reason::Stopped(_)) {
            self.interrupt();
            let known: Vec<_> = ended.iter().map(|process| process.pid).collect();
            ended.extend(
                self.tree
                    .members()
                    .into_iter()
                    .filter(|process| !known.contains(&process.pid)),
            );
        }
        let is_kept = keeps_background && matches!(reason, Reason::Exited(_));
        let mut survivors = if is_kept { Vec::new() } else { self.tree.end() };
        Pump::drain(pumps);
        self.view.refresh_finally();
        let reason = match (self.objection(), reason) {
            (Some((by, why)), Reason::Exited(_))
            | (Some((by @ EndedBy::Policy, why)), Reason::Limit(..)) => Reason::Guard(by, why),
            (_, reason) => reason,
        };
        match (is_kept, &reason) {
            (true, Reason::Exited(_)) => {
                ended.clear();
                self.tree.release();
            }
            (true, _) => survivors = self.tree.end(),
            (false, _) => {}
        }
        ended.retain(|process| survivors.iter().all(|survivor| survivor.pid != process.pid));
        let (stop, exit_code) = match reason {
            Reason::Stopped(stop) => (Some(stop), None),
            Reason::Exited(code) => (None, Some(code)),
            _ => (None, None),
        };
        let (by, verdict) = conclude(reason, seen, &self.view);
        let describe = |processes: Vec<Process>| {
            processes
                .iter()
                .map(|process| ProcessInfo::of(process, Time::now()))
                .collect()
        };
        Ending {
            by,
            verdict: self.view.with_changes(verdict),
            stop,
            exit_code,
            policy_confirmed: self.view.readback.confirmed,
            answer: self.view.answer(),
            console: self.view.console(),
            ended: describe(ended),
            survivors: describe(survivors),
        }
    }

    fn interrupt(&mut self) {
        self.tree.interrupt();
        let began = Instant::now();
        while self.tree.exit_code(self.pid).is_none() && began.elapsed() < GRACE {
            // The same signal may come twice, by way of the terminal and of a caller. It shortens nothing.
            self.guard.wait(GRACE.saturating_sub(began.elapsed()));
        }
    }
}

/// What ended the run, and the verdict on it now that it is over.
fn conclude(reason: Reason, seen: Option<Verdict>, view: &View) -> (EndedBy, Verdict) {
    match reason {
        Reason::Exited(code) => (EndedBy::Exit, view.after_exit(code)),
        Reason::Guard(by, why) => (by, view.failed(why)),
        Reason::Limit(_, verdict) if outcome::is_slow_exit(&verdict) => (
            EndedBy::ExitTimeout,
            view.after_cutoff(*verdict, Cutoff::WaitLimit),
        ),
        Reason::Limit(EndedBy::Timeout, verdict) => (
            EndedBy::Timeout,
            view.after_cutoff(*verdict, Cutoff::TotalLimit),
        ),
        Reason::Limit(by, verdict) => (by, view.after_cutoff(*verdict, Cutoff::WaitLimit)),
        Reason::Stopped(stop) => (
            stop.into(),
            view.after_cutoff(seen.unwrap_or_else(|| view.verdict(None)), Cutoff::Signal),
        ),
    }
}
