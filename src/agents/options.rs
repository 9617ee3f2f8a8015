//! The options that an agent's `--help` lists, and how options are written.

use std::collections::BTreeMap;

/// The options that one version of an agent offers.
#[derive(Clone, Debug, Default)]
pub struct Offered(BTreeMap<String, Arity>);

/// How many values an option takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    None,
    One,
    Several,
}

impl Offered {
    pub fn parse(help: &str) -> Self {
        let mut options = BTreeMap::new();
        for line in help
            .lines()
            .map(str::trim_start)
            .filter(|line| line.starts_with('-'))
        {
            // A description may follow on the same line, after a gap.
            let usage = line.split("  ").next().unwrap_or_default();
            let arity = match usage.split_once('<') {
                Some((_, rest)) if rest.contains("...") => Arity::Several,
                Some(_) => Arity::One,
                None => Arity::None,
            };
            let words = usage.split([' ', ',', '=']).filter(|word| !word.is_empty());
            let names = words
                .take_while(|word| word.starts_with('-'))
                .filter(|name| name.len() > 1);
            options.extend(names.map(|name| (name.to_owned(), arity)));
        }
        Self(options)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn arity(&self, option: &str) -> Option<Arity> {
        self.0.get(option).copied()
    }

    pub fn has(&self, option: &str) -> bool {
        self.0.contains_key(option)
    }
}

/// `--name=value`, `-nvalue` and `-n=value` as a name and a value.
pub fn split_option(word: &str) -> (&str, Option<&str>) {
    if word.starts_with("--") {
        return word
            .split_once('=')
            .map_or((word, None), |(name, value)| (name, Some(value)));
    }
    let (name, rest) = word.split_at_checked(2).unwrap_or((word, ""));
    (
        name,
        (!rest.is_empty()).then(|| rest.strip_prefix('=').unwrap_or(rest)),
    )
}
