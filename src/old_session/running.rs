//! Commands and cells that were answered while they still ran, and the calls that began them.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::Step;
use crate::rollout::{Action, Call, Finished, Handle, Mark, Outcome, Output, Work};
use crate::util::sentence::excerpt;
use crate::util::time::Time;

/// Codex itself keeps at most 64 commands running.
const MOST_TASKS: usize = 256;
/// `exec_command` never yields sooner than this.
const SHORTEST_YIELD: Duration = Duration::from_millis(240);
/// How many ends of nested calls are remembered for one cell or one batch.
pub const MOST_FINISHED: usize = 256;

/// Work that goes on after its call was answered.
#[derive(Clone, Debug)]
pub struct Task {
    pub handle: Handle,
    pub origin: Option<Origin>,
    /// Polls that were answered.
    pub polls: u64,
    /// How many of the latest polls brought nothing.
    pub empty_polls: u64,
    /// The last line that it printed, and when that was seen.
    pub last_output: Option<(String, Option<Time>)>,
    /// The nested calls that have ended, where the origin is a cell.
    pub finished: Vec<Finished>,
}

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

#[derive(Debug, Default)]
pub struct Running {
    tasks: IndexMap<Handle, Arc<Task>, foldhash::fast::RandomState>,
    /// A cell that only polls has itself yielded: its id, and what it polls.
    relay: Option<(Handle, Handle)>,
    /// The latest cells that took long enough to have left a command running without saying so.
    unclaimed: Vec<(Task, Duration)>,
}

impl Running {
    /// The task that a poll asks after.
    pub fn polled_by(&mut self, call: &Call) -> Option<Arc<Task>> {
        let handle = call.actions().find_map(|action| match action {
            Action::Poll { handle, .. } => Some(handle.clone()),
            _ => None,
        })?;
        let latest_process = || {
            self.tasks
                .keys()
                .rfind(|handle| matches!(handle, Handle::Process(_)))
                .cloned()
        };
        let handle = match (handle, &self.relay) {
            (Some(cell), Some((relay, polled))) if cell == *relay => polled.clone(),
            (handle, _) => handle.or_else(latest_process)?,
        };
        if !self.tasks.contains_key(&handle) {
            let task = self
                .claim(&handle, Link::Inferred)
                .unwrap_or_else(|| Task::new(handle.clone(), None));
            self.insert(task);
        }
        self.tasks.get(&handle).cloned()
    }

    pub fn began_at(&self, offset: u64) -> bool {
        self.tasks
            .values()
            .filter_map(|task| task.origin.as_ref())
            .any(|origin| origin.sent.offset == offset)
    }

    /// Notes the answer to a poll. Returns the task as it now stands, unless it has ended.
    pub fn note_poll(
        &mut self,
        polled: &Task,
        output: &Output<'_>,
        at: Option<Time>,
    ) -> Option<Arc<Task>> {
        let mut task = Arc::unwrap_or_clone(self.tasks.shift_remove(&polled.handle)?);
        task.polls += 1;
        task.empty_polls = if task.note_text(output, at) {
            0
        } else {
            task.empty_polls + 1
        };
        match (&output.outcome, &task.handle) {
            (Outcome::Running(cell @ Handle::Cell(_)), Handle::Process(_)) => {
                self.relay = Some((cell.clone(), task.handle.clone()));
            }
            (Outcome::Running(handle), Handle::Cell(_)) => task.handle = handle.clone(),
            // A cell that prints only `.output` does not say whether the command still runs.
            (Outcome::Running(_) | Outcome::Answered, Handle::Process(_)) => {}
            (Outcome::Answered, Handle::Cell(_)) => {
                self.hold(task, Duration::MAX);
                return None;
            }
            _ => return None,
        }
        Some(self.insert(task))
    }

