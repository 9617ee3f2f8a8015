//! Tokens, usage limits, and the errors that end a turn.

use std::time::Duration;

use chrono::{NaiveDate, NaiveTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::util::time::Time;

/// A count of tokens, and what is left of the user's quota.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The size of the latest request with its reply.
    pub tokens: Option<u64>,
    pub context_window: Option<u64>,
    /// `None` where the record says nothing of it.
    pub quota: Option<Quota>,
}

/// How the user's quota stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quota {
    Available,
    /// A usage window is full. Of two, this is the one that resets later.
    WindowFull {
        resets_at: Option<Time>,
    },
    /// Requests are charged to a balance, and that is empty.
    BalanceEmpty,
}

/// An error that the agent has logged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub kind: Option<FailureKind>,
    pub message: Option<String>,
    /// The agent's own name for the error.
    pub code: Option<String>,
    /// When a usage limit resets, as the message says.
    pub reset: Option<Reset>,
}

/// What kind of error ended a turn.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FailureKind {
    /// A usage window is full, and will reset.
    UsageLimit,
    /// A balance is empty or a spending cap is reached.
    EmptyBalance,
    /// One that goes away by itself: an overloaded server, a rate limit or a dropped connection.
    Passing,
    /// The provider does not accept the user's credentials.
    Login,
    /// The provider refuses the request as it is.
    BadRequest,
}

impl FailureKind {
    /// The kind of error that an HTTP status shows.
    pub fn of_status(status: u16) -> Option<Self> {
        Some(match status {
            401 | 403 => Self::Login,
            402 => Self::EmptyBalance,
            408 | 429 | 500..=599 => Self::Passing,
            400..=499 => Self::BadRequest,
            _ => return None,
        })
    }
}

/// A time as an error message gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reset {
    At(Time),
    /// This long after the error.
    After(Duration),
    /// In the time zone of the agent's machine. With no date, it is on the day of the error.
    Local {
        date: Option<NaiveDate>,
        time: NaiveTime,
    },
}
