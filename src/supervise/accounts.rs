//! The accounts that a launched agent gives of itself: its console, and its log once that is found.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::attempt::{Banner, Launch};
use super::readback::Readback;
use super::watchdog::Phase;
use crate::agents::launch::ConsoleReader;
use crate::contract::{HangPoint, SessionInfo, Status, Verdict};
use crate::diagnosis::{self, Advisor, Evidence, Headway, Launched, Log, Writer};
use crate::inspect::{Catalog, Follower, Inspector, Observer, Reading, fold_lines};
use crate::jsonl::{self, Reader};
use crate::model::{Body, Call, Config, Console, Outcome, Record, Source};
use crate::session::progress::identity;
use crate::session::{Session, Turn};
use crate::util::digest;
use crate::util::time::Time;

/// A console's reader, which the threads that read the streams share with the one that judges.
pub type SharedConsole = Arc<Mutex<Box<dyn ConsoleReader>>>;

/// How hard to look for files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    /// Only where they usually are.
    Quick,
    Thorough,
}

/// All that has been read of one launch.
pub struct Accounts<'a> {
    launch: &'a Launch<'a>,
    launched_at: Time,
    reading: Reading,
    pub witness: Witness,
    console: SharedConsole,
    /// What the console has shown, folded like a log.
    echo: Log,
    follower: Option<Follower>,
    config: Arc<Config>,
}

/// What is noted of the log's records as they are read.
pub struct Witness {
    pub readback: Readback,
    /// Where this launch begins in the log.
    from: u64,
    has_seen_the_prompt: bool,
    /// The digests of the calls that have no answer yet, by their ids.
    open_calls: HashMap<String, u64>,
    calls: HashSet<u64>,
}

impl Observer for Witness {
    fn observe(&mut self, record: &Record<'_>, session: &Session) {
        self.readback.observe(record, session);
        match &record.body {
            _ if record.mark.offset < self.from => {}
            Body::Prompt | Body::ReviewStarted => self.has_seen_the_prompt = true,
            Body::Call(call) => self
                .open_calls
                .extend(digest_of_work(call).map(|digest| (call.id.clone(), digest))),
            Body::Output(output) => {
                let call = self.open_calls.remove(&*output.call_id);
                let has_ended = !matches!(output.outcome, Outcome::Aborted | Outcome::Running(_));
                let result =
                    has_ended.then(|| identity::of_result(&output.outcome, &output.printed.text()));
                self.calls
                    .extend(call.map(|call| digest::of((call, result))));
            }
            _ => {}
        }
    }
}

/// Equal for calls that do the same work. A poll, or a note of the model's to itself, is none.
fn digest_of_work(call: &Call) -> Option<u64> {
    (!call.only_waits() && !call.only_keeps_notes()).then(|| identity::of_call(call))
}

impl<'a> Accounts<'a> {
    pub fn new(launch: &'a Launch<'a>, console: SharedConsole, launched_at: Time) -> Self {
        let agent = launch.agent;
        let written = launch
            .plan
            .resumed
            .as_ref()
            .map_or(0, |session| session.written);
        Self {
            launch,
            launched_at,
            reading: Reading::new(agent, launch.stall_limits),
            witness: Witness {
                readback: Readback::new(launch.role, agent.pins(launch.role), written),
                from: written,
                has_seen_the_prompt: false,
                open_calls: HashMap::new(),
                calls: HashSet::new(),
            },
            console,
            echo: Log::new(Session::new(launch.stall_limits), Reader::new(agent, 0)),
            follower: None,
            config: launch.config(),
        }
    }

    pub fn console(&self) -> Console {
        self.console.lock().console().clone()
    }

    pub fn session_id(&self) -> Option<String> {
        self.console.lock().console().session_id.clone()
    }

    /// Reads what is new. The console comes first, so that it is never ahead of the log by chance.
    pub fn refresh(&mut self, search: Search) {
        let lines = self.console.lock().take_echo(Time::now());
        // Lines of hangpoint's own making cannot be refused.
        let _ = fold_lines(&mut self.echo, &lines);
        if self.launch.banner == Banner::Heeded {
            self.witness
                .readback
                .check_console(self.console.lock().console());
        }
        if self.follower.is_none()
            && let Some(path) = self.find_log(search)
        {
            self.follower = Follower::open(&path, self.reading, &mut self.witness).ok();
            // The agent may have trusted the project as it began.
            self.config = self.launch.config();
        }
        let Some(follower) = &mut self.follower else {
            return;
        };
        follower.refresh(&mut self.witness);
        // The console knows better than a status file whether the turn is over.
        let presence = self.console.lock().console().presence;
        if presence.is_some() {
            follower.log.session.note_presence(presence);
        }
        let awaits_a_review =
            !self.witness.readback.is_confirmed && follower.log.session.has_delegated;
        if search == Search::Thorough || awaits_a_review {
            follower.refresh_family();
        }
        self.witness.readback.check_reviews(&follower.log);
    }

    /// The last reading, of files that nothing writes any more.
    pub fn refresh_finally(&mut self) {
        let is_all_found = self.log().is_some_and(|log| !log.session.has_delegated);
        self.refresh(if is_all_found {
            Search::Quick
        } else {
            Search::Thorough
        });
    }

