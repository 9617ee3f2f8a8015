//! Whether a text says something new.
//!
//! A pid, a time, a duration, a temporary name or a spinner makes no difference. Any other number
//! does, since `3 failed` and `2 failed` are different results and a rising count is progress.

use std::collections::HashSet;

use crate::util::digest::{self, Digest};
use crate::util::uuid::is_uuid;

/// How many different lines are remembered of one source.
const MOST_LINES: usize = 4096;

/// What kind of text is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextKind {
    /// A new id in it may stand for new work, such as a commit or a download.
    Output,
    /// A new id in it is only that of the failed request.
    Failure,
}

/// The lines that one command or stream has printed.
#[derive(Clone, Debug, Default)]
pub struct SeenLines(HashSet<u64, foldhash::fast::RandomState>);

impl SeenLines {
    /// Takes in the next piece of output, and returns whether it is progress.
    pub fn note(&mut self, piece: &str) -> bool {
        if self.0.len() > MOST_LINES {
            self.0.clear();
        }
        let mut is_new = is_more_dots(piece);
        for line in line_digests(piece, TextKind::Output) {
            is_new |= self.0.insert(line);
        }
        is_new
    }
}

/// Whether a piece of output is only marks such as a test runner prints for each test.
pub fn is_more_dots(piece: &str) -> bool {
    let piece = piece.replace("\r\n", "\n");
    piece.contains(['.', '#', '='])
        && piece
            .chars()
            .all(|character| ".#=FEsx \n".contains(character))
}

/// A digest of each line that says anything. Lines that say the same get the same.
pub fn line_digests(text: &str, kind: TextKind) -> Vec<u64> {
    let plain = anstream::adapter::strip_str(&text.replace(['\r', '\u{8}'], "\n")).to_string();
    plain
        .lines()
        .filter_map(|line| line_digest(line, kind))
        .collect()
}

fn line_digest(line: &str, kind: TextKind) -> Option<u64> {
    let mut digest = Digest::new();
    let mut says_something = false;
    let mut words = line.split_ascii_whitespace().peekable();
    let mut before = "";
    while let Some(word) = words.next() {
        let after = words.peek().copied().unwrap_or_default();
        let content = word.trim_matches(is_spinner);
        if !content.is_empty() && !is_incidental(before, word, after, kind) {
            match kind {
                _ if !is_temporary(content) => digest.add(content),
                TextKind::Output => digest.add(without_random_names(content)),
                TextKind::Failure => {}
            }
            says_something = true;
        }
        before = word;
    }
    says_something.then(|| digest.finish())
}

/// A digest of one word of a command, in which only a random temporary name makes no difference.
pub(super) fn argument_digest(word: &str) -> u64 {
    if is_temporary(word) {
        without_random_names(word)
    } else {
        digest::of(word)
    }
}

/// Whether a text ends like a failure. This is all there is to go by where the exit code is hidden.
pub fn reads_like_failure(text: &str) -> bool {
    const SIGNS: [&str; 7] = [
        "error",
        "failed",
        "denied",
        "cannot",
        "not found",
        "not permitted",
        "no such file",
    ];
    let line = last_line(text).unwrap_or_default();
    let lower = line.to_ascii_lowercase();
    // As in `PermissionError`, and not as in `thiserror`.
    let begins_a_word = |index: usize| {
        !line[..index].ends_with(char::is_alphabetic)
            || line[index..].starts_with(char::is_uppercase)
    };
    let shows = |sign: &&str| {
        lower
            .match_indices(sign)
            .any(|(index, _)| begins_a_word(index))
    };
    SIGNS.iter().any(shows) && !line.contains(" 0 ")
}

/// The last line that is not blank.
pub fn last_line(text: &str) -> Option<&str> {
    text.rsplit(['\n', '\r'])
        .find(|line| !line.trim().is_empty())
}

fn is_spinner(character: char) -> bool {
    matches!(character, '|' | '/' | '-' | '\\' | '\u{2800}'..='\u{28ff}' | '\u{25d0}'..='\u{25f7}')
}

