//! Launching an agent under guard: `run`, and the rehearsals of `check`.

mod accounts;
mod attempt;
mod attempts;
pub mod check;
mod closing;
mod history;
mod input;
mod limits;
mod plan;
mod probe;
mod readback;
mod record;
mod relay;
mod request;
mod resume;
mod retry;
mod run;
mod streams;
mod version;
mod watchdog;

pub use input::Stdin;
pub use limits::{GivenLimits, Limits};
pub use record::discard_result;
pub use request::{Leftovers, Request};
pub use resume::{DeadSession, Wanted};
pub use run::{RunEnd, run};
