//! Recording how a run stands: in `--result`, and in the state folder if it went wrong.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::attempt::Attempt;
use super::closing::Closing;
use super::streams::Outlet;
use super::{Request, RunEnd};
use crate::contract::{
    AttemptInfo, EndedBy, HangPoint, ProcessInfo, Run, SessionInfo, Status, Verdict,
};
use crate::diagnosis::{outcome, overcome};
use crate::inspect::output_file;
use crate::os::Process;
use crate::output::{explanation, json, status_line};
use crate::say;
use crate::state::State;
use crate::util::sentence::{Count, Sentence};
use crate::util::time::Time;

/// Removes an older run's result, and never a file that is something else.
pub fn discard_result(path: &Path) {
    if path.is_file()
        && fs::read(path).is_ok_and(|bytes| serde_json::from_slice::<Verdict>(&bytes).is_ok())
    {
        let _ = fs::remove_file(path);
    }
}

/// The record of one run, which is kept current wherever the user has asked for it.
pub struct Recorder<'a> {
    request: &'a Request,
    stdout: Outlet,
    pub stderr: Outlet,
    pub run: Run,
    /// The version that the agent has told, for a run that has no log.
    pub told_version: Option<String>,
    warnings: Vec<Sentence>,
    /// The hangs and failures that the run has gone on after.
    overcome: Vec<HangPoint>,
    state: State,
    is_saved: bool,
    /// The final verdict, once there is one.
    last: Option<Verdict>,
}

impl<'a> Recorder<'a> {
    pub fn new(request: &'a Request, started_at: Time, stdout: Outlet, stderr: Outlet) -> Self {
        let run = Run {
            // Sorts by time, which the state folder relies on.
            id: format!(
                "{}-{:08x}",
                started_at.utc().format("%Y%m%dT%H%M%S%3fZ"),
                std::process::id()
            ),
            role: request.role,
            arguments: Vec::new(),
            started_at,
            ended_by: None,
            ended_at: None,
            exit_code: None,
            last_message: None,
            ended_processes: Vec::new(),
            survivors: Vec::new(),
            attempts: Vec::new(),
            next_attempt_at: None,
            options: request.options(),
        };
        Self {
            request,
            stdout,
            stderr,
            run,
            told_version: None,
            warnings: Vec::new(),
            overcome: request
                .resumption
                .iter()
                .filter_map(|dead| dead.point.clone())
                .collect(),
            state: State::of_user(),
            is_saved: false,
            last: None,
        }
    }

    pub fn warn(&mut self, warning: Sentence) {
        if !self.warnings.contains(&warning) {
            self.stderr.say(format_args!("warning: {warning}"));
            self.warnings.push(warning);
        }
    }

    fn result(&self, verdict: &Verdict) -> Verdict {
        let mut result = Verdict {
            run: Some(self.run.clone()),
            ..verdict.clone()
        };
        overcome::add(&mut result, &self.overcome);
        result.warnings.extend(self.warnings.iter().cloned());
        if result.session.version().is_none() {
            result.session = result.session.with_version(self.told_version.clone());
        }
        result
    }

    /// No reader of a pipe can hold up the deadlines for long.
    fn write(&self, result: &Verdict) -> Result<()> {
        match self
            .request
            .result_file
            .as_deref()
            .filter(|_| !self.request.is_dry_run)
        {
            Some(path) if path == "-" => self
                .stdout
                .add(String::from_utf8_lossy(&json::line(result)).into_owned()),
            Some(path) => output_file::write_in_time(path, json::line(result).into())?,
            None => {}
        }
        Ok(())
    }

    /// A caller that has killed hangpoint may have begun its next run with the same file.
    fn write_last(&self, result: &Verdict) -> Result<()> {
        let is_own = |path: &Path| {
            path.is_file() && fs::read_to_string(path).is_ok_and(|text| text.contains(&self.run.id))
        };
        let is_left = self.run.ended_by == Some(EndedBy::Killed)
            && !self.request.result_file.as_deref().is_some_and(is_own);
        if is_left { Ok(()) } else { self.write(result) }
    }

    /// Replaces an older run's result, or where it cannot, at least removes that.
    pub fn begin(&self, session: SessionInfo) -> Result<()> {
        let written = self.write(&self.result(&outcome::launched(session)));
        if written.is_err()
            && let Some(path) = &self.request.result_file
        {
            discard_result(path);
        }
        written
    }

    /// Takes in that these processes of a dead session were ended.
    pub fn ended_leftovers(&mut self, processes: &[Process]) {
        let ended: Vec<_> = processes
            .iter()
            .map(|process| ProcessInfo::of(process, Time::now()))
            .collect();
        self.closing()
            .list("ended what the session had left", &ended);
        self.run.ended_processes.extend(ended);
    }

    /// Takes in a launch with these arguments.
    pub fn begin_attempt(&mut self, arguments: &[String]) {
        if self.run.attempts.is_empty() {
            self.run.arguments = arguments.to_vec();
        }
        self.run.next_attempt_at = None;
        self.run
            .attempts
            .push(AttemptInfo::new(arguments.to_vec(), Time::now()));
    }

    /// Takes in how the latest launch has ended.
    pub fn end_attempt(&mut self, attempt: &Attempt) {
        if let Some(info) = self.run.attempts.pop() {
            self.run.attempts.push(AttemptInfo {
                ended_at: Some(Time::now()),
                ended_by: Some(attempt.ended_by),
                exit_code: attempt.exit_code,
                ..info.judged(&attempt.verdict)
            });
        }
        self.run
            .ended_processes
            .extend(attempt.ended_processes.iter().cloned());
    }

