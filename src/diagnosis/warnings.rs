//! What the reader of a verdict should know besides it: what a whole turn shows, and what the
//! reading lacks.

use super::{Advisor, Evidence, Log, Remedy, Writer, earlier};
use crate::contract::{Status, Verdict};
use crate::say;
use crate::session::{MOST_NOTABLE, Repeated, Stage, Turn};
use crate::util::sentence::{Count, Sentence};

/// This many commands that all went the same bad way are no coincidence.
const SEVERAL: u64 = 3;
/// From this many short polls on, they cost more than the work that they ask after.
const MANY_POLLS: u64 = 100;

pub(super) fn of(
    log: &Log,
    verdict: &Verdict,
    evidence: &Evidence,
    advisor: &Advisor,
) -> Vec<Sentence> {
    let mut warnings = Vec::new();
    for (finding, remedy) in log.session.own_turn().map(of_turn).unwrap_or_default() {
        warnings.push(match advisor.word(remedy, verdict) {
            Some(remedy) => say!("{} {}", finding, remedy),
            None => finding,
        });
    }
    if log.session.has_two_writers {
        warnings.push(say!(
            "Two processes have written to this session at once, each in a turn of its own."
        ));
    }
    warnings.extend(of_damage(log));
    warnings.extend(of_limits(log));

    let is_open = matches!(verdict.status, Status::Running | Status::Unfinished);
    if is_open && matches!(evidence.writer, Writer::Unknown) {
        warnings.push(say!(
            "A {} is running that this user has no permission to look into, so the verdict rests on the file alone.",
            evidence.agent.name()
        ));
    }
    if let Some(config) = &evidence.config
        && verdict.status != Status::Completed
    {
        warnings.extend(config.problems.iter().cloned());
    }
    warnings.extend(earlier::short_interrupt(log, evidence));
    warnings
}

/// What no single wait of a turn shows, each with its remedy.
fn of_turn(turn: &Turn) -> Vec<(Sentence, Remedy)> {
    let tally = &turn.tally;
    let mut findings = Vec::new();
    if tally.refused > 0 && tally.commands == 0 {
        let finding = say!(
            "Every command of the turn was refused by policy ({}), so it cannot have done much.",
            Count(tally.refused, "command")
        );
        findings.push((finding, Remedy::AllowCommands));
    }
    if let Some(fastest) = tally.fastest_slow_look
        && tally.slow_looks >= SEVERAL
        && tally.has_slow_trifle
        && tally.quick == 0
    {
        let finding = say!(
            "Every trivial command of the turn took {} or more ({}).",
            fastest,
            Count(tally.slow_looks, "command")
        );
        findings.push((finding, Remedy::SpeedUpCommands));
    }
    if tally.terminated >= SEVERAL && tally.ended == 0 {
        let finding = say!(
            "No command of the turn ever ended by itself: {} had to be terminated.",
            Count(tally.terminated, "command")
        );
        findings.push((finding, Remedy::SpeedUpCommands));
    }
    if tally.short_polls >= MANY_POLLS {
        let finding = say!(
            "The model made {}, and polling took {}.",
            Count(tally.short_polls, "short poll"),
            Count(tally.polling_tokens, "token")
        );
        findings.push((finding, Remedy::PollLess));
    }
    if let Some(repeat) = turn
        .repeat()
        .filter(|repeat| matches!(repeat.what, Repeated::HookPrompt))
        && turn.is_complete()
        && turn.stage == Stage::Requested
    {
        let finding = say!(
            "A Stop hook sent the answer back {}, and the turn was ended against it.",
            Count(repeat.tries, "time")
        );
        findings.push((finding, Remedy::LetStopHookPass));
    }
    if let Some(sleep) = turn.info.sleep {
        let finding = say!(
            "The machine slept for {} of the turn, so its waits are not certain.",
            sleep.asleep
        );
        findings.push((finding, Remedy::KeepAwake));
    }
    findings
}

fn of_damage(log: &Log) -> Vec<Sentence> {
    let damage = &log.reader.damage;
    let mut warnings = Vec::new();
    if damage.torn > 0 {
        warnings.push(say!("Skipped {}.", Count(damage.torn, "damaged line")));
    }
    if damage.invalid_utf8 > 0 {
        warnings.push(say!(
            "Found invalid UTF-8 in {}.",
            Count(damage.invalid_utf8, "line")
        ));
    }
    if damage.nul_bytes > 0 {
        warnings.push(say!(
            "Skipped {}, as a crash leaves them.",
            Count(damage.nul_bytes, "NUL byte")
        ));
    }
    if damage.unknown_at_end > 0 {
        warnings.push(say!(
            "The log ends in {} of an unknown type, which the verdict leaves out.",
            Count(damage.unknown_at_end, "record")
        ));
    }
    if log.header().is_none() {
        warnings.push(say!(
            "The log has no header, so its session and version are unknown."
        ));
    }
    warnings
}

/// The limits of the reading that this log has reached.
fn of_limits(log: &Log) -> Vec<Sentence> {
    let size = |bytes: u64| {
        if bytes < 4 << 20 {
            say!("{} KiB", bytes >> 10)
        } else {
            say!("{} MiB", bytes >> 20)
        }
    };
    let mut warnings = Vec::new();
    if log.from > 0 {
        warnings.push(say!(
            "Read the last {} of {}. `--full` also finds older hang points and calls, and line numbers.",
            size(log.end() - log.from),
            size(log.end())
        ));
    }
    if log.settings_are_distant {
        warnings.push(say!(
            "The model and policy are those at the start of the log, as its end names none."
        ));
    }
    if log.session.has_dropped_spans() {
        warnings.push(say!(
            "Only the last {} long waits were looked at.",
            MOST_NOTABLE
        ));
    }
    if log.session.has_dropped_calls() {
        warnings.push(say!(
            "Too many calls have no output to list them all: only the first ones and the last are."
        ));
    }
    warnings
}
