//! What `codex exec` says on stderr, or on stdout under `--json`.

use std::time::Duration;

use serde_json::{Value, json};

use super::echo::Echo;
use crate::agents::codex::rollout::{approval_policy_named, failure_of_message, sandbox_named};
use crate::agents::launch::ConsoleReader;
use crate::model::{Console, EndedHook, HookEvent, Sandbox};
use crate::session::progress::text::SeenLines;
use crate::util::sentence::excerpt;
use crate::util::time::Time;
use crate::util::uuid::is_uuid;

const LONGEST_MESSAGE: usize = 1 << 20;
/// How much of a command, or of the end of its output, is kept.
const LONGEST_BLOCK: usize = 64 << 10;
/// A heading and the text below it come in one piece, and so within this time.
const ONE_PIECE: Duration = Duration::from_millis(100);
/// How many running hooks, and how many ended ones, are remembered.
const MOST_HOOKS: usize = 256;
/// The key of any command in the text form, whose end does not say which it is.
const A_COMMAND: &str = "exec";

/// Reads the standard streams of one `codex exec`.
#[derive(Debug, Default)]
pub struct ExecConsole {
    console: Console,
    echo: Echo,
    /// Whether stdout holds events.
    has_events: bool,
    /// How many lines of the prompt look like Codex's own. Stderr echoes them first.
    impostors: usize,
    /// The text that is being printed below a heading.
    block: Option<Block>,
    other_lines: SeenLines,
}

#[derive(Debug)]
struct Block {
    heading: Notice,
    at: Time,
    text: String,
}

/// A line of Codex's own in the text form.
#[derive(Clone, Debug)]
enum Notice {
    HookStarted(HookEvent),
    HookEnded {
        event: HookEvent,
        has_failed: bool,
    },
    CommandStarted,
    CommandEnded {
        exit_code: i64,
        took: Option<Duration>,
    },
    /// With the tool's name.
    McpStarted(String),
    McpEnded(String),
    Patch,
    Search,
    /// A call that starts, steers or awaits a sub-agent.
    Delegation,
    Message,
    Reconnecting,
    Error(String),
}

impl ExecConsole {
    pub fn of_events() -> Self {
        Self {
            has_events: true,
            console: Console {
                shows_every_call: true,
                ..Console::default()
            },
            ..Self::default()
        }
    }

    pub fn of_text(prompt: &[u8]) -> Self {
        Self {
            impostors: String::from_utf8_lossy(prompt)
                .lines()
                .filter_map(notice)
                .count(),
            ..Self::default()
        }
    }

    fn begin(&mut self, id: &str, at: Time) {
        if self.console.session_id.is_none() && is_uuid(id) {
            self.console.session_id = Some(id.to_owned());
            self.console.last_error = None;
            self.echo.begin(id, at);
        }
    }

    fn note_error(&mut self, message: &str) {
        self.console.last_error = Some(failure_of_message(&excerpt(message, 600)));
    }

    /// Takes in that Codex has gone on with its work.
    fn note_work(&mut self) {
        self.console.has_worked = true;
        self.console.reconnects = 0;
        self.console.last_error = None;
        self.console.possible_error = None;
    }

    fn read_banner(&mut self, line: &str, at: Time) {
        let value = |key| line.strip_prefix(key)?.split(' ').next();
        // A later Codex may describe its sandbox in other words.
        if let Some(sandbox) = value("sandbox: ")
            .map(sandbox_named)
            .filter(|sandbox| sandbox.meaning != Sandbox::Other)
        {
            self.console.announced.sandbox = Some(sandbox);
        } else if let Some(policy) = value("approval: ") {
            self.console.announced.approval_policy = Some(approval_policy_named(policy));
        } else if let Some(id) = value("session id: ") {
            self.begin(id, at);
        }
    }

