//! Remembering which processes belong to a tree, on a system that lets orphans slip away.
//!
//! A process belongs if its parent does, if it shares a Unix session with one that does, or if it
//! carries the tree's marker in its environment. A daemon that leaves the session and clears its
//! environment between two looks is missed.

use std::collections::HashSet;

use super::Process;
use crate::util::time::Time;

/// The variable that marks a tree's processes.
pub const MARKER: &str = "HANGPOINT_TREE";

#[derive(Debug)]
pub struct Tracker {
    /// The process that starts the tree and is not part of it.
    keeper: u32,
    marker: String,
    since: Time,
    /// By id and start time, since ids are used again.
    members: HashSet<(u32, Time)>,
    strangers: HashSet<(u32, Time)>,
}

impl Tracker {
    pub fn new(keeper: u32) -> Self {
        let now = Time::now();
        let (marker, since) = (
            format!("{keeper}-{}", now.unix_millis()),
            now - super::START_TIME_GRAIN * 2,
        );
        Self {
            keeper,
            marker,
            since,
            members: HashSet::new(),
            strangers: HashSet::new(),
        }
    }

    pub fn marker(&self) -> &str {
        &self.marker
    }

    /// The members among the processes that run now.
    pub fn look(&mut self, table: Vec<Process>) -> Vec<Process> {
        let key = |process: &Process| (process.pid, process.started);
        let own_session = table
            .iter()
            .find(|process| process.pid == std::process::id())
            .and_then(|own| own.session);
        let young = table
            .into_iter()
            .filter(|process| process.pid != self.keeper && process.started >= self.since);
        let (mut members, mut others): (Vec<_>, Vec<_>) =
            young.partition(|process| self.members.contains(&key(process)));
        let mut unseen: Vec<_> = others
            .iter()
            .filter(|process| !self.strangers.contains(&key(process)))
            .cloned()
            .collect();
        super::add_details(&mut unseen);
        let marked: HashSet<u32> = unseen
            .iter()
            .filter(|process| process.variable(MARKER) == Some(&self.marker))
            .map(|process| process.pid)
            .collect();
        loop {
            let pids: HashSet<u32> = members
                .iter()
                .map(|member| member.pid)
                .chain([self.keeper])
                .collect();
            // A session counts only if it was made inside the tree, or by the keeper for it.
            let is_own = |session: &u32| Some(*session) != own_session || *session == self.keeper;
            let sessions: HashSet<u32> = members
                .iter()
                .filter_map(|member| member.session)
                .chain([self.keeper])
                .filter(is_own)
                .collect();
            let belongs = |process: &mut Process| {
                marked.contains(&process.pid)
                    || process.parent.is_some_and(|parent| pids.contains(&parent))
                    || process
                        .session
                        .is_some_and(|session| sessions.contains(&session))
            };
            let before = members.len();
            members.extend(others.extract_if(.., belongs));
            if members.len() == before {
                break;
            }
        }
        self.members = members.iter().map(key).collect();
        self.strangers = others.iter().map(key).collect();
        members
    }
}
