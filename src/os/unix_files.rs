//! What reading and keeping files needs of Unix.

use std::ffi::{c_int, c_void};
use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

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

static PAGE_SIZE: AtomicUsize = AtomicUsize::new(0);

/// Touching a mapped page that was cut off its file raises SIGBUS. After this call it reads as zeros.
pub fn survive_truncated_maps() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        PAGE_SIZE.store(rustix::param::page_size(), Ordering::Relaxed);
        // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature that SA_SIGINFO asks for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = replace_lost_page as *const () as libc::sighandler_t;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGBUS, &raw const action, std::ptr::null_mut());
        }
    });
}

extern "C" fn replace_lost_page(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let size = PAGE_SIZE.load(Ordering::Relaxed);
    // SAFETY: the kernel passes a valid `info`, and only system calls are made. The page has no
    // content left to lose, and is unmapped together with the map that it is part of.
    unsafe {
        let page = (*info).si_addr().map_addr(|address| address / size * size);
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON;
        if (*info).si_code != libc::BUS_ADRERR
            || libc::mmap(page, size, libc::PROT_READ, flags, -1, 0) == libc::MAP_FAILED
        {
            libc::abort();
        }
    }
}