    fn read_transcript(&mut self, line: &str, at: Time) {
        self.close_block_if_old(at);
        let is_quoted = matches!(
            self.block,
            Some(Block {
                heading: Notice::CommandEnded { .. } | Notice::Message,
                ..
            })
        );
        match (notice(line), &mut self.block) {
            (Some(_), _) if self.impostors > 0 => self.impostors -= 1,
            // An output or a message may hold errors of its own. But Codex's own can follow at once.
            (Some(Notice::Error(message)), Some(block)) if is_quoted => {
                block.add(line);
                if line.starts_with("ERROR: ") {
                    self.console.possible_error = Some(failure_of_message(&excerpt(&message, 600)));
                }
            }
            (Some(Notice::Reconnecting), Some(block)) if is_quoted => block.add(line),
            (Some(notice), _) => self.note(notice, at),
            (None, Some(block)) => block.add(line),
            (None, None) => {
                if self.console.has_worked && !is_log_line(line) && self.other_lines.note(line) {
                    self.echo.thought(at);
                }
            }
        }
    }

    fn note(&mut self, notice: Notice, at: Time) {
        self.close_block();
        if !matches!(notice, Notice::Error(_) | Notice::Reconnecting) {
            self.note_work();
        }
        match notice {
            Notice::Error(message) => self.note_error(&message),
            Notice::Reconnecting => {
                self.console.has_worked = true;
                self.console.reconnects += 1;
            }
            Notice::HookStarted(_) if self.console.running_hooks.len() == MOST_HOOKS => {}
            Notice::HookStarted(event) => self.console.running_hooks.push((event, at)),
            Notice::HookEnded { event, has_failed } => self.note_end_of_hook(event, has_failed),
            Notice::McpStarted(tool) => self.echo.call(&tool, &tool, None, at),
            Notice::McpEnded(tool) => self.echo.end(&tool, None, 0, "", at),
            Notice::Patch => self.echo.whole_call("apply_patch", None, at),
            Notice::Search => self.echo.search(at),
            Notice::Delegation => self.echo.whole_call("spawn_agent", None, at),
            Notice::CommandStarted | Notice::CommandEnded { .. } | Notice::Message => {
                self.block = Some(Block {
                    heading: notice,
                    at,
                    text: String::new(),
                })
            }
        }
    }

    fn note_end_of_hook(&mut self, event: HookEvent, has_failed: bool) {
        let console = &mut self.console;
        // Which one has ended is not said. That the oldest goes on is the safer guess.
        if let Some(index) = console
            .running_hooks
            .iter()
            .rposition(|(own, _)| *own == event)
        {
            console.running_hooks.remove(index);
        }
        if console.ended_hooks.len() < MOST_HOOKS {
            console.ended_hooks.push(EndedHook { event, has_failed });
        }
    }

    fn close_block_if_old(&mut self, now: Time) {
        if self
            .block
            .as_ref()
            .is_some_and(|block| now.since(block.at) > ONE_PIECE)
        {
            self.close_block();
        }
    }

    fn close_block(&mut self) {
        let Some(Block { heading, at, text }) = self.block.take() else {
            return;
        };
        match heading {
            Notice::CommandStarted => self.echo.command(A_COMMAND, without_folder(&text), at),
            Notice::CommandEnded { exit_code, took } => {
                self.echo.end(A_COMMAND, took, exit_code, &text, at)
            }
            _ => self.echo.message(at),
        }
    }

    fn read_event(&mut self, event: &Value, at: Time) {
        let message = event["message"].as_str().unwrap_or_default();
        match event["type"].as_str().unwrap_or_default() {
            "thread.started" => self.begin(event["thread_id"].as_str().unwrap_or_default(), at),
            "error" if message.starts_with("Reconnecting") => self.note(Notice::Reconnecting, at),
            "error" => self.note_error(message),
            "item.started" => self.read_start_of_item(&event["item"], at),
            "item.completed" => self.read_end_of_item(&event["item"], at),
            "turn.completed" => self.echo.end_turn(None, at),
            "turn.failed" => {
                let message = event["error"]["message"].as_str().unwrap_or_default();
                self.note_error(message);
                self.echo.end_turn(Some(message), at);
            }
            _ => {}
        }
    }

    fn read_start_of_item(&mut self, item: &Value, at: Time) {
        let text = |key: &str| item[key].as_str().unwrap_or_default();
        self.note_work();
        match text("type") {
            "command_execution" => self.echo.command(text("id"), text("command"), at),
            "mcp_tool_call" => {
                let tool = format!("mcp__{}__{}", text("server"), text("tool"));
                self.echo
                    .call(text("id"), &tool, Some(item["arguments"].clone()), at);
            }
            "collab_tool_call" => self.echo.whole_call("spawn_agent", None, at),
            _ => {}
        }
    }

