//! Stand-ins for commands and results in a skeleton. They hold no content, and are new or the same
//! to the fold exactly where the originals were.

pub use super::tools::stand_in as tool;
use super::{Numbers, command_shape};
use crate::model::{Action, Invocation, Outcome, Output, Printed};
use crate::session::progress::identity;
use crate::session::progress::text::{self, TextKind};
use crate::util::sentence::WITHHELD;
use crate::util::shell;

/// How many different lines of one output get a stand-in, the last ones.
const MOST_LINES: usize = 32;

/// What the fold makes of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextForm {
    /// It is compared as a whole with other results.
    Result,
    /// It is a piece of running work's output, in which each line is new or not.
    Lines,
}

impl TextForm {
    /// The form of an answer to a call that is no poll.
    pub fn of(output: &Output<'_>) -> Self {
        if matches!(output.outcome, Outcome::Running(_)) {
            Self::Lines
        } else {
            Self::Result
        }
    }
}

/// A command's shape with its number. Where the shape would read otherwise to the fold than the
/// command did, a known command that reads the same takes its place.
pub fn command(script: &str, numbers: &mut Numbers) -> String {
    let shape = command_shape(script);
    let number = numbers.of(("command", identity::of_script(script)));
    let sleep = shell::sleeps(script);
    let traits = |text: &str| {
        (
            shell::only_reads(text),
            sleep.is_none() && shell::is_polling(text),
        )
    };
    let shown = match traits(script) {
        _ if sleep.is_some() && shell::commands(shape.as_str()).count() > 1 => WITHHELD,
        own if own == traits(shape.as_str()) => shape.as_str(),
        (true, true) => "pgrep …",
        (true, false) => "cat …",
        (false, true) => "test …",
        (false, false) => WITHHELD,
    };

    let action = Action::Command {
        text: Some(script.to_owned()),
        is_escalated: false,
    };
    if let Some(reading) = identity::reading(&Invocation::new("", action)) {
        let subject = numbers.of(("subject", reading.subject));
        let range = match reading.lines.end {
            u64::MAX => String::new(),
            end => format!(" {},{}p", reading.lines.start, end - 1),
        };
        // The subject and the range say all that can differ, but for one count.
        let count = if range.is_empty() {
            format!(" -{number}")
        } else {
            String::new()
        };
        return format!("{shown} #{subject}{range}{count}");
    }
    let mut waits = String::new();
    if let Some(sleep) = sleep {
        // With work on both sides, a short sleep is no pause.
        let before = if shell::is_polling(script) {
            ""
        } else {
            "… ; "
        };
        waits += &format!("{before}sleep {} ; ", sleep.as_secs_f64());
    }
    if let Some(limit) = shell::timeout(script) {
        waits += &format!("timeout {} ; ", limit.as_secs_f64());
    }
    format!("{waits}{shown} #{number}")
}

/// An answer that is a piece of work, and equal to another, just where the original was.
pub fn answer(answer: &str, numbers: &mut Numbers) -> String {
    match identity::of_answer(answer) {
        Some(digest) => format!(
            "{:.<1$}",
            numbers.of(("answer", digest)),
            identity::SHORTEST_WORK
        ),
        None => WITHHELD.to_owned(),
    }
}

/// A text that is empty, equal to another or like a failure just where the original was.
pub fn text(
    outcome: &Outcome,
    printed: Printed<'_>,
    form: TextForm,
    numbers: &mut Numbers,
) -> String {
    let printed = printed.text();
    if printed.trim().is_empty() {
        return String::new();
    }
    let ending = if text::reads_like_failure(&printed) {
        " failed"
    } else {
        ""
    };
    if form == TextForm::Lines && text::is_more_dots(&printed) {
        return ".".to_owned();
    }
    if form == TextForm::Result || outcome.is_failure() {
        return format!(
            "result {}{ending}",
            numbers.of(("result", identity::of_result(outcome, &printed)))
        );
    }
    let mut lines = Vec::new();
    for line in text::line_digests(&printed, TextKind::Output)
        .into_iter()
        .rev()
    {
        if lines.len() < MOST_LINES && !lines.contains(&line) {
            lines.push(line);
        }
    }
    let numbered: Vec<_> = lines
        .iter()
        .rev()
        .map(|line| format!("line {}", numbers.of(("line", line))))
        .collect();
    // A spinner says nothing, and is not nothing either.
    if numbered.is_empty() {
        "|".to_owned()
    } else {
        numbered.join("\n")
    }
}
