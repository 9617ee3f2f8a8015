//! Writing a file that the user has named, but never over a log or another file of an agent's.

use std::io::Write;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;

use crate::agents::{self, Agent};

use crate::jsonl::LogFile;
use crate::model::{Body, Record};
use crate::util::atomic;

/// How long the reader of a pipe is waited for.
const READER_LIMIT: Duration = Duration::from_secs(3);

/// Writes what `fill` gives it, atomically. `-` is standard output.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    if path != Path::new("-") && !atomic::is_stream(path) {
        for agent in agents::ALL {
            refuse_agents_file(agent, path)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    atomic::write(path, fill)
}

/// Writes `bytes`. Where `path` is a pipe, its reader is waited for only so long.
pub fn write_in_time(path: &Path, bytes: Vec<u8>) -> Result<()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let own_path = path.to_owned();
    let attempt = move || write(&own_path, |file| Ok(file.write_all(&bytes)?));
    if !atomic::is_stream(path) {
        return attempt();
    }
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let _turn = ONE_AT_A_TIME.lock();
        sender.send(attempt())
    })?;
    match receiver.recv_timeout(READER_LIMIT) {
        Ok(result) => result,
        Err(_) => bail!(
            "cannot write {}: nothing has read it for {} s",
            path.display(),
            READER_LIMIT.as_secs()
        ),
    }
}

/// Fails if `path` is the file that was read, which may be a skeleton and so passes as an output.
pub fn refuse_input(path: &Path, input: Option<&Path>) -> Result<()> {
    let is_input = path.is_file()
        && input.is_some_and(|input| same_file::is_same_file(input, path).unwrap_or(false));
    ensure!(
        !is_input,
        "cannot write {}: it is the log that was read",
        path.display()
    );
    Ok(())
}

fn refuse_agents_file(agent: &'static dyn Agent, path: &Path) -> Result<()> {
    let path = atomic::resolve(path)?;
    // A skeleton reads as a log too, but is hangpoint's own and may be replaced.
    let is_genuine = |record: Record<'_>| {
        Some(!matches!(record.body, Body::Header(header) if header.is_skeleton))
    };
    let first_record =
        LogFile::open(&path, agent).and_then(|file| file.find_at_start(0, is_genuine));
    let is_log = first_record.is_ok_and(|found| found == Some(true));
    ensure!(
        !is_log,
        "it is a {}, and hangpoint never writes over one",
        agent.log_name().noun
    );
    ensure!(
        !agent.owns_file(&path),
        "it is among {}'s own files, where hangpoint never writes",
        agent.name()
    );
    Ok(())
}
