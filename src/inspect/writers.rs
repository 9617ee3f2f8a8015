//! Finding the process that writes a log, without disturbing it.
//!
//! A live agent holds its log open. Its lock files are never tested: taking one would make it fail.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::agents::Agent;
use crate::diagnosis::{Live, Log, Writer, WriterSearch};
use crate::jsonl;
use crate::os::{self, Process, WrittenFile, WrittenFiles};

/// One look at the system's processes. Each part of it is taken when it is first needed.
#[derive(Debug)]
pub struct ProcessSnapshot {
    agent: &'static dyn Agent,
    table: OnceLock<Vec<Process>>,
    /// The processes whose details have been read, by id.
    details: Mutex<HashMap<u32, Process>>,
    written_by_agent: OnceLock<Arc<WrittenFiles>>,
    /// For an agent that keeps no log open: the logs that its processes work on, by home.
    claimed: Mutex<HashMap<PathBuf, Arc<WrittenFiles>>>,
    written_by_others: OnceLock<WrittenFiles>,
}

impl ProcessSnapshot {
    pub fn new(agent: &'static dyn Agent) -> Self {
        Self {
            agent,
            table: OnceLock::new(),
            details: Mutex::default(),
            written_by_agent: OnceLock::new(),
            claimed: Mutex::default(),
            written_by_others: OnceLock::new(),
        }
    }

    fn table(&self) -> &[Process] {
        self.table.get_or_init(os::table)
    }

