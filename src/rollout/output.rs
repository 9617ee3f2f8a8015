//! The output of a call: its status lines, and where the tool's own text is.

use std::borrow::Cow;
use std::time::Duration;

use super::json::{Json, unescape};
use super::{Handle, Printed};
use crate::util::time;

/// Every status header fits in this many bytes.
const HEADER: usize = 256;
/// Status lines that say nothing of the outcome.
const ASIDES: [&str; 3] = [
    "Chunk ID: ",
    "Original token count: ",
    "Total output lines: ",
];

#[derive(Debug)]
pub struct Output<'a> {
    /// Empty where Codex could not parse the call.
    pub call_id: Cow<'a, str>,
    pub outcome: Outcome,
    /// The wall time that Codex reports, which leaves out approvals and hooks.
    pub wall: Option<Duration>,
    text: Text<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Answered, and nothing says how it went.
    Answered,
    Exited(i64),
    /// Answered for now, while the work goes on.
    Running(Handle),
    /// `wait_agent` gave up for now.
    NoNews,
    Failed,
    Refused,
    Aborted,
}

/// Where a tool's own text is.
#[derive(Clone, Copy, Default)]
struct Text<'a> {
    string: Json<'a>,
    /// The length of the status header at its start, in escaped bytes.
    header: usize,
    /// Whether the string is JSON, with the text in its `output`.
    nested: bool,
}

impl<'a> Output<'a> {
    /// `None` for a note from `notify()`, which shares its call's id and does not answer it.
    pub(super) fn decode(kind: &[u8], payload: Json<'a>) -> Option<Self> {
        let [call_id, value] = payload.pick(["call_id", "output"]);
        if kind == b"custom_tool_call_output" && value.is_string() && !payload.get("name").is_null()
        {
            return None;
        }
        let call_id = call_id.text().unwrap_or_default();
        let mut output = Self {
            call_id,
            outcome: Outcome::Answered,
            wall: None,
            text: Text::default(),
        };
        let mut parts = value
            .items()
            .map(|part| part.get("text"))
            .filter(|text| text.is_string());
        let first = if value.is_object() {
            value.get("content")
        } else {
            parts.next().unwrap_or(value)
        };
        if output.read_first(first) == Some(Printer::Cell) {
            parts.for_each(|part| output.read_printed(part));
        }
        Some(output)
    }

    fn read_first(&mut self, string: Json<'a>) -> Option<Printer> {
        let content = string.onward().strip_prefix(b"\"")?;
        self.text = Text {
            string,
            header: 0,
            nested: false,
        };
        if content.starts_with(br#"{\"output\":"#) {
            self.read_old_json(string.escaped()?);
            return Some(Printer::Tool);
        }
        let mut start = &content[..content.len().min(HEADER)];
        let mut printer = Printer::Tool;
        // Stops at `Output:` or at any other text, which is the command's own and may pose as a status.
        while let Some(line) = take_line(&mut start) {
            match self.read_status(line) {
                Some(Printer::Cell) => printer = Printer::Cell,
                Some(Printer::Tool) => {}
                None if line == b"Output:" => {
                    self.text.header += line.len() + 2;
                    return Some(printer);
                }
                None => break,
            }
            self.text.header += line.len() + 2;
        }
        if self.outcome == Outcome::Answered {
            self.outcome = plain_outcome(&string.head(HEADER)?, &self.printed().tail());
        }
        Some(printer)
    }

    fn read_status(&mut self, line: &[u8]) -> Option<Printer> {
        let after = |start: &str| str::from_utf8(line.strip_prefix(start.as_bytes())?).ok();
        if let Some(time) = after("Wall time") {
            self.wall = Json::new(time.trim_start_matches(':').as_bytes())
                .number()
                .and_then(time::seconds);
        } else if let Some(code) =
            after("Process exited with code ").or_else(|| after("Exit code: "))
        {
            self.outcome = Outcome::Exited(code.parse().ok()?);
        } else if let Some(id) = after("Process running with session ID ") {
            self.outcome = Outcome::Running(Handle::Process(id.parse().ok()?));
        } else if let Some(state) = after("Script ") {
            self.outcome = match state.strip_prefix("running with cell ID ") {
                Some(id) => Outcome::Running(Handle::Cell(id.to_owned())),
                None if state == "failed" => Outcome::Failed,
                None => Outcome::Answered,
            };
            return Some(Printer::Cell);
        } else if line == b"aborted" || line.starts_with(b"aborted by user") {
            self.outcome = Outcome::Aborted;
        } else if !ASIDES.iter().any(|key| line.starts_with(key.as_bytes())) {
            return None;
        }
        Some(Printer::Tool)
    }

