//! Writing a transcript with no content, which the decoder reads as it reads the original.
//!
//! Each line is made anew from what it was taken for, so nothing gets in that is not named here.

use serde_json::{Value, json};

use super::decoder::{digest_of_start, usage_of};
use super::line::{Event, Line, notified_id, type_of};
use super::{call, failure_of, output};
use crate::agents::SkeletonWriter;
use crate::model::{
    Action, Body, Busy, FailureKind, Header, Outcome, Platform, Presence, Record, Settings,
};
use crate::privacy::stand_in::{self, TextForm};
use crate::privacy::{self, Numbers, Shared};
use crate::util::json::Json;
use crate::util::sentence::WITHHELD;
use crate::util::time::Time;
use crate::util::{digest, shell};

/// Writes one session's skeleton.
#[derive(Default)]
pub struct TranscriptSkeleton {
    numbers: Numbers,
    /// The digest of the line that was written last, which may have given several records.
    last_line: Option<u64>,
    /// The calls that read the output of running work.
    polls: Vec<String>,
}

impl SkeletonWriter for TranscriptSkeleton {
    fn line(&mut self, record: &Record<'_>) -> String {
        let place = digest::of(record.json);
        if self.last_line.replace(place) == Some(place) {
            return String::new();
        }
        let line = Line::read(record.json);
        let is_header = matches!(record.body, Body::Header(_));
        let own = self
            .own_members(&line)
            .or(is_header.then(|| json!({"type": "attachment"})));
        own.map(|own| self.with_common_members(own, &line))
            .unwrap_or_default()
    }

    // Each line of a transcript names its session, and a reply begins a turn by itself.
    fn header_line(&mut self, _: &Header) -> String {
        String::new()
    }

    fn settings_line(&mut self, _: &Settings, _: Option<Time>) -> String {
        String::new()
    }

    fn turn_start_lines(&mut self, _: Option<Time>) -> Vec<String> {
        Vec::new()
    }

    fn presence_line(&mut self, presence: Presence) -> Option<String> {
        let state = if presence.state == Busy::Asking {
            "waiting"
        } else {
            "busy"
        };
        Some(json!({"type": "status", "subtype": state, "timestamp": presence.since, "sessionId": ""}).to_string())
    }

    fn child_file_name(&mut self, header: &Header) -> String {
        format!(
            "agent-{}.jsonl",
            self.numbers
                .session_id(header.id.as_deref().unwrap_or_default())
        )
    }

    fn for_child(&self) -> Box<dyn SkeletonWriter> {
        Box::new(Self {
            numbers: self.numbers.for_relative(),
            ..Self::default()
        })
    }
}

