//! Writing records back as a rollout with no content.
//!
//! Nothing is copied from a line. Each is rebuilt from its typed [`Record`] through the allow-list,
//! so a field that a later Codex adds is left out without anyone's doing.

mod calls;
mod draft;
mod numbers;

use serde_json::{Value, json};

use super::{
    Body, Context, Failure, Finished, Form, Header, Phase, Platform, Record, Source, Usage,
    UserItem, Work,
};
use crate::privacy;
use crate::util::sentence::WITHHELD;
use crate::util::time::Time;
pub use draft::Draft;
use numbers::Numbers;

const RECORD_TYPES: &str = "session_meta response_item event_msg turn_context compacted world_state token_usage_record \
    inter_agent_communication inter_agent_communication_metadata";
/// Those of the payloads that say nothing about waiting, and keep only their name.
const PAYLOAD_TYPES: &str = "message additional_tools ghost_snapshot compaction item_completed thread_settings_applied \
    agent_reasoning context_compacted web_search_end reasoning web_search_call image_generation_call";

/// The members that are copied where they have the form of an id.
const IDS: [&str; 2] = ["id", "turn_id"];

/// Writes the lines of one session. Equal things get equal numbers throughout.
#[derive(Debug, Default)]
pub struct Skeleton {
    numbers: Numbers,
}

impl Skeleton {
    /// For a sub-agent of this session, once all of those have their [`Self::file_name`].
    pub fn for_relative(&self) -> Self {
        Self {
            numbers: self.numbers.for_relative(),
        }
    }

    pub fn line(&mut self, record: &Record<'_>) -> String {
        let own_type = record.source.1.get("type").escaped().unwrap_or_default();
        let mut payload = self.payload(&record.body, own_type, record.mark.at);
        for (key, id) in IDS.into_iter().zip(record.source.1.pick(IDS)) {
            let id = id
                .text()
                .map(|id| privacy::item_id(&id))
                .filter(|id| !id.is_withheld());
            id.into_iter().for_each(|id| payload[key] = json!(id));
        }
        match (record.form, &record.body) {
            (Form::Bare, Body::Header(_)) => {
                json!({"id": payload["id"], "timestamp": payload["timestamp"], "instructions": null, "skeleton": true})
                    .to_string()
            }
            (Form::Bare, Body::Other) => json!({"record_type": "state"}).to_string(),
            (Form::Bare, _) => payload.to_string(),
            (form, _) => envelope(record.mark.at, form, known(RECORD_TYPES, record.source.0), &payload),
        }
    }

    /// The lines that stand in for the part of a file that was not read.
    pub fn opening(
        &mut self,
        header: Option<&Header>,
        context: Option<&Context>,
        in_marked_turn: bool,
    ) -> Vec<String> {
        let at = header.and_then(|header| header.started_at);
        let lines = [
            header.map(|header| ("session_meta", self.header(header))),
            in_marked_turn.then(|| ("event_msg", json!({"type": "task_started"}))),
            context.map(|context| ("turn_context", self::context(context))),
            in_marked_turn.then(|| {
                (
                    "event_msg",
                    json!({"type": "user_message", "message": WITHHELD}),
                )
            }),
        ];
        lines
            .into_iter()
            .flatten()
            .map(|(kind, payload)| envelope(at, Form::Envelope, kind, &payload))
            .collect()
    }

    /// The name of a sub-agent's skeleton, by which its parent's finds it.
    pub fn file_name(&mut self, header: &Header) -> String {
        let time = header
            .started_at
            .unwrap_or(Time::from_unix_seconds(0))
            .utc()
            .format("%Y-%m-%dT%H-%M-%S");
        format!(
            "rollout-{time}-{}.skeleton.jsonl",
            self.numbers
                .session_id(header.id.as_deref().unwrap_or_default())
        )
    }

