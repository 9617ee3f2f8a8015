//! One record of a log, whichever agent and version wrote it.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use super::{Call, Failure, Finished, Handle, Header, Output, Presence, Printed, Settings, Usage};
use crate::util::json::Json;
use crate::util::time::Time;

/// When a record was written, and where it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    /// Unknown in a log that has no times.
    pub at: Option<Time>,
    /// The position in bytes. Where a session has several files, it counts through all of them.
    pub offset: u64,
    /// Unknown when the reading began in the middle of the file.
    pub line: Option<u64>,
}

/// One record of a log.
#[derive(Debug)]
pub struct Record<'a> {
    pub mark: Mark,
    pub body: Body<'a>,
    pub detail: Detail,
    /// Its number in the session, where the log numbers its records.
    pub ordinal: Option<u64>,
    /// The turn that it belongs to. A decoder gives it only once two turns have been open at a time.
    pub turn_id: Option<Cow<'a, str>>,
    /// The JSON object that it was decoded from.
    pub json: &'a [u8],
}

/// How much a log's writer records, as far as one record shows. Each level includes those before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Only what the model said and was told.
    Items,
    /// The time of each record.
    Times,
    /// The start and the end of each turn.
    Turns,
    /// The end of each tool, even of one that a code cell calls.
    ToolEnds,
}

/// What a record says.
#[derive(Debug)]
pub enum Body<'a> {
    Header(Box<Header>),
    /// The settings from here on.
    Settings(Arc<Settings>),
    TurnStarted {
        id: Option<String>,
    },
    TurnCompleted {
        id: Option<Cow<'a, str>>,
        message: Option<Cow<'a, str>>,
        error: Option<Failure>,
        /// The turn's length by a clock that stops while the machine sleeps.
        awake: Option<Duration>,
    },
    TurnAborted {
        reason: AbortReason,
        /// The turn's length by a clock that stops while the machine sleeps.
        awake: Option<Duration>,
    },
    Error(Failure),
    /// The user has taken the last turns back.
    RolledBack,
    /// A child session begins to review code for this one.
    ReviewStarted,
    ReviewEnded {
        has_result: bool,
    },
    /// A model decides on an approval in the user's place.
    ApprovalReview(Review),
    /// The prompt has passed the hooks and goes to the model.
    Prompt,
    /// A message in the user's role, which an agent also uses for its own notices.
    UserItem(UserItem<'a>),
    /// A message of the model's.
    Message {
        phase: Option<Phase>,
        is_empty: bool,
    },
    /// A piece of the model's reasoning.
    Thought,
    /// A web search or an image, which the provider makes itself and so has no output.
    Search,
    Call(Arc<Call>),
    Output(Output<'a>),
    /// A tool has ended, and printed this.
    Finished(Finished, Printed<'a>),
    /// The ids of the commands that are still running.
    Running(Vec<u64>),
    /// The model's stream has ended.
    StreamEnded,
    /// A count of tokens. Its place within a request differs by version.
    Usage(Usage),
    /// The context has been compacted.
    Compacted,
    /// What follows belongs to a response of which some calls already have their outputs.
    ResponseGoesOn,
    /// A request has failed or was cut off, and is made again.
    Retry,
    /// Work that went on in the background has ended.
    WorkEnded(Handle),
    Presence(Presence),
    /// The name that the session was given.
    Title(Cow<'a, str>),
    /// A record that says nothing about waiting.
    Other,
}

/// Why a turn was aborted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AbortReason {
    Interrupted,
    /// Another turn took its place.
    Replaced,
    ReviewEnded,
    /// The agent ended it because its budget was used up.
    OverBudget,
}

/// How far a model's review of an approval has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Review {
    Begun,
    Decided,
}

/// The part that a message plays in the model's reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Commentary,
    FinalAnswer,
    /// An answer that ends the turn unless more follows, in a log that may not mark that end.
    Closing,
}

/// What a message in the user's role is.
#[derive(Clone, Copy, Debug)]
pub enum UserItem<'a> {
    /// The environment or instructions, which the agent puts before a prompt.
    Preamble,
    /// The result of a command that the user ran.
    Shell,
    /// The notice that a turn was aborted.
    AbortNotice,
    /// A prompt, a hook's message or another notice.
    Text(Wording<'a>),
}

/// The words of a message. Only a hook's are ever compared, so they are digested on demand.
#[derive(Clone, Copy, Debug)]
pub struct Wording<'a> {
    json: Json<'a>,
    digest: fn(Json<'_>) -> u64,
}

impl<'a> Wording<'a> {
    /// The wording that `digest` finds in `json`.
    pub fn new(json: Json<'a>, digest: fn(Json<'_>) -> u64) -> Self {
        Self { json, digest }
    }

    /// A digest that is equal for messages that begin alike.
    pub fn digest(&self) -> u64 {
        (self.digest)(self.json)
    }
}

impl Hash for Wording<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest().hash(state);
    }
}
