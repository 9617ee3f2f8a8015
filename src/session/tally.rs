//! Counts over a whole turn, for what no single wait shows.

use std::time::Duration;

use crate::model::{Call, Invocation, Outcome, Output};
use crate::util::shell;

/// A command that only looks at something is slow from this time on.
const SLOW: Duration = Duration::from_secs(15);
/// A poll that waits less than this is a short one.
const SHORT_POLL: Duration = Duration::from_secs(10);

/// How a turn's commands and polls went.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// How many calls a policy forbade.
    pub refused: u64,
    /// How many commands were started.
    pub commands: u64,
    /// How many of them ended by themselves.
    pub ended: u64,
    /// How many of them a timeout or the model had to end, although they were not meant to go on.
    pub terminated: u64,
    /// How many of them ended within 15 s, in the sandbox if there is one.
    pub quick: u64,
    /// How many only looked at something and took longer, and the time of the fastest of those.
    pub slow_looks: u64,
    pub fastest_slow_look: Option<Duration>,
    /// Whether one of those had no reason of its own to take long, as a search has.
    pub has_slow_trifle: bool,
    pub short_polls: u64,
    /// The tokens of the requests that only polled.
    pub polling_tokens: u64,
}

/// How long a piece of work took.
#[derive(Clone, Copy, Debug)]
pub struct Took {
    /// From its call to its end.
    pub elapsed: Duration,
    /// Without the time that it was queued behind other calls, or awaited an approval.
    pub own: Duration,
}

impl Tally {
    /// Takes in the first answer to a call.
    pub(super) fn note_answer(&mut self, call: &Call, outcome: &Outcome) {
        if *outcome == Outcome::Refused {
            self.refused += 1;
        } else if call.runs_a_command() {
            self.commands += 1;
        }
    }

    /// Takes in the answer with which a call's work has ended.
    pub(super) fn note_end(&mut self, call: &Call, output: &Output<'_>, took: Took) {
        if !call.runs_a_command() || output.outcome == Outcome::Refused {
            return;
        }
        if output.was_terminated && !was_meant_to_go_on(call, output) {
            self.terminated += 1;
            return;
        }
        self.ended += 1;
        if took.elapsed < SLOW {
            self.quick += u64::from(!call.is_escalated());
        } else if took.own >= SLOW && call.only_reads() {
            self.slow_looks += 1;
            self.has_slow_trifle |= is_trivial(call);
            self.fastest_slow_look = Some(
                self.fastest_slow_look
                    .map_or(took.own, |known| known.min(took.own)),
            );
        }
    }

    /// Takes in a poll that was answered after `elapsed`.
    pub(super) fn note_poll(&mut self, elapsed: Duration) {
        if elapsed < SHORT_POLL {
            self.short_polls += 1;
        }
    }
}

fn is_trivial(call: &Call) -> bool {
    call.invocations
        .iter()
        .filter_map(Invocation::command)
        .all(shell::is_trivial)
}

/// Whether a command that was terminated had set itself a limit, or was at work and said so.
fn was_meant_to_go_on(call: &Call, output: &Output<'_>) -> bool {
    let is_its_own = |line: &str| {
        line.contains(char::is_alphanumeric) && line.trim() != "^C" && !line.contains("timed out")
    };
    call.command().and_then(shell::timeout).is_some()
        || (!is_trivial(call) && output.printed.text().lines().any(is_its_own))
}
