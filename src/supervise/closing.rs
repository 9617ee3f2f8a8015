//! Telling on stderr how a run ended, and what to do next.

use super::Request;
use super::streams::{MARK, Outlet};
use crate::contract::{EndedBy, ProcessInfo, Run, SessionInfo, Verdict};
use crate::os::Shell;
use crate::output::{status_line, text, words};
use crate::say;
use crate::util::sentence::{Count, excerpt};
use crate::util::time::{self, Time};

const MOST_LISTED: usize = 12;

/// The closing lines of a run.
pub struct Closing<'a> {
    pub request: &'a Request,
    pub stderr: &'a Outlet,
}

impl Closing<'_> {
    /// Says how an attempt has ended, and when the next begins.
    pub fn tell_of_retry(&self, run: &Run, verdict: &Verdict, at: Time) {
        let now = Time::now();
        let of_error = verdict.error.as_ref().map(|error| match &error.message {
            Some(message) => format!("{}: {}", error.summary, excerpt(message, 200)),
            None => error.summary.to_string(),
        });
        let of_point = verdict
            .hang_point
            .as_ref()
            .map(|point| status_line::render(point, now));
        let how = match run.attempts.last().and_then(|attempt| attempt.exit_code) {
            Some(code) if verdict.error.is_none() => format!("crashed with code {code}"),
            Some(_) => "failed".to_owned(),
            None => "was ended".to_owned(),
        };
        let number = run.attempts.len();
        self.stderr.say(format_args!(
            "attempt {number} {how}. {}",
            of_error.or(of_point).unwrap_or_default()
        ));
        let next = format!(
            "attempt {} of {}",
            number + 1,
            u64::from(self.request.retries) + 1
        );
        if at > now {
            let (until, span) = (
                at.local("%Y-%m-%d %H:%M:%S %:z"),
                time::brief(at.since(now)),
            );
            self.stderr
                .say(format_args!("waiting until {until} ({span}) for {next}"));
        } else {
            self.stderr.say(format_args!("going on with {next}"));
        }
    }

    /// `ended` are the processes that the last attempt left.
    pub fn tell_success(&self, run: &Run, verdict: &Verdict, ended: &[ProcessInfo]) {
        for warning in &verdict.warnings {
            self.stderr.say(format_args!("warning: {warning}"));
        }
        self.tell_of_processes(run, ended);
    }

    pub fn tell_trouble(
        &self,
        run: &Run,
        verdict: &Verdict,
        ended: &[ProcessInfo],
        has_open_task: bool,
    ) {
        if let Some(reason) = run.ended_by.and_then(words::end_of_run) {
            self.stderr.say(reason);
        }
        self.print(verdict);
        self.tell_of_processes(run, ended);
        self.suggest(&verdict.session, has_open_task);
    }

    fn tell_of_processes(&self, run: &Run, ended: &[ProcessInfo]) {
        if run.ended_by == Some(EndedBy::Exit) {
            self.list("ended a leftover", ended);
        } else if run.survivors.is_empty() {
            self.stderr.say(say!(
                "ended {}, and none is left.",
                Count(ended.len() as u64, "process")
            ));
        }
        self.list("could not end", &run.survivors);
    }

    pub fn print(&self, verdict: &Verdict) {
        let page = text::render(
            &Verdict {
                run: None,
                ..verdict.clone()
            },
            80 - MARK.len(),
        )
        .to_string();
        let page = if self.request.is_styled {
            page
        } else {
            anstream::adapter::strip_str(&page).to_string()
        };
        self.stderr.add(
            page.lines()
                .map(|line| format!("{}\n", format!("{MARK}{line}").trim_end()))
                .collect(),
        );
    }

    pub fn list(&self, what: &'static str, processes: &[ProcessInfo]) {
        for process in processes.iter().take(MOST_LISTED) {
            self.stderr.say(format_args!(
                "{what}: process {}, {}",
                process.pid,
                excerpt(&process.command, 100)
            ));
        }
        if processes.len() > MOST_LISTED {
            self.stderr.say(say!(
                "{}: {} more, which --result lists",
                what,
                processes.len() - MOST_LISTED
            ));
        }
    }

    /// Says which commands resume and report the session.
    fn suggest(&self, session: &SessionInfo, has_open_task: bool) {
        let Request { agent, home, .. } = self.request;
        let Some(id) = &session.id else {
            return;
        };
        let name = agent.program_name();
        let mut place = Vec::new();
        if !agent.home(None).is_ok_and(|usual| usual == *home) {
            place.extend([
                format!("--{name}-home"),
                home.to_string_lossy().into_owned(),
            ]);
        }
        place.push(id.clone());
        let place = Shell::of_user().command_line(&place);
        if session.path.is_some() {
            let prompt = if has_open_task { "" } else { " PROMPT" };
            self.stderr
                .say(format_args!("to resume: hangpoint resume {place}{prompt}"));
        }
        self.stderr
            .say(format_args!("to report: hangpoint report {place}"));
    }
}
