//! Every live session of one home, kept current at little cost.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{Entry, Inspector, Monitor, Pace, Reading, SleepWatch, WatchedSession};
use crate::agents::Agent;
use crate::contract::{LiveInfo, SessionInfo, Verdict};
use crate::diagnosis::{self, Evidence, Live, Writer, overcome};
use crate::model::Client;
use crate::os::{self, Process};
use crate::util::time::Time;

/// The longest time between two searches for new sessions.
const SLOWEST_SEARCH: Duration = Duration::from_secs(5);
/// How often the titles are read again.
const TITLES_LAST: Duration = Duration::from_secs(20);

/// The live sessions of one home.
pub struct Board {
    pub home: PathBuf,
    /// How many of the agent's processes this user may not look into.
    pub hidden: usize,
    reading: Reading,
    sessions: BTreeMap<PathBuf, Seat>,
    /// The open logs of sub-agents, which show in their parents.
    children: HashSet<PathBuf>,
    unlogged: Vec<Verdict>,
    titles: Option<(Instant, HashMap<String, String>)>,
    search: Pace,
    sleep_watch: SleepWatch,
}

/// One session that has a log.
struct Seat {
    watched: WatchedSession,
    place: Option<LiveInfo>,
    /// Whether it is shown in a terminal, and another process does its work.
    is_of_a_daemon: bool,
    /// The saved runs of the session, the latest first.
    saved: Vec<Verdict>,
}

impl Board {
    pub fn new(reading: Reading, home: PathBuf) -> Self {
        Self {
            home,
            hidden: 0,
            reading,
            sessions: BTreeMap::new(),
            children: HashSet::new(),
            unlogged: Vec::new(),
            titles: None,
            search: Pace::new(SLOWEST_SEARCH.min(WatchedSession::longest_pause(reading))),
            sleep_watch: SleepWatch::new(Time::now()),
        }
    }

