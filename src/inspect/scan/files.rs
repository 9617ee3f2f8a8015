//! The files of a scan.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::agents::Agent;
use crate::inspect::target::absolute;
use crate::inspect::{Catalog, Entry, Inspector};

#[derive(Debug, Default)]
pub struct Files {
    folders: Vec<Arc<Catalog>>,
    last_folder: Option<PathBuf>,
    named: Vec<Entry>,
}

#[derive(Clone, Copy)]
pub(super) struct File<'a> {
    pub entry: &'a Entry,
    /// Whether the user named it.
    pub is_named: bool,
}

impl Inspector {
    /// The logs at `paths`; with none, those of `home`.
    pub fn files(
        &self,
        paths: &[PathBuf],
        home: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<Files> {
        let (mut named, mut folders) = (Vec::new(), Vec::new());
        let mut add = |folder: PathBuf, list: fn(&'static dyn Agent, &Path) -> Catalog| {
            folders.push((
                self.catalog_of(&folder, || list(self.agent(), &folder)),
                folder,
            ));
        };
        if paths.is_empty() {
            add(home()?, Catalog::of_home);
        }
        for path in paths {
            ensure!(
                path != "-",
                "`scan` takes files and folders. `hangpoint -` reads standard input"
            );
            match absolute(path).with_context(|| path.display().to_string())? {
                folder if folder.is_dir() => add(folder, Catalog::of_folder),
                file => named.push(Entry::new(self.agent(), file)),
            }
        }
        Ok(Files {
            folders: folders.iter().map(|(catalog, _)| catalog.clone()).collect(),
            last_folder: folders.pop().map(|(_, folder)| folder),
            named,
        })
    }

    /// Fails, and says where logs are looked for, if there is no file at all.
    pub fn require_files(&self, files: &Files) -> Result<()> {
        match files.last_folder.as_ref().zip(files.folders.last()) {
            Some((folder, catalog)) if files.count() == 0 => Err(self.nothing_in(folder, catalog)),
            _ => Ok(()),
        }
    }
}

impl Files {
    pub fn count(&self) -> u64 {
        (self.named.len()
            + self
                .folders
                .iter()
                .map(|catalog| catalog.entries.len())
                .sum::<usize>()) as u64
    }

    /// The folders that could not be read.
    pub(super) fn problems(&self) -> impl Iterator<Item = String> {
        self.folders
            .iter()
            .flat_map(|catalog| catalog.problems.clone())
    }

    /// A file that was given twice comes once.
    pub(super) fn each(&self) -> Vec<File<'_>> {
        let listed = self
            .folders
            .iter()
            .flat_map(|catalog| &catalog.entries)
            .map(|entry| File {
                entry,
                is_named: false,
            });
        let named = self.named.iter().map(|entry| File {
            entry,
            is_named: true,
        });
        let mut files: Vec<_> = named
            .chain(listed)
            .filter(|file| !file.entry.is_superseded)
            .collect();
        if self.folders.len() + self.named.len() > 1 {
            let mut seen = HashSet::new();
            files.retain(|file| seen.insert(&file.entry.path));
        }
        files
    }
}
