//! The allow-list: what of a session may be shared.
//!
//! Nothing here searches for secrets. A value gets out only if it is on a list, or has the form of
//! an id or a version, and [`Shared`] can be made in no other way. The exceptions are
//! [`whole_command`] and [`whole_tool`], which the user has to ask for.

mod mask;
mod numbers;
mod programs;
pub mod report;
mod run_ending;
mod shape;
pub mod stand_in;
mod tools;

use std::borrow::Cow;
use std::fmt;

pub use mask::whole_command;
pub use numbers::Numbers;
use schemars::JsonSchema;
use serde::Serialize;
pub use shape::{command_shape, program};
pub use tools::{tool, whole_tool};

use crate::util::sentence::{Fragment, WITHHELD, is_plain_version};
use crate::util::uuid::is_uuid;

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

    /// A text that its caller has found to be allowed.
    fn copy_of(text: &str) -> Self {
        Self(text.to_owned().into())
    }

    /// The text if it passes `is_allowed`, and else the placeholder.
    fn checked(text: &str, is_allowed: impl Fn(&str) -> bool) -> Self {
        if is_allowed(text) {
            Self::copy_of(text)
        } else {
            Self::WITHHELD
        }
    }

    /// The text if it is on the list, and else the placeholder.
    fn listed(text: &str, list: &[&str]) -> Self {
        Self::checked(text, |text| list.contains(&text))
    }
}

impl fmt::Display for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The id of a session or a turn.
pub fn id(text: &str) -> Shared {
    Shared::checked(text, is_uuid)
}

/// An id that OpenAI's API or Codex made up for a call or another item.
pub fn item_id(text: &str) -> Shared {
    const PREFIXES: [&str; 10] = [
        "call_", "fc_", "fco_", "ctc_", "ctco_", "msg_", "amsg_", "rs_", "at_", "exec-",
    ];
    let rest = PREFIXES.iter().find_map(|prefix| text.strip_prefix(prefix));
    if is_uuid(text) || rest.is_some_and(is_made_up) {
        Shared::copy_of(text)
    } else {
        Shared::WITHHELD
    }
}

/// Whether what follows an id's prefix is a counter or a random string in one of OpenAI's forms.
/// Another provider may put a tool's name there.
fn is_made_up(text: &str) -> bool {
    let consists_of = |test: fn(&u8) -> bool| text.as_bytes().iter().all(test);
    match text.len() {
        1..=8 => consists_of(u8::is_ascii_digit),
        24 => consists_of(u8::is_ascii_alphanumeric),
        32..=64 => is_uuid(text) || consists_of(u8::is_ascii_hexdigit),
        _ => false,
    }
}

pub fn version(text: &str) -> Shared {
    Shared::checked(text, is_plain_version)
}

/// One of OpenAI's or Anthropic's model names. A deployment's or a fine-tune's name is its owner's.
pub fn model(text: &str) -> Shared {
    const WORDS: [&str; 21] = [
        "opus", "sonnet", "haiku", "codex", "mini", "nano", "max", "pro", "spark", "latest",
        "preview", "turbo", "chat", "oss", "auto", "review", "astra", "sol", "terra", "luna",
        "high",
    ];
    let is_number = |part: &str| {
        part.len() <= 5
            && part.starts_with(|c: char| c.is_ascii_digit())
            && part
                .chars()
                .all(|c| c.is_ascii_digit() || ".ob".contains(c))
    };
    let mut parts = text.split('-');
    let is_family = matches!(
        parts.next(),
        Some("claude" | "gpt" | "codex" | "o1" | "o3" | "o4")
    ) && text.len() <= 40;
    if !is_family {
        return Shared::WITHHELD;
    }
    let known = parts
        .take_while(|part| is_number(part) || WORDS.contains(part))
        .count()
        + 1;
    match text.match_indices('-').nth(known - 1) {
        Some((end, _)) => Shared(format!("{}-{WITHHELD}", &text[..end]).into()),
        None => Shared::copy_of(text),
    }
}

pub fn originator(text: &str) -> Shared {
    const KNOWN: [&str; 14] = [
        "cli",
        "sdk-cli",
        "sdk-ts",
        "sdk-py",
        "claude-vscode",
        "claude-desktop",
        "codex_exec",
        "codex_cli_rs",
        "codex-tui",
        "codex_vscode",
        "codex_sdk_ts",
        "codex_python_sdk",
        "Codex Desktop",
        "codex_desktop",
    ];
    Shared::listed(text, &KNOWN)
}

pub fn sandbox(text: &str) -> Shared {
    const KNOWN: [&str; 4] = [
        "read-only",
        "workspace-write",
        "danger-full-access",
        "external-sandbox",
    ];
    Shared::listed(text, &KNOWN)
}

pub fn approval_policy(text: &str) -> Shared {
    const KNOWN: [&str; 13] = [
        "default",
        "manual",
        "plan",
        "acceptEdits",
        "auto",
        "dontAsk",
        "bypassPermissions",
        "never",
        "on-request",
        "on-failure",
        "untrusted",
        "granular",
        "reject",
    ];
    Shared::listed(text, &KNOWN)
}

pub fn error_code(text: &str) -> Shared {
    const KNOWN: &str = "context_window_exceeded session_budget_exceeded usage_limit_exceeded \
        api_key_spend_limit_exceeded project_spend_limit_exceeded organization_spend_limit_exceeded \
        rate_limit_exceeded flex_unavailable server_overloaded model_not_found internal_server_error unauthorized \
        bad_request invalid_prompt sandbox_error too_many_denials thread_rollback_failed http_connection_failed \
        response_stream_connection_failed response_stream_disconnected response_too_many_failed_attempts other \
        rate_limit billing_error server_error authentication_failed invalid_request max_turns_reached unknown";
    Shared::checked(text, |text| KNOWN.split(' ').any(|code| code == text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_items_id_gets_out_only_in_one_of_openais_forms() {
        for id in [
            "call_0007",
            "call_Qm3xT9vLp2RkW8aZc5NbY1dH",
            "fc_0a1b2c3d4e5f60718293a4b5c6d7e8f9",
        ] {
            assert_eq!(item_id(id).as_str(), id);
        }
        for id in [
            "call_JaneDoe",
            "call_ada",
            "call_acme_billing_get_0000001",
            "call_",
        ] {
            assert!(item_id(id).is_withheld(), "{id}");
        }
    }

    #[test]
    fn only_known_forms_get_out() {
        assert_eq!(model("gpt-5.1-codex-max").as_str(), "gpt-5.1-codex-max");
        assert_eq!(model("gpt-5-acme-prod").as_str(), "gpt-5-…");
        assert_eq!(version("0.146.0-alpha.3").as_str(), "0.146.0-alpha.3");
        let refused = [
            model("acme/llama"),
            version("1.0.0-acme"),
            originator("acme"),
            item_id("ghp_abc"),
            id("x"),
        ];
        assert!(refused.iter().all(Shared::is_withheld), "{refused:?}");
    }
}
