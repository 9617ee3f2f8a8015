//! Commands and cells that were answered while they still ran, and the calls that began them.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::Step;
use super::progress::text::{self, SeenLines};
use crate::model::{Action, Call, Finished, Handle, Mark, Outcome, Output, Work};
use crate::util::sentence::excerpt;

/// How many tasks are followed. Agents themselves keep far fewer running.
const MOST_TASKS: usize = 256;
/// How many of the latest cells are told of a tool that has ended.
const MOST_TOLD: usize = 8;
/// How many ends of tools are remembered for one cell or one response.
pub const MOST_FINISHED: usize = 256;

/// Work that goes on after its call was answered.
#[derive(Clone, Debug)]
pub struct Task {
    pub handle: Handle,
    /// `None` if the call that began it was not seen.
    pub origin: Option<Origin>,
    /// How many polls of it were answered.
    pub polls: u64,
    /// How many of the latest polls brought nothing new.
    pub idle_polls: u64,
    /// Whether one of those polls brought output all the same, such as a spinner or a known line.
    pub has_repeated: bool,
    /// The last line that it printed.
    pub last_output: Option<String>,
    /// The nested calls that have ended, where the origin is a cell.
    pub finished: Vec<Finished>,
}

/// The call that began a task.
#[derive(Clone, Debug)]
pub struct Origin {
    pub call: Arc<Call>,
    pub sent: Mark,
    pub link: Link,
}

/// How a task is tied to its origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The log gives the id right after the call.
    Stated,
    /// No output shows the id. The origin is the latest cell that could have left a command running.
    Inferred,
}

/// A task with what it has printed so far.
#[derive(Clone, Debug)]
struct Followed {
    task: Arc<Task>,
    lines: SeenLines,
}

/// All the work that is still running.
#[derive(Debug, Default)]
pub struct Running {
    /// The latest to be begun or polled is last.
    tasks: IndexMap<Handle, Followed, foldhash::fast::RandomState>,
    /// A cell that only polls has itself yielded. These are its id, and the id of what it polls.
    relay: Option<(Handle, Handle)>,
    /// The latest cell that took long enough to have left a command running without saying so.
    unclaimed: Option<Followed>,
}

impl Running {
    /// The task as it stands now, unless it has ended.
    pub fn get(&self, handle: &Handle) -> Option<&Arc<Task>> {
        self.tasks.get(handle).map(|followed| &followed.task)
    }

    /// The task that was begun or polled last.
    pub fn latest(&self) -> Option<&Arc<Task>> {
        self.tasks.last().map(|(_, followed)| &followed.task)
    }

    pub fn note_ended(&mut self, handle: &Handle) {
        self.tasks.shift_remove(handle);
    }

    /// The task that a poll asks after.
    pub fn polled_by(&mut self, call: &Call) -> Option<Arc<Task>> {
        let asked = call.actions().find_map(|action| match action {
            Action::Poll { handle, .. } => Some(handle.clone()),
            _ => None,
        })?;
        let handle = match (asked, &self.relay) {
            (Some(cell), Some((relay, polled))) if cell == *relay => polled.clone(),
            (Some(handle), _) => handle,
            (None, _) => self
                .tasks
                .keys()
                .rfind(|handle| matches!(handle, Handle::Process(_)))?
                .clone(),
        };
        if !self.tasks.contains_key(&handle) {
            let claimed = self.claim(&handle, Link::Inferred);
            self.insert(claimed.unwrap_or_else(|| Followed::new(handle.clone(), None, &[])));
        }
        self.get(&handle).cloned()
    }

    /// Whether the call at this offset began work that still runs.
    pub fn began_at(&self, offset: u64) -> bool {
        let mut origins = self
            .tasks
            .values()
            .filter_map(|followed| followed.task.origin.as_ref());
        origins.any(|origin| origin.sent.offset == offset)
    }

    /// Takes in the answer to a poll. Returns the task as it now stands, unless it has ended.
    pub fn note_poll(&mut self, polled: &Handle, output: &Output<'_>) -> Option<Arc<Task>> {
        let mut followed = self.tasks.shift_remove(polled)?;
        let goes_on = match (&output.outcome, polled) {
            (Outcome::Running(_), _) => true,
            // A cell that prints only a command's text does not say whether that still runs.
            (Outcome::Answered, Handle::Process(_)) => true,
            (Outcome::Answered, Handle::Cell(_)) => {
                self.hold(followed, Duration::MAX);
                return None;
            }
            _ => false,
        };
        if !goes_on {
            return None;
        }
        let has_news = followed.note_text(output);
        let task = Arc::make_mut(&mut followed.task);
        task.polls += 1;
        task.idle_polls = if has_news { 0 } else { task.idle_polls + 1 };
        match (&output.outcome, polled) {
            (Outcome::Running(cell @ Handle::Cell(_)), Handle::Process(_)) => {
                self.relay = Some((cell.clone(), polled.clone()));
            }
            (Outcome::Running(handle), Handle::Cell(_)) => task.handle = handle.clone(),
            _ => {}
        }
        Some(self.insert(followed))
    }

