//! The layers of `docs/architecture.md`, held against the source.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex_lite::Regex;

/// A module imports only from the rows before its own, or without a cycle from its own row.
const ROWS: [&[&str]; 8] = [
    &["util", "os"],
    &["model"],
    &["jsonl", "session", "contract"],
    &["diagnosis", "privacy"],
    &["agents", "state"],
    &["inspect"],
    &["supervise", "output"],
    &["cli"],
];

struct Source {
    /// Below `src`, with forward slashes.
    path: String,
    module: String,
    /// Without its comments and its unit tests.
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let sources = files.map(|file| {
        let path = file
            .path()
            .strip_prefix(&root)
            .unwrap()
            .to_string_lossy()
            .replace('\\', "/");
        let text = fs::read_to_string(file.path()).unwrap();
        let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
        let code: Vec<_> = lines
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        Source {
            module: path.split(['/', '.']).next().unwrap().to_owned(),
            code: code.join("\n"),
            path,
        }
    });
    sources
        .filter(|source| !["lib", "main"].contains(&source.module.as_str()))
        .collect()
}

fn row_of(module: &str) -> Option<usize> {
    ROWS.iter().position(|row| row.contains(&module))
}

/// The files that hold this pattern, among those for which `is_bound` holds.
fn offenders(pattern: &str, is_bound: impl Fn(&Source) -> bool) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let found = sources().into_iter().filter(is_bound);
    found
        .filter_map(|source| {
            Some(format!(
                "{}: {}",
                source.path,
                pattern.find(&source.code)?.as_str()
            ))
        })
        .collect()
}

#[test]
fn a_module_imports_only_from_the_rows_before_it_and_without_a_cycle() {
    let path = Regex::new(r"crate::(\w+|\{[^;]*)").unwrap();
    let mut imports = BTreeSet::new();
    for source in sources() {
        let own_row =
            row_of(&source.module).unwrap_or_else(|| panic!("{} has no row", source.path));
        for names in path.captures_iter(&source.code) {
            for name in names[1].split(|character: char| !character.is_alphanumeric()) {
                if let Some(row) = row_of(name).filter(|_| name != source.module) {
                    assert!(row <= own_row, "{} imports {name}", source.path);
                    imports.insert((source.module.clone(), name.to_owned()));
                }
            }
        }
    }
    // What is left once the modules that import nothing are taken away, one after another, is a cycle.
    for _ in ROWS.concat() {
        let importers: BTreeSet<_> = imports.iter().map(|(from, _)| from.clone()).collect();
        imports.retain(|(_, to)| importers.contains(to));
    }
    assert_eq!(imports, BTreeSet::new());
}

#[test]
fn only_os_knows_the_system_or_is_unsafe() {
    let pattern = r"\bunsafe\b|cfg(_attr|!)?\((\w+\()?(unix|windows|target_)";
    assert_eq!(offenders(pattern, |source| source.module != "os"), [""; 0]);
}

#[test]
fn the_core_does_no_input_or_output() {
    let is_core = |source: &Source| {
        ["model", "session", "contract", "diagnosis"].contains(&source.module.as_str())
    };
    assert_eq!(
        offenders(r"\b(fs|env|io|thread|process)::|Time::now|Instant", is_core),
        [""; 0]
    );
}

#[test]
fn codexs_words_stay_behind_its_agent() {
    let words = r"\bCodex\b|CODEX|codex::|exec_command|shell_command|write_stdin|apply_patch|wait_agent|task_complete|turn_context|danger-full-access|on-request|config\.toml";
    let is_neutral = |source: &Source| {
        [
            "util",
            "os",
            "model",
            "jsonl",
            "session",
            "diagnosis",
            "inspect",
        ]
        .contains(&source.module.as_str())
    };
    assert_eq!(offenders(words, is_neutral), [""; 0]);
}

#[test]
fn only_diagnosis_sets_a_status() {
    let pattern = r"\.status = |\bVerdict \{\s*schema\b";
    assert_eq!(
        offenders(pattern, |source| source.module != "diagnosis"),
        [""; 0]
    );
}
