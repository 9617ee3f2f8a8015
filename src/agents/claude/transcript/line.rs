//! What one line of a transcript says, taken by itself.

use std::borrow::Cow;

use crate::model::Busy;
use crate::util::json::Json;
use crate::util::time::Time;

/// The members of a line that say anything about waiting.
#[derive(Clone, Copy, Default)]
pub struct Line<'a> {
    pub kind: &'a [u8],
    pub at: Option<Time>,
    pub session: Json<'a>,
    pub agent: Json<'a>,
    pub is_sidechain: bool,
    pub cwd: Json<'a>,
    pub version: Json<'a>,
    pub entrypoint: Json<'a>,
    pub mode: Json<'a>,
    pub message: Json<'a>,
    /// Whether Claude Code wrote it for the model, and no person did.
    pub is_meta: bool,
    pub is_summary: bool,
    pub is_api_error: bool,
    pub error: Json<'a>,
    pub error_status: Json<'a>,
    pub result: Json<'a>,
    pub call_ended: Json<'a>,
    pub decision: Json<'a>,
    /// The `subtype` of a system line, or the `operation` on the queue.
    pub subtype: &'a [u8],
    /// The `content`, `attachment` or `data` of a line that has no message.
    pub detail: Json<'a>,
    pub call_id: Json<'a>,
    pub title: Json<'a>,
    pub is_skeleton: bool,
}

/// What a line is to the turn.
pub enum Event<'a> {
    /// One block of the model's reply, or in rare files several.
    Reply,
    ApiError,
    Results,
    Prompt,
    /// A command that Claude Code carries out itself, or another notice for the model.
    Aside,
    /// The output of such a command.
    LocalOutput,
    Interrupt,
    /// A Stop hook has sent the answer back.
    Feedback(Json<'a>),
    /// A request has failed or was cut off, and is made again.
    Retry,
    /// The work with this id has ended in the background.
    Notification(String),
    Enqueue,
    Dequeue,
    Request,
    CallStarted,
    StopHookStarted,
    StopHooksEnded,
    /// Claude Code says something of its own to the user.
    Notice,
    Compacted,
    TurnEnded,
    TooManyTurns,
    /// The process exits.
    Exit,
    Title,
    /// Only a skeleton has it, in place of the status file.
    Status(Busy),
    Other,
}

/// The types that a transcript may consist of alone, with no `sessionId` to tell it by.
const WITHOUT_A_SESSION: [&[u8]; 3] = [b"summary", b"file-history-snapshot", b"file-history-delta"];
/// How the texts in the user's role begin that are no prompt.
const ASIDES: [&str; 8] = [
    // A command that is a prompt, such as a skill, begins with `<command-message>` instead.
    "<command-name>",
    "<local-command-",
    "<bash-",
    "<user-memory-",
    "Caveat: The messages below",
    "Unknown skill:",
    "Unknown command:",
    "Unknown slash command:",
];

impl<'a> Line<'a> {
    /// Reads a JSON object in one pass, in whatever order its members stand.
    pub fn read(object: &'a [u8]) -> Self {
        let mut line = Self::default();
        for (name, value) in Json::new(object).members() {
            match name {
                b"type" => line.kind = value.escaped().unwrap_or_default(),
                b"timestamp" => line.at = value.escaped().and_then(Time::parse),
                b"sessionId" => line.session = value,
                b"agentId" => line.agent = value,
                b"isSidechain" => line.is_sidechain = value.is_true(),
                b"cwd" => line.cwd = value,
                b"version" => line.version = value,
                b"entrypoint" => line.entrypoint = value,
                b"permissionMode" => line.mode = value,
                b"message" => line.message = value,
                b"isMeta" => line.is_meta = value.is_true(),
                b"isCompactSummary" => line.is_summary = value.is_true(),
                b"isApiErrorMessage" => line.is_api_error = value.is_true(),
                b"error" => line.error = value,
                b"apiErrorStatus" => line.error_status = value,
                b"toolUseResult" => line.result = value,
                b"toolCallEnded" => line.call_ended = value,
                b"permissionDecision" => line.decision = value,
                b"subtype" | b"operation" => line.subtype = value.escaped().unwrap_or_default(),
                b"content" | b"attachment" | b"data" => line.detail = value,
                b"toolUseId" => line.call_id = value,
                b"customTitle" | b"aiTitle" => line.title = value,
                b"skeleton" => line.is_skeleton = value.is_true(),
                _ => {}
            }
            // These hold the whole system prompt, or whole files.
            if name == b"type"
                && matches!(
                    line.kind,
                    b"api-request-shape" | b"api-request-blob" | b"file-history-snapshot"
                )
            {
                break;
            }
        }
        line
    }

