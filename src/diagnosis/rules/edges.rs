//! Waits at a turn's edges: before the model is asked, and after it has answered.

use super::{Case, blame};
use crate::contract::{Cause, Confidence, HangPoint, Kind};
use crate::diagnosis::{Evidence, Log, live};
use crate::model::HookEvent::{SessionStart, Stop, SubagentStart, SubagentStop, UserPromptSubmit};
use crate::model::{Client, Config};
use crate::say;
use crate::session::{Awaited, Horizon, SpanEnd};
use crate::util::sentence::{Private, Sentence};

/// The wait of a log that has a header and no turn of its own.
pub fn before_first_turn(log: &Log, evidence: &Evidence, horizon: Horizon) -> HangPoint {
    let mut point = HangPoint::outside_a_log(Kind::Startup, Confidence::Low, log.session.last_at)
        .because(say!("The log holds no turn."));
    point.rule = "no turn";
    point.offset = Some(0);
    point.line = Some(1);
    if log
        .header()
        .is_some_and(|header| header.client != Client::Headless && !header.source.is_subagent())
    {
        point.clock.quiet_since = None;
        point = point
            .caused_by(Cause::NoPrompt)
            .because(say!("A client may have been opened and given no prompt."));
    } else {
        point
            .evidence
            .extend(slowest_server(evidence.config.as_deref()));
    }
    if horizon.end == SpanEnd::Live {
        point = live::with_configured_wait(point, evidence);
        point.clock.pauses.clone_from(&evidence.pauses);
    }
    point.observe(horizon.at, log.session.limits());
    log.locate(point)
}

pub fn startup(case: &Case<'_>) -> Option<HangPoint> {
    let Awaited::Startup = case.span.awaited else {
        return None;
    };
    let mut point = case.point().at_most(Confidence::Medium).because(say!(
        "The turn had started and had no context yet. {} waits there for MCP servers to start.",
        case.name()
    ));
    if let Some(server) = slowest_server(case.evidence.config.as_deref()) {
        point = point.caused_by(Cause::McpStartup).because(server);
    }
    if has_history(case) && !case.has_ended() {
        let why = say!(
            "A compaction before the turn. To tell, check whether the context was nearly full."
        );
        point = point.or(Kind::Compaction, why);
    }
    Some(point)
}

pub fn prompt_hook(case: &Case<'_>) -> Option<HangPoint> {
    let Awaited::PromptHook = case.span.awaited else {
        return None;
    };
    if case.evidence.agent.writes_prompts_late() {
        let why = say!("A prompt was taken, and this version writes it only with the first reply.");
        let point = case
            .point()
            .settled_as(Kind::Model, Confidence::Medium, why);
        return Some(case.or_any_hook(point, &[UserPromptSubmit], None));
    }
    let hooks = case.hooks(&[SessionStart, UserPromptSubmit, SubagentStart], None);
    let point = case.point().because(say!(
        "The turn had its context and no prompt. Only SessionStart and UserPromptSubmit hooks run between the two."
    ));
    let point = blame(point, hooks.as_deref(), SessionStart);
    let is_explained = hooks
        .iter()
        .flatten()
        .any(|hook| !has_history(case) || hook.event == UserPromptSubmit);
    if is_explained || case.has_ended() {
        return Some(point);
    }
    let why = say!(
        "The model, in a turn that {} began itself and so has no prompt. To tell, check for an active goal.",
        case.name()
    );
    Some(point.or(Kind::Model, why))
}

pub fn stop_hook(case: &Case<'_>) -> Option<HangPoint> {
    let Awaited::StopHook { has_second_count } = case.span.awaited else {
        return None;
    };
    let hooks = case.hooks(&[Stop, SubagentStop], None);
    let point = case.point().because(say!(
        "The answer was given and the turn had not ended. Stop hooks run between the two."
    ));
    let mut point = blame(point, hooks.as_deref(), Stop);
    if hooks.is_none_or(|hooks| hooks.is_empty()) {
        let why = say!(
            "{}'s own wrapping up, or it was stopped just then. To tell, check whether its caller got the answer.",
            case.name()
        );
        point = point.or(Kind::Shutdown, why);
    }
    if has_second_count {
        let why = say!(
            "A compaction, as another request followed the answer. To tell, check whether the context was nearly full."
        );
        point = point.or(Kind::Compaction, why);
    }
    Some(point)
}

/// Whether the session had turns before this one.
fn has_history(case: &Case<'_>) -> bool {
    case.span.turn.number > 1 || case.span.turn.start_unseen || case.log.from > 0
}

/// Names the configured MCP server that may take longest to start.
fn slowest_server(config: Option<&Config>) -> Option<Sentence> {
    let server = config?
        .servers
        .iter()
        .max_by_key(|server| (server.is_required, server.startup_timeout))?;
    Some(match server.startup_timeout {
        Some(limit) => say!(
            "The MCP server {} may take {} to start.",
            Private(&server.name),
            limit
        ),
        None => say!("The MCP server {} is configured.", Private(&server.name)),
    })
}
