//! Searching for the end of a line, and learning on the way whether it needs a closer look.
//!
//! A line may have 23 MB and come in many reads. Each byte is fetched from memory once all the same.

use crate::util::blocks;

/// A part this long is still in the processor's cache when its UTF-8 is checked.
const PART: usize = 64 << 10;

/// A line, as far as it was searched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Line {
    /// Without the newline.
    pub len: usize,
    pub has_invalid_utf8: bool,
    /// No fewer than the keys `"timestamp"` in it.
    pub possible_timestamps: u32,
}

impl Line {
    /// Searches on in `bytes`, which begin with this line. Returns whether its newline is there.
    pub fn search(&mut self, bytes: &[u8]) -> bool {
        loop {
            let rest = bytes.get(self.len..).unwrap_or_default();
            let part = &rest[..rest.len().min(PART)];
            let found = blocks::first_line(part);
            let is_whole = found.len < part.len();
            self.add(
                &part[..if is_whole {
                    found.len
                } else {
                    last_character(part)
                }],
                found,
            );
            if is_whole || part.len() == rest.len() {
                return is_whole;
            }
        }
    }

    /// Takes all of `bytes` for the line, which has no newline.
    pub fn end_with(&mut self, bytes: &[u8]) {
        self.len = self.len.min(bytes.len());
        self.add(&bytes[self.len..], blocks::first_line(&bytes[self.len..]));
    }

    fn add(&mut self, part: &[u8], found: blocks::Found) {
        self.len += part.len();
        self.has_invalid_utf8 |= !found.is_ascii && simdutf8::basic::from_utf8(part).is_err();
        self.possible_timestamps += found.possible_timestamps;
    }
}

/// Where the last character begins. It is left to the next part, so that no cut falls within it or within a key's end.
fn last_character(part: &[u8]) -> usize {
    let continuing = part
        .iter()
        .rev()
        .take(3)
        .take_while(|byte| (0x80..0xc0).contains(*byte))
        .count();
    part.len().saturating_sub(continuing + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_the_same_wherever_a_read_or_a_part_ends() {
        for (middle, has_invalid_utf8) in [
            ("😀é".as_bytes(), false),
            (b"\xf0\x9f\x98", true),
            (b"\x80\x80\x80\x80", true),
        ] {
            for before in PART - 12..PART + 2 {
                let bytes = [&b"a".repeat(before), middle, b"p\"a\n\xffp\""].concat();
                let whole = Line {
                    len: before + middle.len() + 3,
                    has_invalid_utf8,
                    possible_timestamps: 1,
                };
                for cut in PART - 14..=whole.len {
                    let mut line = Line::default();
                    assert!(!line.search(&bytes[..cut]));
                    let mut last = line;
                    last.end_with(&bytes[..whole.len]);
                    assert!(line.search(&bytes));
                    assert_eq!([line, last], [whole; 2], "{before} {cut}");
                }
            }
        }
    }
}
