//! Telling on stderr how a run ended, and what to do next.

use super::Request;
use super::streams::{MARK, Outlet};
use crate::contract::{EndedBy, ProcessInfo, Run, Verdict};
use crate::os::Shell;
use crate::output::{text, words};
use crate::say;
use crate::util::sentence::{Count, excerpt};

const MOST_LISTED: usize = 12;

pub struct Account<'a> {
    pub request: &'a Request,
    pub stderr: &'a Outlet,
}

impl Account<'_> {
    pub fn tell(&self, run: &Run, verdict: &Verdict, went_wrong: bool) {
        if let Some(reason) = run.ended_by.and_then(words::end_of_run) {
            self.stderr.say(reason);
        }
        if went_wrong {
            self.print(verdict);
        } else {
            verdict
                .warnings
                .iter()
                .for_each(|warning| self.stderr.say(format_args!("warning: {warning}")));
        }
        if run.ended_by == Some(EndedBy::Exit) {
            self.list("ended a leftover", &run.ended_processes);
        } else if run.survivors.is_empty() {
            self.stderr.say(say!(
                "ended {}, and none is left.",
                Count(run.ended_processes.len() as u64, "process")
            ));
        }
        self.list("could not end", &run.survivors);
        if let Some(id) = verdict.session.id.as_deref().filter(|_| went_wrong) {
            self.suggest(&Shell::of_user().quote(id), verdict.session.path.is_some());
        }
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

    /// The commands that resume and report the session.
    fn suggest(&self, id: &str, has_rollout: bool) {
        let Request {
            role,
            home,
            codex,
            hooks,
            ..
        } = self.request;
        let unless = |is_usual: bool, option: String| if is_usual { String::new() } else { option };
        let is_usual_home =
            crate::agents::codex::home::find(None).is_ok_and(|usual| usual == *home);
        let home = unless(
            is_usual_home,
            format!(
                " --codex-home {}",
                Shell::of_user().quote(&home.to_string_lossy())
            ),
        );
        let codex = unless(
            codex == "codex",
            format!(
                " --codex {}",
                Shell::of_user().quote(&codex.to_string_lossy())
            ),
        );
        let (role, hooks) = (role.name(), unless(*hooks, " --no-hooks".to_owned()));
        if has_rollout {
            self.stderr.say(format_args!(
                "to resume: hangpoint run --role {role}{codex}{home}{hooks} continue -- resume {id}"
            ));
        }
        self.stderr
            .say(format_args!("to report: hangpoint report{home} {id}"));
    }
}
