//! The loop over the attempts of a run.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Leftovers;
use super::attempt::{Attempt, Banner, Launch, attempt};
use super::history::EarlierSession;
use super::plan::Plan;
use super::relay::Relay;
use super::retry::{Decision, Ending, Retries};
use super::run::Runner;
use super::streams::Sink;
use super::watchdog::Watchdog;
use crate::contract::EndedBy;
use crate::diagnosis::{Headway, outcome};
use crate::inspect::SleepWatch;
use crate::model::Role;
use crate::os;
use crate::state::State;
use crate::util::time::Time;

/// A wait goes by the wall clock and in steps, since a timer stands still while the machine sleeps.
const TICK: Duration = Duration::from_secs(1);

/// What one attempt is launched with.
pub struct Next {
    pub plan: Plan,
    pub prompt: Vec<u8>,
    /// The session that it goes on with as it was.
    pub continued: Option<EarlierSession>,
}

impl Runner<'_> {
    /// Makes attempts until one is the last, and returns that. It fails if the first cannot be launched.
    pub(super) fn make_attempts(&mut self, next: &mut Next) -> Result<Attempt> {
        let mut retries = Retries::new(self.request.retries);
        let is_relayed = retries.are_left() || next.plan.command_line.wishes().is_translated;
        let relay =
            is_relayed.then(|| Relay::new(self.stdout.clone(), next.plan.command_line.splicer()));
        self.end_leftovers()?;
        let mut last = self.launch(next, relay.as_ref(), &retries)?;
        while self.awaits_another(&mut last, &next.plan, &mut retries) {
            if let Err(error) = self.prepare(next, &last) {
                self.call_off(&mut last, &error);
                break;
            }
            self.recorder.leave_behind(&last);
            if let Some(relay) = &relay {
                relay.begin_next();
            }
            match self.launch(next, relay.as_ref(), &retries) {
                Ok(attempt) => last = attempt,
                Err(error) => {
                    self.call_off(&mut last, &error);
                    break;
                }
            }
        }
        if let Some(relay) = relay {
            relay.release();
        }
        Ok(last)
    }

    /// Ends what a dead session's last call has left running, as the model may run that again.
    fn end_leftovers(&mut self) -> Result<()> {
        let Some(dead) = self
            .request
            .resumption
            .as_ref()
            .filter(|dead| !dead.leftovers.is_empty())
        else {
            return Ok(());
        };
        let survivors = os::end_branch(&dead.leftovers);
        ensure!(
            survivors.is_empty(),
            "process {}, which the session left running, could not be ended",
            survivors[0].pid
        );
        self.recorder.ended_leftovers(&dead.leftovers);
        Ok(())
    }

    fn launch(&mut self, next: &Next, relay: Option<&Relay>, retries: &Retries) -> Result<Attempt> {
        let request = self.request;
        self.recorder.begin_attempt(&next.plan.words.arguments);
        self.recorder
            .begin(self.session_of(next.continued.as_ref()))?;
        let stdout: Arc<dyn Sink> = match relay {
            Some(relay) => Arc::new(relay.clone()),
            None => Arc::new(self.stdout.clone()),
        };
        let launch = Launch {
            agent: request.agent,
            plan: &next.plan,
            prompt: &next.prompt,
            role: request.role,
            home: &request.home,
            banner: if next.plan.command_line.wishes().is_ephemeral
                || request.agent.pins(request.role).is_announced_truly
            {
                Banner::Heeded
            } else {
                Banner::Ignored
            },
            run_began: self.began,
            limits: request.limits(),
            stall_limits: request.stall_limits,
            leftovers: match request.leftovers {
                Leftovers::Keep if retries.are_left() => Leftovers::KeepAfterSuccess,
                leftovers => leftovers,
            },
            stdout: Some(stdout),
            stderr: Some(Arc::new(self.recorder.stderr.clone())),
        };
        let attempt = attempt(self.guard, &launch, self)?;
        self.recorder.end_attempt(&attempt);
        Ok(attempt)
    }

    /// Decides on another attempt, and waits until that is due. Returns whether there is to be one.
    fn awaits_another(&mut self, last: &mut Attempt, plan: &Plan, retries: &mut Retries) -> bool {
        // A review has to begin anew, which is harmless only if it cannot write.
        let is_lost = plan.command_line.wishes().is_review
            && self.request.role != Role::Reviewer
            && last.headway != Headway::None;
        let ending = Ending {
            by: last.ended_by,
            exit_code: last.exit_code,
            verdict: &last.verdict,
            headway: if is_lost {
                Headway::Unlogged
            } else {
                last.headway
            },
            calls: &last.calls,
            has_survivors: !last.survivors.is_empty(),
        };
        let decision = retries.decide(&ending, Time::now(), self.deadline());
        // A stop may have come during the grace period.
        if (decision != Decision::Over || last.ended_by.is_a_limit()) && self.is_stopped(last) {
            return false;
        }
        let at = match decision {
            Decision::Over => return false,
            Decision::GiveUp(why) => {
                self.recorder.give_up(why);
                return false;
            }
            Decision::RetryAt(at) => at,
        };
        // Until the run is over, `hangpoint resume` must not take the session for dead.
        let session = last.verdict.session.id.as_deref();
        self.claims
            .extend(session.and_then(|id| State::of_user().claim(id)));
        self.recorder.await_attempt(last, at);
        while Time::now() < at {
            self.guard.wait(at.since(Time::now()).min(TICK));
            if self.is_stopped(last) {
                return false;
            }
        }
        if self
            .deadline()
            .is_some_and(|deadline| Time::now() >= deadline)
        {
            last.ended_by = EndedBy::Timeout;
            return false;
        }
        true
    }

    /// Whether the run was told to stop. If so, that is what has ended `last`.
    fn is_stopped(&self, last: &mut Attempt) -> bool {
        let stop = self.guard.stop();
        last.ended_by = stop.map_or(last.ended_by, EndedBy::from);
        stop.is_some()
    }

    /// When the whole run is out of time.
    fn deadline(&self) -> Option<Time> {
        let watchdog = Watchdog {
            limits: self.request.limits(),
            run_began: self.began,
            launched: self.began,
        };
        let mut sleep_watch = SleepWatch::new(Time::now());
        sleep_watch.tick(Time::now(), &self.guard.suspensions());
        Some(watchdog.of_run(sleep_watch.pauses())?.at)
    }

    /// Makes `next` the launch that follows `last`. The guards apply to it as they did to the first.
    fn prepare(&mut self, next: &mut Next, last: &Attempt) -> Result<()> {
        let of_last = last.verdict.session.path.as_deref().map(Path::new);
        let path = of_last
            .filter(|path| path.exists() || last.headway == Headway::Logged)
            .or(next
                .continued
                .as_ref()
                .map(|session| session.path.as_path()));
        if let Some(path) = path.filter(|_| !next.plan.command_line.wishes().is_review) {
            let session = EarlierSession::at(self.request.agent, path)?;

            ensure!(
                !session.has_turn_after(last.logged_until),
                "something else has gone on with the session meanwhile"
            );
            next.continued = Some(session);
            // Where the log lacks the prompt, that is sent again.
            if last.headway == Headway::Logged {
                next.prompt = last.note.clone().into();
            }
        }
        next.plan = self.plan_launch(next.continued.as_ref())?;
        Ok(())
    }

    /// Makes `last` say why no attempt has followed it.
    fn call_off(&mut self, last: &mut Attempt, error: &anyhow::Error) {
        if self.is_stopped(last) {
            return;
        }
        self.recorder.leave_behind(last);
        let (by, why) = self.explain(error);
        last.ended_by = by;
        last.exit_code = None;
        last.verdict = outcome::failed(last.verdict.session.clone(), why);
    }
}