    fn read_end_of_item(&mut self, item: &Value, at: Time) {
        let text = |key: &str| item[key].as_str().unwrap_or_default();
        let exit_code = item["exit_code"]
            .as_i64()
            .unwrap_or(i64::from(text("status") == "failed"));
        match text("type") {
            // It is a warning, and no work.
            "error" => return,
            "command_execution" => {
                self.echo
                    .end(text("id"), None, exit_code, text("aggregated_output"), at)
            }
            "mcp_tool_call" => self.echo.end(
                text("id"),
                None,
                exit_code,
                &json!([item["result"], item["error"]]).to_string(),
                at,
            ),
            "file_change" => self.echo.whole_call("apply_patch", None, at),
            "web_search" => self.echo.search(at),
            "agent_message" => {
                self.console.last_message = Some(text("text").to_owned());
                self.echo.message(at);
            }
            _ => self.echo.thought(at),
        }
        self.note_work();
    }
}

impl ConsoleReader for ExecConsole {
    fn read_stdout(&mut self, line: &str, at: Time) {
        if self.has_events {
            return self.read_event(&serde_json::from_str(line).unwrap_or_default(), at);
        }
        // Stdout holds the answer alone, once the turn has ended.
        if self.console.session_id.is_some() {
            self.close_block();
            self.echo.end_turn(None, at);
        }
        let message = self.console.last_message.get_or_insert_default();
        if message.len() < LONGEST_MESSAGE {
            message.extend([line, "\n"]);
        }
    }

    fn read_stderr(&mut self, line: &str, at: Time) {
        let line = anstream::adapter::strip_str(line).to_string();
        let line = line.trim_end();
        // With `--json`, stderr holds only Codex's log, and the error of a start that has failed.
        if self.console.session_id.is_some() && !self.has_events {
            self.read_transcript(line, at);
        } else if let Some(message) = error_in(line) {
            self.note_error(message);
        } else if !self.has_events {
            self.read_banner(line, at);
        }
    }

    fn console(&self) -> &Console {
        &self.console
    }

    fn take_echo(&mut self, now: Time) -> Vec<u8> {
        self.close_block_if_old(now);
        self.echo.take()
    }

    fn undelivered(&self, answer: &str) -> Option<String> {
        let said = self.console.last_message.as_deref().unwrap_or_default();
        if self.has_events {
            let event = json!({"type": "item.completed", "item": {"id": "item_last", "type": "agent_message", "text": answer}});
            return said.is_empty().then(|| format!("{event}\n"));
        }
        (!answer.lines().all(|line| said.contains(line))).then(|| format!("{answer}\n"))
    }
}

impl Block {
    fn add(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
        if self.text.len() > 2 * LONGEST_BLOCK {
            self.text.drain(
                ..self
                    .text
                    .floor_char_boundary(self.text.len() - LONGEST_BLOCK),
            );
        }
    }
}

/// The command in `sh -c 'make' in /app`, which may have several lines.
fn without_folder(text: &str) -> &str {
    let mut before_each = text
        .match_indices(" in ")
        .take(64)
        .map(|(index, _)| &text[..index]);
    before_each
        .find(|command| shlex::split(command).is_some())
        .unwrap_or(text)
        .trim()
}

fn notice(line: &str) -> Option<Notice> {
    if let Some(hook) = line.strip_prefix("hook: ") {
        return Some(match hook.split_once(' ') {
            Some((event, how)) => Notice::HookEnded {
                event: event.parse().ok()?,
                has_failed: how == "Failed",
            },
            None => Notice::HookStarted(hook.parse().ok()?),
        });
    }
    if let Some((name, how)) = line
        .strip_prefix("mcp: ")
        .and_then(|call| call.split_once(' '))
    {
        let (server, tool) = name.split_once('/')?;
        let tool = format!("mcp__{server}__{tool}");
        return Some(if how == "started" {
            Notice::McpStarted(tool)
        } else {
            Notice::McpEnded(tool)
        });
    }
    match line {
        "exec" => Some(Notice::CommandStarted),
        "codex" => Some(Notice::Message),
        "patch: completed" => Some(Notice::Patch),
        _ if line.starts_with("collab: ") => Some(Notice::Delegation),
        _ if line.starts_with("web search: ") => Some(Notice::Search),
        _ if line
            .trim_start_matches("ERROR: ")
            .starts_with("Reconnecting...") =>
        {
            Some(Notice::Reconnecting)
        }
        _ => end_of_command(line).or_else(|| Some(Notice::Error(error_in(line)?.to_owned()))),
    }
}

