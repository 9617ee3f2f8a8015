//! `hangpoint resume`: choosing a dead session, and settling how it may go on.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::history::{self, EarlierSession};
use super::request::Resumption;
use crate::agents::Agent;
use crate::contract::{Run, RunOptions, Status, Verdict};
use crate::diagnosis::{Advisor, Evidence, Log, Remedy, Writer, overcome};
use crate::inspect::{Catalog, Inspection, Inspector, Reading, Target};
use crate::model::{ApprovalPolicy, Client, Role, Sandbox};
use crate::os;
use crate::session::StallLimits;
use crate::state::State;
use crate::util::time::Time;

/// Which session the user means.
pub struct Wanted<'a> {
    pub agent: &'static dyn Agent,
    pub home: &'a Path,
    /// A file, a name or a part of an id. `None` means the latest of `folder`.
    pub word: Option<&'a OsStr>,
    pub folder: &'a Path,
    pub role: Option<Role>,
}

/// A dead session, with all that a run of it takes over.
pub struct DeadSession {
    pub home: PathBuf,
    pub role: Role,
    pub options: RunOptions,
    pub resumption: Resumption,
}

impl Wanted<'_> {
    /// Whether `word` names a session at all.
    pub fn exists(&self) -> bool {
        self.word.is_some_and(|word| self.named(word).is_ok())
    }

    /// The session, unless it must not go on.
    pub fn find(&self) -> Result<DeadSession> {
        let agent = self.agent;
        let inspector = Inspector::new(Reading::new(agent, StallLimits::Usual));
        let path = match self.word {
            Some(word) => self.named(word)?,
            None => self.latest(&inspector)?,
        };
        let Inspection { verdict, log } = inspector.inspect(&Target::File(path.clone()))?;
        let log = log.context("the session has no log")?;
        let home = agent.home_of_log(&path).with_context(|| {
            format!(
                "{} lies in no home of {}'s, which therefore would not find it",
                path.display(),
                agent.name()
            )
        })?;
        let evidence = Evidence {
            config: inspector.config_of(&log),
            ..Evidence::new(agent, Time::now(), Writer::Gone)
        };
        let advisor = Advisor::new(Some(&log), &evidence);
        let saved = log
            .session
            .id()
            .and_then(|id| State::of_user().saved_runs_of(id).next()?.run);
        ensure!(
            !inspector.is_open(&log) && !saved.as_ref().is_some_and(is_between_attempts),
            "the session is still alive. `hangpoint watch` follows it"
        );
        require_headless(&log, &verdict, &advisor)?;

        let note = match verdict.status {
            Status::Completed => {
                Err("the session has completed. To give it more to do, add a prompt")
            }
            _ if !advisor.has_open_task => Err(
                "the session's log holds no task to go on with. Give the task again as a prompt",
            ),
            _ => Ok(advisor.note_for_the_model(&verdict)),
        };
        let (arguments, options) = saved
            .map(|run| (run.arguments, run.options))
            .unwrap_or_default();
        Ok(DeadSession {
            home: home.to_owned(),
            role: self.role_for(&log, &verdict)?,
            options,
            resumption: Resumption {
                session: EarlierSession::of(&log)?,
                note,
                point: overcome::point_of(&verdict, agent),
                arguments,
            },
        })
    }

    fn named(&self, word: &OsStr) -> Result<PathBuf> {
        if Path::new(word).is_file() {
            return Ok(dunce::canonicalize(word)?);
        }
        let catalog = Catalog::of_home(self.agent, self.home);
        let entry = history::named(self.agent, self.home, &catalog, &word.to_string_lossy())?;
        Ok(entry.path.clone())
    }

    /// The latest headless session of the folder that nothing has open.
    fn latest(&self, inspector: &Inspector) -> Result<PathBuf> {
        let catalog = Catalog::of_home(self.agent, self.home);
        let mut has_a_live_one = false;
        for log in history::headless_logs(&catalog, inspector.reading) {
            if !history::works_in(&log, self.folder) {
                continue;
            }
            if !inspector.is_open(&log) {
                return log.path.context("the session has no file");
            }
            has_a_live_one = true;
        }
        ensure!(
            !has_a_live_one,
            "this folder's session is still alive. `hangpoint watch` follows it"
        );
        bail!(
            "there is no headless session of this folder under {}",
            self.home.display()
        )
    }

    /// The role that the session had, or a lesser one that the user has asked for.
    fn role_for(&self, log: &Log, verdict: &Verdict) -> Result<Role> {
        let settings = log.settings().cloned().unwrap_or_default();
        // A hang at the start comes before the log has its settings.
        let of_run = verdict
            .run
            .as_ref()
            .map(|run| run.role)
            .filter(|_| settings.sandbox.is_none());
        let widest = of_run.unwrap_or(settings.widest_role());
        if let Some(role) = self.role {
            ensure!(
                !role.exceeds(widest),
                "the {} role has more rights than the session had",
                role.name()
            );
            return Ok(role);
        }
        let fits_no_role = settings.approval_policy() == Some(ApprovalPolicy::Always)
            || settings.spares_its_folder
            || settings.sandbox() == Some(Sandbox::Other);
        ensure!(
            !fits_no_role,
            "no role has the session's sandbox and approval policy. `--role reviewer` goes on with it read-only"
        );
        Ok(widest)
    }
}

fn require_headless(log: &Log, verdict: &Verdict, advisor: &Advisor) -> Result<()> {
    let header = log.header().context("the session's log has no header")?;
    ensure!(
        !header.source.is_subagent(),
        "that is a sub-agent. Name its parent, {}",
        header
            .parent
            .as_deref()
            .unwrap_or("the session that began it")
    );
    if header.client != Client::Headless {
        let line = advisor
            .word(Remedy::Resume, verdict)
            .map(|line| format!(" {line}"));
        bail!(
            "the session is interactive, so it goes on in its own client.{}",
            line.unwrap_or_default()
        );
    }
    Ok(())
}

/// Whether a saved run only waits for its next attempt.
fn is_between_attempts(run: &Run) -> bool {
    run.ended_by.is_none()
        && run.next_attempt_at > Some(Time::now())
        && super::record::process_of(run).is_some_and(os::is_alive)
}