    /// These processes with their details, which are read once however many sessions ask.
    fn detailed<'a>(&self, processes: impl IntoIterator<Item = &'a Process>) -> Vec<Process> {
        let processes: Vec<_> = processes.into_iter().collect();
        let mut known = self.details.lock();
        let unread = processes
            .iter()
            .filter(|process| !known.contains_key(&process.pid));
        let mut fresh: Vec<_> = unread.copied().cloned().collect();
        os::add_details(&mut fresh);
        known.extend(fresh.into_iter().map(|process| (process.pid, process)));
        processes
            .iter()
            .map(|process| known[&process.pid].clone())
            .collect()
    }

    fn written_by(&self, test: impl Fn(&Process) -> bool) -> WrittenFiles {
        let asked = self
            .table()
            .iter()
            .filter(|process| test(process) && process.pid != std::process::id());
        os::written_files(
            &asked.map(|process| process.pid).collect::<Vec<_>>(),
            "jsonl",
        )
    }

    /// The logs that the agent's processes work on. No home but this one is read to find them.
    fn written_by_agent(&self, home: Option<&Path>) -> Arc<WrittenFiles> {
        let Some(claims) = self.agent.claims() else {
            let ask = || Arc::new(self.written_by(|process| self.agent.is_own_process(process)));
            return self.written_by_agent.get_or_init(ask).clone();
        };
        let Some(home) = home else {
            return Arc::default();
        };
        let find = || {
            let mut all = self.detailed(
                self.table()
                    .iter()
                    .filter(|process| self.agent.is_own_process(process)),
            );
            let denied = all
                .iter()
                .filter(|process| process.environment.is_none())
                .map(|process| process.pid)
                .collect();
            all.retain(|process| self.uses_home(process, home));
            let file = |(pid, path): (u32, PathBuf)| WrittenFile {
                pid,
                reachable_at: path.clone(),
                path,
            };
            Arc::new(WrittenFiles {
                files: claims(home, &all).into_iter().map(file).collect(),
                denied,
            })
        };
        self.claimed
            .lock()
            .entry(home.to_owned())
            .or_insert_with(find)
            .clone()
    }

    fn written_near(&self, log: &Path) -> Arc<WrittenFiles> {
        self.written_by_agent(self.agent.home_of_log(log))
    }

    fn uses_home(&self, process: &Process, home: &Path) -> bool {
        let own = self.agent.home_of_process(process);
        own.is_some_and(|own| same_file::is_same_file(own, home).unwrap_or(false))
    }

    /// What programs of other names write, on a system where it is cheap to ask them all.
    fn written_by_others(&self) -> &WrittenFiles {
        let is_asked = |process: &Process| {
            os::CAN_ASK_EVERY_PROCESS
                && self.agent.claims().is_none()
                && !self.agent.is_own_process(process)
        };
        self.written_by_others
            .get_or_init(|| self.written_by(is_asked))
    }

    fn pid_holding(path: &Path, written: &WrittenFiles) -> Option<u32> {
        let is_link = path.is_symlink();
        let is_it = |file: &&WrittenFile| {
            (is_link || file.path.file_name() == path.file_name())
                && same_file::is_same_file(&file.reachable_at, path).unwrap_or(false)
        };
        Some(written.files.iter().find(is_it)?.pid)
    }

    fn holder(&self, path: &Path, written: &WrittenFiles) -> Option<Process> {
        let pid = Self::pid_holding(path, written)?;
        self.detailed(self.table().iter().find(|process| process.pid == pid))
            .pop()
    }

    /// The agent's process that has a log open.
    pub fn agent_holding(&self, path: &Path) -> Option<Process> {
        self.holder(path, &self.written_near(path))
    }

    /// The id of the process that holds a file open for writing.
    pub fn holder_pid(&self, path: &Path) -> Option<u32> {
        Self::pid_holding(path, &self.written_near(path))
            .or_else(|| Self::pid_holding(path, self.written_by_others()))
    }

    /// The logs of a home that the agent's processes have open.
    pub fn open_logs(&self, home: &Path) -> Vec<PathBuf> {
        let mut is_the_home = HashMap::new();
        let mut logs = Vec::new();
        let written = self.written_by_agent(Some(home));
        for file in &written.files {
            let Some(own) = self.agent.home_of_log(&file.path) else {
                continue;
            };
            let is_same = || same_file::is_same_file(own, home).unwrap_or(false);
            if *is_the_home.entry(own).or_insert_with(is_same)
                && let Ok(rest) = file.path.strip_prefix(own)
            {
                logs.push(home.join(rest));
            }
        }
        logs
    }

    /// How many of the agent's processes this user may not look into.
    pub fn hidden(&self, home: &Path) -> usize {
        self.written_by_agent(Some(home))
            .denied
            .iter()
            .filter(|pid| os::is_alive(**pid))
            .count()
    }

    /// The terminal of a process or, as under `hangpoint run`, of the nearest ancestor that has one.
    pub fn terminal_near(&self, pid: u32) -> Option<String> {
        let parent_of = |pid: &u32| {
            self.table()
                .iter()
                .find(|process| process.pid == *pid)?
                .parent
        };
        std::iter::successors(Some(pid), parent_of)
            .take(8)
            .find_map(os::terminal_of)
    }

    /// Whether anything writes this log.
    pub fn writer(&self, log: &Log, search: WriterSearch) -> Writer {
        let Some(path) = &log.path else {
            return Writer::Gone;
        };
        if search == WriterSearch::Nowhere || jsonl::is_compressed(path) {
            return Writer::Gone;
        }
        let could_have_written = |process: &Process| {
            !log.session
                .turn
                .as_ref()
                .is_some_and(|turn| turn.was_taken_back_dead)
                && log
                    .session
                    .last_at
                    .is_none_or(|last| process.started <= last + os::START_TIME_GRAIN * 2)
        };
        match self.holder(path, &self.written_near(path)) {
            Some(holder) if could_have_written(&holder) => Writer::Alive(Some(Box::new(
                self.live(holder, Some(log), &self.written_near(path)),
            ))),
            Some(holder) if self.agent.opens_old_sessions(&holder) => Writer::Replaced,
            Some(_) => Writer::Alive(None),
            None if search == WriterSearch::AgentOnly => Writer::Gone,
            None if self.holder(path, self.written_by_others()).is_some() => Writer::Alive(None),
            None => {
                let denied = &self.written_near(path).denied;
                let mut hidden = self
                    .table()
                    .iter()
                    .filter(|process| denied.contains(&process.pid));
                if !denied.is_empty() && hidden.any(could_have_written) {
                    Writer::Unknown
                } else {
                    Writer::Gone
                }
            }
        }
    }

    /// The logs that a process of the agent's holds open.
    fn logs_of<'a>(
        &'a self,
        pid: u32,
        written: &'a WrittenFiles,
    ) -> impl Iterator<Item = &'a Path> {
        let files = written.files.iter().filter(move |file| file.pid == pid);
        files
            .map(|file| file.path.as_path())
            .filter(|path| self.agent.read_name(path).is_some())
    }

    /// An agent's process with all that runs for it.
    fn live(&self, agent: Process, log: Option<&Log>, written: &WrittenFiles) -> Live {
        let family: Vec<_> = log.iter().flat_map(|log| log.family()).collect();
        let is_of_family = |file: &Path| {
            family
                .iter()
                .any(|log| log.path.as_deref().and_then(Path::file_name) == file.file_name())
        };
        let is_shared = !self.logs_of(agent.pid, written).all(is_of_family);

        let descendants: Vec<u32> = os::with_descendants(&agent, self.table())
            .iter()
            .map(|process| process.pid)
            .collect();
        let is_younger =
            |process: &&Process| process.pid != agent.pid && process.started >= agent.started;
        // Another process of the agent's has many threads to read, and is nothing that a command left.
        let strangers: Vec<_> = written.files.iter().map(|file| file.pid).collect();
        let may_belong = |process: &&Process| {
            descendants.contains(&process.pid) || !strangers.contains(&process.pid)
        };
        let mut others = self.detailed(self.table().iter().filter(is_younger).filter(may_belong));
        // What a command leaves behind loses its parent, and keeps its session's id.
        let is_left_behind = |process: &Process| {
            self.agent
                .session_of(process)
                .is_some_and(|id| family.iter().any(|log| log.session.id() == Some(id)))
        };
        others.retain(|process| {
            process.pid != std::process::id()
                && (descendants.contains(&process.pid) || is_left_behind(process))
        });
        Live {
            agent,
            others,
            is_shared,
            signs: None,
        }
    }

    /// The agents of this home that hold no log, the youngest first.
    pub fn without_log(&self, home: &Path) -> Vec<Live> {
        let agent = self.agent;
        let all: Vec<_> = self
            .table()
            .iter()
            .filter(|process| agent.is_own_process(process))
            .collect();
        let written = self.written_by_agent(Some(home));
        let holds_no_log = |process: &&Process| {
            self.logs_of(process.pid, &written).next().is_none()
                && !written.denied.contains(&process.pid)
        };
        let candidates = self.detailed(all.iter().copied().filter(holds_no_log));
        // A wrapper script of the same name, or a sandbox's helper, is not the one that would hold it.
        let is_go_between = |process: &Process| {
            let is_helper = agent.session_of(process).is_some()
                && all.iter().any(|other| Some(other.pid) == process.parent);
            let below = os::with_descendants(process, self.table());
            let own_below = below[1..]
                .iter()
                .copied()
                .filter(|one| agent.is_own_process(one));
            is_helper
                || self
                    .detailed(own_below)
                    .iter()
                    .any(|other| agent.client_of(other) == agent.client_of(process))
        };
        let is_wanted =
            |process: &&Process| self.uses_home(process, home) && !is_go_between(process);
        let mut found: Vec<_> = candidates
            .iter()
            .filter(is_wanted)
            .map(|process| self.live(process.clone(), None, &written))
            .collect();
        found.sort_by_key(|live| std::cmp::Reverse(live.agent.started));
        found
    }
}
