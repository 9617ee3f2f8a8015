//! Writing records back as a rollout with no content.
//!
//! Nothing is copied from a line. Each is rebuilt from its typed [`Record`] through the allow-list,
//! so a field that a later Codex adds is left out without anyone's doing.

mod calls;
mod outputs;

use serde_json::{Value, json};

use super::envelope::{Envelope, Form};
use super::records::SILENT_TYPES;
use crate::agents::SkeletonWriter;
use crate::model::{
    AbortReason, Approver, Body, Client, Detail, Failure, FailureKind, Header, Phase, Platform,
    Quota, Record, Review, Settings, Source, Usage, UserItem,
};
use crate::privacy::{self, Numbers, stand_in};
use crate::util::sentence::WITHHELD;
use crate::util::time::Time;

const RECORD_TYPES: [&str; 8] = [
    "session_meta",
    "response_item",
    "event_msg",
    "turn_context",
    "compacted",
    "world_state",
    "token_usage_record",
    "inter_agent_communication",
];

/// The types of the payloads that say nothing about waiting, and keep only their name.
const PAYLOAD_TYPES: [&str; 13] = [
    "message",
    "additional_tools",
    "ghost_snapshot",
    "compaction",
    "item_completed",
    "thread_settings_applied",
    "thread_goal_updated",
    "agent_reasoning",
    "context_compacted",
    "web_search_end",
    "reasoning",
    "web_search_call",
    "image_generation_call",
];

/// The writer of one session's lines. Equal things get equal numbers throughout.
#[derive(Debug, Default)]
pub struct RolloutSkeleton {
    numbers: Numbers,
    /// The ids of the latest calls that poll.
    polls: Vec<String>,
}

impl SkeletonWriter for RolloutSkeleton {
    fn line(&mut self, record: &Record<'_>) -> String {
        let own = Envelope::of_own_spelling(record.json)
            .unwrap_or_else(|| Envelope::of_object(record.json));
        let mut payload = self.payload(record, &own);
        for (key, id) in ["id", "turn_id"]
            .into_iter()
            .zip(own.payload.pick(["id", "turn_id"]))
        {
            if let Some(id) = id
                .text()
                .map(|id| privacy::item_id(&id))
                .filter(|id| !id.is_withheld())
            {
                payload[key] = json!(id);
            }
        }
        if let Some(id) = &record.turn_id {
            payload["turn_id"] = self.numbers.id(id).into();
        }
        match (own.form, &record.body) {
            (Form::Bare, Body::Header(_)) => {
                json!({"id": payload["id"], "timestamp": payload["timestamp"], "instructions": null, "skeleton": true}).to_string()
            }
            (Form::Bare, Body::Other) => json!({"record_type": "state"}).to_string(),
            (Form::Bare, _) => payload.to_string(),
            (form, _) => {
                let kind = known(RECORD_TYPES.iter().chain(&SILENT_TYPES), own.kind);
                envelope(record.mark.at, form, kind, &payload)
            }
        }
    }

    fn header_line(&mut self, header: &Header) -> String {
        envelope(
            header.started_at,
            Form::Enveloped,
            "session_meta",
            &self.header(header),
        )
    }

    fn settings_line(&mut self, settings: &Settings, at: Option<Time>) -> String {
        envelope(at, Form::Enveloped, "turn_context", &context(settings))
    }

    fn turn_start_lines(&mut self, at: Option<Time>) -> Vec<String> {
        let events = [
            json!({"type": "task_started"}),
            json!({"type": "user_message", "message": WITHHELD}),
        ];
        events
            .iter()
            .map(|event| envelope(at, Form::Enveloped, "event_msg", event))
            .collect()
    }

    fn child_file_name(&mut self, header: &Header) -> String {
        let time = header
            .started_at
            .unwrap_or(Time::from_unix_seconds(0))
            .utc()
            .format("%Y-%m-%dT%H-%M-%S");
        let id = self
            .numbers
            .session_id(header.id.as_deref().unwrap_or_default());
        format!("rollout-{time}-{id}.skeleton.jsonl")
    }

    fn for_child(&self) -> Box<dyn SkeletonWriter> {
        Box::new(Self {
            numbers: self.numbers.for_relative(),
            polls: Vec::new(),
        })
    }
}

