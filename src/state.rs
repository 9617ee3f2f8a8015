//! What hangpoint remembers for a user: accepted versions, and the results of runs that went wrong.
//!
//! Each fact is a file of its own, replaced atomically, so parallel runs need no lock. Every later
//! release must open these files: see `docs/state.md` before changing what is stored.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use semver::Version;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::contract::Verdict;
use crate::os;
use crate::util::atomic;
use crate::util::sentence::{Fragment, Sentence};
use crate::util::time::Time;

const FORMAT: u32 = 1;
/// How many saved runs are kept, the latest ones.
const MOST_RUNS: usize = 50;
/// Stands in a file's name where the run had no session.
const NO_SESSION: &str = "none";

#[derive(Debug)]
pub struct State {
    folder: Option<PathBuf>,
    /// The names of the saved runs, `<run id>_<session id>.json`, oldest first.
    runs: OnceLock<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
struct Accepted {
    format: u32,
    /// Only for people: the file is found by its name.
    name: String,
    version: String,
    accepted_at: Time,
}

#[derive(Serialize, Deserialize)]
struct SavedRun {
    format: u32,
    home: String,
    result: Verdict,
    /// Each sentence of the result, with the form of it that a report may show.
    shareable: BTreeMap<String, String>,
}

impl State {
    /// `HANGPOINT_STATE_DIR`, or else the system's place for a user's state.
    pub fn of_user() -> Self {
        let given = |name| {
            std::env::var_os(name)
                .filter(|folder| !folder.is_empty())
                .map(PathBuf::from)
        };
        let usual = || {
            let base = etcetera::choose_base_strategy().ok()?;
            // Windows has no state folder. What it calls local data does not roam, which suits.
            Some(
                base.state_dir()
                    .unwrap_or_else(|| base.cache_dir())
                    .join("hangpoint"),
            )
        };
        Self {
            folder: given("HANGPOINT_STATE_DIR").or_else(usual),
            runs: OnceLock::new(),
        }
    }

    fn path(&self, kind: &str, name: &str) -> Result<PathBuf> {
        Ok(self
            .folder
            .as_ref()
            .context("there is no state folder. Set HANGPOINT_STATE_DIR")?
            .join(kind)
            .join(name))
    }

    fn read<T: DeserializeOwned>(&self, kind: &str, name: &str) -> Option<T> {
        let path = self.path(kind, name).ok().filter(|path| path.is_file())?;
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    fn write(&self, kind: &str, name: &str, value: &impl Serialize) -> Result<()> {
        let path = self.path(kind, name)?;
        let folder = path.parent().unwrap_or(&path);
        os::create_private_folder(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        atomic::write(&path, |file| {
            serde_json::to_writer(&mut *file, value)?;
            Ok(writeln!(file)?)
        })
    }

    /// The version that was accepted for the program of this name.
    pub fn accepted(&self, name: &OsStr) -> Option<Version> {
        self.read::<Accepted>("accepted", &file_name(name))?
            .version
            .parse()
            .ok()
    }

    pub fn accept(&self, name: &OsStr, version: &Version) -> Result<()> {
        let accepted = Accepted {
            format: FORMAT,
            name: name.display().to_string(),
            version: version.to_string(),
            accepted_at: Time::now(),
        };
        self.write("accepted", &file_name(name), &accepted)
    }

    /// Saves the result of a run, in place of any earlier one of the same run.
    pub fn save_run(&self, home: &Path, result: &Verdict) -> Result<()> {
        let run = result.run.as_ref().context("not the result of a run")?;
        let name = format!(
            "{}_{}.json",
            run.id,
            result
                .session
                .id
                .as_deref()
                .filter(|id| crate::util::uuid::is_uuid(id))
                .unwrap_or(NO_SESSION)
        );
        let mut result = result.clone();
        let shareable = result
            .sentences_mut()
            .into_iter()
            .map(|sentence| (sentence.whole(), sentence.shareable()))
            .collect();
        self.write(
            "runs",
            &name,
            &SavedRun {
                format: FORMAT,
                home: home.display().to_string(),
                result,
                shareable,
            },
        )?;
        let names = self.list_runs();
        let (too_old, kept) = names.split_at(names.len().saturating_sub(MOST_RUNS));
        self.remove_runs(
            too_old.iter().chain(
                kept.iter()
                    .filter(|other| other.starts_with(&run.id) && **other != name),
            ),
        );
        Ok(())
    }

    /// Claims a session for this process, unless another has. Where nothing can be stored, all may.
    pub fn claim(&self, session: &str) -> Option<Claim> {
        let open = || {
            let path = self
                .path("claims", &file_name(session.as_ref()))
                .ok()?
                .with_extension("lock");
            os::create_private_folder(path.parent()?).ok()?;
            Some((File::create(&path).ok()?, path))
        };
        match open() {
            Some((file, _)) if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) => None,
            held => Some(Claim(held)),
        }
    }

    /// Removes what was saved of a run that then went well after all.
    pub fn forget_run(&self, id: &str) {
        self.remove_runs(self.list_runs().iter().filter(|name| name.starts_with(id)));
    }

    fn remove_runs<'a>(&self, names: impl Iterator<Item = &'a String>) {
        for path in names.filter_map(|name| self.path("runs", name).ok()) {
            // A parallel run may have removed it first.
            let _ = fs::remove_file(path);
        }
    }

