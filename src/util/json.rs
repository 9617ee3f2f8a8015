//! A lazy view of JSON, which reads a value only as far as it is asked to.
//!
//! It validates nothing. Bytes that are not JSON give `None` or fewer items, and never a panic.

use std::borrow::Cow;

use memchr::memchr;

use super::blocks;

/// The bytes from the first of a value to the end of its line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Json<'a>(&'a [u8]);

impl<'a> Json<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.trim_ascii_start())
    }

    pub fn is_null(self) -> bool {
        matches!(self.0.first(), None | Some(b'n'))
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with(b"{")
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with(b"\"")
    }

    pub fn is_true(self) -> bool {
        self.0.starts_with(b"true")
    }

    /// The value's own bytes.
    pub fn raw(self) -> &'a [u8] {
        &self.0[..self.len()]
    }

    /// The value's bytes with whatever follows them, which unlike [`Self::raw`] costs no scan.
    pub fn onward(self) -> &'a [u8] {
        self.0
    }

    /// A member of an object; null if there is none.
    #[inline(always)]
    pub fn get(self, key: &str) -> Self {
        // Every record is asked for its `type`, which Codex writes first.
        let first = || {
            self.0
                .strip_prefix(b"{\"")?
                .strip_prefix(key.as_bytes())?
                .strip_prefix(b"\":")
        };
        first().map_or_else(|| self.pick([key])[0], Self::new)
    }

    /// Several members in one pass, which ends as soon as all are found.
    #[inline(always)]
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let mut values = [Self::default(); N];
        let mut missing = N;
        for (name, value) in self.members() {
            if let Some(index) = keys.iter().position(|key| key.as_bytes() == name) {
                values[index] = value;
                missing -= 1;
                if missing == 0 {
                    break;
                }
            }
        }
        values
    }

    pub fn members(self) -> impl Iterator<Item = (&'a [u8], Self)> {
        let mut next = Entries::new(self, b'{');
        std::iter::from_fn(move || {
            let key = next.entry().filter(|key| key.is_string())?;
            let name = key.escaped()?;
            let value = Self::new(
                Self::new(key.0.get(name.len() + 2..)?)
                    .0
                    .strip_prefix(b":")?,
            );
            next = Entries::After(value);
            Some((name, value))
        })
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        let mut next = Entries::new(self, b'[');
        std::iter::from_fn(move || {
            let item = next.entry().filter(|item| !item.0.starts_with(b"]"))?;
            next = Entries::After(item);
            Some(item)
        })
    }

    /// A string's content with its escapes left in, which suits names and enum values.
    pub fn escaped(self) -> Option<&'a [u8]> {
        let content = self.0.strip_prefix(b"\"")?;
        Some(&content[..blocks::string_end(content)?])
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        self.escaped().map(unescape)
    }

    pub fn string(self) -> Option<String> {
        self.text().map(Cow::into_owned)
    }

    /// The start of a string, about `limit` bytes of it, however long the rest is.
    pub fn head(self, limit: usize) -> Option<Cow<'a, str>> {
        let content = self.0.strip_prefix(b"\"")?;
        let start = &content[..content.len().min(limit)];
        Some(unescape(
            &start[..blocks::string_end(start).unwrap_or(start.len())],
        ))
    }

    pub fn number<T: std::str::FromStr>(self) -> Option<T> {
        let digits = self
            .0
            .iter()
            .take_while(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E'));
        str::from_utf8(&self.0[..digits.count()]).ok()?.parse().ok()
    }

    fn len(self) -> usize {
        let end = match self.0.first() {
            Some(b'"') => self.escaped().map(|content| content.len() + 2),
            Some(b'{') => blocks::container_len(self.0, b'{', b'}'),
            Some(b'[') => blocks::container_len(self.0, b'[', b']'),
            _ => self
                .0
                .iter()
                .position(|byte| matches!(byte, b',' | b'}' | b']')),
        };
        end.unwrap_or(self.0.len())
    }
}

/// A position among the entries of an object or array. An entry is skipped only when the next is wanted.
#[derive(Clone, Copy)]
enum Entries<'a> {
    First(Option<Json<'a>>),
    After(Json<'a>),
}

impl<'a> Entries<'a> {
    fn new(container: Json<'a>, opener: u8) -> Self {
        Self::First(container.0.strip_prefix(&[opener]).map(Json::new))
    }

    fn entry(self) -> Option<Json<'a>> {
        match self {
            Self::First(first) => first,
            Self::After(value) => Json::new(&value.0[value.len()..])
                .0
                .strip_prefix(b",")
                .map(Json::new),
        }
    }
}

/// Decodes any slice of a JSON string, which a strict parser would refuse: it may be cut inside
/// an escape or a character.
pub fn unescape(mut rest: &[u8]) -> Cow<'_, str> {
    if memchr(b'\\', rest).is_none() {
        return str::from_utf8(rest).map_or_else(|_| String::from_utf8_lossy(rest), Cow::Borrowed);
    }
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(backslash) = memchr(b'\\', rest) {
        bytes.extend_from_slice(&rest[..backslash]);
        rest = &rest[backslash..];
        if take_code_unit(&mut { rest }).is_some() {
            for character in char::decode_utf16(std::iter::from_fn(|| take_code_unit(&mut rest))) {
                let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
                bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
            continue;
        }
        bytes.extend(rest.get(1).map(|letter| match letter {
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'b' => 8,
            b'f' => 12,
            other => *other,
        }));
        rest = rest.get(2..).unwrap_or_default();
    }
    bytes.extend_from_slice(rest);
    Cow::Owned(
        String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()),
    )
}

fn take_code_unit(rest: &mut &[u8]) -> Option<u16> {
    let (digits, after) = rest.strip_prefix(b"\\u")?.split_at_checked(4)?;
    let unit = u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    *rest = after;
    Some(unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_members_past_values_that_look_like_structure() {
        let json = Json::new(br#" { "a" : "}\\" , "b":[{"c":"]\""},2] ,"c" : 7.5 }"#);
        assert_eq!(json.get("c").number(), Some(7.5));
        assert_eq!(
            json.get("b").items().map(Json::raw).collect::<Vec<_>>(),
            [&br#"{"c":"]\""}"#[..], b"2"]
        );
        assert!(json.get("d").is_null());
    }

    #[test]
    fn decodes_escapes_and_survives_a_cut() {
        assert_eq!(
            unescape(br#"a\n\"\u00e9\ud83d\ude00\ud83d!"#),
            "a\n\"é😀\u{fffd}!"
        );
        assert_eq!(Json::new(br#""abc\ndef""#).head(4).unwrap(), "abc");
    }
}