    fn payload(&mut self, body: &Body<'_>, own_type: &[u8], at: Option<Time>) -> Value {
        // Paginated files wrap in an item what older ones write as an event.
        let event_or_item = |event: &str, item: &str, mut fields: Value| match own_type {
            b"item_completed" => {
                fields["type"] = item.into();
                json!({"type": "item_completed", "item": fields})
            }
            _ => typed(event, fields),
        };
        match body {
            Body::Header(header) => self.header(header),
            Body::Context(own) => context(own),
            Body::TurnStarted { id } => {
                json!({"type": "task_started", "turn_id": id.as_deref().map(|id| self.numbers.id(id))})
            }
            Body::TurnCompleted { message, error, .. } => {
                let message = message
                    .as_ref()
                    .filter(|message| !message.is_empty())
                    .map(|_| WITHHELD);
                json!({"type": "task_complete", "last_agent_message": message, "error": error.as_ref().map(failure)})
            }
            Body::TurnAborted(reason) => {
                json!({"type": "turn_aborted", "reason": <&str>::from(reason)})
            }
            Body::Error(error) => typed("error", failure(error)),
            Body::RolledBack { turns } => json!({"type": "thread_rolled_back", "num_turns": turns}),
            Body::ReviewStarted => {
                event_or_item("entered_review_mode", "EnteredReviewMode", json!({}))
            }
            Body::ReviewEnded { has_result } => event_or_item(
                "exited_review_mode",
                "ExitedReviewMode",
                json!({"review_output": has_result.then(|| json!({}))}),
            ),
            Body::Prompt if own_type == b"agent_message" => json!({"type": "agent_message"}),
            Body::Prompt => {
                event_or_item("user_message", "UserMessage", json!({"message": WITHHELD}))
            }
            Body::UserItem(item) => message("user", &self.user_text(*item)),
            Body::MessageEvent { has_phase: true } => {
                json!({"type": "agent_message", "message": WITHHELD, "phase": null})
            }
            Body::MessageEvent { has_phase: false } => {
                json!({"type": "agent_message", "message": WITHHELD})
            }
            Body::Message { phase, empty } => {
                let mut item = message("assistant", if *empty { "" } else { WITHHELD });
                item["phase"] = json!(phase.map(|phase| if phase == Phase::FinalAnswer {
                    "final_answer"
                } else {
                    "commentary"
                }));
                item
            }
            Body::Call(call) => calls::call(call, own_type, &mut self.numbers),
            Body::Output(output) => calls::output(output, own_type, &mut self.numbers),
            Body::Finished(finished) => {
                let (event, item, mut fields) = self.finished(finished);
                fields[if own_type == b"item_completed" {
                    "id"
                } else {
                    "call_id"
                }] = json!(finished.id.as_deref().map(|id| self.numbers.call_id(id)));
                event_or_item(event, item, fields)
            }
            Body::Running(ids) => {
                let sessions: serde_json::Map<_, _> = ids
                    .iter()
                    .map(|id| (id.to_string(), json!({"session_id": id})))
                    .collect();
                json!({"state": {"command_sessions": {"sessions": sessions}}})
            }
            Body::Usage(own) => usage(own, at),
            Body::StreamEnded | Body::Compacted => json!({}),
            // A note from `notify()`, which its name sets apart from an answer.
            Body::Other if own_type == b"custom_tool_call_output" => {
                json!({"type": "custom_tool_call_output", "name": "exec", "output": WITHHELD})
            }
            Body::Other if own_type.is_empty() => json!({}),
            Body::Thought | Body::Search | Body::Other => {
                json!({"type": known(PAYLOAD_TYPES, own_type)})
            }
        }
    }

    fn header(&mut self, header: &Header) -> Value {
        let parent = header
            .parent
            .as_deref()
            .map(|id| self.numbers.session_id(id));
        let source = match header.source {
            Source::Exec => json!("exec"),
            Source::Client => json!("unknown"),
            Source::Spawned => json!({"subagent": {"thread_spawn": {"parent_thread_id": parent}}}),
            Source::Review => json!({"subagent": "review"}),
            Source::Internal => json!({"subagent": "other"}),
        };
        json!({
            "id": header.id.as_deref().map(|id| self.numbers.session_id(id)),
            "timestamp": header.started_at,
            "cwd": folder(header.cwd.as_deref()),
            "originator": header.originator.as_deref().map(privacy::originator),
            "cli_version": header.version.as_deref().map(privacy::version),
            "source": source,
            "forked_from_id": parent,
            "subagent_history_start_ordinal": header.own_history_from,
            "skeleton": true,
        })
    }

