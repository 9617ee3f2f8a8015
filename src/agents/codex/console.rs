//! What `codex exec` says on stderr, or on stdout under `--json`, and never writes to its rollout.

use std::time::Duration;

use serde_json::Value;

use super::rollout::{approval_policy_named, sandbox_named};
use crate::model::{Console, HookEvent};
use crate::util::sentence::excerpt;
use crate::util::time::Time;
use crate::util::uuid::is_uuid;

const LONGEST_MESSAGE: usize = 1 << 20;

/// Reads the standard streams of one `codex exec`.
#[derive(Clone, Debug, Default)]
pub struct ConsoleReader {
    pub console: Console,
    /// Whether stdout holds events.
    json: bool,
    part: Part,
    /// How many lines of the prompt look like Codex's own. Stderr echoes them first.
    impostors: usize,
    quoting_until: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Part {
    #[default]
    Banner,
    Transcript,
}

enum Notice {
    HookStarted(HookEvent),
    HookEnded {
        failed: Option<HookEvent>,
    },
    CommandStarted,
    CommandEnded,
    Reconnecting,
    /// The start of a message of the model's, or an error.
    Other,
}

impl ConsoleReader {
    pub fn new(prompt: &[u8], json: bool) -> Self {
        let impostors = if json {
            0
        } else {
            String::from_utf8_lossy(prompt)
                .lines()
                .filter_map(notice)
                .count()
        };
        Self {
            json,
            impostors,
            ..Self::default()
        }
    }

    pub fn read_stderr(&mut self, line: &str, at: Time) {
        let line = anstream::adapter::strip_str(line).to_string();
        let line = line.trim_end();
        if let Some(error) = error_in(line).filter(|_| self.impostors == 0) {
            self.console.last_error = Some(excerpt(error, 400));
        }
        // With `--json`, stderr holds only Codex's log, which is noisy while it waits too.
        if self.json {
            return;
        }
        if self.part == Part::Banner {
            let value = |key| Some(line.strip_prefix(key)?.split(' ').next()?.to_owned());
            let announced = &mut self.console.announced;
            let sandbox = value("sandbox: ").as_deref().map(sandbox_named);
            if let Some(sandbox) =
                sandbox.filter(|sandbox| !crate::privacy::sandbox(&sandbox.name).is_withheld())
            {
                announced.sandbox = Some(sandbox);
            }
            if let Some(policy) = value("approval: ") {
                announced.approval_policy = Some(approval_policy_named(&policy));
            }
            if let Some(id) = line.strip_prefix("session id: ").filter(|id| is_uuid(id)) {
                (
                    self.console.session_id,
                    self.part,
                    self.console.last_activity,
                ) = (Some(id.to_owned()), Part::Transcript, Some(at));
            }
            return;
        }
        match notice(line) {
            Some(_) if self.impostors > 0 => self.impostors -= 1,
            // A command's output or a message comes in one piece with its heading, and may quote Codex too.
            Some(Notice::Reconnecting) if self.quoting_until.is_some_and(|until| at <= until) => {}
            Some(notice) => self.note(&notice, at),
            None if line.get(..24).is_some_and(is_log_time) => {}
            None => self.console.last_activity = Some(at),
        }
    }

    pub fn read_stdout(&mut self, line: &str, at: Time) {
        if !self.json {
            self.console.turn_ended = self.part == Part::Transcript;
            let message = self.console.last_message.get_or_insert_default();
            let length = message.len();
            message.extend(
                [line, "\n"]
                    .into_iter()
                    .filter(|_| length < LONGEST_MESSAGE),
            );
            return;
        }
        let event: Value = serde_json::from_str(line).unwrap_or_default();
        let says = |message: &Value| {
            message
                .as_str()
                .is_some_and(|message| message.starts_with("Reconnecting"))
        };
        match (
            event["type"].as_str().unwrap_or_default(),
            event["item"]["type"].as_str().unwrap_or_default(),
        ) {
            ("error", _) if says(&event["message"]) => return self.note(&Notice::Reconnecting, at),
            ("thread.started", _) if self.console.session_id.is_none() => {
                self.console.session_id = event["thread_id"]
                    .as_str()
                    .filter(|id| is_uuid(id))
                    .map(str::to_owned);
            }
            ("item.started", "command_execution") => self.note(&Notice::CommandStarted, at),
            ("item.completed", "command_execution") => self.note(&Notice::CommandEnded, at),
            ("item.completed", "agent_message") => {
                self.console.last_message = event["item"]["text"].as_str().map(str::to_owned)
            }
            ("turn.completed" | "turn.failed", _) => {
                (self.console.turn_ended, self.console.last_error) =
                    (true, event["error"]["message"].as_str().map(str::to_owned));
            }
            _ => {}
        }
        self.console.has_worked |= !event["item"].is_null();
        (self.console.reconnects, self.console.last_activity) = (0, Some(at));
    }

