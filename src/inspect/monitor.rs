//! Watching an agent's processes over time for the signs of life that its log cannot show.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use super::written_files::WrittenFiles;
use crate::diagnosis::{AgentKnowledge, BlindSpot, Evidence, Live, Network, Signs, Writing};
use crate::os::{self, Activity, Connection, OpenFile, Outputs, Process, StreamWatch, Written};
use crate::session::progress::identity;
use crate::session::progress::signs::{has_written, is_reply};
use crate::util::time::{Time, between};

/// How many processes of one branch are looked into.
const MOST_MEMBERS: usize = 64;
/// How many ended branches, and how many command lines, are remembered.
const MOST_ENDED: usize = 16;
const MOST_COMMAND_LINES: usize = 4096;
/// A process that is younger than this shows that its branch is not simply asleep.
const YOUNG: Duration = Duration::from_secs(15);
/// Data that came within this time may be part of a reply that is arriving.
const JUST_NOW: Duration = Duration::from_secs(5);

/// A process by its id and its start, since ids are used again.
type Identity = (u32, Time);

/// What earlier looks at one agent have shown.
#[derive(Debug, Default)]
pub struct Monitor {
    last_look: Option<Time>,
    signs: Signs,
    /// It is set up when there is first a stream to watch.
    streams: Option<StreamWatch>,
    branches: HashMap<Identity, BranchHistory>,
    command_lines: HashSet<u64>,
    connections: Vec<Connection>,
    work_of_ended_children: u64,
}

#[derive(Debug, Default)]
struct BranchHistory {
    writing: Writing,
    written: HashMap<Identity, Written>,
    files: WrittenFiles,
}

/// One look at one branch.
struct BranchLook<'a> {
    root: &'a Process,
    members: Vec<(&'a Process, Outputs)>,
    /// Whether this user may not look into one of its members.
    has_hidden_member: bool,
}

impl Monitor {
    /// How long after a first look the second comes. A program that prints each second has then printed.
    pub const SECOND_LOOK: Duration = Duration::from_millis(1300);

    /// Looks at the live processes of `evidence`, if it has any, and adds all the signs so far.
    pub fn look(&mut self, evidence: &mut Evidence) {
        let (agent, now) = (evidence.agent, evidence.now);
        let Some(live) = evidence.live_mut() else {
            return;
        };

        let looks: Vec<_> = live
            .roots()
            .map(|root| BranchLook::new(root, live))
            .collect();
        let of_agent = if looks.is_empty() {
            Vec::new()
        } else {
            os::outputs(&live.agent).unwrap_or_default().streams
        };
        let is_shared = |stream: &OpenFile| of_agent.iter().any(|own| own.path == stream.path);
        let streams = looks
            .iter()
            .flat_map(BranchLook::streams)
            .filter(|stream| !is_shared(stream));
        let written_streams = self.renew_streams(streams.collect());
        let held_files: Vec<_> = looks
            .iter()
            .flat_map(BranchLook::files)
            .map(|file| &file.path)
            .collect();

        let mut before = std::mem::take(&mut self.branches);
        self.signs.of_branches.clear();
        for look in &looks {
            let key = (look.root.pid, look.root.started);
            let mut history = match before.remove(&key) {
                Some(mut history) => {
                    // A stream that a branch shares with the agent says nothing of that branch.
                    let are_watched = self.streams.is_some() && !look.streams().any(is_shared);
                    let streams = are_watched.then_some(&written_streams);
                    history.note_look(look, streams, &held_files, now);
                    history
                }
                None => {
                    self.note_new_branch(look.root, agent);
                    BranchHistory::first(look, now)
                }
            };
            if look.has_hidden_member || !os::SHOWS_STREAMS {
                history.writing.blind_spot = BlindSpot::System;
            }
            history.written = look
                .members
                .iter()
                .map(|(process, outputs)| ((process.pid, process.started), outputs.written))
                .collect();
            self.signs
                .of_branches
                .insert(look.root.pid, history.writing);
            self.branches.insert(key, history);
        }
        let ended = &mut self.signs.of_ended_branches;
        ended.extend(
            before
                .into_iter()
                .filter_map(|((_, began), history)| Some((began, history.writing.latest()?))),
        );
        ended.drain(..ended.len().saturating_sub(MOST_ENDED));

        let work = live.agent.work_of_ended_children;
        if std::mem::replace(&mut self.work_of_ended_children, work) < work
            && self.last_look.is_some()
        {
            self.signs.child_ended_at = Some(now);
        }
        self.look_at_connections(live.agent.pid, now);
        self.last_look = Some(now);
        live.signs = Some(self.signs.clone());
    }

    /// The streams that were written to since the last look. From now on, `streams` are watched.
    fn renew_streams(&mut self, streams: Vec<&OpenFile>) -> HashSet<PathBuf> {
        if self.streams.is_none() && !streams.is_empty() {
            self.streams = StreamWatch::new();
        }
        self.streams
            .as_mut()
            .map(|watch| watch.renew(streams.into_iter()))
            .unwrap_or_default()
    }

