//! Cutting a command down to its shape: known programs, with their own subcommands and flags.
//!
//! No word of a command is copied. A shape is put together from the words of the table of
//! [`programs`](super::programs) and from placeholders, so a command that is misread can show no
//! more than a word of that table.
//!
//! The shell is unknown, and shells disagree on quoting. So wherever a word could be read in two
//! ways, the rest of the command is left out.

use super::Shared;
use super::programs::{Next, Operand, Program};
use crate::util::sentence::WITHHELD;

const MOST_WORDS: usize = 24;

const OPERATORS: [&str; 5] = ["&&", "||", "|", ";", "&"];
/// The extensions that a script's placeholder keeps.
const SCRIPT_EXTENSIONS: [&str; 21] = [
    "bash", "bat", "cjs", "cmd", "exe", "fish", "jl", "js", "lua", "mjs", "mts", "php", "pl",
    "ps1", "py", "r", "rb", "sh", "ts", "tsx", "zsh",
];
/// The extensions that Windows adds to a program's name.
const PROGRAM_EXTENSIONS: [&str; 4] = ["exe", "cmd", "bat", "ps1"];
/// The names of the folders in which programs are installed.
const PROGRAM_FOLDERS: [&str; 7] = [
    "bin", "sbin", ".bin", "Scripts", "shims", "libexec", "git-core",
];

/// Where in a command a word stands.
#[derive(Clone, Copy)]
enum Place {
    /// Where a program is named.
    Program,
    /// After a known program, and before its first operand.
    Subcommand(Program),
    /// After a subcommand such as `uv run`, whose first operand is another program.
    Launched(Program),
    /// After a known program's first operand.
    Arguments(Program),
    /// Among the arguments of an unknown program.
    UnknownArguments,
    /// Only values follow, up to the next command.
    Values,
}

/// A shape as it is put together.
struct Shape {
    words: Vec<String>,
    place: Place,
    /// Whether the last word was a flag that takes a value.
    awaits_value: bool,
}

/// The shape of a command, such as `python -m pytest -q …` or `….sh --…`.
pub fn command_shape(command: &str) -> Shared {
    let mut shape = Shape::new();
    let mut rest = command.trim();
    while !rest.is_empty() && shape.words.len() < MOST_WORDS {
        let Some((word, after)) = next_word(rest) else {
            break;
        };
        shape.add(word);
        rest = after.trim_start_matches([' ', '\t']);
    }
    if !rest.is_empty() || shape.words.is_empty() {
        shape.withhold();
    }
    Shared(shape.words.join(" ").into())
}

/// The program of a process, given its command line.
pub fn program(command_line: &str) -> Shared {
    let path = command_line.split(' ').next().unwrap_or_default();
    match known_program(path) {
        Some(program) => Shared(program.name.into()),
        None => Shared(script_placeholder(path).into()),
    }
}

impl Shape {
    fn new() -> Self {
        Self {
            words: Vec::new(),
            place: Place::Program,
            awaits_value: false,
        }
    }

    fn add(&mut self, word: &str) {
        let is_awaited = std::mem::take(&mut self.awaits_value);
        if let Some(operator) = OPERATORS.iter().find(|operator| **operator == word) {
            self.show(operator);
            self.place = Place::Program;
            return;
        }
        if is_awaited && !word.starts_with('-') {
            self.withhold();
            return;
        }
        match self.place {
            Place::Subcommand(program) | Place::Launched(program) | Place::Arguments(program)
                if is_flag(word, program) =>
            {
                self.add_flag(word, program);
            }
            Place::Program | Place::Launched(_) => self.add_program(word),
            Place::Subcommand(program) => self.add_first_operand(word, program),
            Place::UnknownArguments if word.starts_with('-') => self.add_unknown_flag(word),
            Place::Arguments(_) | Place::UnknownArguments | Place::Values => self.withhold(),
        }
    }

    fn add_program(&mut self, word: &str) {
        if is_assignment(word) {
            self.withhold();
        } else if let Some(program) = known_program(word) {
            self.show(program.name);
            self.place = if program.operand() == Operand::Text {
                Place::Values
            } else {
                Place::Subcommand(program)
            };
        } else {
            self.push(script_placeholder(word));
            self.place = Place::UnknownArguments;
        }
    }

