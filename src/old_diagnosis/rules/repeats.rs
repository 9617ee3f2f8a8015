//! A turn that gets nowhere without waiting for anything.

use super::Case;
use crate::codex::config::HookEvent;
use crate::old_diagnosis::{Confidence, HangPoint, Kind};
use crate::old_session::Repeated;
use crate::say;
use crate::util::sentence::Count;

pub fn looping(case: &Case<'_>) -> Option<HangPoint> {
    let repeat = case.turn.looping()?;
    let open = case.turn.batch.front().map(|step| &step.call);
    let has_moved_on = open.is_some_and(|open| match &repeat.what {
        _ if case.turn.retries_its_loop() => false,
        Repeated::Compaction => false,
        _ => !open.only_reads(),
    });
    // A loop that has come to a standstill is no longer what holds the turn up.
    if has_moved_on
        || case.stage_has_stalled(if open.is_some() {
            Kind::Command
        } else {
            Kind::Model
        })
    {
        return None;
    }
    let (point, times) = (
        HangPoint::new(Kind::Loop, Confidence::High, repeat.first),
        Count(repeat.tries, "time"),
    );
    Some(match &repeat.what {
        Repeated::Failure {
            call,
            result,
            proven,
        } => {
            let invocation = call
                .plan()
                .invocations
                .first()
                .filter(|_| call.plan().invocations.len() == 1);
            let point = HangPoint {
                last_output: Some(result.clone()).filter(|text| !text.is_empty()),
                ..point
            };
            let hidden = (!proven).then(|| {
                say!("The cells print no exit code, so only the text says that it failed.")
            });
            point
                .on(call, invocation)
                .because(say!(
                    "The same step failed in the same way {}, with no change between the tries.",
                    times
                ))
                .at_most(if *proven {
                    Confidence::High
                } else {
                    Confidence::Medium
                })
                .because_if(hidden)
        }
        Repeated::HookPrompt => {
            let hooks = case
                .hooks(&[HookEvent::Stop, HookEvent::SubagentStop], &[])
                .unwrap_or_default();
            let hook = hooks
                .first()
                .filter(|_| hooks.len() == 1)
                .map(|hook| (*hook).clone());
            HangPoint {
                hook: hook.or(Some(crate::codex::config::Hook::unknown(HookEvent::Stop))),
                ..point
            }
            .because(say!(
                "A Stop hook sent the answer back {} with the same message.",
                times
            ))
        }
        Repeated::Compaction => point.because(say!(
            "The context was compacted {}, with the same calls each time between.",
            times
        )),
    })
}
