//! Which sessions a scan wants.

use std::path::{Path, PathBuf};

use crate::contract::SessionInfo;
use crate::model::Platform;
use crate::util::time::Time;

/// Which sessions a scan wants, and what of them.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub listing: Listing,
    /// Only those that were active at this time or later.
    pub active_since: Option<Time>,
    /// Only those that ran in or below this folder.
    pub cwd: Option<Folder>,
    /// Whether each session's `changes` are wanted, which a table does not show.
    pub wants_changes: bool,
}

/// Which sessions are listed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Listing {
    /// Those whose last turn hung or failed.
    #[default]
    LastTurn,
    /// Also those that hung and went on.
    AnyHang,
    All,
}

/// The ways in which a log may name a folder.
#[derive(Clone, Debug)]
pub struct Folder(Vec<PathBuf>);

impl Filter {
    /// Whether a session fits the time and the folder.
    pub(super) fn admits(&self, session: &SessionInfo) -> bool {
        session.last_record_at >= self.active_since
            && self.cwd.as_ref().is_none_or(|folder| folder.holds(session))
    }
}

impl Folder {
    pub fn new(folder: &Path) -> Self {
        let spellings = [
            Some(folder.to_owned()),
            std::path::absolute(folder)
                .ok()
                .filter(|_| !folder.starts_with("..")),
            dunce::canonicalize(folder).ok(),
        ];
        Self(
            spellings
                .into_iter()
                .flatten()
                .filter(|folder| !folder.starts_with("."))
                .collect(),
        )
    }

    fn holds(&self, session: &SessionInfo) -> bool {
        // A log may come from another system than this one, so its paths are compared as text.
        let parts = |path: &str| -> Vec<String> {
            let path = path.trim_start_matches(r"\\?\");
            let path = if session.platform() == Some(Platform::Windows) {
                path.to_lowercase()
            } else {
                path.to_owned()
            };
            path.split(['/', '\\'])
                .filter(|part| !part.is_empty())
                .map(str::to_owned)
                .collect()
        };
        let Some(cwd) = session.cwd.as_deref().map(parts) else {
            return false;
        };
        self.0
            .iter()
            .any(|folder| cwd.starts_with(&parts(&folder.to_string_lossy())))
    }
}
