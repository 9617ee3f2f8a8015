//! The signs of life that the log cannot show, and which of them count for a wait.

use std::collections::HashMap;

use super::LiveTurn;
use super::branches::{Branch, Owner};
use crate::contract::{HangPoint, Kind};
use crate::os::Activity;
use crate::say;
use crate::session::Awaited;
use crate::util::sentence::Sentence;
use crate::util::shell;
use crate::util::time::Time;

/// What watching an agent's processes has shown.
#[derive(Clone, Debug, Default)]
pub struct Signs {
    /// By the id of each branch's root.
    pub of_branches: HashMap<u32, Writing>,
    /// Of the branches that have ended lately: when each began, and when it last made progress.
    pub of_ended_branches: Vec<(Time, Time)>,
    /// When a command last began whose command line had not been seen before.
    pub new_command_at: Option<Time>,
    /// When any child of the agent's was last seen to have ended.
    pub child_ended_at: Option<Time>,
    /// When a reply was last seen arriving.
    pub reply_at: Option<Time>,
    pub network: Network,
}

/// What one branch has written.
#[derive(Clone, Copy, Debug, Default)]
pub struct Writing {
    /// When it last wrote to a pipe or a terminal. What it wrote there cannot be seen.
    pub to_stream: Option<Time>,
    /// When it last wrote something new to a file.
    pub to_file: Option<Time>,
    pub blind_spot: BlindSpot,
}

/// What a branch may be writing without that being seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BlindSpot {
    #[default]
    None,
    /// Its own output, as it was looked at only once.
    OutputAtFirstLook,
    /// Anything, as it was looked at only once.
    FirstLook,
    /// Much, as this system or this user's rights do not show it.
    System,
}

/// What an agent's connections show besides a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Network {
    /// This system does not show them.
    #[default]
    Hidden,
    /// Data has just come, and it takes a second look to tell how fast.
    FirstLook,
    /// Data trickles in, as keep-alives do.
    KeptAlive,
    Silent,
}

impl Writing {
    pub fn latest(&self) -> Option<Time> {
        self.to_stream.max(self.to_file)
    }
}

