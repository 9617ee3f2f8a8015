//! A job of several steps for a scripted model, with faults at given steps.

use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use hangpoint::agents::codex::exec::scripted_model::{Move, Request};
use hangpoint::util::time::Time;
use parking_lot::Mutex;
use serde_json::json;

/// The settings with which Codex gives up on a failing request at once.
pub const NO_OWN_RETRIES: &str = "request_max_retries = 0\nstream_max_retries = 0\n";
/// Each step adds a line with its number to this file.
pub const EFFECTS: &str = "effects";
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    StalledModel,
    StuckCommand,
    Loop,
    UsageLimit,
    ServerError,
    Crash,
}

/// A model that knows only what its context holds. A fault lasts until it gets another prompt.
pub struct Job {
    pub steps: usize,
    /// The faults that have yet to come, each before the step with this number.
    faults: Mutex<Vec<(usize, Fault)>>,
    /// The fault that is under way, with the session and the number of prompts that it met.
    current: Mutex<Option<(Fault, String)>>,
    pub folder: PathBuf,
}

impl Job {
    pub fn new(steps: usize, faults: Vec<(usize, Fault)>, folder: PathBuf) -> Self {
        Self {
            steps,
            faults: Mutex::new(faults),
            current: Mutex::default(),
            folder,
        }
    }

    pub fn reply(&self, request: &Request<'_>) -> Vec<Move> {
        let outputs = request.outputs().concat();
        let next = (0..self.steps)
            .find(|step| !outputs.contains(&format!("did step {step}.")))
            .unwrap_or(self.steps);
        let notes = request.body["input"]
            .to_string()
            .matches("[hangpoint]")
            .count();
        let launch = format!("{} {notes}", request.body["prompt_cache_key"]);
        let (mut current, mut faults) = (self.current.lock(), self.faults.lock());
        current.take_if(|(_, met)| *met != launch);
        if current.is_none()
            && let Some(place) = faults.iter().position(|(step, _)| *step == next)
        {
            *current = Some((faults.remove(place).1, launch));
        }
        vec![match current.as_ref().map(|(fault, _)| *fault) {
            Some(fault) => fault.play(request),
            None if next == self.steps => Move::answer("Done."),
            None => request.run(
                &format!("echo {next} >> {EFFECTS}; printf 'did %s {next}.' step"),
                HOUR,
            ),
        }]
    }

    /// How often each step has had its effect.
    pub fn effects(&self) -> Vec<usize> {
        let lines = std::fs::read_to_string(self.folder.join(EFFECTS)).unwrap_or_default();
        (0..self.steps)
            .map(|step| {
                lines
                    .lines()
                    .filter(|line| *line == step.to_string())
                    .count()
            })
            .collect()
    }
}

impl Fault {
    fn play(self, request: &Request<'_>) -> Move {
        match self {
            Self::StalledModel => Move::Stall,
            Self::StuckCommand => request.run(
                "trap '' TERM INT; setsid sleep 600 >/dev/null 2>&1 & sleep 600",
                HOUR,
            ),
            Self::Loop => {
                sleep(Duration::from_millis(200));
                request.run("cat missing", HOUR)
            }
            Self::UsageLimit => {
                let resets_at = Time::now().unix_millis() / 1000 + 2;
                Move::Fail(
                    429,
                    json!({"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at}),
                )
            }
            Self::ServerError => Move::Fail(500, json!({"message": "The server had an error."})),
            // The command's parent is Codex.
            Self::Crash => request.run("kill -KILL $PPID; sleep 600", HOUR),
        }
    }
}
