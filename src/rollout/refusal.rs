//! Naming what an input is, if it is no rollout, or what was done to one that cannot be trusted.

use std::fmt;

use memchr::memmem;

use super::envelope::Envelope;

#[derive(Clone, Copy, Debug)]
pub struct NotARollout(&'static str);

/// A rollout that was changed so much that any verdict would be a guess.
#[derive(Clone, Copy, Debug)]
pub struct Mangled(&'static str);

impl NotARollout {
    pub const EMPTY: Self =
        Self("it is empty. Codex may have been stopped before it wrote anything");

    /// Going by a line that is no JSON object.
    pub(super) fn with_text(line: &[u8]) -> Self {
        Self(match line {
            b"[" | [b'[', b'{', ..] => {
                "it is a JSON array, not a record on each line. `jq -c '.[]'` converts it"
            }
            b"{" => "its records are spread over several lines. `jq -c .` converts it",
            [b'{', ..] => "it holds no whole record. Its lines may have been wrapped or cut short",
            [0x1f, 0x8b, ..]
            | [b'P', b'K', 3, ..]
            | [0xfd, b'7', b'z', ..]
            | [b'7', b'z', 0xbc, ..]
            | [b'B', b'Z', b'h', ..] => {
                "it is a gzip, zip, xz, 7z or bzip2 archive. Unpack it first"
            }
            [0x1b, b'[', ..] => "it holds a terminal's colour codes. Save it without them",
            _ => "it is not JSON Lines",
        })
    }

    /// Going by a JSON object of no known type.
    pub(super) fn with_object(envelope: &Envelope<'_>) -> Self {
        let has = |key| !envelope.payload.get(key).is_null();
        let is_event = [&b"thread."[..], b"turn.", b"item."]
            .iter()
            .any(|prefix| envelope.kind.starts_with(prefix));
        Self(if is_event || has("msg") {
            "it is the output of `codex exec --json`. Name its thread_id instead, or the file under CODEX_HOME/sessions"
        } else if has("session_id") && has("ts") {
            "it is Codex's history.jsonl, which holds only prompts. Rollouts are under CODEX_HOME/sessions"
        } else {
            "it is JSON Lines, but holds no record of a type that Codex is known to write"
        })
    }
}

impl Mangled {
    pub const CUT: Self =
        Self("many of its lines were wrapped or cut short, as by copying them from a terminal");
    pub const MERGED: Self = Self(
        "it holds several sessions, or its lines are out of order. `hangpoint scan` takes several files",
    );
    pub const RECODED: Self = Self(
        "it mixes encodings, as after PowerShell's `>>`, or is UTF-32, or UTF-16 with no byte order mark",
    );
    pub const UNWRAPPED: Self =
        Self("its records have lost their envelopes, as through `jq .payload`");
}

/// Whether a line that is no JSON is a record in another encoding than the file began with.
pub(super) fn is_recoded(line: &[u8]) -> bool {
    // The start of `timestamp` in UTF-16 and UTF-32, and in UTF-8 that was read as UTF-16 of either order.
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

impl fmt::Display for NotARollout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "not a Codex rollout: {}", self.0)
    }
}

impl fmt::Display for Mangled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "not a rollout as Codex wrote it: {}", self.0)
    }
}

impl std::error::Error for NotARollout {}

impl std::error::Error for Mangled {}
