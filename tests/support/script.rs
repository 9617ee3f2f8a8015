//! Writing rollouts line by line, in the form that 0.136 gives them.
#![allow(
    dead_code,
    reason = "the suite, the stand-in and the benchmark each use a part"
)]

use std::path::{Path, PathBuf};
use std::time::Duration;

use hangpoint::util::time::Time;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Script {
    pub id: String,
    pub text: String,
    pub began: Time,
    /// `None` follows the real clock.
    clock: Option<Time>,
    calls: u64,
    pub context: Value,
}

/// A version 7 UUID of this time.
pub fn uuid(time: Time, salt: u64) -> String {
    let millis = time.unix_millis();
    format!(
        "{:08x}-{:04x}-7000-8000-{salt:012x}",
        millis >> 16,
        millis & 0xffff
    )
}

impl Script {
    /// A session that begins this many seconds into a fixed day.
    pub fn at(seconds: u64) -> Self {
        let began = Time::parse(b"2026-06-01T08:00:00Z").unwrap() + Duration::from_secs(seconds);
        Self {
            clock: Some(began),
            ..Self::begun(began, 0xabc0_0000 + seconds)
        }
    }

    pub fn live() -> Self {
        Self::begun(Time::now(), std::process::id().into())
    }

    fn begun(began: Time, salt: u64) -> Self {
        let context = json!({"cwd": "/home/dev/app", "approval_policy": "never",
            "sandbox_policy": {"type": "danger-full-access"}, "model": "gpt-5.5"});
        Self {
            id: uuid(began, salt),
            text: String::new(),
            began,
            clock: None,
            calls: 0,
            context,
        }
    }

    pub fn now(&self) -> Time {
        self.clock.unwrap_or_else(Time::now)
    }

    pub fn wait(&mut self, seconds: u64) -> &mut Self {
        self.clock = Some(self.now() + Duration::from_secs(seconds));
        self
    }

    pub fn rewind(&mut self, seconds: u64) -> &mut Self {
        self.clock = Some(self.now() - Duration::from_secs(seconds));
        self
    }

    pub fn record(&mut self, kind: &str, payload: Value) -> &mut Self {
        self.text += &format!(
            "{}\n",
            json!({"timestamp": self.now(), "type": kind, "payload": payload})
        );
        self.clock = self.clock.map(|time| time + Duration::from_millis(5));
        self
    }

    pub fn event(&mut self, payload: Value) -> &mut Self {
        self.record("event_msg", payload)
    }

    pub fn item(&mut self, payload: Value) -> &mut Self {
        self.record("response_item", payload)
    }

    pub fn header(&mut self) -> &mut Self {
        self.header_with(json!({}))
    }

    pub fn header_with(&mut self, more: Value) -> &mut Self {
        let mut header = json!({"id": self.id, "timestamp": self.began, "cwd": self.context["cwd"],
            "originator": "codex_exec", "cli_version": "0.136.0", "source": "exec"});
        header
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        self.record("session_meta", header)
    }

