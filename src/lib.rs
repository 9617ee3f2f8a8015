//! Finds out where and why a coding agent's session hung, and runs the agent under guard.
//!
//! The modules form layers, which `docs/architecture.md` describes and a test holds. The command
//! line and its JSON are the stable interface. This library serves the binary and its tests.

pub mod agents;
pub mod cli;
pub mod contract;
pub mod diagnosis;
pub mod inspect;
pub mod jsonl;
pub mod model;
pub mod os;
pub mod output;
pub mod privacy;
pub mod session;
pub mod state;
pub mod supervise;
pub mod util;
