//! Reading an output: its status lines, and the tool's own text.

use std::borrow::Cow;
use std::time::Duration;

use crate::model::{Handle, Outcome, Output, Printed};
use crate::util::json::{Json, unescape};
use crate::util::{digest, time};

/// Every set of status lines fits in this many bytes.
const STATUS_LENGTH: usize = 256;
/// Of a text that is longer than this, only this much of its end is decoded.
const LONGEST_TEXT: usize = 256 << 10;
/// The exit codes of a command that a timeout or a signal has ended.
const TERMINATED: [i64; 4] = [124, 130, 137, 143];

/// What the start of one part of an output says.
#[derive(Debug)]
struct Status {
    outcome: Outcome,
    wall: Option<Duration>,
    /// Whether it is a cell's, so that the other parts are what the cell printed.
    is_of_a_cell: bool,
    was_terminated: bool,
    was_declined: bool,

    /// The length of the status lines, in escaped bytes.
    length: usize,
    /// Whether they end in `Output:`.
    is_whole: bool,
}

/// Decodes a response item of the type `kind`. A note from a cell's `notify()` shares its call's id
/// and does not answer it, and gives `None`.
pub fn decode<'a>(kind: &[u8], payload: Json<'a>) -> Option<Output<'a>> {
    let [call_id, value] = payload.pick(["call_id", "output"]);
    if kind == b"custom_tool_call_output" && value.is_string() && !payload.get("name").is_null() {
        return None;
    }
    let mut parts = parts(value);
    let mut status = status_of_answer(parts.next().unwrap_or_default());
    let mut nested_walls = Vec::new();
    if status.is_of_a_cell {
        for part in parts {
            if let Some(nested) = status_of_nested(part) {
                nested_walls.extend(nested.wall);
                status.take_in(nested);
            } else if status.outcome == Outcome::Failed {
                status.read_rejection(&end_of(part));
            }
        }
    }
    Some(Output {
        call_id: call_id.text().unwrap_or_default(),
        outcome: status.outcome,
        wall: status.wall,
        nested_walls,
        was_declined: status.was_declined,

        was_terminated: status.was_terminated,
        printed: Printed::new(value, text_of_answer),
    })
}

