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
pub mod contract;
pub mod diagnosis;
pub mod inspect;
pub mod jsonl;
pub mod model;
pub mod old_diagnosis;
pub mod old_session;
pub mod os;
pub mod output;
pub mod privacy;
pub mod rollout;
pub mod session;
pub mod state;
pub mod supervise;
pub mod util;
