//! One launch of an agent from start to end: look, decide, and leave nothing running.

use std::collections::HashSet;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::accounts::{Accounts, Search, SharedConsole};
use super::plan::Plan;
use super::streams::{Pump, Sink};
use super::watchdog::Watchdog;
use super::{Leftovers, Limits};
use crate::agents::Agent;
use crate::contract::{EndedBy, ProcessInfo, Verdict};
use crate::diagnosis::outcome::{self, Cutoff};
use crate::diagnosis::{Headway, Live, Writer, stalls_at};
use crate::inspect::{Monitor, Pace, SleepWatch};
use crate::model::{Config, Console, Role};
use crate::os::{self, Guard, Process, Stop, Tree};
use crate::session::StallLimits;
use crate::util::sentence::Sentence;
use crate::util::time::Time;

/// How often the log is read. Until its policy is known, a wrong one must be caught at once.
const TICK: Duration = Duration::from_millis(250);
const EAGER_TICK: Duration = Duration::from_millis(10);
const EAGER_FOR: Duration = Duration::from_secs(5);
/// How long an interrupted agent has to write the end of its turn and exit.
const GRACE: Duration = Duration::from_millis(1500);

/// What one launch is made of.
pub struct Launch<'a> {
    pub agent: &'static dyn Agent,
    pub plan: &'a Plan,
    pub prompt: &'a [u8],
    pub role: Role,
    pub home: &'a Path,
    pub banner: Banner,
    /// `--timeout` counts from here.
    pub run_began: Time,
    pub limits: Limits,
    pub stall_limits: StallLimits,
    pub leftovers: Leftovers,
    pub stdout: Option<Arc<dyn Sink>>,
    pub stderr: Option<Arc<dyn Sink>>,
}

/// What it means if the agent's banner names another policy than the role's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Banner {
    /// That ends the launch, as no log will tell.
    Heeded,
    Ignored,
}

/// The one who has launched, and may have reasons of its own to end the launch.
pub trait Launching {
    /// The session has become known.
    fn on_session(&mut self, _verdict: &Verdict) {}

    /// A wait has stalled. `if_ended` is the verdict that holds if hangpoint is now killed outright.
    fn on_stall(&mut self, _verdict: &Verdict, _if_ended: &Verdict) {}

    /// A reason to end the launch, given the version that its new log names.
    fn objection(&mut self, _logged_version: &str) -> Option<Sentence> {
        None
    }
}

impl Launching for () {}

/// How a launch has ended.
pub struct Attempt {
    pub ended_by: EndedBy,
    pub verdict: Verdict,
    /// The agent's, if it exited by itself.
    pub exit_code: Option<i32>,
    /// Whether the log has confirmed the role.
    pub is_role_confirmed: bool,
    /// The answer by the log.
    pub answer: Option<String>,
    /// What stdout lacks of that answer.
    pub undelivered: Option<String>,
    pub headway: Headway,
    /// The digests of the calls that it made, each with its result.
    pub calls: HashSet<u64>,
    /// What to tell the model if the session goes on.
    pub note: String,
    /// Whether its log holds a task that is not done.
    pub has_open_task: bool,
    /// How far its log was written.
    pub logged_until: Option<u64>,
    pub console: Console,
    pub ended_processes: Vec<ProcessInfo>,
    pub survivors: Vec<ProcessInfo>,
}

/// Why the watching stops.
enum Reason {
    Exited(i32),
    Limit(EndedBy, Box<Verdict>),
    Stopped(Stop, Box<Verdict>),
    Guard(EndedBy, Sentence),
}

struct Supervisor<'a, L> {
    guard: &'a Guard,
    launch: &'a Launch<'a>,
    launching: &'a mut L,
    tree: Tree,
    pid: u32,
    accounts: Accounts<'a>,
    monitor: Monitor,
    sleep_watch: SleepWatch,
    watchdog: Watchdog,
}

impl Launch<'_> {
    /// The agent's configuration, as it is now.
    pub fn config(&self) -> Arc<Config> {
        Arc::new(self.agent.config(
            self.home,
            Some(&self.plan.folder),
            &self.plan.words.arguments,
        ))
    }
}

