//! The hangs that come before any log: an open stdin, or an MCP server's start.

use super::point::Tense;
use super::{Advisor, Evidence, live};
use crate::contract::{
    Cause, Confidence, HangPoint, Kind, ProcessInfo, SessionInfo, Status, Verdict,
};
use crate::os::Activity;
use crate::say;
use crate::session::StallLimits;
use crate::util::time::Time;

/// How far a launch without a log has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Startup {
    /// `hangpoint run` is still reading the input that it will pass on.
    ReadingInput,
    /// No turn has begun.
    Starting,
}

/// The verdict on a live agent that has written no turn since it was launched at `since`.
pub fn diagnose_unlogged(
    session: SessionInfo,
    startup: Startup,
    since: Time,
    limits: StallLimits,
    evidence: &Evidence,
) -> Verdict {
    let point = HangPoint::outside_a_log(Kind::Startup, Confidence::High, Some(since));
    let mut point = match startup {
        Startup::ReadingInput => point.caused_by(Cause::OpenStdin).because(say!(
            "Standard input was never closed, so the prompt is not complete."
        )),
        Startup::Starting => starting(point, evidence),
    };
    if let Some(live) = evidence.live() {
        point
            .processes
            .insert(0, ProcessInfo::of(&live.agent, evidence.now));
    }
    point.rule = "no log";
    point.session_id.clone_from(&session.id);
    point.observe_live(evidence, limits);
    point.summarise(evidence.agent, Tense::Present);
    let status = if point.stalled {
        Status::Hung
    } else {
        Status::Running
    };
    let mut verdict = Verdict::new(status, session);
    verdict.hang_point = Some(point);
    Advisor::new(None, evidence).advise(&mut verdict);
    verdict
}

/// The wait of an agent that has not begun a turn.
fn starting(point: HangPoint, evidence: &Evidence) -> HangPoint {
    let name = evidence.agent.name();
    if evidence
        .live()
        .is_some_and(|live| live.agent.activity == Activity::ReadingStdin)
    {
        let why = say!(
            "{} is reading its standard input, and starts only when that is closed.",
            name
        );
        return point.caused_by(Cause::OpenStdin).because(why);
    }
    let point = point
        .at_most(Confidence::Medium)
        .because(say!("{} has not begun a turn.", name));
    let point = live::with_configured_wait(live::with_servers_of(point, evidence), evidence);
    if point.cause.is_some() || point.kind == Kind::Hook || evidence.console.is_some() {
        return live::by_console(point, evidence);
    }
    let why = say!(
        "A standard input that is never closed. To tell, start {} with its input from the null device.",
        name
    );
    point.or(Kind::Startup, why)
}

/// The verdict on a live agent that was told to keep no log, and whose console is another's.
pub fn without_any_log(session: SessionInfo) -> Verdict {
    let mut verdict = Verdict::new(Status::Running, session);
    verdict
        .warnings
        .push(say!("It keeps no log, so what it waits for is unknown."));
    verdict
}

/// The verdict on a client that has been opened, and has had no prompt and so has no log.
pub fn idle_client(session: SessionInfo, evidence: &Evidence) -> Verdict {
    let mut point = HangPoint::outside_a_log(Kind::Startup, Confidence::High, session.started_at)
        .caused_by(Cause::NoPrompt);
    point.summarise(evidence.agent, Tense::Present);
    Verdict {
        hang_point: Some(point),
        ..Verdict::new(Status::Running, session)
    }
}
