//! Whether a text says something new.
//!
//! A pid, a time, a duration, a temporary name or a spinner makes no difference. Any other number
//! does, since `3 failed` and `2 failed` are different results and a rising count is progress.

use std::collections::HashSet;

use crate::util::digest::{self, Digest};
use crate::util::uuid::is_uuid;

/// How many different lines are remembered of one source.
const MOST_LINES: usize = 4096;

/// The words before a duration that is a result, and not just how long a run took.
const MEASUREMENTS: [&str; 10] = [
    "mean", "median", "avg", "average", "min", "max", "p50", "p95", "p99", "latency",
];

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
    let lists_a_process = is_row_of_ps(line);
    while let Some(word) = words.next() {
        let after = words.peek().copied().unwrap_or_default();
        let content = word.trim_matches(is_spinner);
        let is_a_figure = lists_a_process && word.starts_with(|first: char| first.is_ascii_digit());
        if !content.is_empty() && !is_a_figure && !is_incidental(before, word, after, kind) {
            digest.add(word_digest(content, kind));
            says_something = true;
        }
        before = word;
    }
    says_something.then(|| digest.finish())
}

/// A digest of one word, in which only a temporary name makes no difference.
pub(super) fn word_digest(word: &str, kind: TextKind) -> u64 {
    if !is_temporary(word) {
        return digest::of(word);
    }
    // A whole workspace may lie in a folder for temporary files, so the other names count.
    let mut digest = Digest::new();
    let mut before = "";
    for name in word.split(|character: char| !character.is_alphanumeric() && character != '_') {
        // As `mktemp` makes them: `tmp.Xk3jx9abQz`.
        let is_suffix = before == "tmp" && name.len() == 10 && word.contains("tmp.");
        if !is_suffix && !is_random(name) {
            digest.add(match kind {
                TextKind::Output => name,
                // Runs are numbered, as in `pytest-12` and `go-build3141592653`.
                TextKind::Failure => name.trim_end_matches(|last: char| last.is_ascii_digit()),
            });
        }
        before = name;
    }
    digest.finish()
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
    let label = trim_punctuation(label).to_ascii_lowercase();
    let is_a_position = matches!(after, "of" | "/");
    let is_a_measurement = MEASUREMENTS.contains(&label.as_str()) && kind == TextKind::Output;
    (is_time(value) && !is_a_position)
        || (is_duration(value, trim_punctuation(after)) && !is_a_measurement)
        || label.starts_with("duration")
        || is_process_id(&label, word, after)
        || value.starts_with("0x")
        || (kind == TextKind::Failure && (is_generated_id(value) || label == "seed"))
}

/// Whether a line is one of `ps`, which has a terminal and a CPU time. Its figures always change.
fn is_row_of_ps(line: &str) -> bool {
    let is_terminal = |word: &str| {
        matches!(word, "?" | "??") || word.starts_with("pts/") || word.starts_with("ttys")
    };
    line.contains(':')
        && line.split_ascii_whitespace().take(7).any(is_terminal)
        && line.split_ascii_whitespace().any(is_time)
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
    const LABELS: [&str; 7] = [
        "pid",
        "ppid",
        "tid",
        "process",
        "thread",
        "goroutine",
        "port",
    ];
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
    let is_local = ["node:", "localhost:", "127.0.0.1:", "1]:"]
        .iter()
        .any(|host| name.ends_with(host))
        || word.contains("::1:");
    is_number(number) && (is_label(name) || is_local || (name.ends_with('[') && number.len() >= 4))
}

/// Whether it is, or holds, an id that a program made up.
fn is_generated_id(value: &str) -> bool {
    let is_long_and_random = |piece: &str| {
        piece.len() >= 8
            && piece.contains(|c: char| c.is_ascii_digit())
            && class_changes(piece) >= 3
    };
    // As in the name of a log: `2027-01-02T09_01_11`.
    let is_date_and_hour = |bytes: &[u8]| {
        let fits =
            |(byte, form): (&u8, &u8)| byte == form || (*form == b'0' && byte.is_ascii_digit());
        bytes.iter().zip(b"00-00-00T00").all(fits)
    };
    is_uuid(value)
        || value.as_bytes().windows(11).any(is_date_and_hour)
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

/// Whether a name in a temporary path was chosen at random. `UserService` and `frame100500` were not.
fn is_random(name: &str) -> bool {
    let changes = class_changes(name);
    let is_jumbled = changes >= 4 && changes * 2 >= name.len();
    let is_of_gcc = name.len() == 8 && name.starts_with("cc");
    is_jumbled || is_of_gcc || (name.len() >= 9 && name.starts_with("tmp"))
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
            ("# duration_ms 45.1231", "# duration_ms 46.0002"),
            ("refused ::1:40013", "refused ::1:40026"),
            (
                "dev 5001 0.0 0.0 6 2 ? S 09:01 0:00 grep make",
                "dev 5002 0.1 0.0 6 2 ? S 09:02 0:00 grep make",
            ),
            ("in /tmp/tmp.abcdefghij/x", "in /tmp/tmp.Zyxwvutsrq/x"),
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
            ("/tmp/repo/UserService.java", "/tmp/repo/OrderService.java"),
            ("/tmp/run/ckpt-100500.pt", "/tmp/run/ckpt-101000.pt"),
            ("median 120 ms", "median 113 ms"),
            ("at 00:07:10 of 02:00:00", "at 00:07:20 of 02:00:00"),
            ("main.rs:12:34: unused", "main.rs:13:34: unused"),
        ] {
            assert!(!is_same(first, second, TextKind::Output), "{first}");
        }
    }

    #[test]
    fn a_new_id_is_news_only_in_a_success() {
        for (first, second) in [
            ("request req_8f3k2j9x1 ended", "request req_0a7b6c5d4 ended"),
            (
                "see 2027-01-02T09_01_11_107Z-debug-0.log",
                "see 2027-01-02T09_01_15_311Z-debug-0.log",
            ),
            (
                "in /tmp/pytest-of-dev/pytest-12/a",
                "in /tmp/pytest-of-dev/pytest-13/a",
            ),
            ("with seed 1234", "with seed 1311"),
        ] {
            assert!(is_same(first, second, TextKind::Failure), "{first}");
            assert!(!is_same(first, second, TextKind::Output), "{first}");
        }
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