/// Launches the agent, and returns once nothing of it is left.
pub fn attempt(
    guard: &Guard,
    launch: &Launch<'_>,
    launching: &mut impl Launching,
) -> Result<Attempt> {
    let launched = Time::now();
    let mut command = launch.plan.program.command_with(&launch.plan.words);
    let mut tree = Tree::new(guard)?;
    let child = tree.spawn(command.current_dir(&launch.plan.folder));
    let child = child.with_context(|| format!("cannot start {}", launch.agent.name()))?;

    let console: SharedConsole =
        Arc::new(Mutex::new(launch.plan.command_line.console(launch.prompt)));
    let (of_stdout, of_stderr) = (console.clone(), console.clone());
    let pumps = [
        Pump::start(child.stdout, launch.stdout.clone(), move |line| {
            of_stdout.lock().read_stdout(line, Time::now())
        }),
        Pump::start(child.stderr, launch.stderr.clone(), move |line| {
            of_stderr.lock().read_stderr(line, Time::now())
        }),
    ];
    let (mut stdin, prompt) = (child.stdin, launch.prompt.to_vec());
    // If the agent exits without reading it, its exit code tells more than the broken pipe would.
    std::thread::spawn(move || stdin.write_all(&prompt));

    let mut supervisor = Supervisor {
        guard,
        launch,
        launching,
        tree,
        pid: child.pid,
        accounts: Accounts::new(launch, console.clone(), launched),
        monitor: Monitor::default(),
        sleep_watch: SleepWatch::new(launched),
        watchdog: Watchdog {
            limits: launch.limits,
            run_began: launch.run_began,
            launched,
        },
    };
    let reason = supervisor.watch();
    let mut attempt = supervisor.end(reason, &pumps);
    attempt.undelivered = attempt
        .answer
        .as_deref()
        .and_then(|answer| console.lock().undelivered(answer));
    Ok(attempt)
}

impl<L: Launching> Supervisor<'_, L> {
    fn watch(&mut self) -> Reason {
        let began = Instant::now();
        // Progress is the difference between two looks, so each limit has room for several.
        let mut pace = Pace::new(
            self.launch
                .limits
                .shortest()
                .min(self.launch.stall_limits.least())
                / 4,
        );
        let mut is_announced = false;
        let mut last_stall = None;
        loop {
            if let Some(code) = self.tree.exit_code(self.pid) {
                return Reason::Exited(code);
            }
            self.accounts.refresh(Search::Quick);
            if let Some((by, why)) = self.objection() {
                return Reason::Guard(by, why);
            }
            if !is_announced && self.accounts.session_id().is_some() {
                is_announced = true;
                self.launching
                    .on_session(&outcome::launched(self.accounts.session()));
            }

            self.sleep_watch
                .tick(Time::now(), &self.guard.suspensions());
            let time_left = self
                .watchdog
                .of_run(self.sleep_watch.pauses())
                .map(|end| end.at.since(Time::now()));
            if (pace.is_due() && began.elapsed() > TICK) || time_left == Some(Duration::ZERO) {
                let look_began = Instant::now();
                let (verdict, now) = self.look();
                let point = verdict.hang_point.as_ref();
                let phase = self.accounts.phase(point);
                if let Some(limit) =
                    self.watchdog
                        .decide(point, phase, self.sleep_watch.pauses(), now)
                {
                    return Reason::Limit(limit, verdict.into());
                }
                let stall = point
                    .filter(|point| point.stalled)
                    .map(|point| (point.kind, point.clock.quiet_since));
                if stall.is_some() && std::mem::replace(&mut last_stall, stall) != stall {
                    let if_ended = outcome::after_cutoff(
                        verdict.clone(),
                        Cutoff::WaitLimit,
                        &self.accounts.advisor(),
                    );
                    self.launching.on_stall(&verdict, &if_ended);
                }
                let ends_at = point
                    .and_then(|point| self.watchdog.of_wait(point, phase))
                    .map(|end| end.at);
                let stalls_at = point
                    .filter(|point| !point.stalled)
                    .and_then(|point| stalls_at(point, self.launch.stall_limits));
                pace.looked(look_began, ends_at.into_iter().chain(stalls_at).min());
            }

            let is_eager =
                !self.accounts.witness.readback.is_confirmed && began.elapsed() < EAGER_FOR;
            let tick = if is_eager { EAGER_TICK } else { TICK };
            if let Some(stop) = self.guard.wait(tick.min(time_left.unwrap_or(tick))) {
                return Reason::Stopped(stop, self.look().0.into());
            }
        }
    }

    fn objection(&mut self) -> Option<(EndedBy, Sentence)> {
        if let Some(why) = &self.accounts.witness.readback.mismatch {
            return Some((EndedBy::Policy, why.clone()));
        }
        Some((
            EndedBy::Version,
            self.launching.objection(self.accounts.logged_version()?)?,
        ))
    }

    /// The verdict with the live processes as evidence, and the time that it is of.
    fn look(&mut self) -> (Verdict, Time) {
        self.accounts.refresh(Search::Thorough);
        let live = find_agent(self.launch.agent, self.pid, &self.tree.members());
        let mut evidence = self.accounts.evidence(Writer::Alive(live.map(Box::new)));
        self.sleep_watch
            .tick(evidence.now, &self.guard.suspensions());
        evidence.pauses = self.sleep_watch.pauses().to_vec();
        self.monitor.look(&mut evidence);
        let now = evidence.now;
        (self.accounts.launched().while_alive(evidence), now)
    }

    /// Ends the tree. The verdict in `reason` was made before, as an interrupt answers the open call
    /// and the kill takes the evidence with it.
    fn end(mut self, mut reason: Reason, pumps: &[Pump]) -> Attempt {
        let mut ended = self.tree.members();
        if matches!(reason, Reason::Limit(..) | Reason::Stopped(..)) {
            self.interrupt();
            let mut later = self.tree.members();
            later.retain(|process| ended.iter().all(|known| known.pid != process.pid));
            ended.extend(later);
        }
        let may_keep = match self.launch.leftovers {
            Leftovers::End => false,
            Leftovers::Keep => matches!(reason, Reason::Exited(_)),
            Leftovers::KeepAfterSuccess => matches!(reason, Reason::Exited(0)),
        };
        let mut survivors = if may_keep {
            Vec::new()
        } else {
            self.tree.end()
        };
        Pump::drain(pumps);
        self.accounts.refresh_finally();
        match (self.objection(), &reason) {
            (Some((by, why)), Reason::Exited(_))
            | (Some((by @ EndedBy::Policy, why)), Reason::Limit(..)) => {
                reason = Reason::Guard(by, why)
            }
            _ => {}
        }
        if may_keep && matches!(reason, Reason::Exited(_)) {
            ended.clear();
            self.tree.release();
        } else if may_keep {
            survivors = self.tree.end();
        }
        ended.retain(|process| survivors.iter().all(|survivor| survivor.pid != process.pid));

        let exit_code = if let Reason::Exited(code) = reason {
            Some(code)
        } else {
            None
        };
        let (ended_by, mut verdict) = conclude(reason, &self.accounts);
        self.accounts.add_changes(&mut verdict);
        let headway = self.accounts.headway(&verdict);
        let describe = |processes: &[Process]| {
            processes
                .iter()
                .map(|process| ProcessInfo::of(process, Time::now()))
                .collect()
        };
        Attempt {
            headway,
            calls: self.accounts.calls(),
            note: self.accounts.advisor().note_for_the_model(&verdict),
            has_open_task: headway != Headway::None && self.accounts.advisor().has_open_task,
            logged_until: self.accounts.log().map(|log| log.end()),
            ended_by,
            verdict,
            exit_code,
            is_role_confirmed: self.accounts.witness.readback.is_confirmed,
            answer: self.accounts.answer(),
            undelivered: None,
            console: self.accounts.console(),
            ended_processes: describe(&ended),
            survivors: describe(&survivors),
        }
    }

    fn interrupt(&mut self) {
        self.tree.interrupt();
        let began = Instant::now();
        while self.tree.exit_code(self.pid).is_none() && began.elapsed() < GRACE {
            // The same signal may come twice, by way of the terminal and of a caller. It shortens
            // nothing, and the guard remembers it.
            self.guard.wait(GRACE.saturating_sub(began.elapsed()));
        }
    }
}

