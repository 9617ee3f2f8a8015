//! Telling on stderr how a run ended, and what to do next.

use super::Request;
use super::streams::{MARK, Outlet};
use crate::contract::{EndedBy, ProcessInfo, Run, SessionInfo, Verdict};
use crate::os::Shell;
use crate::output::{text, words};
use crate::say;
use crate::util::sentence::{Count, excerpt};

const MOST_LISTED: usize = 12;

/// The closing lines of a run.
pub struct Closing<'a> {
    pub request: &'a Request,
    pub stderr: &'a Outlet,
}

impl Closing<'_> {
    pub fn tell_success(&self, run: &Run, verdict: &Verdict) {
        for warning in &verdict.warnings {
            self.stderr.say(format_args!("warning: {warning}"));
        }
        self.tell_of_processes(run);
    }

    pub fn tell_trouble(&self, run: &Run, verdict: &Verdict) {
        if let Some(reason) = run.ended_by.and_then(words::end_of_run) {
            self.stderr.say(reason);
        }
        self.print(verdict);
        self.tell_of_processes(run);
        self.suggest(&verdict.session);
    }

    fn tell_of_processes(&self, run: &Run) {
        if run.ended_by == Some(EndedBy::Exit) {
            self.list("ended a leftover", &run.ended_processes);
        } else if run.survivors.is_empty() {
            self.stderr.say(say!(
                "ended {}, and none is left.",
                Count(run.ended_processes.len() as u64, "process")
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

    fn list(&self, what: &'static str, processes: &[ProcessInfo]) {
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
    fn suggest(&self, session: &SessionInfo) {
        let Request {
            agent,
            home,
            program,
            ..
        } = self.request;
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
        let shell = Shell::of_user();
        if session.path.is_some() {
            let mut words = vec!["--role".to_owned(), self.request.role.name().to_owned()];
            if program != name {
                words.extend([format!("--{name}"), program.to_string_lossy().into_owned()]);
            }
            words.extend(place.clone());
            words.extend((!self.request.runs_hooks).then(|| "--no-hooks".to_owned()));
            self.stderr.say(format_args!(
                "to resume: hangpoint run {} continue -- resume {}",
                shell.command_line(&words),
                shell.quote(id)
            ));
        }
        place.push(id.clone());
        self.stderr.say(format_args!(
            "to report: hangpoint report {}",
            shell.command_line(&place)
        ));
    }
}
