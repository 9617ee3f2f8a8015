//! Cutting a command down to its shape: programs, well-known subcommands and the names of flags.
//!
//! The shell is unknown, and shells disagree on quoting. So wherever a word could be read in two
//! ways, the rest of the command is left out.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::{Shared, is_name};
use crate::util::sentence::WITHHELD;
use crate::util::shell::program_name;

const MOST_WORDS: usize = 24;

/// Programs that are named wherever they stand, and whose subcommands are.
const PROGRAMS: &str = "apt apt-get awk bash black brew bun bundle bwrap cargo cat cd cmake cmd codex composer cp \
    ctest curl deno dir docker dotnet echo env eslint find flutter gh git go gradle gradlew grep head http.server java \
    jest jq kubectl less ls make mkdir mv mvn mypy mysql ninja node npm npx php pip pip3 playwright pnpm podman poetry \
    powershell prettier printf psql pwsh py pytest python python3 rg rm rspec ruby ruff sed sh sleep sort ssh sudo \
    swift tail tee terraform timeout tox tsc unittest uv uvicorn venv vite vitest wc wget xargs xcodebuild yarn zsh";
const SUBCOMMANDS: &str = "add apply bench branch build check checkout checks ci clean clippy clone commit compose \
    create dev diff down exec fetch fmt get init install issue lint list log login logs merge migrate nextest plan pr \
    publish pull push rebase remove reset restore run serve show start stash status sync test typecheck up update view \
    watch";
/// All their arguments are text.
const PRINTERS: [&str; 4] = ["echo", "printf", "Write-Output", "Write-Host"];

fn is_program(word: &str) -> bool {
    static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| PROGRAMS.split(' ').collect());
    KNOWN.contains(word)
}

fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}

/// A well-known program's name, given a process's command line.
pub fn program(command_line: &str) -> Shared {
    let name = program_name(command_line.split(' ').next().unwrap_or_default());
    Shared::only_if(is_program(name), name)
}

/// Where in a command a word stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// The program of the first command, or of a later one.
    Program {
        is_first: bool,
    },
    /// Right after a well-known program or its flags.
    Subcommand,
    Flag,
    /// After a flag that is known to take a secret or a pattern, which may look like anything.
    Secret,
    /// Only values follow, up to the next command.
    Values,
}

/// `python -m pytest -q …`, `mysql -p…`
pub fn command_shape(command: &str) -> Shared {
    let (mut shape, mut place, mut rest) = (
        Vec::<String>::new(),
        Place::Program { is_first: true },
        command.trim(),
    );
    let mut push = |word: &str| {
        if word != WITHHELD || shape.last().is_none_or(|last| last != WITHHELD) {
            shape.push(word.to_owned());
        }
        shape.len() < MOST_WORDS
    };
    while !rest.is_empty() {
        let Some((word, after)) = next_word(rest) else {
            break;
        };
        let (shown, next) = cut(word, place);
        if !push(&shown) {
            break;
        }
        (place, rest) = (next, after.trim_start_matches([' ', '\t']));
    }
    if !rest.is_empty() || command.trim().is_empty() {
        push(WITHHELD);
    }
    Shared(shape.join(" ").into())
}

/// The next word or operator, unless shells differ on where it ends or a script's text begins.
fn next_word(text: &str) -> Option<(&str, &str)> {
    if let Some(operator) = ["&&", "||", "|", ";", "2>&1"]
        .iter()
        .find(|operator| text.starts_with(**operator))
    {
        return Some(text.split_at(operator.len()));
    }
    let mut quote = None;
    for (index, character) in text.char_indices() {
        let next = text[index + character.len_utf8()..].chars().next();
        match (quote, character) {
            (_, '`' | '\n' | '\r' | '\u{2018}'..='\u{201e}') => return None,
            (_, '\\') if next.is_none_or(|next| " \t\"';|&".contains(next)) => return None,
            (_, '$') if next.is_some_and(|next| "({'".contains(next)) => return None,
            (None, '(' | ')' | '{' | '}' | '<' | '#' | '^' | '@') => return None,
            (None, '"' | '\'') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, ' ' | '\t' | ';' | '|' | '&') => {
                return (index > 0)
                    .then(|| text.split_at(index))
                    .filter(|(_, after)| is_separate(after));
            }
            _ => {}
        }
    }
    quote.is_none().then_some((text, ""))
}

/// A `;` or `&` with no space after it may be part of a URL or a connection string.
fn is_separate(after: &str) -> bool {
    after
        .trim_start_matches([';', '|', '&'])
        .chars()
        .next()
        .is_none_or(|next| next == ' ' || next == '\t')
}

/// What is shown of a word, and where the next one stands.
fn cut(word: &str, place: Place) -> (String, Place) {
    let withheld = |next| (WITHHELD.to_owned(), next);
    match place {
        _ if matches!(word, "&&" | "||" | "|" | ";") => {
            (word.to_owned(), Place::Program { is_first: false })
        }
        // After a stray space, the value stands where the program would.
        Place::Program { .. } if is_assignment(word) && word.ends_with('=') => {
            withheld(Place::Program { is_first: false })
        }
        Place::Program { .. } if is_assignment(word) => withheld(place),
        Place::Program { is_first } => match shown_program(word, is_first) {
            Some(name) if PRINTERS.contains(&name) => (name.to_owned(), Place::Values),
            Some(name) => (
                name.to_owned(),
                if is_program(name) {
                    Place::Subcommand
                } else {
                    Place::Flag
                },
            ),
            None => withheld(Place::Values),
        },
        Place::Values => withheld(Place::Values),
        // It may be no value but `--`, or another flag that takes a secret.
        Place::Secret if word.starts_with('-') => withheld(Place::Values),
        Place::Secret => withheld(Place::Flag),
        _ if word == "--" => (word.to_owned(), Place::Values),
        _ if word.starts_with('-') => flag(word, place).unwrap_or_else(|| withheld(Place::Flag)),
        Place::Subcommand if PRINTERS.contains(&word) => (word.to_owned(), Place::Values),
        Place::Subcommand if listed(SUBCOMMANDS, word) || is_program(word) => {
            (word.to_owned(), place)
        }
        _ => withheld(Place::Flag),
    }
}

