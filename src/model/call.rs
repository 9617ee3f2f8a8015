//! A call of a tool, and what it asks for.

use std::time::Duration;

use crate::util::shell;

/// A call as the model made it.
#[derive(Debug)]
pub struct Call {
    /// Empty if the log gives none.
    pub id: String,
    /// The tool's name. That of an MCP tool has its server in front: `mcp__tickets__lookup`.
    pub name: String,
    /// What it does: one invocation, or for a code cell any number.
    pub invocations: Vec<Invocation>,
    /// Present if the call is a code cell.
    pub cell: Option<Cell>,
    /// Equal for calls with the same name and arguments.
    pub digest: u64,
}

/// A program that the model wrote, and that calls the other tools.
#[derive(Debug, Default)]
pub struct Cell {
    pub source: String,
    pub order: Order,
    /// The longest timer that it sets.
    pub timer: Option<Duration>,
    /// When the agent answers the call even if the cell goes on.
    pub yields_after: Option<Duration>,
}

/// How the invocations of a cell follow each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Sequential,
    /// They may overlap, as under `Promise.all`.
    Concurrent,
}

/// One use of one tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    pub tool: String,
    pub action: Action,
    /// The folder that a command runs in, if the arguments name one.
    pub folder: Option<String>,
    /// When the agent gives up on the work, as the arguments say.
    pub timeout: Option<Duration>,
    /// When the agent answers even if the work goes on.
    pub yields_after: Option<Duration>,
    /// Whether a cell computes part of the arguments, which is then shown as `${source}`.
    pub is_partial: bool,
    pub reach: Reach,
}

/// How often a cell gets to an invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Once,
    /// It may be skipped, as in a branch of an `if`.
    Maybe,
    /// It stands in a loop of unknown length.
    Repeatedly,
}

/// What an invocation does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Runs a shell command.
    Command {
        /// Unknown where a cell computes it.
        text: Option<String>,
        /// Whether it asks for more than the sandbox allows.
        is_escalated: bool,
    },
    /// Asks after a command or a cell that is still running.
    Poll {
        handle: Option<Handle>,
        /// Whether it also types into the command.
        sends_input: bool,
    },
    /// Edits files.
    Patch,
    Mcp,
    /// Puts a question to a person or a client.
    Ask,
    /// Starts a sub-agent, or gives one more to do.
    Delegate,
    /// Starts a sub-agent and waits for it, unless that goes on in the background.
    RunAgent,
    /// Waits for the named sub-agents, or for any if it names none.
    AwaitAgents(Vec<String>),
    /// Tells the named sub-agents to stop, and waits until they have.
    CloseAgents(Vec<String>),
    Sleep,
    /// Looks at something, and changes no file.
    Look,
    /// Reads or writes the agent's own notes on its work, such as its plan.
    Note,
    Other,
}

/// The id by which the model asks after work that is still running.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Handle {
    Process(u64),
    Cell(String),
}

impl Call {
    pub fn is_cell(&self) -> bool {
        self.cell.is_some()
    }

    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.invocations.iter().map(|invocation| &invocation.action)
    }

    /// The one thing that the call does, if it does one thing once and nothing else takes time.
    pub fn sole_invocation(&self) -> Option<&Invocation> {
        let has_timer = self.cell.as_ref().is_some_and(|cell| cell.timer.is_some());
        match &self.invocations[..] {
            [only] if only.reach == Reach::Once && !has_timer => Some(only),
            _ => None,
        }
    }

    /// The command, if the call runs exactly one and it is spelled out.
    pub fn command(&self) -> Option<&str> {
        let mut commands = self.invocations.iter().filter(|one| one.is_command());
        match (commands.next(), commands.next()) {
            (Some(only), None) => only.command(),
            _ => None,
        }
    }

    pub fn runs_a_command(&self) -> bool {
        self.invocations.iter().any(Invocation::is_command)
    }

    /// Whether the call only waits or asks after other work, and so is no work itself.
    pub fn only_waits(&self) -> bool {
        self.does_only(|one| {
            matches!(
                one.action,
                Action::Poll { .. } | Action::AwaitAgents(_) | Action::Sleep
            )
        })
    }

    /// Whether all that it does is known to leave the workspace as it was.
    pub fn only_reads(&self) -> bool {
        self.does_only(Invocation::only_reads)
    }

    pub fn only_keeps_notes(&self) -> bool {
        self.does_only(|one| one.action == Action::Note)
    }

    /// Whether it types into a command that is running.
    pub fn sends_input(&self) -> bool {
        self.actions().any(|action| {
            matches!(
                action,
                Action::Poll {
                    sends_input: true,
                    ..
                }
            )
        })
    }

    pub fn is_escalated(&self) -> bool {
        self.actions().any(|action| {
            matches!(
                action,
                Action::Command {
                    is_escalated: true,
                    ..
                }
            )
        })
    }

    fn does_only(&self, test: impl Fn(&Invocation) -> bool) -> bool {
        !self.invocations.is_empty() && self.invocations.iter().all(test)
    }

    /// How long the call says that it may take, by its timeouts, sleeps and timers together, or by its yield.
    pub fn declared(&self) -> Option<Duration> {
        let timer = self.cell.as_ref().and_then(|cell| cell.timer);
        let waits = self.invocations.iter().filter_map(Invocation::declared);
        let cell_yield = self.cell.as_ref().and_then(|cell| cell.yields_after);
        waits
            .chain(timer)
            .reduce(Duration::saturating_add)
            .max(cell_yield)
    }

    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        let source = self.cell.as_ref().map_or(0, |cell| cell.source.len());
        let commands = self.invocations.iter().filter_map(Invocation::command);
        self.id.len() + self.name.len() + source + commands.map(str::len).sum::<usize>()
    }
}

impl Invocation {
    pub fn new(tool: &str, action: Action) -> Self {
        Self {
            tool: tool.to_owned(),
            action,
            folder: None,
            timeout: None,
            yields_after: None,
            is_partial: false,
            reach: Reach::Once,
        }
    }

    pub fn is_command(&self) -> bool {
        matches!(self.action, Action::Command { .. })
    }

    pub fn command(&self) -> Option<&str> {
        match &self.action {
            Action::Command { text, .. } => text.as_deref(),
            _ => None,
        }
    }

    /// Whether it is known to leave the workspace as it was.
    pub fn only_reads(&self) -> bool {
        matches!(self.action, Action::Look | Action::Note)
            || self.command().is_some_and(shell::only_reads)
    }

    /// How long it says that it may take, by its timeout or by what its command says.
    pub fn declared(&self) -> Option<Duration> {
        let in_command = self.command().and_then(shell::declared_wait);
        self.timeout.max(in_command)
    }

    /// The time by which the agent answers it in any case.
    pub fn answered_within(&self) -> Option<Duration> {
        self.yields_after.or(self.timeout)
    }
}
