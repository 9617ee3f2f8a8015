//! Launching Codex under guard: `run`, and the rehearsals of `check`.

mod account;
pub mod check;
mod input;
mod limits;
mod plan;
mod probe;
mod readback;
mod record;
mod resume;
pub mod run;
mod streams;
mod version;
mod view;
mod watchdog;

pub use input::Stdin;
pub use limits::{Given, Limits};
pub use plan::Request;
pub use record::discard_result;