    fn add_first_operand(&mut self, word: &str, program: Program) {
        if let Some(subcommand) = program.word(word) {
            self.show(subcommand.text);
            if subcommand.next == Next::Program {
                self.place = Place::Launched(program);
            }
            return;
        }
        match program.operand() {
            // The 60 of `timeout 60 make`.
            Operand::Program if word.starts_with(|first: char| first.is_ascii_digit()) => {
                self.withhold();
            }
            Operand::Program => self.add_program(word),
            Operand::Script if script_extension(word).is_some() => self.add_program(word),
            Operand::Script => {
                self.withhold();
                self.place = Place::UnknownArguments;
            }
            Operand::Value | Operand::Text => {
                self.withhold();
                self.place = Place::Arguments(program);
            }
        }
    }

    fn add_flag(&mut self, word: &str, program: Program) {
        if let Some(flag) = program.word(word) {
            self.show(flag.text);
            match flag.next {
                Next::Anything => {}
                Next::Value => self.awaits_value = true,
                Next::Program => self.place = Place::Program,
            }
        } else if let Some(flag) = flag_with_value(word, program) {
            self.push(flag);
        } else {
            self.add_unknown_flag(word);
            // What follows may be its value, even if it reads like a subcommand.
            self.awaits_value = word != "--" && !word.contains('=');
        }
    }

    fn add_unknown_flag(&mut self, word: &str) {
        match word.as_bytes() {
            b"--" => self.show("--"),
            [b'-', b'-', ..] => self.show("--…"),
            [b'-', letter, ..] if letter.is_ascii_alphabetic() => self.show("-…"),
            _ => self.withhold(),
        }
    }

    fn show(&mut self, word: &'static str) {
        self.push(word.to_owned());
    }

    fn withhold(&mut self) {
        self.show(WITHHELD);
    }

    /// Adds a word. One `…` stands for any number of values in a row.
    fn push(&mut self, word: String) {
        if word != WITHHELD || self.words.last() != Some(&word) {
            self.words.push(word);
        }
    }
}

/// Whether a word is a flag. One with a slash is a path, unless the program has such a flag.
fn is_flag(word: &str, program: Program) -> bool {
    if word.starts_with('/') {
        program.word(word).is_some() || flag_with_value(word, program).is_some()
    } else {
        word.starts_with('-')
    }
}

/// The shape of a known flag with its value in the same word: `--host=…`, `/p:…` or `-j…`.
fn flag_with_value(word: &str, program: Program) -> Option<String> {
    for separator in ['=', ':'] {
        if let Some((name, _)) = word.split_once(separator)
            && let Some(flag) = program.word(name)
        {
            return Some(format!("{}{separator}{WITHHELD}", flag.text));
        }
    }
    let flag = program.word(word.get(..2)?)?;
    if word.starts_with('-') && flag.next == Next::Value {
        Some(format!("{}{WITHHELD}", flag.text))
    } else {
        None
    }
}

/// The known program that a word names, by itself or as a path.
fn known_program(word: &str) -> Option<Program> {
    let path = word.trim_matches(['"', '\'']);
    let mut parts = path.rsplit(['/', '\\']);
    let name = parts.next()?;
    if let Some((stem, extension)) = name.rsplit_once('.')
        && find_in_any_case(&PROGRAM_EXTENSIONS, extension).is_some()
    {
        return Program::named_in_any_case(stem);
    }
    let program = Program::named(name)?;
    let is_meant = match parts.next() {
        // In PowerShell a quoted word is a string.
        None => path == word,
        // Where a path with a space lacks its quotes, the first word ends in a part of a folder's
        // name, as in `/Users/ruby smith/run`.
        Some(folder) => program.is_local() || folder == name || PROGRAM_FOLDERS.contains(&folder),
    };
    is_meant.then_some(program)
}

/// What stands for an unknown program: `….py` for a script of a known kind, and else `…`.
fn script_placeholder(word: &str) -> String {
    match script_extension(word) {
        Some(extension) => format!("{WITHHELD}.{extension}"),
        None => WITHHELD.to_owned(),
    }
}

fn script_extension(word: &str) -> Option<&'static str> {
    let (_, extension) = word.trim_matches(['"', '\'']).rsplit_once('.')?;
    find_in_any_case(&SCRIPT_EXTENSIONS, extension)
}

fn find_in_any_case(list: &[&'static str], word: &str) -> Option<&'static str> {
    let mut known = list.iter().copied();
    known.find(|known| known.eq_ignore_ascii_case(word))
}

/// `NAME=value`, `NAME+=value` or PowerShell's `$name=value`.
fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        name.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_+$:".contains(&byte))
    })
}

