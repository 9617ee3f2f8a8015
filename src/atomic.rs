//! Writing a file so that a reader sees the old one or the whole new one.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;

use crate::rollout::{Rollout, find};

const PATIENCE: Duration = Duration::from_secs(3);
const CODEX_FILES: [&str; 4] = ["config.toml", "auth.json", "hooks.json", "history.jsonl"];

/// The file is private to its owner, and never replaces a rollout or a file of Codex's. `-` is standard output.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let attempt = || -> Result<()> {
        if path == Path::new("-") {
            return fill(&mut io::stdout().lock());
        }
        let path = dunce::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        if is_stream(&path) {
            return fill(&mut File::options().write(true).open(&path)?);
        }
        ensure!(
            !is_rollout(&path),
            "it is a rollout, and hangpoint never writes over one"
        );
        let folder = dunce::canonicalize(path.parent().unwrap_or(&path))?;
        let is_in_home = find::home_of(&folder.join("file"))
            .is_some_and(|home| home.ends_with(".codex") || home.join("config.toml").exists());
        ensure!(
            !is_in_home,
            "it is among Codex's sessions, where hangpoint never writes"
        );
        let is_codexs = CODEX_FILES.iter().any(|name| path.ends_with(name))
            || path
                .extension()
                .is_some_and(|extension| extension == "sqlite");
        ensure!(
            !is_codexs || find::folders_of(&folder).is_empty(),
            "it is one of Codex's own files"
        );
        let mut file = BufWriter::new(
            tempfile::Builder::new()
                .prefix(".hangpoint-")
                .tempfile_in(folder)?,
        );
        fill(&mut file)?;
        Ok(file
            .into_inner()
            .map_err(io::IntoInnerError::into_error)?
            .persist(&path)
            .map(drop)
            .map_err(|error| error.error)?)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// The same, but where `path` is a pipe, its reader is waited for only so long.
pub fn write_in_time(path: &Path, bytes: Vec<u8>) -> Result<()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let (own, (sender, receiver)) = (path.to_owned(), mpsc::channel());
    let attempt = move || write(&own, |file| Ok(file.write_all(&bytes)?));
    if !is_stream(path) {
        return attempt();
    }
    std::thread::Builder::new().spawn(move || {
        let _turn = ONE_AT_A_TIME.lock();
        sender.send(attempt())
    })?;
    let is_late = |_| {
        anyhow!(
            "cannot write {}: nothing has read it for {} s",
            path.display(),
            PATIENCE.as_secs()
        )
    };
    receiver.recv_timeout(PATIENCE).map_err(is_late)?
}

/// A device or a pipe, such as /dev/stdout, cannot be replaced and need not be.
fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

/// Fails if `path` is the file that was read, which may be a skeleton and so passes as an output.
pub fn refuse_input(path: &Path, input: Option<&Path>) -> Result<()> {
    let is_input = path.is_file()
        && input.is_some_and(|input| same_file::is_same_file(input, path).unwrap_or(false));
    ensure!(
        !is_input,
        "cannot write {}: it is the rollout that was read",
        path.display()
    );
    Ok(())
}

/// A skeleton reads as a rollout too, but is hangpoint's own and may be replaced.
fn is_rollout(path: &Path) -> bool {
    Rollout::open(path)
        .and_then(|file| file.find_at_start(0, |record| Some(!record.is_skeleton_header())))
        .is_ok_and(|found| found == Some(true))
}
