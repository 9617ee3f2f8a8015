//! Claude Code's logs, which it calls transcripts. This is the only code that knows their JSON.

mod call;
mod decoder;
mod error;
mod line;
mod output;
pub mod skeleton;

use std::sync::LazyLock;

pub use error::failure_of;
use memchr::memmem::{self, Finder};

use super::Claude;
use crate::jsonl::{Decoder, Format, LogName};
use crate::model::{ApprovalPolicy, Named};
use crate::util::json::Json;

/// How each record of the conversation begins. The others are bookkeeping, and begin with their type.
const OPENING: &[u8] = br#"{"parentUuid":"#;

impl Format for Claude {
    fn log_name(&self) -> LogName {
        LogName {
            agent: "Claude Code",
            noun: "transcript",
        }
    }

    fn recognises(&self, start: &[u8]) -> bool {
        const KEYS: [&str; 5] = [
            "parentUuid",
            "sessionId",
            "leafUuid",
            "isSidechain",
            "file-history-snapshot",
        ];
        KEYS.iter()
            .any(|key| memmem::find(start, format!("\"{key}\"").as_bytes()).is_some())
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decoder::TranscriptDecoder>::default()
    }

    fn opening(&self) -> &'static Finder<'static> {
        static FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(OPENING));
        &FINDER
    }

    fn settings_marker(&self) -> &'static Finder<'static> {
        static FINDER: LazyLock<Finder<'static>> =
            LazyLock::new(|| Finder::new(r#""permissionMode""#));
        &FINDER
    }

    fn begins_a_record(&self, text: &[u8]) -> bool {
        text.starts_with(OPENING)
    }

    fn may_be_a_fragment(&self, object: &[u8]) -> bool {
        !Json::new(object).has("sessionId")
    }

    fn is_dispensable(&self, start: &[u8]) -> bool {
        start.starts_with(br#"{"type":""#)
    }
}

/// A permission mode as an approval policy.
pub fn mode_named(name: &str) -> Named<ApprovalPolicy> {
    let meaning = match name {
        "bypassPermissions" | "dontAsk" => ApprovalPolicy::Never,
        "default" | "manual" => ApprovalPolicy::ForChanges,
        _ => ApprovalPolicy::ForCommands,
    };
    Named {
        meaning,
        name: name.to_owned(),
    }
}
