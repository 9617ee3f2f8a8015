//! The allow-list: what of a session may be shared.
//!
//! Nothing here searches for secrets. A value gets out only if it has the form of an enum, an id, a
//! version or a tool's name, and [`Shared`] can be made in no other way. The one exception is
//! [`whole_command`], which the user has to ask for.

mod mask;
mod numbers;
pub mod report;
mod shape;
pub mod stand_in;

use std::borrow::Cow;
use std::fmt;

pub use mask::whole_command;
pub use numbers::Numbers;
use schemars::JsonSchema;
use serde::Serialize;
pub use shape::{command_shape, program};

use crate::util::sentence::{Fragment, WITHHELD, is_plain_version};
use crate::util::uuid::is_uuid;

/// Parts of the names of flags and variables whose values are secrets.
const SENSITIVE: &str = "pass|pwd|secret|token|key|auth|cred|cookie|session|signature";

/// Text that may go into a bug report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Shared(Cow<'static, str>);

impl Shared {
    pub const WITHHELD: Self = Self(Cow::Borrowed(WITHHELD));

    /// One of hangpoint's own sentences or words, with whatever is private in it left out.
    pub fn of(fragment: &impl Fragment) -> Self {
        Self(fragment.shareable().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_withheld(&self) -> bool {
        *self == Self::WITHHELD
    }

    fn only_if(is_allowed: bool, text: &str) -> Self {
        if is_allowed {
            Self(text.to_owned().into())
        } else {
            Self::WITHHELD
        }
    }
}

impl fmt::Display for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The id of a session or a turn.
pub fn id(text: &str) -> Shared {
    Shared::only_if(is_uuid(text), text)
}

/// An id that OpenAI's API or Codex made up for a call or another item.
pub fn item_id(text: &str) -> Shared {
    const PREFIXES: [&str; 10] = [
        "call_", "fc_", "fco_", "ctc_", "ctco_", "msg_", "amsg_", "rs_", "at_", "exec-",
    ];
    let is_random =
        |rest: &str| rest.len() <= 64 && rest.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let rest = PREFIXES.iter().find_map(|prefix| text.strip_prefix(prefix));
    Shared::only_if(
        rest.is_some_and(is_random) || is_uuid(rest.unwrap_or(text)),
        text,
    )
}

pub fn version(text: &str) -> Shared {
    Shared::only_if(is_plain_version(text), text)
}

/// One of OpenAI's model names. A deployment's or a fine-tune's name is its owner's.
pub fn model(text: &str) -> Shared {
    const WORDS: [&str; 18] = [
        "codex", "mini", "nano", "max", "pro", "spark", "latest", "preview", "turbo", "chat",
        "oss", "auto", "review", "astra", "sol", "terra", "luna", "high",
    ];
    let is_number = |part: &str| {
        part.len() <= 5
            && part.starts_with(|c: char| c.is_ascii_digit())
            && part
                .chars()
                .all(|c| c.is_ascii_digit() || ".ob".contains(c))
    };
    let mut parts = text.split('-');
    let is_family =
        matches!(parts.next(), Some("gpt" | "codex" | "o1" | "o3" | "o4")) && text.len() <= 40;
    if !is_family {
        return Shared::WITHHELD;
    }
    let known = parts
        .take_while(|part| is_number(part) || WORDS.contains(part))
        .count()
        + 1;
    match text.match_indices('-').nth(known - 1) {
        Some((end, _)) => Shared(format!("{}-{WITHHELD}", &text[..end]).into()),
        None => Shared::only_if(true, text),
    }
}

pub fn originator(text: &str) -> Shared {
    const KNOWN: [&str; 8] = [
        "codex_exec",
        "codex_cli_rs",
        "codex-tui",
        "codex_vscode",
        "codex_sdk_ts",
        "codex_python_sdk",
        "Codex Desktop",
        "codex_desktop",
    ];
    Shared::only_if(KNOWN.contains(&text), text)
}

pub fn sandbox(text: &str) -> Shared {
    Shared::only_if(
        [
            "read-only",
            "workspace-write",
            "danger-full-access",
            "external-sandbox",
        ]
        .contains(&text),
        text,
    )
}

pub fn approval_policy(text: &str) -> Shared {
    Shared::only_if(
        [
            "never",
            "on-request",
            "on-failure",
            "untrusted",
            "granular",
            "reject",
        ]
        .contains(&text),
        text,
    )
}

pub fn error_code(text: &str) -> Shared {
    const KNOWN: &str = "context_window_exceeded session_budget_exceeded usage_limit_exceeded \
        api_key_spend_limit_exceeded project_spend_limit_exceeded organization_spend_limit_exceeded \
        rate_limit_exceeded flex_unavailable server_overloaded model_not_found internal_server_error unauthorized \
        bad_request invalid_prompt sandbox_error too_many_denials thread_rollback_failed http_connection_failed \
        response_stream_connection_failed response_stream_disconnected response_too_many_failed_attempts other";
    Shared::only_if(KNOWN.split(' ').any(|code| code == text), text)
}

/// A tool's name. What stands before it may name an MCP server, which is the user's choice and is left out.
pub fn tool(text: &str) -> Shared {
    let prefix = if text.starts_with("mcp__") {
        "mcp__"
    } else {
        ""
    };
    match text[prefix.len()..].rsplit_once("__") {
        Some((_, name)) => Shared(format!("{prefix}server__{}", tool(name)).into()),
        None if prefix.is_empty() => Shared::only_if(is_name(text, 64), text),
        None => Shared("mcp__server".into()),
    }
}

/// Whether this reads as a name that a person chose, and not as a key, an address or free text.
fn is_name(text: &str, longest: usize) -> bool {
    let is_word = |word: &str| {
        word.len() <= 12 || word.len() <= 24 && word.bytes().all(|byte| byte.is_ascii_alphabetic())
    };
    (1..=longest).contains(&text.len())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-.+".contains(&byte))
        && text.split(['_', '-', '.', '+']).all(is_word)
        && !text.starts_with('-')
        && !is_uuid(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_forms_get_out() {
        assert_eq!(model("gpt-5.1-codex-max").as_str(), "gpt-5.1-codex-max");
        assert_eq!(model("gpt-5-acme-prod").as_str(), "gpt-5-…");
        assert_eq!(
            tool("mcp__acme_billing__lookup").as_str(),
            "mcp__server__lookup"
        );
        assert_eq!(tool("acme__lookup").as_str(), "server__lookup");
        assert_eq!(version("0.146.0-alpha.3").as_str(), "0.146.0-alpha.3");
        let refused = [
            model("acme/llama"),
            version("1.0.0-acme"),
            originator("acme"),
            tool("a b"),
            item_id("ghp_abc"),
            id("x"),
        ];
        assert!(refused.iter().all(Shared::is_withheld), "{refused:?}");
    }
}
