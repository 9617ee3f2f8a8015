//! Small helpers that know nothing of agents or their logs.

pub mod atomic;
pub mod blocks;
pub mod condense;
pub mod digest;
pub mod inert;
pub mod json;
pub mod path;
pub mod sentence;
pub mod shell;
pub mod time;
pub mod uuid;