    /// Takes in the answer to a call that is no poll. Returns the task that it says it left running.
    pub fn note_answer(
        &mut self,
        step: &Step,
        output: &Output<'_>,
        finished: &[Finished],
    ) -> Option<Arc<Task>> {
        let elapsed = step.elapsed().unwrap_or_default();
        let may_hide_a_command = step.call.is_cell() && outlasted_a_yield(&step.call, elapsed);
        let handle = match &output.outcome {
            Outcome::Running(handle) => Some(handle.clone()),
            Outcome::Answered if may_hide_a_command => None,
            _ => return None,
        };
        let origin = Origin {
            call: step.call.clone(),
            sent: step.sent,
            link: Link::Stated,
        };
        let named = handle.clone().unwrap_or(Handle::Process(0));
        let mut followed = Followed::new(named, Some(origin), finished);
        followed.note_text(output);
        if !matches!(handle, Some(Handle::Cell(_))) {
            self.hold(followed.clone(), elapsed);
        }
        handle.map(|_| self.insert(followed))
    }

    /// Takes in a list of the running commands, which comes right after the cell that began them.
    pub fn note_listed(&mut self, ids: &[u64]) {
        for handle in ids.iter().copied().map(Handle::Process) {
            if !self.tasks.contains_key(&handle)
                && let Some(followed) = self.claim(&handle, Link::Stated)
            {
                self.insert(followed);
            }
        }
    }

    pub fn note_finished(&mut self, finished: &Finished) {
        if let Work::Command {
            process: Some(id), ..
        } = finished.work
        {
            self.tasks.shift_remove(&Handle::Process(id));
        }
        for Followed { task, .. } in self.tasks.values_mut().rev().take(MOST_TOLD) {
            if matches!(task.handle, Handle::Cell(_)) && task.finished.len() < MOST_FINISHED {
                Arc::make_mut(task).finished.push(finished.clone());
            }
        }
    }

    /// Keeps a cell that has ended after `elapsed`, if it could have left a command running.
    fn hold(&mut self, followed: Followed, elapsed: Duration) {
        let call = followed.task.origin.as_ref().map(|origin| &origin.call);
        if call.is_some_and(|call| call.is_cell() && outlasted_a_yield(call, elapsed)) {
            self.unclaimed = Some(followed);
        }
    }

    /// Gives the id of a command that no output has shown to the cell that was last held.
    fn claim(&self, handle: &Handle, link: Link) -> Option<Followed> {
        if !matches!(handle, Handle::Process(_)) {
            return None;
        }
        let mut followed = self.unclaimed.clone()?;
        let task = Arc::make_mut(&mut followed.task);
        task.handle = handle.clone();
        task.origin.as_mut()?.link = link;
        Some(followed)
    }

    fn insert(&mut self, followed: Followed) -> Arc<Task> {
        if self.tasks.len() == MOST_TASKS {
            self.tasks.shift_remove_index(0);
        }
        let task = followed.task.clone();
        self.tasks.shift_remove(&task.handle);
        self.tasks.insert(task.handle.clone(), followed);
        task
    }
}

/// Whether a call took as long as one of its commands runs before it yields.
fn outlasted_a_yield(call: &Call, elapsed: Duration) -> bool {
    let commands = call
        .invocations
        .iter()
        .filter(|invocation| invocation.is_command());
    commands
        .filter_map(|command| command.yields_after)
        .any(|limit| elapsed >= limit.mul_f64(0.9))
}

impl Followed {
    fn new(handle: Handle, origin: Option<Origin>, finished: &[Finished]) -> Self {
        let finished = finished.to_vec();
        let task = Task {
            handle,
            origin,
            polls: 0,
            idle_polls: 0,
            has_repeated: false,
            last_output: None,
            finished,
        };
        Self {
            task: Arc::new(task),
            lines: SeenLines::default(),
        }
    }

    /// Takes in what an output printed, and returns whether that is progress.
    fn note_text(&mut self, output: &Output<'_>) -> bool {
        let printed = output.printed.text();
        let is_progress = self.lines.note(&printed);
        if let Some(line) = text::last_line(&printed) {
            let task = Arc::make_mut(&mut self.task);
            task.last_output = Some(excerpt(line, 200));
            task.has_repeated = !is_progress;
        }
        is_progress
    }
}
