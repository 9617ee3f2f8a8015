//! Saved rules. One that allows a command lets it out of the sandbox.

use std::fs;
use std::path::PathBuf;

use regex_lite::Regex;
use serde::Deserialize;

use super::{Layers, Origin};

/// The commands that no argument can turn into a write. `rg --pre` runs a program and
/// `git diff --output` writes a file, so those are not among them.
const READERS: [&str; 19] = [
    "cat",
    "echo",
    "grep",
    "head",
    "ls",
    "nl",
    "pwd",
    "stat",
    "tail",
    "true",
    "wc",
    "which",
    "whoami",
    "git status",
    "git rev-parse",
    "git ls-files",
    "Get-ChildItem",
    "Get-Content",
    "Get-Location",
];

/// One `prefix_rule`.
#[derive(Debug)]
pub struct Rule {
    pub origin: Origin,
    pub file: PathBuf,
    /// Its pattern, as it is written.
    pub pattern: String,
    pub effect: Effect,
}

/// What a rule does to a sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It forbids a command, or asks first.
    Restrains,
    /// It allows a command that only reads.
    AllowsReading,
    /// It allows a command that may write, or one that cannot be told.
    AllowsWriting,
}

/// One word of a pattern.
#[derive(Deserialize)]
#[serde(untagged)]
enum Word {
    One(String),
    AnyOf(Vec<String>),
}

/// The rules of every layer.
pub fn of_layers(layers: &Layers) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (origin, folder) in layers.folders() {
        let entries = fs::read_dir(folder.join("rules"))
            .into_iter()
            .flatten()
            .flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.retain(|file| {
            file.is_file() && file.extension().is_some_and(|ending| ending == "rules")
        });
        files.sort();
        for file in files {
            let source = fs::read_to_string(&file).unwrap_or_default();
            let found = read(&source).into_iter();
            rules.extend(found.map(|(pattern, effect)| Rule {
                origin,
                file: file.clone(),
                pattern,
                effect,
            }));
        }
    }
    rules
}

/// The pattern and the effect of each rule in a Starlark file. A rule that names no decision allows.
fn read(source: &str) -> Vec<(String, Effect)> {
    let regex = |pattern: &str| Regex::new(pattern).expect("the pattern is valid");
    let string = r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"#;
    let code = regex(&format!("({string})|#.*")).replace_all(source, "$1");
    let restrains = regex(r#"[\s(,]decision\s*=\s*["'](prompt|forbidden)["']\s*[,)]"#);
    let pattern = regex(r"(?:^\(|[\s(,]pattern\s*=)\s*(\[(?:[^\[\]]|\[[^\[\]]*\])*\])\s*[,)]");
    let calls = code.split("prefix_rule").skip(1).map(str::trim_start);
    let rules = calls.map(|call| {
        let pattern = pattern
            .captures(call)
            .map_or("a computed pattern".to_owned(), |found| found[1].to_owned());
        let effect = if restrains.is_match(call) {
            Effect::Restrains
        } else if only_reads(&pattern) {
            Effect::AllowsReading
        } else {
            Effect::AllowsWriting
        };
        (pattern, effect)
    });
    rules.collect()
}

/// Whether every command that fits a pattern begins like one of the [`READERS`].
fn only_reads(pattern: &str) -> bool {
    #[derive(Deserialize)]
    struct Table {
        words: Vec<Word>,
    }
    // A list of strings is written alike in Starlark and in TOML.
    let Ok(Table { words }) = toml::from_str(&format!("words = {pattern}")) else {
        return false;
    };
    let choices = |index: usize| match words.get(index) {
        Some(Word::One(word)) => std::slice::from_ref(word),
        Some(Word::AnyOf(words)) => words,
        None => &[],
    };
    let reads = |program: &String| {
        let with_verb = |verb: &String| READERS.contains(&format!("{program} {verb}").as_str());
        READERS.contains(&program.as_str()) || (words.len() > 1 && choices(1).iter().all(with_verb))
    };
    !words.is_empty() && choices(0).iter().all(reads)
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::*;

    #[test]
    fn only_a_rule_that_is_known_to_be_harmless_counts_as_that() {
        for (source, effect) in [
            (
                r#"prefix_rule(pattern=["cat"], decision="allow")"#,
                AllowsReading,
            ),
            (
                "prefix_rule(\n  pattern = ['git', ['status', 'ls-files'],],\n)",
                AllowsReading,
            ),
            (
                r#"prefix_rule(pattern=["rm"], decision = "forbidden")"#,
                Restrains,
            ),
            (r#"prefix_rule(pattern=["git"])"#, AllowsWriting),
            (
                r#"prefix_rule(pattern=["git", ["status", "diff"]])"#,
                AllowsWriting,
            ),
            (r#"prefix_rule(pattern=[["cat", "touch"]])"#, AllowsWriting),
            (
                r#"prefix_rule(pattern=["touch"]) # decision="prompt","#,
                AllowsWriting,
            ),
            (
                "for word in ['touch']:\n  prefix_rule(pattern=[word])",
                AllowsWriting,
            ),
        ] {
            let effects: Vec<_> = read(source).into_iter().map(|(_, effect)| effect).collect();
            assert_eq!(effects, [effect], "{source}");
        }
        assert_eq!(read("# prefix_rule(pattern=['touch'])"), []);
    }
}