impl TranscriptSkeleton {
    fn with_common_members(&mut self, mut own: Value, line: &Line<'_>) -> String {
        let allowed = |value: Json<'_>, check: fn(&str) -> Shared| {
            json!(value.text().map(|text| check(&text)))
        };
        let mut session_id =
            |value: Json<'_>| json!(value.text().map(|id| self.numbers.session_id(&id)));
        let folder = line
            .cwd
            .text()
            .map(|cwd| Platform::of_folder(&cwd).map_or(WITHHELD, Platform::any_folder));
        let common = [
            ("timestamp", json!(line.at)),
            ("sessionId", session_id(line.session)),
            ("agentId", session_id(line.agent)),
            ("isSidechain", json!(line.is_sidechain.then_some(true))),
            ("cwd", json!(folder)),
            ("version", allowed(line.version, privacy::version)),
            ("entrypoint", allowed(line.entrypoint, privacy::originator)),
            (
                "permissionMode",
                allowed(line.mode, privacy::approval_policy),
            ),
            ("skeleton", json!(true)),
        ];
        for (name, value) in common.into_iter().filter(|(_, value)| !value.is_null()) {
            own[name] = value;
        }
        own.to_string()
    }

    /// `None` for a line that says nothing about waiting.
    fn own_members(&mut self, line: &Line<'_>) -> Option<Value> {
        let user = |text: String| json!({"type": "user", "message": {"content": text}});
        let system = |subtype| json!({"type": "system", "subtype": subtype});
        let queue = |operation| json!({"type": "queue-operation", "operation": operation});
        Some(match line.event() {
            Event::Reply => self.reply(line),
            Event::Results => self.results(line),
            Event::ApiError => api_error(line),
            Event::Prompt if line.text().escaped() == Some(b"Warmup") => user("Warmup".to_owned()),
            Event::Prompt => user(
                notified_id(line.text()).map_or(WITHHELD.to_owned(), |id| self.notification(&id)),
            ),
            Event::LocalOutput => user("<local-command-stdout>".to_owned()),
            Event::Aside => system("local_command"),
            Event::Interrupt => user("[Request interrupted by user]".to_owned()),
            Event::Feedback(text) => {
                let words = digest_of_start(text);
                user(format!(
                    "Stop hook feedback: {}",
                    letters(self.numbers.of(("feedback", words)))
                ))
            }
            Event::Retry => system("api_error"),
            Event::Notification(id) => {
                json!({"type": "queue-operation", "operation": "enqueue", "content": self.notification(&id)})
            }
            Event::Enqueue => queue("enqueue"),
            Event::Dequeue => queue("dequeue"),
            Event::Request => json!({"type": "api-request"}),
            Event::CallStarted => {
                json!({"type": "call-started", "toolUseId": self.call_id(line.call_id)})
            }
            Event::StopHookStarted => {
                json!({"type": "progress", "data": {"type": "hook_progress", "hookEvent": "Stop"}})
            }
            Event::StopHooksEnded => system("stop_hook_summary"),
            Event::Notice => system("informational"),
            Event::Compacted => system("compact_boundary"),
            Event::TurnEnded => system("turn_duration"),
            Event::TooManyTurns => {
                json!({"type": "attachment", "attachment": {"type": "max_turns_reached"}})
            }
            Event::Exit => json!({"type": "cost-state"}),
            Event::Title | Event::Status(_) | Event::Other => return None,
        })
    }

    fn call_id(&mut self, id: Json<'_>) -> String {
        self.numbers.call_id(&id.text().unwrap_or_default())
    }

    fn task_id(&mut self, id: &str) -> String {
        format!("task-{}", self.numbers.of(("task", id)))
    }

    fn notification(&mut self, id: &str) -> String {
        format!("<task-notification><task-id>{}</task-id>", self.task_id(id))
    }

    fn reply(&mut self, line: &Line<'_>) -> Value {
        let [id, model, content, stop_reason, usage] =
            line.message
                .pick(["id", "model", "content", "stop_reason", "usage"]);
        let stop_reason = stop_reason.escaped().map(|reason| match reason {
            b"tool_use" | b"pause_turn" | b"max_tokens" => "tool_use",
            _ => "end_turn",
        });
        let blocks: Vec<_> = content
            .items()
            .map(|block| match type_of(block) {
                b"tool_use" => self.call(block),
                b"text" => json!({"type": "text", "text": WITHHELD}),
                b"server_tool_use" => json!({"type": "server_tool_use"}),
                _ => json!({"type": "thinking"}),
            })
            .collect();
        let message = json!({
            "id": format!("reply-{}", self.numbers.of(("reply", id.escaped()))),
            "model": model.text().map(|name| privacy::model(&name)),
            "content": blocks,
            "stop_reason": stop_reason,
            "usage": {"input_tokens": usage_of(usage).tokens},
        });
        json!({"type": "assistant", "message": message})
    }

    fn call(&mut self, block: Json<'_>) -> Value {
        let [id, name, input] = block.pick(["id", "name", "input"]);
        let (id, name) = (self.call_id(id), name.string().unwrap_or_default());
        let decoded = call::decode(String::new(), name.clone(), input, &[]);
        let invocation = &decoded.invocations[0];
        let mut own = json!({"timeout": input.get("timeout").number::<u64>()});
        match (
            &invocation.action,
            call::polled_id(&name, input).or(call::stopped_id(&name, input)),
        ) {
            (_, Some(task)) => {
                let task = self.task_id(&task);
                own["file_path"] = format!("tasks/{task}.output").into();
                own["task_id"] = task.into();
                self.polls.drain(..self.polls.len().saturating_sub(16));
                self.polls.push(id.clone());
            }
            (
                Action::Command {
                    text: Some(text), ..
                },
                _,
            ) => own["command"] = self.command(text).into(),
            _ => own["number"] = self.numbers.of(("call", decoded.digest)).into(),
        }
        json!({"type": "tool_use", "id": id, "name": stand_in::tool(&name, &invocation.action, &mut self.numbers), "input": own})
    }

    /// A bare sleep stays one, as that is how a model passes the time between polls.
    fn command(&mut self, text: &str) -> String {
        match shell::sleeps(text).filter(|_| shell::commands(text).count() == 1) {
            Some(time) => format!("sleep {}", time.as_secs_f64()),
            None => stand_in::command(text, &mut self.numbers),
        }
    }

    fn results(&mut self, line: &Line<'_>) -> Value {
        let mut own = json!({"type": "user"});
        let mut blocks = Vec::new();
        for block in line
            .message
            .get("content")
            .items()
            .filter(|block| type_of(*block) == b"tool_result")
        {
            let id = self.call_id(block.get("tool_use_id"));
            let Some(output) = output::decode(line, block) else {
                own["toolCallEnded"] = "end_unknown".into();
                blocks.push(json!({"type": "tool_result", "tool_use_id": id}));
                continue;
            };
            let form = if self.polls.contains(&id) {
                TextForm::Lines
            } else {
                TextForm::Result
            };
            let text = stand_in::text(&output.outcome, output.printed, form, &mut self.numbers);
            let content = match &output.outcome {
                _ if output.was_declined => "The user doesn't want to".to_owned(),
                Outcome::Aborted => "[Request interrupted by user]".to_owned(),
                Outcome::Refused => format!("This requires approval: {text}"),
                Outcome::Exited(code) if output.was_terminated => {
                    format!("Exit code {code}\nCommand timed out after\n{text}")
                }
                Outcome::Exited(code) => format!("Exit code {code}\n{text}"),
                Outcome::Running(_) => format!(
                    "Command running in background with ID: {}.",
                    self.task_id(&output::background_id(line, block).unwrap_or_default())
                ),
                Outcome::Answered | Outcome::Failed | Outcome::NoNews => text,
            };
            let is_error = output.outcome.is_failure() || output.outcome == Outcome::Aborted;
            blocks.push(json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}));
        }
        if line
            .result
            .get("task")
            .get("status")
            .escaped()
            .is_some_and(|status| status != b"running")
        {
            own["toolUseResult"] = json!({"task": {"status": "completed"}});
        }
        own["message"] = json!({"content": blocks});
        own
    }
}

fn api_error(line: &Line<'_>) -> Value {
    let failure = failure_of(
        &line.text().text().unwrap_or_default(),
        line.error.string(),
        line.error_status.number(),
    );
    let text = match failure.kind {
        Some(FailureKind::UsageLimit) => "usage limit",
        Some(FailureKind::EmptyBalance) => "credit balance",
        Some(FailureKind::Login) => "API Error: 401",
        Some(FailureKind::BadRequest) => "API Error: 400",
        Some(FailureKind::Passing) => "API Error: 500",
        None => WITHHELD,
    };
    json!({"type": "assistant", "isApiErrorMessage": true, "error": failure.code.as_deref().map(privacy::error_code), "message": {"content": text}})
}

/// A number in letters, since digits make no difference between two messages of a hook.
fn letters(number: usize) -> String {
    number
        .to_string()
        .bytes()
        .map(|digit| char::from(digit - b'0' + b'g'))
        .collect()
}