    /// Records that another attempt follows this one at that time.
    pub fn await_attempt(&mut self, attempt: &Attempt, at: Time) {
        let verdict = &attempt.verdict;
        self.run.next_attempt_at = Some(at);
        self.save(&self.result(verdict));
        self.closing().tell_of_retry(&self.run, verdict, at);
        let mut waiting = outcome::launched(verdict.session.clone());
        waiting.earlier.clone_from(&verdict.earlier);
        overcome::add(
            &mut waiting,
            overcome::point_of(verdict, self.request.agent).as_slice(),
        );
        self.update(&waiting);
    }

    /// Says why no other attempt follows, although one is due.
    pub fn give_up(&mut self, why: &'static str) {
        self.warn(say!("No further attempt is made: {}.", why));
    }

    /// Takes in that the run goes on after this attempt.
    pub fn leave_behind(&mut self, attempt: &Attempt) {
        self.overcome
            .extend(overcome::point_of(&attempt.verdict, self.request.agent));
    }

    pub fn update(&mut self, verdict: &Verdict) {
        if let Err(error) = self.write(&self.result(verdict)) {
            self.stderr.say(format_args!("warning: {error:#}"));
        }
    }

    /// Saves the evidence now: on Windows, a hangpoint that is killed outright gets no later chance.
    pub fn stalled(&mut self, verdict: &Verdict, if_ended: &Verdict) {
        if let Some(point) = &verdict.hang_point {
            self.stderr.say(format_args!(
                "stalled: {}",
                status_line::render(point, Time::now())
            ));
        }
        if verdict.status == Status::Hung {
            self.update(verdict);
            self.save(&self.result(if_ended));
        }
    }

    fn save(&mut self, result: &Verdict) {
        self.is_saved = true;
        if let Err(error) = self.state.save_run(&self.request.home, result) {
            self.stderr.say(format_args!(
                "warning: this result is not saved for later: {error:#}"
            ));
        }
    }

    /// Records a run that has ended before its agent was launched.
    pub fn finish_early(&mut self, by: EndedBy, verdict: &Verdict) {
        self.run.ended_by = Some(by);
        self.run.ended_at = Some(Time::now());
        let result = self.result(verdict);
        if result.status == Status::Hung {
            self.closing().print(verdict);
            self.save(&result);
        }
        if let Some(error) = &result.error {
            self.stderr.say(format_args!("{}.", error.summary));
        }
        // A result that could not be written was the reason, or is told by the exit code anyway.
        let _ = self.write_last(&result);
    }

    /// Records the end of a run. Returns `end`, unless the result cannot be written.
    pub fn finish(&mut self, attempt: Attempt, end: RunEnd) -> RunEnd {
        self.warn_of(&attempt, end);
        let said = attempt
            .console
            .last_message
            .map(|message| message.trim_end().to_owned());
        self.run.ended_by = Some(attempt.ended_by);
        self.run.ended_at = Some(Time::now());
        self.run.next_attempt_at = None;
        self.run.exit_code = attempt.exit_code;
        self.run.last_message = attempt.answer.or(said);

        self.run.survivors = attempt.survivors;
        let verdict = attempt.verdict;
        if self.request.is_verbose {
            for line in explanation::lines(&verdict, self.request.stall_limits) {
                self.stderr.say(line);
            }
        }

        let result = self.result(&verdict);
        let written = self.write_last(&result);
        if end != RunEnd::Exited(0) || verdict.status != Status::Completed {
            self.save(&result);
            self.closing().tell_trouble(
                &self.run,
                &verdict,
                &attempt.ended_processes,
                attempt.has_open_task,
            );
        } else {
            if !self.overcome.is_empty() {
                self.save(&result);
            } else if self.is_saved {
                self.state.forget_run(&self.run.id);
            }
            self.closing()
                .tell_success(&self.run, &verdict, &attempt.ended_processes);
        }
        self.last = Some(verdict);
        match written {
            Ok(()) => end,
            Err(error) => {
                self.stderr.say(format_args!("{error:#}"));
                RunEnd::Refused
            }
        }
    }

    pub fn lost_output(&mut self, bytes: usize) {
        let name = self.request.agent.name();
        self.warn(say!(
            "Up to {} of {}'s stdout could not be handed over.",
            Count(bytes as u64, "byte"),
            name
        ));
        if let Some(verdict) = self.last.take() {
            self.update(&verdict);
        }
    }

    fn warn_of(&mut self, attempt: &Attempt, end: RunEnd) {
        let (agent, verdict) = (self.request.agent, &attempt.verdict);
        if attempt.ended_by == EndedBy::ExitTimeout {
            self.warn(say!(
                "The turn had ended and {} did not exit, so its processes were ended.",
                agent.name()
            ));
        }
        if end == RunEnd::Exited(0) && verdict.status == Status::Failed {
            self.warn(say!(
                "{} exited 0, but its turn ended with no answer.",
                agent.name()
            ));
        }
        let has_begun = (verdict.session.id.is_some() && verdict.session.path.is_none())
            || verdict.status == Status::Completed;
        if !attempt.is_role_confirmed && has_begun && attempt.ended_by != EndedBy::Policy {
            self.warn(say!("The policy in force could not be read back from a {}, so the role is not confirmed.", agent.log_name().noun));
        }
        if !attempt.survivors.is_empty() {
            self.warn(say!(
                "{} could not be ended.",
                Count(attempt.survivors.len() as u64, "process")
            ));
        }
    }

    fn closing(&self) -> Closing<'_> {
        Closing {
            request: self.request,
            stderr: &self.stderr,
        }
    }
}
