//! `hangpoint run`: one Codex in a role, from the request to the result.

use std::io;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use semver::Version;

use super::input::{Input, Readiness, SILENCE};
use super::plan::{Plan, Request};
use super::probe::{PROBE_LIMIT, probe};
use super::record::Recorder;
use super::streams::Outlet;
use super::version;
use super::watchdog::{Ending, Launch, Owner, supervise};
use crate::agents::Agent;
use crate::agents::codex::arguments::Arguments;
use crate::agents::codex::program::Program;
use crate::agents::codex::{self, Codex};
use crate::contract::{EndedBy, SessionInfo, Verdict};
use crate::diagnosis::outcome::{self, Cutoff};
use crate::diagnosis::{self, Advisor, Evidence, Startup, Writer};
use crate::inspect::output_file;
use crate::os::{Guard, Shell, Stop};
use crate::say;
use crate::session::Allowance;
use crate::util::sentence::{Private, Sentence};
use crate::util::time::Time;

/// A limit ended unfinished work.
pub const TIMED_OUT: i32 = 124;
/// A guard ended or refused the run, or hangpoint itself failed.
pub const REFUSED: i32 = 125;
const NOT_FOUND: i32 = 127;

/// An end before Codex was launched.
struct Early {
    by: EndedBy,
    code: i32,
    verdict: Box<Verdict>,
}

struct Runner<'a> {
    request: &'a Request,
    guard: &'a Guard,
    started: Time,
    stdout: Outlet,
    recorder: Recorder<'a>,
    input: Input,
    /// The version that was asked, until a rollout has confirmed it.
    unconfirmed_version: Option<Version>,
}

/// Returns the exit code.
pub fn run(request: &Request, guard: &Guard) -> i32 {
    let started = Time::now();
    let stdout = Outlet::new(io::stdout());
    let recorder = Recorder::new(request, started, stdout.clone(), Outlet::new(io::stderr()));
    let mut runner = Runner {
        request,
        guard,
        started,
        stdout,
        recorder,
        input: Input::none(),
        unconfirmed_version: None,
    };
    let (code, is_patient) = runner.run().unwrap_or_else(|Early { by, code, verdict }| {
        (runner.recorder.finish_early(by, *verdict, code), false)
    });
    runner.flush(is_patient);
    let (untaken, failed) = (runner.stdout.queued(), runner.stdout.failed());
    if !is_patient || untaken + failed == 0 {
        return code;
    }
    runner.recorder.lost_output(untaken + failed);
    runner.flush(false);
    if failed > 0 { REFUSED } else { TIMED_OUT }
}

