//! The verdict on a run: before it has a log, once it is over, and when it is looked up later.

use super::point::Tense;
use super::{Advisor, Log};
use crate::contract::{HangPoint, Kind, SessionInfo, Status, TurnError, Verdict};

use crate::util::sentence::Sentence;

/// Why the watching of a live agent came to an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cutoff {
    /// A wait reached its limit.
    WaitLimit,
    /// The whole run reached its limit, whatever it was doing.
    TotalLimit,
    /// The user or the caller ended it.
    Signal,
    /// It exited before it had written a log.
    Vanished,
}

/// The verdict on a run that has begun, of which nothing more is known yet.
pub fn launched(session: SessionInfo) -> Verdict {
    Verdict::new(Status::Running, session)
}

/// The verdict on a run that a signal ended before the agent was launched.
pub fn called_off(session: SessionInfo) -> Verdict {
    Verdict::new(Status::Interrupted, session)
}

/// The verdict on a run that went wrong in a way that no turn shows.
pub fn failed(session: SessionInfo, summary: Sentence) -> Verdict {
    let error = TurnError {
        summary,
        message: None,
        code: None,
        cause: None,
        resets_at: None,
        advice: Vec::new(),
    };
    Verdict {
        error: Some(error),
        ..Verdict::new(Status::Failed, session)
    }
}

/// The verdict on an agent that was alive when `verdict` was made, and has been ended since.
pub fn after_cutoff(mut verdict: Verdict, cutoff: Cutoff, advisor: &Advisor) -> Verdict {
    let only_the_exit_hung = is_slow_exit(&verdict);
    verdict.status = match (verdict.status, cutoff) {
        (Status::Hung | Status::Running, _) if only_the_exit_hung => Status::Completed,
        (Status::Running, Cutoff::WaitLimit) => Status::Hung,
        (Status::Running, Cutoff::Signal) => Status::Interrupted,
        (Status::Running, Cutoff::Vanished) => Status::Unfinished,
        (status, _) => status,
    };
    if let Some(point) = &mut verdict.hang_point {
        point.summarise(advisor.agent, Tense::Past);
        if verdict.status == Status::Hung {
            point.stalled = true;
            point.admit_doubt();
        }
    }
    advisor.after_the_end().advise(&mut verdict);
    verdict
}

/// A verdict on a live session whose processes have yet to show whether a stall is one.
pub fn undecided(mut verdict: Verdict) -> Verdict {
    if verdict.status == Status::Hung {
        verdict.status = Status::Running;
        if let Some(point) = &mut verdict.hang_point {
            point.stalled = false;
            point.advice.clear();
        }
    }
    verdict
}

/// Whether the work is done, and the agent has only to exit.
pub fn is_slow_exit(verdict: &Verdict) -> bool {
    verdict
        .hang_point
        .as_ref()
        .is_some_and(|point| point.kind == Kind::Shutdown)
}

/// A saved run that has no log, as it stands now.
pub fn of_saved(mut saved: Verdict) -> Verdict {
    // A run that was ended while it was at work is running no longer.
    if saved.status == Status::Running {
        saved.status = Status::Interrupted;
    }
    saved
}

/// Adds to the verdict on a dead log what `hangpoint run` saw of it alive, unless the session has
/// gone on since.
pub fn with_saved(verdict: Verdict, log: &Log, saved: Verdict, advisor: &Advisor) -> Verdict {
    if !is_the_last_word(&saved, log) {
        return verdict;
    }
    let mut warnings = saved.warnings.clone();
    let is_new = |own: &&Sentence| {
        saved
            .warnings
            .iter()
            .all(|known| known.as_str() != own.as_str())
    };
    warnings.extend(verdict.warnings.iter().filter(is_new).cloned());

    let was_cut_short = matches!(verdict.status, Status::Unfinished | Status::Interrupted);
    let is_in_startup = |point: &HangPoint| point.kind == Kind::Startup;
    let is_better_informed = match saved.status {
        Status::Failed => true,
        Status::Hung => was_cut_short || saved.hang_point.as_ref().is_some_and(is_in_startup),
        Status::Running | Status::Interrupted => was_cut_short,
        Status::Completed | Status::Unfinished => false,
    };
    if !is_better_informed {
        return Verdict {
            run: saved.run,
            warnings,
            ..verdict
        };
    }
    let Verdict {
        status,
        hang_point,
        error,
        steps,
        run,
        ..
    } = of_saved(saved);
    let mut verdict = Verdict {
        status,
        hang_point,
        error,
        steps,
        run,
        warnings,
        ..verdict
    };
    advisor.add_how_to_resume(&mut verdict);
    verdict
}

/// Whether the session has not gone on since this run.
fn is_the_last_word(saved: &Verdict, log: &Log) -> bool {
    let session = &log.session;
    match saved.run.as_ref().and_then(|run| run.ended_at) {
        Some(end) => {
            let turn = session.turn.as_ref().map(|turn| turn.info);
            session.last_at <= Some(end)
                || turn.is_some_and(|turn| !turn.start_unseen && turn.started.at <= Some(end))
        }
        // It was saved at a stall, by a hangpoint that was then killed. Only polls can have followed.
        None => {
            session.last_at <= saved.session.last_record_at
                || saved
                    .hang_point
                    .as_ref()
                    .is_some_and(|point| point.polls.is_some())
        }
    }
}
