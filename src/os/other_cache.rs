//! macOS and Windows do not tell cheaply what they have cached, so nothing is fetched in advance.

use std::fs::File;

pub fn is_cached(_file: &File) -> bool {
    true
}

pub fn will_read(_file: &File, _offset: u64, _length: u64) {}
