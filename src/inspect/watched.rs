//! A live session whose verdict is kept current at little cost.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Follower, Inspector, Monitor, Pace, ProcessSnapshot, Reading};
use crate::contract::{Status, Verdict};
use crate::diagnosis::{Evidence, Log, Needs, Writer, WriterSearch, diagnose, outcome, stalls_at};
use crate::model::{Config, Pause};
use crate::os;
use crate::util::time::Time;

/// One session with its sub-agents. Reading its files is cheap and shows a change at once. Only a
/// look at its processes, which is not cheap, decides anything.
pub struct WatchedSession {
    pub verdict: Verdict,
    reading: Reading,
    follower: Follower,
    config: Option<Arc<Config>>,
    monitor: Monitor,
    pace: Pace,
    /// The process that wrote it at the last look, and when that was last seen alive.
    writer: Option<(u32, Instant)>,
    /// Whether a stall has already been put off once for want of a second look.
    has_asked_for_a_second_look: bool,
    /// Whether the last look has put one off.
    pub is_undecided: bool,
}

impl WatchedSession {
    /// Progress is the difference between two looks, so a stall has to have room for several.
    pub fn longest_pause(reading: Reading) -> Duration {
        reading.limits.least() / 4
    }

    pub fn open(path: &Path, inspector: &Inspector, pace: Pace) -> Result<Self> {
        let reading = inspector.reading;
        let mut follower = Follower::open(path, reading, &mut ())?;
        if follower.log.may_have_children() {
            follower.adopt_from(&inspector.catalog_around(path));
        }
        let evidence = inspector.gather(&mut follower.log);
        Ok(Self {
            verdict: outcome::undecided(diagnose(&follower.log, &evidence)),
            config: inspector.config_with(&follower.log, &inspector.arguments_of_writer(path)),
            reading,
            follower,
            monitor: Monitor::default(),
            pace,
            writer: None,
            has_asked_for_a_second_look: false,
            is_undecided: false,
        })
    }

    /// Its file, which moves if it is archived.
    pub fn path(&self) -> Option<&Path> {
        self.follower.log.path.as_deref()
    }

    pub fn log(&self) -> &Log {
        &self.follower.log
    }

    /// The process that wrote it at the last look.
    pub fn writer(&self) -> Option<u32> {
        self.writer.map(|(pid, _)| pid)
    }

    fn evidence(&self, writer: Writer, pauses: &[Pause]) -> Evidence {
        Evidence {
            config: self.config.clone(),
            pauses: pauses.to_vec(),
            ..Evidence::new(self.reading.agent, Time::now(), writer)
        }
    }

    /// Reads what is new in its files, and asks for a look if its turn or its writer has ended.
    pub fn read(&mut self, pauses: &[Pause]) {
        let busy = |follower: &Follower| follower.log.session.own_turn().map(|turn| turn.busy);
        let was_busy = busy(&self.follower);
        if self.follower.refresh(&mut ()) || busy(&self.follower) != was_busy {
            let by_file = diagnose(
                &self.follower.log,
                &self.evidence(Writer::Alive(None), pauses),
            );
            if !matches!(by_file.status, Status::Running | Status::Hung)
                || self.verdict.status != Status::Running
            {
                self.pace.hurry();
            } else {
                self.verdict = outcome::undecided(by_file);
            }
        }
        if let Some((pid, seen)) = &mut self.writer
            && seen.elapsed() >= os::LIFE_SIGN_INTERVAL
        {
            *seen = Instant::now();
            if !os::is_alive(*pid) {
                self.writer = None;
                self.pace.hurry();
            }
        }
    }

    /// Whether it is time for a look.
    pub fn is_due(&self) -> bool {
        self.pace.is_due()
    }

    /// Judges it with its processes as evidence.
    pub fn look(&mut self, processes: &ProcessSnapshot, pauses: &[Pause]) {
        let began = Instant::now();
        if self.follower.log.may_have_children() {
            self.follower.refresh_family();
        }
        let log = &self.follower.log;
        let mut evidence = self.evidence(processes.writer(log, WriterSearch::Everywhere), pauses);
        self.monitor.look(&mut evidence);
        self.verdict = diagnose(log, &evidence);
        self.writer = self
            .path()
            .and_then(|path| processes.holder_pid(path))
            .map(|pid| (pid, Instant::now()));

        let mut next = self
            .verdict
            .hang_point
            .as_ref()
            .and_then(|point| stalls_at(point, self.reading.limits));
        self.is_undecided =
            Needs::a_second_look(&self.verdict) && !self.has_asked_for_a_second_look;
        if self.is_undecided {
            self.has_asked_for_a_second_look = true;
            self.verdict = outcome::undecided(self.verdict.clone());
            next = Some(evidence.now + Monitor::SECOND_LOOK);
        }
        self.pace.looked(began, next);
    }
}
