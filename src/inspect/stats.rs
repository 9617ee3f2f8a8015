//! Summing the timelines of many sessions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::scan::Lister;
use super::timeline::{Drawing, Turns, horizon_of};
use super::{Inspector, Observer};
use crate::contract::stats::{CostlyCommand, CostlyHang, Failures, Stats, VersionRate};
use crate::contract::timeline::{Category, TurnTimeline};
use crate::contract::{AgentId, Cause, HangPoint, SCHEMA, Verdict, WaitEnd};
use crate::diagnosis::{Advisor, Evidence, Log, Writer, failure_of_last_turn};
use crate::model::{Body, FailureKind, Record};
use crate::session::{Awaited, Horizon, Session, Span};
use crate::util::sentence::excerpt;
use crate::util::time::{self, Time};

/// How many hangs, and how many commands, are listed.
const MOST_LISTED: usize = 10;
/// A run of a command counts from this many seconds on.
const SHORTEST_RUN: f64 = 1.0;
const LONGEST_COMMAND: usize = 1000;
/// A rate from fewer turns says little.
const FEW_TURNS: u64 = 100;

/// Makes the stats of each session of a scan.
pub struct Accountant<'a> {
    pub inspector: &'a Inspector,
    /// Turns that had ended by then are left out.
    pub since: Option<Time>,
}

/// What is noted of one session's records.
pub struct Notes {
    drawing: Drawing,
    /// By the number of each turn that failed: when, and why.
    failures: BTreeMap<u64, (Option<Time>, Option<FailureKind>)>,
    /// The repeats that are over.
    repeats: Vec<Span>,
}

fn is_a_repeat(span: &Span) -> bool {
    matches!(span.awaited, Awaited::Repeat(_))
}

impl Observer for Notes {
    fn restart(&mut self) {
        self.drawing.restart();
        self.failures.clear();
        self.repeats.clear();
    }

    fn observe(&mut self, record: &Record<'_>, session: &Session) {
        self.drawing.observe(record, session);
        self.repeats.extend(
            session
                .just_closed()
                .iter()
                .filter(|span| is_a_repeat(span))
                .cloned(),
        );
        if matches!(record.body, Body::TurnCompleted { .. } | Body::Error(_))
            && let Some((turn, error)) = session.own_turn().zip(failure_of_last_turn(session))
        {
            self.failures
                .insert(turn.info.number, (record.mark.at, error.cause));
        }
    }
}

impl Lister for Accountant<'_> {
    type Line = Stats;
    type Notes = Notes;

    fn begin(&self) -> Notes {
        Notes {
            drawing: Drawing::new(Turns::All),
            failures: BTreeMap::new(),
            repeats: Vec::new(),
        }
    }

    fn line(&self, verdict: &Verdict, log: &Log, notes: Notes) -> Stats {
        let drawn = notes.drawing.finish(log, verdict, horizon_of(verdict));
        let is_wanted = |turn: &TurnTimeline| self.is_in_time(turn.started_at, turn.seconds);
        let turns: Vec<_> = drawn
            .into_iter()
            .map(|turn| turn.describe(log, 0))
            .filter(is_wanted)
            .collect();
        let mut stats = Stats {
            sessions: 1,
            turns: turns.len() as u64,
            loop_tokens: self.loop_tokens(notes.repeats, log),
            ..Stats::default()
        };
        for turn in &turns {
            match &turn.totals {
                Some(totals) => {
                    // While the machine slept, nothing was waited for.
                    let slept = turn
                        .slept_seconds
                        .unwrap_or_default()
                        .min(totals.other_seconds);
                    stats.totals.add(totals);
                    stats.totals.other_seconds -= slept;
                    stats.seconds += turn.seconds.unwrap_or_default() - slept;
                }
                None => stats.untimed_turns += 1,
            }
        }
        let failures = notes
            .failures
            .into_values()
            .filter(|(at, _)| *at >= self.since);
        stats.failures = failures
            .map(|(_, cause)| Failures { cause, turns: 1 })
            .collect();

        let current = verdict.hang_point.iter().filter(|_| verdict.is_hang());
        let hangs: Vec<_> = verdict
            .earlier
            .iter()
            .chain(current)
            .filter(|point| {
                point.ended != Some(WaitEnd::Failed)
                    && point.cause != Some(Cause::MachineSlept)
                    && self.is_in_time(point.since, point.waited_seconds)
            })
            .collect();
        let version = verdict.session.version().map(str::to_owned);
        stats.versions.push(rate(
            verdict.session.agent,
            version,
            stats.turns,
            hangs.len() as u64,
        ));
        self.add_costs(&mut stats, &hangs, &turns, verdict, log);
        stats
    }
}

