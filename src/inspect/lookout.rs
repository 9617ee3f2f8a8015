//! Finding the Codex that writes a rollout, without disturbing it.
//!
//! A live Codex holds its rollout open. Its lock file is never tested: taking it would make Codex fail.

use std::path::Path;
use std::sync::OnceLock;

use crate::codex;
use crate::old_diagnosis::{Live, Log, Writer};
use crate::os::{self, Process, WrittenFile, WrittenFiles};
use crate::rollout::find;
use crate::util::time::Time;

/// One look at the system's processes, taken when it is first needed.
#[derive(Debug, Default)]
pub struct Lookout {
    table: OnceLock<Vec<Process>>,
    of_codex: OnceLock<WrittenFiles>,
    of_others: OnceLock<WrittenFiles>,
}

impl Lookout {
    fn table(&self) -> &[Process] {
        self.table.get_or_init(os::table)
    }

    fn written(&self, by_codex: bool) -> &WrittenFiles {
        (if by_codex {
            &self.of_codex
        } else {
            &self.of_others
        })
        .get_or_init(|| {
            let asked = self.table().iter().filter(|process| {
                codex::is_codex(process) == by_codex && process.pid != std::process::id()
            });
            let pids: Vec<_> = asked
                .filter(|_| by_codex || os::CAN_ASK_EVERY_PROCESS)
                .map(|process| process.pid)
                .collect();
            os::written_files(&pids, "jsonl")
        })
    }

    fn holder(&self, path: &Path, by_codex: bool) -> Option<Process> {
        let is_it = |file: &&WrittenFile| {
            let has_name = file.path.file_name() == path.file_name() || path.is_symlink();
            has_name && same_file::is_same_file(&file.reachable_at, path).unwrap_or(false)
        };
        let pid = self.written(by_codex).files.iter().find(is_it)?.pid;
        let mut holder = [self
            .table()
            .iter()
            .find(|process| process.pid == pid)?
            .clone()];
        os::add_details(&mut holder);
        holder.into_iter().next()
    }

    pub fn holder_pid(&self, path: &Path) -> Option<u32> {
        self.holder(path, true)
            .or_else(|| self.holder(path, false))
            .map(|holder| holder.pid)
    }

    /// Whether anything writes this log. With `only_codex`, a program of another name is not looked for.
    pub fn writer(&self, log: &Log, only_codex: bool) -> Writer {
        let Some(path) = log
            .path
            .as_deref()
            .filter(|path| !find::is_compressed(path))
        else {
            return Writer::Gone;
        };
        let could_have_written = |process: &Process| {
            log.session
                .last_at
                .is_none_or(|last| process.started <= last + os::START_TIME_GRAIN * 2)
        };
        match self.holder(path, true) {
            Some(holder) if could_have_written(&holder) => {
                Writer::Alive(Some(Box::new(self.live(holder, Some(log)))))
            }
            // It has opened the session of a Codex that died, and has not begun a turn.
            Some(holder) if codex::opens_old_sessions(&holder) => Writer::Gone,
            Some(_) => Writer::Alive(None),
            None if only_codex => Writer::Gone,
            None if self.holder(path, false).is_some() => Writer::Alive(None),
            None => {
                let mut hidden = self
                    .table()
                    .iter()
                    .filter(|process| self.written(true).denied.contains(&process.pid));
                if hidden.any(could_have_written) {
                    Writer::Unknown
                } else {
                    Writer::Gone
                }
            }
        }
    }

    fn live(&self, codex: Process, log: Option<&Log>) -> Live {
        let family: Vec<_> = log.iter().flat_map(|log| log.family()).collect();
        let is_of_family = |file: &WrittenFile| {
            family
                .iter()
                .any(|log| log.path.as_deref().and_then(Path::file_name) == file.path.file_name())
        };
        let shared = self.written(true).files.iter().any(|file| {
            file.pid == codex.pid && find::is_named_by_codex(&file.path) && !is_of_family(file)
        });
        let descendants: Vec<u32> = os::with_descendants(&codex, self.table())
            .iter()
            .map(|process| process.pid)
            .collect();
        let mut others: Vec<_> = self
            .table()
            .iter()
            .filter(|process| process.pid != codex.pid && process.started >= codex.started)
            .cloned()
            .collect();
        os::add_details(&mut others);
        // What a command leaves behind loses its parent, and keeps its session's id.
        let is_left_behind = |process: &Process| {
            codex::thread_of(process)
                .is_some_and(|id| family.iter().any(|log| log.session.id() == Some(id)))
        };
        others.retain(|process| {
            process.pid != std::process::id()
                && (descendants.contains(&process.pid) || is_left_behind(process))
        });
        Live {
            codex,
            others,
            shared,
        }
    }

    /// The `codex exec` processes of this home that hold no rollout, the youngest first.
    pub fn without_rollout(&self, home: &Path) -> Vec<Live> {
        let mut all: Vec<_> = self
            .table()
            .iter()
            .filter(|process| codex::is_codex(process))
            .cloned()
            .collect();
        os::add_details(&mut all);
        let has_rollout = |process: &Process| {
            self.written(true)
                .files
                .iter()
                .any(|file| file.pid == process.pid && find::is_named_by_codex(&file.path))
        };
        // A wrapper script of the same name, or a sandbox helper, is not the Codex that would hold it.
        let is_related = |process: &Process| {
            let below = os::with_descendants(process, self.table());
            codex::thread_of(process)
                .is_some_and(|_| all.iter().any(|other| Some(other.pid) == process.parent))
                || all.iter().any(|other| {
                    codex::is_exec(other) && below[1..].iter().any(|one| one.pid == other.pid)
                })
        };
        let is_of_home = |process: &Process| {
            codex::home_of(process)
                .is_some_and(|own| same_file::is_same_file(own, home).unwrap_or(false))
        };
        let is_wanted = |process: &&Process| {
            codex::is_exec(process)
                && is_of_home(process)
                && !has_rollout(process)
                && !is_related(process)
                && !self.written(true).denied.contains(&process.pid)
        };
        let mut found: Vec<_> = all
            .iter()
            .filter(is_wanted)
            .map(|process| self.live(process.clone(), None))
            .collect();
        found.sort_by_key(|live| std::cmp::Reverse::<Time>(live.codex.started));
        found
    }
}
