//! `hangpoint run`: one agent in a role, from the request to the result.

use std::time::{Duration, Instant};
use std::{fmt, io};

use anyhow::{Result, bail, ensure};
use semver::Version;

use super::attempt::{Attempt, Launching};
use super::attempts::Next;
use super::history::EarlierSession;
use super::input::{Input, Readiness};
use super::plan::Plan;
use super::probe::{PROBE_LIMIT, probe};
use super::record::Recorder;
use super::streams::{Outlet, Sink};
use super::watchdog::{Phase, Watchdog};
use super::{Request, version};
use crate::agents::program::Program;
use crate::contract::{EndedBy, SessionInfo, Status, Verdict};
use crate::diagnosis::outcome::{self, Cutoff};
use crate::diagnosis::{self, Advisor, Evidence, Startup, Writer};
use crate::inspect::{SleepWatch, output_file};
use crate::os::{Guard, Shell, Stop};
use crate::say;
use crate::session::Allowance;
use crate::state::Claim;
use crate::util::sentence::{Private, Sentence};
use crate::util::time::Time;

/// Standard input that is silent for this long may be a pipe that its owner forgot to close.
const SILENCE: Duration = Duration::from_secs(3);
const INPUT_TICK: Duration = Duration::from_millis(100);

/// How a run has ended, as far as its exit code says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunEnd {
    /// The agent exited with this code, or would have.
    Exited(i32),
    /// A limit ended unfinished work.
    Limit,
    /// A guard ended or refused the run, or hangpoint itself failed.
    Refused,
    /// There is no such program.
    NotFound,
    Stopped(Stop),
}

/// An end before the agent was launched.
struct NotLaunched {
    by: EndedBy,
    end: RunEnd,
    verdict: Box<Verdict>,
}

/// Whether the caller is owed all of the output, however slowly it reads.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Output {
    Owed,
    /// It gets what it takes at once.
    Optional,
}

/// Why an agent cannot be launched, where that has an exit code or an `ended_by` of its own.
#[derive(Debug)]
enum Refusal {
    NotFound(Sentence),
    Version(Sentence),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::NotFound(why) | Self::Version(why)) = self;
        why.fmt(f)
    }
}

impl std::error::Error for Refusal {}

/// One run, while it goes on.
pub(super) struct Runner<'a> {
    pub request: &'a Request,
    pub guard: &'a Guard,
    pub began: Time,
    pub stdout: Outlet,
    pub recorder: Recorder<'a>,
    pub claims: Vec<Claim>,
    /// The version that the agent has told, until a log has confirmed it.
    unconfirmed_version: Option<Version>,
}

/// Carries a request out.
pub fn run(request: &Request, guard: &Guard) -> RunEnd {
    let began = Time::now();
    let stdout = Outlet::new(io::stdout());
    let recorder = Recorder::new(request, began, stdout.clone(), Outlet::new(io::stderr()));
    let mut runner = Runner {
        request,
        guard,
        began,
        stdout,
        recorder,
        claims: Vec::new(),
        unconfirmed_version: None,
    };
    let (end, output) = runner.run().unwrap_or_else(|early| {
        runner.recorder.finish_early(early.by, &early.verdict);
        (early.end, Output::Optional)
    });
    runner.flush(output);
    let (untaken, failed) = (runner.stdout.queued(), runner.stdout.failed());
    if output == Output::Optional || untaken + failed == 0 {
        return end;
    }
    runner.recorder.lost_output(untaken + failed);
    runner.flush(Output::Optional);
    if failed > 0 {
        RunEnd::Refused
    } else {
        RunEnd::Limit
    }
}