impl LiveTurn<'_> {
    /// Moves the last progress of a wait up to its latest sign of life, and notes what is in doubt.
    pub(super) fn count_signs(&self, point: &mut HangPoint) {
        let Some(signs) = &self.live.signs else {
            return;
        };
        let progress = match &self.case.span.awaited {
            Awaited::Repeat(repeat) if repeat.has_pauses => self.in_the_background(signs, point),
            Awaited::Repeat(_) => None,
            _ => {
                let of_reply = signs
                    .reply_at
                    .filter(|at| !self.live.is_shared && Some(*at) > self.turn.stage_began.at);
                self.of_awaited_work(signs, point).max(of_reply)
            }
        };
        if point.clock.quiet_since.is_some() {
            point.clock.quiet_since = point
                .clock
                .quiet_since
                .max(progress)
                .max(self.of_unlogged_children(signs));
        }
    }

    fn of_awaited_work(&self, signs: &Signs, point: &mut HangPoint) -> Option<Time> {
        if matches!(point.kind, Kind::Model | Kind::Compaction) {
            point.clock.wants_a_second_look =
                signs.network == Network::FirstLook && !self.live.is_shared;
            point.clock.doubt = self.doubt_about_the_reply(signs.network);
            return None;
        }
        let task = self.turn.awaited_step().and_then(|step| step.task.as_ref());
        // Then the log has shown what goes down its streams, and that was nothing new.
        let only_repeats_itself =
            point.kind != Kind::Hook && task.is_some_and(|task| task.has_repeated);
        let log_shows_output = self
            .case
            .span
            .call()
            .is_some_and(|wait| wait.polls_a_process());

        let ended = signs
            .of_ended_branches
            .iter()
            .filter(|(began, _)| Some(*began + super::BY_NAME) >= point.since);
        let mut progress = ended.map(|(_, last)| *last).max();
        for branch in self.working_for(point) {
            let Some(writing) = signs.of_branches.get(&branch.root().pid) else {
                continue;
            };
            progress = progress.max(if only_repeats_itself {
                writing.to_file
            } else {
                writing.latest()
            });
            let blind_spot = match writing.blind_spot {
                BlindSpot::OutputAtFirstLook if log_shows_output => BlindSpot::None,
                blind_spot => blind_spot,
            };
            point.clock.wants_a_second_look |= matches!(
                blind_spot,
                BlindSpot::OutputAtFirstLook | BlindSpot::FirstLook
            );
            point.clock.doubt = point
                .clock
                .doubt
                .take()
                .or_else(|| doubt_about(branch, blind_spot));
        }
        if point.kind == Kind::Mcp {
            point.clock.doubt = Some(say!(
                "A server that works in silence looks the same as one that is stuck."
            ));
        }
        if let Some(step) = self.turn.awaited_step() {
            // The log says nothing of the commands that a cell runs, or of anything once it has stopped growing.
            progress = progress.max(self.case.evidence.console_progress);
            progress = progress.max(
                signs
                    .new_command_at
                    .filter(|_| step.subject().is_cell() && !log_shows_output),
            );
        }
        if point
            .command
            .as_deref()
            .is_some_and(shell::awaits_other_work)
        {
            progress = progress.max(self.in_the_background(signs, point));
        }
        progress
    }

    /// The branches whose output is that of a wait.
    fn working_for(&self, point: &HangPoint) -> Vec<&Branch<'_>> {
        let is_shown = |branch: &Branch<'_>| {
            point
                .processes
                .iter()
                .any(|process| process.pid == branch.root().pid)
        };
        let is_for_it = |branch: &&Branch<'_>| match branch.owner {
            Owner::Command | Owner::Unknown
                if point.call_id.is_some() && point.kind != Kind::Hook =>
            {
                branch.began_after(point.since, super::BY_TIME) || is_shown(branch)
            }
            _ => is_shown(branch),
        };
        self.branches.iter().filter(is_for_it).collect()
    }

    /// When a command that was begun before a wait last wrote something new to a file.
    fn in_the_background(&self, signs: &Signs, point: &HangPoint) -> Option<Time> {
        let is_older = |branch: &&Branch<'_>| {
            matches!(branch.owner, Owner::Command | Owner::Unknown)
                && !branch.began_after(point.since, super::BY_TIME)
        };
        self.branches
            .iter()
            .filter(is_older)
            .filter_map(|branch| signs.of_branches.get(&branch.root().pid)?.to_file)
            .max()
    }

    /// The last sign of any sub-agent, where those keep no logs. Any process may be theirs.
    fn of_unlogged_children(&self, signs: &Signs) -> Option<Time> {
        let log = self.case.log;
        if log.path.is_some()
            || !log.session.has_delegated
            || matches!(self.case.span.awaited, Awaited::Repeat(_))
        {
            return None;
        }
        let of_commands = self
            .branches
            .iter()
            .filter(|branch| matches!(branch.owner, Owner::Unrelated | Owner::Unknown));
        let written = of_commands
            .filter_map(|branch| signs.of_branches.get(&branch.root().pid)?.latest())
            .max();
        written
            .max(signs.new_command_at)
            .max(signs.child_ended_at)
            .max(signs.reply_at)
    }

    fn doubt_about_the_reply(&self, network: Network) -> Option<Sentence> {
        Some(match network {
            _ if self.live.is_shared => say!(
                "This process serves other sessions too, so it cannot be told whether a reply is arriving."
            ),
            Network::Hidden => say!("This system does not show whether a reply is arriving."),
            Network::FirstLook | Network::KeptAlive => {
                say!("Its connection is kept alive, so the model may still be thinking.")
            }
            Network::Silent => return None,
        })
    }
}

/// Why a branch that shows no progress may be at work all the same.
fn doubt_about(branch: &Branch<'_>, blind_spot: BlindSpot) -> Option<Sentence> {
    if branch
        .members
        .iter()
        .any(|process| process.activity == Activity::Spinning)
    {
        return Some(say!(
            "A process that computes in silence looks the same as one that spins."
        ));
    }
    match blind_spot {
        BlindSpot::None => None,
        BlindSpot::OutputAtFirstLook | BlindSpot::FirstLook => Some(say!(
            "It was watched only briefly, and may write where the log cannot show it."
        )),
        BlindSpot::System => Some(say!(
            "This system does not show all that a process writes, so it may be at work."
        )),
    }
}
