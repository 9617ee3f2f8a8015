//! The table of Codex's record types, and what each means.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use super::envelope::{Envelope, Form, type_of};
use super::{call, error, output, settings, usage};
use crate::model::{AbortReason, Body, Finished, Phase, Review, UserItem, Wording, Work};
use crate::session::progress::text::{TextKind, line_digests};
use crate::util::json::Json;
use crate::util::time::Time;
use crate::util::{digest, shell, time, uuid};

/// The types of the records that say nothing about waiting.
pub const SILENT_TYPES: [&str; 5] = [
    "inter_agent_communication_metadata",
    "dynamic_tools_updated",
    "retained_context",
    "security_risk_score",
    "realtime_item",
];

/// What a line says.
pub struct Meaning<'a> {
    pub body: Body<'a>,
    /// Whether it shows that its writer marks the start and the end of each turn. Some members
    /// came with the markers, between 0.98 and 0.107.
    pub shows_turn_markers: bool,
}

impl Meaning<'_> {
    /// The meaning of a line that says nothing about waiting.
    pub const SILENT: Self = Self {
        body: Body::Other,
        shows_turn_markers: false,
    };
}

/// The meaning of a line, or `None` if no rollout is known to hold its like.
pub fn meaning<'a>(envelope: &Envelope<'a>) -> Option<Meaning<'a>> {
    let payload = envelope.payload;
    let body = match envelope.kind {
        _ if envelope.form == Form::Bare => bare(envelope)?,
        b"response_item" => item(payload).unwrap_or(Body::Other),
        b"event_msg" => return Some(event(payload, envelope.at)),
        b"token_usage_record" => Body::StreamEnded,
        b"turn_context" => Body::Settings(Arc::new(settings::of_turn(payload))),
        b"session_meta" => Body::Header(Box::new(settings::header(payload, envelope.at))),
        b"world_state" => running_commands(payload),
        b"compacted" => Body::Compacted,
        b"inter_agent_communication" => Body::Prompt,
        kind if SILENT_TYPES.iter().any(|silent| silent.as_bytes() == kind) => Body::Other,
        _ => return None,
    };
    Some(Meaning {
        body,
        shows_turn_markers: envelope.kind == b"turn_context" && payload.has("turn_id"),
    })
}

/// The id of the turn that a record belongs to, where it names one.
pub fn turn_id(payload: Json<'_>) -> Option<Cow<'_, str>> {
    let [own, metadata] = payload.pick(["turn_id", "internal_chat_message_metadata_passthrough"]);
    own.text().or_else(|| metadata.get("turn_id").text())
}

fn bare<'a>(envelope: &Envelope<'a>) -> Option<Body<'a>> {
    let line = envelope.payload;
    let is_header = || {
        let has_only_an_id = line.get("id").text().is_some_and(|id| uuid::is_uuid(&id))
            && line.members().count() <= 3;
        line.has("timestamp") && ((line.has("id") && line.has("instructions")) || has_only_an_id)
    };
    match envelope.kind {
        b"" if line.has("record_type") => Some(Body::Other),
        b"" if is_header() => Some(Body::Header(Box::new(settings::header(line, envelope.at)))),
        // Other programs' logs have bare lines of this type too.
        b"message" if !line.has("role") || !line.has("content") => None,
        _ => item(line),
    }
}