impl RolloutSkeleton {
    fn payload(&mut self, record: &Record<'_>, own: &Envelope<'_>) -> Value {
        let own_type = own.payload_type();
        // Paginated files wrap in an item what older ones write as an event.
        let event_or_item = |event: &str, item: &str, fields: Value| match own_type {
            b"item_completed" => json!({"type": "item_completed", "item": typed(item, fields)}),
            _ => typed(event, fields),
        };
        match &record.body {
            Body::Header(header) => self.header(header),
            Body::Settings(settings) => context(settings),
            Body::TurnStarted { id } => {
                json!({"type": "task_started", "turn_id": id.as_deref().map(|id| self.numbers.id(id))})
            }
            Body::TurnCompleted {
                message,
                error,
                awake,
                ..
            } => json!({
                "type": "task_complete",
                "last_agent_message": message.as_ref().filter(|message| !message.is_empty()).map(|message| stand_in::answer(message, &mut self.numbers)),
                "error": error.as_ref().map(failure),
                "duration_ms": awake.map(|awake| awake.as_millis()),
            }),
            Body::TurnAborted { reason, awake } => json!({
                "type": "turn_aborted",
                "reason": abort_reason(*reason),
                "duration_ms": awake.map(|awake| awake.as_millis()),
            }),
            Body::Error(error) => typed("error", failure(error)),
            Body::RolledBack => json!({"type": "thread_rolled_back"}),
            Body::ReviewStarted => {
                event_or_item("entered_review_mode", "EnteredReviewMode", json!({}))
            }
            Body::ReviewEnded { has_result } => {
                let fields = json!({"review_output": has_result.then(|| json!({}))});
                event_or_item("exited_review_mode", "ExitedReviewMode", fields)
            }
            Body::ApprovalReview(review) => {
                let status = if *review == Review::Begun {
                    "in_progress"
                } else {
                    "decided"
                };
                json!({"type": "guardian_assessment", "status": status})
            }
            Body::Prompt if own_type == b"agent_message" => json!({"type": "agent_message"}),
            Body::Prompt => {
                event_or_item("user_message", "UserMessage", json!({"message": WITHHELD}))
            }
            Body::UserItem(item) => message("user", &self.user_text(*item)),
            Body::Message { phase, is_empty } => {
                let mut item = message("assistant", if *is_empty { "" } else { WITHHELD });
                item["phase"] = json!(phase.map(|phase| if phase == Phase::FinalAnswer {
                    "final_answer"
                } else {
                    "commentary"
                }));
                item
            }
            Body::Call(call) => {
                if call.only_waits() {
                    self.polls.truncate(63);
                    self.polls.insert(0, call.id.clone());
                }
                calls::call(call, own_type, &mut self.numbers)
            }
            Body::Output(output) => {
                let is_of_a_poll = self.polls.iter().any(|id| *id == output.call_id);
                let form = if is_of_a_poll {
                    outputs::TextForm::Lines
                } else {
                    outputs::TextForm::of(output)
                };
                let kind = known(
                    &[
                        "function_call_output",
                        "custom_tool_call_output",
                        "tool_search_output",
                    ],
                    own_type,
                );
                let rebuilt = outputs::output(output, form, &mut self.numbers);
                json!({"type": kind, "call_id": self.numbers.call_id(&output.call_id), "output": rebuilt})
            }
            Body::Finished(finished, printed) => {
                let (event, item, mut fields) =
                    outputs::finished(finished, *printed, &mut self.numbers);
                let key = if own_type == b"item_completed" {
                    "id"
                } else {
                    "call_id"
                };
                fields[key] = json!(finished.id.as_deref().map(|id| self.numbers.call_id(id)));
                event_or_item(event, item, fields)
            }
            Body::Running(ids) => {
                let sessions: serde_json::Map<_, _> = ids
                    .iter()
                    .map(|id| (id.to_string(), json!({"session_id": id})))
                    .collect();
                json!({"state": {"command_sessions": {"sessions": sessions}}})
            }
            Body::Usage(own) => usage(*own, record.detail),
            Body::StreamEnded | Body::Compacted => json!({}),
            Body::Thought
            | Body::Search
            | Body::ResponseGoesOn
            | Body::Retry
            | Body::WorkEnded(_)
            | Body::Presence(_)
            | Body::Title(_)
            | Body::Other => silent(own_type, record.detail),
        }
    }

