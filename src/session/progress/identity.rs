//! When two calls, or two results, count as the same.

use std::ops::Range;

use super::text::{self, TextKind};
use crate::model::{Action, Call, Invocation, Outcome};
use crate::util::digest::{self, Digest};
use crate::util::shell;

/// An answer of fewer bytes than this only says how things stand.
pub const SHORTEST_WORK: usize = 400;

/// Equal for calls that do the same work, even with another timeout or another pause.
pub fn of_call(call: &Call) -> u64 {
    let mut digest = Digest::new();
    for invocation in &call.invocations {
        match (&invocation.action, invocation.command()) {
            (Action::Sleep, _) => {}
            (
                Action::Poll {
                    handle: Some(handle),
                    sends_input: false,
                },
                _,
            ) => digest.add(handle),
            (_, Some(_)) if !invocation.is_partial => digest.add(of_command(invocation)),
            _ => return call.digest,
        }
    }
    if call.invocations.is_empty() {
        call.digest
    } else {
        digest.finish()
    }
}

/// Equal for the same command in the same folder.
pub fn of_command(invocation: &Invocation) -> u64 {
    let script = invocation.command().unwrap_or_default();
    digest::of((&invocation.folder, of_script(script)))
}

/// Equal for scripts that differ only in how long they sleep, or in a random temporary name.
pub fn of_script(script: &str) -> u64 {
    let mut digest = Digest::new();
    let mut before = "";
    for word in script.split_ascii_whitespace() {
        let is_pause = ["sleep", "start-sleep", "-seconds"]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(before));
        if !is_pause {
            digest.add(text::word_digest(word, TextKind::Output));
        }
        before = word;
    }
    digest.finish()
}

/// Equal for answers that report the same result.
pub fn of_result(outcome: &Outcome, printed: &str) -> u64 {
    let has_failed = outcome.is_failure() || text::reads_like_failure(printed);
    let kind = if has_failed {
        TextKind::Failure
    } else {
        TextKind::Output
    };
    let exit_code = match outcome {
        Outcome::Exited(code) => *code,
        _ => 0,
    };
    digest::of((exit_code, text::line_digests(printed, kind)))
}

/// Equal for answers with the same text. `None` for one that is too short to be a piece of work.
pub fn of_answer(answer: &str) -> Option<u64> {
    (answer.len() >= SHORTEST_WORK).then(|| digest::of(answer))
}

/// What a reading command looks at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// Equal for commands that differ only in their line range.
    pub subject: u64,
    pub lines: Range<u64>,
}

/// What an invocation reads, if it is a command that only reads.
pub fn reading(invocation: &Invocation) -> Option<Reading> {
    const COUNTS: [&str; 5] = ["-n", "-first", "-last", "-totalcount", "-tail"];
    let script = invocation
        .command()
        .filter(|script| shell::only_reads(script))?;
    let mut digest = Digest::new();
    digest.add(&invocation.folder);
    let mut lines = 0..u64::MAX;
    let mut selections = Vec::new();
    let mut before = "";
    for word in script.split_ascii_whitespace() {
        let is_number =
            !word.starts_with('+') && word.trim_start_matches('-').parse::<u64>().is_ok();
        let follows_a_count = COUNTS.iter().any(|flag| flag.eq_ignore_ascii_case(before));
        let range = sed_range(word);
        if range.is_some() || (is_number && (follows_a_count || word.starts_with('-'))) {
            selections.push(word);
        } else {
            digest.add(word);
        }
        lines = range.unwrap_or(lines);
        before = word;
    }
    // Several, as in `head -n 400 | tail -n 200`, select what no single range says.
    if selections.len() > 1 {
        digest.add(selections);
    }
    Some(Reading {
        subject: digest.finish(),
        lines,
    })
}

/// The lines that an argument such as `'1,200p'` selects.
fn sed_range(word: &str) -> Option<Range<u64>> {
    let range = word.trim_matches(['\'', '"', ';']).strip_suffix('p')?;
    let (first, last) = range.split_once(',')?;
    Some(first.parse().ok()?..last.parse::<u64>().ok()?.saturating_add(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(text: &str) -> Invocation {
        let action = Action::Command {
            text: Some(text.to_owned()),
            is_escalated: false,
        };
        Invocation::new("shell", action)
    }

    #[test]
    fn a_pause_makes_no_difference_and_a_folder_does() {
        assert_eq!(
            of_script("sleep 5; cat flag"),
            of_script("sleep 30; cat flag")
        );
        assert_ne!(
            of_script("ffmpeg -ss 00:01:10"),
            of_script("ffmpeg -ss 00:01:20")
        );
        let elsewhere = Invocation {
            folder: Some("api".to_owned()),
            ..command("git status")
        };
        assert_ne!(of_command(&elsewhere), of_command(&command("git status")));
    }

    #[test]
    fn a_reading_is_a_subject_and_a_range() {
        let read = |text| reading(&command(text)).unwrap();
        assert_eq!(
            read("sed -n '1,200p' a.py").subject,
            read("sed -n '1,240p' a.py").subject
        );
        assert_eq!(read("sed -n '1,200p' a.py").lines, 1..201);
        assert_eq!(read("head -n 50 a.py"), read("head -n 80 a.py"));
        assert_ne!(read("cat 1").subject, read("cat 2").subject);
        assert_ne!(
            read("head -n 200 a | tail -n 100"),
            read("head -n 300 a | tail -n 100")
        );
        assert_ne!(read("tail -n +200 a"), read("tail -n +400 a"));
        assert_eq!(reading(&command("make")), None);
    }
}
