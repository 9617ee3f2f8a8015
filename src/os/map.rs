//! A part of a file, mapped into memory.

use std::fs::File;
use std::io;
use std::ops::Deref;

use memmap2::{Mmap, MmapOptions};

/// A read-only map. If the file is cut meanwhile, the lost part reads as zeros.
pub struct Map(Mmap);

impl Map {
    pub fn new(file: &File, offset: u64, length: usize) -> io::Result<Self> {
        super::files::survive_truncated_maps();
        // SAFETY: an agent only appends. Should another program change these bytes, they are
        // still only read as untrusted input.
        unsafe { MmapOptions::new().offset(offset).len(length).map(file) }.map(Self)
    }
}

impl Deref for Map {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}
