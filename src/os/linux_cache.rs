//! Having Linux fetch parts of files before they are read.

use std::fs::File;
use std::io::IoSliceMut;
use std::num::NonZero;

use rustix::fs::{Advice, fadvise};
use rustix::io::{Errno, ReadWriteFlags, preadv2};

/// Whether the file's start can be read without waiting for a disk. Unknown counts as yes.
pub fn is_cached(file: &File) -> bool {
    preadv2(
        file,
        &mut [IoSliceMut::new(&mut [0])],
        0,
        ReadWriteFlags::NOWAIT,
    ) != Err(Errno::AGAIN)
}

/// Returns at once, while the system fetches this part of the file.
pub fn will_read(file: &File, offset: u64, length: u64) {
    let _ = fadvise(file, offset, NonZero::new(length), Advice::WillNeed);
}
