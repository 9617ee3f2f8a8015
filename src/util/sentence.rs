//! hangpoint's own sentences, which know what in them is the user's.
//!
//! [`say!`](crate::say) accepts numbers, times and string literals. Any other text compiles only
//! inside [`Private`], and is then absent from the sentence's shareable form.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::util::time::{self, Time};

/// What stands in for text that is left out.
pub const WITHHELD: &str = "…";

/// A sentence in two forms: whole for its owner, and shareable for a bug report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sentence {
    whole: String,
    shareable: String,
}

impl Sentence {
    /// For [`say!`](crate::say), and for sentences that were stored in both forms.
    pub fn from_forms(whole: String, shareable: String) -> Self {
        Self { whole, shareable }
    }

    pub fn as_str(&self) -> &str {
        &self.whole
    }
}

/// Builds a [`Sentence`] from a format string and [`Fragment`]s.
#[macro_export]
macro_rules! say {
    // `concat!` switches off `{name}` captures, which would bypass `Fragment`.
    ($format:literal $(, $part:expr)* $(,)?) => {
        $crate::util::sentence::Sentence::from_forms(
            format!(concat!($format) $(, $crate::util::sentence::Fragment::whole(&$part))*),
            format!(concat!($format) $(, $crate::util::sentence::Fragment::shareable(&$part))*),
        )
    };
}

/// A value that may be part of a [`Sentence`].
pub trait Fragment {
    fn whole(&self) -> String;

    fn shareable(&self) -> String {
        self.whole()
    }
}

/// Text from a log, a configuration or a process, which never reaches a report.
pub struct Private<T>(pub T);

impl<T: fmt::Display> Fragment for Private<T> {
    fn whole(&self) -> String {
        self.0.to_string()
    }

    fn shareable(&self) -> String {
        WITHHELD.to_owned()
    }
}

/// The id of a session, which is shareable if it is one.
pub struct Id<'a>(pub &'a str);

impl Fragment for Id<'_> {
    fn whole(&self) -> String {
        self.0.to_owned()
    }

    fn shareable(&self) -> String {
        if crate::util::uuid::is_uuid(self.0) {
            self.0
        } else {
            WITHHELD
        }
        .to_owned()
    }
}

/// Whether a text is a version that holds no word of anybody's choosing.
pub fn is_plain_version(text: &str) -> bool {
    let is_known = |part: &str| {
        matches!(part, "" | "alpha" | "beta" | "rc")
            || (part.len() <= 10 && part.parse::<u64>().is_ok())
    };
    let Ok(version) = semver::Version::parse(text) else {
        return false;
    };
    text.len() <= 40 && version.build.is_empty() && version.pre.split('.').all(is_known)
}

impl Fragment for semver::Version {
    fn whole(&self) -> String {
        self.to_string()
    }

    fn shareable(&self) -> String {
        let text = self.to_string();
        if is_plain_version(&text) {
            text
        } else {
            WITHHELD.to_owned()
        }
    }
}

impl Fragment for Sentence {
    fn whole(&self) -> String {
        self.whole.clone()
    }

    fn shareable(&self) -> String {
        self.shareable.clone()
    }
}

impl Fragment for Duration {
    fn whole(&self) -> String {
        time::brief(*self)
    }
}

/// A number with its noun: `1 poll`, `3 polls`.
pub struct Count(pub u64, pub &'static str);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = match self {
            Self(1, _) => "",
            Self(_, noun) if noun.ends_with('s') => "es",
            _ => "s",
        };
        write!(f, "{} {}{plural}", self.0, self.1)
    }
}

macro_rules! shareable_as_displayed {
    ($($kind:ty),*) => {
        $(impl Fragment for $kind {
            fn whole(&self) -> String {
                self.to_string()
            }
        })*
    };
}

shareable_as_displayed!(&'static str, i32, u32, u64, usize, Count, Time);

impl fmt::Display for Sentence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.whole)
    }
}

impl Serialize for Sentence {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.whole)
    }
}

/// JSON has only the whole form, so nothing of a sentence that was read back is shareable.
impl<'de> Deserialize<'de> for Sentence {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::from_forms(
            String::deserialize(deserializer)?,
            WITHHELD.to_owned(),
        ))
    }
}

impl JsonSchema for Sentence {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

/// The start of `text` as one line of at most `limit` characters.
pub fn excerpt(text: &str, limit: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut characters = words.flat_map(str::chars);
    let mut line: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_text_stays_out_of_the_shareable_form_at_any_depth() {
        let inner = say!("the hook {}", Private("deploy.sh"));
        let outer = say!(
            "After {}, {} ran {}.",
            Duration::from_secs(90),
            inner,
            Count(2, "time")
        );
        assert_eq!(
            outer.whole(),
            "After 1m 30s, the hook deploy.sh ran 2 times."
        );
        assert_eq!(outer.shareable(), "After 1m 30s, the hook … ran 2 times.");
    }
}
