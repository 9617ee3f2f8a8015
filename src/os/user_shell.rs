//! Writing a command so that the user's shell reads it back as it was meant.

use std::borrow::Cow;
use std::env;
use std::process::Command;

/// The command that has the system's own shell run a line of the user's.
pub fn in_system_shell(line: &str) -> Command {
    #[cfg(windows)]
    {
        use std::os::windows::process::CommandExt;

        let mut command = Command::new("cmd");
        // With `/S`, cmd takes off the outer quotes and reads the rest as it was typed.
        command.raw_arg(format!("/D /S /C \"{line}\""));
        command
    }
    #[cfg(not(windows))]
    {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", line]);
        command
    }
}

/// A family of shells that quote alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    Posix,
    PowerShell,
    Cmd,
}

impl Shell {
    /// The shell that hangpoint was most likely started from.
    pub fn of_user() -> Self {
        // On Windows only Git Bash and its kin set SHELL, and only cmd sets PROMPT.
        if cfg!(unix) || env::var_os("SHELL").is_some() {
            Self::Posix
        } else if env::var_os("PROMPT").is_some() {
            Self::Cmd
        } else {
            Self::PowerShell
        }
    }

    /// One word, in quotes if it needs them.
    pub fn quote(self, word: &str) -> Cow<'_, str> {
        let plain_marks = if self == Self::Posix {
            "-_.:/=+"
        } else {
            r"-_.:/=+\"
        };
        if !word.is_empty()
            && word
                .chars()
                .all(|character| character.is_alphanumeric() || plain_marks.contains(character))
        {
            return word.into();
        }
        match self {
            Self::Posix => shlex::Quoter::new()
                .allow_nul(true)
                .quote(word)
                .unwrap_or(word.into()),
            Self::PowerShell => {
                let is_quote = |character| matches!(character, '\'' | '\u{2018}'..='\u{201b}');
                let doubled: String = word
                    .chars()
                    .flat_map(|character| {
                        std::iter::repeat_n(character, 1 + usize::from(is_quote(character)))
                    })
                    .collect();
                format!("'{doubled}'").into()
            }
            // cmd expands `%NAME%` even inside quotes, and a backslash would escape the last quote.
            Self::Cmd => {
                let backslashes = &word[word.trim_end_matches('\\').len()..];
                format!(
                    "\"{}{backslashes}\"",
                    word.replace('"', "\"\"").replace('%', "\"^%\"")
                )
                .into()
            }
        }
    }

    pub fn command_line(self, words: &[impl AsRef<str>]) -> String {
        let quoted: Vec<_> = words.iter().map(|word| self.quote(word.as_ref())).collect();
        quoted.join(" ")
    }

    /// A command line that runs `command` with one more variable in its environment.
    pub fn with_variable(self, name: &str, value: &str, command: &str) -> String {
        match self {
            Self::Posix => format!("{name}={} {command}", self.quote(value)),
            // Without quotes the value would be run as a command.
            Self::PowerShell => {
                let quoted = self.quote(value);
                let quoted = if quoted == value {
                    format!("'{value}'").into()
                } else {
                    quoted
                };
                format!("$env:{name}={quoted}; {command}")
            }
            Self::Cmd => format!("set \"{name}={}\" && {command}", value.replace('"', "")),
        }
    }

    /// The character that ends a line of a command which goes on in the next.
    pub fn line_continuation(self) -> char {
        match self {
            Self::Posix => '\\',
            Self::PowerShell => '`',
            Self::Cmd => '^',
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shell_gets_its_own_quotes() {
        let line = |shell: Shell| {
            shell.with_variable("HOME", "a", &shell.command_line(&["cd", "Ann's $x"]))
        };
        assert_eq!(line(Shell::Posix), r#"HOME=a cd "Ann's "'$x'"#);
        assert_eq!(line(Shell::PowerShell), "$env:HOME='a'; cd 'Ann''s $x'");
        assert_eq!(line(Shell::Cmd), r#"set "HOME=a" && cd "Ann's $x""#);
    }
}
