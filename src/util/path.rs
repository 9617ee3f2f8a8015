//! Paths that come from a log.

use std::path::Path;

/// Whether a path is that of a folder on this machine. Looking at a network share that a log names
/// would contact that host, so a share is never looked at.
pub fn is_local_folder(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let is_share = text
        .bytes()
        .take(2)
        .filter(|byte| b"/\\".contains(byte))
        .count()
        == 2;
    path.is_absolute() && !is_share && path.is_dir()
}
