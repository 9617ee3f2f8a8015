//! Ending the processes that hold a session up, and seeing whether it goes on.

use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use super::{Inspector, Reading, Target};
use crate::agents;
use crate::contract::{Status, Verdict};
use crate::diagnosis;
use crate::model::Client;
use crate::os::{self, Process};
use crate::say;
use crate::util::sentence::Sentence;

/// How long a session gets to write that its wait is over.
const PATIENCE: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(100);

/// What came of it.
pub struct Unstuck {
    pub ended: usize,
    pub survivors: Vec<Process>,
    /// Whether the session has gone on.
    pub has_moved: bool,
    pub verdict: Verdict,
}

/// The processes that may be ended to free the session of a verdict, or else why there are none.
pub fn culprits(verdict: &Verdict) -> Result<&[Process], Sentence> {
    let culprits = diagnosis::culprits(verdict)?;
    for agent in agents::ALL {
        let has_a_session = |process: &&Process| {
            agent.is_own_process(process)
                && matches!(
                    agent.client_of(process),
                    Some(Client::Headless | Client::Application)
                )
        };
        if let Some(process) = culprits.iter().find(has_a_session) {
            return Err(say!(
                "What it waits for is another {}, process {}. `hangpoint ps` shows what that one waits for.",
                agent.name(),
                process.pid
            ));
        }
    }
    Ok(culprits)
}

/// Ends the culprits of `shown`, unless the session has got anywhere since that verdict.
pub fn unstick(shown: &Verdict, reading: Reading) -> Result<Unstuck> {
    let path = PathBuf::from(
        shown
            .session
            .path
            .as_ref()
            .context("the session has no file")?,
    );
    let look = || {
        Inspector::new(reading)
            .inspect(&Target::File(path.clone()))
            .map(|seen| seen.verdict)
    };
    let root = |processes: &[Process]| processes.first().map(|root| (root.pid, root.started));
    // The user may have taken a while to answer.
    let before = look()?;
    let processes = culprits(&before).map_err(|why| anyhow!("nothing was ended. {why}"))?;
    ensure!(
        culprits(shown).ok().and_then(root) == root(processes),
        "nothing was ended, as the session now waits for another process"
    );

    let survivors = os::end_branch(processes);
    let began = Instant::now();
    loop {
        sleep(TICK);
        let verdict = look()?;
        let has_moved = has_moved(&before, &verdict);
        if has_moved || began.elapsed() > PATIENCE {
            let ended = processes
                .iter()
                .filter(|process| survivors.iter().all(|left| left.pid != process.pid));
            return Ok(Unstuck {
                ended: ended.count(),
                survivors,
                has_moved,
                verdict,
            });
        }
    }
}

/// Whether the wait of `before` is over, by what the session has written.
fn has_moved(before: &Verdict, now: &Verdict) -> bool {
    let place = |verdict: &Verdict| {
        verdict
            .hang_point
            .as_ref()
            .map(|point| (point.path.clone(), point.offset))
    };
    now.status != Status::Unfinished && place(now) != place(before)
}