    pub fn agent(&self) -> &'static dyn Agent {
        self.reading.agent
    }

    /// Brings it up to date once, with a second look where a stall needs one.
    pub fn settle(&mut self) {
        self.refresh();
        if self.sessions.values().any(|seat| seat.watched.is_undecided) {
            sleep(Monitor::SECOND_LOOK);
            self.refresh();
        }
    }

    /// Does what is due, and returns the last verdicts of the sessions that have closed.
    pub fn refresh(&mut self) -> Vec<Verdict> {
        self.sleep_watch.tick(Time::now(), &[]);
        for seat in self.sessions.values_mut() {
            seat.watched.read(self.sleep_watch.pauses());
        }
        if !self.search.is_due() && !self.sessions.values().any(|seat| seat.watched.is_due()) {
            return Vec::new();
        }
        let inspector = Inspector::new(self.reading);
        self.find_sessions(&inspector);
        for seat in self
            .sessions
            .values_mut()
            .filter(|seat| seat.watched.is_due())
        {
            seat.watched
                .look(&inspector.processes, self.sleep_watch.pauses());
            seat.find_place(&inspector);
        }
        self.find_unlogged(&inspector);
        let closed = self.sessions.extract_if(.., |_, seat| seat.place.is_none());
        let closed: Vec<_> = closed.map(|(_, seat)| seat).collect();
        closed.iter().map(|seat| self.verdict_of(seat)).collect()
    }

    /// The verdict on each session.
    pub fn verdicts(&self) -> Vec<Verdict> {
        let logged = self.sessions.values().map(|seat| self.verdict_of(seat));
        logged.chain(self.unlogged.iter().cloned()).collect()
    }

    /// Adds what has changed since the last session that completed.
    pub fn add_changes<'a>(&self, verdicts: impl Iterator<Item = &'a mut Verdict>) {
        let inspector = Inspector::new(self.reading);
        for verdict in verdicts {
            let path = verdict.session.path.clone().map(PathBuf::from);
            if let Some(path) = path.filter(|path| path.starts_with(&self.home)) {
                inspector.compare(verdict, Some(&path));
            }
        }
    }

    fn verdict_of(&self, seat: &Seat) -> Verdict {
        let mut verdict = seat.watched.verdict.clone();
        let title = self
            .titles
            .as_ref()
            .zip(verdict.session.id.as_ref())
            .and_then(|((_, titles), id)| titles.get(id));
        verdict.session.title = verdict.session.title.or(title.cloned());
        verdict.live.clone_from(&seat.place);
        for saved in seat.saved.iter().rev() {
            overcome::add_saved(&mut verdict, saved, self.agent());
        }
        verdict
    }

    fn find_sessions(&mut self, inspector: &Inspector) {
        let began = Instant::now();
        let open = inspector.processes.open_logs(&self.home);
        self.hidden = inspector.processes.hidden(&self.home);
        self.search.looked(began, None);

        self.children.retain(|path| open.contains(path));
        for path in open {
            if self.sessions.contains_key(&path) || self.children.contains(&path) {
                continue;
            }
            if Entry::new(self.agent(), path.clone()).is_subagent() {
                self.children.insert(path);
                continue;
            }
            let pace = Pace::sparse(WatchedSession::longest_pause(self.reading));
            // A file that is still empty is tried again with the next search.
            if let Ok(watched) = WatchedSession::open(&path, inspector, pace) {
                let id = watched.verdict.session.id.as_deref().unwrap_or_default();
                let saved = inspector.state.saved_runs_of(id).collect();
                self.sessions.insert(
                    path,
                    Seat {
                        watched,
                        place: None,
                        is_of_a_daemon: false,
                        saved,
                    },
                );
            }
        }
        let are_stale = self
            .titles
            .as_ref()
            .is_none_or(|(read, _)| read.elapsed() > TITLES_LAST);
        if are_stale && !self.sessions.is_empty() {
            self.titles = Some((Instant::now(), self.agent().titles(&self.home)));
        }
    }

    fn find_unlogged(&mut self, inspector: &Inspector) {
        self.unlogged.clear();
        let mut windows: BTreeMap<Option<PathBuf>, Vec<Live>> = BTreeMap::new();
        for live in inspector.processes.without_log(&self.home) {
            match self.agent().client_of(&live.agent) {
                Some(Client::Headless) => {
                    let place = place_of(&live, Client::Headless, inspector);
                    let verdict = self.of_headless(live, inspector);
                    self.unlogged.push(Verdict {
                        live: Some(place),
                        ..verdict
                    });
                }
                Some(Client::Terminal) => windows
                    .entry(live.agent.cwd.clone())
                    .or_default()
                    .push(live),
                _ => {}
            }
        }
        for (folder, clients) in windows {
            self.seat_clients(folder, &clients, inspector);
        }
    }

    fn session_of(&self, live: &Live) -> SessionInfo {
        self.agent()
            .unlogged_session(live.agent.started, live.agent.cwd.as_deref())
    }

    fn of_headless(&self, live: Live, inspector: &Inspector) -> Verdict {
        let session = self.session_of(&live);
        inspector
            .without_log(live, &self.home)
            .unwrap_or_else(|| diagnosis::without_any_log(session))
    }

    /// A client in a terminal may leave its session to a daemon, and then holds no log itself. Nothing
    /// tells which client of a folder shows which session, so only a single pair shares its terminal.
    /// The clients that are left over are idle.
    fn seat_clients(&mut self, folder: Option<PathBuf>, clients: &[Live], inspector: &Inspector) {
        let is_here = |seat: &&mut Seat| {
            seat.is_of_a_daemon && seat.watched.log().cwd().map(PathBuf::from) == folder
        };
        let seats: Vec<_> = self.sessions.values_mut().filter(is_here).collect();
        let taken = seats.len();
        for place in seats.into_iter().filter_map(|seat| seat.place.as_mut()) {
            place.terminal = match clients {
                [only] if taken == 1 => os::terminal_of(only.agent.pid),
                _ => None,
            };
        }
        for live in clients.iter().skip(taken) {
            let session = SessionInfo {
                originator: None,
                ..self.session_of(live)
            };
            let evidence = Evidence::new(self.agent(), Time::now(), Writer::Alive(None));
            let mut place = place_of(live, Client::Terminal, inspector);
            place.terminal.take_if(|_| taken > 0);
            self.unlogged.push(Verdict {
                live: Some(place),
                ..diagnosis::idle_client(session, &evidence)
            });
        }
    }
}

fn place_of(live: &Live, client: Client, inspector: &Inspector) -> LiveInfo {
    let pid = live.agent.pid;
    LiveInfo {
        pid,
        client,
        terminal: inspector.processes.terminal_near(pid),
    }
}

impl Seat {
    /// Notes where the session is open, if it still is.
    fn find_place(&mut self, inspector: &Inspector) {
        let Some(pid) = self.watched.writer() else {
            self.place = None;
            return;
        };
        if self.place.as_ref().is_some_and(|place| place.pid == pid) {
            return;
        }
        let process = self
            .watched
            .path()
            .and_then(|path| inspector.processes.agent_holding(path));
        // A process may have written its name over its arguments, and then only its log tells.
        let says_nothing = |process: &Process| {
            process.arguments.len() < 2
                && self
                    .watched
                    .log()
                    .header()
                    .is_some_and(|header| header.client == Client::Headless)
        };
        let of_process = process
            .filter(|process| !says_nothing(process))
            .and_then(|process| inspector.agent().client_of(&process));
        let of_log = self.watched.log().header().map(|header| header.client);
        self.is_of_a_daemon =
            of_process == Some(Client::Application) && of_log == Some(Client::Terminal);
        let (client, terminal) = match of_process {
            Some(client @ (Client::Headless | Client::Terminal)) => {
                (client, inspector.processes.terminal_near(pid))
            }
            _ => (of_log.unwrap_or_default(), None),
        };
        self.place = Some(LiveInfo {
            pid,
            client,
            terminal,
        });
    }
}
