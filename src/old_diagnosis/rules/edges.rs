//! Waits at a turn's edges: before the model is asked, and after it has answered.

use super::{Case, View, describe};
use crate::codex::config::HookEvent::{
    SessionStart, Stop, SubagentStart, SubagentStop, UserPromptSubmit,
};
use crate::codex::config::{Config, Hook, HookEvent};
use crate::old_diagnosis::{Cause, Confidence, Evidence, HangPoint, Kind, Log};
use crate::old_session::{Arrival, Era, PastEnd, Stage};
use crate::rollout::{Mark, Phase, Source};
use crate::say;
use crate::util::sentence::{Private, Sentence};

/// The log has a header and no turn of its own.
pub fn before_first_turn(log: &Log, evidence: &Evidence) -> HangPoint {
    let mark = Mark {
        at: log.session.last_at,
        offset: 0,
        line: Some(1),
    };
    let mut point = HangPoint::new(Kind::Startup, Confidence::Low, mark)
        .because(say!("The log holds no turn."));
    if log
        .header()
        .is_some_and(|header| header.source == Source::Client)
    {
        point.clock.quiet_since = None;
        return log.locate(
            point
                .caused_by(Cause::NoPrompt)
                .because(say!("A client may have been opened and given no prompt.")),
        );
    }
    log.locate(point.because_if(slow_server(evidence.config.as_deref())))
}

/// A wait that is over needs no guess where the record that ended it shows what it was for.
pub fn told_by_its_end(case: &Case<'_>) -> Option<HangPoint> {
    let View::Over(PastEnd::Ended { by, .. }) = case.view else {
        return None;
    };
    let point =
        |kind, why| HangPoint::new(kind, Confidence::High, case.turn.stage_began).because(why);
    match (by, case.turn.stage) {
        (Arrival::Compaction, _) => Some(point(
            Kind::Compaction,
            say!("The wait ended with a compaction."),
        )),
        (Arrival::Reply, Stage::Admitting | Stage::Said { .. }) => Some(point(
            Kind::Model,
            say!("The wait ended with the model's reply."),
        )),
        (_, Stage::Preparing) if case.turn.did_chore => {
            let mut point = point(
                Kind::Command,
                say!("The user ran a command of their own, and it ended."),
            );
            point.clock.quiet_since = None;
            Some(point)
        }
        _ => None,
    }
}

pub fn before_the_prompt(case: &Case<'_>) -> Option<HangPoint> {
    let turn = case.turn;
    let point = |kind| HangPoint::new(kind, Confidence::High, turn.stage_began);
    let has_history = turn.number > 1 || case.log.from > 0 || turn.start_unseen;
    match turn.stage {
        _ if turn.era != Era::Marked => None,
        Stage::Preparing if turn.usages > 0 => Some(
            point(Kind::Compaction)
                .because(say!(
                    "The turn made a request before it had its context, as a compaction does."
                ))
                .at_most(Confidence::Medium),
        ),
        Stage::Preparing => {
            let server = slow_server(case.evidence.config.as_deref());
            let point = point(Kind::Startup).because(say!(
                "The turn started and never got its context. Codex waits there for MCP servers to start."
            ));
            let point = if server.is_some() {
                point.caused_by(Cause::McpStartup).because_if(server)
            } else {
                point
            };
            let compaction = has_history
                .then(|| say!("A compaction before the turn. To tell, check whether the context was nearly full."));
            Some(
                point
                    .at_most(Confidence::Medium)
                    .or_if(Kind::Compaction, compaction),
            )
        }
        Stage::Admitting => {
            let hooks = case.hooks(&[SessionStart, UserPromptSubmit, SubagentStart], &[]);
            let point = point(Kind::Hook).because(say!(
                "The turn has its context and no prompt. \
                 Only SessionStart and UserPromptSubmit hooks run between the two."
            ));
            let unprompted = say!(
                "The model, in a turn that Codex began itself and so has no prompt. To tell, check for an active goal."
            );
            let is_explained = |hook: &&Hook| !has_history || hook.event == UserPromptSubmit;
            let may_be_unprompted = !hooks.iter().flatten().any(is_explained);
            Some(
                blame(point, hooks.as_deref(), SessionStart)
                    .or_if(Kind::Model, may_be_unprompted.then_some(unprompted)),
            )
        }
        _ => None,
    }
}

pub fn after_the_answer(case: &Case<'_>) -> Option<HangPoint> {
    let turn = case.turn;
    let is_answer = matches!(
        turn.stage,
        Stage::Said {
            phase: None | Some(Phase::FinalAnswer),
            ..
        }
    );
    if !is_answer || turn.era != Era::Marked || !turn.stream_ended && turn.usages == 0 {
        return None;
    }
    let hooks = case.hooks(&[Stop, SubagentStop], &[]);
    let point = HangPoint::new(Kind::Hook, Confidence::High, turn.stage_began).because(say!(
        "The answer was given and the turn never ended. Stop hooks run between the two."
    ));
    let stopped = say!(
        "Codex's own wrapping up, or it was stopped just then. To tell, check whether its caller got the answer."
    );
    let compaction = (turn.usages > 1).then(|| {
        say!(
            "A compaction, as another request followed the answer. To tell, check whether the context was nearly full."
        )
    });
    let point = blame(point, hooks.as_deref(), Stop).or_if(
        Kind::Shutdown,
        hooks
            .is_none_or(|hooks| hooks.is_empty())
            .then_some(stopped),
    );
    Some(point.or_if(Kind::Compaction, compaction))
}

/// Holds a hook, which the records point to, against the hooks that are configured.
pub fn blame(mut point: HangPoint, configured: Option<&[&Hook]>, event: HookEvent) -> HangPoint {
    match configured {
        None => point.at_most(Confidence::Medium),
        Some([]) => point.at_most(Confidence::Low).because(say!(
            "But this home has no trusted {} hook now.",
            <&str>::from(event)
        )),
        Some(hooks) => {
            point.hook = (hooks.len() == 1).then(|| hooks[0].clone());
            hooks.iter().take(3).fold(point, |point, hook| {
                point.because(say!("In the configuration, {}.", describe(hook)))
            })
        }
    }
}

/// Names the configured MCP server that may take longest to start.
fn slow_server(config: Option<&Config>) -> Option<Sentence> {
    let server = config?
        .servers
        .iter()
        .max_by_key(|server| (server.required, server.startup_timeout))?;
    Some(match server.startup_timeout {
        Some(limit) => say!(
            "The MCP server {} may take {} to start.",
            Private(&server.name),
            limit
        ),
        None => say!("The MCP server {} is configured.", Private(&server.name)),
    })
}
