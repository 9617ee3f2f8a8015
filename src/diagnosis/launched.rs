//! The verdict on an agent that hangpoint has launched, and whose console it therefore hears.

use std::time::Duration;

use super::{
    Advisor, Evidence, Log, Startup, diagnose, diagnose_unlogged, failure, last_steps, outcome,
    standing,
};
use crate::contract::{Confidence, Kind, SessionInfo, Status, TurnError, Verdict};
use crate::model::{Console, HookEvent};
use crate::say;
use crate::session::{Horizon, Stage, StallLimits, Turn};
use crate::util::sentence::Sentence;
use crate::util::time::Time;

/// An agent writes to its log and to its console within this time of each other.
const LOG_LAG: Duration = Duration::from_secs(3);

/// The two accounts that a launched agent gives of itself.
pub struct Launched<'a> {
    pub session: SessionInfo,
    pub at: Time,
    pub limits: StallLimits,
    /// Its log, once that holds a turn of this launch.
    pub log: Option<&'a Log>,
    /// What its console has shown, folded like a log.
    pub echo: &'a Log,
    /// Whether it was told to keep no log.
    pub is_ephemeral: bool,
}

/// How far a launch has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Headway {
    /// No log holds its prompt, and no work has begun.
    None,
    /// Its log holds its prompt, and whatever was done.
    Logged,
    /// Work has begun that no log holds.
    Unlogged,
}