    /// Whether it is a line of a transcript at all.
    pub fn is_own(&self) -> bool {
        !self.kind.is_empty()
            && (self.session.is_string()
                || self.kind.starts_with(b"api-request")
                || WITHOUT_A_SESSION.contains(&self.kind))
    }

    pub fn event(&self) -> Event<'a> {
        let detail = |key| self.detail.get(key).escaped().unwrap_or_default();
        match (self.kind, self.subtype) {
            (b"assistant", _) if self.is_api_error => Event::ApiError,
            (b"assistant", _) if self.message.get("model").escaped() == Some(b"<synthetic>") => {
                Event::Other
            }
            (b"assistant", _) => Event::Reply,
            (b"user", _) if !self.is_summary => self.event_of_user(),
            (b"system", b"api_error") => Event::Retry,
            (b"system", b"turn_duration") => Event::TurnEnded,
            (b"system", b"stop_hook_summary") => Event::StopHooksEnded,
            (b"system", b"compact_boundary") => Event::Compacted,
            (b"system", b"informational") => Event::Notice,
            (b"system", b"local_command") => Event::Aside,
            (b"queue-operation", b"enqueue") => {
                notified_id(self.detail).map_or(Event::Enqueue, Event::Notification)
            }
            (b"queue-operation", b"dequeue") => Event::Dequeue,
            (b"attachment", _) => match detail("type") {
                b"max_turns_reached" => Event::TooManyTurns,
                b"hook_stopped_continuation" => Event::TurnEnded,
                b"queued_command" => {
                    notified_id(self.detail.get("prompt")).map_or(Event::Other, Event::Notification)
                }
                _ => Event::Other,
            },
            (b"progress", _)
                if detail("type") == b"hook_progress"
                    && detail("hookEvent") == b"Stop"
                    && detail("command") != b"callback" =>
            {
                Event::StopHookStarted
            }
            (b"api-request", _) => Event::Request,
            (b"call-started", _) => Event::CallStarted,
            (b"cost-state", _) => Event::Exit,
            (b"custom-title" | b"ai-title", _) => Event::Title,
            (b"status", b"busy") => Event::Status(Busy::WithATurn),
            (b"status", b"waiting") => Event::Status(Busy::Asking),
            _ => Event::Other,
        }
    }

    fn event_of_user(&self) -> Event<'a> {
        let content = self.message.get("content");
        if content
            .items()
            .next()
            .is_some_and(|block| type_of(block) == b"tool_result")
        {
            return Event::Results;
        }
        let text = first_text(content);
        let start = text.head(64).unwrap_or_default();
        if start.starts_with("[Request interrupted by user") {
            Event::Interrupt
        } else if start.starts_with("Stop hook feedback") {
            Event::Feedback(text)
        } else if self.is_meta && start.starts_with("Your response above was cut off") {
            Event::Retry
        } else if start.starts_with("<local-command-std") {
            Event::LocalOutput
        } else if self.is_meta
            || ASIDES.iter().any(|tag| start.starts_with(tag))
            || start.split(' ').next() == Some("/compact")
            || (start.starts_with("<system-reminder>") && ends_in_a_reminder(content))
        {
            Event::Aside
        } else {
            Event::Prompt
        }
    }

    /// The text that a line in the user's role begins with.
    pub fn text(&self) -> Json<'a> {
        first_text(self.message.get("content"))
    }
}

/// Whether no words of a person follow the reminders that a content begins with.
fn ends_in_a_reminder(content: Json<'_>) -> bool {
    let last = content
        .items()
        .last()
        .map_or(content, |block| block.get("text"));
    last.text()
        .is_some_and(|text| text.trim_end().ends_with("</system-reminder>"))
}

pub fn type_of(block: Json<'_>) -> &[u8] {
    block.get("type").escaped().unwrap_or_default()
}

/// The text of a content, which is a string or a list of blocks.
pub fn first_text(content: Json<'_>) -> Json<'_> {
    if content.is_string() {
        return content;
    }
    let mut texts = content.items().filter(|block| type_of(*block) == b"text");
    texts.next().unwrap_or_default().get("text")
}

/// The id of the work whose end a text tells of.
pub fn notified_id(text: Json<'_>) -> Option<String> {
    let start: Cow<'_, str> = text.head(160)?;
    let rest = start.strip_prefix("<task-notification>")?;
    Some(
        rest.split_once("<task-id>")?
            .1
            .split_once('<')?
            .0
            .to_owned(),
    )
}