    pub fn header_of_child(&mut self, parent: &str) -> &mut Self {
        self.header_with(
            json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}}),
        )
    }

    pub fn policy(&mut self, sandbox: &str, approval: &str) -> &mut Self {
        self.context["sandbox_policy"]["type"] = sandbox.into();
        self.context["approval_policy"] = approval.into();
        self
    }

    pub fn start(&mut self) -> &mut Self {
        self.context["turn_id"] = uuid(self.now(), 1).into();
        self.event(json!({"type": "task_started", "turn_id": self.context["turn_id"]}))
    }

    pub fn turn(&mut self) -> &mut Self {
        self.unprompted_turn().prompt()
    }

    /// A turn that starts by itself, as under a goal.
    pub fn unprompted_turn(&mut self) -> &mut Self {
        let context = self.start().context.clone();
        self.record("turn_context", context)
    }

    pub fn prompt(&mut self) -> &mut Self {
        self.item(json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Go."}]}))
            .event(json!({"type": "user_message", "message": "Go."}))
    }

    pub fn call_id(&self) -> String {
        format!("call_{:04}", self.calls)
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> &mut Self {
        self.calls += 1;
        self.item(json!({
            "type": "function_call",
            "name": name,
            "arguments": arguments.to_string(),
            "call_id": self.call_id(),
        }))
    }

    pub fn custom(&mut self, name: &str, input: &str) -> &mut Self {
        self.calls += 1;
        self.item(json!({
            "type": "custom_tool_call",
            "status": "completed",
            "call_id": self.call_id(),
            "name": name,
            "input": input,
        }))
    }

    pub fn command(&mut self, command: &str) -> &mut Self {
        self.call("shell_command", json!({"command": command}))
    }

    pub fn output(&mut self, output: impl Into<Value>) -> &mut Self {
        self.item(json!({"type": "function_call_output", "call_id": self.call_id(), "output": output.into()}))
            .usage(1000)
    }

    pub fn usage(&mut self, tokens: u64) -> &mut Self {
        self.event(json!({
            "type": "token_count",
            "info": {"last_token_usage": {"total_tokens": tokens}, "model_context_window": 258_400},
        }))
    }

    pub fn exits(&mut self, code: i32, text: &str) -> &mut Self {
        self.output(format!(
            "Exit code: {code}\nWall time: 0.1 seconds\nOutput:\n{text}"
        ))
    }

    /// Answers a command that says that it ran for this long.
    pub fn exits_after(&mut self, seconds: u64, code: i32, text: &str) -> &mut Self {
        self.output(format!(
            "Exit code: {code}\nWall time: {seconds} seconds\nOutput:\n{text}"
        ))
    }

    /// A command that asks to run outside the sandbox.
    pub fn escalated(&mut self, command: &str) -> &mut Self {
        self.call(
            "exec_command",
            json!({"cmd": command, "sandbox_permissions": "require_escalated"}),
        )
    }

    /// The record with which a command ends, in the versions that write one.
    pub fn command_ends(&mut self, own_seconds: u64) -> &mut Self {
        self.event(json!({
            "type": "exec_command_end",
            "call_id": self.call_id(),
            "exit_code": 0,
            "duration": {"secs": own_seconds, "nanos": 0},
        }))
    }

    pub fn roll_back(&mut self) -> &mut Self {
        self.event(json!({"type": "thread_rolled_back", "num_turns": 1}))
    }

    pub fn edit(&mut self, change: &str) -> &mut Self {
        let patch = format!("*** Begin Patch\n*** Update File: a.py\n+{change}\n*** End Patch");
        self.custom("apply_patch", &patch).exits(0, "Success.")
    }

    pub fn compact(&mut self) -> &mut Self {
        self.record("compacted", json!({}))
    }

    /// Writes the same steps several times. `write` is told which time it is, from 0.
    pub fn times(
        &mut self,
        count: u64,
        mut write: impl FnMut(&mut Self, u64) -> &mut Self,
    ) -> &mut Self {
        for round in 0..count {
            write(self, round);
        }
        self
    }

    pub fn ran(&mut self, command: &str) -> &mut Self {
        self.command(command).exits(0, "ok\n")
    }

    pub fn still_runs(&mut self, id: u64, text: &str) -> &mut Self {
        self.output(format!(
            "Wall time: 5 seconds\nProcess running with session ID {id}\nOutput:\n{text}"
        ))
    }

    pub fn background(&mut self, command: &str, id: u64) -> &mut Self {
        self.call("exec_command", json!({"cmd": command}))
            .still_runs(id, "started\n")
    }

    pub fn poll(&mut self, id: u64) -> &mut Self {
        self.call("write_stdin", json!({"session_id": id, "chars": ""}))
    }

    pub fn say(&mut self, text: &str) -> &mut Self {
        self.event(json!({"type": "agent_message", "message": text, "phase": "final_answer"}))
            .item(json!({
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": text}],
                "phase": "final_answer",
            }))
            .usage(1000)
    }

    pub fn end(&mut self, message: Option<&str>) -> &mut Self {
        self.event(json!({"type": "task_complete", "turn_id": self.context["turn_id"], "last_agent_message": message}))
    }

    pub fn done(&mut self) -> &mut Self {
        self.say("Done.").end(Some("Done."))
    }

    /// Ends the turn with a record which says that it took this long.
    pub fn done_after(&mut self, seconds: u64) -> &mut Self {
        let turn_id = self.context["turn_id"].clone();
        self.say("Done.").event(json!({
            "type": "task_complete",
            "turn_id": turn_id,
            "last_agent_message": "Done.",
            "duration_ms": seconds * 1000,
        }))
    }

    pub fn interrupt(&mut self) -> &mut Self {
        self.output("aborted by user after 1.0s")
            .event(json!({"type": "turn_aborted", "reason": "interrupted"}))
    }

    pub fn path_in(&self, home: &Path) -> PathBuf {
        let format = |pattern| self.began.utc().format(pattern).to_string();
        let folder = home
            .join("sessions")
            .join(format("%Y"))
            .join(format("%m"))
            .join(format("%d"));
        folder.join(format!(
            "rollout-{}-{}.jsonl",
            format("%Y-%m-%dT%H-%M-%S"),
            self.id
        ))
    }

    pub fn save(&self, home: &Path) -> PathBuf {
        let path = self.path_in(home);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, &self.text).unwrap();
        path
    }
}
