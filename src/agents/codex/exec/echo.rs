//! Writing what the console shows as the lines of a rollout, so that the same fold judges it.

use std::time::Duration;

use serde_json::{Value, json};

use crate::util::shell;
use crate::util::time::Time;

/// How many commands that have not ended are remembered.
const MOST_OPEN: usize = 64;

/// The rollout that a console amounts to.
#[derive(Debug, Default)]
pub struct Echo {
    lines: Vec<u8>,
    calls: u64,
    /// The calls that have not ended.
    open: Vec<OpenCall>,
    has_ended: bool,
}

#[derive(Debug)]
struct OpenCall {
    id: u64,
    /// What the console names it by at its end.
    key: String,
    at: Time,
}

impl Echo {
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.lines)
    }

    pub fn has_open_call(&self) -> bool {
        !self.open.is_empty()
    }

    fn record(&mut self, at: Time, kind: &str, payload: Value) {
        let line = json!({"timestamp": at, "type": kind, "payload": payload});
        self.lines.extend(format!("{line}\n").as_bytes());
    }

    /// The session, and a turn that has its prompt and never asks for approvals.
    pub fn begin(&mut self, session: &str, at: Time) {
        self.record(at, "session_meta", json!({"id": session, "source": "exec"}));
        self.record(at, "event_msg", json!({"type": "task_started"}));
        self.record(at, "turn_context", json!({"approval_policy": "never"}));
        self.record(at, "event_msg", json!({"type": "user_message"}));
    }

    /// A command, as Codex prints it with its shell.
    pub fn command(&mut self, key: &str, printed: &str, at: Time) {
        let command =
            shlex::split(printed).map_or(printed.to_owned(), |words| shell::unwrap(&words));
        self.call(key, "shell_command", Some(json!({"command": command})), at);
    }

    /// A call. One whose arguments the console does not show counts as unlike any other.
    pub fn call(&mut self, key: &str, tool: &str, arguments: Option<Value>, at: Time) {
        self.calls += 1;
        let arguments = arguments
            .unwrap_or_else(|| json!({"number": self.calls}))
            .to_string();
        let call = json!({"type": "function_call", "name": tool, "arguments": arguments, "call_id": self.calls.to_string()});
        self.record(at, "response_item", call);
        if self.open.len() == MOST_OPEN {
            self.open.remove(0);
        }
        self.open.push(OpenCall {
            id: self.calls,
            key: key.to_owned(),
            at,
        });
    }

    /// A call of which the console shows only that it was made.
    pub fn whole_call(&mut self, tool: &str, arguments: Option<Value>, at: Time) {
        self.call(tool, tool, arguments, at);
        self.end(tool, None, 0, "", at);
    }

    /// The end of a call. Of several with the same key, it is the one that began `took` ago.
    pub fn end(
        &mut self,
        key: &str,
        took: Option<Duration>,
        exit_code: i64,
        printed: &str,
        at: Time,
    ) {
        let distance = |call: &OpenCall| at.since(call.at).abs_diff(took.unwrap_or_default());
        let candidates = self
            .open
            .iter()
            .enumerate()
            .filter(|(_, call)| call.key == key);
        if let Some((index, _)) = candidates.min_by_key(|(_, call)| distance(call)) {
            let id = self.open.remove(index).id.to_string();
            let output = format!("Exit code: {exit_code}\nOutput:\n{printed}");
            self.record(
                at,
                "response_item",
                json!({"type": "function_call_output", "call_id": id, "output": output}),
            );
        }
    }

    /// A message of the model's. Beside a command that runs on, it may be a mere remark between polls.
    pub fn message(&mut self, at: Time) {
        if !self.has_open_call() {
            self.record(at, "response_item", json!({"type": "message", "role": "assistant", "phase": "commentary", "content": [{"text": "…"}]}));
        }
    }

    pub fn thought(&mut self, at: Time) {
        if !self.has_open_call() {
            self.record(at, "response_item", json!({"type": "reasoning"}));
        }
    }

    pub fn search(&mut self, at: Time) {
        self.record(at, "response_item", json!({"type": "web_search_call"}));
    }

    /// The end of the turn, with its error if it has failed.
    pub fn end_turn(&mut self, error: Option<&str>, at: Time) {
        if !std::mem::replace(&mut self.has_ended, true) {
            let answer = error.is_none().then_some("…");
            let error = error.map(|message| json!({"message": message}));
            self.record(
                at,
                "event_msg",
                json!({"type": "task_complete", "last_agent_message": answer, "error": error}),
            );
        }
    }
}
