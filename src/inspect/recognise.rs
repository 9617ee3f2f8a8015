//! Telling whose a file or a folder is.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::Path;

use walkdir::WalkDir;

use crate::agents::{self, Agent};
use crate::jsonl::{self, unpacked};

/// The first records are within this many bytes.
const START: u64 = 16 << 10;

/// The agent whose log begins so. Codex's sign comes first, as a rollout may quote a transcript.
fn by_start(input: impl Read) -> Option<&'static dyn Agent> {
    let mut start = Vec::new();
    // What was read before an error tells as much.
    let _ = unpacked(input).ok()?.take(START).read_to_end(&mut start);
    let first_line = start
        .split(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default();
    let by = |bytes: &[u8]| {
        agents::ALL
            .into_iter()
            .find(|agent| agent.recognises(bytes))
    };
    by(&first_line[..first_line.len().min(160)]).or_else(|| by(&start))
}

pub fn file(path: &Path) -> Option<&'static dyn Agent> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    if metadata.len() == 0 {
        return agents::ALL
            .into_iter()
            .find(|agent| agent.read_name(path).is_some());
    }
    by_start(File::open(path).ok()?)
}

/// Looks at standard input, and consumes nothing of it.
pub fn stdin() -> Option<&'static dyn Agent> {
    by_start(io::stdin().lock().fill_buf().ok()?)
}

/// The agents that have logs in a folder or below it.
pub fn folder(path: &Path) -> Vec<&'static dyn Agent> {
    let roots = agents::ALL.map(|agent| agent.log_folders(path));
    // Both homes have a folder `sessions`, so a home is told by its first log.
    let of_home = roots
        .iter()
        .flatten()
        .find_map(|root| logs_in(root).find_map(|log| file(&log)));
    if let Some(agent) = of_home.filter(|agent| !agent.log_folders(path).is_empty()) {
        return vec![agent];
    }
    let mut found: Vec<&'static dyn Agent> = Vec::new();
    for log in logs_in(path) {
        // A file that is named like the logs of an agent already found is not opened.
        if found.iter().any(|agent| agent.read_name(&log).is_some()) {
            continue;
        }
        if let Some(agent) = file(&log)
            && found.iter().all(|known| known.id() != agent.id())
        {
            found.push(agent);
        }
    }
    found.sort_by_key(|agent| agent.id());
    found
}

/// Whether a home has any file that may be a log.
pub fn has_logs(agent: &dyn Agent, home: &Path) -> bool {
    agent
        .log_folders(home)
        .iter()
        .any(|root| logs_in(root).next().is_some())
}

fn logs_in(folder: &Path) -> impl Iterator<Item = std::path::PathBuf> {
    let files = WalkDir::new(folder)
        .follow_links(true)
        .into_iter()
        .flatten()
        .map(walkdir::DirEntry::into_path);
    files.filter(|path| jsonl::stem(path).is_some())
}