impl Runner<'_> {
    fn run(&mut self) -> Result<(RunEnd, Output), NotLaunched> {
        let request = self.request;
        let continued = request.resumption.as_ref().map(|dead| dead.session.clone());
        let begun = self.recorder.begin(self.session());
        let (plan, input) = begun
            .and_then(|()| self.plan(continued.as_ref()))
            .map_err(|error| self.refused(&error))?;
        if request.is_dry_run {
            let words: Vec<_> = plan.program.words().chain(plan.words.arguments).collect();
            self.stdout
                .add(Shell::of_user().command_line(&words) + "\n");
            return Ok((RunEnd::Exited(0), Output::Owed));
        }
        self.await_input(&input)?;
        let prompt = self
            .prompt(input, &plan)
            .map_err(|error| self.refused(&error))?;
        let mut next = Next {
            plan,
            prompt,
            continued,
        };
        let attempt = self
            .make_attempts(&mut next)
            .map_err(|error| self.refused(&error))?;
        let (end, output) = match attempt.ended_by {
            EndedBy::Exit
                if attempt.exit_code == Some(0)
                    && attempt.verdict.status != Status::Completed
                    && !request.agent.exit_code_tells() =>
            {
                (RunEnd::Exited(1), Output::Owed)
            }
            EndedBy::Exit => (
                attempt.exit_code.map_or(RunEnd::Refused, RunEnd::Exited),
                Output::Owed,
            ),
            EndedBy::ExitTimeout => {
                self.deliver(&attempt, &next.plan);
                (
                    RunEnd::Exited((attempt.verdict.status != Status::Completed).into()),
                    Output::Owed,
                )
            }
            by if by.is_a_limit() => (RunEnd::Limit, Output::Optional),
            EndedBy::Signal | EndedBy::Killed => (
                self.guard.stop().map_or(RunEnd::Refused, RunEnd::Stopped),
                Output::Optional,
            ),
            _ => (RunEnd::Refused, Output::Optional),
        };
        Ok((self.recorder.finish(attempt, end), output))
    }

    /// What the first attempt tells the model.
    fn prompt(&self, input: Input, plan: &Plan) -> Result<Vec<u8>> {
        let own = input.into_prompt()?;
        let has_own = !own.trim_ascii().is_empty();
        match self.request.resumption.as_ref().map(|dead| &dead.note) {
            Some(Ok(note)) if has_own => {
                Ok([note.as_bytes(), b"\n\nThe user adds:\n", &own].concat())
            }
            Some(Ok(note)) => Ok(note.clone().into()),
            Some(Err(why)) if !has_own => bail!(*why),
            None if !has_own && plan.takes_prompt => {
                bail!("there is no prompt. Give one as an argument, or on standard input")
            }
            _ => Ok(own),
        }
    }

    fn session(&self) -> SessionInfo {
        self.session_of(None)
    }

    /// What is known of a launch's session before the agent has said anything.
    pub(super) fn session_of(&self, continued: Option<&EarlierSession>) -> SessionInfo {
        SessionInfo {
            id: continued.map(|session| session.id.clone()),
            ..self.request.agent.unlogged_session(self.began, None)
        }
    }

    /// What has kept the agent from being launched, and the sentence that says so.
    pub(super) fn explain(&self, error: &anyhow::Error) -> (EndedBy, Sentence) {
        match error.downcast_ref() {
            Some(Refusal::Version(why)) => (EndedBy::Version, why.clone()),
            Some(Refusal::NotFound(why)) => (EndedBy::NotLaunched, why.clone()),
            None => (
                EndedBy::NotLaunched,
                say!(
                    "{} was not launched: {}",
                    self.request.agent.name(),
                    Private(format!("{error:#}"))
                ),
            ),
        }
    }

    fn refused(&self, error: &anyhow::Error) -> NotLaunched {
        if let Err(stopped) = self.unless_stopped() {
            return stopped;
        }
        let (by, why) = self.explain(error);
        let is_missing = matches!(error.downcast_ref(), Some(Refusal::NotFound(_)));
        NotLaunched {
            by,
            end: if is_missing {
                RunEnd::NotFound
            } else {
                RunEnd::Refused
            },
            verdict: outcome::failed(self.session(), why).into(),
        }
    }

    fn unless_stopped(&self) -> Result<(), NotLaunched> {
        match self.guard.stop() {
            Some(stop) => Err(NotLaunched {
                by: stop.into(),
                end: RunEnd::Stopped(stop),
                verdict: outcome::called_off(self.session()).into(),
            }),
            None => Ok(()),
        }
    }

    /// Settles the first launch. Meanwhile the input is read.
    fn plan(&mut self, continued: Option<&EarlierSession>) -> Result<(Plan, Input)> {
        let (request, guard) = (self.request, self.guard);
        let begin_input =
            |prompt: &Option<String>| Input::begin(request.stdin, prompt.clone(), guard.waker());
        // Whether input is wanted is nearly always plain before the agent has listed its options.
        let mut input =
            (request.prompt.is_some() && !request.is_dry_run).then(|| begin_input(&request.prompt));
        let plan = self.plan_launch(continued)?;
        if input.is_none() && plan.takes_prompt && !request.is_dry_run {
            input = Some(begin_input(&plan.command_line.wishes().prompt));
        }
        Ok((plan, input.unwrap_or_default()))
    }

    /// Asks the agent about itself, applies the version guard, and settles one launch.
    pub(super) fn plan_launch(&mut self, continued: Option<&EarlierSession>) -> Result<Plan> {
        let request = self.request;
        let program = Program::find(request.agent, &request.program).map_err(Refusal::NotFound)?;
        let limits = request.limits();
        let of_startup = limits
            .startup
            .map(Allowance::duration)
            .into_iter()
            .chain(limits.total);
        let limit = of_startup
            .map(|limit| limit / 2)
            .fold(PROBE_LIMIT, Duration::min);
        let probed = probe(self.guard, request.agent, &program, limit)?;
        ensure!(self.guard.stop().is_none(), "the run was stopped");
        let of_version = version::on_told(request, &program.name, probed.version.as_ref())
            .map_err(Refusal::Version)?;
        self.recorder.told_version = probed.version.as_ref().map(Version::to_string);
        self.unconfirmed_version = probed.version;
        if let Some(warning) = of_version {
            self.recorder.warn(warning);
        }
        let plan = Plan::new(request, program, probed.offered, continued)?;
        for warning in &plan.words.warnings {
            self.recorder.warn(warning.clone());
        }
        Ok(plan)
    }

    /// Waits for the end of the input, under the start-up limit.
    fn await_input(&self, input: &Input) -> Result<(), NotLaunched> {
        let request = self.request;
        let watchdog = Watchdog {
            limits: request.limits(),
            run_began: self.began,
            launched: self.began,
        };
        let mut sleep_watch = SleepWatch::new(Time::now());
        let mut has_said_so = false;
        while input.readiness() != Readiness::Complete {
            let mut evidence = Evidence::new(request.agent, Time::now(), Writer::Gone);
            sleep_watch.tick(evidence.now, &self.guard.suspensions());
            evidence.pauses = sleep_watch.pauses().to_vec();
            let verdict = diagnosis::diagnose_unlogged(
                self.session(),
                Startup::ReadingInput,
                self.began,
                request.stall_limits,
                &evidence,
            );
            if let Some(by) = watchdog.decide(
                verdict.hang_point.as_ref(),
                Phase::BeforeFirstTurn,
                &evidence.pauses,
                evidence.now,
            ) {
                let verdict = outcome::after_cutoff(
                    verdict,
                    Cutoff::WaitLimit,
                    &Advisor::new(None, &evidence),
                );
                return Err(NotLaunched {
                    by,
                    end: RunEnd::Limit,
                    verdict: verdict.into(),
                });
            }
            if !has_said_so
                && input.readiness() == Readiness::Silent
                && evidence.now.since(self.began) >= SILENCE
            {
                has_said_so = true;
                self.recorder.stderr.say(say!("waiting for standard input, which is open and has been silent for {}. `--no-stdin` does without it.", SILENCE));
            }
            self.guard.wait(INPUT_TICK);
            self.unless_stopped()?;
        }
        Ok(())
    }

    /// An agent hands its answer over as it exits. Where that hung, this does it instead.
    fn deliver(&mut self, attempt: &Attempt, plan: &Plan) {
        if let Some(text) = &attempt.undelivered {
            self.stdout.add(text.clone());
        }
        if let Some((answer, path)) = attempt
            .answer
            .as_ref()
            .zip(plan.command_line.wishes().answer_file.as_ref())
            && let Err(error) = output_file::write_in_time(path, answer.clone().into())
        {
            self.recorder
                .warn(say!("{}.", Private(format!("{error:#}"))));
        }
    }

    /// Waits until the caller has taken the output. One that has stopped reading is not waited for beyond a limit.
    fn flush(&self, output: Output) {
        const BRIEFLY: Duration = Duration::from_millis(500);
        const TICK: Duration = Duration::from_millis(20);
        let limits = self.request.limits();
        let queued = || self.stdout.queued() + self.recorder.stderr.queued();
        let mut last_queued = queued();
        let mut last_taken = Instant::now();
        while queued() > 0 {
            if queued() != last_queued {
                last_queued = queued();
                last_taken = Instant::now();
            }
            let is_in_time = limits
                .total
                .is_none_or(|total| Time::now() < self.began + total);
            let patience = match output {
                Output::Owed if is_in_time => {
                    limits.idle.map_or(Duration::MAX, Allowance::duration)
                }
                _ => BRIEFLY,
            };
            if last_taken.elapsed() > patience {
                return;
            }
            // A caller that reads is done within moments.
            let pause = if last_taken.elapsed() < TICK {
                TICK / 100
            } else {
                TICK
            };
            if self.guard.wait(pause).is_some() && output == Output::Owed {
                return;
            }
        }
    }
}

impl Launching for Runner<'_> {
    fn on_session(&mut self, verdict: &Verdict) {
        self.recorder.update(verdict);
    }

    fn on_stall(&mut self, verdict: &Verdict, if_ended: &Verdict) {
        self.recorder.stalled(verdict, if_ended);
    }

    fn objection(&mut self, logged_version: &str) -> Option<Sentence> {
        let logged: Version = logged_version.parse().ok()?;
        match version::on_logged(self.request, &self.unconfirmed_version.take()?, &logged) {
            Ok(Some(warning)) => self.recorder.warn(warning),
            Ok(None) => {}
            Err(why) => return Some(why),
        }
        None
    }
}
