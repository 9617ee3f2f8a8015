//! Writing a file that the user has named, but never over a log or another file of an agent's.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;

use crate::agents::{self, Agent};
use crate::jsonl::LogFile;
use crate::model::{Body, Record};
use crate::util::atomic;

/// How long the reader of a pipe is waited for.
const READER_LIMIT: Duration = Duration::from_secs(3);
/// How many links in a row are followed.
const MOST_LINKS: usize = 16;

/// Fails if the file that a user has named for an output is an agent's. A command asks this before
/// it does its work, with the home that it was given, if any.
pub fn check(path: &Path, given_home: Option<&Path>) -> Result<()> {
    for agent in agents::ALL {
        let given = given_home.map(Path::to_owned);
        let homes: Vec<_> = [agent.home(given), agent.home(None)]
            .into_iter()
            .flatten()
            .collect();
        refuse_agents_file(agent, path, &homes)?;
    }
    Ok(())
}

/// Writes what `fill` gives it, atomically. `-` is standard output.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    for agent in agents::ALL {
        refuse_agents_file(agent, path, &[])?;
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
        "cannot write {}: it is the file that was read",
        path.display()
    );
    Ok(())
}

/// Fails if `path` is one of the agent's logs, or lies in one of `homes` or in any other home.
fn refuse_agents_file(agent: &'static dyn Agent, path: &Path, homes: &[PathBuf]) -> Result<()> {
    if path == Path::new("-") || atomic::is_stream(path) {
        return Ok(());
    }
    ensure!(
        !is_log(agent, path),
        "cannot write {}: it is a {}, and hangpoint never writes over one",
        path.display(),
        agent.log_name().noun
    );
    for file in aliases(path) {
        ensure!(
            !agent.owns_file(&file) && !homes.iter().any(|home| agent.home_owns_file(home, &file)),
            "cannot write {}: it is among {}'s own files, where hangpoint never writes. Name a \
             file in another folder",
            path.display(),
            agent.name()
        );
    }
    Ok(())
}

fn is_log(agent: &'static dyn Agent, path: &Path) -> bool {
    // A skeleton reads as a log too, but is hangpoint's own and may be replaced.
    let is_genuine = |record: Record<'_>| {
        Some(!matches!(record.body, Body::Header(header) if header.is_skeleton))
    };
    let first_record =
        LogFile::open(path, agent).and_then(|file| file.find_at_start(0, is_genuine));
    first_record.is_ok_and(|found| found == Some(true))
}

/// Every absolute path that a file has on the way through its links. A home may be a link, or hold
/// links to a user's dotfiles, so the file's real place alone does not show whose it is.
fn aliases(path: &Path) -> BTreeSet<PathBuf> {
    let mut aliases = BTreeSet::new();
    let Ok(mut path) = std::path::absolute(path) else {
        return aliases;
    };
    for _ in 0..MOST_LINKS {
        for folder in path.ancestors() {
            if let Ok(rest) = path.strip_prefix(folder)
                && !rest.components().any(|part| part == Component::ParentDir)
                && let Ok(real_folder) = dunce::canonicalize(folder)
            {
                aliases.insert(real_folder.join(rest));
            }
        }
        let Ok(target) = path.read_link() else {
            break;
        };
        path.pop();
        path.push(target);
    }
    aliases
}
