//! Counting what a turn repeats with no change between the tries.

use std::sync::Arc;

use crate::rollout::{Call, Invocation, Mark, Printed, digest};
use crate::util::sentence::excerpt;

/// This many tries make a loop.
const TRIES: u64 = 4;
/// After this many other steps, the earlier tries are left behind.
const PATIENCE: u64 = 8;
/// A compaction cycle with more steps than this is taken for work.
const LONGEST_CYCLE: usize = 32;
const MOST_TRACKED: usize = 16;
/// After this many steps, whatever came before them no longer shows in the counts.
pub const MEMORY: u64 = LONGEST_CYCLE as u64 + PATIENCE;

#[derive(Clone, Debug)]
pub struct Repeat {
    pub what: Repeated,
    pub tries: u64,
    pub first: Mark,
    digest: u64,
}

#[derive(Clone, Debug)]
pub enum Repeated {
    /// A call and the end of its result. `proven` is false where only the text suggests a failure.
    Failure {
        call: Arc<Call>,
        result: String,
        proven: bool,
    },
    /// A Stop hook sends the answer back with the same message.
    HookPrompt,
    /// The context is compacted, with the same calls each time between.
    Compaction,
}

#[derive(Clone, Debug, Default)]
pub struct Repeats {
    /// The latest try is last.
    tracked: Vec<Repeat>,
    /// While nothing is tracked: the steps since a failure, until there are enough failures for a
    /// loop. Weighing a step means parsing its call, and most failures are not followed by three more.
    unweighed: Vec<Attempt>,
    steps_since_try: u64,
    /// The turn's step count when the tracking began.
    tracked_from: u64,
    cycle: Option<Cycle>,
}

#[derive(Clone, Debug)]
enum Attempt {
    Success(Arc<Call>),
    Failure(Arc<Call>, Failed),
}

/// How and when a step failed.
#[derive(Clone, Debug)]
pub struct Failed {
    pub sent: Mark,
    pub printed: Printed<'static>,
    pub proven: bool,
    /// The turn's step count.
    pub step: u64,
}

#[derive(Clone, Debug)]
struct Cycle {
    repeat: Repeat,
    from_step: u64,
    /// The digests of the calls before the last compaction, and since.
    previous: Option<Vec<u64>>,
    current: Vec<u64>,
}

impl Repeats {
    /// The loop that the turn is in now.
    pub fn looping(&self) -> Option<&Repeat> {
        let cycle = self
            .cycle
            .iter()
            .filter(|cycle| cycle.is_on_course())
            .map(|cycle| &cycle.repeat);
        self.tracked
            .last()
            .into_iter()
            .chain(cycle)
            .find(|repeat| repeat.tries >= TRIES)
    }

    /// The step count from which something is still being counted.
    pub fn counting_from(&self) -> Option<u64> {
        let tracked =
            (!self.tracked.is_empty() || !self.unweighed.is_empty()).then_some(self.tracked_from);
        tracked
            .into_iter()
            .chain(self.cycle.as_ref().map(|cycle| cycle.from_step))
            .min()
    }

    pub fn note_call(&mut self, call: &Call) {
        self.cycle
            .take_if(|cycle| cycle.current.len() == LONGEST_CYCLE);
        if let Some(cycle) = &mut self.cycle {
            cycle.current.push(call.digest());
        }
    }

    pub fn note_success(&mut self, call: &Arc<Call>) {
        if self.unweighed.is_empty() {
            return self.weigh_success(call);
        }
        self.unweighed.push(Attempt::Success(call.clone()));
        let successes = self
            .unweighed
            .iter()
            .rev()
            .take_while(|attempt| matches!(attempt, Attempt::Success(_)));
        if successes.count() as u64 >= PATIENCE {
            self.unweighed.clear();
        }
    }

