//! What a tool printed. Only its two ends are ever looked at, and they are decoded on demand.

use std::borrow::Cow;

use super::digest;
use super::json::{Json, unescape};

/// How many bytes of each end of the text are looked at.
const END: usize = 640;
/// How many words at each end of a text tell one result from another.
const WORDS: usize = 32;

/// The ends of the text, as JSON escapes them. They overlap in a short one.
#[derive(Clone, Debug)]
pub struct Printed<'a> {
    start: Cow<'a, [u8]>,
    end: Cow<'a, [u8]>,
    /// Whether the text is itself JSON, with what was printed in its `output`.
    nested: bool,
    /// 0 where none is stated.
    exit_code: i64,
}

impl<'a> Printed<'a> {
    pub(super) fn new(escaped: &'a [u8], nested: bool, exit_code: i64) -> Self {
        let (start, end) = (
            &escaped[..escaped.len().min(END)],
            &escaped[escaped.len().saturating_sub(2 * END)..],
        );
        Self {
            start: start.into(),
            end: end.into(),
            nested,
            exit_code,
        }
    }

    pub fn into_owned(self) -> Printed<'static> {
        let Self {
            start,
            end,
            nested,
            exit_code,
        } = self;
        Printed {
            start: start.into_owned().into(),
            end: end.into_owned().into(),
            nested,
            exit_code,
        }
    }

    pub fn tail(&self) -> String {
        if !self.nested {
            return end_of(&self.end);
        }
        // The text is escaped twice, and ends the object but for old files' `metadata`.
        let end = unescape(&self.end);
        let text = end
            .rsplit_once(r#"","metadata":"#)
            .or_else(|| end.rsplit_once('"'))
            .map_or("", |(text, _)| text);
        end_of(
            text.split_once(r#""output":""#)
                .map_or(text, |(_, text)| text)
                .as_bytes(),
        )
    }

    pub fn last_line(&self) -> String {
        self.tail()
            .trim_end()
            .rsplit('\n')
            .next()
            .unwrap_or_default()
            .to_owned()
    }

    /// Equal for outputs that report the same result.
    pub fn digest(&self) -> u64 {
        let (start, tail) = (unescape(&self.start), self.tail());
        let inner = self.nested.then(|| {
            Json::new(start.as_bytes())
                .get("output")
                .head(END)
                .unwrap_or_default()
        });
        // A cell may print a command's status lines, and a later Codex may write new ones.
        let head = inner.as_deref().unwrap_or_else(|| {
            start
                .split_once("Output:\n")
                .map_or(&start, |(_, text)| text)
        });
        // Whole words are counted from each end, so that a timing's width does not move the cut.
        let first = head.split_ascii_whitespace().take(WORDS);
        digest::of((
            self.exit_code,
            digest::of_words(first.chain(tail.split_ascii_whitespace().rev().take(WORDS))),
        ))
    }

    /// Whether it ends like a failure. For cells that print no exit code.
    pub fn reads_like_failure(&self) -> bool {
        const SIGNS: [&str; 7] = [
            "error",
            "failed",
            "denied",
            "cannot",
            "not found",
            "not permitted",
            "no such file",
        ];
        let line = self.last_line();
        let lower = line.to_ascii_lowercase();
        // As in `PermissionError`, and not as in `thiserror`.
        let begins_a_word = |index: usize| {
            !line[..index].ends_with(char::is_alphabetic)
                || line[index..].starts_with(char::is_uppercase)
        };
        let shows = |sign: &&str| {
            lower
                .match_indices(sign)
                .any(|(index, _)| begins_a_word(index))
        };
        SIGNS.iter().any(shows) && !line.contains(" 0 ")
    }
}

fn end_of(escaped: &[u8]) -> String {
    // A cut may fall inside an escape or a character, so the first word after it is dropped.
    let text = unescape(&escaped[escaped.len().saturating_sub(END)..]);
    let start = if escaped.len() > END {
        text.find(char::is_whitespace).unwrap_or(0)
    } else {
        0
    };
    text[start..].to_owned()
}
