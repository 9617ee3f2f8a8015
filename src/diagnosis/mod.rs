//! Every judgement on a session: a pure function of its log, the evidence and the clock.
//!
//! The fold has charged each wait to one thing. The [`rules`] say how sure that is and what else
//! fits, `live` holds it against the processes, and `advice` chooses what to try.

mod advice;
mod agent;
mod changes;
mod clock;
mod culprits;
mod earlier;
mod evidence;
mod failure;
mod launched;
mod live;
mod needs;
pub mod outcome;
pub mod overcome;
mod point;
mod reworded;
mod rules;
mod standing;
mod steps;
mod unlogged;
mod warnings;

pub use advice::{Advisor, Remedy, Situation};
pub use agent::AgentKnowledge;
pub use changes::{ComparedSettings, compare};
pub use clock::{deadline, stalls_at, timed_as};
pub use culprits::culprits;
pub use evidence::{EarlierFile, Evidence, Live, Log, UnreadableChild, Writer, with_room};
pub use failure::of_last_turn as failure_of_last_turn;
pub use launched::{Headway, Launched};
pub use live::{BlindSpot, Network, Signs, Writing};
pub use needs::{Needs, WriterSearch, needs_children};
pub use reworded::reworded;
pub use steps::{describe_step, last_steps};
pub use unlogged::{Startup, diagnose_unlogged, idle_client, without_any_log};

use crate::contract::{Coverage, SessionInfo, Status, Verdict};

/// The verdict on a session.
pub fn diagnose(log: &Log, evidence: &Evidence) -> Verdict {
    let advisor = Advisor::new(Some(log), evidence);
    let session = session_info(log, evidence.agent);
    let standing = standing::of(log, evidence);
    let mut verdict = Verdict::new(standing.status, session);
    verdict.error = standing.error;
    verdict.hang_point = standing.hang_point;
    verdict.earlier = earlier::hangs(log, evidence);
    verdict.unanswered_calls = log
        .session
        .unanswered()
        .into_iter()
        .map(|step| steps::unanswered(step, log))
        .collect();
    verdict.warnings = warnings::of(log, &verdict, evidence, &advisor);
    verdict.read = Some(Coverage {
        bytes: log.end() - log.from,
        total_bytes: log.end(),
    });

    if verdict.status != Status::Completed {
        let waiting = verdict
            .hang_point
            .as_ref()
            .and_then(|point| point.session_id.as_deref());
        let member = log
            .family()
            .find(|member| waiting.is_some() && member.session.id() == waiting);
        verdict.steps = last_steps(member.unwrap_or(log));
    }
    advisor.advise(&mut verdict);
    verdict
}

/// Which session a log is of, with its latest settings.
pub fn session_info(log: &Log, agent: &dyn AgentKnowledge) -> SessionInfo {
    let header = log.header();
    let compared = ComparedSettings::of(log);
    SessionInfo {
        id: log.session.id().map(str::to_owned),
        path: log
            .path
            .as_ref()
            .map(|path| path.to_string_lossy().into_owned()),
        title: log.session.title.clone(),
        agent: agent.id(),
        codex_version: None,
        claude_version: None,
        originator: header.and_then(|header| header.originator.clone()),
        cwd: log.cwd().map(str::to_owned),
        model: compared.model,
        sandbox: compared.sandbox,
        approval_policy: compared.approval_policy,
        started_at: header.and_then(|header| header.started_at),
        last_record_at: log.session.last_at,
    }
    .with_version(compared.version)
}