impl Launched<'_> {
    /// The verdict while it lives. Once its turn is over, the hang point is its exit.
    pub fn while_alive(&self, mut evidence: Evidence) -> Verdict {
        let echo_span = self.echo.session.open_span(Horizon::live(evidence.now));
        evidence.console_progress = echo_span.and_then(|span| span.quiet_since);
        let log = match self.log {
            Some(log) if !self.has_outrun(log) => log,
            None if !self.is_at_work(&evidence) => {
                return diagnose_unlogged(
                    self.session.clone(),
                    Startup::Starting,
                    self.at,
                    self.limits,
                    &evidence,
                );
            }
            _ => self.echo,
        };
        let mut verdict = diagnose(log, &evidence);
        if matches!(
            verdict.status,
            Status::Completed | Status::Failed | Status::Interrupted
        ) {
            verdict.error = verdict.error.and(self.error(log, &evidence));
            verdict.hang_point = standing::slow_exit(log, &evidence).or(verdict.hang_point);
        }
        if std::ptr::eq(log, self.echo) {
            return self.as_only_heard(verdict, &evidence);
        }
        verdict
    }

    /// The verdict once it has exited by itself with this code.
    pub fn after_exit(&self, code: i32, evidence: &Evidence) -> Verdict {
        let has_ended = |log: &Log| {
            log.session
                .own_turn()
                .is_some_and(|turn| !turn.is_waiting())
        };
        let (log, mut verdict) = match self.log {
            Some(log) if has_ended(log) || !has_ended(self.echo) => (log, diagnose(log, evidence)),
            _ if has_ended(self.echo) => (
                self.echo,
                self.as_only_heard(diagnose(self.echo, evidence), evidence),
            ),
            _ if code == 0 => return Verdict::new(Status::Completed, self.session.clone()),
            _ => {
                let why = say!(
                    "{} exited with code {} and logged no turn",
                    evidence.agent.name(),
                    code
                );
                (self.echo, outcome::failed(self.session.clone(), why))
            }
        };
        if let Some(known) = &mut verdict.error
            && let Some(error) = self.error(log, evidence)
        {
            // Without a turn, the error is the message of a start that failed.
            let summary = if has_ended(log) || error.cause.is_some() {
                error.summary.clone()
            } else {
                known.summary.clone()
            };
            *known = TurnError { summary, ..error };
            Advisor::new(self.log, evidence).advise(&mut verdict);
        }
        verdict
    }

    /// The verdict once a guard has ended it for this reason.
    pub fn after_guard(&self, why: Sentence) -> Verdict {
        Verdict {
            steps: self.log.map(last_steps).unwrap_or_default(),
            ..outcome::failed(self.session.clone(), why)
        }
    }

    /// How far the launch has got, as far as that decides how to go on.
    pub fn headway(&self, verdict: &Verdict, console: &Console, is_prompt_logged: bool) -> Headway {
        let is_heard_at_work = self
            .echo
            .session
            .own_turn()
            .is_some_and(|turn| turn.steps > 0 || !turn.batch.is_empty());
        match self.log {
            Some(log) if self.has_outrun(log) => Headway::Unlogged,
            _ if is_prompt_logged => Headway::Logged,
            _ if is_heard_at_work => Headway::Unlogged,
            None if self.session.path.is_none()
                && console.session_id.is_some()
                && !shows_no_work(verdict, console) =>
            {
                Headway::Unlogged
            }
            _ => Headway::None,
        }
    }

    /// The error of the turn, with what the console adds where the log names none.
    fn error(&self, log: &Log, evidence: &Evidence) -> Option<TurnError> {
        let printed = evidence.console.as_ref().and_then(|console| {
            console
                .last_error
                .as_ref()
                .or(console.possible_error.as_ref())
        });
        let turn = log.session.own_turn();
        match turn.and_then(|turn| turn.error.as_ref()).or(printed) {
            Some(failure) => Some(failure::describe(log, turn, Some(failure))),
            None => failure::of(log, turn?),
        }
    }

    /// Whether the console has gone on with a turn, further than the open calls of its log explain.
    fn has_outrun(&self, log: &Log) -> bool {
        let (Some(turn), Some(echo)) = (
            log.session.own_turn().filter(|turn| turn.is_waiting()),
            self.echo.session.own_turn(),
        ) else {
            return false;
        };
        let overdue_from = log
            .family()
            .filter_map(|member| member.session.last_at)
            .max()
            .map(|at| at + LOG_LAG);
        if !echo.is_open() || matches!(echo.stage, Stage::Said { .. }) {
            return echo.last_at > overdue_from;
        }
        let unlogged_calls = echo
            .recent
            .iter()
            .chain(&echo.batch)
            .filter(|step| step.sent.at > overdue_from)
            .count();
        // A cell may run any number of commands.
        unlogged_calls > turn.batch.len()
            && !turn
                .awaited_step()
                .is_some_and(|step| step.subject().is_cell())
    }

    /// Whether the console shows a turn under way, of which no log says anything.
    fn is_at_work(&self, evidence: &Evidence) -> bool {
        let has_worked = evidence
            .console
            .as_ref()
            .is_some_and(|console| console.has_worked && self.session.path.is_none());
        self.echo
            .session
            .own_turn()
            .is_some_and(|turn| self.is_ephemeral || has_worked || has_replied(turn))
    }

    /// Makes a verdict on the console's account one on the session.
    fn as_only_heard(&self, mut verdict: Verdict, evidence: &Evidence) -> Verdict {
        let name = evidence.agent.name();
        let why: Sentence = if self.is_ephemeral {
            say!("This run keeps no log, so only its output and its processes are known.")
        } else {
            let why = say!(
                "{}'s log has stopped growing while {} went on, as when the disk is full or the file was replaced. So this goes by its output.",
                name,
                name
            );
            verdict.warnings.insert(0, why.clone());
            why
        };
        for point in verdict.hang_point.iter_mut().chain(&mut verdict.earlier) {
            point.confidence = point.confidence.min(Confidence::Medium);
            point.evidence.push(why.clone());
            point.call_id = None;
            point.line = None;
            point.offset = None;
        }
        // Some versions wait for their MCP servers within the first turn.
        if let Some(point) = verdict
            .hang_point
            .as_mut()
            .filter(|point| point.kind == Kind::Model)
            && !self.echo.session.own_turn().is_some_and(has_replied)
            && let Some(length) = evidence
                .config
                .as_ref()
                .and_then(|config| config.longest_startup())
        {
            point.clock.declared.push((self.at, length));
        }
        verdict.session = self.session.clone();
        verdict.unanswered_calls.clear();
        verdict.read = None;
        verdict
    }
}

fn has_replied(turn: &Turn) -> bool {
    turn.steps > 0 || !turn.batch.is_empty() || turn.has_reply
}

/// Whether a launch that has no log is known to have done nothing. After a crash, the console may
/// lack its last lines.
fn shows_no_work(verdict: &Verdict, console: &Console) -> bool {
    let point = verdict
        .hang_point
        .as_ref()
        .filter(|_| verdict.status == Status::Hung);
    let event = point.and_then(|point| Some(point.hook.as_ref()?.event));
    let is_before_the_prompt = point.is_some_and(|point| point.kind == Kind::Startup)
        || matches!(
            event,
            Some(HookEvent::SessionStart | HookEvent::UserPromptSubmit)
        );
    let has_ended_in_order = point.is_some()
        || verdict
            .error
            .as_ref()
            .is_some_and(|error| error.cause.is_some());
    is_before_the_prompt || (has_ended_in_order && console.shows_every_call)
}