impl Accountant<'_> {
    fn is_in_time(&self, began: Option<Time>, seconds: Option<f64>) -> bool {
        began.map(|at| at + seconds.and_then(time::seconds).unwrap_or_default()) >= self.since
    }

    fn loop_tokens(&self, closed: Vec<Span>, log: &Log) -> u64 {
        let unclosed = [
            log.session.abandoned_spans(),
            log.session.open_spans(Horizon::LOG_STOPS),
        ];
        let spans = closed.into_iter().chain(unclosed.into_iter().flatten());
        let tokens = spans.filter_map(|span| match span.awaited {
            Awaited::Repeat(repeat) if repeat.last_at >= self.since => Some(repeat.tokens),
            _ => None,
        });
        tokens.fold(0, u64::saturating_add)
    }

    /// Adds a session's hangs and commands, each with its remedy.
    fn add_costs(
        &self,
        stats: &mut Stats,
        hangs: &[&HangPoint],
        turns: &[TurnTimeline],
        verdict: &Verdict,
        log: &Log,
    ) {
        let commands = commands_of(turns);
        if hangs.is_empty() && commands.is_empty() {
            return;
        }
        let evidence = Evidence {
            config: self.inspector.config_of(log).filter(|_| !hangs.is_empty()),
            ..Evidence::new(self.inspector.agent(), self.inspector.now, Writer::Gone)
        };
        let (advisor, session) = (Advisor::new(Some(log), &evidence), &verdict.session);
        for point in hangs.iter().filter(|point| point.stalled) {
            stats.hangs.push(CostlyHang {
                seconds: point.waited_seconds.unwrap_or_default(),
                kind: point.kind,
                subject: point.subject().map(|text| excerpt(text, LONGEST_COMMAND)),
                since: point.since,
                session_id: session.id.clone(),
                remedy: advisor.remedy_for_hang(point, session),
            });
        }
        for (command, (seconds, runs, polls)) in commands {
            stats.commands.push(CostlyCommand {
                remedy: advisor.remedy_for_command(command, seconds, polls, session),
                command: command.to_owned(),
                seconds,
                runs,
                polls,
                session_id: session.id.clone(),
            });
        }
    }
}

/// The seconds, the runs and the polls of each command.
fn commands_of(turns: &[TurnTimeline]) -> HashMap<&str, (f64, u64, u64)> {
    let mut commands: HashMap<&str, (f64, u64, u64)> = HashMap::new();
    for row in turns.iter().flat_map(|turn| &turn.rows) {
        let Some((command, seconds)) = row.command.as_deref().zip(row.seconds) else {
            continue;
        };
        let (runs, polls) = match row.kind {
            Category::Commands if seconds >= SHORTEST_RUN => (row.count, 0),
            Category::Polling => (0, row.count),
            _ => continue,
        };
        let sums = commands.entry(command).or_default();
        *sums = (sums.0 + seconds, sums.1 + runs, sums.2 + polls);
    }
    commands
}

fn rate(agent: AgentId, version: Option<String>, turns: u64, stalls: u64) -> VersionRate {
    VersionRate {
        agent,
        version,
        turns,
        stalls,
        stalls_per_100_turns: 100.0 * stalls as f64 / turns.max(1) as f64,
        has_few_turns: turns < FEW_TURNS,
    }
}

/// The stats of all these sessions together.
pub fn sum(sessions: Vec<Stats>) -> Stats {
    let mut all = Stats {
        schema: SCHEMA,
        ..Stats::default()
    };
    let mut failures = BTreeMap::new();
    let mut versions = BTreeMap::new();
    for one in sessions {
        all.sessions += one.sessions;
        all.turns += one.turns;
        all.untimed_turns += one.untimed_turns;
        all.seconds += one.seconds;
        all.totals.add(&one.totals);
        all.loop_tokens = all.loop_tokens.saturating_add(one.loop_tokens);
        all.hangs.extend(one.hangs);
        all.commands.extend(one.commands);
        for failure in one.failures {
            *failures.entry(failure.cause).or_insert(0) += failure.turns;
        }
        for own in one.versions.into_iter().filter(|own| own.turns > 0) {
            let sums: &mut (u64, u64) = versions.entry((own.agent, own.version)).or_default();
            *sums = (sums.0 + own.turns, sums.1 + own.stalls);
        }
    }
    all.hangs
        .sort_by(|first, second| second.seconds.total_cmp(&first.seconds));
    all.hangs.truncate(MOST_LISTED);
    all.commands = costliest(all.commands);
    all.failures = failures
        .into_iter()
        .map(|(cause, turns)| Failures { cause, turns })
        .collect();
    all.failures.sort_by_key(|failure| Reverse(failure.turns));
    all.versions = versions
        .into_iter()
        .map(|((agent, version), (turns, stalls))| rate(agent, version, turns, stalls))
        .collect();
    all.versions.sort_by_cached_key(|own| {
        (
            own.agent,
            Reverse(
                own.version
                    .as_deref()
                    .and_then(|text| semver::Version::parse(text).ok()),
            ),
        )
    });
    all
}

/// Joins the entries of each command, under the session in which it took longest.
fn costliest(mut commands: Vec<CostlyCommand>) -> Vec<CostlyCommand> {
    commands.sort_by(|first, second| {
        first
            .command
            .cmp(&second.command)
            .then(second.seconds.total_cmp(&first.seconds))
    });
    commands.dedup_by(|next, kept| {
        let is_same = next.command == kept.command;
        if is_same {
            kept.seconds += next.seconds;
            kept.runs += next.runs;
            kept.polls += next.polls;
        }
        is_same
    });
    commands.sort_by(|first, second| second.seconds.total_cmp(&first.seconds));
    commands.truncate(MOST_LISTED);
    commands
}
