//! What is known of a launched Codex: its own output, its rollout once that is found, and its processes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::readback::Readback;
use super::watchdog::Launch;
use crate::codex;
use crate::codex::config::Config;
use crate::codex::console::Console;
use crate::inspect::{Catalog, Follower, Inspector, Reading};
use crate::old_diagnosis::{
    self, Evidence, HangPoint, Live, Log, Patience, SessionInfo, Status, Verdict, Writer,
};
use crate::old_session::{Ending, Turn};
use crate::os::{self, Process};
use crate::rollout::{Source, find};
use crate::say;
use crate::util::sentence::Sentence;
use crate::util::time::Time;

pub struct View {
    pub patience: Patience,
    pub readback: Readback,
    console: Arc<Mutex<Console>>,
    follower: Option<Follower>,
    home: PathBuf,
    folder: PathBuf,
    config: Option<Arc<Config>>,
    started: Time,
    is_ephemeral: bool,
    heeds_banner: bool,
    /// For each process, how much it had written at the last look and when that last grew.
    writes: HashMap<u32, (u64, Option<Time>)>,
    /// The id and the file of a resumed session, and how much of that was there before.
    resumed: Option<(String, PathBuf, u64)>,
}

impl View {
    pub fn new(launch: &Launch<'_>, console: Arc<Mutex<Console>>, readback: Readback) -> Self {
        Self {
            patience: launch.patience,
            readback,
            console,
            follower: None,
            home: launch.home.to_owned(),
            folder: launch.folder.clone(),
            config: Some(Arc::new(Config::with_project(launch.home, &launch.folder))),
            started: launch.started,
            is_ephemeral: launch.is_ephemeral,
            heeds_banner: launch.heeds_banner,
            writes: HashMap::new(),
            resumed: launch
                .resumed
                .map(|resumed| (resumed.id.clone(), resumed.path.clone(), resumed.written)),
        }
    }

    pub fn console(&self) -> Console {
        self.console.lock().clone()
    }

    fn session_id(&self) -> Option<String> {
        self.console.lock().session_id.clone()
    }

    pub fn knows_session(&self) -> bool {
        self.session_id().is_some()
    }

    /// Reads what is new. With `thorough`, also looks for files in places where they seldom are.
    pub fn refresh(&mut self, thorough: bool) {
        if self.heeds_banner {
            self.readback.check_banner(&self.console.lock().banner);
        }
        if self.follower.is_none() {
            self.follower = self.find_rollout(thorough).and_then(|path| {
                Follower::open(&path, Reading::new(self.patience), &mut self.readback).ok()
            });
        }
        let Some(follower) = &mut self.follower else {
            return;
        };
        follower.refresh(&mut self.readback);
        let awaits_review = !self.readback.confirmed && follower.log.session.has_delegated;
        if thorough || awaits_review {
            follower.refresh_family();
        }
        self.readback.check_reviews(&follower.log);
    }

    /// The last reading, of a file that nothing writes any more.
    pub fn refresh_finally(&mut self) {
        self.refresh(
            self.follower
                .as_ref()
                .is_none_or(|follower| follower.log.session.has_delegated),
        );
    }

    /// By the id that Codex has announced, and never by being the newest.
    fn find_rollout(&self, thorough: bool) -> Option<PathBuf> {
        let id = self.session_id().filter(|_| !self.is_ephemeral)?;
        let in_catalog = |catalog: Catalog| {
            catalog
                .entries
                .into_iter()
                .map(|entry| entry.path)
                .rfind(|path| find::id_in_name(path) == Some(&id))
        };
        match &self.resumed {
            // Codex unpacks a compressed session to go on with it.
            Some((own, path, _)) if *own == id && find::is_compressed(path) => {
                Some(path.with_extension(""))
            }
            Some((own, path, _)) if *own == id && path.exists() => Some(path.clone()),
            _ => in_catalog(Catalog::of_neighbours(
                None,
                &find::folders_around(&self.home, self.started),
            ))
            .or_else(|| in_catalog(thorough.then(|| Catalog::of_home(&self.home))?)),
        }
    }

    fn log(&self) -> Option<&Log> {
        self.follower.as_ref().map(|follower| &follower.log)
    }

    /// The log, once it holds a turn of this run.
    fn own_turn(&self) -> Option<(&Log, &Turn)> {
        let from = self.resumed.as_ref().map_or(0, |(.., written)| *written);
        let log = self.log()?;
        Some((
            log,
            log.session
                .turn
                .as_ref()
                .filter(|turn| !turn.inherited && turn.started.offset >= from)?,
        ))
    }

    /// The version in the header of a rollout that this run has begun.
    pub fn new_version(&self) -> Option<&str> {
        self.log()
            .filter(|_| self.resumed.is_none())?
            .header()?
            .version
            .as_deref()
    }

    pub fn answer(&self) -> Option<String> {
        let of_turn = |turn: &Turn| {
            if let Some(Ending::Completed { message, .. }) = &turn.ending {
                message.clone()
            } else {
                None
            }
        };
        let (log, turn) = self.own_turn()?;
        let reviews = log.children.iter().rev().filter(|child| {
            turn.did_chore
                && child
                    .header()
                    .is_some_and(|header| header.source == Source::Review)
        });
        of_turn(turn).or_else(|| {
            reviews
                .filter_map(|child| child.session.turn.as_ref())
                .find_map(of_turn)
        })
    }

