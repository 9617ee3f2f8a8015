//! Finding a line's time, type and payload: at a glance where Codex wrote it, else with a parser.

use serde::de::IgnoredAny;

use super::Form;
use super::json::Json;
use crate::util::time::Time;

/// How every record with an envelope begins as Codex writes it.
pub const OPENING: &[u8] = br#"{"timestamp":""#;

#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    pub at: Option<Time>,
    pub form: Form,
    pub kind: &'a [u8],
    pub payload: Json<'a>,
}

impl<'a> Envelope<'a> {
    /// Reads only the first bytes of a line in Codex's own key order and spacing.
    pub fn glance(line: &'a [u8]) -> Option<Self> {
        let (time, rest) = line.strip_prefix(OPENING)?.split_at_checked(24)?;
        let (form, rest) = match rest.strip_prefix(br#"","ordinal":"#) {
            Some(rest) => {
                let (digits, rest) =
                    rest.split_at(rest.iter().position(|byte| !byte.is_ascii_digit())?);
                (Form::Paginated(Json::new(digits).number()?), rest)
            }
            None => (Form::Envelope, rest.strip_prefix(b"\"")?),
        };
        let rest = rest.strip_prefix(br#","type":""#)?;
        let (kind, rest) = rest.split_at(rest.iter().position(|byte| *byte == b'"')?);
        let payload = Json::new(rest.strip_prefix(br#"","payload":"#)?);
        Some(Self {
            at: Some(Time::parse(time)?),
            form,
            kind,
            payload,
        })
    }

    /// Reads a record that other text follows, such as a comma or a shell's prompt, and returns that too.
    pub fn parse_start(text: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (record, rest) = text.split_at(
            text.starts_with(b"{")
                .then(|| Json::new(text).raw().len())?,
        );
        // A part of a record can read as a bare one.
        let is_own = |envelope: &Self| {
            envelope.form != Form::Bare || !rest.iter().any(|byte| b"\"}".contains(byte))
        };
        Some((Self::parse(record).filter(is_own)?, rest.trim_ascii_start()))
    }

    /// Reads a line in any order and spacing, if all of it is a JSON object.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let json = Json::new(line);
        if !json.is_object() || serde_json::from_slice::<IgnoredAny>(line).is_err() {
            return None;
        }
        let [time, ordinal, kind, payload] = json.pick(["timestamp", "ordinal", "type", "payload"]);
        let (at, kind) = (
            time.escaped().and_then(Time::parse),
            kind.escaped().unwrap_or_default(),
        );
        Some(match payload.is_null() {
            true => Self {
                at,
                form: Form::Bare,
                kind,
                payload: json,
            },
            false => Self {
                at,
                form: ordinal.number().map_or(Form::Envelope, Form::Paginated),
                kind,
                payload,
            },
        })
    }
}
