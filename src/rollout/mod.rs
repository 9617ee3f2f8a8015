//! Codex's session logs: finding them, mapping them, and turning a line into a typed [`Record`].
//!
//! This is the only code that knows Codex's JSON and its eras. It never judges.

use crate::util::blocks;
mod call;
mod cell;
mod decode;
pub use crate::util::digest;
mod envelope;
mod file;
pub mod find;
use crate::util::json;
mod line;
mod output;
mod platform;
mod printed;
mod reader;
mod record;
mod refusal;
pub mod skeleton;
mod unpack;

pub use call::{Action, Call, Handle, Invocation, Plan};
pub use file::{Rollout, stream};
pub use output::{Outcome, Output};
pub use platform::Platform;
pub use printed::Printed;
pub use reader::{Damage, Reader};
pub use record::{
    AbortReason, Body, Context, ExhaustedLimit, Failure, Finished, Form, Header, Mark, Phase,
    Record, Source, Usage, UserItem, Work, is_confining,
};
pub use refusal::{Mangled, NotARollout};