    fn list_runs(&self) -> Vec<String> {
        let entries = self
            .path("runs", "")
            .ok()
            .and_then(|folder| fs::read_dir(folder).ok())
            .into_iter()
            .flatten()
            .flatten();
        let mut names: Vec<_> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.retain(|name| {
            name.starts_with(|first: char| first.is_ascii_digit()) && name.ends_with(".json")
        });
        names.sort();
        names
    }

    /// The saved runs whose session's id passes `test`, the latest first.
    fn saved(&self, test: impl Fn(&str) -> bool) -> impl Iterator<Item = SavedRun> {
        let names = self.runs.get_or_init(|| self.list_runs()).iter().rev();
        let wanted = names.filter(move |name| {
            name.trim_end_matches(".json")
                .split_once('_')
                .is_some_and(|(_, id)| test(id))
        });
        wanted.filter_map(|name| self.read("runs", name))
    }

    /// The saved runs of the session with this id, the latest first.
    pub fn saved_runs_of(&self, id: &str) -> impl Iterator<Item = Verdict> {
        self.saved(move |own| own == id).map(SavedRun::into_verdict)
    }

    /// The saved result of the run with this id.
    pub fn saved_run(&self, id: &str) -> Option<Verdict> {
        let names = self.runs.get_or_init(|| self.list_runs());
        let name = names
            .iter()
            .find(|name| name.split('_').next() == Some(id))?;
        self.read("runs", name).map(SavedRun::into_verdict)
    }

    /// The latest saved run of this home that has no log.
    pub fn saved_without_log(&self, home: &Path) -> Option<Verdict> {
        let is_wanted = |saved: &SavedRun| {
            saved.result.session.path.is_none()
                && same_file::is_same_file(&saved.home, home)
                    .unwrap_or(Path::new(&saved.home) == home)
        };
        self.saved(|_| true)
            .take(8)
            .find(is_wanted)
            .map(SavedRun::into_verdict)
    }

    pub fn saved_by_id(&self, part: &str) -> Option<Verdict> {
        self.saved(|id| id != NO_SESSION && id.contains(part))
            .next()
            .map(SavedRun::into_verdict)
    }
}

/// The sole right to go on with a session, for as long as this lives.
#[derive(Debug)]
pub struct Claim(Option<(File, PathBuf)>);

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some((_, path)) = &self.0 {
            let _ = fs::remove_file(path);
        }
    }
}

impl SavedRun {
    fn into_verdict(mut self) -> Verdict {
        for sentence in self.result.sentences_mut() {
            if let Some(shareable) = self.shareable.get(sentence.as_str()) {
                *sentence = Sentence::from_forms(sentence.whole(), shareable.clone());
            }
        }
        self.result
    }
}

/// A name or a path as a file's name: its end for people, and FNV-1a of it all to keep it apart.
fn file_name(name: &OsStr) -> String {
    let bytes = name.as_encoded_bytes();
    let hash = bytes.iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)
    });
    let end = bytes[bytes.len().saturating_sub(40)..].iter().map(|byte| {
        if byte.is_ascii_alphanumeric() {
            char::from(*byte)
        } else {
            '-'
        }
    });
    format!(
        "{}-{hash:016x}.json",
        end.collect::<String>().trim_start_matches('-')
    )
}
