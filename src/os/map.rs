//! A part of a file, mapped into memory.

use std::fs::File;
use std::io;
use std::ops::Deref;

use memmap2::{Mmap, MmapOptions};

/// A read-only map. If the file is cut meanwhile, the lost part reads as zeros. Windows lets
/// nobody cut a mapped file.
pub struct Map {
    /// It comes first, and so ends before the addresses are free for another use.
    #[cfg(unix)]
    _protection: super::unix_maps::Protection,
    bytes: Mmap,
}

impl Map {
    pub fn new(file: &File, offset: u64, length: usize) -> io::Result<Self> {
        // SAFETY: an agent only appends. Should another program change these bytes, they are
        // still only read as untrusted input.
        let bytes = unsafe { MmapOptions::new().offset(offset).len(length).map(file) }?;
        Ok(Self {
            #[cfg(unix)]
            _protection: super::unix_maps::Protection::of(&bytes)?,
            bytes,
        })
    }
}

impl Deref for Map {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}
