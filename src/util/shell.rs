//! What can be told from the text of a shell command.

use std::time::Duration;

use crate::util::time;

/// The command as the model gave it: an argument list without its `bash -lc` wrapper.
pub fn unwrap(words: &[impl AsRef<str>]) -> String {
    const SHELLS: [&str; 8] = [
        "bash",
        "sh",
        "zsh",
        "dash",
        "fish",
        "powershell",
        "pwsh",
        "cmd",
    ];
    const SCRIPT_FLAGS: [&str; 4] = ["-lc", "-c", "-command", "/c"];
    if let [shell, .., flag, script] = words
        && SCRIPT_FLAGS
            .iter()
            .any(|known| known.eq_ignore_ascii_case(flag.as_ref()))
        && SHELLS
            .iter()
            .any(|known| known.eq_ignore_ascii_case(program_name(shell.as_ref())))
    {
        return script.as_ref().to_owned();
    }
    let quoted = words.iter().map(|word| match word.as_ref() {
        plain if !plain.is_empty() && !plain.contains(char::is_whitespace) => plain.into(),
        spaced => shlex::try_quote(spaced).unwrap_or(spaced.into()),
    });
    quoted.collect::<Vec<_>>().join(" ")
}

/// A program's name without its folder and `.exe`, whichever system the path is from.
pub fn program_name(path: &str) -> &str {
    let name = path
        .trim_matches(['"', '\''])
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or_default();
    name.strip_suffix(".exe")
        .or_else(|| name.strip_suffix(".EXE"))
        .unwrap_or(name)
}

/// The words of each command in a list or pipeline, without leading assignments and keywords.
/// Separators inside quotes are text; all else about quoting is ignored.
pub fn commands(script: &str) -> impl Iterator<Item = Vec<&str>> {
    let mut quotes = Quotes::default();
    let separates = move |character| {
        !quotes.covers(character) && matches!(character, ';' | '|' | '&' | '\n' | '(' | ')')
    };
    let is_prefix =
        |word: &&str| word.contains('=') || matches!(*word, "do" | "then" | "else" | "time" | "{");
    let words = move |command| {
        str::split_whitespace(command)
            .skip_while(is_prefix)
            .collect::<Vec<_>>()
    };
    script
        .split(separates)
        .map(words)
        .filter(|words| !words.is_empty())
}

/// The words of a command line, each with its quotes.
pub fn split_outside_quotes(line: &str) -> impl Iterator<Item = &str> {
    let mut quotes = Quotes::default();
    line.split(move |character| !quotes.covers(character) && character == ' ')
        .filter(|word| !word.is_empty())
}

/// Keeps track of quotes through a text, one character at a time.
#[derive(Default)]
struct Quotes {
    open: Option<char>,
}

impl Quotes {
    /// Takes in the next character, and returns whether a quotation goes on after it.
    fn covers(&mut self, character: char) -> bool {
        match (self.open, character) {
            (None, '"' | '\'') => self.open = Some(character),
            (Some(open), _) if open == character => self.open = None,
            _ => {}
        }
        self.open.is_some()
    }
}

/// Whether a command is known only to look at things.
pub fn only_reads(script: &str) -> bool {
    const READERS: &[&str] = &[
        "cat",
        "cd",
        "dir",
        "echo",
        "grep",
        "head",
        "ls",
        "nl",
        "pgrep",
        "ps",
        "pwd",
        "rg",
        "stat",
        "tail",
        "true",
        "type",
        "wc",
        "which",
        "get-childitem",
        "get-content",
        "select-object",
        "select-string",
        "date",
        "sort",
        "uniq",
        "cut",
        "tree",
        "whoami",
        "hostname",
        "printf",
        "get-location",
        "get-date",
        "get-command",
        "test-path",
        "write-output",
    ];
    let reads = |words: Vec<&str>| match words[..] {
        ["git", verb, ..] => matches!(
            verb,
            "status" | "diff" | "log" | "show" | "grep" | "ls-files" | "rev-parse"
        ),
        ["sed", "-n", ..] => !words.contains(&"-i"),
        ["find", ..] => !words
            .iter()
            .any(|word| word.starts_with("-exec") || *word == "-delete"),
        [_, "--version"] => true,
        _ => READERS
            .iter()
            .any(|reader| reader.eq_ignore_ascii_case(words[0])),
    };
    let script = script.replace("2>&1", "").replace("2>/dev/null", "");
    !script.contains(['>', '`']) && commands(&script).all(reads)
}

/// Whether a command only looks at something small, and so ends at once wherever it runs.
pub fn is_trivial(script: &str) -> bool {
    const SEARCHES: [&str; 6] = ["rg", "grep", "find", "tree", "log", "select-string"];
    const OPEN_ENDED: [&str; 4] = ["-f", "-F", "-R", "-Recurse"];
    let may_take_long = |word: &str| {
        OPEN_ENDED.contains(&word) || SEARCHES.iter().any(|name| name.eq_ignore_ascii_case(word))
    };
    only_reads(script) && !script.split_whitespace().any(may_take_long)
}