/// `NAME=value`, `NAME+=value` or PowerShell's `$name=value`.
fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        name.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_+$:".contains(&byte))
    })
}

fn shown_program(word: &str, is_first: bool) -> Option<&str> {
    const SCRIPTS: &str = "exe bat cmd ps1 sh bash py js mjs rb pl";
    const FOLDERS: &str = ". bin sbin .bin scripts Scripts debug release";
    let (path, name) = (word.trim_matches(['"', '\'']), program_name(word));
    let is_script = path
        .rsplit_once('.')
        .is_some_and(|(_, extension)| listed(SCRIPTS, extension));
    // In PowerShell a quoted word is a string. Where a path with a space lacks its quotes, the first
    // word ends in a folder, often the user's.
    let may_be_a_folder = path
        .rsplit('/')
        .nth(1)
        .is_some_and(|folder| !listed(FOLDERS, folder));
    let is_doubtful = path != word || path.contains(['\\', ':']) || may_be_a_folder;
    let is_path = path
        .chars()
        .all(|c| c.is_alphanumeric() || r" ._-+~/\:".contains(c))
        && !path.contains("://");
    let is_plain = is_path
        && (is_script || !is_doubtful)
        && is_name(name, 32)
        && super::mask::secrets(name) == name;
    (is_program(name) || is_plain && (is_first || word.starts_with("./"))).then_some(name)
}

fn flag(word: &str, place: Place) -> Option<(String, Place)> {
    let is_sensitive = |name: &str| super::SENSITIVE.split('|').any(|part| name.contains(part));
    // What follows any other flag may be its value, even if it reads like a subcommand.
    let after = |name: &str| {
        if matches!(name, "m") {
            place
        } else if matches!(name, "p" | "e" | "grep" | "regexp") || is_sensitive(name) {
            Place::Secret
        } else {
            Place::Flag
        }
    };
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = long
            .split_once('=')
            .map_or((long, None), |(name, value)| (name, Some(value)));
        let is_flag = (2..=24).contains(&name.len())
            && name.starts_with(char::is_alphabetic)
            && name
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte == b'-');
        return is_flag.then(|| {
            if value.is_some() {
                (format!("--{name}={WITHHELD}"), place)
            } else {
                (word.to_owned(), after(name))
            }
        });
    }
    let letter = word
        .get(1..2)
        .filter(|letter| letter.starts_with(|c: char| c.is_ascii_alphabetic()))?;
    Some(match word.len() {
        2 => (word.to_owned(), after(letter)),
        _ => (
            format!("-{letter}{WITHHELD}"),
            if is_sensitive(&word.to_ascii_lowercase()) {
                Place::Secret
            } else {
                Place::Flag
            },
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_keeps_names_and_drops_values() {
        let cases = [
            (
                "python -m pytest -q tests/test_billing.py",
                "python -m pytest -q …",
            ),
            (
                "mysql -phunter2 --host=db.acme.test acme",
                "mysql -p… --host=… …",
            ),
            (
                "TOKEN='a b' /home/ann/bin/deploy.sh --password --hunter test",
                "… deploy.sh --password …",
            ),
            (
                "cd /srv/acme && npm run build | tee log; hunter2 -x",
                "cd … && npm run build | tee log ; …",
            ),
            ("cat <<EOF\n--hunter\nEOF", "cat …"),
            (r#"git commit -m "say \" --hunter \"""#, "git commit -m …"),
            (r"C:\Users\Ann Lee\tool.exe --fast", "…"),
            ("$env:KEY='wJalr/K7MDENG/hunter'; aws s3 ls", "… ; …"),
            ("PATH+=:/opt/hunter make", "… make"),
            (
                r#""hunter2" | docker login --password-stdin"#,
                "… | docker login --password-stdin",
            ),
            ("C:/Users/Jane Doe/build.exe", "…"),
            (r"C:\Users\ann.hunter Lee\x.exe", "…"),
            ("/opt/acme/bin/deploy -e --hunter", "deploy -e …"),
            ("/Volumes/Hunter Secret/run.sh", "…"),
            ("../hunter plans/run.sh", "…"),
            ("PASSWORD= hunter2 ./x", "…"),
            (
                "bwrap --new-session -- ./tool --hunter",
                "bwrap --new-session …",
            ),
            ("tool --token --password --hunter", "tool --token …"),
            ("echo --hunter -x", "echo …"),
            ("curl https://x.test/?a=1&hunter", "curl …"),
            ("sk-proj-4eC39HqLyjWDarjtT1zdp7dc", "…"),
        ];
        for (command, shape) in cases {
            assert_eq!(command_shape(command).as_str(), shape);
        }
    }
}
