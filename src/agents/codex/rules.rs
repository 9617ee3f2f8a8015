//! Saved `allow` rules, which let a command out of the sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// Each rules file of the home and of the project around `cwd` that allows something, with how many rules do.
pub fn allowing(home: &Path, cwd: &Path) -> Vec<(PathBuf, u64)> {
    let layers = std::iter::once(home.to_owned()).chain(super::config::project_layers(home, cwd));
    let files = layers
        .flat_map(|layer| fs::read_dir(layer.join("rules")))
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let rules = files.filter(|path| {
        path.is_file()
            && path
                .extension()
                .is_some_and(|extension| extension == "rules")
    });
    let mut counts: Vec<_> = rules
        .filter_map(|path| {
            fs::read_to_string(&path)
                .ok()
                .map(|text| (path, count_allowing(&text)))
        })
        .collect();
    counts.retain(|(_, count)| *count > 0);
    counts.sort();
    counts
}

/// A rule that names no decision allows.
fn count_allowing(starlark: &str) -> u64 {
    let restrains =
        Regex::new(r#"decision\s*=\s*["'](prompt|forbidden)"#).expect("the pattern is valid");
    let code: Vec<_> = starlark
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
        .collect();
    code.join("\n")
        .split("prefix_rule(")
        .skip(1)
        .filter(|rule| !restrains.is_match(rule))
        .count() as u64
}
