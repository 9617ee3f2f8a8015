//! What a diagnosis needs to be told about the agent that it judges.

use super::{Remedy, Situation};
use crate::contract::AgentId;
use crate::jsonl::Format;
use crate::model::{Client, Invocation, Role, Settings};
use crate::os::Process;
use crate::util::sentence::Sentence;

/// The words and habits of one agent. None of these methods does I/O.
pub trait AgentKnowledge: Format {
    /// Its name in a sentence.
    fn name(&self) -> &'static str {
        self.id().name()
    }

    fn id(&self) -> AgentId;

    /// Whether a call that has finished looks open behind one that has not.
    fn writes_outputs_in_call_order(&self) -> bool;

    /// Whether a turn with no prompt in the log may already have asked the model.
    fn writes_prompts_late(&self) -> bool;

    /// Whether a turn can end with no record, so that only the agent's state tells it from a stall.
    fn ends_turns_unwritten(&self) -> bool;

    /// Whether a sub-agent's commands carry the id of its parent's session, and not its own.
    fn marks_commands_by_root(&self) -> bool;

    /// Whether a process is one of its commands by its form, where no id in its environment says so.
    fn is_command_shell(&self, process: &Process) -> bool;

    /// The role that gives a session with these settings its rights and no more, if one does.
    fn role_of(&self, settings: &Settings) -> Option<Role>;

    /// A remedy in this agent's words, unless there is no way to apply it here.
    fn remedy(&self, remedy: Remedy, situation: &Situation<'_>) -> Option<Sentence>;

    /// The option that turns its hooks off.
    fn no_hooks_option(&self) -> &'static str;

    /// The names by which a hook's matcher may know the tool of an invocation.
    fn hook_names<'a>(&self, invocation: &'a Invocation) -> Vec<&'a str>;

    /// The id of the session whose command a process is, where its environment shows that.
    fn session_of<'a>(&self, process: &'a Process) -> Option<&'a str>;

    /// Whether the agent runs a process for purposes of its own.
    fn is_helper(&self, process: &Process) -> bool;

    /// Whether one of its processes runs a single turn for a script, and should then exit.
    fn is_headless(&self, process: &Process) -> bool {
        self.client_of(process) == Some(Client::Headless)
    }

    /// What one of its processes serves, if it serves sessions at all.
    fn client_of(&self, process: &Process) -> Option<Client>;
}
