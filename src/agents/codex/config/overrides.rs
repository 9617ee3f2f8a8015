//! What a command line of Codex's changes in its configuration.

use serde_json::{Value, json};

use super::layers::merge;
use crate::agents::options::split_option;

/// The layer that `-c` and its kin make, and the options that choose among the other layers.
#[derive(Debug, Default)]
pub struct Overrides {
    pub(super) table: Value,
    pub(super) profile: Option<String>,
    pub(super) ignores_user_config: bool,
    pub(super) trusts_every_hook: bool,
}

impl Overrides {
    pub fn of(arguments: &[String]) -> Self {
        let mut overrides = Self::default();
        let mut words = arguments
            .iter()
            .map(String::as_str)
            .take_while(|word| *word != "--");
        while let Some(word) = words.next() {
            let (name, attached) = split_option(word);
            let mut value = || attached.or_else(|| words.next()).unwrap_or_default();
            match name {
                "-c" | "--config" => overrides.set(value()),
                "--enable" => overrides.set(&format!("features.{}=true", value())),
                "--disable" => overrides.set(&format!("features.{}=false", value())),
                "-p" | "--profile" => overrides.profile = Some(value().to_owned()),
                "--ignore-user-config" => overrides.ignores_user_config = true,
                "--dangerously-bypass-hook-trust" => overrides.trusts_every_hook = true,
                _ => {}
            }
        }
        overrides
    }

    /// Takes in `dotted.key=value`. A value that is not TOML is a string.
    fn set(&mut self, setting: &str) {
        let Some((key, text)) = setting.split_once('=') else {
            return;
        };
        let value = match toml::from_str::<Value>(&format!("value = {text}")) {
            Ok(mut table) => table["value"].take(),
            Err(_) => text.trim().trim_matches(['"', '\'']).into(),
        };
        let nested = key
            .trim()
            .rsplit('.')
            .fold(value, |inner, name| json!({name: inner}));
        merge(&mut self.table, &nested);
    }
}
