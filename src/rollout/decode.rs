//! From an envelope to a typed [`Body`]: the table of Codex's record types.

use std::borrow::Cow;
use std::sync::Arc;

use super::envelope::Envelope;
use super::json::Json;
use super::record::{
    AbortReason, Context, Failure, Finished, Header, Phase, Source, Usage, UserItem, Work,
};
use super::{Body, Call, Form, Output, digest};
use crate::util::shell;
use crate::util::time::Time;

/// The meaning of a line, or `None` if no rollout is known to hold its like.
pub fn body<'a>(envelope: &Envelope<'a>) -> Option<Body<'a>> {
    let payload = envelope.payload;
    if envelope.form == Form::Bare {
        return bare(envelope);
    }
    Some(match envelope.kind {
        b"response_item" => item(payload).unwrap_or(Body::Other),
        b"event_msg" => event(payload),
        b"token_usage_record" => Body::StreamEnded,
        b"turn_context" => Body::Context(context(payload)),
        b"session_meta" => Body::Header(Box::new(header(payload, envelope.at))),
        b"world_state" => running_commands(payload),
        b"compacted" => Body::Compacted,
        b"inter_agent_communication" => Body::Prompt,
        b"inter_agent_communication_metadata" => Body::Other,
        _ => return None,
    })
}

fn bare<'a>(envelope: &Envelope<'a>) -> Option<Body<'a>> {
    let line = envelope.payload;
    let has = |key: &str| line.members().any(|(name, _)| name == key.as_bytes());
    let has_session_id = || {
        line.get("id")
            .text()
            .is_some_and(|id| crate::util::uuid::is_uuid(&id))
            && line.members().count() <= 3
    };
    match envelope.kind {
        b"" if has("record_type") => Some(Body::Other),
        b"" if has("timestamp") && (has("id") && has("instructions") || has_session_id()) => {
            Some(Body::Header(Box::new(header(line, envelope.at))))
        }
        // Other programs' logs have bare lines of these types too.
        b"message" if !has("role") || !has("content") => None,
        _ => item(line),
    }
}

/// Whether this is the type of an event that nearly every session has, and that the bare era has not.
pub fn is_event(kind: &[u8]) -> bool {
    matches!(kind, b"task_started" | b"token_count" | b"user_message")
}

fn type_of(payload: Json<'_>) -> &[u8] {
    payload.get("type").escaped().unwrap_or_default()
}

