//! How a run ended, in a report's words.
//!
//! A log shows hangpoint's interrupt as it shows a user's, so the report has to say who sent it.

use schemars::JsonSchema;
use serde::Serialize;

use super::Shared;
use crate::contract::{AgentId, EndedBy, Run};
use crate::say;
use crate::util::sentence::Sentence;
use crate::util::time::Time;

/// The end of one `hangpoint run`, or of one of its attempts.
#[derive(Debug, Serialize, JsonSchema)]
pub struct RunEnding {
    pub ended_by: Option<EndedBy>,
    pub ended_at: Option<Time>,
    /// What ended the run, and what hangpoint did to the agent.
    pub summary: Shared,
}

impl RunEnding {
    /// The end of each attempt that another followed, and then that of the run.
    pub fn all_of(run: &Run, agent: AgentId) -> Vec<Self> {
        let followed = run.attempts.iter().take_while(|attempt| {
            attempt.ended_by.is_some()
                && run
                    .attempts
                    .last()
                    .is_some_and(|last| last.started_at > attempt.started_at)
        });
        let mut endings: Vec<_> = followed
            .map(|attempt| Self {
                ended_by: attempt.ended_by,
                ended_at: attempt.ended_at,
                summary: Shared::of(&say!(
                    "{} Another attempt followed.",
                    summary(run, agent, attempt.ended_by, attempt.exit_code)
                )),
            })
            .collect();
        endings.push(Self {
            ended_by: run.ended_by,
            ended_at: run.ended_at,
            summary: Shared::of(&summary(run, agent, run.ended_by, run.exit_code)),
        });
        endings
    }
}

/// The sentence for an end, with the agent's name in it.
fn summary(
    run: &Run,
    agent: AgentId,
    ended_by: Option<EndedBy>,
    exit_code: Option<i32>,
) -> Sentence {
    let named = words_for(run, ended_by, exit_code)
        .as_str()
        .replace("<agent>", agent.name());
    Sentence::from_forms(named.clone(), named)
}

fn words_for(run: &Run, ended_by: Option<EndedBy>, exit_code: Option<i32>) -> Sentence {
    const INTERRUPTED: &str = "hangpoint sent <agent> the interrupt and then ended its processes. \
        An aborted turn at this time in the log comes from that, and not from a user's Esc.";
    const KILLED: &str = "hangpoint ended <agent>'s processes, with no interrupt.";
    const ENDED_AFTER_THE_TURN: &str = "The turn was over and <agent> did not exit, so \
        hangpoint sent it the interrupt and then ended its processes.";

    let Some(ended_by) = ended_by else {
        return say!(
            "No end of the run is recorded: it was still going on, or hangpoint was killed."
        );
    };
    let (reason, action) = match ended_by {
        EndedBy::Exit => {
            return match exit_code {
                Some(code) => say!("<agent> exited by itself, with code {}.", code),
                None => say!("<agent> exited by itself."),
            };
        }
        EndedBy::NotLaunched => return say!("<agent> was missing, or the run was refused."),
        EndedBy::Timeout => (
            "The limit on the whole run (`--timeout`) fired.",
            INTERRUPTED,
        ),
        EndedBy::CommandTimeout => (
            "The limit on a quiet command (`--command-timeout`) fired.",
            INTERRUPTED,
        ),
        EndedBy::IdleTimeout => (
            "The limit on a wait with no progress (`--idle-timeout`) fired.",
            INTERRUPTED,
        ),
        EndedBy::StartupTimeout => (
            "The limit on the start-up (`--startup-timeout`) fired.",
            INTERRUPTED,
        ),
        EndedBy::ExitTimeout => (
            "The limit on the exit (`--exit-timeout`) fired.",
            ENDED_AFTER_THE_TURN,
        ),
        EndedBy::Signal => ("hangpoint got Ctrl-C, SIGTERM or a hang-up.", INTERRUPTED),
        EndedBy::Killed => (
            "hangpoint was killed outright, and its second process took over.",
            INTERRUPTED,
        ),
        EndedBy::Policy => ("The policy in force was not the role's.", KILLED),
        EndedBy::Version => (
            "<agent>'s version or flags were not the expected ones.",
            KILLED,
        ),
        EndedBy::LateInput => ("Input came after <agent> had started without it.", KILLED),
    };
    // A run has its arguments from the moment of the launch.
    if run.arguments.is_empty() {
        say!("{} <agent> had not been launched yet.", reason)
    } else {
        say!("{} {}", reason, action)
    }
}
