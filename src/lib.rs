//! Finds out where and why an OpenAI Codex CLI session hung, and runs Codex under guard.
//!
//! Data flows one way, and [`inspect`] drives it for every command:
//!
//! ```text
//! files ─► rollout ─► session ─► diagnosis ─► output
//! codex (config, version) ───────┤
//! process (live tree) ───────────┘
//! ```
//!
//! The command line and its JSON are the stable interface. This library serves the binary and its tests.

pub mod atomic;
pub mod cli;
pub mod codex;
pub mod diagnosis;
mod inert;
pub mod inspect;
pub mod output;
mod parallel;
pub mod process;
pub mod redact;
pub mod rollout;
pub mod sentence;
pub mod session;
mod shell;
pub mod state;
pub mod supervise;
pub mod time;
mod uuid;
