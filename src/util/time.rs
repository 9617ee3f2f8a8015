//! Instants and durations, as the logs give them and as people read them.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Sub};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Local, SecondsFormat, Utc};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An instant, to the millisecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// Parses RFC 3339.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let time = DateTime::parse_from_rfc3339(str::from_utf8(text).ok()?).ok()?;
        Some(Self(time.timestamp_millis()))
    }

    pub fn from_unix_seconds(seconds: u64) -> Self {
        Self(0) + Duration::from_secs(seconds)
    }

    pub fn unix_millis(self) -> i64 {
        self.0
    }

    /// The time that has passed since `earlier`; zero if the clock jumped back.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    /// In this machine's time zone, by a `strftime` pattern.
    pub fn local(self, pattern: &str) -> String {
        // Windows itself pays no heed to `TZ`.
        static IS_UTC: LazyLock<bool> =
            LazyLock::new(|| std::env::var_os("TZ").is_some_and(|zone| zone == "UTC"));
        if *IS_UTC {
            self.utc().format(pattern)
        } else {
            self.utc().with_timezone(&Local).format(pattern)
        }
        .to_string()
    }

    pub fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }
}

/// When a file was last written.
pub fn modified(path: &std::path::Path) -> Option<Time> {
    Some(path.metadata().ok()?.modified().ok()?.into())
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self(0)
            + time
                .duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
    }
}

fn millis(span: Duration) -> i64 {
    span.as_millis().try_into().unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(millis(span)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.utc().to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(String::deserialize(deserializer)?.as_bytes())
            .ok_or_else(|| de::Error::custom("not an RFC 3339 time"))
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

/// The time between two instants, where both are known.
pub fn between(from: Option<Time>, to: Option<Time>) -> Option<Duration> {
    Some(to?.since(from?))
}

/// A duration from a count of seconds that a log or a configuration gives, unless it is absurd.
pub fn seconds(count: f64) -> Option<Duration> {
    const CENTURY: f64 = 3.2e9;
    (0.0..CENTURY)
        .contains(&count)
        .then(|| Duration::from_secs_f64(count))
}

/// A duration in its two largest units: `0.4s`, `42s`, `45m 3s`, `2h`.
pub fn brief(span: Duration) -> String {
    let two_units = |large: u64, unit: char, small: u64, subunit: char| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit} {small}{subunit}"),
    };
    match span.as_secs() {
        whole @ 1..10 if span.subsec_millis() == 0 => format!("{whole}s"),
        0..10 => format!("{:.1}s", span.as_secs_f64()),
        whole @ 10..60 => format!("{whole}s"),
        whole @ 60..3600 => two_units(whole / 60, 'm', whole % 60, 's'),
        whole @ 3600..86400 => two_units(whole / 3600, 'h', whole / 60 % 60, 'm'),
        whole => two_units(whole / 86400, 'd', whole / 3600 % 24, 'h'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_instant_is_the_same_time() {
        let time = Time::parse(b"2027-01-02T09:35:43.005Z").unwrap();
        assert_eq!(time.to_string(), "2027-01-02T09:35:43.005Z");
        assert_eq!(Time::parse(b"2027-01-02T10:35:43.005123+01:00"), Some(time));
        assert_eq!(Time::parse(b"2027-13-02T09:35:43.005Z"), None);
    }

    #[test]
    fn durations_keep_two_units() {
        let shown = [400, 3000, 42_000, 2_703_000, 7_200_000, 90_000_000]
            .map(|ms| brief(Duration::from_millis(ms)));
        assert_eq!(shown, ["0.4s", "3s", "42s", "45m 3s", "2h", "1d 1h"]);
    }
}
