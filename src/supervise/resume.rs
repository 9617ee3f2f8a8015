//! `hangpoint resume`: choosing a dead session, and settling how it may go on.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::history::{self, EarlierSession};
use super::request::Resumption;
use crate::agents::Agent;
use crate::contract::{Kind, RunOptions, Status, Verdict};
use crate::diagnosis::{Advisor, Evidence, Log, Remedy, Writer, overcome};
use crate::inspect::{Catalog, Inspection, Inspector, Reading, Target};
use crate::model::{Client, Role};
use crate::os::{self, Process};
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
        let claim = State::of_user().claim(log.session.id().unwrap_or_default());
        let claim = claim
            .filter(|_| !inspector.is_open(&log))
            .context("the session is still alive. `hangpoint watch` follows it")?;
        require_headless(&log, &verdict, &advisor)?;

        let note = match verdict.status {
            Status::Completed => {
                Err("the session has completed. To give it more to do, add a prompt")
            }
            _ if !advisor.has_open_task
                || verdict
                    .hang_point
                    .as_ref()
                    .is_some_and(|point| point.kind == Kind::Startup) =>
            {
                Err(
                    "the session's log holds no task to go on with. Give the task again as a prompt",
                )
            }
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
                leftovers: leftovers(agent, &verdict),
                _claim: Arc::new(claim),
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
            .filter(|_| settings.approval_policy.is_none());
        ensure!(
            !settings.has_own_limits,
            "the session's permission profile forbids what every role allows. Go on with it in {} itself",
            self.agent.name()
        );
        let own = of_run.or(self.agent.role_of(&settings));
        let Some(role) = self.role else {
            return own.context("no role has the rights that the session had. `--role reviewer` goes on with it read-only");
        };
        ensure!(
            !role.exceeds(own.unwrap_or(Role::Reviewer)),
            "the {} role has more rights than the session had",
            role.name()
        );
        Ok(role)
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

/// The processes that the call which was cut off has left running. Older ones may be wanted.
fn leftovers(agent: &dyn Agent, verdict: &Verdict) -> Vec<Process> {
    let point = verdict
        .hang_point
        .as_ref()
        .filter(|point| point.call_id.is_some());
    let Some((since, id)) = point.and_then(|point| point.since.zip(point.session_id.as_deref()))
    else {
        return Vec::new();
    };
    let mut processes = os::table();
    processes.retain(|process| {
        process.started + os::START_TIME_GRAIN + Duration::from_millis(100) >= since
    });
    os::add_details(&mut processes);
    let has_started_this = |process: &Process| {
        os::with_descendants(process, &processes)
            .iter()
            .any(|below| below.pid == std::process::id())
    };
    processes
        .iter()
        .filter(|process| agent.session_of(process) == Some(id) && !has_started_this(process))
        .cloned()
        .collect()
}