    /// The log goes by the id that the agent has announced, and never by being the newest.
    fn find_log(&self, search: Search) -> Option<PathBuf> {
        let Launch {
            agent, home, plan, ..
        } = *self.launch;
        let id = self
            .session_id()
            .filter(|_| !plan.command_line.wishes().is_ephemeral)?;
        if let Some(session) = plan.resumed.as_ref().filter(|session| session.id == id) {
            // Codex unpacks a compressed session to go on with it.
            if jsonl::is_compressed(&session.path) {
                return Some(session.path.with_extension(""));
            } else if session.path.exists() {
                return Some(session.path.clone());
            }
        }
        let find_in = |catalog: Catalog| {
            let mut entries = catalog.entries.into_iter();
            entries
                .rfind(|entry| entry.name().and_then(|name| name.session_id) == Some(&id))
                .map(|entry| entry.path)
        };
        let recent = find_in(Catalog::of_neighbours(
            agent,
            &agent.recent_folders(home, &plan.folder, self.launched_at),
        ));
        if recent.is_none() && search == Search::Thorough {
            return find_in(Catalog::of_home(agent, home));
        }
        recent
    }

    pub fn log(&self) -> Option<&Log> {
        self.follower.as_ref().map(|follower| &follower.log)
    }

    /// The log with its last turn, once that is a turn of this launch.
    pub fn own_turn(&self) -> Option<(&Log, &Turn)> {
        let from = self
            .launch
            .plan
            .resumed
            .as_ref()
            .map_or(0, |session| session.written);
        let log = self.log()?;
        let turn = log
            .session
            .own_turn()
            .filter(|turn| turn.info.started.offset >= from)?;
        Some((log, turn))
    }

    /// The version in the header of a log that this launch has begun.
    pub fn logged_version(&self) -> Option<&str> {
        if self.launch.plan.resumed.is_some() {
            return None;
        }
        self.log()?.header()?.version.as_deref()
    }

    /// The answer by the log. That of a review is in its child.
    pub fn answer(&self) -> Option<String> {
        let (log, turn) = self.own_turn()?;
        let is_a_review = |child: &&Log| {
            turn.did_chore
                && child
                    .header()
                    .is_some_and(|header| header.source == Source::Review)
        };
        let of_reviews = log
            .children
            .iter()
            .rev()
            .filter(is_a_review)
            .filter_map(|child| child.session.turn.as_ref());
        std::iter::once(turn)
            .chain(of_reviews)
            .find_map(Turn::answer)
            .map(str::to_owned)
    }

    /// A session with a history may compact it at the start of a turn, which is work and can take minutes.
    pub fn phase(&self, point: Option<&HangPoint>) -> Phase {
        let is_the_first = |(log, turn): (&Log, &Turn)| {
            self.launch.plan.resumed.is_none()
                && turn.info.number == 1
                && point.is_some_and(|point| point.session_id.as_deref() == log.session.id())
        };
        if self.own_turn().is_none_or(is_the_first) {
            Phase::BeforeFirstTurn
        } else {
            Phase::AtWork
        }
    }

    pub fn session(&self) -> SessionInfo {
        match self.log() {
            Some(log) => diagnosis::session_info(log, self.launch.agent),
            None => SessionInfo {
                id: self.session_id(),
                ..self
                    .launch
                    .agent
                    .unlogged_session(self.launched_at, Some(&self.launch.plan.folder))
            },
        }
    }

    pub fn evidence(&self, writer: Writer) -> Evidence {
        Evidence {
            config: Some(self.config.clone()),
            console: Some(self.console()),
            ..Evidence::new(self.launch.agent, Time::now(), writer)
        }
    }

    /// Both accounts, to be judged.
    pub fn launched(&self) -> Launched<'_> {
        Launched {
            session: self.session(),
            at: self.launched_at,
            limits: self.launch.stall_limits,
            log: self.own_turn().map(|(log, _)| log),
            echo: &self.echo,
            is_ephemeral: self.launch.plan.command_line.wishes().is_ephemeral,
        }
    }

    /// How far the launch has got. A log that is gone holds nothing any more.
    pub fn headway(&self, verdict: &Verdict) -> Headway {
        let is_gone = self
            .log()
            .and_then(|log| log.path.as_ref())
            .is_some_and(|path| !path.exists());
        match self
            .launched()
            .headway(verdict, &self.console(), self.witness.has_seen_the_prompt)
        {
            Headway::Logged if is_gone => Headway::Unlogged,
            headway => headway,
        }
    }

    /// The digests of the calls of this launch with their results, and of the latest calls of its sub-agents.
    pub fn calls(&self) -> HashSet<u64> {
        let children = self.log().into_iter().flat_map(|log| log.family().skip(1));
        let steps = children
            .filter_map(|child| child.session.own_turn())
            .flat_map(|turn| &turn.recent);
        let mut calls = self.witness.calls.clone();
        calls.extend(steps.filter_map(|step| digest_of_work(&step.call)));
        calls
    }

    /// The advisor for a verdict on this launch once it is over.
    pub fn advisor(&self) -> Advisor {
        Advisor::new(self.log(), &self.evidence(Writer::Gone))
    }

    /// Adds what has changed since the last session that completed.
    pub fn add_changes(&self, verdict: &mut Verdict) {
        // Listing a large home would add to every healthy run, where nobody asks what changed.
        if verdict.status != Status::Completed
            && let Some(log) = self.log()
        {
            Inspector::new(self.reading).compare(verdict, log.path.as_deref());
        }
    }
}