impl Runner<'_> {
    /// The exit code, and whether the caller is owed all of the output however slowly it reads.
    fn run(&mut self) -> Result<(i32, bool), Early> {
        self.recorder
            .begin(self.session())
            .map_err(|error| self.refused(&error))?;
        let plan = self.plan()?;
        if self.request.is_dry_run {
            let words = plan.program.words().chain(plan.words);
            self.stdout.add(
                words
                    .map(|word| Shell::of_user().quote(&word).into_owned())
                    .collect::<Vec<_>>()
                    .join(" ")
                    + "\n",
            );
            return Ok((0, true));
        }
        let prompt = self.await_input(&plan)?;
        self.recorder.run.arguments.clone_from(&plan.words);
        self.recorder
            .begin(self.session())
            .map_err(|error| self.refused(&error))?;
        let mut command = plan.program.command();
        command.args(&plan.words);
        codex::home::set(&mut command, &self.request.home);
        let launch = Launch {
            command,
            prompt,
            role: self.request.role,
            home: &self.request.home,
            folder: plan.folder.clone(),
            prints_events: plan.arguments.prints_events(),
            is_ephemeral: plan.arguments.has("--ephemeral"),
            heeds_banner: plan.arguments.has("--ephemeral"),
            resumed: plan.resumed.as_ref(),
            started: self.started,
            limits: self.request.limits,
            stall_limits: self.request.stall_limits,
            keeps_background: self.request.keeps_background,
            outlets: [
                Some(self.stdout.clone()),
                Some(self.recorder.stderr.clone()),
            ],
        };
        let ending = supervise(self.guard, launch, self).map_err(|error| self.refused(&error))?;
        if ending.by == EndedBy::ExitTimeout {
            self.deliver(&ending, &plan.arguments);
        }
        let is_patient = matches!(ending.by, EndedBy::Exit | EndedBy::ExitTimeout);
        Ok((self.recorder.finish(ending), is_patient))
    }

    fn session(&self) -> SessionInfo {
        Codex.unlogged_session(self.started, None)
    }

    fn early(&self, by: EndedBy, code: i32, why: Sentence) -> Early {
        Early {
            by,
            code,
            verdict: outcome::failed(self.session(), why).into(),
        }
    }

    fn refused(&self, error: &anyhow::Error) -> Early {
        self.early(
            EndedBy::NotLaunched,
            REFUSED,
            say!("Codex was not launched: {}", Private(format!("{error:#}"))),
        )
    }

    fn unless_stopped(&self, stop: Option<Stop>) -> Result<(), Early> {
        let Some(stop) = stop else { return Ok(()) };
        let verdict = outcome::called_off(self.session()).into();
        Err(Early {
            by: stop.into(),
            code: stop.exit_code(),
            verdict,
        })
    }

    fn plan(&mut self) -> Result<Plan, Early> {
        let request = self.request;
        let program = Program::find(&request.codex)
            .map_err(|why| self.early(EndedBy::NotLaunched, NOT_FOUND, why))?;
        // Whether input is wanted is nearly always plain before Codex has listed its options.
        let is_plain = request.prompt.is_some() && !request.is_dry_run;
        if is_plain {
            self.input = Input::begin(request.stdin, request.prompt.clone(), self.guard.waker());
        }
        let limit = request
            .limits
            .for_startup(self.started)
            .map_or(PROBE_LIMIT, |(_, deadline)| {
                (deadline.since(Time::now()) / 2).min(PROBE_LIMIT)
            });
        let probed = probe(self.guard, &program, limit).map_err(|error| self.refused(&error))?;
        self.unless_stopped(probed.stop)?;
        let ruling = version::on_told(request, &program.name, probed.version.as_ref());
        ruling
            .map_err(|why| self.early(EndedBy::Version, REFUSED, why))?
            .into_iter()
            .for_each(|warning| self.recorder.warn(warning));
        self.recorder.codex_version = probed.version.as_ref().map(Version::to_string);
        self.unconfirmed_version = probed.version;
        let plan =
            Plan::new(request, program, &probed.offered).map_err(|error| self.refused(&error))?;
        if plan.takes_prompt && !is_plain && !request.is_dry_run {
            self.input = Input::begin(
                request.stdin,
                plan.arguments.prompt.clone(),
                self.guard.waker(),
            );
        }
        Ok(plan)
    }

    fn await_input(&mut self, plan: &Plan) -> Result<Option<Vec<u8>>, Early> {
        let limit = self.request.limits.for_startup(self.started);
        loop {
            match (self.input.readiness(), limit) {
                (Readiness::Complete, _) => break,
                (Readiness::Silent, _) => {
                    break self.recorder.stderr.say(say!(
                        "standard input is open and was silent for {}, so Codex starts without it. \
                         `--stdin` waits for it.",
                        SILENCE
                    ));
                }
                (Readiness::Reading, Some((by, deadline))) if Time::now() >= deadline => {
                    return Err(self.input_never_ended(by));
                }
                (Readiness::Reading, _) => {
                    self.unless_stopped(self.guard.wait(Duration::from_millis(50)))?
                }
            }
        }
        let prompt = self.input.take().and_then(|prompt| {
            ensure!(
                !plan.takes_prompt
                    || prompt
                        .as_ref()
                        .is_some_and(|prompt| !prompt.trim_ascii().is_empty()),
                "there is no prompt. Give one as an argument, or on standard input"
            );
            Ok(prompt)
        });
        prompt.map_err(|error| self.refused(&error))
    }

    fn input_never_ended(&self, by: EndedBy) -> Early {
        let evidence = Evidence::new(&Codex, Time::now(), Writer::Gone);
        let verdict = diagnosis::diagnose_unlogged(
            self.session(),
            Startup::ReadingInput,
            self.started,
            self.request.stall_limits,
            &evidence,
        );
        let verdict =
            outcome::after_cutoff(verdict, Cutoff::WaitLimit, &Advisor::new(None, &evidence));
        Early {
            by,
            code: TIMED_OUT,
            verdict: verdict.into(),
        }
    }

    /// Codex hands its answer over as it exits. Where that hung, this does it instead.
    fn deliver(&mut self, ending: &Ending, arguments: &Arguments) {
        let Some(answer) = &ending.answer else { return };
        let said = ending.console.last_message.as_deref().unwrap_or_default();
        match arguments.prints_events() {
            true if said.is_empty() => self.stdout.add(format!(
                "{}\n",
                crate::agents::codex::console::message_event(answer)
            )),
            false if !answer.lines().all(|line| said.contains(line)) => {
                self.stdout.add(format!("{answer}\n"))
            }
            _ => {}
        }
        if let Some(Err(error)) = arguments
            .last_message_file()
            .map(|path| output_file::write_in_time(&path, answer.clone().into()))
        {
            self.recorder
                .warn(say!("{}.", Private(format!("{error:#}"))));
        }
    }

    /// Waits until the caller has taken the output. One that has stopped reading is not waited for beyond a limit.
    fn flush(&self, is_patient: bool) {
        let queued = || self.stdout.queued() + self.recorder.stderr.queued();
        let limits = self.request.limits;
        let (mut before, mut last_taken) = (queued(), Instant::now());
        while queued() > 0 {
            if queued() != before {
                (before, last_taken) = (queued(), Instant::now());
            }
            let is_in_time = is_patient
                && limits
                    .total
                    .is_none_or(|total| Time::now() < self.started + total);
            let patience = if is_in_time {
                limits.idle.map_or(Duration::MAX, Allowance::duration)
            } else {
                Duration::from_millis(500)
            };
            let pause = if last_taken.elapsed() < Duration::from_millis(20) {
                Duration::from_micros(200)
            } else {
                Duration::from_millis(20)
            };
            if last_taken.elapsed() > patience || self.guard.wait(pause).is_some() && is_patient {
                return;
            }
        }
    }
}

impl Owner for Runner<'_> {
    fn on_session(&mut self, verdict: &Verdict) {
        self.recorder.update(verdict);
    }

    fn on_stall(&mut self, verdict: &Verdict, if_ended: &Verdict) {
        self.recorder.stalled(verdict, if_ended);
    }

    fn objection(&mut self, logged: Option<&str>) -> Option<(EndedBy, Sentence)> {
        if self.input.is_late() {
            let why = say!(
                "Data came on standard input after Codex had started without it. Pass `--stdin` to wait for it"
            );
            return Some((EndedBy::LateInput, why));
        }
        let logged: Version = logged?.parse().ok()?;
        match version::on_logged(self.request, &self.unconfirmed_version.take()?, &logged) {
            Ok(warning) => warning
                .into_iter()
                .for_each(|warning| self.recorder.warn(warning)),
            Err(why) => return Some((EndedBy::Version, why)),
        }
        None
    }
}