fn item(payload: Json<'_>) -> Option<Body<'_>> {
    let kind = type_of(payload);
    Some(match kind {
        b"function_call" | b"custom_tool_call" | b"local_shell_call" | b"tool_search_call" => {
            Body::Call(Arc::new(call::decode(kind, payload)))
        }
        b"function_call_output" | b"custom_tool_call_output" | b"tool_search_output" => {
            output::decode(kind, payload).map_or(Body::Other, Body::Output)
        }
        b"reasoning" => Body::Thought,
        b"web_search_call" | b"image_generation_call" => Body::Search,
        b"message" => message(payload),
        b"agent_message" => Body::Prompt,
        _ => return None,
    })
}

fn message(payload: Json<'_>) -> Body<'_> {
    match payload.get("role").escaped().unwrap_or_default() {
        b"assistant" => {
            let [content, phase] = payload.pick(["content", "phase"]);
            Body::Message {
                phase: match phase.escaped() {
                    Some(b"final_answer") => Some(Phase::FinalAnswer),
                    Some(b"commentary" | b"partial_answer") => Some(Phase::Commentary),
                    _ => None,
                },
                is_empty: !first_text(content).has_text(),
            }
        }
        b"user" => Body::UserItem(user_item(first_text(payload.get("content")))),
        _ => Body::Other,
    }
}

/// The text of the first part of a message's content.
fn first_text(content: Json<'_>) -> Json<'_> {
    content.items().next().unwrap_or_default().get("text")
}

fn user_item(text: Json<'_>) -> UserItem<'_> {
    const PREAMBLES: [&str; 3] = [
        "<environment_context>",
        "<user_instructions>",
        "# AGENTS.md instructions",
    ];
    let start = text.head(32).unwrap_or_default();
    if PREAMBLES.iter().any(|tag| start.starts_with(tag)) {
        UserItem::Preamble
    } else if start.starts_with("<user_shell_command>") {
        UserItem::Shell
    } else if start.starts_with("<turn_aborted>") {
        UserItem::AbortNotice
    } else {
        UserItem::Text(Wording::new(text, digest_of_start))
    }
}

fn digest_of_start(text: Json<'_>) -> u64 {
    let start = text.head(1024).unwrap_or_default();
    digest::of(line_digests(&start, TextKind::Failure))
}

fn event(payload: Json<'_>, at: Option<Time>) -> Meaning<'_> {
    match type_of(payload) {
        b"token_count" => {
            let [info, limits] = payload.pick(["info", "rate_limits"]);
            Meaning {
                body: Body::Usage(usage::decode(info, limits, at)),
                shows_turn_markers: limits.has("limit_id"),
            }
        }
        b"agent_message" => Meaning {
            body: Body::Other,
            shows_turn_markers: payload.has("phase"),
        },
        kind => {
            let body = other_event(kind, payload);
            Meaning {
                shows_turn_markers: matches!(
                    body,
                    Body::TurnStarted { .. } | Body::TurnCompleted { .. }
                ),
                body,
            }
        }
    }
}

fn other_event<'a>(kind: &[u8], payload: Json<'a>) -> Body<'a> {
    let millis = |count: Json<'_>| count.number().map(Duration::from_millis);
    match kind {
        b"item_completed" => completed_item(payload.get("item")),
        b"user_message" => Body::Prompt,
        b"task_started" | b"turn_started" => Body::TurnStarted {
            id: payload.get("turn_id").string(),
        },
        b"task_complete" | b"turn_complete" => {
            let [id, message, error, duration] =
                payload.pick(["turn_id", "last_agent_message", "error", "duration_ms"]);
            Body::TurnCompleted {
                id: id.text(),
                message: message.text(),
                error: (!error.is_null()).then(|| error::decode(error)),
                awake: millis(duration),
            }
        }
        b"turn_aborted" => {
            let [reason, duration] = payload.pick(["reason", "duration_ms"]);
            let reason = match reason.escaped() {
                Some(b"replaced") => AbortReason::Replaced,
                Some(b"review_ended") => AbortReason::ReviewEnded,
                Some(b"budget_limited") => AbortReason::OverBudget,
                _ => AbortReason::Interrupted,
            };
            Body::TurnAborted {
                reason,
                awake: millis(duration),
            }
        }
        b"error" => Body::Error(error::decode(payload)),
        b"thread_rolled_back" => Body::RolledBack,
        b"entered_review_mode" => Body::ReviewStarted,
        b"exited_review_mode" => review_end(payload),
        b"guardian_assessment" => Body::ApprovalReview(match payload.get("status").escaped() {
            Some(b"in_progress") => Review::Begun,
            _ => Review::Decided,
        }),
        b"exec_command_end" => finished_command(payload, "call_id"),
        b"patch_apply_end" => finished_patch(payload, "call_id"),
        b"mcp_tool_call_end" => finished_mcp(payload, "call_id", payload.get("invocation")),
        _ => Body::Other,
    }
}

/// Paginated files write `item_completed` where older ones had an event for each kind of thing.
fn completed_item(item: Json<'_>) -> Body<'_> {
    match type_of(item) {
        b"CommandExecution" => finished_command(item, "id"),
        b"FileChange" => finished_patch(item, "id"),
        b"McpToolCall" => finished_mcp(item, "id", item),
        b"UserMessage" => Body::Prompt,
        b"EnteredReviewMode" => Body::ReviewStarted,
        b"ExitedReviewMode" => review_end(item),
        _ => Body::Other,
    }
}

fn review_end(payload: Json<'_>) -> Body<'_> {
    Body::ReviewEnded {
        has_result: !payload.get("review_output").is_null(),
    }
}

fn finished_command<'a>(payload: Json<'a>, id_key: &str) -> Body<'a> {
    let [id, command, process, status, duration, text] = payload.pick([
        id_key,
        "command",
        "process_id",
        "status",
        "duration",
        "aggregated_output",
    ]);
    let words: Vec<_> = command.items().filter_map(Json::text).collect();
    let work = Work::Command {
        text: shell::unwrap(&words),
        process: process.text().and_then(|id| id.parse().ok()),
    };
    Body::Finished(finished(id, work, status, duration), output::printed(text))
}

fn finished_patch<'a>(payload: Json<'a>, id_key: &str) -> Body<'a> {
    let [id, status] = payload.pick([id_key, "status"]);
    Body::Finished(
        finished(id, Work::Patch, status, Json::default()),
        output::printed(Json::default()),
    )
}

fn finished_mcp<'a>(payload: Json<'a>, id_key: &str, invocation: Json<'a>) -> Body<'a> {
    let [id, duration, result] = payload.pick([id_key, "duration", "result"]);
    let work = Work::Mcp {
        tool: invocation.get("tool").string().unwrap_or_default(),
    };
    Body::Finished(
        finished(id, work, Json::default(), duration),
        output::printed(result),
    )
}

fn finished(id: Json<'_>, work: Work, status: Json<'_>, duration: Json<'_>) -> Finished {
    let [seconds, nanos] = duration.pick(["secs", "nanos"]).map(Json::number::<f64>);
    Finished {
        id: id.string(),
        work,
        has_failed: status.escaped() == Some(b"failed"),
        duration: seconds.and_then(|seconds| time::seconds(seconds + nanos.unwrap_or(0.0) / 1e9)),
    }
}

fn running_commands(payload: Json<'_>) -> Body<'_> {
    let sessions = payload.get("state").get("command_sessions").get("sessions");
    let ids: Vec<u64> = sessions
        .members()
        .filter_map(|(_, session)| session.get("session_id").number())
        .collect();
    if ids.is_empty() {
        Body::Other
    } else {
        Body::Running(ids)
    }
}
