//! What a line of a rollout means, whichever era wrote it.

use std::borrow::Cow;
use std::sync::Arc;

use super::json::Json;
use super::{Call, Output};
use crate::util::time::Time;

/// When a record was written, and where it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    /// Unknown in the bare era.
    pub at: Option<Time>,
    pub offset: u64,
    /// Unknown when the reading began in the middle of the file.
    pub line: Option<u64>,
}

#[derive(Debug)]
pub struct Record<'a> {
    pub mark: Mark,
    pub form: Form,
    pub body: Body<'a>,
    /// The record's `type`, and its payload as it was written.
    pub(super) source: (&'a [u8], Json<'a>),
}

impl Record<'_> {
    /// Whether it begins a file that `hangpoint report --skeleton` wrote.
    pub fn is_skeleton_header(&self) -> bool {
        self.source.1.get("skeleton").is_true()
    }
}

/// How a line wraps its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Mid 2025: the item alone.
    Bare,
    /// `{timestamp, type, payload}`.
    Envelope,
    /// From about 0.148: an envelope with an ordinal.
    Paginated(u64),
}

#[derive(Debug)]
pub enum Body<'a> {
    Header(Box<Header>),
    Context(Context),
    TurnStarted {
        id: Option<String>,
    },
    TurnCompleted {
        id: Option<Cow<'a, str>>,
        message: Option<Cow<'a, str>>,
        error: Option<Failure>,
    },
    TurnAborted(AbortReason),
    Error(Failure),
    RolledBack {
        turns: u64,
    },
    ReviewStarted,
    ReviewEnded {
        has_result: bool,
    },
    /// The prompt has passed the hooks and goes to the model.
    Prompt,
    /// A message in the user's role, which Codex also uses for its own notices.
    UserItem(UserItem),
    /// The event that announces an assistant message. It gained its `phase` after turn markers came.
    MessageEvent {
        has_phase: bool,
    },
    Message {
        phase: Option<Phase>,
        empty: bool,
    },
    Thought,
    /// A web search or an image, which the provider makes itself and so has no output.
    Search,
    Call(Arc<Call>),
    Output(Output<'a>),
    Finished(Finished),
    /// The ids of the commands that are still running.
    Running(Vec<u64>),
    /// `token_usage_record`: the model's stream has ended.
    StreamEnded,
    /// `token_count`, whose place in a request differs by version.
    Usage(Usage<'a>),
    Compacted,
    /// A record of a rollout that says nothing about waiting.
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub id: Option<String>,
    pub started_at: Option<Time>,
    pub cwd: Option<String>,
    pub originator: Option<String>,
    pub version: Option<String>,
    pub source: Source,
    /// The thread that spawned this one, or that it was forked from.
    pub parent: Option<String>,
    /// The ordinal at which the copy of the parent's history ends.
    pub own_history_from: Option<u64>,
}

/// What started a session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Source {
    Exec,
    /// The TUI, an IDE or another client, or unknown.
    #[default]
    Client,
    Spawned,
    Review,
    /// A sub-agent of Codex's own, such as the one that consolidates memories.
    Internal,
}

impl Source {
    pub fn is_subagent(self) -> bool {
        !matches!(self, Self::Exec | Self::Client)
    }
}

/// The settings in force for a turn.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Context {
    pub cwd: Option<String>,
    pub model: Option<String>,
    pub sandbox: Option<String>,
    pub approval_policy: Option<String>,
    /// Only versions with turn markers write it.
    pub turn_id: Option<String>,
}

impl Context {
    /// Whether Codex may ask for approvals. Unknown counts as yes.
    pub fn may_ask(&self) -> bool {
        self.approval_policy.as_deref() != Some("never")
    }
}

/// Whether a policy of this name runs commands in Codex's own sandbox.
pub fn is_confining(sandbox: Option<&str>) -> bool {
    matches!(sandbox, Some("workspace-write" | "read-only"))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub message: Option<String>,
    /// Codex's name for the error, such as `usage_limit_exceeded`.
    pub code: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum AbortReason {
    Interrupted,
    Replaced,
    ReviewEnded,
    BudgetLimited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Commentary,
    FinalAnswer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserItem {
    /// The environment or instructions, which Codex puts before a prompt.
    Preamble,
    /// The result of a command that the user ran.
    Shell,
    AbortNotice,
    /// A prompt, a hook's message or another notice, with a hash of how it begins.
    Text(u64),
}

/// A tool has ended. For a call nested in a cell this is the only trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    /// The call's id where it was called directly.
    pub id: Option<String>,
    pub work: Work,
    pub failed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    Command { text: String, process: Option<u64> },
    Patch,
    Mcp { tool: String },
}

/// A `token_count`. Few are ever looked at, so it is decoded on demand.
#[derive(Clone, Debug, Default)]
pub struct Usage<'a>(pub(super) Cow<'a, [u8]>);

impl Usage<'_> {
    /// Copies it over the one that was kept before, whose memory serves again.
    pub fn keep_in(&self, kept: &mut Option<Usage<'static>>) {
        (*self.0).clone_into(kept.get_or_insert_default().0.to_mut());
    }

    fn info(&self) -> Json<'_> {
        Json::new(&self.0).get("info")
    }

    /// The size of the latest request with its reply.
    pub fn tokens(&self) -> Option<u64> {
        self.info()
            .get("last_token_usage")
            .get("total_tokens")
            .number()
    }

    /// 0.98 does not, and 0.107 does.
    pub fn names_its_limit(&self) -> bool {
        Json::new(&self.0)
            .get("rate_limits")
            .members()
            .any(|(key, _)| key == b"limit_id")
    }

    pub fn context_window(&self) -> Option<u64> {
        self.info().get("model_context_window").number()
    }

    /// The usage limit that is used up, if one is. Of two, the one that resets later.
    pub fn exhausted_limit(&self, at: Option<Time>) -> Option<ExhaustedLimit> {
        let windows = Json::new(&self.0)
            .get("rate_limits")
            .pick(["primary", "secondary"]);
        let full = windows
            .into_iter()
            .filter(|window| window.get("used_percent").number() >= Some(100.0));
        full.map(|window| {
            let [absolute, relative] = window
                .pick(["resets_at", "resets_in_seconds"])
                .map(Json::number::<u64>);
            let from_now = || Some(at? + std::time::Duration::from_secs(relative?));
            ExhaustedLimit {
                resets_at: absolute.map(Time::from_unix_seconds).or_else(from_now),
            }
        })
        .max()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExhaustedLimit {
    pub resets_at: Option<Time>,
}
