//! A lazy view of JSON, which reads a value only as far as it is asked to.
//!
//! It validates nothing. Bytes that are not JSON give `None` or fewer items, and never a panic.

use std::borrow::Cow;
use std::iter;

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

    /// Whether it is a string that is not empty.
    pub fn has_text(self) -> bool {
        matches!(self.0, [b'"', next, ..] if *next != b'"')
    }

    /// Whether an object has this member, even if that is null.
    #[inline]
    pub fn has(self, key: &str) -> bool {
        self.members().any(|(name, _)| name == key.as_bytes())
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
        self.pick([key])[0]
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

    /// The names and values of an object. A value is skipped only when the next is wanted.
    #[inline(always)]
    pub fn members(self) -> impl Iterator<Item = (&'a [u8], Self)> {
        let mut entries = Entries::new(self, b'{');
        iter::from_fn(
            #[inline(always)]
            move || {
                let key = entries.next()?;
                let name = key.escaped()?;
                let value = Self::new(&key.0[name.len() + 2..]).after(b':')?;
                entries = Entries::After(value);
                Some((name, value))
            },
        )
    }

    /// The items of an array. An item is skipped only when the next is wanted.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let mut entries = Entries::new(self, b'[');
        iter::from_fn(move || {
            let item = entries.next().filter(|item| !item.0.starts_with(b"]"))?;
            entries = Entries::After(item);
            Some(item)
        })
    }

    /// What follows `mark`, if that comes first.
    #[inline]
    fn after(self, mark: u8) -> Option<Self> {
        self.0.strip_prefix(&[mark]).map(Self::new)
    }

    /// A string's content with its escapes left in, which suits names and enum values.
    #[inline(always)]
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

    #[inline]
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
        Self::First(container.after(opener))
    }

    #[inline(always)]
    fn next(self) -> Option<Json<'a>> {
        match self {
            Self::First(first) => first,
            Self::After(value) => Json::new(&value.0[value.len()..]).after(b','),
        }
    }
}

/// Decodes any slice of a JSON string, which a strict parser would refuse: it may be cut inside
/// an escape or a character.
pub fn unescape(escaped: &[u8]) -> Cow<'_, str> {
    let whole = match simdutf8::basic::from_utf8(escaped) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => String::from_utf8_lossy(escaped),
    };
    let Some(mut backslash) = memchr(b'\\', whole.as_bytes()) else {
        return whole;
    };
    let mut text = String::with_capacity(whole.len());
    let mut rest = &*whole;
    loop {
        text.push_str(&rest[..backslash]);
        rest = &rest[backslash..];
        take_escape(&mut rest, &mut text);
        match memchr(b'\\', rest.as_bytes()) {
            Some(next) => backslash = next,
            None => return Cow::Owned(text + rest),
        }
    }
}

/// Decodes the escape that `rest` begins with, or a whole run of escaped UTF-16.
fn take_escape(rest: &mut &str, text: &mut String) {
    if let Some(first) = take_code_unit(rest) {
        let units = iter::once(first).chain(iter::from_fn(|| take_code_unit(rest)));
        for character in char::decode_utf16(units) {
            text.push(character.unwrap_or(char::REPLACEMENT_CHARACTER));
        }
        return;
    }
    let mut characters = rest[1..].chars();
    match characters.next() {
        Some('n') => text.push('\n'),
        Some('r') => text.push('\r'),
        Some('t') => text.push('\t'),
        Some('b') => text.push('\u{8}'),
        Some('f') => text.push('\u{c}'),
        Some(other) => text.push(other),
        None => {}
    }
    *rest = characters.as_str();
}

fn take_code_unit(rest: &mut &str) -> Option<u16> {
    let (digits, after) = rest.strip_prefix("\\u")?.split_at_checked(4)?;
    let unit = u16::from_str_radix(digits, 16).ok()?;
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
