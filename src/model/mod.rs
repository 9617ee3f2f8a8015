//! What any agent's log and configuration mean: records, calls, outcomes, policies, hooks and
//! servers.
//!
//! Nothing here does I/O or knows how an agent spells these things.

mod call;
mod config;
mod console;
mod header;
mod output;
mod pause;
mod platform;
mod presence;
mod record;
mod requests;
mod role;
mod settings;
mod usage;

pub use call::{Action, Call, Cell, Handle, Invocation, Order, Reach};
pub use config::{Config, Hook, HookEvent, Server, Trust};
pub use console::{Console, EndedHook};
pub use header::{Client, Header, Source};
pub use output::{Finished, Outcome, Output, Printed, Work};
pub use pause::{Pause, PauseKind};
pub use platform::Platform;
pub use presence::{Busy, Presence};
pub use record::{AbortReason, Body, Detail, Mark, Phase, Record, Review, UserItem, Wording};
pub use requests::{Purpose, Requests};
pub use role::Role;
pub use settings::{ApprovalPolicy, Approver, Bounds, Named, Sandbox, Settings};
pub use usage::{Failure, FailureKind, Quota, Reset, Usage};