/// Whether a command sleeps, or asks whether something has happened yet.
pub fn is_polling(script: &str) -> bool {
    let asks = |words: &Vec<&str>| {
        matches!(
            words[..],
            ["gh", "pr", "checks", ..]
                | ["gh", "run", ..]
                | ["pgrep" | "pg_isready" | "nc" | "test" | "[", ..]
        )
    };
    let works = |words: &Vec<&str>| {
        let command = words.join(" ");
        !asks(words) && !only_reads(&command) && sleeps(&command).is_none()
    };
    let all: Vec<_> = commands(script).collect();
    match sleeps(script) {
        // A moment between two pieces of work, as in `pkill node; sleep 1; npm start`, is part of it.
        Some(pause) => {
            pause >= Duration::from_secs(5) || all.iter().filter(|words| works(words)).count() < 2
        }
        None => all
            .iter()
            .position(asks)
            .is_some_and(|first| !all[..first].iter().any(works)),
    }
}

/// Whether a command waits for work that something else does.
pub fn awaits_other_work(script: &str) -> bool {
    commands(script).any(|words| {
        matches!(
            words[0],
            "while" | "until" | "wait" | "tail" | "Wait-Process"
        )
    })
}

/// Whether a command's output says that a sandbox or a policy stopped it.
pub fn is_denial(output: &str) -> bool {
    let output = output.to_ascii_lowercase();
    ["read-only", "denied", "not permitted", "blocked by policy"]
        .iter()
        .any(|sign| output.contains(sign))
        && !output.contains("publickey")
}

/// How long a command says that it sleeps.
pub fn sleeps(script: &str) -> Option<Duration> {
    durations_after(script, &["sleep", "start-sleep"]).reduce(Duration::saturating_add)
}

/// How long a command says that it may take, by sleeping or with `timeout`.
pub fn declared_wait(script: &str) -> Option<Duration> {
    sleeps(script).max(timeout(script))
}

/// The limit that a command sets itself with `timeout`.
pub fn timeout(script: &str) -> Option<Duration> {
    durations_after(script, &["timeout"]).max()
}

fn durations_after(script: &str, programs: &[&str]) -> impl Iterator<Item = Duration> {
    commands(script)
        .filter(|words| {
            programs
                .iter()
                .any(|name| name.eq_ignore_ascii_case(words[0]))
        })
        .filter_map(|words| {
            let in_millis = words
                .iter()
                .take(2)
                .any(|word| word.eq_ignore_ascii_case("-milliseconds"));
            let amounts = words[1..]
                .iter()
                .take(4)
                .filter_map(|word| match word.parse::<f64>() {
                    Ok(count) => time::seconds(if in_millis { count / 1000.0 } else { count }),
                    Err(_) => time::seconds(humantime::parse_duration(word).ok()?.as_secs_f64()),
                });
            amounts.max()
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappers_are_removed_on_every_system() {
        assert_eq!(unwrap(&["/bin/bash", "-lc", "ls -l"]), "ls -l");
        assert_eq!(
            unwrap(&[r"C:\pwsh.exe", "-NoProfile", "-Command", "dir"]),
            "dir"
        );
        assert_eq!(
            unwrap(&["python", "-c", "import this"]),
            "python -c 'import this'"
        );
    }

    #[test]
    fn a_command_that_may_write_is_not_a_read() {
        assert!(only_reads(
            "cd src && rg 'a|b' . 2>/dev/null | head -5; git status"
        ));
        for command in [
            "echo x > f",
            "sed -i s/a/b/ f",
            "cat f | python",
            "git checkout .",
            "ls $(make)",
        ] {
            assert!(!only_reads(command), "{command}");
        }
    }

    #[test]
    fn a_pause_or_a_question_is_polling_unless_it_is_part_of_work() {
        for script in [
            "sleep 1; curl -s localhost",
            "cd api && gh pr checks | jq .",
            "test -f done",
        ] {
            assert!(is_polling(script), "{script}");
        }
        for script in ["pkill node; sleep 1; npm start", "make && test -f app"] {
            assert!(!is_polling(script), "{script}");
        }
    }

    #[test]
    fn declared_waits_are_read() {
        assert_eq!(
            sleeps("sleep 20m && sleep 5; echo 'sleep 9'"),
            Some(Duration::from_secs(1205))
        );
        assert_eq!(
            sleeps("Start-Sleep -Seconds 900"),
            Some(Duration::from_secs(900))
        );
        assert_eq!(
            timeout("CI=1 timeout -k 5 3600 make"),
            Some(Duration::from_secs(3600))
        );
        assert_eq!(sleeps("./sleep-study 40"), None);
    }
}
