//! What is known of a launched Codex: its own output, its rollout once that is found, and its processes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::readback::Readback;
use super::watchdog::Launch;
use crate::agents::Agent;
use crate::agents::codex::Codex;
use crate::agents::codex::console::ConsoleReader;
use crate::contract::{HangPoint, SessionInfo, Status, Verdict};
use crate::diagnosis::outcome::{self, Cutoff};
use crate::diagnosis::{self, Advisor, AgentKnowledge, Evidence, Live, Log, Startup, Writer};
use crate::inspect::{Catalog, Follower, Inspector, Reading};
use crate::jsonl;
use crate::model::{Config, Console, Source};
use crate::os::{self, Process};
use crate::session::{StallLimits, Turn};
use crate::util::sentence::Sentence;
use crate::util::time::Time;

pub struct View {
    pub stall_limits: StallLimits,
    pub readback: Readback,
    console: Arc<Mutex<ConsoleReader>>,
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
    pub fn new(
        launch: &Launch<'_>,
        console: Arc<Mutex<ConsoleReader>>,
        readback: Readback,
    ) -> Self {
        Self {
            stall_limits: launch.stall_limits,
            readback,
            console,
            follower: None,
            home: launch.home.to_owned(),
            folder: launch.folder.clone(),
            config: Some(Arc::new(Codex.config(launch.home, Some(&launch.folder)))),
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
        self.console.lock().console.clone()
    }

    fn session_id(&self) -> Option<String> {
        self.console.lock().console.session_id.clone()
    }

    pub fn knows_session(&self) -> bool {
        self.session_id().is_some()
    }

    /// Reads what is new. With `thorough`, also looks for files in places where they seldom are.
    pub fn refresh(&mut self, thorough: bool) {
        if self.heeds_banner {
            self.readback
                .check_banner(&self.console.lock().console.announced);
        }
        if self.follower.is_none() {
            self.follower = self.find_rollout(thorough).and_then(|path| {
                Follower::open(
                    &path,
                    Reading::new(&Codex, self.stall_limits),
                    &mut self.readback,
                )
                .ok()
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
                .rfind(|entry| entry.name().and_then(|name| name.session_id) == Some(&id))
                .map(|entry| entry.path)
        };
        match &self.resumed {
            // Codex unpacks a compressed session to go on with it.
            Some((own, path, _)) if *own == id && jsonl::is_compressed(path) => {
                Some(path.with_extension(""))
            }
            Some((own, path, _)) if *own == id && path.exists() => Some(path.clone()),
            _ => in_catalog(Catalog::of_neighbours(
                &Codex,
                &Codex.recent_folders(&self.home, self.started),
            ))
            .or_else(|| in_catalog(thorough.then(|| Catalog::of_home(&Codex, &self.home))?)),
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
                .filter(|turn| !turn.info.is_inherited && turn.info.started.offset >= from)?,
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
        let of_turn = |turn: &Turn| turn.answer().map(str::to_owned);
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
                && turn.info.number == 1
                && point.session_id.as_deref() == log.session.id()
        })
    }

    pub fn session(&self) -> SessionInfo {
        let unlogged = || SessionInfo {
            id: self.session_id(),
            ..Codex.unlogged_session(self.started, Some(&self.folder))
        };
        self.log().map_or_else(unlogged, diagnosis::session_info)
    }

    fn evidence(&self, writer: Writer) -> Evidence {
        Evidence {
            agent: &Codex,
            now: Time::now(),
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
                Startup::Ephemeral
            } else {
                Startup::Starting
            };
            return diagnosis::diagnose_unlogged(
                self.session(),
                launch,
                self.started,
                self.stall_limits,
                &evidence,
            );
        };
        let mut verdict = diagnosis::diagnose(log, &evidence);
        if matches!(
            verdict.status,
            Status::Completed | Status::Failed | Status::Interrupted
        ) {
            let lingering = diagnosis::slow_exit(log, &evidence);
            verdict.hang_point = lingering.or(verdict.hang_point);
        }
        verdict
    }

    pub fn after_exit(&self, code: i32) -> Verdict {
        let log = self.own_turn().map(|(log, _)| log);
        outcome::after_exit(log, self.session(), code, &self.evidence(Writer::Gone))
    }

    pub fn after_cutoff(&self, verdict: Verdict, cutoff: Cutoff) -> Verdict {
        outcome::after_cutoff(
            verdict,
            cutoff,
            &Advisor::new(self.log(), &self.evidence(Writer::Gone)),
        )
    }

    pub fn failed(&self, why: Sentence) -> Verdict {
        let steps = self
            .own_turn()
            .map(|(log, _)| diagnosis::diagnose(log, &self.evidence(Writer::Gone)).steps)
            .unwrap_or_default();
        Verdict {
            steps,
            ..outcome::failed(self.session(), why)
        }
    }

    pub fn with_changes(&self, mut verdict: Verdict) -> Verdict {
        // Listing a large home would add to every healthy run, where nobody asks what changed.
        if let Some(log) = self.log().filter(|_| verdict.status != Status::Completed) {
            Inspector::new(Reading::new(&Codex, self.stall_limits))
                .compare(&mut verdict, log.path.as_deref());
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
    let mut named = below.iter().filter(|process| Codex.is_own_process(process));
    let innermost = named.clone().rfind(|process| {
        !pins.is_empty()
            && process.arguments.ends_with(pins)
            && Codex.session_of(process) == Codex.session_of(below[0])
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
        agent: codex,
        others,
        is_shared: false,
    })
}