    pub fn note_failure(&mut self, call: &Arc<Call>, failed: Failed) {
        if self.tracked.is_empty() && self.unweighed.is_empty() {
            self.tracked_from = failed.step;
        }
        self.unweighed.push(Attempt::Failure(call.clone(), failed));
        let failures = self
            .unweighed
            .iter()
            .filter(|attempt| matches!(attempt, Attempt::Failure(..)));
        // A failure may turn out to be a poll, which also ends a cycle.
        if !self.tracked.is_empty() || self.cycle.is_some() || failures.count() as u64 >= TRIES {
            self.weigh();
        }
    }

    pub fn note_hook_prompt(&mut self, digest: u64, mark: Mark, step_count: u64) {
        self.weigh();
        self.note_try(Repeated::HookPrompt, digest, mark, step_count);
    }

    fn weigh(&mut self) {
        for attempt in std::mem::take(&mut self.unweighed) {
            match attempt {
                Attempt::Success(call) => self.weigh_success(&call),
                Attempt::Failure(call, failed) => self.weigh_failure(call, &failed),
            }
        }
    }

    /// Unless the step only looked, it may have changed something.
    fn weigh_success(&mut self, call: &Call) {
        self.steps_since_try += 1;
        if !self.tracked.is_empty() && (self.steps_since_try >= PATIENCE || !call.only_reads()) {
            self.tracked.clear();
        }
    }

    fn weigh_failure(&mut self, call: Arc<Call>, failed: &Failed) {
        if call.plan().invocations.iter().any(Invocation::is_polling) {
            return self.forget();
        }
        let digest = digest::of((call.digest_of_work(), failed.printed.digest()));
        if !call.only_reads() && self.tracked.iter().all(|repeat| repeat.digest != digest) {
            self.tracked.iter_mut().for_each(|repeat| repeat.tries = 0);
        }
        let result = excerpt(&failed.printed.last_line(), 200);
        self.note_try(
            Repeated::Failure {
                call,
                result,
                proven: failed.proven,
            },
            digest,
            failed.sent,
            failed.step,
        );
    }

    fn note_try(&mut self, what: Repeated, digest: u64, mark: Mark, step_count: u64) {
        if self.tracked.is_empty() {
            self.tracked_from = step_count;
        }
        let known = self
            .tracked
            .iter()
            .position(|repeat| repeat.digest == digest)
            .map(|index| self.tracked.remove(index));
        let repeat = known.filter(|known| known.tries > 0).unwrap_or(Repeat {
            what,
            tries: 0,
            first: mark,
            digest,
        });
        if self.tracked.len() == MOST_TRACKED {
            self.tracked.remove(0);
        }
        self.tracked.push(Repeat {
            tries: repeat.tries + 1,
            ..repeat
        });
        self.steps_since_try = 0;
    }

    pub fn note_compaction(&mut self, mark: Mark, step_count: u64) {
        self.weigh();
        let repeat = Repeat {
            what: Repeated::Compaction,
            tries: 1,
            first: mark,
            digest: 0,
        };
        let fresh = Cycle {
            repeat,
            from_step: step_count,
            previous: None,
            current: Vec::new(),
        };
        self.cycle = Some(match self.cycle.take() {
            Some(cycle) if cycle.previous.is_none() || cycle.is_on_course() => {
                let repeat = Repeat {
                    tries: cycle.repeat.tries + 1,
                    ..cycle.repeat
                };
                Cycle {
                    repeat,
                    previous: Some(cycle.current),
                    current: Vec::new(),
                    ..cycle
                }
            }
            Some(cycle) => Cycle {
                previous: Some(cycle.current),
                ..fresh
            },
            None => fresh,
        });
    }

    /// The model has stopped trying, and has given its answer.
    pub fn forget_failures(&mut self) {
        self.unweighed.clear();
        self.tracked
            .retain(|repeat| !matches!(repeat.what, Repeated::Failure { .. }));
    }

    /// Something came between the tries: a prompt, a poll or a sleep.
    pub fn forget(&mut self) {
        self.tracked.clear();
        self.unweighed.clear();
        self.cycle = None;
    }
}

impl Cycle {
    fn is_on_course(&self) -> bool {
        self.previous
            .as_ref()
            .is_some_and(|previous| self.current.iter().all(|call| previous.contains(call)))
    }
}
