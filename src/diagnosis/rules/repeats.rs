//! A turn that does the same again and again: a loop or, with pauses, a wait for something.

use super::Case;
use crate::contract::{Cause, Confidence, HangPoint, Kind};
use crate::diagnosis::Log;
use crate::model::{Hook, HookEvent};
use crate::say;
use crate::session::{Awaited, Repeated, Went};
use crate::util::sentence::Count;

pub fn repeat(case: &Case<'_>) -> Option<HangPoint> {
    let Awaited::Repeat(repeat) = &case.span.awaited else {
        return None;
    };
    let times = Count(repeat.tries, "time");
    let mut point = case.point();
    match &repeat.what {
        Repeated::Call {
            call,
            first_id,
            last_line,
            went,
        } => {
            let only = call
                .invocations
                .first()
                .filter(|_| call.invocations.len() == 1);
            point = point.on(call, only).caused_by(Cause::RepeatedCall);
            point.call_id = (!first_id.is_empty()).then(|| first_id.clone());
            point.last_output.clone_from(last_line);
            point = match went {
                Went::Wrong => point.because(say!("The same step failed in the same way {}, with nothing new between.", times)),
                Went::SeeminglyWrong => point.at_most(Confidence::Medium).because(say!(
                    "The same step got the same result {}, with nothing new between. Only its text says that it failed.",
                    times
                )),
                // A call may have an effect that its result does not show.
                Went::Well => point
                    .at_most(Confidence::Medium)
                    .because(say!("The same step got the same result {}, with nothing new between.", times)),
            };
        }
        Repeated::HookPrompt => {
            point.hook = Some(
                match case
                    .hooks(&[HookEvent::Stop, HookEvent::SubagentStop], None)
                    .as_deref()
                {
                    Some([only]) => (*only).clone(),
                    _ => Hook::unknown(HookEvent::Stop),
                },
            );
            point = point.because(say!(
                "A Stop hook sent the answer back {} with the same message.",
                times
            ));
        }
        Repeated::Compaction => {
            let why = say!(
                "The context was compacted {}, and the steps between only did again what was done before.",
                times
            );
            point = point.caused_by(Cause::RepeatedCompaction).because(why);
        }
        Repeated::Turn => {
            let why = say!(
                "{} started by themselves, as under a goal, and did nothing new.",
                Count(repeat.tries, "turn")
            );
            point = point
                .at_most(Confidence::Medium)
                .caused_by(Cause::RepeatedTurn)
                .because(why);
        }
    }
    let children = case.log.children.iter().flat_map(Log::family);
    let last_of_children = children.filter_map(|child| child.session.last_at).max();
    if last_of_children > repeat.first.at {
        point.kind = Kind::Subagent;
        point.clock.quiet_since = last_of_children;
        let why = say!("A sub-agent was at work meanwhile, so the model is waiting for that.");
        return Some(point.at_most(Confidence::Medium).because(why));
    }
    if point.kind == Kind::Loop {
        return Some(point);
    }

    point.polls = Some(repeat.tries);
    if let Some(step) = case.turn.and_then(|turn| turn.batch.front()) {
        point = point.declares(step.sent.at, step.call.declared());
    }
    let why = say!("The model pauses between the tries, so it is waiting for something outside.");
    Some(point.at_most(Confidence::Medium).because(why))
}