/// Whether `word`, between these two others, differs from run to run and means nothing by that.
fn is_incidental(before: &str, word: &str, after: &str, kind: TextKind) -> bool {
    if !word.bytes().any(|byte| byte.is_ascii_digit()) {
        return false;
    }
    let (label, value) = word
        .rsplit_once('=')
        .filter(|(_, value)| !value.is_empty())
        .unwrap_or((before, word));
    let value = trim_punctuation(value);
    is_time(value)
        || is_duration(value, trim_punctuation(after))
        || is_process_id(label, word, after)
        || value.starts_with("0x")
        || (kind == TextKind::Failure && is_generated_id(value))
}

fn trim_punctuation(word: &str) -> &str {
    word.trim_matches(|character: char| !character.is_alphanumeric())
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether it is a clock time, a date with a time, or a count of seconds since 1970.
fn is_time(value: &str) -> bool {
    let is_of_a_time = |byte: u8| byte.is_ascii_digit() || b":.,-+/TZ".contains(&byte);
    if !value.bytes().all(is_of_a_time) {
        return false;
    }
    match value.split_once(':') {
        Some((_, minutes)) => minutes.bytes().take_while(u8::is_ascii_digit).count() == 2,
        None => {
            let digits = value.bytes().take_while(u8::is_ascii_digit).count();
            matches!(digits, 10 | 13) && value.starts_with('1')
        }
    }
}

/// Whether it is a duration or a speed, with its unit attached or in the next word.
fn is_duration(value: &str, next: &str) -> bool {
    const UNITS: [&str; 15] = [
        "ns", "us", "µs", "ms", "s", "sec", "secs", "second", "seconds", "m", "min", "mins",
        "minute", "minutes", "h",
    ];
    if !value.starts_with(|first: char| first.is_ascii_digit()) {
        return false;
    }
    let is_numeric = |character: char| character.is_ascii_digit() || ".,".contains(character);
    let is_unit = |unit: &str| UNITS.contains(&unit) || unit.ends_with("/s");
    let mut units = value
        .split(is_numeric)
        .filter(|unit| !unit.is_empty())
        .peekable();
    if units.peek().is_none() {
        is_unit(next)
    } else {
        units.all(is_unit)
    }
}

/// Whether it is the id of a process or a thread, or a port that the system chose.
fn is_process_id(label: &str, word: &str, after: &str) -> bool {
    const LABELS: [&str; 6] = ["pid", "ppid", "tid", "process", "thread", "port"];
    const FATES: [&str; 5] = ["Killed", "Segmentation", "Aborted", "Terminated", "Bus"];
    let value = trim_punctuation(word);
    let digits = value.bytes().rev().take_while(u8::is_ascii_digit).count();
    let (name, number) = value.split_at(value.len() - digits);
    let is_label = |text| {
        LABELS
            .iter()
            .any(|known| known.eq_ignore_ascii_case(trim_punctuation(text)))
    };
    if name.is_empty() {
        let is_bracketed = ["[", "(", "=="].iter().any(|start| word.starts_with(start))
            && word.trim_end_matches(':').ends_with([']', ')', '=']);
        return is_label(label) || FATES.contains(&after) || (is_bracketed && number.len() >= 4);
    }
    let is_local = ["node:", "localhost:", "127.0.0.1:"]
        .iter()
        .any(|host| name.ends_with(host));
    is_number(number) && (is_label(name) || is_local || (name.ends_with('[') && number.len() >= 4))
}

/// Whether it is, or holds, an id that a program made up.
fn is_generated_id(value: &str) -> bool {
    let is_long_and_random = |piece: &str| {
        piece.len() >= 8
            && piece.contains(|c: char| c.is_ascii_digit())
            && class_changes(piece) >= 3
    };
    is_uuid(value)
        || value
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(is_long_and_random)
}

/// Whether it is a path in a folder for temporary files, or a temporary file's name.
fn is_temporary(word: &str) -> bool {
    let is_temporary_name = |name: &str| {
        let name = name.trim_start_matches(|character: char| !character.is_alphanumeric());
        name.starts_with("tmp") || name.eq_ignore_ascii_case("temp") || name == "folders"
    };
    word.len() >= 8 && word.split(['/', '\\']).any(is_temporary_name)
}

/// A digest of a temporary path without the parts that were chosen at random. A whole workspace
/// may lie in such a folder, so the other parts count.
fn without_random_names(path: &str) -> u64 {
    let is_random = |piece: &str| {
        let digits = piece.bytes().filter(u8::is_ascii_digit).count();
        (piece.len() >= 6 && class_changes(piece) >= 2)
            || (piece.len() >= 9 && piece.starts_with("tmp"))
            || digits >= 6
    };
    let mut digest = Digest::new();
    for piece in path.split(|character: char| !character.is_alphanumeric() && character != '_') {
        if !is_random(piece) {
            digest.add(piece);
        }
    }
    digest.finish()
}

/// How often a text goes from lower case, upper case or digits to another of the three.
fn class_changes(text: &str) -> usize {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    text.as_bytes()
        .windows(2)
        .filter(|pair| class(pair[0]) != class(pair[1]))
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_same(first: &str, second: &str, kind: TextKind) -> bool {
        line_digests(first, kind) == line_digests(second, kind)
    }

    #[test]
    fn times_pids_and_temporary_names_make_no_difference() {
        for (first, second) in [
            ("12:00:01 3 failed in 0.41s", "12:00:09 3 failed in 0.38s"),
            (
                "[2027-01-02T09:35:43.005Z] took 12 ms",
                "[2027-01-02T09:35:44.105Z] took 9 ms",
            ),
            ("held by pid 4711", "held by pid 4802"),
            (
                "lock (pid=4711) elapsed=1m3s",
                "lock (pid=4802) elapsed=1m9s",
            ),
            ("(node:4711) Warning", "(node:4802) Warning"),
            ("sh: 4711 Killed", "sh: 4802 Killed"),
            (
                "ld: /tmp/ccq8ZkLw.o: undefined",
                "ld: /tmp/ccx0PaVn.o: undefined",
            ),
            (r"C:\Temp\tmpk3j_x9ab\a.py", r"C:\Temp\tmpqwertyui\a.py"),
            ("at 0x7f3a10", "at 0x7f9b20"),
            ("\r⠋ Loading |", "\x1b[2K\r⠙ Loading /"),
        ] {
            assert!(is_same(first, second, TextKind::Output), "{first}");
        }
    }

    #[test]
    fn counts_and_names_do() {
        for (first, second) in [
            ("3 failed in 0.41s", "2 failed in 0.41s"),
            ("45.2% done", "45.3% done"),
            ("loss 0.4312", "loss 0.4298"),
            ("[1200/3000] cc", "[1201/3000] cc"),
            ("12MB received", "13MB received"),
            (
                "wrote /tmp/work/frame001.png",
                "wrote /tmp/work/frame002.png",
            ),
            ("main.rs:12:34: unused", "main.rs:13:34: unused"),
        ] {
            assert!(!is_same(first, second, TextKind::Output), "{first}");
        }
    }

    #[test]
    fn a_new_id_is_news_only_in_a_success() {
        let (first, second) = ("request req_8f3k2j9x1 ended", "request req_0a7b6c5d4 ended");
        assert!(is_same(first, second, TextKind::Failure));
        assert!(!is_same(first, second, TextKind::Output));
    }

    #[test]
    fn a_dot_is_progress_and_a_line_only_once() {
        let mut seen = SeenLines::default();
        let pieces = [
            "Waiting...\n",
            "Waiting...\nWaiting...\n",
            "",
            "\r|",
            "\r/",
            ".",
            ".",
            "ready\n",
        ];
        let news = pieces.map(|piece| seen.note(piece));
        assert_eq!(news, [true, false, false, false, false, true, true, true]);
    }
}