    fn header(&mut self, header: &Header) -> Value {
        let parent = header
            .parent
            .as_deref()
            .map(|id| self.numbers.session_id(id));
        let source = match (header.source, header.client) {
            (Source::User, Client::Headless) => json!("exec"),
            (Source::User, Client::Terminal) => json!("cli"),
            (Source::User, Client::Application) => json!("unknown"),
            (Source::Spawned, _) => {
                json!({"subagent": {"thread_spawn": {"parent_thread_id": parent}}})
            }
            (Source::Review, _) => json!({"subagent": "review"}),
            (Source::ApprovalReview, _) => json!({"subagent": {"other": "guardian"}}),
            (Source::Internal, _) => json!({"subagent": "other"}),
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
}

/// `name`, if it is among the known ones.
fn known<'a>(names: impl IntoIterator<Item = &'a &'static str>, name: &[u8]) -> &'static str {
    names
        .into_iter()
        .find(|known| known.as_bytes() == name)
        .map_or("unknown", |known| known)
}

/// The payload of a record that says nothing about waiting.
fn silent(own_type: &[u8], detail: Detail) -> Value {
    match own_type {
        b"" => json!({}),
        // The name sets a note from `notify()` apart from an answer.
        b"custom_tool_call_output" => {
            json!({"type": "custom_tool_call_output", "name": "exec", "output": WITHHELD})
        }
        b"agent_message" if detail >= Detail::Turns => {
            json!({"type": "agent_message", "message": WITHHELD, "phase": null})
        }
        b"agent_message" => json!({"type": "agent_message", "message": WITHHELD}),
        _ => json!({"type": known(&PAYLOAD_TYPES, own_type)}),
    }
}

fn envelope(at: Option<Time>, form: Form, kind: &str, payload: &Value) -> String {
    let ordinal = match form {
        Form::Paginated(ordinal) => format!(r#","ordinal":{ordinal}"#),
        Form::Bare | Form::Enveloped => String::new(),
    };
    format!(
        r#"{{"timestamp":{}{ordinal},"type":"{kind}","payload":{payload}}}"#,
        json!(at)
    )
}

/// An object with its `type` first, and then the members of `fields`.
fn typed(kind: &str, fields: Value) -> Value {
    let mut object = serde_json::Map::from_iter([("type".to_owned(), kind.into())]);
    if let Value::Object(fields) = fields {
        object.extend(fields);
    }
    object.into()
}

fn message(role: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "content": [{"text": text}]})
}

fn folder(cwd: Option<&str>) -> Option<&'static str> {
    cwd.and_then(Platform::of_folder).map(Platform::any_folder)
}

fn context(settings: &Settings) -> Value {
    json!({
        "cwd": folder(settings.cwd.as_deref()),
        "model": settings.model.as_deref().map(privacy::model),
        "approval_policy": settings.approval_policy.as_ref().map(|policy| privacy::approval_policy(&policy.name)),
        "approvals_reviewer": if settings.approver == Approver::Model { "auto_review" } else { "user" },
        "sandbox_policy": {"type": settings.sandbox.as_ref().map(|sandbox| privacy::sandbox(&sandbox.name))},
    })
}

fn abort_reason(reason: AbortReason) -> &'static str {
    match reason {
        AbortReason::Interrupted => "interrupted",
        AbortReason::Replaced => "replaced",
        AbortReason::ReviewEnded => "review_ended",
        AbortReason::OverBudget => "budget_limited",
    }
}

/// An error whose message has only the words that give its kind.
fn failure(failure: &Failure) -> Value {
    let message = match failure.kind {
        Some(FailureKind::UsageLimit) => "… usage limit …",
        Some(FailureKind::EmptyBalance) => "… quota exceeded …",
        Some(FailureKind::Passing) => "… stream disconnected …",
        Some(FailureKind::Login) => "… status 401 …",
        Some(FailureKind::BadRequest) => "… status 400 …",
        None => WITHHELD,
    };
    json!({"message": message, "codex_error_info": failure.code.as_deref().map(privacy::error_code)})
}

fn usage(usage: Usage, detail: Detail) -> Value {
    let mut limits = match usage.quota {
        None => json!({}),
        Some(Quota::Available) => json!({"primary": {"used_percent": 0}}),
        Some(Quota::WindowFull { resets_at }) => {
            json!({"primary": {"used_percent": 100, "resets_at": resets_at.map(|time| time.unix_millis() / 1000)}})
        }
        Some(Quota::BalanceEmpty) => json!({"limit_id": "premium", "credits": {"balance": "0"}}),
    };
    if detail >= Detail::Turns && limits["limit_id"].is_null() {
        limits["limit_id"] = Value::Null;
    }
    let info = json!({"last_token_usage": {"total_tokens": usage.tokens}, "model_context_window": usage.context_window});
    json!({"type": "token_count", "info": info, "rate_limits": limits})
}
