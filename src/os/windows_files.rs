//! What reading and keeping files needs of Windows.

use std::fs::{self, File};
use std::io;
use std::os::windows::fs::FileExt;
use std::path::Path;

pub const SQLITE_VFS_WITHOUT_LOCKS: &str = "win32-none";

/// Rust shares reading, writing and renaming, so Codex is not hindered.
pub fn open_without_blocking(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

/// Windows limits neither addresses nor open files.
pub fn room_for_threads() -> usize {
    usize::MAX
}

/// A folder in the user's profile inherits its privacy.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}
