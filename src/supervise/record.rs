//! Recording how a run stands: in `--result`, and in the state folder if it went wrong.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::Request;
use super::account::Account;
use super::run::{REFUSED, TIMED_OUT};
use super::streams::Outlet;
use super::watchdog::Ending;
use crate::contract::{EndedBy, Run, SessionInfo, Status, Verdict};
use crate::diagnosis::outcome;
use crate::inspect::output_file;
use crate::os::Stop;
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

pub struct Recorder<'a> {
    request: &'a Request,
    stdout: Outlet,
    pub stderr: Outlet,
    pub run: Run,
    /// As Codex told it, for a run that has no rollout.
    pub codex_version: Option<String>,
    warnings: Vec<Sentence>,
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
        };
        Self {
            request,
            stdout,
            stderr,
            run,
            codex_version: None,
            warnings: Vec::new(),
            state: State::of_user(),
            is_saved: false,
            last: None,
        }
    }

    pub fn warn(&mut self, warning: Sentence) {
        self.stderr.say(format_args!("warning: {warning}"));
        self.warnings.push(warning);
    }

    fn result(&self, verdict: &Verdict) -> Verdict {
        let mut result = Verdict {
            run: Some(self.run.clone()),
            ..verdict.clone()
        };
        result.warnings.extend(self.warnings.iter().cloned());
        result.session.codex_version = result.session.codex_version.or(self.codex_version.clone());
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
        self.write(&self.result(&outcome::launched(session)))
            .inspect_err(|_| {
                self.request
                    .result_file
                    .iter()
                    .for_each(|path| discard_result(path))
            })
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

    /// For a run that ends before Codex was launched. Returns the exit code.
    pub fn finish_early(&mut self, by: EndedBy, verdict: Verdict, code: i32) -> i32 {
        (self.run.ended_by, self.run.ended_at) = (Some(by), Some(Time::now()));
        let result = self.result(&verdict);
        if result.status == Status::Hung {
            self.account().print(&verdict);
            self.save(&result);
        }
        if let Some(error) = &result.error {
            self.stderr.say(format_args!("{}.", error.summary));
        }
        // A result that could not be written was the reason, or is told by the exit code anyway.
        let _ = self.write_last(&result);
        code
    }

    /// Returns the exit code.
    pub fn finish(&mut self, ending: Ending) -> i32 {
        let Ending {
            by, mut verdict, ..
        } = ending;
        let said = ending
            .console
            .last_message
            .map(|message| message.trim_end().to_owned());
        self.run = Run {
            ended_by: Some(by),
            ended_at: Some(Time::now()),
            exit_code: ending.exit_code,
            last_message: ending.answer.or(said),
            ended_processes: ending.ended,
            survivors: ending.survivors,
            ..self.run.clone()
        };
        verdict.run = Some(self.run.clone());
        if self.request.is_verbose {
            for line in explanation::lines(&verdict, self.request.stall_limits) {
                self.stderr.say(line);
            }
        }
        let code = match by {
            EndedBy::Exit => ending.exit_code.unwrap_or(REFUSED),
            EndedBy::ExitTimeout => i32::from(verdict.status != Status::Completed),
            EndedBy::Timeout
            | EndedBy::CommandTimeout
            | EndedBy::IdleTimeout
            | EndedBy::StartupTimeout => TIMED_OUT,
            _ => ending.stop.map_or(REFUSED, Stop::exit_code),
        };
        self.warn_of(&verdict, by, code, ending.policy_confirmed);
        let (result, went_wrong) = (
            self.result(&verdict),
            code != 0 || verdict.status != Status::Completed,
        );
        let written = self.write_last(&result);
        if went_wrong {
            self.save(&result);
        } else if self.is_saved {
            self.state.forget_run(&self.run.id);
        }
        self.account().tell(&self.run, &verdict, went_wrong);
        self.last = Some(verdict);
        written.map_or_else(
            |error| {
                self.stderr.say(format_args!("{error:#}"));
                REFUSED
            },
            |()| code,
        )
    }

    pub fn lost_output(&mut self, bytes: usize) {
        self.warn(say!(
            "Up to {} of Codex's stdout could not be handed over.",
            Count(bytes as u64, "byte")
        ));
        if let Some(verdict) = self.last.take() {
            self.update(&verdict);
        }
    }

    fn warn_of(&mut self, verdict: &Verdict, by: EndedBy, code: i32, policy_confirmed: bool) {
        if by == EndedBy::ExitTimeout {
            self.warn(say!(
                "The turn had ended and Codex did not exit, so its processes were ended."
            ));
        }
        if code == 0 && verdict.status == Status::Failed {
            self.warn(say!("Codex exited 0, but its turn ended with no answer."));
        }
        let has_begun = verdict.session.id.is_some() && verdict.session.path.is_none()
            || verdict.status == Status::Completed;
        if !policy_confirmed && has_begun && by != EndedBy::Policy {
            self.warn(say!(
                "The policy in force could not be read back from a rollout (as with \
                 --ephemeral), so the role is not confirmed."
            ));
        }
        if !self.run.survivors.is_empty() {
            self.warn(say!(
                "{} could not be ended.",
                Count(self.run.survivors.len() as u64, "process")
            ));
        }
    }

    fn account(&self) -> Account<'_> {
        Account {
            request: self.request,
            stderr: &self.stderr,
        }
    }
}
