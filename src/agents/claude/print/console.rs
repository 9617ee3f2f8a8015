//! What `claude -p --output-format stream-json` says, and the transcript that it amounts to.

use serde_json::{Value, json};

use crate::agents::claude::transcript::{failure_of, mode_named};
use crate::agents::launch::ConsoleReader;
use crate::agents::loopback::items;
use crate::model::{Busy, Console, EndedHook, Presence};
use crate::util::time::Time;
use crate::util::uuid::is_uuid;

/// How many running hooks, and how many ended ones, are remembered.
const MOST_HOOKS: usize = 256;

/// Reads the standard streams of one `claude -p`.
#[derive(Debug, Default)]
pub struct PrintConsole {
    console: Console,
    echo: Vec<u8>,
    has_begun: bool,
}

impl PrintConsole {
    fn echo(&mut self, mut line: Value, at: Time) {
        line["timestamp"] = json!(at);
        line["sessionId"] = json!(self.console.session_id.as_deref().unwrap_or_default());
        line["cwd"] = "".into();
        line["entrypoint"] = "sdk-cli".into();
        self.echo.extend(format!("{line}\n").as_bytes());
    }

    fn read_system(&mut self, event: &Value, at: Time) {
        let console = &mut self.console;
        let hook = event["hook_event"]
            .as_str()
            .and_then(|name| name.parse().ok());
        match (event["subtype"].as_str().unwrap_or_default(), hook) {
            ("init", _) => self.read_start(event, at),
            ("api_retry", _) => console.reconnects += 1,
            ("hook_started", Some(hook)) if console.running_hooks.len() < MOST_HOOKS => {
                console.running_hooks.push((hook, at))
            }
            ("hook_response", Some(hook)) => {
                if let Some(place) = console
                    .running_hooks
                    .iter()
                    .rposition(|(own, _)| *own == hook)
                {
                    console.running_hooks.remove(place);
                }
                // With exit code 2 a hook says no, which is its job.
                let has_failed = event["outcome"] != "success" && event["exit_code"] != 2;
                if console.ended_hooks.len() < MOST_HOOKS {
                    console.ended_hooks.push(EndedHook {
                        event: hook,
                        has_failed,
                    });
                }
            }
            _ => {}
        }
    }

    fn read_start(&mut self, event: &Value, at: Time) {
        let console = &mut self.console;
        let text = |value: &Value| value.as_str().map(str::to_owned);
        console.shows_every_call = true;
        console.announced.approval_policy = event["permissionMode"].as_str().map(mode_named);
        console.tools = Some(items(&event["tools"]).filter_map(text).collect());
        let failed = items(&event["mcp_servers"]).filter(|server| server["status"] != "connected");
        console.failed_servers = failed.filter_map(|server| text(&server["name"])).collect();
        console.presence = Some(Presence {
            state: Busy::WithATurn,
            since: Time::from_unix_seconds(0),
        });
        self.has_begun = true;
        self.echo(json!({"type": "user", "message": {"content": "…"}, "permissionMode": event["permissionMode"]}), at);
    }

    fn read_result(&mut self, event: &Value, at: Time) {
        self.console.presence = Some(Presence {
            state: Busy::WithLeftovers,
            since: at,
        });
        let text = event["result"].as_str();
        if event["is_error"] != true && event["subtype"] == "success" {
            self.console.last_message = text.map(str::to_owned);
            return self.echo(json!({"type": "system", "subtype": "turn_duration"}), at);
        }
        let message = text
            .or(event["errors"][0].as_str())
            .or(event["subtype"].as_str())
            .unwrap_or_default();
        let status = event["api_error_status"]
            .as_u64()
            .and_then(|status| status.try_into().ok());
        self.console.last_error = Some(failure_of(message, None, status));
        self.echo(json!({"type": "assistant", "isApiErrorMessage": true, "apiErrorStatus": status, "message": {"content": message}}), at);
    }
}

impl ConsoleReader for PrintConsole {
    fn read_stdout(&mut self, line: &str, at: Time) {
        let mut event: Value = serde_json::from_str(line).unwrap_or_default();
        if self.console.session_id.is_none() {
            self.console.session_id = event["session_id"]
                .as_str()
                .filter(|id| is_uuid(id))
                .map(str::to_owned);
        }
        let kind = event["type"].as_str().unwrap_or_default().to_owned();
        match kind.as_str() {
            "system" => self.read_system(&event, at),
            "result" => self.read_result(&event, at),
            "assistant" | "user"
                if event["parent_tool_use_id"].is_null()
                    && event["message"].is_object()
                    && event["isSynthetic"] != true =>
            {
                self.console.has_worked = true;
                self.console.reconnects = 0;
                self.console.last_error = None;
                // Only the result ends the turn.
                event["message"]["stop_reason"] = "tool_use".into();
                let is_a_prompt =
                    kind == "user" && event["message"]["content"][0]["type"] != "tool_result";
                if !is_a_prompt {
                    self.echo(json!({"type": kind, "message": event["message"], "toolUseResult": event["tool_use_result"]}), at);
                }
            }
            _ => {}
        }
    }

    fn read_stderr(&mut self, line: &str, _: Time) {
        // Before its first event, all that it says there is why it does not start.
        if !self.has_begun
            && self.console.last_error.is_none()
            && !line.trim().is_empty()
            && !line.contains("Warning")
        {
            self.console.possible_error = Some(failure_of(line, None, None));
        }
    }

    fn console(&self) -> &Console {
        &self.console
    }

    fn take_echo(&mut self, _: Time) -> Vec<u8> {
        std::mem::take(&mut self.echo)
    }

    /// The result comes before the wait for the exit, and has been passed on.
    fn undelivered(&self, _: &str) -> Option<String> {
        None
    }
}
