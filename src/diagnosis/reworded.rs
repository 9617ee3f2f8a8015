//! Wording a verdict anew that was read back from JSON.
//!
//! Nobody can tell what in such a verdict's sentences is private. So they are dropped, and new ones
//! are made from its enums and numbers.

use super::AgentKnowledge;
use super::point::Tense;
use crate::contract::{EndedBy, HangPoint, Verdict};
use crate::model::FailureKind;
use crate::say;
use crate::util::sentence::{Count, Sentence};

/// The verdict with only sentences that have a shareable form.
pub fn reworded(mut verdict: Verdict, agent: &dyn AgentKnowledge) -> Verdict {
    for point in verdict.hang_point.iter_mut().chain(&mut verdict.earlier) {
        reword_point(point, agent);
    }
    let ended_by = verdict.run.as_ref().and_then(|run| run.ended_by);
    if let Some(error) = &mut verdict.error {
        error.summary = error_summary(error.cause, ended_by);
        error.advice.clear();
    }
    let dropped = match verdict.warnings.len() {
        0 => say!("its evidence"),
        count => say!("its evidence and {}", Count(count as u64, "warning")),
    };
    verdict.warnings = vec![say!(
        "This was made from a result file alone. The words of {} are left out, since they may \
         hold names. A report made where the run took place has them.",
        dropped
    )];
    verdict
}

fn reword_point(point: &mut HangPoint, agent: &dyn AgentKnowledge) {
    point.summarise(agent, Tense::Past);
    point.advice.clear();
    point.evidence.clear();
    if let Some(cause) = point.cause {
        point
            .evidence
            .push(say!("The cause is `{}`.", <&str>::from(cause)));
    }
    if point.stalled {
        point.evidence.push(say!("The wait had stalled."));
    }
    if let Some(polls) = point.polls {
        point
            .evidence
            .push(say!("The model had made {}.", Count(polls, "poll")));
    }
    for other in &mut point.alternatives {
        other.why = say!("A wait of the kind `{}`.", other.kind.name());
    }
}

fn error_summary(cause: Option<FailureKind>, ended_by: Option<EndedBy>) -> Sentence {
    match (cause, ended_by) {
        (Some(FailureKind::UsageLimit), _) => say!("A usage limit was reached"),
        (Some(FailureKind::EmptyBalance), _) => {
            say!("The credit balance is empty, or a spending limit was reached")
        }
        (Some(FailureKind::Passing), _) => say!("The turn ended with an error of a passing kind"),
        (Some(FailureKind::Login), _) => say!("The provider did not accept the login"),
        (Some(FailureKind::BadRequest), _) => say!("The provider refused the request"),
        (None, None | Some(EndedBy::Exit | EndedBy::ExitTimeout)) => {
            say!("The turn ended with an error, or with no answer")
        }
        (None, Some(_)) => say!("hangpoint refused or ended the run"),
    }
}
