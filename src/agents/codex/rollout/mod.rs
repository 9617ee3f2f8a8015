//! Codex's logs, which it calls rollouts. This is the only code that knows their JSON and its eras.

mod call;
mod cell;
mod envelope;
mod error;
mod output;
mod records;
mod settings;
pub mod skeleton;
mod usage;

use envelope::{Envelope, Form};
pub use error::failure_of_message;
use records::Meaning;
pub use settings::{approval_policy_named, sandbox_name, sandbox_named};

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::Codex;
use crate::jsonl::{Decoded, Decoder, Format, LogName, Sink};
use crate::model::{Body, Detail, Mark, Record};

impl Format for Codex {
    fn log_name(&self) -> LogName {
        LogName {
            agent: "Codex",
            noun: "rollout",
        }
    }

    fn recognises(&self, start: &[u8]) -> bool {
        memchr::memmem::find(start, br#""payload""#).is_some()
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<RolloutDecoder>::default()
    }

    fn opening(&self) -> &'static Finder<'static> {
        static OPENING: LazyLock<Finder<'static>> =
            LazyLock::new(|| Finder::new(envelope::OPENING));
        &OPENING
    }

    fn settings_marker(&self) -> &'static Finder<'static> {
        static MARKER: LazyLock<Finder<'static>> =
            LazyLock::new(|| Finder::new(r#""turn_context""#));
        &MARKER
    }

    fn begins_a_record(&self, text: &[u8]) -> bool {
        Envelope::of_own_spelling(text).is_some()
    }

    fn may_be_a_fragment(&self, object: &[u8]) -> bool {
        Envelope::of_object(object).form == Form::Bare
    }

    fn is_dispensable(&self, start: &[u8]) -> bool {
        Envelope::of_own_spelling(start).is_some_and(|envelope| {
            envelope.kind == b"token_usage_record"
                || matches!(envelope.payload_type(), b"token_count" | b"reasoning")
                || (envelope.kind == b"event_msg" && envelope.payload_type() == b"agent_message")
        })
    }
}

/// The decoder for one pass over one rollout.
#[derive(Debug, Default)]
struct RolloutDecoder {
    has_envelopes: bool,
    /// Whether a line holds an event with no envelope, which no version wrote.
    has_bare_events: bool,
    is_in_a_turn: bool,
    /// Whether a turn began while another was open. Until then, no record's turn is in doubt, and
    /// its id, which stands at the end of a long line, need not be looked for.
    has_overlapping_turns: bool,
}

impl Decoder for RolloutDecoder {
    fn decode_own(&mut self, line: &[u8], place: Mark, sink: &mut Sink<'_>) -> Option<Decoded> {
        Some(self.emit(&Envelope::of_own_spelling(line)?, line, place, sink))
    }

    fn decode(&mut self, object: &[u8], place: Mark, sink: &mut Sink<'_>) -> Decoded {
        self.emit(&Envelope::of_object(object), object, place, sink)
    }

    fn mangling(&self) -> Option<&'static str> {
        (self.has_bare_events && !self.has_envelopes)
            .then_some("its records have lost their envelopes, as through `jq .payload`")
    }
}

impl RolloutDecoder {
    fn emit(
        &mut self,
        envelope: &Envelope<'_>,
        json: &[u8],
        place: Mark,
        sink: &mut Sink<'_>,
    ) -> Decoded {
        let (meaning, decoded) = match records::meaning(envelope) {
            Some(meaning) => (meaning, Decoded::Record),
            None if envelope.form != Form::Bare && self.has_envelopes => {
                (Meaning::SILENT, Decoded::UnknownRecord)
            }
            None => {
                let is_event = matches!(
                    envelope.kind,
                    b"task_started" | b"token_count" | b"user_message"
                );
                self.has_bare_events |= envelope.form == Form::Bare && is_event;
                return Decoded::Foreign(describe_foreign(envelope));
            }
        };
        self.has_envelopes |= envelope.form != Form::Bare;
        match meaning.body {
            Body::TurnStarted { .. } => {
                self.has_overlapping_turns |= self.is_in_a_turn;
                self.is_in_a_turn = true;
            }
            Body::TurnCompleted { .. } | Body::TurnAborted { .. } => self.is_in_a_turn = false,
            _ => {}
        }
        let (detail, ordinal) = match envelope.form {
            Form::Bare => (Detail::Items, None),
            Form::Enveloped if meaning.shows_turn_markers => (Detail::Turns, None),
            Form::Enveloped => (Detail::Times, None),
            Form::Paginated(ordinal) => (Detail::ToolEnds, Some(ordinal)),
        };
        let turn_id = if self.has_overlapping_turns {
            records::turn_id(envelope.payload)
        } else {
            None
        };
        sink(Record {
            mark: Mark {
                at: envelope.at,
                ..place
            },
            body: meaning.body,
            detail,
            ordinal,
            turn_id,
            json,
        });
        decoded
    }
}

/// What a file is, going by a JSON object of no known type.
fn describe_foreign(envelope: &Envelope<'_>) -> &'static str {
    let has = |key| !envelope.payload.get(key).is_null();
    let is_event = [&b"thread."[..], b"turn.", b"item."]
        .iter()
        .any(|prefix| envelope.kind.starts_with(prefix));
    if is_event || has("msg") {
        "it is the output of `codex exec --json`. Name its thread_id instead, or the file under CODEX_HOME/sessions"
    } else if has("session_id") && has("ts") {
        "it is Codex's history.jsonl, which holds only prompts. Rollouts are under CODEX_HOME/sessions"
    } else {
        "it is JSON Lines, but holds no record of a type that Codex is known to write"
    }
}