    fn note_new_branch(&mut self, root: &Process, agent: &dyn AgentKnowledge) {
        if self.command_lines.len() == MOST_COMMAND_LINES {
            self.command_lines.clear();
        }
        let may_be_a_command = agent.session_of(root).is_some() || root.environment.is_none();
        if may_be_a_command
            && self
                .command_lines
                .insert(identity::of_script(&root.command_line()))
            && self.last_look.is_some()
        {
            self.signs.new_command_at = self.signs.new_command_at.max(Some(root.started));
        }
    }

    fn look_at_connections(&mut self, pid: u32, now: Time) {
        let Some(connections) = os::connections(pid) else {
            self.signs.network = Network::Hidden;
            return;
        };
        let elapsed = between(self.last_look, Some(now));
        let mut network = Network::Silent;
        for connection in &connections {
            let before = self
                .connections
                .iter()
                .find(|before| before.id == connection.id);
            match before.zip(elapsed) {
                Some((before, elapsed)) if is_reply(*before, *connection, elapsed) => {
                    self.signs.reply_at =
                        self.signs.reply_at.max(Some(now - connection.silent_for));
                }
                Some((before, _)) if connection.received > before.received => {
                    network = Network::KeptAlive
                }
                // Keep-alives may be further apart than the looks.
                Some(_)
                    if self.signs.network == Network::KeptAlive
                        && connection.silent_for < 12 * JUST_NOW =>
                {
                    network = Network::KeptAlive
                }
                None if elapsed.is_none() && connection.silent_for < JUST_NOW => {
                    network = Network::FirstLook
                }
                _ => {}
            }
        }
        self.signs.network = network;
        self.connections = connections;
    }
}

impl<'a> BranchLook<'a> {
    fn new(root: &'a Process, live: &'a Live) -> Self {
        let mut look = Self {
            root,
            members: Vec::new(),
            has_hidden_member: false,
        };
        for process in os::with_descendants(root, &live.others)
            .into_iter()
            .take(MOST_MEMBERS)
        {
            match os::outputs(process) {
                Some(outputs) => look.members.push((process, outputs)),
                None => look.has_hidden_member |= os::is_alive(process.pid),
            }
        }
        look
    }

    fn streams(&self) -> impl Iterator<Item = &OpenFile> {
        self.members
            .iter()
            .flat_map(|(_, outputs)| &outputs.streams)
    }

    fn files(&self) -> impl Iterator<Item = &OpenFile> {
        self.members.iter().flat_map(|(_, outputs)| &outputs.files)
    }
}

impl BranchHistory {
    /// What a single look tells: the files that are open say when they were written.
    fn first(look: &BranchLook<'_>, now: Time) -> Self {
        let mut history = Self::default();
        history.writing.to_file = history
            .files
            .note_open(look.files(), look.root.started)
            .progress_at;
        let is_restless = |process: &Process| {
            process.activity == Activity::Spinning || now.since(process.started) < YOUNG
        };
        let mut streams: Vec<_> = look.streams().map(|stream| &stream.path).collect();
        streams.sort();
        streams.dedup();
        let has_pipeline = streams.len() > 2
            || look
                .members
                .iter()
                .any(|(process, _)| process.activity == Activity::ReadingStdin);
        let has_written = look
            .members
            .iter()
            .any(|(_, outputs)| outputs.written.with_children > 0);
        if has_written {
            let may_write_elsewhere =
                has_pipeline || look.members.iter().any(|(process, _)| is_restless(process));
            history.writing.blind_spot = if may_write_elsewhere {
                BlindSpot::FirstLook
            } else {
                BlindSpot::OutputAtFirstLook
            };
        }
        history
    }

    /// Takes in a later look. `written_streams` is `None` where streams cannot be watched, and
    /// `held_files` are those that any branch holds open.
    fn note_look(
        &mut self,
        look: &BranchLook<'_>,
        written_streams: Option<&HashSet<PathBuf>>,
        held_files: &[&PathBuf],
        now: Time,
    ) {
        let has_grown = |test: fn(Written, Written) -> bool| {
            look.members.iter().any(|(process, outputs)| {
                test(
                    self.written
                        .get(&(process.pid, process.started))
                        .copied()
                        .unwrap_or_default(),
                    outputs.written,
                )
            })
        };
        let wrote_itself = has_grown(has_written);
        let wrote_to_disk = has_grown(|before, now| now.to_disk > before.to_disk);
        let may_have_written =
            !os::SHOWS_STREAMS || has_grown(|before, now| now.with_children > before.with_children);
        let wrote_to_stream = match written_streams {
            Some(written) => look.streams().any(|stream| written.contains(&stream.path)),
            None => wrote_itself,
        };

        let mut changes = self.files.note_open(look.files(), look.root.started);
        // A file that is opened for each write is seen only in its folder.
        if changes.progress_at.is_none()
            && may_have_written
            && let Some(folder) = &look.root.cwd
        {
            changes.add(
                self.files
                    .note_folder(folder, held_files, look.root.started),
            );
        }
        // Bytes that went to no stream and to no file that was seen may have gone anywhere.
        let is_unexplained =
            !changes.has_any && (wrote_to_disk || (wrote_itself && !wrote_to_stream));
        if wrote_to_stream {
            self.writing.to_stream = Some(now);
        }
        self.writing.to_file = self
            .writing
            .to_file
            .max(changes.progress_at)
            .max(is_unexplained.then_some(now));
        self.writing.blind_spot = BlindSpot::None;
    }
}
