//! The table of known programs. It is read from `programs.txt`, whose header gives the format.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

const TABLE: &str = include_str!("programs.txt");

/// A known program, under one of its names.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// As the table spells it.
    pub name: &'static str,
    words: &'static Words,
}

/// A subcommand or a flag of a known program.
#[derive(Clone, Copy, Debug)]
pub struct Word {
    /// As the table spells it.
    pub text: &'static str,
    pub next: Next,
}

/// What follows a subcommand or a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Anything,
    Value,
    Program,
}

/// What a program takes besides its subcommands and flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operand {
    #[default]
    Value,
    /// Another program, which gets the remaining arguments.
    Program,
    /// A script, which gets the remaining arguments.
    Script,
    /// Text, even where it reads like a flag.
    Text,
}

/// One entry of the table. Most are never looked at, so its words are parsed on first use.
#[derive(Debug, Default)]
struct Entry {
    names: Vec<&'static str>,
    lines: Vec<&'static str>,
    words: OnceLock<Words>,
}

/// What the indented lines of an entry say.
#[derive(Debug, Default)]
struct Words {
    /// By their text, in lower case if `ignores_case`.
    known: HashMap<String, Word>,
    operand: Operand,
    ignores_case: bool,
    is_local: bool,
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut entries = Vec::new();
    let mut entry = Entry::default();
    let mut names_go_on = true;
    for line in TABLE.lines() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if line.starts_with(' ') {
            entry.lines.push(line);
            continue;
        }
        if !names_go_on {
            entries.push(std::mem::take(&mut entry));
        }
        names_go_on = line.ends_with('\\');
        let names = line.trim_end_matches('\\').split_ascii_whitespace();
        entry.names.extend(names);
    }
    entries.push(entry);
    entries
});

/// Each name with its entry, by that name in lower case.
static BY_NAME: LazyLock<HashMap<String, (&str, &Entry)>> = LazyLock::new(|| {
    let mut by_name = HashMap::new();
    for entry in ENTRIES.iter() {
        for name in &entry.names {
            by_name.insert(name.to_ascii_lowercase(), (*name, entry));
        }
    }
    by_name
});

impl Program {
    /// The program of this name, as a shell would find it.
    pub fn named(name: &str) -> Option<Self> {
        Self::named_in_any_case(name)
            .filter(|program| program.name == name || program.words.ignores_case)
    }

    /// The program of this name, as Windows would find its file.
    pub fn named_in_any_case(name: &str) -> Option<Self> {
        let (name, entry) = BY_NAME.get(&name.to_ascii_lowercase())?;
        let words = entry.words.get_or_init(|| Words::parse(&entry.lines));
        Some(Self { name, words })
    }

    /// Its subcommand or flag with this text.
    pub fn word(self, text: &str) -> Option<Word> {
        let known = &self.words.known;
        if self.words.ignores_case {
            known.get(&text.to_ascii_lowercase()).copied()
        } else {
            known.get(text).copied()
        }
    }

    pub fn operand(self) -> Operand {
        self.words.operand
    }

    /// Whether it lies in a project, and so in a folder of any name.
    pub fn is_local(self) -> bool {
        self.words.is_local
    }
}

impl Words {
    fn parse(lines: &[&'static str]) -> Self {
        let mut words = Self::default();
        let mut known = Vec::new();
        for line in lines.iter().chain(&["--help --version"]) {
            for text in line.split_ascii_whitespace() {
                match text {
                    "[program]" => words.operand = Operand::Program,
                    "[script]" => words.operand = Operand::Script,
                    "[text]" => words.operand = Operand::Text,
                    "[any-case]" => words.ignores_case = true,
                    "[local]" => words.is_local = true,
                    _ => known.push(Word::parse(text)),
                }
            }
        }
        for word in known {
            let mut key = word.text.to_owned();
            if words.ignores_case {
                key.make_ascii_lowercase();
            }
            words.known.insert(key, word);
        }
        words
    }
}

impl Word {
    fn parse(marked: &'static str) -> Self {
        let (text, next) = if let Some(text) = marked.strip_suffix('=') {
            (text, Next::Value)
        } else if let Some(text) = marked.strip_suffix('>') {
            (text, Next::Program)
        } else {
            (marked, Next::Anything)
        };
        Self { text, next }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_has_two_entries() {
        for entry in ENTRIES.iter() {
            for name in &entry.names {
                let (_, found) = BY_NAME[&name.to_ascii_lowercase()];
                assert!(std::ptr::eq(found, entry), "{name}");
            }
        }
    }

    #[test]
    fn every_word_is_plain_text_and_listed_once() {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.+:/".contains(&byte);
        for entry in ENTRIES.iter() {
            let words = Words::parse(&entry.lines);
            for word in words.known.values() {
                assert!(word.text.bytes().all(is_plain), "{}", word.text);
            }
            let listed = entry.lines.iter().flat_map(|line| line.split_whitespace());
            let count = listed.filter(|text| !text.starts_with('[')).count();
            assert_eq!(count + 2, words.known.len(), "{:?}", entry.names);
        }
    }
}
