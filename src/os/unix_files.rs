//! What reading and keeping files needs of Unix.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;

use rustix::process::{Resource, getrlimit};

pub const SQLITE_VFS_WITHOUT_LOCKS: &str = "unix-none";

/// Opens for reading, and returns at once even if the path is a FIFO.
pub fn open_without_blocking(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

/// How many threads that read files fit this process's limits.
pub fn room_for_threads() -> usize {
    let within = |resource, share: u64| {
        getrlimit(resource)
            .current
            .map_or(u64::MAX, |limit| limit / share)
    };
    // glibc sets 64 MiB of addresses aside for each thread, and a long line's map needs more.
    within(Resource::As, 256 << 20)
        .min(within(Resource::Nofile, 8))
        .try_into()
        .unwrap_or(usize::MAX)
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
