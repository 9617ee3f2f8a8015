//! Finding a line's time, type and payload.

use crate::util::json::Json;
use crate::util::time::Time;

/// How every record with an envelope begins as Codex writes it.
pub const OPENING: &[u8] = br#"{"timestamp":""#;

/// The outer members of a line.
#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    pub at: Option<Time>,
    pub form: Form,
    /// The line's `type`.
    pub kind: &'a [u8],
    pub payload: Json<'a>,
}

/// How a line wraps its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The item alone, as in mid 2025.
    Bare,
    /// `{timestamp, type, payload}`.
    Enveloped,
    /// An envelope with an ordinal, from about 0.148.
    Paginated(u64),
}

impl<'a> Envelope<'a> {
    /// Reads the first bytes of a line, if they are in Codex's own key order and spacing.
    pub fn of_own_spelling(line: &'a [u8]) -> Option<Self> {
        let (time, rest) = line.strip_prefix(OPENING)?.split_at_checked(24)?;
        let (form, rest) = match rest.strip_prefix(br#"","ordinal":"#) {
            Some(rest) => {
                let (digits, rest) =
                    rest.split_at(rest.iter().position(|byte| !byte.is_ascii_digit())?);
                (Form::Paginated(Json::new(digits).number()?), rest)
            }
            None => (Form::Enveloped, rest.strip_prefix(b"\"")?),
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

    /// Reads a JSON object in any order and spacing.
    pub fn of_object(object: &'a [u8]) -> Self {
        let json = Json::new(object);
        let [time, ordinal, kind, payload] = json.pick(["timestamp", "ordinal", "type", "payload"]);
        let at = time.escaped().and_then(Time::parse);
        let kind = kind.escaped().unwrap_or_default();
        if payload.is_null() {
            return Self {
                at,
                form: Form::Bare,
                kind,
                payload: json,
            };
        }
        Self {
            at,
            form: ordinal.number().map_or(Form::Enveloped, Form::Paginated),
            kind,
            payload,
        }
    }

    /// The payload's `type`, or nothing.
    pub fn payload_type(&self) -> &'a [u8] {
        type_of(self.payload)
    }
}

/// An object's `type`, or nothing.
pub fn type_of(object: Json<'_>) -> &[u8] {
    object.get("type").escaped().unwrap_or_default()
}

/// The name of an enum's variant, which serde writes as a string or as an object's only key.
pub fn variant(value: Json<'_>) -> Option<String> {
    value
        .string()
        .or_else(|| Some(String::from_utf8_lossy(value.members().next()?.0).into_owned()))
}