fn item(payload: Json<'_>) -> Option<Body<'_>> {
    let kind = type_of(payload);
    Some(match kind {
        b"function_call" | b"custom_tool_call" | b"local_shell_call" | b"tool_search_call" => {
            Body::Call(Arc::new(Call::decode(kind, payload)))
        }
        b"function_call_output" | b"custom_tool_call_output" | b"tool_search_output" => {
            Output::decode(kind, payload).map_or(Body::Other, Body::Output)
        }
        b"reasoning" => Body::Thought,
        b"web_search_call" | b"image_generation_call" => Body::Search,
        b"message" => message(payload),
        b"agent_message" => Body::Prompt,
        _ => return None,
    })
}

fn message(payload: Json<'_>) -> Body<'_> {
    let [role, content] = payload.pick(["role", "content"]);
    let start = |limit| {
        content
            .items()
            .next()
            .and_then(|part| part.get("text").head(limit))
            .unwrap_or_default()
    };
    match role.escaped().unwrap_or_default() {
        b"assistant" => Body::Message {
            phase: phase(payload.get("phase")),
            empty: start(8).is_empty(),
        },
        b"user" => Body::UserItem(user_item(&start(1024))),
        _ => Body::Other,
    }
}

fn phase(value: Json<'_>) -> Option<Phase> {
    match value.escaped()? {
        b"final_answer" => Some(Phase::FinalAnswer),
        b"commentary" | b"partial_answer" => Some(Phase::Commentary),
        _ => None,
    }
}

fn user_item(start: &str) -> UserItem {
    const PREAMBLES: [&str; 3] = [
        "<environment_context>",
        "<user_instructions>",
        "# AGENTS.md instructions",
    ];
    if PREAMBLES.iter().any(|tag| start.starts_with(tag)) {
        UserItem::Preamble
    } else if start.starts_with("<user_shell_command>") {
        UserItem::Shell
    } else if start.starts_with("<turn_aborted>") {
        UserItem::AbortNotice
    } else {
        UserItem::Text(digest::of_result(start))
    }
}

fn event(payload: Json<'_>) -> Body<'_> {
    match type_of(payload) {
        b"token_count" => Body::Usage(Usage(Cow::Borrowed(payload.onward()))),
        b"item_completed" => completed_item(payload.get("item")),
        b"agent_message" => Body::MessageEvent {
            has_phase: payload.members().any(|(key, _)| key == b"phase"),
        },
        b"user_message" => Body::Prompt,
        b"task_started" | b"turn_started" => Body::TurnStarted {
            id: payload.get("turn_id").string(),
        },
        b"task_complete" | b"turn_complete" => {
            let [id, message, error] = payload.pick(["turn_id", "last_agent_message", "error"]);
            Body::TurnCompleted {
                id: id.text(),
                message: message.text(),
                error: (!error.is_null()).then(|| failure(error)),
            }
        }
        b"turn_aborted" => {
            let reason = payload
                .get("reason")
                .text()
                .and_then(|reason| reason.parse().ok());
            Body::TurnAborted(reason.unwrap_or(AbortReason::Interrupted))
        }
        b"error" => Body::Error(failure(payload)),
        b"thread_rolled_back" => Body::RolledBack {
            turns: payload.get("num_turns").number().unwrap_or(1),
        },
        b"entered_review_mode" => Body::ReviewStarted,
        b"exited_review_mode" => review_end(payload),
        b"exec_command_end" => finished_command(payload, "call_id"),
        b"patch_apply_end" => finished(payload, "call_id", Work::Patch),
        b"mcp_tool_call_end" => finished(payload, "call_id", mcp_work(payload.get("invocation"))),
        _ => Body::Other,
    }
}

/// Paginated files write `item_completed` where older ones had an event for each kind of thing.
fn completed_item(item: Json<'_>) -> Body<'_> {
    match type_of(item) {
        b"CommandExecution" => finished_command(item, "id"),
        b"FileChange" => finished(item, "id", Work::Patch),
        b"McpToolCall" => finished(item, "id", mcp_work(item)),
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

fn mcp_work(invocation: Json<'_>) -> Work {
    Work::Mcp {
        tool: invocation.get("tool").string().unwrap_or_default(),
    }
}

fn finished<'a>(payload: Json<'a>, id_key: &str, work: Work) -> Body<'a> {
    Body::Finished(Finished {
        id: payload.get(id_key).string(),
        work,
        failed: false,
    })
}

fn finished_command<'a>(payload: Json<'a>, id_key: &str) -> Body<'a> {
    let [id, command, process, status] = payload.pick([id_key, "command", "process_id", "status"]);
    let words: Vec<_> = command.items().filter_map(Json::text).collect();
    let work = Work::Command {
        text: shell::unwrap(&words),
        process: process.text().and_then(|id| id.parse().ok()),
    };
    Body::Finished(Finished {
        id: id.string(),
        work,
        failed: status.escaped() == Some(b"failed"),
    })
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

fn failure(error: Json<'_>) -> Failure {
    let [message, code] = error.pick(["message", "codex_error_info"]);
    Failure {
        message: message.string().or_else(|| error.string()),
        code: variant(code),
    }
}

/// The name of an enum's variant, which serde writes as a string or as an object's only key.
fn variant(value: Json<'_>) -> Option<String> {
    value
        .string()
        .or_else(|| Some(String::from_utf8_lossy(value.members().next()?.0).into_owned()))
}

fn header(payload: Json<'_>, written_at: Option<Time>) -> Header {
    let [
        id,
        time,
        cwd,
        originator,
        version,
        source,
        parent,
        forked_from,
        own_from,
    ] = payload.pick([
        "id",
        "timestamp",
        "cwd",
        "originator",
        "cli_version",
        "source",
        "parent_thread_id",
        "forked_from_id",
        "subagent_history_start_ordinal",
    ]);
    let [subagent, internal] = source.pick(["subagent", "internal"]);
    let spawner = subagent.get("thread_spawn").get("parent_thread_id");
    let source = match variant(subagent).as_deref() {
        Some("thread_spawn") => Source::Spawned,
        Some("review") => Source::Review,
        Some(_) => Source::Internal,
        None if !internal.is_null() => Source::Internal,
        None if source.escaped() == Some(b"exec")
            || originator.escaped() == Some(b"codex_exec") =>
        {
            Source::Exec
        }
        None => Source::Client,
    };
    Header {
        id: id.string(),
        started_at: time.escaped().and_then(Time::parse).or(written_at),
        cwd: cwd.string(),
        originator: originator.string(),
        version: version.string(),
        source,
        parent: [spawner, parent, forked_from]
            .into_iter()
            .find_map(Json::string),
        own_history_from: own_from.number(),
    }
}

fn context(payload: Json<'_>) -> Context {
    let [turn_id, cwd, model, approval, policy, profile] = payload.pick([
        "turn_id",
        "cwd",
        "model",
        "approval_policy",
        "sandbox_policy",
        "permission_profile",
    ]);
    let named = policy
        .pick(["type", "mode"])
        .into_iter()
        .chain([policy])
        .find_map(Json::string);
    Context {
        cwd: cwd.string(),
        model: model.string(),
        sandbox: named.or_else(|| sandbox_of_profile(profile).map(str::to_owned)),
        approval_policy: variant(approval),
        turn_id: turn_id.string(),
    }
}

/// The newest schema has no `sandbox_policy`, so its name is derived from what may be written.
fn sandbox_of_profile(profile: Json<'_>) -> Option<&'static str> {
    let files = profile.get("file_system");
    let writes = || {
        files
            .get("entries")
            .items()
            .any(|entry| entry.get("access").escaped() == Some(b"write"))
    };
    match (type_of(profile), type_of(files)) {
        (b"disabled", _) | (b"managed", b"unrestricted") => Some("danger-full-access"),
        (b"external", _) => Some("external-sandbox"),
        (b"managed", b"restricted") if writes() => Some("workspace-write"),
        (b"managed", b"restricted") => Some("read-only"),
        _ => None,
    }
}
