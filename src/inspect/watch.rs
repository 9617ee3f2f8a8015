//! Watching a live session until its turn ends, its writer dies or a wait has stalled.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::{Catalog, Follower, Found, Inspector, Pace, ProcessSnapshot, Reading, Target};
use crate::contract::{Status, Verdict};
use crate::diagnosis::outcome::{self, Cutoff};
use crate::diagnosis::{Advisor, Evidence, Writer, WriterSearch, diagnose, stalls_at};
use crate::os;
use crate::util::time::Time;

const TICK: Duration = Duration::from_millis(250);
/// A file that is being replaced has no writer for a moment.
const SECOND_CHANCE: Duration = Duration::from_millis(500);

/// Calls `show` with the standing verdict several times a second, and returns the last one.
pub fn watch(
    target: &Target,
    reading: Reading,
    show: &mut impl FnMut(&Verdict) -> Result<()>,
) -> Result<Verdict> {
    let mut starting: Option<Verdict> = None;
    loop {
        let (inspector, began) = (Inspector::new(reading), Instant::now());
        let found = match (inspector.find(target), &starting) {
            (Ok(Found::Stream(_)), _) => {
                bail!("standard input cannot be watched. Name the file or the session")
            }
            (Ok(Found::Unlogged(verdict)), _) if verdict.status == Status::Running => {
                show(starting.insert(*verdict))?;
                sleep((began.elapsed() * 200).clamp(TICK, Duration::from_secs(5)));
                continue;
            }
            (found, None) => Some(found?),
            (found, Some(_)) => found.ok(),
        };
        let verdict = found
            .map(|found| inspector.inspect_found(found, &mut ()))
            .transpose()?
            .map(|inspection| inspection.verdict);
        let is_new = |verdict: &Verdict| {
            starting
                .as_ref()
                .is_none_or(|first| verdict.as_of() >= first.session.started_at)
        };
        return match (verdict.filter(is_new), starting) {
            (
                Some(Verdict {
                    status: Status::Running,
                    session,
                    ..
                }),
                _,
            ) => follow(
                Path::new(&session.path.context("the session has no file")?),
                reading,
                show,
            ),
            (Some(verdict), _) => Ok(verdict),
            // It exited without a log, and an older session is not the answer.
            (None, starting) => {
                let advisor = Advisor::new(
                    None,
                    &Evidence::new(reading.agent, Time::now(), Writer::Gone),
                );
                Ok(outcome::after_cutoff(
                    starting.context("found no session")?,
                    Cutoff::Vanished,
                    &advisor,
                ))
            }
        };
    }
}

fn follow(
    path: &Path,
    reading: Reading,
    show: &mut impl FnMut(&Verdict) -> Result<()>,
) -> Result<Verdict> {
    let inspector = Inspector::new(reading);
    let mut follower = Follower::open(path, inspector.reading, &mut ())?;
    if let Some(home) = reading.agent.home_of_log(path) {
        follower.adopt_from(&Catalog::of_home(reading.agent, home));
    }
    let config = inspector.config_of(&follower.log);
    let evidence = |writer| Evidence {
        config: config.clone(),
        ..Evidence::new(reading.agent, Time::now(), writer)
    };
    let (mut pace, mut writer_pid, mut verdict) = (Pace::new(reading.limits.least()), None, None);
    let mut last_life_sign = Instant::now();
    loop {
        // The file alone is enough to show a change at once. Only a look at the processes decides anything.
        if follower.refresh(&mut ()) {
            let by_file = verdict.insert(diagnose(&follower.log, &evidence(Writer::Alive(None))));
            if by_file.hang_point.is_none() || by_file.status == Status::Interrupted {
                pace.hurry();
            }
        }
        if last_life_sign.elapsed() >= os::LIFE_SIGN_INTERVAL {
            last_life_sign = Instant::now();
            writer_pid
                .take_if(|pid| !os::is_alive(*pid))
                .inspect(|_| pace.hurry());
        }
        if pace.is_due() {
            let (began, processes) = (Instant::now(), ProcessSnapshot::new(reading.agent));
            follower.refresh_family();
            let looked = verdict.insert(diagnose(
                &follower.log,
                &evidence(processes.writer(&follower.log, WriterSearch::Everywhere)),
            ));
            writer_pid = follower
                .log
                .path
                .as_deref()
                .and_then(|path| processes.holder_pid(path));
            pace.looked(
                began,
                looked
                    .hang_point
                    .as_ref()
                    .and_then(|point| stalls_at(point, reading.limits)),
            );
            if looked.status == Status::Unfinished {
                sleep(SECOND_CHANCE);
                follower.refresh(&mut ());
            }
            if looked.status != Status::Running {
                // A fresh reading has the last half line, `changes`, and whatever came in the meantime.
                let fresh = follower
                    .log
                    .path
                    .clone()
                    .and_then(|path| Inspector::new(reading).inspect(&Target::File(path)).ok());
                *looked = fresh.map_or_else(|| looked.clone(), |inspection| inspection.verdict);
            }
            if looked.status != Status::Running {
                return Ok(looked.clone());
            }
        }
        verdict
            .iter()
            .filter(|verdict| verdict.status == Status::Running)
            .try_for_each(&mut *show)?;
        sleep(TICK);
    }
}
