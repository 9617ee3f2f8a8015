//! Finding rollout files, and what their names and places say.

use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::WalkDir;

use crate::util::time::Time;
use crate::util::uuid::is_uuid;

/// The folders of a home that hold rollouts.
const FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];

#[derive(Debug, Default)]
pub struct Listing {
    /// In the order of their names, which begin with the time at which the session began.
    pub files: Vec<PathBuf>,
    /// Folders and links that could not be read.
    pub problems: Vec<walkdir::Error>,
}

/// The folders of `home` that hold rollouts and exist.
pub fn folders_of(home: &Path) -> Vec<PathBuf> {
    FOLDERS
        .iter()
        .map(|name| home.join(name))
        .filter(|path| path.is_dir())
        .collect()
}

/// The folders in which a session that begins about now is put. They go by local time, in any zone.
pub fn folders_around(home: &Path, now: Time) -> Vec<PathBuf> {
    let day = Duration::from_secs(24 * 3600);
    let folder = |time: Time| {
        ["%Y", "%m", "%d"]
            .iter()
            .fold(home.join(FOLDERS[0]), |path, part| {
                path.join(time.utc().format(part).to_string())
            })
    };
    [now - day, now, now + day]
        .map(folder)
        .into_iter()
        .filter(|folder| folder.is_dir())
        .collect()
}

/// The `.jsonl` and `.jsonl.zst` files under `folders`, down to `depth`.
pub fn list(folders: &[PathBuf], depth: usize) -> Listing {
    let (mut listing, mut files) = (Listing::default(), Vec::new());
    for entry in folders
        .iter()
        .flat_map(|folder| WalkDir::new(folder).max_depth(depth).follow_links(true))
    {
        match entry {
            Ok(entry) if !entry.file_type().is_dir() && stem(entry.path()).is_some() => {
                files.push((name(entry.path()).len(), entry.into_path()));
            }
            Ok(_) => {}
            Err(problem) if problem.loop_ancestor().is_some() => {}
            Err(problem) => listing.problems.push(problem),
        }
    }
    files.sort_by(|(a_length, a), (b_length, b)| {
        last_bytes(a, *a_length).cmp(last_bytes(b, *b_length))
    });
    listing.files = files.into_iter().map(|(_, path)| path).collect();
    // Codex compresses an idle file beside itself; while both exist, the plain one counts.
    listing.files.dedup_by(|compressed, plain| {
        is_compressed(compressed) && compressed.with_extension("") == *plain
    });
    listing
}

fn last_bytes(path: &Path, count: usize) -> &[u8] {
    &path.as_os_str().as_encoded_bytes()[path.as_os_str().len() - count..]
}

pub fn is_compressed(path: &Path) -> bool {
    name(path).ends_with(b".zst")
}

/// The last part of a file's path. This is asked so often of a large home that `Path::file_name` shows in a profile.
pub fn name(path: &Path) -> &[u8] {
    let bytes = path.as_os_str().as_encoded_bytes();
    &bytes[memchr::memrchr2(b'/', std::path::MAIN_SEPARATOR as u8, bytes)
        .map_or(0, |separator| separator + 1)..]
}

fn stem(path: &Path) -> Option<&[u8]> {
    let name = name(path);
    name.strip_suffix(b".zst")
        .unwrap_or(name)
        .strip_suffix(b".jsonl")
}

/// Whether Codex chose this file's name.
pub fn is_named_by_codex(path: &Path) -> bool {
    stem(path).is_some_and(|stem| stem.starts_with(b"rollout-"))
}

/// The thread's id in `rollout-<local time>-<thread>[_<rollout>].jsonl`.
pub fn id_in_name(path: &Path) -> Option<&str> {
    let rest = stem(path)?
        .strip_prefix(b"rollout-")?
        .get("2027-01-02T09-35-43-".len()..)?;
    str::from_utf8(rest.get(..36)?)
        .ok()
        .filter(|id| is_uuid(id))
}

/// The `CODEX_HOME` that a rollout lies in, if it lies in one.
pub fn home_of(file: &Path) -> Option<&Path> {
    let mut folders = file.ancestors().skip(1).take(4);
    folders
        .find(|folder| FOLDERS.iter().any(|known| name(folder) == known.as_bytes()))?
        .parent()
}