    /// Up to about 0.98: a string of JSON with `output` and then `metadata`.
    fn read_old_json(&mut self, escaped: &[u8]) {
        let end = unescape(&escaped[escaped.len().saturating_sub(96)..]);
        let metadata = end
            .rsplit_once(r#""metadata":"#)
            .map(|(_, rest)| rest)
            .unwrap_or_default();
        let [code, seconds] =
            Json::new(metadata.as_bytes()).pick(["exit_code", "duration_seconds"]);
        self.outcome = code.number().map_or(Outcome::Answered, Outcome::Exited);
        self.wall = seconds.number().and_then(time::seconds);
        self.text.nested = true;
    }

    /// Something that a cell printed, which may be the whole result of a nested command.
    fn read_printed(&mut self, string: Json<'a>) {
        let content = &string.onward()[1..];
        let is_result = content.starts_with(br#"{\"chunk_id\":"#)
            || content.starts_with(br#"{\"wall_time_seconds\":"#);
        if !content.starts_with(b"\"") {
            self.text = Text {
                string,
                header: 0,
                nested: is_result,
            };
        }
        if self.outcome == Outcome::Failed && is_refusal(&self.printed().tail()) {
            self.outcome = Outcome::Refused;
        }
        if !is_result || !matches!(self.outcome, Outcome::Answered | Outcome::Exited(_)) {
            return;
        }
        for (key, value) in leading_numbers(content) {
            match (key, &self.outcome) {
                (b"session_id", _) => {
                    self.outcome = value.number().map_or(Outcome::Answered, |id| {
                        Outcome::Running(Handle::Process(id))
                    })
                }
                (b"exit_code", Outcome::Answered | Outcome::Exited(0)) => {
                    self.outcome = value.number().map_or(Outcome::Answered, Outcome::Exited);
                }
                _ => {}
            }
        }
    }

    /// The tool's own text.
    pub fn printed(&self) -> Printed<'a> {
        let Text {
            string,
            header,
            nested,
        } = self.text;
        let exit_code = if let Outcome::Exited(code) = self.outcome {
            code
        } else {
            0
        };
        Printed::new(
            string
                .escaped()
                .and_then(|content| content.get(header..))
                .unwrap_or_default(),
            nested,
            exit_code,
        )
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Printer {
    Tool,
    Cell,
}

impl std::fmt::Debug for Text<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.string.head(64).fmt(f)
    }
}

/// The next line of an escaped string. Status lines are ASCII and hold no other escape.
fn take_line<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (line, after) = rest.split_at(memchr::memchr2(b'\\', b'"', rest)?);
    *rest = after.strip_prefix(b"\\n").unwrap_or_default();
    Some(line)
}

/// The members of a JSON object inside a JSON string, up to the text of its `output`.
fn leading_numbers(escaped: &[u8]) -> impl Iterator<Item = (&[u8], Json<'_>)> {
    let start = &escaped[..escaped.len().min(HEADER)];
    let pairs = memchr::memchr_iter(b',', start).map_while(|comma| {
        let member = start[comma + 1..].strip_prefix(br#"\""#)?;
        let (key, value) = member.split_at(member.iter().position(|byte| *byte == b'\\')?);
        Some((key, Json::new(value.strip_prefix(br#"\":"#)?)))
    });
    pairs.take_while(|(key, _)| *key != b"output")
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
    if is_refusal(end) {
        Outcome::Refused
    } else if ERRORS.iter().any(|error| start.starts_with(error)) {
        Outcome::Failed
    } else if start.starts_with('{') && end.contains(r#""timed_out":true"#) {
        Outcome::NoNews
    } else {
        Outcome::Answered
    }
}

fn is_refusal(end: &str) -> bool {
    // Newer versions wrap the message in a Rust error's debug form.
    end.trim_end_matches(|c: char| !c.is_alphabetic())
        .ends_with("rejected: blocked by policy")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(output: &Value) -> (Outcome, String) {
        let payload = json!({"call_id": "c", "output": output}).to_string();
        let output =
            Output::decode(b"function_call_output", Json::new(payload.as_bytes())).unwrap();
        (output.outcome.clone(), output.printed().tail())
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
