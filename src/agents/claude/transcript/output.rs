//! Reading a `tool_result`.

use super::call::handle;
use super::line::{Line, first_text};
use crate::model::{Outcome, Output, Printed};
use crate::util::json::Json;

/// How much of the end of a giant text is kept.
const LONGEST: usize = 64 << 10;
/// What a refusal by a rule or by the permission mode says, in the versions that do not mark it.
const REFUSALS: [&str; 5] = [
    "requires approval",
    "haven't granted it yet",
    "has been denied",
    "require approval",
    "was blocked. For security",
];

/// The id of the work that a result says goes on in the background.
pub fn background_id(line: &Line<'_>, block: Json<'_>) -> Option<String> {
    // Only such a result is worth a look at its details, which repeat all that a tool printed.
    let start = first_text(block.get("content")).head(120)?;
    if !start.contains("background") && !start.starts_with("Async agent") {
        return None;
    }
    let [task, agent, status] = line.result.pick(["backgroundTaskId", "agentId", "status"]);
    let in_text = || {
        Some(
            start
                .strip_prefix("Command running in background with ID: ")?
                .split('.')
                .next()?
                .to_owned(),
        )
    };
    task.string()
        .or_else(|| {
            agent
                .string()
                .filter(|_| status.escaped() == Some(b"async_launched"))
        })
        .or_else(in_text)
}

/// One result of a line. `None` if it only closes a call whose process died with it open.
pub fn decode<'a>(line: &Line<'a>, block: Json<'a>) -> Option<Output<'a>> {
    let [id, content, is_error] = block.pick(["tool_use_id", "content", "is_error"]);
    let start = first_text(content).head(400).unwrap_or_default();
    let mut was_declined = false;
    let outcome = match line.call_ended.escaped() {
        Some(b"end_unknown") => return None,
        Some(_) if is_error.is_true() => Outcome::Aborted,
        _ if !is_error.is_true() => match background_id(line, block) {
            Some(id) => Outcome::Running(handle(&id)),
            None => Outcome::Answered,
        },
        _ if start.contains("[Request interrupted by user")
            || start.contains("This command was cut off") =>
        {
            Outcome::Aborted
        }
        _ if start.starts_with("The user doesn't want to") => {
            was_declined = true;
            Outcome::Failed
        }
        _ if line.decision.get("decision").escaped() == Some(b"reject")
            || (!start.starts_with("Exit code")
                && REFUSALS.iter().any(|words| start.contains(words))) =>
        {
            Outcome::Refused
        }
        _ => exit_code(&start).map_or(Outcome::Failed, Outcome::Exited),
    };
    let decode_text = if matches!(outcome, Outcome::Running(_)) {
        |_: Json<'_>| String::new()
    } else {
        text
    };
    Some(Output {
        call_id: id.text().unwrap_or_default(),
        was_terminated: start.contains("Command timed out after"),
        outcome,
        wall: None,
        nested_walls: Vec::new(),
        was_declined,
        printed: Printed::new(content, decode_text),
    })
}

fn exit_code(text: &str) -> Option<i64> {
    text.strip_prefix("Exit code ")?
        .lines()
        .next()?
        .parse()
        .ok()
}

/// What a tool printed, without Claude Code's own lines around it.
fn text(content: Json<'_>) -> String {
    let whole = match content.string() {
        Some(text) => text,
        None => content
            .items()
            .filter_map(|block| block.get("text").string())
            .collect::<Vec<_>>()
            .join("\n"),
    };
    let mut text = whole.as_str();
    if exit_code(text).is_some() {
        text = text.split_once('\n').map_or("", |(_, rest)| rest);
    } else if text.starts_with("<retrieval_status>") {
        let output = text.split_once("<output>").map_or("", |(_, rest)| rest);
        text = output.trim_end().trim_end_matches("</output>");
    } else if text == "(Bash completed with no output)" {
        text = "";
    }
    text[text.floor_char_boundary(text.len().saturating_sub(LONGEST))..].to_owned()
}
