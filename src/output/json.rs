//! JSON, one object on a line.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

use crate::contract::Verdict;
use crate::util::inert::is_control;

pub fn write_line(out: &mut (impl Write + ?Sized), value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(
        &mut *out,
        SafeInTerminals,
    ))?;
    out.write_all(b"\n")
}

/// A verdict as [`write_line`] writes it.
pub fn line(verdict: &Verdict) -> Box<[u8]> {
    let mut line = Vec::with_capacity(1000);
    write_line(&mut line, verdict).expect("a verdict is plain data");
    line.into()
}

/// JSON asks for escapes only below U+0020, but a terminal obeys characters above it too.
struct SafeInTerminals;

impl Formatter for SafeInTerminals {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        if fragment.bytes().all(|byte| byte < 0x7f) {
            return out.write_all(fragment.as_bytes());
        }
        fragment.chars().try_for_each(|c| {
            if is_control(c) {
                write!(out, "\\u{:04x}", u32::from(c))
            } else {
                write!(out, "{c}")
            }
        })
    }
}
