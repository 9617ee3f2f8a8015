//! Watching one session until its turn ends, its writer dies or a wait has stalled.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::{Found, Inspector, Pace, ProcessSnapshot, Reading, SleepWatch, Target, WatchedSession};
use crate::contract::{Status, Verdict};
use crate::diagnosis::outcome::{self, Cutoff};
use crate::diagnosis::{Advisor, Evidence, Writer};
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
    let verdict = await_a_log(target, reading, show)?;
    if verdict.status != Status::Running {
        return Ok(verdict);
    }
    follow(
        Path::new(&verdict.session.path.context("the session has no file")?),
        reading,
        show,
    )
}

/// The verdict on the target once it is more than an agent that is starting.
fn await_a_log(
    target: &Target,
    reading: Reading,
    show: &mut impl FnMut(&Verdict) -> Result<()>,
) -> Result<Verdict> {
    let mut starting: Option<Verdict> = None;
    loop {
        let began = Instant::now();
        let inspector = Inspector::new(reading);
        let found = match inspector.find(target) {
            Ok(Found::Stream(_)) => {
                bail!("standard input cannot be watched. Name the file or the session")
            }
            Ok(Found::Unlogged(verdict)) if verdict.status == Status::Running => {
                show(starting.insert(*verdict))?;
                sleep((began.elapsed() * 200).clamp(TICK, Duration::from_secs(5)));
                continue;
            }
            found => found,
        };
        let verdict = found
            .and_then(|found| inspector.inspect_found(found, &mut ()))
            .map(|inspection| inspection.verdict);
        return match (verdict, starting) {
            (verdict, None) => verdict,
            (Ok(verdict), Some(first)) if verdict.as_of() >= first.session.started_at => {
                Ok(verdict)
            }
            // It has exited without a log, and an older session is not the answer.
            (_, Some(first)) => {
                let advisor = Advisor::new(
                    None,
                    &Evidence::new(reading.agent, Time::now(), Writer::Gone),
                );
                Ok(outcome::after_cutoff(first, Cutoff::Vanished, &advisor))
            }
        };
    }
}

fn follow(
    path: &Path,
    reading: Reading,
    show: &mut impl FnMut(&Verdict) -> Result<()>,
) -> Result<Verdict> {
    let mut session = WatchedSession::open(
        path,
        &Inspector::new(reading),
        Pace::new(WatchedSession::longest_pause(reading)),
    )?;
    let mut sleep_watch = SleepWatch::new(Time::now());
    loop {
        sleep_watch.tick(Time::now(), &[]);
        session.read(sleep_watch.pauses());
        if session.is_due() {
            session.look(&ProcessSnapshot::new(reading.agent), sleep_watch.pauses());
            if let Some(last) = last_word(&mut session, reading) {
                return Ok(last);
            }
        }
        if session.verdict.status == Status::Running {
            show(&session.verdict)?;
        }
        sleep(TICK);
    }
}

/// The verdict that ends the watching, if the last look has found the session no longer running.
fn last_word(session: &mut WatchedSession, reading: Reading) -> Option<Verdict> {
    let inspector = || Inspector::new(reading);
    let mut verdict = session.verdict.clone();
    match verdict.status {
        Status::Running => return None,
        // It rests on all that was seen of the processes, which a fresh reading lacks.
        Status::Hung => {
            inspector().compare(&mut verdict, session.path());
            return Some(verdict);
        }
        Status::Unfinished => {
            sleep(SECOND_CHANCE);
            session.read(&[]);
        }
        _ => {}
    }
    // A fresh reading has the last half line, `changes`, and whatever came in the meantime.
    let fresh = session
        .path()
        .and_then(|path| inspector().inspect(&Target::File(path.to_owned())).ok());
    Some(fresh.map_or(verdict, |fresh| fresh.verdict))
        .filter(|verdict| verdict.status != Status::Running)
}
