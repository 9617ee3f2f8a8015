//! Reading back the verdict that `run --result` wrote.
//!
//! The file may come from another machine, and may have been saved again by an editor or a shell.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Target;
use crate::contract::{SCHEMA, Verdict};
use crate::jsonl::unpacked;

/// The most bytes that are read of a result. It holds little but the agent's last message.
const LARGEST: u64 = 64 << 20;
/// The keys of a verdict. No record of a log begins with one of them.
const KEYS: [&str; 12] = [
    "schema",
    "status",
    "session",
    "hang_point",
    "error",
    "unanswered_calls",
    "earlier",
    "changes",
    "warnings",
    "steps",
    "read",
    "run",
];

/// The verdict that a target holds, or `None` if it is no result and so may be a log.
pub fn read(target: &Target) -> Result<Option<Verdict>> {
    match target {
        Target::File(path) if path.is_file() => {
            let read_file = || read_from(BufReader::new(File::open(path)?));
            read_file().with_context(|| path.display().to_string())
        }
        Target::Stream(None) => read_from(io::stdin().lock()).context("standard input"),
        _ => Ok(None),
    }
}

/// Reads a result. Of any other input, nothing is consumed.
fn read_from(mut input: impl BufRead) -> Result<Option<Verdict>> {
    if !begins_like_a_verdict(input.fill_buf()?) {
        return Ok(None);
    }
    let text = text_of(input, LARGEST + 1)?;
    ensure!(
        text.len() as u64 <= LARGEST,
        "it is larger than a result's limit of {} MiB",
        LARGEST >> 20
    );
    parse(&text)
        .map(Some)
        .context("not a result as `hangpoint run --result` writes it")
}

/// Whether the input begins with an object whose first key is one of a verdict's.
fn begins_like_a_verdict(start: &[u8]) -> bool {
    let text = text_of(start, 256).unwrap_or_default();
    let mut pieces = text.split('"');
    let opening = pieces.next().unwrap_or_default();
    opening.trim() == "{" && pieces.next().is_some_and(|key| KEYS.contains(&key))
}

/// Up to `limit` bytes of the input as text, without a byte order mark.
fn text_of(input: impl Read, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    unpacked(input)?.take(limit).read_to_end(&mut bytes)?;
    // A legacy code page changes only the text of commands and messages.
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// The last verdict of a text. A result that went through a pipe has one for each write.
fn parse(text: &str) -> Result<Verdict> {
    let mut last: Option<Value> = None;
    for value in serde_json::Deserializer::from_str(text).into_iter::<Value>() {
        let value = value?;
        if let Some(before) = &last {
            let id = &value["run"]["id"];
            ensure!(
                id.is_string() && *id == before["run"]["id"],
                "it holds more than one run or session. Give one of them"
            );
        }
        last = Some(value);
    }
    let last = last.context("it is empty")?;
    if let Some(schema) = last["schema"].as_u64() {
        ensure!(
            schema == u64::from(SCHEMA),
            "it has schema {schema}, and this hangpoint reads schema {SCHEMA}"
        );
    }
    Ok(serde_json::from_value(last)?)
}
