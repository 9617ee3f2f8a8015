//! What the docs show is what the program prints.

use std::fs;
use std::path::{Path, PathBuf};

use crate::scratch::{Launch, Scratch};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(root().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "md");
    docs.chain([root().join("README.md")])
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// Each `console` block is one command and all that it prints.
#[test]
fn every_console_block_is_true() {
    let (scratch, mut blocks) = (Scratch::new(), 0);
    for (path, text) in pages() {
        for (start, opening) in text.match_indices("console\n$ ") {
            let fence = &text[text[..start].rfind('\n').unwrap()..start];
            let block = &text[start + opening.len()..];
            let (command, shown) = block[..=block.find(&format!("{fence}\n")).unwrap()]
                .split_once('\n')
                .unwrap();
            let arguments = command
                .strip_prefix("hangpoint ")
                .or(command.strip_prefix("cargo run --release -- "))
                .unwrap();
            let arguments: Vec<_> = arguments.split(' ').collect();
            // With the recording as the usual home, no advice names the path of this checkout.
            let home = root().join(arguments.last().unwrap()).join("home");
            let printed = scratch
                .hangpoint(&arguments)
                .env("CODEX_HOME", home)
                .current_dir(root())
                .ran()
                .stdout;
            assert_eq!(printed, shown, "{}: {command}", path.display());
            blocks += 1;
        }
    }
    assert!(blocks >= 4);
}

#[test]
fn every_link_leads_somewhere_and_every_option_is_documented() {
    let (scratch, pages) = (Scratch::new(), pages());
    for (path, text) in &pages {
        for link in text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let page = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            let leads = |text: String| {
                anchor.is_empty()
                    || text
                        .to_lowercase()
                        .replace(' ', "-")
                        .replace('`', "")
                        .contains(&format!("#-{anchor}\n"))
            };
            assert!(
                link.contains("://") || fs::read_to_string(page).is_ok_and(leads),
                "{}: {link}",
                path.display()
            );
        }
    }
    for command in [
        "scan", "timeline", "report", "watch", "ps", "unstick", "stats", "run", "resume", "check",
    ] {
        let help = scratch.ask(&[command, "-h"]).exits(0).stdout;
        for option in help
            .split([' ', '`', '\n'])
            .filter(|word| word.starts_with("--") && word.len() > 2 && *word != "--help")
        {
            assert!(
                pages.iter().any(|(_, text)| text.contains(option)),
                "{command} {option}"
            );
        }
    }
}

#[test]
fn the_man_page_and_the_completions_know_every_command() {
    let scratch = Scratch::new();
    let page = scratch.ask(&["man"]).exits(0).stdout;
    assert!(
        page.contains(".TH hangpoint 1")
            && page.contains("HANGPOINT RUN")
            && page.contains(r"\-\-keep\-background")
    );
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(
            scratch
                .ask(&["completions", shell])
                .exits(0)
                .stdout
                .contains("keep-background")
        );
    }
}

#[test]
#[cfg(unix)]
fn the_python_example_takes_turns_and_reports_a_hang() {
    let scratch = Scratch::new();
    // The interpreter itself: a version manager's shim may not work with another home.
    let python = std::process::Command::new("python3")
        .args(["-c", "import sys; print(sys.executable)"])
        .output()
        .expect("this test needs python3")
        .stdout;
    let example = |steps: &str| {
        let mut command = scratch.program(String::from_utf8_lossy(&python).trim());
        command
            .arg(root().join("docs/take_turns.py"))
            .args([
                ".",
                "Fix it.",
                "--reviewer",
                "codex",
                "--idle-timeout",
                "2s",
                "--codex",
            ])
            .arg(crate::scratch::stand_in());
        command
            .env(
                "PATH",
                format!(
                    "{}:{}",
                    Path::new(env!("CARGO_BIN_EXE_hangpoint"))
                        .parent()
                        .unwrap()
                        .display(),
                    std::env::var("PATH").unwrap()
                ),
            )
            .env("STAND_IN", steps)
            .env("PYTHONIOENCODING", "cp1252")
            .ran()
    };
    assert_eq!(
        example("turn approve").exits(0).stdout,
        "builder: APPROVED\nreviewer: APPROVED\n"
    );
    std::fs::remove_file(scratch.root.join("launches.jsonl")).unwrap();
    assert_eq!(
        example("turn hang | turn arrow | turn approve")
            .exits(0)
            .stdout,
        "builder got past this: Codex was waiting for the model\nbuilder: a \\u2192 b\nreviewer: APPROVED\n"
    );
    example("turn answer")
        .exits(1)
        .says("A reviewer says: Done.")
        .says("not approved after 3 rounds");
    example("turn hang")
        .exits(1)
        .says("the builder is hung: Codex was waiting for the model");
}
