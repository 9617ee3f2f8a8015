//! What a bug report holds. Its only text is [`Shared`], so a new field cannot leak by mistake.

use schemars::JsonSchema;
use serde::Serialize;

pub use super::run_ending::RunEnding;
use crate::contract::{
    self, AgentId, Cause, Confidence, EndedBy, Kind, Run, SCHEMA, SessionInfo, Setting, Status,
    StepOutcome, Verdict, WaitEnd,
};
use crate::model::{Config, HookEvent, Platform};
use crate::os::Activity;
use crate::privacy::{self, Numbers, Shared};
use crate::util::sentence::Sentence;
use crate::util::time::Time;

/// How many items a report keeps of each list that its input can make long.
const MOST: usize = 10;

/// A diagnosis that is safe to share. `…` stands for what was left out.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub schema: u32,
    pub hangpoint_version: &'static str,
    pub status: Status,
    pub session: Session,
    pub hang_point: Option<HangPoint>,
    pub error: Option<Error>,
    /// The latest ones.
    pub earlier: Vec<HangPoint>,
    pub changes: Vec<Change>,
    pub steps: Vec<Step>,
    /// Null unless the session lies in a home.
    pub configuration: Option<Configuration>,
    /// What ended a session that `hangpoint run` launched.
    pub ended_by: Option<EndedBy>,
    /// How each known run of the session ended, the latest last.
    pub runs: Vec<RunEnding>,
    pub warnings: Vec<Shared>,
    /// Whether commands and the names of tools are whole, and so have to be read before they are posted.
    pub includes_commands: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Session {
    pub agent: AgentId,
    pub codex_version: Option<Shared>,
    pub claude_version: Option<Shared>,
    pub model: Option<Shared>,
    /// Of the session, going by the form of its folder.
    pub platform: Option<&'static str>,
    pub originator: Option<Shared>,
    pub id: Option<Shared>,
    pub sandbox: Option<Shared>,
    pub approval_policy: Option<Shared>,
    pub started_at: Option<Time>,
    pub last_record_at: Option<Time>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct HangPoint {
    pub kind: Kind,
    pub confidence: Confidence,
    pub summary: Shared,
    pub cause: Option<Cause>,
    pub tool: Option<Shared>,
    pub command: Option<Shared>,
    pub session_id: Option<Shared>,
    pub line: Option<u64>,
    pub since: Option<Time>,
    pub waited_seconds: Option<f64>,
    pub ended: Option<WaitEnd>,
    pub evidence: Vec<Shared>,
    pub alternatives: Vec<Alternative>,
    pub processes: Vec<Process>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Alternative {
    pub kind: Kind,
    pub why: Shared,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Process {
    pub pid: u32,
    pub parent: Option<u32>,
    /// Named only if it is well known. A command line may hold a prompt or a hook's secrets.
    pub program: Shared,
    pub age_seconds: f64,
    pub cpu_seconds: f64,
    pub activity: Activity,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Error {
    pub summary: Shared,
    pub code: Option<Shared>,
    pub resets_at: Option<Time>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Change {
    pub field: Setting,
    pub was: Shared,
    pub now: Shared,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Step {
    pub at: Option<Time>,
    pub seconds: Option<f64>,
    pub tool: Shared,
    pub command: Option<Shared>,
    pub is_poll: bool,
    pub outcome: StepOutcome,
    pub exit_code: Option<i64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Configuration {
    /// The trusted hooks that the agent waits for, by event.
    pub hooks: Vec<Hooks>,
    pub stdio_mcp_servers: usize,
    pub http_mcp_servers: usize,
    pub required_mcp_servers: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Hooks {
    pub event: HookEvent,
    pub count: usize,
    pub without_timeout: usize,
}

/// How much of a command, and of a tool's name, a report shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commands {
    /// Only what is on the allow-list.
    Shapes,
    /// All but known forms of secrets.
    Whole,
}

/// The maker of one report's commands and tools. Equal unknown tools get equal numbers from it.
struct Calls {
    commands: Commands,
    numbers: Numbers,
}

impl Report {
    /// The report of a verdict. `earlier_runs` are the session's runs before the verdict's own.
    pub fn new(
        verdict: &Verdict,
        earlier_runs: &[Run],
        config: Option<&Config>,
        commands: Commands,
    ) -> Self {
        let mut calls = Calls {
            commands,
            numbers: Numbers::default(),
        };
        Self {
            schema: SCHEMA,
            hangpoint_version: env!("CARGO_PKG_VERSION"),
            status: verdict.status,
            session: Session::new(&verdict.session),
            hang_point: verdict
                .hang_point
                .as_ref()
                .map(|point| HangPoint::new(point, &mut calls)),
            error: verdict.error.as_ref().map(|error| Error {
                summary: Shared::of(&error.summary),
                code: error.code.as_deref().map(privacy::error_code),
                resets_at: error.resets_at,
            }),
            earlier: latest(&verdict.earlier)
                .map(|point| HangPoint::new(point, &mut calls))
                .collect(),
            changes: latest(&verdict.changes).map(Change::new).collect(),
            steps: latest(&verdict.steps)
                .map(|step| Step::new(step, &mut calls))
                .collect(),
            configuration: config.map(Configuration::new),
            ended_by: verdict.run.as_ref().and_then(|run| run.ended_by),
            runs: latest(earlier_runs)
                .chain(&verdict.run)
                .flat_map(|run| RunEnding::all_of(run, verdict.session.agent))
                .take(MOST)
                .collect(),
            warnings: sentences(&verdict.warnings),
            includes_commands: commands == Commands::Whole,
        }
    }
}

/// The last [`MOST`] of a list.
fn latest<T>(all: &[T]) -> impl Iterator<Item = &T> {
    all[all.len().saturating_sub(MOST)..].iter()
}

/// The first [`MOST`] sentences of which a word is left.
fn sentences(all: &[Sentence]) -> Vec<Shared> {
    all.iter()
        .map(Shared::of)
        .filter(|sentence| sentence.as_str().contains(char::is_alphanumeric))
        .take(MOST)
        .collect()
}

impl Calls {
    fn command(&self, text: &str) -> Shared {
        match self.commands {
            Commands::Shapes => privacy::command_shape(text),
            Commands::Whole => privacy::whole_command(text),
        }
    }

    fn tool(&mut self, name: &str) -> Shared {
        match self.commands {
            Commands::Shapes => privacy::tool(name, &mut self.numbers),
            Commands::Whole => privacy::whole_tool(name, &mut self.numbers),
        }
    }
}

impl Step {
    fn new(step: &contract::StepInfo, calls: &mut Calls) -> Self {
        Self {
            at: step.at,
            seconds: step.seconds,
            tool: calls.tool(&step.tool),
            command: step.command.as_deref().map(|text| calls.command(text)),
            is_poll: step.is_poll,
            outcome: step.outcome,
            exit_code: step.exit_code,
        }
    }
}

impl Session {
    fn new(session: &SessionInfo) -> Self {
        Self {
            codex_version: session.codex_version.as_deref().map(privacy::version),
            agent: session.agent,
            claude_version: session.claude_version.as_deref().map(privacy::version),
            model: session.model.as_deref().map(privacy::model),
            platform: session
                .cwd
                .as_deref()
                .and_then(Platform::of_folder)
                .map(Platform::name),
            originator: session.originator.as_deref().map(privacy::originator),
            id: session.id.as_deref().map(privacy::id),
            sandbox: session.sandbox.as_deref().map(privacy::sandbox),
            approval_policy: session
                .approval_policy
                .as_deref()
                .map(privacy::approval_policy),
            started_at: session.started_at,
            last_record_at: session.last_record_at,
        }
    }
}

impl HangPoint {
    fn new(point: &contract::HangPoint, calls: &mut Calls) -> Self {
        let process = |process: &contract::ProcessInfo| Process {
            pid: process.pid,
            parent: process.parent,
            program: privacy::program(&process.command),
            age_seconds: process.age_seconds,
            cpu_seconds: process.cpu_seconds,
            activity: process.activity,
        };
        Self {
            kind: point.kind,
            confidence: point.confidence,
            summary: Shared::of(&point.summary),
            cause: point.cause,
            tool: point.tool.as_deref().map(|name| calls.tool(name)),
            command: point.command.as_deref().map(|text| calls.command(text)),
            session_id: point.session_id.as_deref().map(privacy::id),
            line: point.line,
            since: point.since,
            waited_seconds: point.waited_seconds,
            ended: point.ended,
            evidence: sentences(&point.evidence),
            alternatives: point
                .alternatives
                .iter()
                .take(MOST)
                .map(|other| Alternative {
                    kind: other.kind,
                    why: Shared::of(&other.why),
                })
                .collect(),
            processes: point.processes.iter().take(2 * MOST).map(process).collect(),
        }
    }
}

impl Change {
    fn new(change: &contract::Change) -> Self {
        let allow = match change.field {
            Setting::CodexVersion | Setting::ClaudeVersion => privacy::version,
            Setting::Model => privacy::model,
            Setting::Sandbox => privacy::sandbox,
            Setting::ApprovalPolicy => privacy::approval_policy,
        };
        Self {
            field: change.field,
            was: allow(&change.was),
            now: allow(&change.now),
        }
    }
}

impl Configuration {
    fn new(config: &Config) -> Self {
        let mut trusted: Vec<_> = config
            .hooks
            .iter()
            .filter(|hook| hook.is_trusted())
            .collect();
        trusted.sort_by_key(|hook| hook.event);
        let hooks = trusted
            .chunk_by(|a, b| a.event == b.event)
            .map(|same| Hooks {
                event: same[0].event,
                count: same.len(),
                without_timeout: same.iter().filter(|hook| hook.timeout().is_none()).count(),
            });
        let stdio_mcp_servers = config
            .servers
            .iter()
            .filter(|server| server.command.is_some())
            .count();
        Self {
            hooks: hooks.collect(),
            stdio_mcp_servers,
            http_mcp_servers: config.servers.len() - stdio_mcp_servers,
            required_mcp_servers: config
                .servers
                .iter()
                .filter(|server| server.is_required)
                .count(),
        }
    }
}