/// What ended a launch, and the verdict on it now that it is over.
fn conclude(reason: Reason, accounts: &Accounts<'_>) -> (EndedBy, Verdict) {
    let cut_off = |verdict: Box<Verdict>, cutoff| {
        outcome::after_cutoff(*verdict, cutoff, &accounts.advisor())
    };
    match reason {
        Reason::Exited(code) => (
            EndedBy::Exit,
            accounts
                .launched()
                .after_exit(code, &accounts.evidence(Writer::Gone)),
        ),
        Reason::Guard(by, why) => (by, accounts.launched().after_guard(why)),
        Reason::Limit(_, verdict) if outcome::is_slow_exit(&verdict) => {
            (EndedBy::ExitTimeout, cut_off(verdict, Cutoff::WaitLimit))
        }
        Reason::Limit(EndedBy::Timeout, verdict) => {
            (EndedBy::Timeout, cut_off(verdict, Cutoff::TotalLimit))
        }
        Reason::Limit(by, verdict) => (by, cut_off(verdict, Cutoff::WaitLimit)),
        Reason::Stopped(stop, verdict) => (stop.into(), cut_off(verdict, Cutoff::Signal)),
    }
}

/// Finds the agent itself among the members of a tree, below its launchers. Each of those hands its
/// arguments on to the next.
fn find_agent(agent: &dyn Agent, root: u32, members: &[Process]) -> Option<Live> {
    let root = members.iter().find(|process| process.pid == root)?;
    let below = os::with_descendants(root, members);
    let last_arguments = &root.arguments[root.arguments.len().saturating_sub(3)..];
    let mut named = below
        .iter()
        .copied()
        .filter(|process| agent.is_own_process(process));
    let innermost = named.clone().rfind(|process| {
        !last_arguments.is_empty()
            && process.arguments.ends_with(last_arguments)
            && agent.session_of(process) == agent.session_of(root)
    });
    let own = innermost.or(named.next()).unwrap_or(root);
    let parent_of = |process: &&Process| {
        below
            .iter()
            .copied()
            .find(|other| Some(other.pid) == process.parent && process.pid != root.pid)
    };
    let launchers: Vec<_> = std::iter::successors(Some(own), parent_of)
        .map(|process| process.pid)
        .collect();
    let others = members
        .iter()
        .filter(|process| !launchers.contains(&process.pid))
        .cloned()
        .collect();
    Some(Live {
        agent: own.clone(),
        others,
        is_shared: false,
        signs: None,
    })
}