    /// Notes the answer to a call that is no poll, which may leave work running.
    pub fn note_answer(&mut self, step: &Step, output: &Output<'_>, finished: &[Finished]) {
        let elapsed = step.elapsed().unwrap_or_default();
        let may_hide = step.call.is_cell() && elapsed >= SHORTEST_YIELD;
        let handle = match &output.outcome {
            Outcome::Running(handle) => handle.clone(),
            Outcome::Answered if may_hide => Handle::Process(0),
            _ => return,
        };
        let origin = Origin {
            call: step.call.clone(),
            sent: step.sent,
            link: Link::Stated,
        };
        let mut task = Task {
            finished: finished.to_vec(),
            ..Task::new(handle, Some(origin))
        };
        task.note_text(output, step.answer.as_ref().and_then(|answer| answer.at));
        match output.outcome {
            Outcome::Running(Handle::Process(_)) if may_hide => self.hold(task.clone(), elapsed),
            Outcome::Running(_) => {}
            _ => return self.hold(task, elapsed),
        }
        self.insert(task);
    }

    /// 0.177 lists the running commands right after the cell that began them.
    pub fn note_listed(&mut self, ids: &[u64]) {
        for handle in ids.iter().copied().map(Handle::Process) {
            if !self.tasks.contains_key(&handle) {
                self.claim(&handle, Link::Stated)
                    .map(|task| self.insert(task));
            }
        }
    }

    pub fn note_finished(&mut self, finished: &Finished) {
        if self.tasks.is_empty() {
            return;
        }
        if let Work::Command {
            process: Some(id), ..
        } = finished.work
        {
            self.tasks.shift_remove(&Handle::Process(id));
        }
        let cells = self
            .tasks
            .values_mut()
            .rev()
            .take(8)
            .filter(|task| matches!(task.handle, Handle::Cell(_)));
        for cell in cells.filter(|cell| cell.finished.len() < MOST_FINISHED) {
            Arc::make_mut(cell).finished.push(finished.clone());
        }
    }

    fn hold(&mut self, task: Task, elapsed: Duration) {
        if self.unclaimed.len() == 16 {
            self.unclaimed.remove(0);
        }
        self.unclaimed.push((task, elapsed));
    }

    /// Gives an id that no output has shown to the latest cell that ran as long as a command's yield.
    fn claim(&self, handle: &Handle, link: Link) -> Option<Task> {
        let outlasted_a_yield = |(task, elapsed): &&(Task, Duration)| {
            let invocations = task
                .origin
                .iter()
                .flat_map(|origin| &origin.call.plan().invocations);
            let mut commands = invocations.filter(|one| one.is_command());
            commands.any(|command| {
                command
                    .yields_after
                    .is_some_and(|limit| *elapsed >= limit.mul_f64(0.9))
            })
        };
        let (task, _) = self
            .unclaimed
            .iter()
            .rfind(outlasted_a_yield)
            .filter(|_| matches!(handle, Handle::Process(_)))?;
        let origin = task.origin.clone().map(|origin| Origin { link, ..origin });
        Some(Task {
            handle: handle.clone(),
            origin,
            ..task.clone()
        })
    }

    fn insert(&mut self, task: Task) -> Arc<Task> {
        if self.tasks.len() == MOST_TASKS {
            self.tasks.shift_remove_index(0);
        }
        let task = Arc::new(task);
        self.tasks.shift_remove(&task.handle);
        self.tasks.insert(task.handle.clone(), task.clone());
        task
    }
}

impl Task {
    fn new(handle: Handle, origin: Option<Origin>) -> Self {
        Self {
            handle,
            origin,
            polls: 0,
            empty_polls: 0,
            last_output: None,
            finished: Vec::new(),
        }
    }

    /// Returns whether the output holds any text.
    fn note_text(&mut self, output: &Output<'_>, at: Option<Time>) -> bool {
        let tail = output.printed().tail();
        let Some(line) = tail
            .rsplit(['\n', '\r'])
            .find(|line| !line.trim().is_empty())
        else {
            return false;
        };
        let line = excerpt(line, 200);
        // A cell that hides the result may print a notice of its own, the same each time. Dots are progress.
        let is_notice = output.outcome == Outcome::Answered
            && tail.trim().lines().count() == 1
            && line.contains(char::is_alphanumeric)
            && self
                .last_output
                .as_ref()
                .is_some_and(|(last, _)| *last == line);
        if !is_notice {
            self.last_output = Some((line, at));
        }
        !is_notice
    }
}
