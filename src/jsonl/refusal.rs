//! Naming what an input is if it is no log, or what was done to a log that cannot be trusted.

use std::fmt;

use memchr::memmem;

use super::LogName;

/// The error for an input that is not a log at all.
#[derive(Clone, Copy, Debug)]
pub struct NotALog {
    pub(super) name: LogName,
    /// What it is instead. `None` if it is empty.
    pub(super) instead: Option<&'static str>,
}

/// The error for a log that was changed so much that any verdict would be a guess.
#[derive(Clone, Copy, Debug)]
pub struct Mangled {
    pub(super) name: LogName,
    pub(super) cause: &'static str,
}

pub(super) const CUT: &str =
    "many of its lines were wrapped or cut short, as by copying them from a terminal";
pub(super) const RECODED: &str = "it mixes encodings, as after PowerShell's `>>`, or is UTF-32, \
    or UTF-16 with no byte order mark";
const MERGED: &str = "it holds several sessions, or its lines are out of order. \
    `hangpoint scan` takes several files";

impl Mangled {
    /// The error for a file that holds more than one session.
    pub fn merged(name: LogName) -> Self {
        Self {
            name,
            cause: MERGED,
        }
    }
}

/// What a file is, going by a line of it that is no JSON object.
pub(super) fn describe_text(line: &[u8]) -> &'static str {
    match line {
        b"[" | [b'[', b'{', ..] => {
            "it is a JSON array, not a record on each line. `jq -c '.[]'` converts it"
        }
        b"{" => "its records are spread over several lines. `jq -c .` converts it",
        [b'{', ..] => "it holds no whole record. Its lines may have been wrapped or cut short",
        [0x1f, 0x8b, ..]
        | [b'P', b'K', 3, ..]
        | [0xfd, b'7', b'z', ..]
        | [b'7', b'z', 0xbc, ..]
        | [b'B', b'Z', b'h', ..] => "it is a gzip, zip, xz, 7z or bzip2 archive. Unpack it first",
        [0x1b, b'[', ..] => "it holds a terminal's colour codes. Save it without them",
        _ => "it is not JSON Lines",
    }
}

/// Whether a line that is no JSON is a record in another encoding than the file began with.
pub(super) fn is_recoded(line: &[u8]) -> bool {
    // The start of `timestamp` in UTF-16 and UTF-32, and in UTF-8 that was read as UTF-16 of
    // either byte order.
    const SIGNS: [&str; 4] = [
        "t\0i\0m\0e\0s\0",
        "t\0\0\0i\0\0\0m\0",
        "楴敭瑳浡",
        "瑩浥獴慭",
    ];
    SIGNS
        .iter()
        .any(|sign| memmem::find(line, sign.as_bytes()).is_some())
}

impl fmt::Display for NotALog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LogName { agent, noun } = self.name;
        write!(f, "not a {agent} {noun}: ")?;
        match self.instead {
            Some(instead) => f.write_str(instead),
            None => write!(
                f,
                "it is empty. {agent} may have been stopped before it wrote anything"
            ),
        }
    }
}

impl fmt::Display for Mangled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LogName { agent, noun } = self.name;
        write!(f, "not a {noun} as {agent} wrote it: {}", self.cause)
    }
}

impl std::error::Error for NotALog {}

impl std::error::Error for Mangled {}