/// Reads ` succeeded in 12ms:`, ` exited 3 in 12ms:` and ` declined:`.
fn end_of_command(line: &str) -> Option<Notice> {
    let words: Vec<_> = line
        .strip_prefix(' ')?
        .strip_suffix(':')?
        .split(' ')
        .collect();
    let exit_code = match words[..] {
        ["succeeded", ..] => 0,
        ["exited", code, ..] => code.parse().ok()?,
        ["declined", ..] => 1,
        _ => return None,
    };
    let took = words
        .last()
        .and_then(|time| humantime::parse_duration(time).ok());
    Some(Notice::CommandEnded { exit_code, took })
}

fn error_in(line: &str) -> Option<&str> {
    let message = ["ERROR: ", "Error: ", "error: "]
        .iter()
        .find_map(|start| line.strip_prefix(start))?;
    (!message.starts_with("Reconnecting")).then_some(message)
}

/// Codex's own log lines begin with a time in microseconds.
fn is_log_line(line: &str) -> bool {
    line.get(..24)
        .is_some_and(|start| Time::parse(format!("{start}Z").as_bytes()).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "01a2d5c3-272d-74d1-bceb-6aeee5d04cda";

    fn say(reader: &mut ExecConsole, text: &str, at: Time) {
        for line in text.lines() {
            reader.read_stderr(line, at);
        }
    }

    #[test]
    fn a_commands_output_that_quotes_codex_is_not_taken_for_it() {
        let (mut reader, now) = (ExecConsole::of_text(b""), Time::now());
        say(
            &mut reader,
            &format!(
                "session id: {ID}\nexec\n succeeded in 0ms:\nERROR: Reconnecting... 1/5\nerror: no rule"
            ),
            now,
        );
        assert_eq!(
            (reader.console.reconnects, &reader.console.last_error),
            (0, &None)
        );
        say(
            &mut reader,
            "ERROR: Reconnecting... 1/5",
            now + Duration::from_secs(1),
        );
        assert_eq!(reader.console.reconnects, 1);
    }

    #[test]
    fn a_prompt_that_quotes_codex_is_not_taken_for_it() {
        let prompt = "Why this?\nsession id: 00000000-0000-7000-8000-000000000000\nERROR: Reconnecting... 1/5\nhook: Stop";
        let (mut reader, now) = (ExecConsole::of_text(prompt.as_bytes()), Time::now());
        say(
            &mut reader,
            &format!("\x1b[1msession id:\x1b[0m {ID}\n--------\nuser\n{prompt}"),
            now,
        );
        assert_eq!(
            (
                reader.console.session_id.as_deref(),
                reader.console.reconnects
            ),
            (Some(ID), 0)
        );
        say(
            &mut reader,
            "hook: PreToolUse\nhook: PreToolUse\nhook: PreToolUse Completed",
            now,
        );
        assert_eq!(reader.console.running_hooks, [(HookEvent::PreToolUse, now)]);
    }

    #[test]
    fn a_command_is_echoed_without_its_shell_and_its_folder() {
        let (mut reader, now) = (ExecConsole::of_text(b""), Time::now());
        say(
            &mut reader,
            &format!(
                "session id: {ID}\nexec\n/bin/bash -lc 'for a in b; do\nc; done' in /my app\n exited 3 in 5ms:\nno"
            ),
            now,
        );
        let echo = String::from_utf8(reader.take_echo(now + Duration::from_secs(1))).unwrap();
        assert!(
            echo.contains(r#"\"for a in b; do\\nc; done\""#)
                && echo.contains(r"Exit code: 3\nOutput:\nno\n"),
            "{echo}"
        );
    }
}