    /// A session with a history may compact it at the start of a turn, which is work and can take minutes.
    pub fn is_before_first_turn(&self, point: &HangPoint) -> bool {
        self.own_turn().is_none_or(|(log, turn)| {
            self.resumed.is_none()
                && turn.number == 1
                && point.session_id.as_deref() == log.session.id()
        })
    }

    pub fn session(&self) -> SessionInfo {
        let unlogged = || SessionInfo {
            id: self.session_id(),
            ..SessionInfo::unlogged(self.started, Some(&self.folder))
        };
        self.log()
            .map_or_else(unlogged, old_diagnosis::session_info)
    }

    fn evidence(&self, writer: Writer) -> Evidence {
        Evidence {
            now: Time::now(),
            patience: self.patience,
            writer,
            config: self.config.clone(),
            console: Some(self.console()),
        }
    }

    /// Notes which processes have written anything since the last look.
    pub fn note_writes(&mut self, members: &mut [Process]) {
        for process in &mut *members {
            let known = self.writes.get(&process.pid);
            process.last_write = known.and_then(|(before, at)| {
                if process.written > *before {
                    Some(Time::now())
                } else {
                    *at
                }
            });
        }
        self.writes = members
            .iter()
            .map(|process| (process.pid, (process.written, process.last_write)))
            .collect();
    }

    /// The verdict on the live run. `tree` is the launched process's id, and all that runs.
    pub fn verdict(&self, tree: Option<(u32, Vec<Process>)>) -> Verdict {
        let evidence = self.evidence(Writer::Alive(
            tree.and_then(|(root, members)| live(root, members))
                .map(Box::new),
        ));
        let Some((log, _)) = self.own_turn() else {
            let is_at_work = evidence.console.as_ref().is_some_and(|console| {
                console.has_worked || self.is_ephemeral && console.session_id.is_some()
            });
            let launch = if is_at_work && self.log().is_none() {
                old_diagnosis::Launch::Ephemeral
            } else {
                old_diagnosis::Launch::Starting
            };
            return old_diagnosis::diagnose_unlogged(
                self.session(),
                launch,
                self.started,
                &evidence,
            );
        };
        let mut verdict = old_diagnosis::diagnose(log, &evidence);
        if matches!(
            verdict.status,
            Status::Completed | Status::Failed | Status::Interrupted
        ) {
            let lingering = old_diagnosis::slow_exit(log, &evidence);
            verdict.hang_point = lingering.or(verdict.hang_point);
        }
        verdict
    }

    pub fn after_exit(&self, code: i32) -> Verdict {
        let console = self.console();
        let mut verdict = match self.own_turn() {
            Some((log, _)) => old_diagnosis::diagnose(log, &self.evidence(Writer::Gone)),
            None if code == 0 => Verdict::new(Status::Completed, self.session()),
            None => old_diagnosis::failed(
                self.session(),
                say!("Codex exited with code {} and logged no turn", code),
                None,
            ),
        };
        if let Some(error) = verdict
            .error
            .as_mut()
            .filter(|error| error.message.is_none() && console.last_error.is_some())
        {
            (error.message, error.advice) = (console.last_error, Vec::new());
        }
        verdict
    }

    pub fn failed(&self, why: Sentence) -> Verdict {
        let steps = self
            .own_turn()
            .map(|(log, _)| old_diagnosis::diagnose(log, &self.evidence(Writer::Gone)).steps)
            .unwrap_or_default();
        Verdict {
            steps,
            ..old_diagnosis::failed(self.session(), why, None)
        }
    }

    pub fn with_changes(&self, mut verdict: Verdict) -> Verdict {
        // Listing a large home would add to every healthy run, where nobody asks what changed.
        if let Some(log) = self.log().filter(|_| verdict.status != Status::Completed) {
            Inspector::new(self.patience, false).compare(&mut verdict, log.path.as_deref());
        }
        verdict
    }
}

/// Finds Codex itself below its launchers, each of which hands its arguments on to the next.
fn live(root: u32, members: Vec<Process>) -> Option<Live> {
    let below = os::with_descendants(
        members.iter().find(|process| process.pid == root)?,
        &members,
    );
    let pins = &below[0].arguments[below[0].arguments.len().saturating_sub(3)..];
    let mut named = below.iter().filter(|process| codex::is_codex(process));
    let innermost = named.clone().rfind(|process| {
        !pins.is_empty()
            && process.arguments.ends_with(pins)
            && codex::thread_of(process) == codex::thread_of(below[0])
    });
    let codex = (*innermost.or(named.next()).unwrap_or(&below[0])).clone();
    let parent = |process: &&Process| {
        below
            .iter()
            .copied()
            .find(|other| Some(other.pid) == process.parent && process.pid != root)
    };
    let launchers: Vec<_> = std::iter::successors(Some(&codex), parent)
        .map(|process| process.pid)
        .collect();
    let others = members
        .iter()
        .filter(|process| !launchers.contains(&process.pid))
        .cloned()
        .collect();
    Some(Live {
        codex,
        others,
        shared: false,
    })
}
