//! The verdict on one session.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AgentId, Cause, HangPoint, Run, SCHEMA, StepInfo, UnansweredCall};
use crate::model::{Client, FailureKind, Platform};
use crate::util::sentence::Sentence;
use crate::util::time::Time;

/// Where one session stands or stopped, why, and what to try.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub schema: u32,
    pub status: Status,
    pub session: SessionInfo,
    pub hang_point: Option<HangPoint>,
    pub error: Option<TurnError>,
    /// Every call with no output, in order.
    pub unanswered_calls: Vec<UnansweredCall>,
    /// Hang points from before: turns that were cut off, and waits that stalled and then ended.
    pub earlier: Vec<HangPoint>,
    /// What differs from the last comparable session that completed.
    pub changes: Vec<Change>,
    pub warnings: Vec<Sentence>,
    /// The last calls before the hang point or the failure, in the session that has it.
    pub steps: Vec<StepInfo>,
    pub read: Option<Coverage>,
    /// Present only for a session that `hangpoint run` launched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
    /// Present only in the output of `ps` and `watch --all`, while the session is open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub live: Option<LiveInfo>,
}

/// Where a session is open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LiveInfo {
    /// The agent's process, which may serve other sessions too.
    pub pid: u32,
    pub client: Client,
    /// Such as `pts/3`.
    pub terminal: Option<String>,
}

/// How the session's last turn stands.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// The turn ended normally.
    Completed,
    /// The agent is alive and has not stalled.
    Running,
    /// The agent is alive, or was when `run` ended it, and has stalled.
    Hung,
    /// The log stops mid-turn and nothing here is writing it.
    Unfinished,
    /// The turn was aborted.
    Interrupted,
    /// The turn ended with an error or with nothing.
    Failed,
}

/// Which session it is, and its latest settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct SessionInfo {
    pub id: Option<String>,
    pub path: Option<String>,
    /// The name that the user or the agent has given it.
    #[serde(default)]
    pub title: Option<String>,
    #[serde(default)]
    pub agent: AgentId,
    pub codex_version: Option<String>,
    #[serde(default)]
    pub claude_version: Option<String>,
    pub originator: Option<String>,
    pub cwd: Option<String>,
    pub model: Option<String>,
    pub sandbox: Option<String>,
    pub approval_policy: Option<String>,
    pub started_at: Option<Time>,
    pub last_record_at: Option<Time>,
}

/// Why a turn failed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TurnError {
    pub summary: Sentence,
    /// The agent's own words.
    pub message: Option<String>,
    /// The agent's name for the error, such as `usage_limit_exceeded`.
    pub code: Option<String>,
    /// What kind of error it is, where that is known.
    #[serde(default)]
    pub cause: Option<FailureKind>,
    /// When a usage limit resets.
    pub resets_at: Option<Time>,
    pub advice: Vec<Sentence>,
}

/// A setting that differs from the last comparable session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub field: Setting,
    pub was: String,
    pub now: String,
}

/// A setting that sessions are compared by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    CodexVersion,
    ClaudeVersion,
    Model,
    Sandbox,
    ApprovalPolicy,
}

/// How much of the file was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub bytes: u64,
    pub total_bytes: u64,
}

impl Verdict {
    /// A verdict that has a status and says nothing else yet.
    pub fn new(status: Status, session: SessionInfo) -> Self {
        Self {
            schema: SCHEMA,
            status,
            session,
            hang_point: None,
            error: None,
            unanswered_calls: Vec::new(),
            earlier: Vec::new(),
            changes: Vec::new(),
            warnings: Vec::new(),
            steps: Vec::new(),
            read: None,
            run: None,
            live: None,
        }
    }

    /// Whether the last turn is a hang worth listing. Most interrupts are a change of mind, and a
    /// client that was opened and given no prompt was waiting for its user.
    pub fn is_hang(&self) -> bool {
        let Some(point) = &self.hang_point else {
            return false;
        };
        match self.status {
            Status::Hung => true,
            Status::Unfinished => point.cause != Some(Cause::NoPrompt),
            Status::Interrupted => point.stalled,
            Status::Completed | Status::Running | Status::Failed => false,
        }
    }

    /// Whether the last turn hung or failed.
    pub fn went_wrong(&self) -> bool {
        self.is_hang() || self.status == Status::Failed
    }

    /// Whether the session is open and waits for its user's next prompt.
    pub fn is_idle(&self) -> bool {
        let awaits_a_prompt = self
            .hang_point
            .as_ref()
            .is_some_and(|point| point.cause == Some(Cause::NoPrompt));
        let is_between_turns = !matches!(self.status, Status::Running | Status::Hung);
        self.live
            .as_ref()
            .is_some_and(|live| live.client != Client::Headless)
            && (awaits_a_prompt || is_between_turns)
    }

    /// The latest moment that this verdict knows of.
    pub fn as_of(&self) -> Option<Time> {
        let of_run = self
            .run
            .as_ref()
            .map(|run| run.ended_at.unwrap_or(run.started_at));
        self.session
            .last_record_at
            .max(of_run)
            .or(self.session.started_at)
    }

    /// Every sentence in it.
    pub fn sentences_mut(&mut self) -> Vec<&mut Sentence> {
        let mut sentences = Vec::new();
        for point in self.hang_point.iter_mut().chain(&mut self.earlier) {
            sentences.push(&mut point.summary);
            sentences.extend(&mut point.evidence);
            sentences.extend(point.alternatives.iter_mut().map(|other| &mut other.why));
            sentences.extend(&mut point.advice);
        }
        if let Some(error) = &mut self.error {
            sentences.push(&mut error.summary);
            sentences.extend(&mut error.advice);
        }
        sentences.extend(&mut self.warnings);
        sentences
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl SessionInfo {
    /// The version of its agent.
    pub fn version(&self) -> Option<&str> {
        self.codex_version
            .as_deref()
            .or(self.claude_version.as_deref())
    }

    pub fn with_version(self, version: Option<String>) -> Self {
        let (codex_version, claude_version) = self.agent.in_its_field(version);
        Self {
            codex_version,
            claude_version,
            ..self
        }
    }

    /// The system that the session ran on, going by its folder.
    pub fn platform(&self) -> Option<Platform> {
        self.cwd.as_deref().and_then(Platform::of_folder)
    }
}
