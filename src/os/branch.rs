//! Ending a branch of a process tree that is another program's.

use std::collections::HashSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{Force, Process, system, with_descendants};

/// How long the members have to clean up, and then to die.
const GRACE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(25);

/// Ends `members` and whatever they start meanwhile, and returns those that are still there.
pub fn end_branch(members: &[Process]) -> Vec<Process> {
    let mut left = still_running(members, members);
    for force in [Force::Ask, Force::Kill] {
        let began = Instant::now();
        let mut told = HashSet::new();
        while !left.is_empty() && began.elapsed() < GRACE {
            for process in left.iter().filter(|process| told.insert(process.pid)) {
                // One that may not be signalled is among those that are returned.
                let _ = system::end_process(process, force);
            }
            sleep(TICK);
            left = still_running(&left, members);
        }
    }
    left
}

/// The processes of `known` that still run, their descendants, and those in a Unix session that
/// one of the `first` members leads. A session's id is not used again while it has a member.
fn still_running(known: &[Process], first: &[Process]) -> Vec<Process> {
    let table = system::table();
    let is_same =
        |one: &Process, other: &Process| (one.pid, one.started) == (other.pid, other.started);
    let has_a_new_owner = |leader: &Process| {
        table
            .iter()
            .any(|process| process.pid == leader.pid && !is_same(process, leader))
    };
    let leaders = first
        .iter()
        .filter(|member| member.session == Some(member.pid) && !has_a_new_owner(member));
    let sessions: Vec<_> = leaders.map(|leader| leader.session).collect();
    let is_member = |process: &&Process| {
        sessions.contains(&process.session) || known.iter().any(|one| is_same(one, process))
    };
    let mut seen = HashSet::from([std::process::id()]);
    let all = table
        .iter()
        .filter(is_member)
        .flat_map(|member| with_descendants(member, &table));
    all.filter(|process| seen.insert(process.pid))
        .cloned()
        .collect()
}