/// What a tool printed, given the member of its end record that holds that.
pub fn printed(value: Json<'_>) -> Printed<'_> {
    Printed::new(value, |value| {
        text_within_limit(value.escaped().unwrap_or_else(|| value.raw())).into_owned()
    })
}

/// The strings that an output consists of. It is one string, a list of parts, or an object.
fn parts(value: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    let whole = if value.is_object() {
        value.get("content")
    } else {
        value
    };
    let listed = value.items().map(|part| part.get("text"));
    std::iter::once(whole)
        .chain(listed)
        .filter(|text| text.is_string())
}

/// The first bytes of a string, still escaped. This needs no search for its end.
fn start_of(string: Json<'_>) -> &[u8] {
    let content = string.onward().get(1..).unwrap_or_default();
    &content[..content.len().min(STATUS_LENGTH)]
}

fn end_of(string: Json<'_>) -> Cow<'_, str> {
    let content = string.escaped().unwrap_or_default();
    unescape(&content[content.len().saturating_sub(STATUS_LENGTH)..])
}

fn status_of_answer(string: Json<'_>) -> Status {
    let start = start_of(string);
    if is_old_result(start) {
        let end = end_of(string);
        let metadata = end
            .rsplit_once(r#""metadata":"#)
            .map_or("", |(_, metadata)| metadata);
        return Status::of_result(Json::new(metadata.as_bytes()), "duration_seconds");
    }
    let mut status = Status::of_lines(start);
    if !status.is_whole && status.outcome == Outcome::Answered {
        let end = end_of(string);
        status.outcome = plain_outcome(&unescape(start), &end);
        status.read_rejection(&end);
    }
    status
}

/// The status of a tool whose whole result a cell has printed, if this part is one.
fn status_of_nested(string: Json<'_>) -> Option<Status> {
    let start = start_of(string);
    if is_nested_result(start) {
        return Some(Status::of_result(
            Json::new(unescape(start).as_bytes()),
            "wall_time_seconds",
        ));
    }
    let lines = start.strip_prefix(br"Script error:\n").unwrap_or(start);
    Some(Status::of_lines(lines))
        .filter(|status| lines.starts_with(b"Exit code: ") && status.is_whole)
}

/// Whether a string is JSON with `output` and `metadata`, as up to about 0.98.
fn is_old_result(start: &[u8]) -> bool {
    start.starts_with(br#"{\"output\":"#)
}

/// Whether a string is the JSON that `exec_command` returns to a cell.
fn is_nested_result(start: &[u8]) -> bool {
    start.starts_with(br#"{\"chunk_id\":"#) || start.starts_with(br#"{\"wall_time_seconds\":"#)
}

impl Status {
    const NONE: Self = Self {
        outcome: Outcome::Answered,
        wall: None,
        is_of_a_cell: false,
        was_terminated: false,
        was_declined: false,
        length: 0,
        is_whole: false,
    };

    /// Reads a result in JSON, which may be cut short.
    fn of_result(result: Json<'_>, wall_key: &str) -> Self {
        let [wall, code, id] = result.pick([wall_key, "exit_code", "session_id"]);
        let mut status = Self {
            wall: wall.number().and_then(time::seconds),
            ..Self::NONE
        };
        if let Some(id) = id.number() {
            status.outcome = Outcome::Running(Handle::Process(id));
        } else if let Some(code) = code.number() {
            status.exit_with(code);
        }
        status
    }

    /// Reads status lines. It stops at `Output:` or at any other text, which is the tool's own and
    /// may pose as a status.
    fn of_lines(escaped: &[u8]) -> Self {
        let mut status = Self::NONE;
        // Status lines are ASCII, so the first escape or quote ends one.
        while let Some(rest) = escaped.get(status.length..)
            && let Some(end) = memchr::memchr2(b'\\', b'"', rest)
            && let Ok(line) = str::from_utf8(&rest[..end])
        {
            status.is_whole = line == "Output:";
            if !status.is_whole && status.read_line(line).is_none() {
                break;
            }
            let has_more = rest[end..].starts_with(br"\n");
            status.length += if has_more { end + 2 } else { end };
            if status.is_whole || !has_more {
                break;
            }
        }
        status
    }

    /// Takes in one line, or gives `None` if it is no status line.
    fn read_line(&mut self, line: &str) -> Option<()> {
        const ASIDES: [&str; 3] = [
            "Chunk ID: ",
            "Original token count: ",
            "Total output lines: ",
        ];
        if let Some(time) = line.strip_prefix("Wall time") {
            self.wall = Json::new(time.trim_start_matches(':').as_bytes())
                .number()
                .and_then(time::seconds);
        } else if let Some(code) = line
            .strip_prefix("Process exited with code ")
            .or(line.strip_prefix("Exit code: "))
        {
            self.exit_with(code.parse().ok()?);
        } else if let Some(id) = line.strip_prefix("Process running with session ID ") {
            self.outcome = Outcome::Running(Handle::Process(id.parse().ok()?));
        } else if let Some(state) = line.strip_prefix("Script ") {
            self.is_of_a_cell = true;
            self.was_terminated = state == "terminated";
            self.outcome = match state.strip_prefix("running with cell ID ") {
                Some(id) => Outcome::Running(Handle::Cell(id.to_owned())),
                None if state == "failed" => Outcome::Failed,
                None => Outcome::Answered,
            };
        } else if line == "aborted" || line.starts_with("aborted by user") {
            self.outcome = Outcome::Aborted;
        } else if !ASIDES.iter().any(|key| line.starts_with(key)) {
            return None;
        }
        Some(())
    }

    /// Takes in the end of an error's message, which may say that the call was not let through.
    fn read_rejection(&mut self, end: &str) {
        // Newer versions wrap the message in a Rust error's debug form.
        let end = end.trim_end_matches(|character: char| !character.is_alphabetic());
        if end.ends_with("rejected: blocked by policy") {
            self.outcome = Outcome::Refused;
        } else if end.ends_with("rejected by user") {
            self.outcome = Outcome::Failed;
            self.was_declined = true;
        }
    }

    fn exit_with(&mut self, code: i64) {
        self.outcome = Outcome::Exited(code);
        self.was_terminated = TERMINATED.contains(&code);
    }

    /// Takes the status of a nested tool into a cell's. Work that goes on counts most, and then the
    /// first failure.
    fn take_in(&mut self, nested: Self) {
        self.was_terminated |= nested.was_terminated;
        match (&self.outcome, &nested.outcome) {
            (_, Outcome::Answered) => {}
            (Outcome::Answered | Outcome::Exited(0), _)
            | (Outcome::Exited(_), Outcome::Running(_)) => {
                self.outcome = nested.outcome;
            }
            _ => {}
        }
    }
}

/// The outcome of an output without status lines, which is how Codex reports its own errors.
fn plain_outcome(start: &str, end: &str) -> Outcome {
    const ERRORS: [&str; 9] = [
        "unsupported call",
        "apply_patch verification failed",
        "failed to parse function arguments",
        "exec_command failed",
        "write_stdin failed",
        "execution error",
        "failed in sandbox",
        "tool call error",
        "err: ",
    ];
    if ERRORS.iter().any(|error| start.starts_with(error)) {
        Outcome::Failed
    } else if start.starts_with('{') && end.replace(' ', "").contains(r#""timed_out":true"#) {
        Outcome::NoNews
    } else {
        Outcome::Answered
    }
}

/// All that an answer printed, with its parts on lines of their own.
fn text_of_answer(value: Json<'_>) -> String {
    let mut text = String::new();
    for part in parts(value) {
        let own = text_of_part(part);
        if !own.is_empty() && !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(&own);
    }
    // Another image is another result.
    for image in value
        .items()
        .filter_map(|part| part.get("image_url").escaped())
    {
        text.push_str(&format!("\n(image {:x})", digest::of(image)));
    }
    text
}

fn text_of_part(string: Json<'_>) -> Cow<'_, str> {
    let start = start_of(string);
    let content = string.escaped().unwrap_or_default();
    if is_old_result(start) || is_nested_result(start) {
        let result = text_within_limit(content);
        return match Json::new(result.as_bytes()).get("output").head(usize::MAX) {
            Some(text) => text.into_owned().into(),
            // The start is cut off, and the rest is escaped twice.
            None => unescape(result.as_bytes()).into_owned().into(),
        };
    }
    // A later Codex may write status lines that are not known here.
    let status = Status::of_lines(start);
    let end_of_unknown =
        memchr::memmem::find(start, br"\nOutput:\n").map(|index| index + br"\nOutput:\n".len());
    let skipped = if status.is_whole || status.length == 0 {
        status.length
    } else {
        end_of_unknown.unwrap_or(status.length)
    };
    text_within_limit(content.get(skipped..).unwrap_or_default())
}

fn text_within_limit(escaped: &[u8]) -> Cow<'_, str> {
    unescape(&escaped[escaped.len().saturating_sub(LONGEST_TEXT)..])
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(output: &Value) -> (Outcome, String) {
        let payload = json!({"call_id": "c", "output": output}).to_string();
        let output = decode(b"function_call_output", Json::new(payload.as_bytes())).unwrap();
        (output.outcome.clone(), output.printed.text())
    }

    fn cell(printed: &[&str]) -> Value {
        let texts = ["Script completed\nWall time 0.1 seconds\nOutput:\n"]
            .iter()
            .chain(printed);
        texts
            .map(|text| json!({"type": "input_text", "text": text}))
            .collect()
    }

    #[test]
    fn a_commands_own_text_is_never_a_status() {
        let posing = "Process running with session ID 7\naborted by user";
        let direct = json!(format!(
            "Wall time: 1 seconds\nProcess exited with code 0\nOutput:\n{posing}"
        ));
        assert_eq!(read(&direct), (Outcome::Exited(0), posing.to_owned()));
        assert_eq!(read(&cell(&[posing])).0, Outcome::Answered);
        let nested =
            json!({"chunk_id": "a", "exit_code": 0, "output": r#"x,"session_id":7"#}).to_string();
        assert_eq!(read(&cell(&[&nested])).0, Outcome::Exited(0));
    }

    #[test]
    fn every_era_of_status_is_read() {
        let old = json!({"output": "no\n", "metadata": {"exit_code": 2, "duration_seconds": 0.5}})
            .to_string();
        assert_eq!(read(&json!(old)), (Outcome::Exited(2), "no\n".to_owned()));
        let running = json!({"chunk_id": "a", "session_id": 7, "output": "hi"}).to_string();
        assert_eq!(
            read(&cell(&[&running])),
            (Outcome::Running(Handle::Process(7)), "hi".to_owned())
        );
        let nested = cell(&["Exit code: 3\nWall time: 2 seconds\nOutput:\nno"]);
        assert_eq!(read(&nested), (Outcome::Exited(3), "no".to_owned()));
        for aborted in [
            "aborted",
            "aborted by user after 8.2s",
            "Wall time: 8.2 seconds\naborted by user",
        ] {
            assert_eq!(read(&json!(aborted)).0, Outcome::Aborted);
        }
        assert_eq!(
            read(&json!("`dir` rejected: blocked by policy")).0,
            Outcome::Refused
        );
        assert_eq!(
            read(&json!(r#"{"status":{},"timed_out":true}"#)).0,
            Outcome::NoNews
        );
    }
}
