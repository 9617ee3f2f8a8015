//! What the reader needs to be told about one agent's logs.

use std::fmt::Debug;

use memchr::memmem::Finder;

use crate::model::{Mark, Record};

/// The receiver of decoded records.
pub type Sink<'s> = dyn FnMut(Record<'_>) + 's;

/// The format of one agent's logs.
pub trait Format: Debug + Sync {
    fn log_name(&self) -> LogName;

    /// Whether the first bytes of a file look like one of these logs.
    fn recognises(&self, start: &[u8]) -> bool;

    /// A decoder for one pass over one file.
    fn decoder(&self) -> Box<dyn Decoder>;

    /// Finds the bytes that each record begins with as the agent writes it.
    fn opening(&self) -> &'static Finder<'static>;

    /// Finds bytes that every record with settings holds.
    fn settings_marker(&self) -> &'static Finder<'static>;

    /// Whether `text` begins as the agent begins a record.
    fn begins_a_record(&self, text: &[u8]) -> bool;

    /// Whether a JSON object could as well be a part of a record as a whole one.
    fn may_be_a_fragment(&self, object: &[u8]) -> bool;

    /// Whether a verdict can do without the record that `start` is all that is left of.
    fn is_dispensable(&self, start: &[u8]) -> bool;
}

/// The words for a log in messages, such as "Codex" and "rollout".
#[derive(Clone, Copy, Debug)]
pub struct LogName {
    pub agent: &'static str,
    pub noun: &'static str,
}

/// Turns the JSON objects of one file into records. It may remember what it has seen.
pub trait Decoder: Debug + Send + Sync {
    /// Decodes a line that nobody has validated, provided that it is in the agent's own spelling.
    fn decode_own(&mut self, line: &[u8], place: Mark, sink: &mut Sink<'_>) -> Option<Decoded>;

    /// Decodes a valid JSON object in any spelling.
    fn decode(&mut self, object: &[u8], place: Mark, sink: &mut Sink<'_>) -> Decoded;

    /// What was done to the log, if the objects so far show that it is not as the agent wrote it.
    fn mangling(&self) -> Option<&'static str>;
}

/// What a JSON object turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decoded {
    Record,
    /// A record of this agent's, of a type that hangpoint does not know.
    UnknownRecord,
    /// No record. The text says what the file may be instead.
    Foreign(&'static str),
}