/// The next word or operator, unless shells differ on where it ends or a script's text begins.
fn next_word(text: &str) -> Option<(&str, &str)> {
    if let Some(operator) = ["&&", "||", "|", ";", "& ", "2>&1"]
        .iter()
        .find(|operator| text.starts_with(**operator))
    {
        return Some(text.split_at(operator.trim_end().len()));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_shapes(cases: &[(&str, &str)]) {
        for (command, shape) in cases {
            assert_eq!(command_shape(command).as_str(), *shape, "{command}");
        }
    }

    #[test]
    fn everyday_commands_keep_all_but_their_values() {
        assert_shapes(&[
            (
                "cargo +nightly test -p acme -- --nocapture",
                "cargo +nightly test -p … -- --nocapture",
            ),
            (
                "python3.12 -m pytest -q tests/test_acme.py",
                "python3.12 -m pytest -q …",
            ),
            ("uv run --with acme pytest -x", "uv run --with … pytest -x"),
            (
                ".venv/bin/python manage.py runserver",
                "python manage.py runserver",
            ),
            (
                "pnpm --filter acme exec vitest --watch",
                "pnpm --filter … exec vitest --watch",
            ),
            (
                "cd /srv/acme && npm run build | tee log",
                "cd … && npm run build | tee …",
            ),
            (
                "CI=1 timeout 60 go test -run=Acme ./...",
                "… timeout … go test -run=… …",
            ),
            (
                "./gradlew test --no-daemon -Pacme=1",
                "gradlew test --no-daemon -P…",
            ),
            (
                "/usr/share/dotnet/dotnet build /p:Acme=1 /srv/acme",
                "dotnet build /p:… …",
            ),
            ("git -C acme rebase -i HEAD~3", "git -C … rebase -i …"),
            ("gh pr checks 7 --watch", "gh pr checks … --watch"),
            (
                "sudo docker compose -f acme.yml up -d",
                "sudo docker compose -f … up -d",
            ),
            ("kubectl -n acme get pods -w", "kubectl -n … get pods -w"),
            ("make -j8 test; ls -la", "make -j… test ; ls -la"),
            (
                "mysql -phunter2 --host=db.acme.test acme",
                "mysql -p… --host=… …",
            ),
            (
                "get-content acme.log -wait -Tail 5",
                "Get-Content … -Wait -Tail …",
            ),
            (r"& 'C:\Acme Tools\NPM.CMD' ci", "& npm ci"),
            ("cmd.exe /C dir /s acme", "cmd /c dir /s …"),
            (
                "until curl -sf acme; do sleep 1; done",
                "until curl -sf … ; do sleep … ; done",
            ),
        ]);
    }

    #[test]
    fn an_unknown_program_keeps_only_a_known_extension() {
        assert_shapes(&[
            ("./export_jane_doe_results.py", "….py"),
            ("python -u export_jane.py -u --all", "python -u ….py -… --…"),
            ("pwsh -File 'Jane Doe.PS1'", "pwsh -File ….ps1"),
            ("python -m acme.billing", "python -m …"),
            ("npx acme-cli test", "npx …"),
            ("./report.acme", "…"),
            ("db7.acme.internal", "…"),
            ("sk-proj-4eC39HqLyjWDarjtT1zdp7dc", "…"),
            ("./Jane Doe/run.sh", "…"),
            ("/Users/ruby smith/run.sh", "…"),
            (r"C:\Users\Ann Lee\tool.exe --fast", "… --…"),
            ("Julia", "…"),
        ]);
    }

    #[test]
    fn a_flag_or_a_subcommand_gets_in_only_with_its_own_program() {
        assert_shapes(&[
            (
                "cargo test --tenant-acme --acme=1 -acme",
                "cargo test --… --… -…",
            ),
            ("ls -alan --release", "ls -… --…"),
            ("git acme status", "git …"),
            ("git checkout dev", "git checkout …"),
            ("npm run deploy-acme", "npm run …"),
            ("tool test --release", "… --…"),
        ]);
    }

    #[test]
    fn a_value_that_reads_like_a_known_word_stays_out() {
        assert_shapes(&[
            ("docker login --password build", "docker login --password …"),
            ("git --acme status", "git --… …"),
            ("echo --help git", "echo …"),
            (
                r#""test" | docker login --password-stdin"#,
                "… | docker login --password-stdin",
            ),
            ("PATH+=:/opt/bin/git make", "… make"),
            ("cat <<EOF\n-n\nEOF", "cat …"),
            (r#"git commit -m "say \" --amend \"""#, "git commit -m …"),
            ("curl https://x.test/?a=1&ls", "curl …"),
        ]);
    }

    #[test]
    fn a_process_is_named_as_a_command_is() {
        let shown = ["/usr/bin/node acme.js", "/opt/acme/hook.sh -x", "acme"].map(program);
        assert_eq!(shown.each_ref().map(Shared::as_str), ["node", "….sh", "…"]);
    }
}