    fn note(&mut self, notice: &Notice, at: Time) {
        (self.console.hook, self.console.has_worked) = (None, true);
        if matches!(notice, Notice::CommandEnded | Notice::Other) {
            self.quoting_until = Some(at + Duration::from_millis(100));
        }
        match notice {
            Notice::Reconnecting => return self.console.reconnects += 1,
            Notice::HookStarted(event) => self.console.hook = Some(*event),
            Notice::CommandStarted => self.console.commands += 1,
            Notice::CommandEnded => self.console.commands = self.console.commands.saturating_sub(1),
            Notice::HookEnded { failed } => {
                self.console.failed_hook = failed.or(self.console.failed_hook)
            }
            Notice::Other => {}
        }
        (self.console.reconnects, self.console.last_activity) = (0, Some(at));
    }
}

/// The event by which `--json` hands over a message.
pub fn message_event(text: &str) -> Value {
    serde_json::json!({"type": "item.completed", "item": {"id": "item_last", "type": "agent_message", "text": text}})
}

fn notice(line: &str) -> Option<Notice> {
    if let Some(hook) = line.strip_prefix("hook: ") {
        let failed = hook
            .strip_suffix(" Failed")
            .and_then(|event| event.parse().ok());
        return Some(
            hook.parse()
                .map_or(Notice::HookEnded { failed }, Notice::HookStarted),
        );
    }
    let ends_command = [" succeeded in ", " exited ", " declined"]
        .iter()
        .any(|start| line.starts_with(start));
    match line {
        "exec" => Some(Notice::CommandStarted),
        _ if ends_command && line.ends_with(':') => Some(Notice::CommandEnded),
        _ if line
            .trim_start_matches("ERROR: ")
            .starts_with("Reconnecting...") =>
        {
            Some(Notice::Reconnecting)
        }
        _ => (line == "codex" || error_in(line).is_some()).then_some(Notice::Other),
    }
}

fn error_in(line: &str) -> Option<&str> {
    let error = ["ERROR: ", "Error: ", "error: "]
        .iter()
        .find_map(|start| line.strip_prefix(start))?;
    (!error.starts_with("Reconnecting")).then_some(error)
}

/// Codex's own log lines begin with a time in microseconds.
fn is_log_time(start: &str) -> bool {
    Time::parse(format!("{start}Z").as_bytes()).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "01a2d5c3-272d-74d1-bceb-6aeee5d04cda";

    #[test]
    fn a_commands_output_that_quotes_codex_is_not_taken_for_it() {
        let (mut console, now) = (ConsoleReader::new(b"", false), Time::now());
        format!("session id: {ID}\nexec\n succeeded in 0ms:\nERROR: Reconnecting... 1/5")
            .lines()
            .for_each(|line| console.read_stderr(line, now));
        assert_eq!(console.console.reconnects, 0);
        console.read_stderr("ERROR: Reconnecting... 1/5", now + Duration::from_secs(1));
        assert_eq!(console.console.reconnects, 1);
    }

    #[test]
    fn a_prompt_that_quotes_codex_is_not_taken_for_it() {
        let prompt = "Why this?\nsession id: 00000000-0000-7000-8000-000000000000\nERROR: Reconnecting... 1/5\nhook: Stop";
        let mut console = ConsoleReader::new(prompt.as_bytes(), false);
        let mut say = |text: &str| {
            text.lines()
                .for_each(|line| console.read_stderr(line, Time::now()));
            (
                console.console.session_id.clone().unwrap(),
                console.console.hook,
                console.console.reconnects,
            )
        };
        assert_eq!(
            say(&format!(
                "\x1b[1msession id:\x1b[0m {ID}\n--------\nuser\n{prompt}"
            )),
            (ID.to_owned(), None, 0)
        );
        assert_eq!(say("hook: PreToolUse").1, Some(HookEvent::PreToolUse));
        assert_eq!(
            say("hook: PreToolUse Completed\nERROR: Reconnecting... waiting for network"),
            (ID.to_owned(), None, 1)
        );
    }
}