    fn user_text(&mut self, item: UserItem) -> String {
        match item {
            UserItem::Preamble => format!("<environment_context>{WITHHELD}"),
            UserItem::Shell => format!("<user_shell_command>{WITHHELD}"),
            UserItem::AbortNotice => format!("<turn_aborted>{WITHHELD}"),
            UserItem::Text(digest) => format!("message {}", self.numbers.of(("message", digest))),
        }
    }

    fn finished(&mut self, finished: &Finished) -> (&'static str, &'static str, Value) {
        let status = if finished.failed {
            "failed"
        } else {
            "completed"
        };
        match &finished.work {
            Work::Command { text, process } => {
                let (command, process) = (
                    [calls::command(text, &mut self.numbers)],
                    process.map(|id| id.to_string()),
                );
                let command = [["sh".to_owned(), "-c".to_owned()].as_slice(), &command].concat();
                (
                    "exec_command_end",
                    "CommandExecution",
                    json!({"command": command, "process_id": process, "status": status}),
                )
            }
            Work::Patch => ("patch_apply_end", "FileChange", json!({})),
            Work::Mcp { tool } => {
                let tool = calls::tool(&tool.replace(['-', '.'], "_"));
                (
                    "mcp_tool_call_end",
                    "McpToolCall",
                    json!({"tool": tool, "invocation": {"tool": tool}}),
                )
            }
        }
    }
}

fn known(names: &'static str, name: &[u8]) -> &'static str {
    names
        .split_whitespace()
        .find(|known| known.as_bytes() == name)
        .unwrap_or("unknown")
}

fn envelope(at: Option<Time>, form: Form, kind: &str, payload: &Value) -> String {
    let ordinal = if let Form::Paginated(ordinal) = form {
        format!(r#","ordinal":{ordinal}"#)
    } else {
        String::new()
    };
    format!(
        r#"{{"timestamp":{}{ordinal},"type":"{kind}","payload":{payload}}}"#,
        json!(at)
    )
}

fn typed(kind: &str, fields: Value) -> Value {
    let fields = if let Value::Object(fields) = fields {
        fields
    } else {
        serde_json::Map::new()
    };
    Value::Object(
        [("type".to_owned(), kind.into())]
            .into_iter()
            .chain(fields)
            .collect(),
    )
}

fn message(role: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "content": [{"text": text}]})
}

fn folder(cwd: Option<&str>) -> Option<&'static str> {
    cwd.and_then(Platform::of_folder).map(Platform::any_folder)
}

fn context(context: &Context) -> Value {
    json!({
        "turn_id": context.turn_id.as_deref().map(privacy::id),
        "cwd": folder(context.cwd.as_deref()),
        "model": context.model.as_deref().map(privacy::model),
        "approval_policy": context.approval_policy.as_deref().map(privacy::approval_policy),
        "sandbox_policy": {"type": context.sandbox.as_deref().map(privacy::sandbox)},
    })
}

fn failure(failure: &Failure) -> Value {
    let message = failure.message.as_ref().map(|message| {
        if message.contains("usage limit") {
            "… usage limit …"
        } else {
            WITHHELD
        }
    });
    json!({"message": message, "codex_error_info": failure.code.as_deref().map(privacy::error_code)})
}

fn usage(usage: &Usage<'_>, at: Option<Time>) -> Value {
    let limit = usage.exhausted_limit(at).map(|limit| {
        let resets_at = limit.resets_at.map(|time| time.unix_millis() / 1000);
        json!({"primary": {"used_percent": 100, "resets_at": resets_at}})
    });
    let info = json!({"last_token_usage": {"total_tokens": usage.tokens()}, "model_context_window": usage.context_window()});
    json!({"type": "token_count", "info": info, "rate_limits": limit})
}
